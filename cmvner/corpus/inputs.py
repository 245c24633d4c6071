"""`predict`'s files, folders and pipes as one stream of sentences, whatever form each has."""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

from cmvner.corpus.documents import DOCUMENT_MARKER, starts_document
from cmvner.corpus.json_values import is_json, json_records
from cmvner.corpus.languages import DEFAULT_LANGUAGE
from cmvner.corpus.lines import located, open_lines, shown, source_name
from cmvner.corpus.paths import files_of, is_file, is_folder, suffix_of
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.reading import looks_like_columns, sentences_from_lines
from cmvner.corpus.records import JsonRecords, TableRecords, TextRecord, find_records
from cmvner.corpus.sentences import (
    Origin,
    Reading,
    Sentence,
    WholeText,
    passages_of,
    sentences_of_words,
)
from cmvner.corpus.table import csv_tables, regular_width
from cmvner.corpus.text import sentences_of_lines
from cmvner.errors import InputError
from cmvner.util.console import notice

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
    # Whether sentences get their document's whole text, which must then fit in memory.
    keeps_texts: bool = False


class Inputs:
    def __init__(self, paths: Sequence[str], options: InputOptions) -> None:
        self._files, self._options = files_of(paths), options
        self._is_collection = len(paths) > 1 or is_folder(paths[0])
        self.has_pipe = not all(map(is_file, self._files))
        # What ended the sentences early. The caller raises it once it has answered them.
        self.fault: InputError | None = None
        # What `check` has seen: the number of documents, and the names of records' other fields.
        self.documents = 0
        self.other_fields: dict[str, object] = {}

    def check(self) -> int:
        """Read all that can be read twice, say what form it has, and count its sentences."""
        told: dict[str, list[str]] = {}
        count = 0

        def tell(file: str, note: str) -> None:
            told.setdefault(note, []).append(file)

        for file in filter(is_file, self._files):
            earlier = self.documents
            for sentence in self._read(file, tell, lambda: None):
                count, self.documents = count + 1, earlier + sentence.document + 1
                self.other_fields |= dict.fromkeys(sentence.origin.other_fields)
            if self.fault and len(self._files) > 1 and " --" in str(self.fault):
                cure = "A flag holds for all files, so if the others differ, tag this one by itself"
                raise InputError(f"{self.fault}. {cure}")
            if self.fault:
                raise self.fault
        for note, (first, *others) in told.items():
            notice(f"{first}{f' and {len(others):,} more' if others else ''}: {note}")
        return count

    def sentences(self, before_waiting: Callable[[], None]) -> Iterator[Sentence]:
        """`before_waiting` is called whenever a pipe may keep us waiting for its next line."""

        def tell(file: str, note: str) -> None:
            if not is_file(file):
                notice(f"{source_name(file)}: {note}")

        document = -1
        for file in self._files:
            if not is_file(file):
                before_waiting()
            first_document = document + 1
            for sentence in self._read(file, tell, before_waiting):
                document = first_document + sentence.document
                yield sentence._replace(document=document)
            if self.fault:
                return

    def _read(
        self, file: str, tell: Callable[[str, str], None], before_waiting: Callable[[], None]
    ) -> Iterator[Sentence]:
        def lines() -> Iterator[str]:
            """A bad line is the end, so that the readers give up the lines that they hold."""
            try:
                for line in opened:
                    yield line
                    if opened.may_wait:
                        before_waiting()
            except InputError as error:
                self.fault = error

        name, is_new = None if file == "-" else file, self._is_collection
        try:
            with open_lines(file, self._options.reading.encoding, live=True) as opened:
                tell(file, opened.note())
                reader = _FileReader(opened.name, self._options, partial(tell, file))
                for sentence in reader.sentences(lines(), lambda: opened.may_wait):
                    is_first, is_new = sentence.origin.is_first or is_new, False
                    origin = sentence.origin._replace(file=name, is_first=is_first)
                    yield sentence._replace(origin=origin)
        except InputError as error:
            self.fault = self.fault or error
        if is_new and not self.fault:  # An empty file is in the output too.
            yield Sentence(0, "", 0, [], [], origin=Origin(name, is_first=True))


