"""The sentences of a column file, for corpora and predictions alike.

It tells the rows of words from known markup, and finds where sentences and documents begin.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.formats.columns import markup
from cmvner.corpus.formats.columns.layout import Layout
from cmvner.corpus.formats.columns.roles import END_MARK, ColumnRoles
from cmvner.corpus.formats.table import CellSplitter, cell_at, trimmed
from cmvner.corpus.lines import MAX_ROW_CHARACTERS, LineError
from cmvner.corpus.tags import standard_tag
from cmvner.errors import InputError

T = TypeVar("T")
# CoNLL-U lists a contraction as 3-4 before its parts, and an omitted word as 8.1.
_NOT_A_WORD_INDEX = re.compile(r"\d+[-.]\d+")
# A space as the word leaves only these cells of a row that spaces divide.
_BLANK_WORD = re.compile(r"[ \t]+(?:-X- _ )?O *")


class RowReader:
    def __init__(
        self, layout: Layout, roles: ColumnRoles, is_tag: Callable[[str], object] = standard_tag
    ) -> None:
        self._layout, self._roles, self._is_tag = layout, roles, is_tag
        self._left_out: Counter[str] = Counter()
        self._last_values: dict[int, str] = {}
        self._last_index = -1
        self._last_heading = ""
        # That of a document whose first word has yet to come.
        self._heading: str | None = None
        self._follows_end_mark = self._is_mid_sentence = self._has_begun = False

    def left_out(self) -> list[str]:
        return [f"{kind} left out: {count:,}" for kind, count in self._left_out.items()]

    def sentences(
        self,
        lines: Iterable[tuple[int, str]],
        name: str,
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
        for number, line in lines:
            if not rows or (row := seen.get(line)) is None:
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
                        self._left_out["blank words"] += 1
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
            self._left_out["section lines"] += 1
        elif markup.is_comment(text, width, self._is_mid_sentence) or (roles.word and is_remark):
            self._left_out["comments"] += 1
        elif _NOT_A_WORD_INDEX.fullmatch(cell_at(cells, roles.index)):
            self._left_out["contractions and omitted words"] += 1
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
