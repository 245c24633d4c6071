"""Prediction files, ours and other systems': a word, a gold tag or none, and a predicted tag."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from sys import intern
from typing import IO, TypeVar

from cmvner.base.files import StrPath
from cmvner.corpus.documents import starts_document
from cmvner.corpus.formats.columns.cells import CellSplitter, cell_at
from cmvner.corpus.formats.columns.layout import Layout, detect_layout, detect_splitter, sample_rows
from cmvner.corpus.formats.columns.markup import METADATA
from cmvner.corpus.formats.columns.rows import Row, RowReader
from cmvner.corpus.formats.columns.tag_column import Content, content_of
from cmvner.corpus.lines import LineError, open_lines, shown, wanted_lines
from cmvner.corpus.prediction_layout import NUMBER, Dialect, Places, result_places, word_roles
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.schemes import is_bare_type
from cmvner.errors import InputError

T = TypeVar("T")


@dataclass
class Predictions:
    """A file's columns, each with one entry for each word. Tags are in the file's own scheme."""

    name: str
    separator: str = "\t"
    words: list[str] = field(default_factory=list)
    # All that a row has besides its results: the word, and any index or feature columns.
    heads: list[str] = field(default_factory=list)
    gold: list[str] | None = None
    predicted: list[str] = field(default_factory=list)
    confidences: list[float] | None = None
    line_numbers: list[int] = field(default_factory=list)
    sentence_starts: list[int] = field(default_factory=list)
    # The words that begin a document without being a marker. Each has its heading, which is
    # empty where a column of ids shows the documents.
    heading_starts: dict[int, str] = field(default_factory=dict)
    # What was worked out about the file, in the words of a corpus's description.
    encoding: str = "UTF-8"
    notes: list[str] = field(default_factory=list)

    def sentences(self, column: Sequence[T]) -> list[Sequence[T]]:
        """Cut a column at this file's sentence breaks."""
        bounds = pairwise([*self.sentence_starts, len(self.words)])
        return [column[start:stop] for start, stop in bounds]

    def document_starts(self) -> list[int]:
        """The number of each document's first sentence."""
        return [
            number
            for number, start in enumerate(self.sentence_starts)
            if not number or start in self.heading_starts or starts_document([self.words[start]])
        ]

    @property
    def description(self) -> str:
        return f"{self.name}: {', '.join([self.encoding, *self.notes])}"

    def place(self, word_index: int) -> str:
        return f"{self.name}:{self.line_numbers[word_index]}"


def read_predictions(
    path: StrPath, dialect: Dialect | None = None, encoding: str | None = None
) -> Predictions:
    """Read a file, or standard input for "-"."""
    with open_lines(path, encoding) as lines:
        predictions = parse_predictions(lines, lines.name, dialect or Dialect())
    predictions.encoding = lines.encoding
    return predictions


def parse_predictions(lines: Iterable[str], name: str, dialect: Dialect) -> Predictions:
    lines = _in_corpus_form(list(wanted_lines(lines)), dialect)
    layout = _layout_of(lines, dialect)
    results = result_places(layout, dialect)
    file = Predictions(name, " " if layout.splitter == CellSplitter(" ") else "\t")
    rows = _read_rows(file, layout.without_titles(lines), layout, results, dialect)
    if not rows:
        return file
    file.words, file.heads, gold, predicted, confidences = map(list, zip(*rows, strict=True))
    # As in a corpus, types need no prefixes if none has one.
    contents = content_of(gold), content_of(predicted)
    gold_is_io, is_io = (each == max(contents) == Content.BARE_TYPES for each in contents)
    file.predicted = _parsed(file, predicted, partial(_tag_in, dialect, is_io))
    if results.gold is not None:
        file.gold = _parsed(file, gold, partial(_tag_in, dialect, gold_is_io))
    if results.confidence is not None:
        file.confidences = _parsed(file, confidences, _confidence_in)
    return file


def write_predictions(predictions: Predictions, file: IO[str]) -> None:
    columns = [predictions.heads]
    for tags in (predictions.gold, predictions.predicted):
        if tags is not None:
            columns.append([tag[0] if tag[1:] == "-" else tag for tag in tags])
    if predictions.confidences is not None:
        columns.append([f"{confidence:.4f}" for confidence in predictions.confidences])
    rows = [predictions.separator.join(row) + "\n" for row in zip(*columns, strict=True)]
    sentences = predictions.sentences(rows)
    for start, sentence in zip(predictions.sentence_starts, sentences, strict=True):
        if heading := predictions.heading_starts.get(start):
            file.write(f"{heading}\n")
        file.write("".join(sentence) + "\n")


