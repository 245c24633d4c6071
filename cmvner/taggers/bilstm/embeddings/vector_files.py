"""Files of word2vec, GloVe and fastText, told apart by their content and read by gensim."""

import logging
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np

from cmvner.base.files import require_file
from cmvner.errors import InputError, import_extra

FASTTEXT_MAGIC = struct.pack("<i", 793712314)
# Its header up to the number of words: the width is the third number, the buckets the eleventh.
_FASTTEXT_SIZES = struct.Struct("<8xi28xi20xi")
_HEAD_BYTES = 1 << 20
_CURE = "--word_vectors takes a file of word2vec, GloVe or fastText"


def read_keyed_vectors(path: str) -> Any:
    """gensim's `KeyedVectors`. Its own files are pickles, which are never opened."""
    require_file(path, "--word_vectors")
    gensim = import_extra("gensim", "vectors")
    logging.getLogger("gensim").setLevel(logging.CRITICAL)
    local = str(Path(path).absolute())  # gensim would take s3:x for an address.
    try:
        with gensim.utils.open(local, "rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.startswith(FASTTEXT_MAGIC):
            _require_whole_fasttext(path, head)
            return gensim.models.fasttext.load_facebook_vectors(local)
        first, _, rest = head.partition(b"\n")
        header = re.fullmatch(rb"\s*\d+\s+\d+\s*", first)
        binary = bool(header) and not re.match(rb"\S+( [-+.\w]+)+\s*(\n|$)", rest)
        with np.errstate(over="ignore"):
            return gensim.models.KeyedVectors.load_word2vec_format(
                local, binary=binary, no_header=not header, unicode_errors="replace"
            )
    except (ValueError, EOFError, OSError) as error:
        raise InputError(f"{path}: not read ({error}); {_CURE}") from error


def _require_whole_fasttext(path: str, head: bytes) -> None:
    """gensim never returns from a file that ends among its words."""
    width, buckets, words = _FASTTEXT_SIZES.unpack_from(head)
    if Path(path).stat().st_size < 4 * width * (buckets + words):
        raise InputError(f"{path}: is cut short; fetch it again")
