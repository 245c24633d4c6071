"""Files of word2vec, GloVe and fastText, told apart by their content.

gensim reads the binary forms. Text goes through our own reader, which needs no extra, takes any
encoding, tabs, pipes and words with spaces, and names a faulty line. gensim's own files are
pickles, and are never opened.
"""

import gzip
import hashlib
import re
import struct
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.lines import (
    GZIP_MAGIC,
    Lines,
    MixedEncodingError,
    is_undecoded,
    open_lines,
    shown,
)
from cmvner.errors import InputError, import_extra
from cmvner.taggers.tagger import Text
from cmvner.util.console import notice, warn

Vectors = dict[str, np.ndarray]  # by word
_NUMBER = re.compile(r"[-+.]*\d[-+.\deE]*")
# word2vec cuts a long word at a number of bytes, which may fall inside a character of UTF-8.
_CUT_WORD = re.compile("[^\udc80-\udcff]*[\udcc2-\udcf4][\udc80-\udcbf]{0,2}")
_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_FASTTEXT_SIZES = struct.Struct("<8xi28xi20xi")  # In its header: the width, buckets and words.
_HEADER = re.compile(rb"(\d+) (\d+)\s*\n")
_TEXT_ROW = re.compile(rb"\S+( [-+.\w]+)+\s*(\n|$)")
_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_HEAD_BYTES = 1 << 16
_MOST_COMPRESSION = 1000  # gzip's
_LARGEST_NUMBER = 1e6  # far above those of real vectors, and below most of chance bytes
FORMS = "a file of word2vec, GloVe or fastText, as text or binary"
# A language's commonest few thousand words already make up more of its running text than this.
LOW_COVERAGE = 0.5


class VectorFile(NamedTuple):
    words: Sequence[str]
    vectors: Any  # a row for each word
    # fastText's vectors of hashed n-grams, and the shortest and the longest of those.
    buckets: np.ndarray = np.zeros((0, 0), np.float32)
    ngrams: Sequence[int] = ()
    encoding: str = "binary"


def read_vector_file(
    path: str, cure: str, max_words: int = sys.maxsize, encoding: str | None = None
) -> VectorFile:
    """Its first `max_words` words. A pipe can be read once, and so only as text."""
    if Path(path).is_file() and (binary := _read_binary(path, cure)):
        if len(broken := np.flatnonzero(~np.isfinite(binary.vectors).all(axis=1))):
            word = shown(binary.words[broken[0]])
            raise InputError(f"{path}: the vector of {word} is not finite; remove that word")
        return binary._replace(words=binary.words[:max_words], vectors=binary.vectors[:max_words])
    try:
        with open_lines(path, encoding) as lines:
            by_word = _read_text(lines, max_words, cure)
    except MixedEncodingError:  # One cut word makes a file in UTF-8 look like that.
        if not Path(path).is_file():
            raise
        return read_vector_file(path, cure, max_words, "UTF-8")
    return VectorFile(list(by_word), list(by_word.values()), encoding=lines.encoding)


def distinct_rows(vectors: Any) -> tuple[list[int], np.ndarray]:
    """Each vector's row in a table without repeats. A pruned file, such as spaCy's, has many."""
    numbers: dict[bytes, int] = {}
    rows = [numbers.setdefault(hashlib.sha256(v).digest(), len(numbers)) for v in vectors]
    firsts = np.unique(rows, return_index=True)[1]
    return rows, np.asarray(vectors if len(firsts) == len(rows) else [vectors[n] for n in firsts])


def report_coverage(name: str, words: Text, covers: Callable[[str], bool]) -> None:
    """Say how much of the training text a file of vectors, clusters or characters knows.

    Only words with a letter count, since a file of any language has digits and punctuation.
    """
    counts = Counter(chain.from_iterable(words))
    distinct = [word for word in counts if word != DOCUMENT_MARKER and any(map(str.isalpha, word))]
    if not distinct:
        return
    covered = list(filter(covers, distinct))
    share = sum(counts[word] for word in covered) / sum(counts[word] for word in distinct)
    message = (
        f"{name}: covers {share:.1%} of the training words "
        f"({len(covered):,} of {len(distinct):,} distinct ones)"
    )
    if share < LOW_COVERAGE:
        warn(f"{message}; check that it is of the same language, and its words split alike")
    else:
        notice(message)


