"""Prediction files, ours and other systems': a word, a gold tag or none, and a predicted tag.

Unless the header names them, the predicted tag is the last column, or the last but a number, and
the gold tag, if there is one, stands just before it.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise
from sys import intern
from typing import IO, TypeVar

from cmvner.corpus import field_names
from cmvner.corpus.column_layout import Layout, detect_layout, detect_splitter, sample_rows
from cmvner.corpus.column_roles import Column, ColumnRoles, Content, assign_roles, content_of
from cmvner.corpus.columns import RowReader
from cmvner.corpus.documents import starts_document
from cmvner.corpus.json_values import id_in_comment
from cmvner.corpus.lines import LineError, open_lines, shown, wanted_lines
from cmvner.corpus.markup import METADATA
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import Reading
from cmvner.corpus.table import NUMBER, CellSplitter, cell_at
from cmvner.corpus.tags import is_bare_type, standard_tag
from cmvner.errors import InputError
from cmvner.util.files import StrPath

T = TypeVar("T")
# The columns of the gold tag, the predicted tag and the confidence, from 0.
Places = tuple[int | None, int, int | None]
_TAG = re.compile(r"O|[BIESLUM](-.*)?")


@dataclass(frozen=True)
class Dialect:
    """What conlleval's options say about a file. The defaults leave all to be worked out."""

    delimiter: str | None = None
    boundary: str = "-X-"
    outside: str = "O"
    raw: bool = False
    # The last two tag columns are gold and predicted whatever they look like; words are optional.
    gold_required: bool = False

    def tag_in(self, field: str) -> str | None:
        """The tag that a field stands for, or None if it is no tag."""
        field = field.strip(" ")
        if field in ("O", self.outside):
            return "O"
        if self.raw:
            return f"B-{field}" if field else None
        if not _TAG.fullmatch(field):
            # The other spellings that a corpus may have, such as B_PER.
            return standard_tag(field)
        # A bare B or I has the empty type.
        return field if "-" in field else f"{field}-"


@dataclass
class PredictionFile:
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
) -> PredictionFile:
    """Read a file, or standard input for "-"."""
    with open_lines(path, encoding) as lines:
        predictions = parse_predictions(lines, lines.name, dialect or Dialect())
    predictions.encoding = lines.encoding
    return predictions


def parse_predictions(lines: Iterable[str], name: str, dialect: Dialect) -> PredictionFile:
    lines = _in_corpus_form(list(wanted_lines(lines)), dialect)
    layout, places = layout_of(lines, dialect)
    file = PredictionFile(name, " " if layout.splitter == CellSplitter(" ") else "\t")
    others = [place for place in range(layout.width) if place not in places]

    def parse(word: str, cells: list[str], number: int) -> tuple[str, ...]:
        if not cells:
            return word, file.separator.join([word] * len(others)), "O", "O", "1"
        if layout.width == 1:
            cure = "put a tab or a space before each tag" + ", or check -d" * dialect.gold_required
            raise LineError(f"has one column; {cure}")
        layout.check_width(cells)
        head = file.separator.join([cell_at(cells, place) for place in others])
        # Words repeat, within a file and across the files of a vote: keep each spelling once.
        return intern(word), intern(head), *[cell_at(cells, place) for place in places]

    reading = Reading(name, ReadOptions(), findings=layout.notes())
    reader = RowReader(layout, _word_roles(layout, places), reading, cache(dialect.tag_in))
    rows: list[tuple[str, ...]] = []
    for heading, sentence, numbers in reader.sentences(lines, parse):
        if heading is not None:
            file.heading_starts[len(rows)] = heading
        file.sentence_starts.append(len(rows))
        file.line_numbers += numbers
        rows += sentence
    file.notes = reading.notes()
    if not rows:
        return file
    file.words, file.heads, gold, predicted, confidences = map(list, zip(*rows, strict=True))
    # As in a corpus, types need no prefixes if none has one.
    contents = content_of(gold), content_of(predicted)
    gold_is_io, is_io = (each == max(contents) == Content.BARE_TYPES for each in contents)
    file.predicted = _parsed(file, predicted, partial(_tag_in, dialect, is_io))
    if places[0] is not None:
        file.gold = _parsed(file, gold, partial(_tag_in, dialect, gold_is_io))
    if places[2] is not None:
        file.confidences = _parsed(file, confidences, _confidence_in)
    return file


