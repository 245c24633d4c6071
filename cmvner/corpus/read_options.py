"""The flags that override what the readers work out."""

from dataclasses import dataclass
from functools import partial

from cmvner.corpus.languages import known_language
from cmvner.util.flags import WHOLE, flag

# In order of preference, for a file that several of them fit equally well.
SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
TAG_SCHEMES = ("iob1", "iob2", "iobes", "bilou", "io")
OFFSET_UNITS = ("characters", "utf-16", "crlf-as-one", "graphemes")
_HEADING = """reading
The form of each file is worked out; these flags override that. A COLUMN is a number
(1 is the first, -1 the last), a name in the header row, or a key of JSON Lines."""
_flag = partial(flag, None, group=_HEADING)


@dataclass(frozen=True)
class ReadOptions:
    """None means "work it out"."""

    encoding: str | None = _flag("NAME", "such as utf-8, cp1252 or iso-8859-2")
    separator: str | None = _flag(tuple(SEPARATORS), "what divides the columns")
    quoting: str | None = _flag(("csv", "none"), "whether quotes enclose cells or belong to words")
    skip_lines: int | None = _flag(WHOLE, "the number of title lines to leave out")
    word_column: str | None = _flag("COLUMN", "where the words are")
    tag_column: str | None = _flag("COLUMN", "where the entity tags are")
    sentence_column: str | None = _flag("COLUMN", "a new value there begins a sentence")
    tag_scheme: str | None = _flag(
        TAG_SCHEMES, "iob2 keeps the file's tags as they are, and the others are converted to it"
    )
    label_list: str | None = _flag(
        "LABELS", "what numeric tags mean, from 0 up: O,B-PER,I-PER or a file with one on each line"
    )
    offset_unit: str | None = _flag(OFFSET_UNITS, "what an annotation tool's offsets count")
    language: str | None = _flag(
        known_language, "whose rules split raw text (default: a model's own, or en)", metavar="CODE"
    )
    unlabelled: str | None = _flag(
        ("keep", "drop"), "what becomes of an annotation tool's texts without entities"
    )
    shifted: str | None = _flag(("keep", "drop"), "and of its texts whose offsets look shifted")