def _read_text(lines: Lines, max_words: int, cure: str) -> Vectors:
    """The first words of a text file of word2vec or fastText, or of GloVe, which has no header."""
    by_word: Vectors = {}
    name, lines.refuses_undecoded = lines.name, False
    promised = dimensions = found = cut = 0
    rows = (
        (number, line.replace("\t", " ").rstrip())
        for number, line in enumerate(lines, 1)
        if line.strip()
    )
    for number, line in rows:
        if not dimensions and (header := re.fullmatch(r"\s*(\d+)\s+(\d+)", line)):
            promised, dimensions = map(int, header.groups())
            continue
        dimensions = dimensions or len([*takewhile(_NUMBER.fullmatch, line.split(" ")[:0:-1])])
        word, vector = _parse_vector(line, dimensions, f"{name}:{number}", cure)
        if not is_undecoded(word):
            by_word.setdefault(word, vector)
        elif lines.encoding.upper() in ("UTF-8", "UTF8") and _CUT_WORD.fullmatch(word):
            cut += 1
        else:
            raise lines.wrong_encoding(number)
        if (found := found + 1) == max_words:
            break
    if not by_word:
        raise InputError(f"{name}: has no vectors; {cure}")
    if found < min(promised, max_words):
        raise InputError(
            f"{name}: ends after {found:,} of the {promised:,} words that its first line promises; "
            "fetch the file again"
        )
    _tell_cut_words(name, cut)
    return by_word


def _tell_cut_words(name: str, count: int) -> None:
    if count:
        notice(f"{name}: words that end in a part of a character left out: {count:,}")


def _parse_vector(line: str, dimensions: int, place: str, cure: str) -> tuple[str, np.ndarray]:
    word, *numbers = line.rsplit(" ", dimensions)
    # GloVe's largest file has words such as ". . .", but one that ends in a number is a longer row.
    if " " in word and re.search(f" {_NUMBER.pattern}$|^ | $", word):
        word = ""
    with suppress(ValueError), np.errstate(over="ignore"):
        vector = np.array(numbers, dtype=np.float32)
        if word and 0 < dimensions == len(vector) and np.isfinite(vector).all():
            return word, vector
    raise InputError(
        f"{place}: expected a word and {dimensions or 'its'} numbers with spaces between them, "
        f"not {line[:60]!r}; {cure}"
    )


def _read_binary(path: str, cure: str) -> VectorFile | None:
    try:
        with Path(path).open("rb") as file:
            compressed = file.peek().startswith(GZIP_MAGIC)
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
        raise InputError(f"{path}: is a fastText classifier; {cure}") from error
    if _PICKLE.match(head):
        raise InputError(
            f"{path}: is a pickle, which could run code; if gensim saved it and you trust it, "
            "load it there and write it with save_word2vec_format"
        )
    return None


def _is_binary(rows: bytes) -> bool:
    return not _TEXT_ROW.match(rows) and bool(re.search(rb"[\0-\x08\x0e-\x1f]", rows))


def _read_word2vec(path: str, count: int, width: int, compressed: bool) -> VectorFile:
    if compressed != path.endswith(".gz"):  # gensim goes by the name.
        raise InputError(f"{path}: its name must end in .gz only if it is gzipped; rename it")
    _require_room(path, count, width, _MOST_COMPRESSION if compressed else 1)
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
    # For each word that the file repeats, gensim leaves a last row without a word.
    words = [word for word in keyed.index_to_key if word is not None]
    whole = [row for row, word in enumerate(words) if not word.endswith("\ufffd")]
    _tell_cut_words(path, len(words) - len(whole))
    # To pick rows copies the table, which may take gigabytes.
    vectors = keyed.vectors[whole] if len(whole) < len(words) else keyed.vectors[: len(words)]
    return VectorFile([words[row] for row in whole], vectors)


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
