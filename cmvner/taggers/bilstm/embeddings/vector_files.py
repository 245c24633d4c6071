"""Files of word2vec, GloVe and fastText, told apart by their content.

gensim reads the binary forms. Text goes through our own reader, which takes any encoding and line
end and names a faulty line. gensim's own files are pickles, and are never opened.
"""

import gzip
import re
import struct
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmvner.base.files import require_file
from cmvner.corpus.lines import open_lines
from cmvner.errors import InputError, import_extra
from cmvner.taggers.perceptron.word2vec import read_vectors

_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_FASTTEXT_SIZES = struct.Struct("<8xi28xi20xi")  # In its header: the width, buckets and words.
_HEADER = re.compile(rb"(\d+) (\d+)\s*\n")
_TEXT_ROW = re.compile(rb"\S+( [-+.\w]+)+\s*(\n|$)")
_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_HEAD_BYTES = 1 << 16
_MOST_COMPRESSION = 1000  # gzip's
_LARGEST_NUMBER = 1e6  # far above those of real vectors, and below most of chance bytes
_CURE = "--word_vectors takes a file of word2vec, GloVe or fastText, as text or binary"


class VectorFile(NamedTuple):
    words: Sequence[str]
    vectors: Any  # a row for each word
    # fastText's vectors of hashed n-grams, and the shortest and the longest of those.
    buckets: np.ndarray = np.zeros((0, 0), np.float32)
    ngrams: Sequence[int] = ()


def read_vector_file(path: str) -> VectorFile:
    require_file(path, "--word_vectors")
    try:
        with Path(path).open("rb") as file:
            compressed = file.peek().startswith(b"\x1f\x8b")
            head = (gzip.GzipFile(fileobj=file) if compressed else file).read(_HEAD_BYTES)
        header = _HEADER.match(head)
        if head.startswith(_FASTTEXT_MAGIC):
            return _read_fasttext(path, head, compressed)
        if header and _is_binary(head[header.end() :]):
            return _read_word2vec(path, int(header[1]), int(header[2]), compressed)
    # gensim checks some of a file's sizes by assertions.
    except (OSError, EOFError, ValueError, AssertionError, struct.error, zlib.error) as error:
        raise InputError(f"{path}: damaged or cut short ({error}); fetch it again") from error
    except NotImplementedError as error:
        raise InputError(f"{path}: is a fastText classifier; {_CURE}") from error
    if _PICKLE.match(head):
        raise InputError(
            f"{path}: is a pickle, which could run code; if gensim saved it and you trust it, "
            "load it there and write it with save_word2vec_format"
        )
    with open_lines(path) as lines:
        by_word = read_vectors(lines, path, sys.maxsize, _CURE)
    return VectorFile(list(by_word), list(by_word.values()))


def _is_binary(rows: bytes) -> bool:
    return not _TEXT_ROW.match(rows) and bool(re.search(rb"[\0-\x08\x0e-\x1f]", rows))


def _read_word2vec(path: str, words: int, width: int, compressed: bool) -> VectorFile:
    if compressed != path.endswith(".gz"):  # gensim goes by the name.
        raise InputError(f"{path}: its name must end in .gz only if it is gzipped; rename it")
    _require_room(path, words, width, _MOST_COMPRESSION if compressed else 1)
    keyed = import_extra("gensim.models", "vectors").KeyedVectors.load_word2vec_format(
        _local(path), binary=True, unicode_errors="replace"
    )
    # The form ends a word at its first space, and the rest of such a word is read as numbers.
    largest = np.abs(keyed.vectors).max(axis=1)
    if len(faulty := np.flatnonzero(np.isfinite(largest) & (largest > _LARGEST_NUMBER))):
        raise InputError(
            f"{path}: the vector of {keyed.index_to_key[faulty[0]]!r} is unreadable, as it is if a "
            "word has a space in it; give the vectors as text, or fetch the file again"
        )
    return VectorFile(keyed.index_to_key[: len(keyed)], keyed.vectors)


def _read_fasttext(path: str, head: bytes, compressed: bool) -> VectorFile:
    if compressed:  # gensim would unpack it one number at a time.
        raise InputError(f"{path}: is a gzipped fastText model; unpack it with gunzip first")
    width, buckets, words = _FASTTEXT_SIZES.unpack_from(head)
    _require_room(path, words + buckets, width)
    keyed = import_extra("gensim.models.fasttext", "vectors").load_facebook_vectors(_local(path))
    ngrams = keyed.min_n, keyed.max_n
    return VectorFile(keyed.index_to_key, keyed.vectors, keyed.vectors_ngrams, ngrams)


def _require_room(path: str, rows: int, width: int, compression: int = 1) -> None:
    """gensim takes the memory first, and never returns from a fastText file cut among its words."""
    if not 0 < 4 * rows * width <= compression * Path(path).stat().st_size:
        raise EOFError(f"its header promises {rows:,} vectors of {width:,}")


def _local(path: str) -> str:
    """gensim would take s3://x for an address."""
    return str(Path(path).absolute())
