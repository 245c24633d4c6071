"""The characters that a language model knows."""

import unicodedata
from collections.abc import Sequence

import numpy as np

UNKNOWN = "<unk>"


def composed(text: str) -> str:
    """Some programs store an accent apart from its letter, which a model would not recognize."""
    return unicodedata.normalize("NFC", text)


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


class Alphabet:
    """A character's id is its place among the entries. Any other character gets 0."""

    def __init__(self, entries: Sequence[str]) -> None:
        self.entries = list(entries)
        known = {ord(entry): index for index, entry in enumerate(entries) if len(entry) == 1}
        # By code point. The last place stands for all that come later.
        self._ids = np.zeros(max(known, default=0) + 2, np.min_scalar_type(len(entries)))
        self._ids[list(known)] = list(known.values())

    def __len__(self) -> int:
        return len(self.entries)

    def encode(self, text: str) -> np.ndarray:
        return self._ids.take(code_points(text), mode="clip")
