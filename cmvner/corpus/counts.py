"""The size of a corpus."""

from collections.abc import Sequence
from typing import NamedTuple

from cmvner.corpus.documents import document_ranges, starts_document
from cmvner.corpus.spans import spans_of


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
