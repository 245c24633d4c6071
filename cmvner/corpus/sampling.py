"""Which sentences, and in what order, the thesis's side experiments take of a text."""

import random
from collections.abc import Sequence

from cmvner.corpus.documents import document_ranges, starts_document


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