class _FileReader:
    """Works out one input's form. `tell` gets each note on that."""

    def __init__(self, name: str, options: InputOptions, tell: Callable[[str], None]) -> None:
        self._name, self._options, self._tell = name, options, tell
        self._reading = Reading(name, options.reading)
        self._wants_text = options.forms == {"text"}
        self._forms = frozenset(FORMS) if self._wants_text else options.forms
        # Columns have no ids, so with --id_column only JSON can be split words.
        self._must_be_records = options.forms == {"records"} or bool(options.id_column)
        self._is_named_table = suffix_of(name) in (".csv", ".tsv")

    def sentences(self, lines: Iterator[str], may_wait: Callable[[], bool]) -> Iterator[Sentence]:
        """Those of a record have it as their origin. Documents count from 0."""
        if self._wants_text and self._options.is_form_given:
            return self._text(lines)
        skipped = list(islice(lines, self._reading.first_number - 1))
        head = self._head(lines, may_wait)
        lines = chain(head, lines)
        if not head:
            return iter(())
        if is_json(head):
            return self._json(lines)
        if table := self._table(head):
            return self._documents(table.texts(lines, self._reading), table.note())
        if self._wants_text:
            return self._text(lines)
        if self._must_be_records:
            raise self._no_texts(head)
        if "text" not in self._forms:
            return self._columns(chain(skipped, lines))
        if looks_like_columns(head):
            self._tell("read as columns; if that is wrong, give --input_format text or records")
            return self._columns(lines)
        # A table whose texts cannot be found must not be tagged as prose.
        rows = self._rows(head) if self._is_named_table else []
        if len(rows) > 1 and regular_width(rows, 0.75):
            raise self._no_texts(head)
        self._tell("read as raw text; if that is wrong, give --input_format columns or records")
        return self._text(lines)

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
        table = self._table(head)
        return bool(table and table.body and (self._must_be_records or not table.may_be_words))

    def _table(self, head: list[str]) -> TableRecords | None:
        options = self._options
        if "records" not in self._forms:
            return None
        with located(self._name):
            found = find_records(head, options.reading, options.text_column, options.id_column)
        if not found or self._must_be_records:
            return found
        is_table = self._is_named_table or found.is_plainly_a_table
        is_words = not found.holds_texts or (found.has_word_column and looks_like_columns(head))
        return found if is_table and not is_words else None

    def _rows(self, head: list[str]) -> list[list[str]]:
        flags = self._options.reading
        return csv_tables(head, flags.separator, flags.quoting)[0][1]

    def _no_texts(self, head: list[str]) -> InputError:
        cells = ", ".join(map(shown, next(filter(any, self._rows(head)), [])[:10]))
        given = self._options.text_column
        wanted, rename = (shown(given), "") if given else ("of texts", 'head it "text", or ')
        as_text = "" if self._must_be_records else ", or give --input_format text"
        return InputError(
            f"{self._name}: found no column {wanted} among {cells}; {rename}give "
            f"--text_column its name or number{as_text}"
        )

    def _text(self, lines: Iterable[str]) -> Iterator[Sentence]:
        unit, document = self._options.document_per, None
        for sentence in self._split(lines, self._name, unit):
            if unit != "text" and sentence.document != document:
                begins = not starts_document(sentence.words)
                sentence = sentence._replace(origin=Origin(begins_part=begins))
            document = sentence.document
            yield sentence

    def _split(self, lines: Iterable[str], name: str, unit: str = "text") -> Iterator[Sentence]:
        split = partial(
            sentences_of_lines, name=name, language=self._options.language, document_per=unit
        )
        if not self._options.keeps_texts:
            return split(lines)
        return _with_whole_texts(lines, split, keeps_margins=unit == "text")

    def _columns(self, lines: Iterable[str]) -> Iterator[Sentence]:
        words = sentences_from_lines(
            lines, self._name, self._options.reading, lambda notes: self._tell(", ".join(notes))
        )
        return sentences_of_words(words)

    def _json(self, lines: Iterable[str]) -> Iterator[Sentence]:
        values = json_records(lines, self._name, self._reading.first_number)
        records = JsonRecords(values, self._options.text_column, self._options.id_column)
        wants_words = "records" not in self._forms
        if wants_words or (records.has_words and "columns" in self._forms):
            yield from records.sentences(self._reading, are_asked_for=wants_words)
            self._tell(", ".join(self._reading.notes()))
        else:
            yield from self._documents(records.texts(), records.note())

    def _documents(self, records: Iterable[TextRecord], note: str) -> Iterator[Sentence]:
        """A record without words is a sentence without words, so that its id still comes out."""
        first_document = 0
        for record in records:
            if not first_document:
                self._tell(note)
            name = f"{record.place}: text"
            sentences = list(self._split(io.StringIO(record.text, newline=""), name))
            origin = Origin(id=record.id, is_record=True, other_fields=record.other_fields)
            sentences = sentences or [Sentence(0, "", 0, [], [])]
            for sentence in sentences:
                yield sentence._replace(
                    document=first_document + sentence.document,
                    is_last=sentence.is_last or sentence is sentences[-1],
                    origin=origin._replace(is_first=sentence is sentences[0]),
                )
            first_document += sentences[-1].document + 1


def _with_whole_texts(
    lines: Iterable[str], split: Callable[[Iterable[str]], Iterator[Sentence]], keeps_margins: bool
) -> Iterator[Sentence]:
    """A document's text runs from its first word to its last, without a marker.

    With `keeps_margins`, the only document also has the whitespace around it, so that its offsets
    are those of the file or record.
    """
    held: list[str] = []  # all that has been read since `position`
    position = 0

    def holding() -> Iterator[str]:
        for line in lines:
            held.append(line)
            yield line

    for sentences in passages_of(split(holding()), max_words=math.inf):
        text, end = "".join(held), sentences[-1].end
        start = next((each.start for each in sentences if each.text != DOCUMENT_MARKER), end)
        whole = WholeText(text[start - position : end - position], start)
        if keeps_margins and not position and DOCUMENT_MARKER not in map(str.strip, held):
            whole = WholeText(text, 0)
        held[:], position = [text[end - position :]], end
        yield from (sentence._replace(whole=whole) for sentence in sentences)
