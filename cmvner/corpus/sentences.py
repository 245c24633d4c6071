"""What the reader of each file form yields, and the checks that all words pass."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.limits import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from cmvner.corpus.lines import LineError, shown

# These could not be written as one cell of a UTF-8 column file.
_UNWRITABLE = re.compile("[\0\t\n\r\ud800-\udfff]")


class TaggedWords(NamedTuple):
    """The tags are still in the file's scheme, and mean nothing if only words were asked for."""

    words: list[str]
    tags: list[str]


class Reading(NamedTuple):
    """A file that is being read. The notes on it are complete when the sentences have run out."""

    sentences: Iterator[TaggedWords]
    notes: Callable[[], list[str]]


def marker_sentence() -> TaggedWords:
    return TaggedWords([DOCUMENT_MARKER], ["O"])


def check_word(word: str) -> None:
    if not word:
        raise LineError("a word is empty; fill it in, or remove it and its tag")
    if len(word) > MAX_WORD_CHARACTERS:
        raise LineError(
            f"the word {shown(word)} has {len(word):,} characters, and the limit is "
            f"{MAX_WORD_CHARACTERS:,}; split or shorten it"
        )
    if _UNWRITABLE.search(word):
        raise LineError(
            f"the word {shown(word)} holds a tab, a line break or a broken character; remove that"
        )


def check_sentence_length(length: int, cure: str = "divide it into several") -> None:
    if length > MAX_SENTENCE_WORDS:
        raise LineError(
            f"the sentence is longer than the limit of {MAX_SENTENCE_WORDS:,} words; {cure}"
        )