def write_predictions(predictions: PredictionFile, file: IO[str]) -> None:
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


def document_heading(name: object = None) -> str:
    """The line that begins a document in CoNLL-U."""
    return "# newdoc" if name is None else f"# newdoc id = {id_in_comment(name)}"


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


def layout_of(lines: list[str], dialect: Dialect) -> tuple[Layout, Places]:
    options = ReadOptions(separator="tab" if dialect.delimiter else None)
    splitter = detect_splitter(lines, options)
    splitter = splitter if splitter.separator else CellSplitter(" ")
    # With -r or -o, a row may have tags that would not show it to be one in a corpus.
    first_row = splitter.split(next(iter(sample_rows(lines)), ""), lenient=True)
    layout = detect_layout(lines, splitter, options, not any(map(dialect.tag_in, first_row[-2:])))

    def named(role: Sequence[str], default: int | None = None) -> int | None:
        return next(iter(layout.named(role)), default)

    columns, last = layout.columns, layout.width - 1
    is_numeric = last > 1 and _holds_confidences(columns[last], dialect)
    confidence = named(field_names.CONFIDENCE, last if is_numeric else None)
    gold, predicted = named(field_names.GOLD), named(field_names.PREDICTED)
    free = [place for place in range(layout.width) if place not in (confidence, gold, predicted)]
    if predicted is None:
        predicted = free.pop() if free else last
    if gold is None and free:
        has_gold = len(free) > 1 and _holds_gold(columns[free[-1]], columns[predicted], dialect)
        gold = free[-1] if has_gold or dialect.gold_required else None
    return layout, (gold, predicted, confidence)


def _word_roles(layout: Layout, places: Places) -> ColumnRoles:
    """The words and their numbering, found among the other columns as in a corpus."""
    others = [[""] * len(c) if i in places else c for i, c in enumerate(layout.columns)]
    options = ReadOptions(tag_column=str(places[1] + 1))
    table = replace(layout, columns=others)
    try:
        roles = assign_roles(table, options, layout.has_blank_lines, labelled=True)
    except LineError:
        # Tags can be scored without their words.
        sentence = layout.named(field_names.SENTENCE)
        return ColumnRoles(word=0, tag=places[1], sentence=tuple(sentence))
    # As for the Perl script, a file's blank lines are its breaks, whatever its numbers suggest.
    if layout.has_blank_lines and not roles.is_sentence_named:
        return ColumnRoles(roles.word, roles.tag)
    return roles


def _mostly(test: Callable[[str], object], fields: Column) -> bool:
    return 2 * sum(bool(test(field)) for field in fields) >= len(fields)


def _holds_confidences(column: Column, dialect: Dialect) -> bool:
    if dialect.raw:
        # Raw tags may be whole numbers.
        return all(map(NUMBER.fullmatch, column)) and any("." in field for field in column)
    return _mostly(NUMBER.fullmatch, column) and not any(map(dialect.tag_in, column))


def _holds_gold(column: Column, predicted: Column, dialect: Dialect) -> bool:
    # In CoNLL-2003's layout without its gold column, the chunk tags come before the prediction.
    if content_of(column) == Content.CHUNKS:
        return content_of(predicted) == Content.CHUNKS
    # Gold tags with a zero for the O are to be refused, not overlooked.
    return content_of(column) == Content.BARE_TYPES or (
        any(map(dialect.tag_in, column))
        and _mostly(lambda field: field == "0" or dialect.tag_in(field), column)
    )


def _parsed(file: PredictionFile, column: list[str], parse: Callable[[str], T]) -> list[T]:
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