def _in_corpus_form(lines: list[str], dialect: Dialect) -> list[str]:
    """With tabs for a delimiter that was given, and blank lines for the boundary word."""
    if dialect.delimiter is not None:
        delimiter = _delimiter_pattern(dialect.delimiter, lines)
        lines = [line if METADATA.match(line) else delimiter.sub("\t", line) for line in lines]
    boundary = re.compile(rf'"?{re.escape(dialect.boundary)}"?(?:[ \t,;|\r]|$)')
    return ["" if boundary.match(line) else line for line in lines]


def _delimiter_pattern(delimiter: str, lines: Sequence[str]) -> re.Pattern[str]:
    """The text itself, or failing that a pattern: users of the Perl script write -d '\\t'."""
    if not delimiter:
        raise InputError("the delimiter is empty; give -d a character")
    is_literal = len(delimiter) == 1 or any(delimiter in line for line in lines)
    try:
        return re.compile(re.escape(delimiter) if is_literal else delimiter)
    except re.error as error:
        raise InputError(
            f'"{delimiter}" is not in the file and is no pattern either ({error}); check -d'
        ) from error


def _layout_of(lines: list[str], dialect: Dialect) -> Layout:
    options = ReadOptions(separator="tab" if dialect.delimiter else None)
    splitter = detect_splitter(lines, options)
    if splitter.separator is None:
        splitter = CellSplitter(" ")
    # With -r or -o, a row may have tags that would not show it to be one in a corpus.
    first_row = splitter.split_leniently(next(iter(sample_rows(lines).values()), ""))
    may_have_header = not any(map(dialect.tag_in, first_row[-2:]))
    return detect_layout(lines, splitter, options, may_have_header)


def _read_rows(
    file: Predictions, lines: list[str], layout: Layout, results: Places, dialect: Dialect
) -> list[tuple[str, ...]]:
    """Each row's word, head and result cells. Where the rows stand is noted in `file`."""
    roles = word_roles(layout, results)
    reader = RowReader(layout, roles, cache(dialect.tag_in))
    others = [place for place in range(layout.width) if place not in results]

    def fields_of(row: Row) -> tuple[str, ...]:
        if not row.cells:
            return row.word, file.separator.join([row.word] * len(others)), "O", "O", "1"
        if layout.width == 1:
            raise LineError(
                "has one column; put a tab or a space before each tag"
                + (", or check -d" if dialect.gold_required else "")
            )
        layout.check_width(row.cells)
        head = file.separator.join([cell_at(row.cells, place) for place in others])
        # Words repeat, within a file and across the files of a vote: keep each spelling once.
        return intern(row.word), intern(head), *[cell_at(row.cells, place) for place in results]

    # Most lines have occurred before, but numbered rows must each be looked at.
    seen: dict[str, tuple[str, ...]] = {}
    rows: list[tuple[str, ...]] = []
    for number, line in enumerate(lines, 1):
        if roles.numbering or not reader.is_mid_sentence or line not in seen:
            try:
                if not (row := reader.read(line)):
                    continue
                seen[line] = fields_of(row)
            except LineError as error:
                raise InputError(f"{file.name}:{number}: {error}") from None
            if row.starts_sentence:
                file.sentence_starts.append(len(rows))
            if row.starts_document:
                file.heading_starts[len(rows)] = row.heading
        file.line_numbers.append(number)
        rows.append(seen[line])
    file.notes = layout.notes() + reader.left_out()
    return rows


def _parsed(file: Predictions, column: list[str], parse: Callable[[str], T]) -> list[T]:
    values = {}
    for text in dict.fromkeys(column):
        try:
            values[text] = parse(text)
        except LineError as error:
            raise InputError(f"{file.place(column.index(text))}: {error}") from None
    return [values[text] for text in column]


def _tag_in(dialect: Dialect, is_io: bool, text: str) -> str:
    if tag := dialect.tag_in(text):
        return tag
    if is_io and is_bare_type(text):
        return f"I-{text}"
    if text == "0":
        cure = "did you mean the letter O?"
    elif dialect.gold_required:
        cure = (
            "scoring needs gold tags: the last two columns must be the gold and the predicted tag, "
            "such as O or B-PER (-r takes tags without a prefix, and -o another outside tag)"
        )
    else:
        cure = "a line must end with a predicted tag such as O or B-PER, and a confidence or none"
    raise LineError(f"{shown(text)} is not a tag; {cure}")


def _confidence_in(text: str) -> float:
    if not NUMBER.fullmatch(text):
        raise LineError(f"{shown(text)} is not a number, unlike the rest of its column; mend it")
    return float(text.replace(",", "."))
