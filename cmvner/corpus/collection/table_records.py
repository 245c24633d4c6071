"""CSV and its like, with a text and an id in each row."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from cmvner.corpus import field_names
from cmvner.corpus.collection.records import TextRecord, fields_note, id_field, text_field
from cmvner.corpus.formats import table
from cmvner.corpus.formats.table import CellSplitter, Row, cell_at, trimmed
from cmvner.corpus.lines import shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.text import words_of
from cmvner.errors import InputError

# A space, or the punctuation of Chinese and Japanese, which have no spaces.
_SEVERAL_WORDS = re.compile(r"\S[\s、，]+\S|\w[。！？]")


class TableRecords:
    """`rows` are the file's first, and the records begin at the place `start` among them."""

    def __init__(
        self,
        splitter: CellSplitter,
        rows: list[list[str]],
        start: int,
        text_column: str | None,
        id_column: str | None,
    ) -> None:
        self._splitter, self._start, self._rows = splitter, start, rows[start:]
        self.titles = list(filter(trimmed, rows[: max(start - 1, 0)]))
        self.header = header = _names(rows[start - 1]) if start else []
        self.body = list(filter(trimmed, self._rows))
        self._width = width = len(rows[start - 1]) if start else table.usual_width(self.body, True)
        self._text, self._id = text_field(header) or 0, id_field(header)
        if text_column:
            self._text = table.place_of(text_column, "--text_column", header, width)
        if id_column:
            self._id = table.place_of(id_column, "--id_column", header, len(header) or width)
        self._texts = [cell_at(cells, self._text) for cells in self.body]
        self._ids = [cell_at(cells, self._id) for cells in self.body]
        self._filled_width = table.usual_width(self.body)
        full = [c for c in self.body if len(trimmed(c)) == width and not self._goes_on(c)]
        self._is_last_column_optional = 2 * len(full) <= len(self.body)

    @property
    def is_plainly_a_table(self) -> bool:
        """Prose may hold a table, or a "comment" between two commas, and must lose no word."""
        # A spreadsheet fills out its titles with empty cells, and Excel may begin with "sep=;".
        above = [row for row in self.titles if len(row) < self._width and row[0] != "sep="]
        # Where the header names ids too, one line that is no sentence is the export's title.
        is_title = self._id is not None and len(above) == 1 and above[0][-1][-1:] not in ".!?:"
        is_markdown = self._splitter.separator == "|" and not self.header[0]
        if (above and not is_title) or is_markdown or (self._splitter.padded and self._id is None):
            return False
        fitting = sum(len(cells) == self._width for cells in self.body)
        return len(self.header) > 1 and 0 < len(self.body) <= 2 * fitting

    @property
    def holds_texts(self) -> bool:
        """A file with a word in each row may head its words "text" too."""
        texts, ids = list(filter(None, self._texts)), self._ids
        if len(self.header) == 2 and all(ids) and len(set(ids)) == len(ids):
            # Running text has punctuation, or blank rows between its sentences.
            has_breaks = not all(map(trimmed, self._rows[: len(ids)]))
            has_marks = not all(re.search(r"\w", text) for text in texts)
            return not (self.may_be_words and (has_breaks or has_marks))
        return 4 * sum(bool(_SEVERAL_WORDS.search(text)) for text in texts) >= len(texts)

    @property
    def may_be_words(self) -> bool:
        """Whether the texts are single words, and numbered as a sentence's are."""
        is_numbered = any(map(str.isdecimal, self._ids))
        return is_numbered and any(self._texts) and not any(map(_SEVERAL_WORDS.search, self._texts))

    @property
    def has_word_column(self) -> bool:
        """Then "sentence" heads the sentences' numbers. But "words" may head a count."""
        places = set(field_names.named(self.header, field_names.WORD)) - {self._text}
        return any(cell_at(cells, place).isalpha() for place in places for cells in self.body)

    def note(self) -> str:
        notes = [str(self._splitter) if self._width > 1 else "one column"]
        if not self.header:
            notes.append("no header (if there is one, give --skip_lines 1)")
        if self.titles:
            notes.append(f"title rows left out: {len(self.titles)}")
        if self.may_be_words:
            notes.append("one-word texts (if they form a sentence, give --input_format columns)")
        ids = None if self._id is None else self._column(self._id)
        return ", ".join([*notes, fields_note(self._column(self._text), ids)])

    def records(
        self, lines: Iterable[str], name: str, options: ReadOptions
    ) -> Iterator[TextRecord]:
        # Programs write tabs both with quoting and without, so there each row speaks for itself.
        lenient = self._splitter.separator == "\t" and not options.quoting
        rows = self._splitter.rows(lines, name, (options.skip_lines or 0) + 1, lenient)
        for row in islice(rows, self._start, None):
            # Files that were joined have their header at each join.
            if not trimmed(row.cells) or _names(row.cells) == self.header:
                continue
            cells, place = row.cells, f"{name}:{row.number}"
            if self._width == 1 < len(cells):  # Nobody need quote a lone text for its commas.
                cells = ["".join(row.lines).rstrip("\r\n")]
            elif fault := self._fault(row, trusts_quotes=bool(options.quoting)):
                raise InputError(f"{place}: {fault}")
            yield TextRecord(
                place, cells[self._text], None if self._id is None else cells[self._id]
            )

    def _column(self, place: int) -> str:
        return shown(name) if (name := cell_at(self.header, place)) else f"column {place + 1}"

    def _fault(self, row: Row, trusts_quotes: bool) -> str | None:
        cells, separator = row.cells, str(self._splitter).removesuffix("s")
        cure = f"put a text that has a {separator} or a line break in quotes, and leave no cell out"
        if len(trimmed(cells)) > self._width or len(cells) <= max(self._text, self._id or 0):
            return f"the row's cells number {len(cells)}, not {self._width}; {cure}"
        if trusts_quotes:
            return None
        if len(row.lines) > 1 and self._are_records(row.lines):
            return (
                f'a text that begins with " takes in the rows down to line '
                f"{row.number + len(row.lines) - 1}; remove that quote or give --quoting none if "
                "they are records, or else --quoting csv"
            )
        is_unquoted = f'"{self._splitter.separator} ' not in row.lines[-1]
        if self._is_last_column_optional and self._goes_on(cells) and is_unquoted:
            return (
                f"the text seems to go on in {self._column(self._text + 1)}, with "
                f"{shown(cells[self._text + 1])}; {cure}, or give --quoting csv if the row is right"
            )
        return None

    def _goes_on(self, cells: list[str]) -> bool:
        """Unlike a comma between cells, one of prose has a space after it and ends no sentence."""
        text, following = cell_at(cells, self._text), cell_at(cells, self._text + 1)
        if self._splitter.separator == "\t" or not following[:1] == " " != text[:1]:
            return False
        last_word = ["", *words_of(f"{text[-40:]},", "en")][-2]  # "Inc." keeps its full stop.
        return bool(following.strip() and last_word.strip(".!?"))

    def _are_records(self, lines: list[str]) -> bool:
        """Whether one row's lines would each be a row, but for a quote."""
        separator = re.escape(self._splitter.separator or "")
        if separator in (",", ";") and not self._splitter.padded:
            separator += r'(?! |(?:\d{3},)*\d{3}[ ."])'  # Not as in "Hi, Ada" or "1,200 euros".
        rows = [trimmed(re.split(separator, line.strip("\r\n"))) for line in lines if line.strip()]
        has_digit = [bool(re.search(r"\d", cell_at(cells, self._id))) for cells in rows]
        fitting = sum(
            len(cells) >= self._filled_width > 1 and kind == has_digit[0]
            for cells, kind in zip(rows, has_digit, strict=True)
        )
        # Without numbers for ids, two lines of a text may look like rows by chance.
        return fitting >= max(2 if has_digit[0] else 3, 0.75 * len(rows))


