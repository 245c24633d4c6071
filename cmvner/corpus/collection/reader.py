"""One file or pipe of a collection: which form it has, and its sentences."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from cmvner.corpus.collection.json_records import JsonRecords
from cmvner.corpus.collection.paths import suffix_of
from cmvner.corpus.collection.records import TextRecord
from cmvner.corpus.collection.table_records import TableRecords, find_records
from cmvner.corpus.documents import starts_document
from cmvner.corpus.formats.table import csv_tables, regular_width
from cmvner.corpus.json_values import is_json
from cmvner.corpus.languages import DEFAULT_LANGUAGE
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.reading import looks_like_columns, sentences_from_lines
from cmvner.corpus.sentences import Origin, Sentence, sentences_of_words
from cmvner.corpus.text import sentences_of_lines, sentences_of_text
from cmvner.errors import InputError

FORMS = {"text": "raw text", "columns": "columns", "records": "records"}
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 100_000


@dataclass(frozen=True)
class InputOptions:
    """`forms` are those that the user's flags leave open."""

    forms: frozenset[str] = frozenset(FORMS)
    document_per: str = "text"
    language: str = DEFAULT_LANGUAGE
    text_column: str | None = None
    id_column: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    # By --input_format. Otherwise records stay records, although --document_per asks for text.
    is_form_given: bool = False


class InputReader:
    """`tell` gets each note on what was worked out. Messages call the input `name`."""

    def __init__(self, name: str, options: InputOptions, tell: Callable[[str], None]) -> None:
        self._name, self._options, self._tell = name, options, tell
        self._skipped = options.reading.skip_lines or 0
        self._wants_text = options.forms == {"text"}
        if self._wants_text:
            self._options = replace(options, forms=frozenset(FORMS))

    def sentences(self, lines: Iterator[str], may_wait: Callable[[], bool]) -> Iterator[Sentence]:
        """Those of a record have it as their origin. Documents count from 0."""
        options, forms = self._options, self._options.forms
        if self._wants_text and options.is_form_given:
            return self._text(lines)
        skipped = list(islice(lines, self._skipped))
        head = self._head(lines, may_wait)
        lines = chain(head, lines)
        if not head:
            return iter(())

        if is_json(head):
            return self._json(lines)
        if table := self._table(head):
            return self._documents(table.records(lines, self._name, options.reading), table.note)
        if self._wants_text:
            return self._text(lines)
        if "text" not in forms:
            return self._columns(chain(skipped, lines))
        if looks_like_columns(head):
            self._tell("read as columns; if that is wrong, give --input_format text or records")
            return self._columns(lines)
        self._tell("read as raw text; if that is wrong, give --input_format columns or records")
        return self._text(lines)

    def _text(self, lines: Iterable[str]) -> Iterator[Sentence]:
        unit = self._options.document_per
        split = sentences_of_lines(lines, self._name, self._options.language, unit)
        return split if unit == "text" else _with_parts_marked(split)

    def _head(self, lines: Iterator[str], may_wait: Callable[[], bool]) -> list[str]:
        """Enough lines to tell the form. A pipe of records is not kept waiting for more."""
        head: list[str] = []
        size = 0
        for line in lines:
            head.append(line)
            size += len(line)
            if len(head) == _SAMPLE_LINES or size >= _SAMPLE_CHARACTERS:
                break
            if may_wait() and self._shows_its_form(head):
                break
        return head

    def _shows_its_form(self, head: list[str]) -> bool:
        if is_json(head):
            return True
        if self._wants_text:  # A header alone may yet be followed by records.
            table = find_records(head, self._options.reading, None, None)
            return not (table and len(table.header) > 1 and not table.body)
        table = self._found_table(head)
        return bool(table and table.body and (self._must_be_records or not table.may_be_words))

    def _found_table(self, head: list[str]) -> TableRecords | None:
        options = self._options
        if "records" not in options.forms:
            return None
        try:
            found = find_records(head, options.reading, options.text_column, options.id_column)
        except LineError as error:
            raise InputError(f"{self._name}: {error}") from None
        if not found or self._must_be_records:
            return found
        is_table = self._is_named_table or found.is_plainly_a_table
        is_words = not found.holds_texts or (found.has_word_column and looks_like_columns(head))
        return found if is_table and not is_words else None

    def _table(self, head: list[str]) -> TableRecords | None:
        """Refuses a table whose texts cannot be found, rather than tag it as prose."""
        if found := self._found_table(head):
            return found
        options = self._options
        _, rows = csv_tables(head, options.reading.separator, options.reading.quoting)[0]
        is_table = "text" in options.forms and self._is_named_table and not self._wants_text
        is_table = is_table and len(rows) > 1 and bool(regular_width(rows, 0.75))
        if self._must_be_records or (is_table and not looks_like_columns(head)):
            cells = ", ".join(map(shown, next(filter(any, rows), [])[:10]))
            wanted = shown(options.text_column) if options.text_column else "of texts"
            rename = "" if options.text_column else 'head it "text", or '
            as_text = "" if self._must_be_records else ", or give --input_format text"
            raise InputError(
                f"{self._name}: found no column {wanted} among {cells}; {rename}give "
                f"--text_column its name or number{as_text}"
            )
        return None

    @property
    def _must_be_records(self) -> bool:
        """Columns have no ids, so with --id_column only JSON can be split words."""
        return self._options.forms == {"records"} or bool(self._options.id_column)

    @property
    def _is_named_table(self) -> bool:
        return suffix_of(self._name) in (".csv", ".tsv")

    def _columns(self, lines: Iterable[str]) -> Iterator[Sentence]:
        words = sentences_from_lines(
            lines, self._name, self._options.reading, lambda notes: self._tell(", ".join(notes))
        )
        return sentences_of_words(words)

    def _json(self, lines: Iterable[str]) -> Iterator[Sentence]:
        options, forms = self._options, self._options.forms
        numbered = enumerate(lines, self._skipped + 1)
        records = JsonRecords(numbered, self._name, options.text_column, options.id_column)
        if "records" not in forms or (records.has_words and "columns" in forms):
            yield from records.sentences(options.reading)
            self._tell(records.note)
            if records.doubt and "records" in forms:
                self._tell(records.doubt)
        else:
            yield from self._documents(records.texts(), lambda: records.note)

    def _documents(
        self, records: Iterable[TextRecord], note: Callable[[], str]
    ) -> Iterator[Sentence]:
        """A record without words is a sentence without words, so that its id still comes out."""
        first_document = 0
        for record in records:
            if not first_document:
                self._tell(note())
            name = f"{record.place}: text"
            sentences = list(sentences_of_text(record.text, name, self._options.language))
            sentences = sentences or [Sentence(0, "", 0, [], [])]
            for sentence in sentences:
                yield sentence._replace(
                    document=first_document + sentence.document,
                    is_last=sentence.is_last or sentence is sentences[-1],
                    origin=Origin(id=record.id, is_first=sentence is sentences[0], is_record=True),
                )
            first_document += sentences[-1].document + 1


def _with_parts_marked(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    document = None
    for sentence in sentences:
        begins = sentence.document != document and not starts_document(sentence.words)
        yield sentence._replace(origin=Origin(begins_part=begins))
        document = sentence.document
