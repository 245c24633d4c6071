"""Records for `predict`: a text and an id in each row of a table, or in each JSON object."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from cmvner.corpus import field_names, table
from cmvner.corpus.documents import starts_document
from cmvner.corpus.field_names import id_among, text_among
from cmvner.corpus.json_values import Fields, JsonNumber, Record, as_written
from cmvner.corpus.lines import shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import Origin, Reading, Sentence, sentences_of_words
from cmvner.corpus.table import CellSplitter, Row, Table, cell_at, trimmed
from cmvner.corpus.text import require_words, words_of
from cmvner.corpus.word_lists import is_string_list, list_keys, read_word_lists
from cmvner.errors import InputError

# A space, or the punctuation of Chinese and Japanese, which have no spaces.
_SEVERAL_WORDS = re.compile(r"\S[\s、，]+\S|\w[。！？]")
_EXAMPLE = '{"id": "a17", "text": "Ada sang."}'


class TextRecord(NamedTuple):
    place: str
    text: str
    id: object  # any JSON value; None if it has none
    other_fields: Fields


class TableRecords(Table):
    """`rows` are the file's first, and the records begin at the place `start` among them."""

    def __init__(
        self,
        splitter: CellSplitter,
        rows: list[list[str]],
        start: int,
        text_column: str | None,
        id_column: str | None,
    ) -> None:
        self._start, self._rows = start, rows[start:]
        self.body = body = list(filter(trimmed, self._rows))
        titles = {place: rows[place] for place in range(start - 1) if trimmed(rows[place])}
        header = _names(rows[start - 1]) if start else []
        width = len(rows[start - 1]) if start else table.usual_width(body, True)
        columns = [[cell_at(cells, place) for cells in body] for place in range(width)]
        super().__init__(splitter, titles, header, width, columns)
        text_column, id_column = text_column or text_among(header), id_column or id_among(header)
        self._text = self.place_of(text_column, "--text_column") if text_column else 0
        self._id = self.place_of(id_column, "--id_column") if id_column else None
        self._texts = [cell_at(cells, self._text) for cells in body]
        self._ids = [cell_at(cells, self._id) for cells in body]
        self._others = self._other_columns()
        self._filled_width = table.usual_width(body)
        full = [c for c in body if len(trimmed(c)) == width and not self._goes_on(c)]
        self._is_last_column_optional = 2 * len(full) <= len(body)

    @property
    def is_plainly_a_table(self) -> bool:
        """Prose may hold a table, or a "comment" between two commas, and must lose no word."""
        # A spreadsheet fills out its titles with empty cells, and Excel may begin with "sep=;".
        above = [row for row in self.titles.values() if len(row) < self.width and row[0] != "sep="]
        # Where the header names ids too, one line that is no sentence is the export's title.
        is_title = self._id is not None and len(above) == 1 and above[0][-1][-1:] not in ".!?:"
        is_markdown = self.splitter.separator == "|" and not self.header[0]
        if (above and not is_title) or is_markdown or (self.splitter.padded and self._id is None):
            return False
        fitting = sum(len(cells) == self.width for cells in self.body)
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
        # A file with a word in each row repeats its sentence, or gives it on the first row only.
        is_repeated = 2 * len(set(self._texts)) <= len(self._texts)
        if not (is_repeated or self._text in self.named(field_names.SENTENCE)):
            return False
        places = set(self.named(field_names.WORD)) - {self._text}
        return any(cell_at(cells, place).isalpha() for place in places for cells in self.body)

    def note(self) -> str:
        notes = self.notes()
        if not self.header:
            notes.append("no header (if there is one, give --skip_lines 1)")
        if self.may_be_words:
            notes.append("one-word texts (if they form a sentence, give --input_format columns)")
        ids = None if self._id is None else self._column(self._id)
        return ", ".join([*notes, _fields_note(self._column(self._text), ids)])

    def texts(self, lines: Iterable[str], reading: Reading) -> Iterator[TextRecord]:
        name, options = reading.name, reading.options
        # Programs write tabs both with quoting and without, so there each row speaks for itself.
        lenient = self.splitter.separator == "\t" and not options.quoting
        rows = self.splitter.rows(lines, name, reading.first_number, lenient)
        for row in islice(rows, self._start, None):
            is_empty_text = self.width == 1 and row.lines[0].strip() == '""'
            # Files that were joined have their header at each join.
            if not is_empty_text and (not trimmed(row.cells) or _names(row.cells) == self.header):
                continue
            cells, place = row.cells, f"{name}:{row.number}"
            if self.width == 1 < len(cells):  # Nobody need quote a lone text for its commas.
                cells = ["".join(row.lines).rstrip("\r\n")]
            elif fault := self._fault(row, trusts_quotes=bool(options.quoting)):
                raise InputError(f"{place}: {fault}")
            id = None if self._id is None else cells[self._id]
            others = {name: cell_at(cells, column) for name, column in self._others.items()}
            yield TextRecord(place, cells[self._text], id, others)

    def _other_columns(self) -> dict[str, int]:
        """The place of each, by its name. One that has no name of its own gets its number."""
        places: dict[str, int] = {}
        for place in sorted(set(range(self.width)) - {self._text, self._id}):
            name = cell_at(self.header, place)
            if not name or name in places:
                name = f"{name or 'column'} {place + 1}"
            places[name] = place
        return places

    def _column(self, place: int) -> str:
        return shown(name) if (name := cell_at(self.header, place)) else f"column {place + 1}"

    def _fault(self, row: Row, trusts_quotes: bool) -> str | None:
        cells, separator = row.cells, self.splitter.name
        cure = f"put a text that has a {separator} or a line break in quotes, and leave no cell out"
        if len(trimmed(cells)) > self.width or len(cells) <= max(self._text, self._id or 0):
            return f"the row's cells number {len(cells)}, not {self.width}; {cure}"
        if trusts_quotes:
            return None
        if len(row.lines) > 1 and self._are_records(row.lines):
            return (
                f'a text that begins with " takes in the rows down to line '
                f"{row.number + len(row.lines) - 1}; remove that quote or give --quoting none if "
                "they are records, or else --quoting csv"
            )
        is_unquoted = f'"{self.splitter.separator} ' not in row.lines[-1]
        if self._is_last_column_optional and self._goes_on(cells) and is_unquoted:
            return (
                f"the text seems to go on in {self._column(self._text + 1)}, with "
                f"{shown(cells[self._text + 1])}; {cure}, or give --quoting csv if the row is right"
            )
        return None

    def _goes_on(self, cells: list[str]) -> bool:
        """Unlike a comma between cells, one of prose has a space after it and ends no sentence."""
        text, following = cell_at(cells, self._text), cell_at(cells, self._text + 1)
        if self.splitter.separator == "\t" or not following[:1] == " " != text[:1]:
            return False
        last_word = ["", *words_of(f"{text[-40:]},", "en")][-2]  # "Inc." keeps its full stop.
        return bool(following.strip() and last_word.strip(".!?"))

    def _are_records(self, lines: list[str]) -> bool:
        """Whether one row's lines would each be a row, but for a quote."""
        separator = re.escape(self.splitter.separator or "")
        if separator in (",", ";") and not self.splitter.padded:
            separator += r'(?! |(?:\d{3},)*\d{3}[ ."])'  # Not as in "Hi, Ada" or "1,200 euros".
        rows = [trimmed(re.split(separator, line.strip("\r\n"))) for line in lines if line.strip()]
        has_digit = [bool(re.search(r"\d", cell_at(cells, self._id))) for cells in rows]
        needed = self._filled_width
        if has_digit[0]:  # A row with a number for its id may lack the cells after the text.
            needed = min(needed, max(self._text, self._id or 0) + 1)
        fitting = sum(
            len(cells) >= needed > 1 and kind == has_digit[0]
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
        return bool(text_among(names) and (id_among(names) or not is_record))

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
    has_header = bool(text_among(names) or id_among(names) or has(names, id_column))
    return TableRecords(*tables[0], int(has_header), text_column, id_column)


class JsonRecords:
    """The first record settles which keys are read. It has a text, or a list of words."""

    def __init__(self, records: Iterator[Record], text_key: str | None, id_key: str | None) -> None:
        first = next(records, None)
        self._records = chain([first] if first else [], records)
        fields = _fields(first) if first else {}
        lists = list_keys(first.value) if first else []
        if text_key and text_key not in fields:
            text_key = text_key.removeprefix("data.")
        self._text_key = text_key or text_among(_text_keys(fields)) or "text"
        self._id_key, self._needs_id = id_key or id_among(fields), bool(id_key)
        self._word_key = next(iter(field_names.among(lists, field_names.WORD)), "")
        self.has_words = bool(self._word_key) and not self._has_only_keywords(fields)

    def note(self) -> str:
        return f"JSON, {_fields_note(shown(self._text_key), self._id_key and shown(self._id_key))}"

    def texts(self) -> Iterator[TextRecord]:
        for record in self._records:
            text, others = self._text_of(record), self._other_fields(record, [self._text_key])
            yield TextRecord(record.place, text, self._id_of(record), others)

    def sentences(self, reading: Reading, are_asked_for: bool) -> Iterator[Sentence]:
        """Each record is a sentence, and they are context for each other, as in a corpus."""
        origin, document = Origin(), 0

        def noting_ids() -> Iterator[Record]:
            nonlocal origin
            for record in self._records:
                if not are_asked_for and self._has_only_keywords(_fields(record)):
                    raise InputError(
                        f"{record.place}: {shown(self._word_key)} lacks part of the text; give "
                        f"--text_column {shown(self._text_key)} to tag the texts, or "
                        f"--word_column {shown(self._word_key)} to tag only the lists"
                    )
                found = self._id_of(record)
                is_record = bool(self._id_key) or found is not None
                origin = Origin(id=found, is_record=is_record, is_sentence=found is not None)
                others = self._other_fields(record, list_keys(record.value))
                origin = origin._replace(other_fields=others)
                yield record

        reading.findings.append("JSON Lines")
        for count, (words, _) in enumerate(read_word_lists(noting_ids(), reading, keep_empty=True)):
            document += bool(count and starts_document(words))
            for sentence in sentences_of_words([words]) if words else [Sentence(0, "", 0, [], [])]:
                yield sentence._replace(document=document, origin=origin)
        if self._id_key:
            reading.findings.append(f"ids in {shown(self._id_key)}")

    def _other_fields(self, record: Record, read: list[str]) -> Fields:
        fields = _fields(record)
        taken = {*read, self._id_key or id_among(fields)}
        if isinstance(fields.get("data"), dict):  # Its keys are among the fields already.
            taken.add("data")
        return {key: value for key, value in fields.items() if key not in taken}

    def _has_only_keywords(self, fields: Fields) -> bool:
        """Whether the list of "words" leaves out much of the text beside it."""
        text, words = fields.get(self._text_key), fields.get(self._word_key, "")
        if not (isinstance(text, str) and is_string_list(words)):
            return False
        return _letter_count("".join(words)) < 0.9 * _letter_count(text)

    def _text_of(self, record: Record) -> str:
        fields, key = _fields(record), self._text_key
        if key in fields and _is_text(fields[key]):
            return fields[key] or ""
        problem = f"{shown(key)} is not a string" if key in fields else _lacks(fields, key)
        cures = [f'write records like {_EXAMPLE}, as pandas does with orient="records"']
        for flag, keys in ("text", _text_keys(fields)), ("word", list_keys(record.value)):
            if choices := " or ".join([shown(key) for key in keys if fields[key]][:5]):
                cures.append(f"give --{flag}_column {choices} if that has the {flag}s")
        raise InputError(f"{record.place}: {problem}; {', or '.join(cures)}")

    def _id_of(self, record: Record) -> object:
        fields = _fields(record)
        key = self._id_key or id_among(fields) or "id"
        if self._needs_id and key not in fields:
            problem = _lacks(fields, key)
            raise InputError(f"{record.place}: {problem}; add it, or change --id_column")
        try:
            require_words(as_written(fields.get(key)), record.place)
        except RecursionError:
            raise InputError(f"{record.place}: the id is too large; shorten it") from None
        return fields.get(key)


def _fields(record: Record) -> Fields:
    if not isinstance(record.value, dict):
        raise InputError(f"{record.place}: not a JSON object; write records like {_EXAMPLE}")
    data = record.value.get("data")  # Label Studio has a task's own fields there.
    return data | record.value if isinstance(data, dict) else record.value


def _is_text(value: object) -> bool:
    return isinstance(value, str | None) and not isinstance(value, JsonNumber)


def _text_keys(fields: Fields) -> list[str]:
    return [key for key, value in fields.items() if _is_text(value)]


def _letter_count(text: str) -> int:
    return len(re.findall(r"\w", text))


def _lacks(fields: Fields, key: str) -> str:
    others = ", ".join(map(shown, list(fields)[:10]))
    return f"the record has no {shown(key)}" + (f", only {others}" if others else "")


def _fields_note(text: str, id: str | None) -> str:
    ids = f"ids in {id}" if id else "no ids (name them with --id_column)"
    return f"a document in each record, texts in {text}, {ids}"


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().removeprefix("\ufeff") for cell in trimmed(cells)]