def find_records(
    head: Sequence[str], options: ReadOptions, text_column: str | None, id_column: str | None
) -> TableRecords | None:
    """By the first row that names the column of texts, or else by that column's number."""

    def has(names: list[str], column: str | None) -> bool:
        is_name = column and not table.COLUMN_NUMBER.fullmatch(column)
        return bool(is_name) and str(column).casefold() in map(str.casefold, names)

    def is_header(rows: list[list[str]], place: int) -> bool:
        names = _names(rows[place])
        if text_column:
            return has(names, text_column)
        # Below a row of its own width it is a record, although one of its cells reads "comment".
        is_record = len(names) > 1 and len(names) in map(len, map(trimmed, rows[:place]))
        return text_field(names) is not None and (id_field(names) is not None or not is_record)

    tables = table.csv_tables(head, options.separator, options.quoting)
    headers = [
        (len(trimmed(rows[place])) == 1, rank, place)  # A title such as "Texts" has one cell.
        for rank, (_, rows) in enumerate(tables)
        for place in range(min(len(rows), table.MAX_TITLE_LINES + 1))
        if is_header(rows, place)
    ]
    if headers:
        _, rank, place = min(headers)
        return TableRecords(*tables[rank], place + 1, text_column, id_column)
    if not table.COLUMN_NUMBER.fullmatch(text_column or ""):
        return None
    names = _names(tables[0][1][0])
    has_header = (text_field(names), id_field(names)) != (None, None) or has(names, id_column)
    return TableRecords(*tables[0], int(has_header), text_column, id_column)


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().removeprefix("\ufeff") for cell in trimmed(cells)]
