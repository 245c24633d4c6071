"""Tables of text, for corpora, records, prediction files and results alike.

A `CellSplitter` turns lines into rows of cells. A `Table` has what a file's first rows show.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from cmvner.corpus import field_names
from cmvner.corpus.lines import MAX_LINE_CHARACTERS, LineError, shown
from cmvner.corpus.read_options import SEPARATORS
from cmvner.errors import InputError

CSV_SEPARATORS = (",", ";", "|")
MAX_TITLE_LINES = 10
# Spreadsheets in many languages write a decimal comma.
NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
COLUMN_NUMBER = re.compile("-?[0-9]{1,9}")
# Not str.split(), which would also cut words at U+0085 and at no-break spaces.
_BLANKS = re.compile("[ \t]+")


class Row(NamedTuple):
    number: int  # of its first line
    cells: list[str]
    lines: list[str]


@dataclass(frozen=True)
class CellSplitter:
    """A space stands for any run of spaces and tabs. Without a separator a line is one cell."""

    separator: str | None
    quoted: bool = False
    # Whether the spaces around a cell are no part of it.
    padded: bool = True

    @property
    def name(self) -> str:
        """What messages call the separator."""
        return next(name for name, each in SEPARATORS.items() if each == (self.separator or "\t"))

    def split(self, line: str, lenient: bool = False) -> list[str]:
        """The cells of a line without its end. If `lenient`, broken quotes are plain text."""
        if self.quoted and '"' in line:
            try:
                return self._unquoted([line.strip(" ")])
            except LineError:
                if not lenient:
                    raise
        return self._bare(line)

    def rows(
        self, lines: Iterable[str], name: str, first_number: int = 1, lenient: bool = False
    ) -> Iterator[Row]:
        """As `split` does, but a quoted cell may go on over several lines."""
        csv.field_size_limit(MAX_LINE_CHARACTERS)
        source, put_back = iter(lines), deque[str]()

        def take(taken: list[str]) -> Iterator[str]:
            while line := put_back.popleft() if put_back else next(source, ""):
                taken.append(line)
                yield line

        number = first_number
        while line := next(take([]), ""):
            taken, cells = [line], self._bare(line.rstrip("\r\n"))
            if self.quoted and '"' in line:
                try:
                    cells = self._unquoted(chain([line], take(taken)))
                except LineError as error:
                    if not lenient:
                        raise InputError(f"{name}:{number}: {error}") from None
                    while len(taken) > 1:
                        put_back.appendleft(taken.pop())
            yield Row(number, cells, taken)
            number += len(taken)

    def numbered(self, lines: Iterable[str], first_number: int) -> Iterator[tuple[int, str]]:
        """For a word in each row. A word that is only line breaks, as spaCy has, becomes empty."""
        numbered = enumerate(lines, first_number)
        return self._rejoined(numbered) if self.quoted else numbered

    def _rejoined(self, numbered: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        # Not by `rows`, which would split every line, and read far ahead after a stray quote.
        opening = re.compile(rf'(?!#)(.*{re.escape(self.separator or "")})?"\s*')
        for number, line in numbered:
            if line.count('"') % 2 and opening.fullmatch(line):
                rest = next((later for _, later in numbered if later.strip()), "").lstrip()
                line = line.rstrip() + rest if rest.startswith('"') else line
            yield number, line

    def _bare(self, line: str) -> list[str]:
        if self.separator == " ":
            return _BLANKS.split(line.strip(" \t"))
        return self._trim(line.split(self.separator or "\t"))

    def _unquoted(self, lines: Iterable[str]) -> list[str]:
        separator = self.separator or "\t"
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=self.padded, strict=True)
        try:
            return self._trim(next(rows))
        except csv.Error as error:
            raise LineError(
                f'a quoted cell is broken ({error}); close it and write each " inside it as "", '
                "or give --quoting none if no cell is quoted"
            ) from None

    def _trim(self, cells: list[str]) -> list[str]:
        # A cell of nothing but spaces stays, for some corpora have the space as a word.
        return [cell.strip(" ") or cell for cell in cells] if self.padded else cells


@dataclass
class Table:
    """Columns and rows have places from 0."""

    splitter: CellSplitter
    titles: dict[int, list[str]]  # the rows above the table, by their places
    header: list[str]
    width: int  # of a usual row
    columns: list[list[str]]  # the cells of the first rows, for working out which holds what

    def named(self, role: Sequence[str]) -> list[int]:
        return field_names.named(self.header, role)

    def place_of(self, column: str, flag: str) -> int:
        """The column that a flag names. A number is never a name, for a cell may hold it too."""
        names, count = [name.casefold() for name in self.header], len(self.columns)
        if COLUMN_NUMBER.fullmatch(column):
            if 1 <= abs(number := int(column)) <= count:
                return number - 1 if number > 0 else count + number
        elif column.casefold() in names:
            return names.index(column.casefold())
        choices = f", or one of {', '.join(map(shown, self.header[:20]))}" if names else ""
        raise LineError(f"has no column {column}; give {flag} a number from 1 to {count}{choices}")

    def column_name(self, place: int) -> str:
        name = cell_at(self.header, place)
        return f"column {place + 1}" + (f" {shown(name)}" if name else "")

    def notes(self) -> list[str]:
        titles = (" ".join(trimmed(cells)) for cells in self.titles.values())
        notes = [f"title {shown(title)} left out" for title in titles]
        form = f"{self.splitter.name}s" if self.width > 1 else "one column"
        has_quotes = self.splitter.quoted and self.splitter.separator not in CSV_SEPARATORS
        return [form + " with quotes" * has_quotes, *notes, *["header row"] * bool(self.header)]


def cell_at(cells: Sequence[str], place: int | None) -> str:
    return cells[place] if place is not None and place < len(cells) else ""


def trimmed(cells: list[str]) -> list[str]:
    """The cells without the empty ones at the end, which spreadsheets add."""
    end = len(cells)
    while end and not cells[end - 1].strip(" "):
        end -= 1
    return cells[:end]


def usual_width(rows: Iterable[list[str]], with_empty_cells: bool = False) -> int:
    """In a tie the greater width wins, for a row is likelier to lose a cell than to gain one."""
    counts = Counter(len(cells if with_empty_cells else trimmed(cells)) for cells in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def regular_width(rows: Iterable[list[str]], share: float) -> int:
    """The width that this share of the filled rows have, or 0 if they are no table."""
    rows = list(filter(trimmed, rows))
    width = usual_width(rows, with_empty_cells=True)
    return width * (width > 1 and sum(len(cells) == width for cells in rows) >= share * len(rows))


def csv_tables(
    head: Sequence[str], separator: str | None = None, quoting: str | None = None
) -> list[tuple[CellSplitter, list[list[str]]]]:
    """The rows of a file's first lines by each separator, the likeliest first."""
    tables = []
    for each in [SEPARATORS[separator]] if separator else [*CSV_SEPARATORS, "\t"]:
        first = next((line for line in head if each in line), "")
        is_padded = 0 < first.count(each) == first.count(f"{each} ")  # As typed: id, text
        splitter = CellSplitter(each, quoting != "none", is_padded)
        tables.append((splitter, [row.cells for row in splitter.rows(head, "", lenient=True)]))

    def likelihood(table: tuple[CellSplitter, list[list[str]]]) -> tuple[bool, int, int]:
        width = regular_width(table[1], 0.75)
        return bool(width) and table[0].separator == "\t", width, sum(map(len, table[1]))

    return sorted(tables, key=likelihood, reverse=True)
