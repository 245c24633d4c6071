"""The sentences of a file with a word in each row, such as CoNLL's.

`RowReader` serves corpora and prediction files alike. It tells the rows of words from known
markup, and finds where sentences and documents begin.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from sys import intern
from typing import TypeVar

from cmvner.corpus import markup
from cmvner.corpus.column_layout import (
    Layout,
    detect_layout,
    detect_splitter,
    has_columns,
    sample_rows,
)
from cmvner.corpus.column_roles import END_MARK, ColumnRoles, assign_roles
from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.lines import (
    MAX_COLUMNS,
    MAX_ROW_CHARACTERS,
    MAX_SENTENCE_WORDS,
    LineError,
    located,
    shown,
)
from cmvner.corpus.sentences import (
    MAX_PASSAGE_WORDS,
    Reading,
    TaggedWords,
    check_sentence_length,
    check_word,
    marker_sentence,
)
from cmvner.corpus.table import CSV_SEPARATORS, CellSplitter, cell_at, trimmed, usual_width
from cmvner.corpus.tags import standard_tag
from cmvner.errors import InputError

T = TypeVar("T")
# CoNLL-U lists a contraction as 3-4 before its parts, and an omitted word as 8.1.
_NOT_A_WORD_INDEX = re.compile(r"\d+[-.]\d+")
# A space as the word leaves only these cells of a row that spaces divide.
_BLANK_WORD = re.compile(r"[ \t]+(?:-X- _ )?O *")
# WikiANN puts its Wikipedia's name before every word: en:Ada, zh-min-nan:Ada, simple:Ada.
_LANGUAGE_PREFIX = re.compile(r"(?:[a-z]{2,3}(?:-[a-z]+){0,2}|simple):")


def read_columns(head: list[str], rest: Iterable[str], reading: Reading) -> Iterator[TaggedWords]:
    """The head of the input shows its layout."""
    tags = reading.tags
    with located(reading.name):
        layout = _corpus_layout(head, reading)
        roles = assign_roles(layout, reading.options, layout.has_blank_lines, labelled=bool(tags))
    reading.findings += layout.notes() + roles.notes(layout)
    if prefix := _language_prefix(layout.columns[roles.word]):
        reading.findings.append(f"the language prefix {shown(prefix)} removed from each word")
    cure = "put a blank line after each sentence"
    if tags and len(layout.columns) > 2:
        tags.has_other_columns = True
        cure += ", or give --sentence_column if a column numbers them"
    # With a cell missing, the others may have moved into the wrong columns.
    may_be_short = bool(layout.header) or (tags is None and roles.word == 0)

    def parse(word: str, cells: list[str], number: int) -> tuple[str, str] | None:
        if word == DOCUMENT_MARKER:
            return DOCUMENT_MARKER, "O"
        tag = cell_at(cells, roles.tag)
        if tags and not tag.strip():
            separator = layout.splitter.separator
            text = (separator if separator in CSV_SEPARATORS else " ").join(trimmed(cells))
            raise LineError(f"{shown(text)} has no tag; give it one, such as O")
        layout.check_width(cells, may_be_short)
        tag = tags.read(tag, f"{reading.name}:{number}") if tags else tag
        if not word and tag == "O":
            return None
        check_word(word)
        word = _without_prefix(word) if prefix else word
        return (intern(word), tag) if tags else (word, "")

    # Words that are only to be tagged keep streaming, even without a blank line.
    limit = MAX_SENTENCE_WORDS + 1 if tags else MAX_PASSAGE_WORDS
    reader = RowReader(layout, roles, reading)
    for heading, rows, numbers in reader.sentences(chain(head, rest), parse, limit, bool(tags)):
        if len(rows) == limit:
            with located(f"{reading.name}:{numbers[-1]}"):
                check_sentence_length(limit, cure)
        if heading is not None and rows[0][0] != DOCUMENT_MARKER:
            yield marker_sentence()
        yield TaggedWords(*map(list, zip(*rows, strict=True)))


class RowReader:
    def __init__(
        self,
        layout: Layout,
        roles: ColumnRoles,
        reading: Reading,
        is_tag: Callable[[str], object] = standard_tag,
    ) -> None:
        self._layout, self._roles, self._reading, self._is_tag = layout, roles, reading, is_tag
        self._last_values: dict[int, str] = {}
        self._last_index = -1
        self._last_heading = ""
        # That of a document whose first word has yet to come.
        self._heading: str | None = None
        self._follows_end_mark = self._is_mid_sentence = self._has_begun = False

    def sentences(
        self,
        lines: Iterable[str],
        parse: Callable[[str, list[str], int], T | None],
        max_words: int | None = None,
        remembers: bool = True,
    ) -> Iterator[tuple[str | None, list[T], list[int]]]:
        """Each sentence's heading, its rows as `parse` gives them, and their lines' numbers.

        `parse` gets a row's word, cells and number, and gives None for a blank word to leave out.
        The heading is None within a document, and empty where a column of ids begins one.
        """
        # Most lines have occurred before, but numbered rows must each be looked at.
        remembers = remembers and not self._roles.numbering and self._roles.end_mark is None
        seen: dict[str, T] = {}
        heading: str | None = None
        rows: list[T] = []
        numbers: list[int] = []
        name, first = self._reading.name, self._reading.first_number
        for number, line in self._layout.splitter.numbered(lines, first):
            if not rows or (row := seen.get(line)) is None:
                if number - first in self._layout.titles:
                    continue
                try:
                    word, cells = self._read(line) or (None, [])
                    row = None if word is None else parse(word, cells, number)
                except LineError as error:
                    raise InputError(f"{name}:{number}: {error}") from None
                is_marker = word == DOCUMENT_MARKER
                if rows and (is_marker or not self._is_mid_sentence):
                    yield heading, rows, numbers
                    rows, numbers = [], []
                if row is None:
                    if word is not None:
                        self._reading.counts["blank words left out"] += 1
                    continue
                if not rows:
                    heading, self._heading = self._heading, None
                self._is_mid_sentence = self._has_begun = True
                if remembers and not is_marker:
                    seen[line] = row
            rows.append(row)
            numbers.append(number)
            if len(rows) == max_words:
                yield heading, rows, numbers
                rows, numbers = [], []
        if rows:
            yield heading, rows, numbers

    def _read(self, line: str) -> tuple[str, list[str]] | None:
        """The word and its cells, which a marker may lack. None if the line is no word."""
        text, layout = line.rstrip("\r\n"), self._layout
        if len(text) > MAX_ROW_CHARACTERS:
            raise LineError(
                f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters; "
                "put each word on a line of its own"
            )
        # A no-break space can be a word only where it needs no tag beside it.
        if not text.strip(" \t" if layout.width == 1 else None):
            self._is_mid_sentence &= self._roles.is_sentence_named
            return None
        cells, by_spaces = layout.cells_of(text), layout.splitter.separator == " "
        is_metadata = text[0] == "#" and by_spaces and markup.METADATA.match(text)
        if is_metadata or not self._is_tagged_row(cells):
            filled = trimmed(cells)
            # A spreadsheet quotes a comment that has a comma in it.
            unquoted = " ".join(filled) if len(filled) == 1 or layout.splitter.quoted else text
            if markup.is_marker(unquoted):
                return DOCUMENT_MARKER, self._realigned(text) or []
            if self._read_markup(unquoted, cells):
                return None
            if by_spaces and len(cells) == layout.width - 1 and _BLANK_WORD.fullmatch(text):
                cells = ["", *cells]
            cells = self._realigned(text) or cells
        if self._roles.numbering:
            self._follow_numbering(cells)
        if self._roles.end_mark is not None:
            self._follow_end_marks(cells)
        word = cell_at(cells, self._roles.word)
        return DOCUMENT_MARKER if markup.is_marker(word) else word, cells

    def _read_markup(self, text: str, cells: list[str]) -> bool:
        """Act on a line that is not a word, and say whether this was one."""
        roles, width, filled = self._roles, self._layout.width, trimmed(cells)
        content = [c for i, c in enumerate(filled) if i not in roles.numbering and c.strip(" ")]
        is_blank_row = not content and (not filled or len(cells) >= width)
        has_hash = text.startswith("#")
        # Where rows begin with an index, a line that begins otherwise has no word to lose.
        is_remark = has_hash or (not self._is_mid_sentence and markup.SENTENCE_TEXT.fullmatch(text))
        if is_blank_row and not has_hash:
            self._is_mid_sentence &= roles.is_sentence_named
        elif filled == self._layout.header and (len(filled) > 1 or not self._has_begun):
            # Files that were joined have their header at each join.
            self._is_mid_sentence = False
        elif markup.DOCUMENT_HEADING.match(text):
            self._read_heading(text)
        elif markup.is_section_line(" ".join(content), width):
            self._is_mid_sentence = False
            self._reading.counts["section lines left out"] += 1
        elif markup.is_comment(text, width, self._is_mid_sentence) or (roles.word and is_remark):
            self._reading.counts["comments left out"] += 1
        elif _NOT_A_WORD_INDEX.fullmatch(cell_at(cells, roles.index)):
            self._reading.counts["contractions and omitted words left out"] += 1
        else:
            return False
        return True

    def _read_heading(self, heading: str) -> None:
        self._is_mid_sentence = False
        # Some corpora repeat "# doc_id = 7" before each sentence of the document.
        is_repeated = heading == self._last_heading and re.match(r"#(?! *new).*[=:]", heading)
        self._heading = self._heading if is_repeated else heading
        self._last_heading = heading

    def _follow_numbering(self, cells: list[str]) -> None:
        roles = self._roles
        if roles.document is not None and self._has_changed(cells, roles.document):
            self._is_mid_sentence, self._heading = False, self._heading or ""
        for place in roles.sentence:
            if self._has_changed(cells, place):
                self._is_mid_sentence = False
        index = cell_at(cells, roles.index)
        if index.isdecimal() and len(index) < 10 and not roles.is_sentence_named:
            # Where blank lines end sentences, a number that only repeats is a morpheme's.
            if int(index) <= min(1, self._last_index - self._layout.has_blank_lines):
                self._is_mid_sentence = False
            self._last_index = int(index)

    def _follow_end_marks(self, cells: list[str]) -> None:
        """A program set the marks, and took the stop in a name such as "M. Vell" for an end."""
        if self._follows_end_mark and not cell_at(cells, self._roles.tag).startswith("I-"):
            self._is_mid_sentence = False
        self._follows_end_mark = bool(END_MARK.search(cell_at(cells, self._roles.end_mark)))

    def _has_changed(self, cells: list[str], place: int) -> bool:
        value = cell_at(cells, place).strip(" ")
        if not value or value == self._last_values.get(place):
            return False
        self._last_values[place] = value
        return True

    def _is_tagged_row(self, cells: list[str]) -> bool:
        fits = self._layout.width <= len(cells) <= self._layout.max_width
        return fits and bool(self._is_tag(cell_at(cells, self._roles.tag)))

    def _realigned(self, text: str) -> list[str] | None:
        """The cells of a row that was typed with spaces for a tab, or with a tab too many."""
        if self._layout.splitter.separator in ("\t", " "):
            by_tabs = [cell for cell in CellSplitter("\t").split(text) if cell.strip(" ")]
            for cells in (by_tabs, CellSplitter(" ").split(text)):
                if len(cells) == self._layout.width and self._is_tagged_row(cells):
                    return cells
        return None


def _corpus_layout(head: list[str], reading: Reading) -> Layout:
    options = reading.options
    splitter, sample = detect_splitter(head, options), sample_rows(head)
    if splitter.separator is None:
        is_prose = 2 * sum(" " in line.strip() for line in sample) > len(sample)
    else:  # With no tags to check, a wrong guess would cut each line down to its first word.
        is_known = reading.tags or options.separator or options.word_column
        is_prose = not (is_known or splitter.separator == "\t" or has_columns(head))
    if is_prose:
        raise LineError(
            "looks like running text, not a word on each line; if it has columns, give --separator"
        )
    rows = (splitter.split(line, lenient=True) for line in sample)
    if usual_width(filter(trimmed, rows)) > MAX_COLUMNS:
        raise LineError(f"has over {MAX_COLUMNS} columns; put each word on a line of its own")
    # In a list of words, a first line "Word" is a header only if the file calls itself CSV.
    is_csv = reading.name.lower().endswith((".csv", ".csv.gz"))
    return detect_layout(head, splitter, options, bool(splitter.separator) or is_csv)


def _language_prefix(words: Sequence[str]) -> str | None:
    """The first word's, if all have one."""
    prefixes = [found[0] for found in map(_LANGUAGE_PREFIX.match, words) if found]
    is_shared = len(set(prefixes)) < len(set(words))
    return prefixes[0] if len(prefixes) == len(words) and is_shared else None


def _without_prefix(word: str) -> str:
    if not (prefix := _LANGUAGE_PREFIX.match(word)):
        raise LineError(
            f"{shown(word)} lacks the language prefix of the words before it; add one, "
            "or convert each of the joined files by itself"
        )
    return word[prefix.end() :] or word
