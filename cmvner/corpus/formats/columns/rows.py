"""The one reader of column files, for corpora and predictions alike.

It tells the rows of words from known markup, and finds where sentences and documents begin.
"""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.formats.columns import markup
from cmvner.corpus.formats.columns.cells import CellSplitter, cell_at, trimmed
from cmvner.corpus.formats.columns.layout import Layout
from cmvner.corpus.formats.columns.roles import END_MARK, ColumnRoles
from cmvner.corpus.limits import MAX_ROW_CHARACTERS
from cmvner.corpus.lines import LineError
from cmvner.corpus.schemes import standard_tag

# CoNLL-U lists a contraction as 3-4 before its parts, and an omitted word as 8.1.
_NOT_A_WORD_INDEX = re.compile(r"\d+[-.]\d+")


class Row(NamedTuple):
    word: str
    # Empty for a document marker that lacks the columns of the other rows.
    cells: list[str]
    starts_sentence: bool
    # By a heading or a column of document ids. A marker is a word, and leaves this false.
    starts_document: bool
    heading: str = ""  # the line that began the document, if one did


class RowReader:
    def __init__(
        self, layout: Layout, roles: ColumnRoles, is_tag: Callable[[str], object] = standard_tag
    ) -> None:
        self._layout = layout
        self._roles = roles
        self._is_tag = is_tag
        self._left_out: Counter[str] = Counter()
        self._last_values: dict[int, str] = {}
        self._last_index = -1
        self._last_heading = ""
        self._starts_document = False
        self._follows_end_mark = False
        self.is_mid_sentence = False
        self._has_begun = False

    def left_out(self) -> list[str]:
        return [f"{kind} left out: {count:,}" for kind, count in self._left_out.items()]

    def read(self, line: str) -> Row | None:
        """None for a line that is known to be no word. The caller checks any other."""
        text = line.rstrip("\r\n")
        if len(text) > MAX_ROW_CHARACTERS:
            raise LineError(
                f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters; "
                "put each word on a line of its own"
            )
        # A no-break space can be a word only where it needs no tag beside it.
        if not text.strip(" \t" if self._layout.width == 1 else None):
            self._read_blank()
            return None
        # Comments are free text, in which quotes need not be CSV's.
        splitter = self._layout.splitter
        cells = splitter.split_leniently(text) if text[0] == "#" else splitter.split(text)
        cells = self._layout.without_links(cells)
        is_metadata = text[0] == "#" and splitter.separator == " " and markup.METADATA.match(text)
        if is_metadata or not self._is_tagged_row(cells):
            filled = trimmed(cells)
            # A spreadsheet quotes a comment that has a comma in it.
            unquoted = " ".join(filled) if len(filled) == 1 or splitter.quoted else text
            if markup.is_marker(unquoted):
                return self._row(DOCUMENT_MARKER, self._realigned(text) or [])
            if self._read_markup(unquoted, cells):
                return None
            cells = self._realigned(text) or cells
        if self._roles.numbering:
            self._follow_numbering(cells)
        if self._roles.end_mark is not None:
            self._follow_end_marks(cells)
        return self._row(cell_at(cells, self._roles.word), cells)

    def _row(self, word: str, cells: list[str]) -> Row:
        heading = self._last_heading if self._starts_document else ""
        row = Row(word, cells, not self.is_mid_sentence, self._starts_document, heading)
        self.is_mid_sentence, self._has_begun, self._starts_document = True, True, False
        return row

    def _read_markup(self, text: str, cells: list[str]) -> bool:
        """Act on a line that is not a word, and say whether this was one."""
        roles, width, filled = self._roles, self._layout.width, trimmed(cells)
        content = [c for i, c in enumerate(filled) if i not in roles.numbering and c.strip(" ")]
        is_blank_row = not content and (not filled or len(cells) >= width)
        has_hash = text.startswith("#")
        if is_blank_row and not has_hash:
            self._read_blank()
        elif filled == self._layout.header and (len(filled) > 1 or not self._has_begun):
            # Files that were joined have their header at each join.
            self.is_mid_sentence = False
        elif markup.DOCUMENT_HEADING.match(text):
            self._read_heading(text)
        elif markup.is_section_line(" ".join(content), width):
            self.is_mid_sentence = False
            self._left_out["section lines"] += 1
        elif markup.is_comment(text, width, self.is_mid_sentence) or (has_hash and roles.word):
            self._left_out["comments"] += 1
        elif _NOT_A_WORD_INDEX.fullmatch(cell_at(cells, roles.index)):
            self._left_out["contractions and omitted words"] += 1
        else:
            return False
        return True

    def _read_blank(self) -> None:
        if not self._roles.is_sentence_named:
            self.is_mid_sentence = False

    def _read_heading(self, heading: str) -> None:
        self.is_mid_sentence = False
        # Some corpora repeat "# doc_id = 7" before each sentence of the document.
        is_repeated = heading == self._last_heading and re.match(r"#(?! *new).*[=:]", heading)
        self._starts_document = self._starts_document or not is_repeated
        self._last_heading = heading

    def _follow_numbering(self, cells: list[str]) -> None:
        roles = self._roles
        if roles.document is not None and self._has_changed(cells, roles.document):
            self.is_mid_sentence, self._starts_document = False, True
        for place in roles.sentence:
            if self._has_changed(cells, place):
                self.is_mid_sentence = False
        index = cell_at(cells, roles.index)
        if index.isdecimal() and len(index) < 10 and not roles.is_sentence_named:
            # Where blank lines end sentences, a number that only repeats is a morpheme's.
            if int(index) <= min(1, self._last_index - self._layout.has_blank_lines):
                self.is_mid_sentence = False
            self._last_index = int(index)

    def _follow_end_marks(self, cells: list[str]) -> None:
        """A program set the marks, and took the stop in a name such as "M. Vell" for an end."""
        if self._follows_end_mark and not cell_at(cells, self._roles.tag).startswith("I-"):
            self.is_mid_sentence = False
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
