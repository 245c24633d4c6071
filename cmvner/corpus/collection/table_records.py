"""CSV and its like, with a text and an id in each row."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from cmvner.corpus import field_names
from cmvner.corpus.collection.paths import suffix_of
from cmvner.corpus.collection.records import TextRecord, fields_note, id_field, text_field
from cmvner.corpus.formats.columns.cells import cell_at, trimmed
from cmvner.corpus.limits import MAX_LINE_CHARACTERS
from cmvner.corpus.lines import shown
from cmvner.corpus.read_options import SEPARATORS, ReadOptions
from cmvner.errors import InputError

_TITLE_ROWS = 10
# A space, or the punctuation of Chinese and Japanese, which have no spaces.
_SEVERAL_WORDS = re.compile(r"\S[\s、，]+\S|\w[。！？]")
_LETTER = re.compile(r"\w")
_NUMBER = re.compile("-?[0-9]{1,9}")


@dataclass(frozen=True)
class DividedHead:
    """The beginning of a file, as one separator divides it."""

    name: str
    separator: str
    dialect: dict[str, Any]
    rows: list[list[str]]
    # Programs write tabs both with quoting and without, so only the user can be sure of it.
    doubts_quotes: bool

    @property
    def width(self) -> int:
        widths = [len(row) for row in self.rows if trimmed(row)]
        return max(set(widths), key=lambda width: (widths.count(width), width), default=0)

    @property
    def is_regular(self) -> bool:
        """Whether it is a table of several columns, rather than prose with commas in it."""
        widths = [len(row) for row in self.rows if trimmed(row)]
        return self.width > 1 and widths.count(self.width) >= max(2, 0.75 * len(widths))

    def read(self, lines: Iterable[str], first_number: int) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the line on which it begins."""
        reader, number = csv.reader(lines, strict=True, **self.dialect), first_number
        try:
            for row in reader:
                if self.doubts_quotes and any("\t" in cell and _has_lines(cell) for cell in row):
                    raise InputError(
                        f'{self.name}:{number}: a text that begins with " takes in the rows below '
                        "it; give --quoting none if they are records, or else --quoting csv"
                    )
                yield number, row
                number = first_number + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.name}:{number}: a quoted cell is broken ({error}); close it and write each "
                '" inside it as "", or give --quoting none if no cell is quoted'
            ) from None


@dataclass(frozen=True)
class TableRecords:
    table: DividedHead
    header_row: int | None
    text: int
    id: int | None

    @property
    def header(self) -> list[str]:
        return [] if self.header_row is None else _names(self.table.rows[self.header_row])

    @property
    def body(self) -> list[list[str]]:
        return list(filter(trimmed, self.table.rows[self._first_row :]))

    @property
    def is_regular(self) -> bool:
        width = len(self.table.rows[self.header_row or 0])
        return 0 < len(self.body) <= 2 * sum(len(row) == width for row in self.body)

    @property
    def holds_texts(self) -> bool:
        """A file with a word in each row may head its words "text" too."""
        texts = [text for row in self.body if (text := cell_at(row, self.text))]
        several = sum(bool(_SEVERAL_WORDS.search(text)) for text in texts)
        ids = [cell_at(row, self.id) for row in self.body]
        if len(self.header) == 2 and all(ids) and len(set(ids)) == len(ids):
            # Running text has punctuation, or blank rows between its sentences.
            breaks = not all(map(trimmed, self.table.rows[self._first_row :][: len(ids)]))
            return not (self.may_be_words and (breaks or not all(map(_LETTER.search, texts))))
        return 4 * several >= len(texts)

    @property
    def may_be_words(self) -> bool:
        """Whether the texts are single words, and numbered as a sentence's are."""
        texts = [cell_at(row, self.text) for row in self.body]
        is_numbered = any(cell_at(row, self.id).isdecimal() for row in self.body)
        return is_numbered and any(texts) and not any(map(_SEVERAL_WORDS.search, texts))

    @property
    def has_word_column(self) -> bool:
        """Then "sentence" heads the sentences' numbers. But "words" may head a count."""
        places = set(field_names.named(self.header, field_names.WORD)) - {self.text}
        return any(cell_at(row, place).isalpha() for place in places for row in self.body)

    def note(self) -> str:
        def column(place: int) -> str:
            return shown(self.header[place]) if self.header else f"column {place + 1}"

        notes = [f"{self.table.separator}s" if self.table.width > 1 else "one column"]
        if self.header_row is None:
            notes.append("no header (if there is one, give --skip_lines 1)")
        elif titles := list(filter(trimmed, self.table.rows[: self.header_row])):
            notes.append(f"title rows left out: {len(titles)}")
        if any(_has_lines(cell_at(row, self.text)) for row in self.body):
            notes.append("quoted texts over several lines (if none is, give --quoting none)")
        if self.may_be_words:
            notes.append("one-word texts (if they form a sentence, give --input_format columns)")
        ids = None if self.id is None else column(self.id)
        return ", ".join([*notes, fields_note(column(self.text), ids)])

    def records(self, lines: Iterable[str], first_number: int) -> Iterator[TextRecord]:
        header = self.header
        width = (
            self.table.width if self.header_row is None else len(self.table.rows[self.header_row])
        )
        for number, row in islice(self.table.read(lines, first_number), self._first_row, None):
            # Files that were joined have their header at each join.
            if not trimmed(row) or _names(row) == header:
                continue
            place = f"{self.table.name}:{number}"
            if width == 1:  # With one column, nobody need quote a text for its commas.
                row = [SEPARATORS[self.table.separator].join(row)]
            if len(trimmed(row)) > width or len(row) <= max(self.text, self.id or 0):
                raise InputError(
                    f"{place}: the row's cells number {len(row)}, not {width}; "
                    f"put a text that has a {self.table.separator} or a line break in quotes, "
                    "and leave no cell out"
                )
            yield TextRecord(place, row[self.text], None if self.id is None else row[self.id])

    @property
    def _first_row(self) -> int:
        return 0 if self.header_row is None else self.header_row + 1


