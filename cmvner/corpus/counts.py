"""The size of a corpus, and whether it is one of those in the thesis."""

from collections.abc import Sequence
from typing import NamedTuple

from cmvner.corpus.documents import document_ranges, starts_document
from cmvner.corpus.spans import spans_of

_PARTS = ("training", "development", "test")
# The thesis's Table 5.4: the tokens and entities of each part.
_THESIS_SIZES = {
    "English CoNLL-2003": ((203_621, 23_499), (51_362, 5_942), (46_435, 5_648)),
    "German CoNLL-2003": ((206_931, 11_851), (51_444, 4_833), (51_943, 3_673)),
    "Spanish CoNLL-2002": ((264_715, 18_798), (52_923, 4_352), (51_533, 3_559)),
    "Dutch CoNLL-2002": ((202_644, 13_344), (37_687, 2_616), (68_875, 3_941)),
    "Finnish FiNER and Turku NER": ((342_924, 27_026), (31_872, 2_286), (67_425, 5_129)),
}


class Counts(NamedTuple):
    sentences: int
    documents: int
    tokens: int
    entities: int

    def __str__(self) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in self._asdict().items())


def count_corpus(words: Sequence[Sequence[str]], tags: Sequence[Sequence[str]]) -> Counts:
    """A marker is no token; alone, it is no sentence and no document. Entities are conlleval's."""
    lengths = [len(sentence) - starts_document(sentence) for sentence in words]
    return Counts(
        sentences=sum(map(bool, lengths)),
        documents=sum(any(lengths[i] for i in document) for document in document_ranges(words)),
        tokens=sum(lengths),
        entities=sum(len(spans_of(sentence)) for sentence in tags),
    )


def thesis_match(counts: Counts) -> str | None:
    """The part of Table 5.4 with these tokens and entities, such as "Dutch CoNLL-2002 test set"."""
    for corpus, sizes in _THESIS_SIZES.items():
        for part, size in zip(_PARTS, sizes, strict=True):
            if size == (counts.tokens, counts.entities):
                return f"{corpus} {part} set"
    return None
