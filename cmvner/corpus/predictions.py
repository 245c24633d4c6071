"""Prediction files, ours and other systems': a word, a gold tag or none, and a predicted tag."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice, pairwise
from typing import IO, NamedTuple, TypeVar

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.lines import open_lines, source_name
from cmvner.corpus.prediction_layout import Dialect, Layout, find_layout, is_number
from cmvner.errors import InputError
from cmvner.files import StrPath

T = TypeVar("T")

_LINES_THAT_DECIDE_THE_LAYOUT = 1000
# CoNLL-U's comments only. Any other line that begins with # is a word, such as a hashtag.
_COMMENT = re.compile(r"# (\w[\w .:-]* =( .*)?|newdoc|newpar)")


@dataclass
class Predictions:
    """A file's columns, each with one entry for each word. Tags are in the file's own scheme."""

    name: str
    separator: str = "\t"
    words: list[str] = field(default_factory=list)
    # All that a row has before its tags: the word, and any index or feature columns.
    heads: list[str] = field(default_factory=list)
    gold: list[str] | None = None
    predicted: list[str] = field(default_factory=list)
    confidences: list[float] | None = None
    line_numbers: list[int] = field(default_factory=list)
    sentence_starts: list[int] = field(default_factory=list)

    def sentences(self, column: Sequence[T]) -> list[Sequence[T]]:
        """Cut a column at this file's sentence breaks."""
        bounds = pairwise([*self.sentence_starts, len(self.words)])
        return [column[start:stop] for start, stop in bounds]

    def place(self, word_index: int) -> str:
        return f"{self.name}:{self.line_numbers[word_index]}"


class _Line(NamedTuple):
    number: int
    text: str
    starts_sentence: bool


def read_predictions(
    path: StrPath, dialect: Dialect | None = None, encoding: str | None = None
) -> Predictions:
    """Read a file, or standard input for "-"."""
    with open_lines(path, encoding) as lines:
        return parse_predictions(lines, source_name(path), dialect or Dialect())


def parse_predictions(lines: Iterable[str], name: str, dialect: Dialect) -> Predictions:
    word_lines = _word_lines(lines, dialect)
    sample = list(islice(word_lines, _LINES_THAT_DECIDE_THE_LAYOUT))
    if not sample:
        return Predictions(name)
    texts = [line.text for line in sample if line.text != DOCUMENT_MARKER]
    layout = find_layout(texts or [DOCUMENT_MARKER], dialect)
    if layout.width < 2:
        raise InputError(
            f"{name}:{sample[0].number}: has one column; put a tab or a space before each tag"
            + (", or check -d" if dialect.gold_required else "")
        )
    return _read_rows(chain(sample, word_lines), name, layout, dialect)


def write_predictions(predictions: Predictions, file: IO[str]) -> None:
    columns = [predictions.heads]
    for tags in (predictions.gold, predictions.predicted):
        if tags is not None:
            columns.append([tag[0] if tag[1:] == "-" else tag for tag in tags])
    if predictions.confidences is not None:
        columns.append([f"{confidence:.4f}" for confidence in predictions.confidences])
    rows = [predictions.separator.join(row) + "\n" for row in zip(*columns, strict=True)]
    for sentence in predictions.sentences(rows):
        file.write("".join(sentence) + "\n")


def _word_lines(lines: Iterable[str], dialect: Dialect) -> Iterator[_Line]:
    starts_sentence = True
    for number, line in enumerate(lines, start=1):
        text = line.rstrip(" \t\r\n")
        if not text or _is_boundary(text, dialect):
            starts_sentence = True
        elif not (starts_sentence and _COMMENT.fullmatch(text)):
            yield _Line(number, text, starts_sentence)
            starts_sentence = False


def _is_boundary(text: str, dialect: Dialect) -> bool:
    if not text.startswith(dialect.boundary):
        return False
    rest = text.removeprefix(dialect.boundary)
    return not rest or find_layout([text], dialect).split(text)[0] == dialect.boundary


def _read_rows(lines: Iterable[_Line], name: str, layout: Layout, dialect: Dialect) -> Predictions:
    @cache
    def tag_in(text: str) -> str:
        if (tag := dialect.tag_in(text)) is None:
            raise InputError(f'"{text}" is not a tag; {_cure_for_tag(text, dialect)}')
        return tag

    result = Predictions(name, layout.separator)
    gold: list[str] = []
    confidences: list[float] = []
    for line in lines:
        try:
            fields = _fields_of(line.text, layout)
            result.predicted.append(tag_in(fields[layout.predicted]))
            if layout.gold is not None:
                gold.append(tag_in(fields[layout.gold]))
            if layout.confidence is not None:
                confidences.append(_confidence_in(fields[layout.confidence]))
        except InputError as error:
            raise InputError(f"{name}:{line.number}: {error}") from None
        if line.starts_sentence:
            result.sentence_starts.append(len(result.words))
        # Words repeat, within a file and across the files of a vote: keep each spelling once.
        result.words.append(sys.intern(fields[layout.word]))
        result.heads.append(sys.intern(result.separator.join(fields[: layout.first_tag])))
        result.line_numbers.append(line.number)
    result.gold, result.confidences = gold or None, confidences or None
    return result


def _fields_of(text: str, layout: Layout) -> list[str]:
    if text == DOCUMENT_MARKER:
        return _bare_marker_fields(layout)
    fields = layout.split(text)
    if len(fields) != layout.width:
        raise InputError(
            f"has {len(fields)} column{'s' * (len(fields) != 1)} where other lines have "
            f"{layout.width}; give every word the same columns, with tabs between them if a word "
            "has a space"
        )
    return fields


def _bare_marker_fields(layout: Layout) -> list[str]:
    fields = [DOCUMENT_MARKER] * layout.first_tag + ["O"] * (layout.width - layout.first_tag)
    if layout.confidence is not None:
        fields[layout.confidence] = "1"
    return fields


def _confidence_in(text: str) -> float:
    if not is_number(text):
        raise InputError(f'"{text}" is not a number, unlike the rest of its column; mend it')
    return float(text)


def _cure_for_tag(text: str, dialect: Dialect) -> str:
    if text == "0":
        return "did you mean the letter O?"
    if dialect.gold_required:
        return (
            "scoring needs gold tags: the last two columns must be the gold and the predicted tag, "
            "such as O or B-PER "
            "(-r takes tags without a prefix, and -o another outside tag)"
        )
    return "a line must end with a predicted tag such as O or B-PER, and a confidence or none"
