"""The text that a language model learns from, in memory that does not grow with it."""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from cmvner.corpus.lines import open_lines, take_lines
from cmvner.errors import InputError
from cmvner.taggers.bilstm.lm import UNKNOWN, Alphabet, code_points, composed

CHARACTERS_AT_ONCE = 1 << 20
FEWEST_CHARACTERS = 1000
# A character gets an entry if it occurs twice, and once in a million.
RAREST_COUNT, RAREST_SHARE = 2, 1e-6
HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 200_000


class PlainText:
    """The lines of some files, with single spaces between words and no empty lines.

    Making one reads the files through, to count the characters.
    """

    def __init__(self, paths: Sequence[str], encoding: str | None = None) -> None:
        self._paths, self._encoding = paths, encoding
        self.encodings: dict[str, str] = {}  # of each file
        counts, digest = np.zeros(sys.maxunicode + 1, np.int64), hashlib.sha256()
        for piece in self:
            found = np.bincount(code_points(piece))
            counts[: len(found)] += found
            digest.update(piece.encode())
        self.length, self.digest = int(counts.sum()), digest.hexdigest()
        if self.length < FEWEST_CHARACTERS:
            raise InputError(
                f"{', '.join(paths)}: {self.length} characters are too few to learn from; "
                f"give --text at least {FEWEST_CHARACTERS:,}, and millions if you can"
            )
        common = np.flatnonzero(counts >= max(RAREST_COUNT, RAREST_SHARE * self.length))
        self.alphabet = Alphabet([UNKNOWN, *sorted({"\n", " ", *map(chr, common)})])

    def __iter__(self) -> Iterator[str]:
        for path in self._paths:
            with open_lines(path, self._encoding) as lines:
                while some := take_lines(iter(lines), CHARACTERS_AT_ONCE, CHARACTERS_AT_ONCE):
                    spaced = (" ".join(words) for words in map(str.split, some) if words)
                    yield "".join(f"{composed(line)}\n" for line in spaced)
                self.encodings[lines.name] = lines.encoding


class Streams:
    """The text cut into one stream for each row of a batch, so that the LSTM's state carries over.

    The end of each stream is held out, the same for both directions. The ids are kept in `file`.
    """

    def __init__(self, text: PlainText, file: IO[bytes], rows: int, backward: bool) -> None:
        self._file, self._rows, self._backward = file, rows, backward
        self._dtype = text.alphabet.encode("").dtype
        for piece in text:
            file.write(text.alphabet.encode(piece).data)
        file.flush()
        if file.tell() != text.length * self._dtype.itemsize:
            raise InputError("the text changed while it was read; run the command again")
        self._length = text.length // rows
        self._trained = self.trained_length(text.length, rows)

    @staticmethod
    def trained_length(characters: int, rows: int) -> int:
        """How much of each stream is not held out."""
        held_out = int(min(HELD_OUT_SHARE * characters, MOST_HELD_OUT)) // rows
        return characters // rows - max(held_out, 2)

    def window(self, number: int, length: int) -> np.ndarray:
        """The ids [rows, length + 1]. The last column is the first of the next window.

        Past the end of the streams, the windows start again from the beginning.
        """
        start = number % ((self._trained - 1) // length) * length
        return self._read(
            self._trained - start - length - 1 if self._backward else start, length + 1
        )

    def held_out(self) -> np.ndarray:
        return self._read(self._trained, self._length - self._trained)

    def _read(self, start: int, count: int) -> np.ndarray:
        size, descriptor = self._dtype.itemsize, self._file.fileno()
        places = (row * self._length + start for row in range(self._rows))
        content = b"".join(os.pread(descriptor, count * size, place * size) for place in places)
        ids = np.frombuffer(content, self._dtype).reshape(self._rows, count).astype(np.int32)
        return ids[:, ::-1] if self._backward else ids
