"""Read a corpus in whatever form it comes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from cmvner.corpus.lines import open_lines, source_name
from cmvner.corpus.read_options import ReadOptions, add_read_flags, read_options
from cmvner.files import StrPath

__all__ = [
    "Corpus",
    "ReadOptions",
    "add_read_flags",
    "looks_like_columns",
    "read_corpus",
    "read_options",
    "sentences_from_lines",
    "stream_sentences",
]

_WORK_IT_OUT = ReadOptions()


@dataclass(frozen=True)
class Corpus:
    words: list[list[str]]
    tags: list[list[str]]
    description: str


def read_corpus(path: StrPath, options: ReadOptions = _WORK_IT_OUT) -> Corpus:
    with open_lines(path, options.encoding) as lines:
        sentences = list(_rows(lines))
    words = [[row[0] for row in rows] for rows in sentences]
    tags = [[row[-1] for row in rows] for rows in sentences]
    return Corpus(words, tags, f"{source_name(path)}: {lines.encoding or 'ASCII'}, columns")


def stream_sentences(path: StrPath, options: ReadOptions = _WORK_IT_OUT) -> Iterator[list[str]]:
    with open_lines(path, options.encoding) as lines:
        yield from sentences_from_lines(lines, source_name(path), options)


def sentences_from_lines(
    lines: Iterable[str], name: str, options: ReadOptions = _WORK_IT_OUT
) -> Iterator[list[str]]:
    return ([row[0] for row in rows] for rows in _rows(lines))


def looks_like_columns(first_lines: list[str]) -> bool:
    filled = [line for line in first_lines if line.strip()]
    return len(filled) > 1 and all("\t" in line or len(line.split()) == 1 for line in filled)


def _rows(lines: Iterable[str]) -> Iterator[list[list[str]]]:
    for filled, group in groupby(lines, lambda line: bool(line.strip(" \t\r\n"))):
        if filled:
            yield [line.rstrip("\r\n").split("\t" if "\t" in line else " ") for line in group]