def tables_of(head: Sequence[str], name: str, options: ReadOptions) -> list[DividedHead]:
    """The ways to divide these lines, the likeliest first."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    usual = ["tab", "comma"] if suffix_of(name) == ".tsv" else ["comma", "tab"]
    separators = [options.separator] if options.separator else [*usual, "semicolon", "pipe"]
    tables = [_table(head, name, separator, options.quoting) for separator in separators]
    return sorted(tables, key=lambda table: not table.is_regular)


def find_records(
    tables: Sequence[DividedHead], text_column: str | None, id_column: str | None
) -> TableRecords | None:
    """By the first row that names the column of texts, or else by that column's number."""
    headers = [
        (len(names) == 1, rank, row, text)
        for rank, table in enumerate(tables)
        for row, names in enumerate(map(_names, table.rows[: _TITLE_ROWS + 1]))
        if (text := _place_in(names, text_column) if text_column else text_field(names)) is not None
        if text_column or id_field(names) is not None or not _follows_its_like(table, row)
    ]
    if headers:
        _, rank, row, text = min(headers)  # A title such as "Texts" is a row of one cell.
        return _with_id(tables[rank], row, text, id_column)
    if not (text_column and _NUMBER.fullmatch(text_column)):
        return None
    table = tables[0]
    names = _names(table.rows[0]) if table.rows else []
    text = _numbered(text_column, "--text_column", table, table.width)
    is_header = text_field(names) is not None or id_field(names) is not None
    is_header = is_header or (id_column is not None and _place_in(names, id_column) is not None)
    return _with_id(table, 0 if is_header and len(names) > text else None, text, id_column)


def _table(head: Sequence[str], name: str, separator: str, quoting: str | None) -> DividedHead:
    delimiter = SEPARATORS[separator]
    first = next((line for line in head if delimiter in line), "")
    dialect: dict[str, Any] = {"delimiter": delimiter}
    # As typed by hand: id, text
    dialect["skipinitialspace"] = 0 < first.count(delimiter) == first.count(f"{delimiter} ")
    if quoting == "none" or (not quoting and separator == "tab" and _has_bare_quotes(head)):
        dialect["quoting"] = csv.QUOTE_NONE
    rows = list(csv.reader(head, **dialect))
    return DividedHead(name, separator, dialect, rows, separator == "tab" and not quoting)


def _follows_its_like(table: DividedHead, row: int) -> bool:
    """Then it is a record, although one of its cells reads "comment"."""
    *above, width = (len(trimmed(cells)) for cells in table.rows[: row + 1])
    return width > 1 and width in above


def _has_lines(cell: str) -> bool:
    return "\n" in cell or "\r" in cell


def _has_bare_quotes(head: Sequence[str]) -> bool:
    """Programs write tabs without quoting, so there a text may well begin with a quotation."""
    try:
        list(csv.reader(head, delimiter="\t", strict=True))
    except csv.Error as error:
        return "expected after" in str(error)  # Not so if the sample ends inside a cell.
    return False


def _names(row: list[str]) -> list[str]:
    return [cell.strip().removeprefix("\ufeff") for cell in trimmed(row)]


def _place_in(names: Sequence[str], column: str) -> int | None:
    """A number is never a name, for a record's cell may hold it too."""
    folded = [name.casefold() for name in names if not _NUMBER.fullmatch(column)]
    return folded.index(column.casefold()) if column.casefold() in folded else None


def _numbered(
    column: str, flag: str, table: DividedHead, width: int, names: Sequence[str] = ()
) -> int:
    if _NUMBER.fullmatch(column) and 1 <= abs(number := int(column)) <= width:
        return number - 1 if number > 0 else width + number
    choices = f", or one of {', '.join(map(shown, names[:20]))}" if names else ""
    raise InputError(
        f"{table.name}: has no column {shown(column)}; give {flag} a number from 1 to "
        f"{width}{choices}"
    )


def _with_id(table: DividedHead, row: int | None, text: int, id_column: str | None) -> TableRecords:
    names = [] if row is None else _names(table.rows[row])
    place = _place_in(names, id_column) if id_column else id_field(names)
    if id_column and place is None:
        place = _numbered(id_column, "--id_column", table, len(names) or table.width, names)
    return TableRecords(table, row, text, place)
