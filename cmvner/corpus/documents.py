"""A corpus's documents: their markers, their count, and samples that keep them whole.

A marker is an ordinary word that also begins a document.
"""

import random
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from cmvner.corpus.tags import spans_of

DOCUMENT_MARKER = "-DOCSTART-"


def starts_document(sentence: Sequence[str]) -> bool:
    return bool(sentence) and sentence[0].startswith(DOCUMENT_MARKER)


def document_ranges(sentences: Sequence[Sequence[str]]) -> list[range]:
    """The sentence numbers of each document. Text before the first marker is a document too."""
    starts = [i for i, sentence in enumerate(sentences) if i == 0 or starts_document(sentence)]
    return [range(start, stop) for start, stop in pairwise([*starts, len(sentences)])]


class CorpusSize(NamedTuple):
    sentences: int
    documents: int
    tokens: int
    entities: int

    def __str__(self) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in self._asdict().items())


def count_corpus(words: Sequence[Sequence[str]], tags: Sequence[Sequence[str]]) -> CorpusSize:
    """A marker is no token; alone, it is no sentence and no document. Entities are conlleval's."""
    lengths = [len(sentence) - starts_document(sentence) for sentence in words]
    return CorpusSize(
        sentences=sum(map(bool, lengths)),
        documents=sum(any(lengths[i] for i in document) for document in document_ranges(words)),
        tokens=sum(lengths),
        entities=sum(len(spans_of(sentence)) for sentence in tags),
    )


def shuffled_within_documents(sentences: Sequence[Sequence[str]]) -> list[int]:
    """The order of thesis 6.1.2. As in the Dutch corpus, it is the same for every run."""
    chance, order = random.Random(0), []
    for document in document_ranges(sentences):
        first = int(starts_document(sentences[document.start]))  # The marker must stay in front.
        order += [*document[:first], *chance.sample(document[first:], len(document) - first)]
    return order


def share_of(sentences: Sequence[Sequence[str]], share: float, seed: int) -> list[int]:
    """Whole documents, but for the last, or else one stretch of the text, so that context stays.

    With one seed, a larger share holds all of a smaller one.
    """
    chance, documents = random.Random(seed), document_ranges(sentences)
    if len(documents) == 1:
        entry = chance.randrange(len(sentences))
        documents = [range(entry, len(sentences)), range(entry)]
    else:
        chance.shuffle(documents)
    drawn = [number for document in documents for number in document]
    return sorted(drawn[: max(1, round(share * len(sentences)))])
