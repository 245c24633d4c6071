"""Document markers. A marker is an ordinary word that also begins a document."""

from collections.abc import Sequence
from itertools import pairwise

DOCUMENT_MARKER = "-DOCSTART-"


def starts_document(sentence: Sequence[str]) -> bool:
    return bool(sentence) and sentence[0].startswith(DOCUMENT_MARKER)


def document_ranges(sentences: Sequence[Sequence[str]]) -> list[range]:
    """The sentence numbers of each document. Text before the first marker is a document too."""
    starts = [i for i, sentence in enumerate(sentences) if i == 0 or starts_document(sentence)]
    return [range(start, stop) for start, stop in pairwise([*starts, len(sentences)])]
