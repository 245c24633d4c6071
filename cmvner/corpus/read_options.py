"""The flags that override what the readers work out."""

import argparse
import math
from dataclasses import dataclass, fields

from cmvner.corpus.languages import known_language
from cmvner.util.console import flag_adder, number_parser

# In order of preference, for a file that several of them fit equally well.
SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
TAG_SCHEMES = ("iob1", "iob2", "iobes", "bilou", "io")
OFFSET_UNITS = ("characters", "utf-16", "crlf-as-one", "graphemes")
_line_count = number_parser(int, 0, math.inf, "a number of lines")


@dataclass(frozen=True)
class ReadOptions:
    """None means "work it out". A column is a number from 1, or from -1 at the end, or a name."""

    encoding: str | None = None
    separator: str | None = None
    quoting: str | None = None
    skip_lines: int | None = None
    word_column: str | None = None
    tag_column: str | None = None
    sentence_column: str | None = None
    tag_scheme: str | None = None
    label_list: str | None = None
    offset_unit: str | None = None
    language: str | None = None
    unlabelled: str | None = None
    shifted: str | None = None


def add_read_flags(parser: argparse.ArgumentParser, language: bool = False) -> None:
    """`language` is for a command that has no --language of its own."""
    group = parser.add_argument_group(
        "reading",
        "The form of each file is worked out; these flags override that. A COLUMN is a number\n"
        "(1 is the first, -1 the last), a name in the header row, or a key of JSON Lines.",
    )
    add = flag_adder(group)
    add("--encoding NAME", "such as utf-8, cp1252 or iso-8859-2")
    add("--separator", "what divides the columns", choices=list(SEPARATORS))
    add("--quoting", "whether quotes enclose cells or belong to words", choices=("csv", "none"))
    add("--skip_lines N", "the number of title lines to leave out", type=_line_count)
    add("--word_column COLUMN", "where the words are")
    add("--tag_column COLUMN", "where the entity tags are")
    add("--sentence_column COLUMN", "a new value there begins a sentence")
    scheme = "the file's scheme; iob2 keeps the tags as they are, the others are converted to it"
    add("--tag_scheme", scheme, type=str.lower, choices=TAG_SCHEMES)
    labels = "what numeric tags mean, from 0 up: O,B-PER,I-PER or a file with a label on each line"
    add("--label_list LABELS", labels)
    add("--offset_unit", "what an annotation tool's offsets count", choices=OFFSET_UNITS)
    unlabelled = "what becomes of an annotation tool's texts without entities"
    add("--unlabelled", unlabelled, choices=("keep", "drop"))
    add("--shifted", "and of its texts whose offsets look shifted", choices=("keep", "drop"))
    if language:
        rules = "whose rules split raw text and annotation tools' texts (default: en)"
        add("--language CODE", rules, type=known_language)


def read_options(namespace: argparse.Namespace) -> ReadOptions:
    return ReadOptions(**{f.name: getattr(namespace, f.name, None) for f in fields(ReadOptions)})
