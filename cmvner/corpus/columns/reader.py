"""Read a column file by its layout. Each line is a word, is known markup, or is refused."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from cmvner.corpus.columns import markup
from cmvner.corpus.columns.cells import CellSplitter, trimmed
from cmvner.corpus.columns.layout import Layout
from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.limits import MAX_ROW_CHARACTERS
from cmvner.corpus.passages import MAX_PASSAGE_WORDS
from cmvner.corpus.schemes import TagReader, standard_tag
from cmvner.corpus.sentences import (
    LineError,
    TaggedWords,
    check_sentence_length,
    check_word,
    marker_sentence,
    shown,
)
from cmvner.errors import InputError

# CoNLL-U lists a contraction as 3-4 before its parts, and an omitted word as 8.1.
_NOT_A_WORD_INDEX = re.compile(r"\d+[-.]\d+")


class ColumnReader:
    """Without a `TagReader` only the words are read, and tags may be missing or wrong."""

    def __init__(self, name: str, layout: Layout, tags: TagReader | None) -> None:
        self._name = name
        self._layout = layout
        self._roles = layout.roles
        self._tags = tags
        self._left_out: Counter[str] = Counter()
        self._words: list[str] = []
        self._word_tags: list[str] = []
        self._finished: list[TaggedWords] = []
        self._last_values: dict[int, str] = {}
        self._last_index = -1
        self._last_heading = ""
        self._owes_marker = False
        self._has_begun = False
        # Most lines of a corpus have occurred before, so remembering them saves most of the work.
        # A stream of words cannot spare the memory, and numbered rows must each be looked at.
        self._seen: dict[str, tuple[str, str]] = {}
        self._may_remember = tags is not None and not layout.roles.numbering

    def sentences(self, lines: Iterable[tuple[int, str]]) -> Iterator[TaggedWords]:
        seen, words, tags = self._seen, self._words, self._word_tags
        for number, line in lines:
            if (row := seen.get(line)) and 0 < len(words) < MAX_PASSAGE_WORDS:
                words.append(row[0])
                tags.append(row[1])
                continue
            try:
                self._read_line(line, number)
            except LineError as error:
                may_be_title = not (self._has_begun or self._layout.header)
                hint = f" (if it is a title, give --skip_lines {number})" if may_be_title else ""
                raise InputError(f"{self._name}:{number}: {error}{hint}") from None
            words, tags = self._words, self._word_tags
            if self._finished:
                yield from self._finished
                self._finished.clear()
        self._end_sentence()
        yield from self._finished

    def notes(self) -> list[str]:
        left_out = [f"{kind} left out: {count:,}" for kind, count in self._left_out.items()]
        return self._layout.notes() + left_out

    def _read_line(self, line: str, number: int) -> None:
        text = line.rstrip("\r\n")
        if len(text) > MAX_ROW_CHARACTERS:
            raise LineError(
                f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters; "
                "put each word on a line of its own"
            )
        # A no-break space can be a word only where it needs no tag beside it.
        if not text.strip(" \t" if self._layout.width == 1 else None):
            self._read_blank()
            return
        # Comments are free text, in which quotes need not be CSV's.
        splitter = self._layout.splitter
        cells = splitter.split_leniently(text) if text[0] == "#" else splitter.split(text)
        if not self._is_tagged_row(cells) or (text[0] == "#" and self._is_metadata(text)):
            if self._read_markup(text, cells):
                return
            cells = self._realigned(text) or cells

        word = self._cell(cells, self._roles.word)
        if self._roles.numbering:
            self._follow_numbering(cells)
        if markup.is_marker(word):
            self._add_marker()
            return
        self._check_width(cells)
        check_word(word)
        tag = self._tags.read(self._cell(cells, self._roles.tag), number) if self._tags else ""
        self._add_word(word, tag)
        if self._may_remember:
            self._seen[line] = word, tag

    def _read_markup(self, text: str, cells: list[str]) -> bool:
        """Act on a line that is not a word, and say whether this was one."""
        roles, width, filled = self._roles, self._layout.width, trimmed(cells)
        numbering = roles.numbering
        content = [cell for i, cell in enumerate(filled) if i not in numbering and cell.strip(" ")]
        is_blank_row = not content and (not filled or len(cells) >= width)
        # A spreadsheet quotes a comment that has a comma in it.
        if len(filled) == 1 or self._layout.splitter.quoted:
            text = " ".join(filled)
        if is_blank_row and not text.startswith("#"):
            self._read_blank()
        elif filled == self._layout.header and (len(filled) > 1 or not self._has_begun):
            # Files that were joined have their header at each join.
            self._end_sentence()
        elif markup.is_marker(text):
            self._add_marker()
        elif markup.is_document_heading(text):
            self._read_heading(text)
        elif markup.is_section_line(" ".join(content), width):
            self._end_sentence()
            self._left_out["section lines"] += 1
        elif markup.is_comment(text, width, bool(self._words)) or (text[0] == "#" and roles.word):
            self._left_out["comments"] += 1
        elif roles.index is not None and _NOT_A_WORD_INDEX.fullmatch(
            self._cell(cells, roles.index)
        ):
            self._left_out["contractions and omitted words"] += 1
        else:
            return False
        return True

    def _read_blank(self) -> None:
        if not self._roles.is_sentence_named:
            self._end_sentence()

    def _read_heading(self, heading: str) -> None:
        self._end_sentence()
        # Some corpora repeat "# doc_id = 7" before each sentence of the document.
        is_repeated = heading == self._last_heading and re.match(r"#(?! *new).*[=:]", heading)
        self._owes_marker = self._owes_marker or not is_repeated
        self._last_heading = heading

    def _follow_numbering(self, cells: list[str]) -> None:
        roles = self._roles
        if roles.document is not None and self._has_changed(cells, roles.document):
            self._end_sentence()
            self._owes_marker = True
        for place in roles.sentence:
            if self._has_changed(cells, place):
                self._end_sentence()
        if roles.index is not None and not roles.is_sentence_named:
            index = self._cell(cells, roles.index)
            if index.isdecimal() and len(index) < 10:
                if int(index) <= min(1, self._last_index):
                    self._end_sentence()
                self._last_index = int(index)

    def _has_changed(self, cells: list[str], place: int) -> bool:
        value = self._cell(cells, place).strip(" ")
        if not value or value == self._last_values.get(place):
            return False
        self._last_values[place] = value
        return True

    def _add_marker(self) -> None:
        self._end_sentence()
        self._owes_marker = False
        self._add_word(DOCUMENT_MARKER, "O")

    def _add_word(self, word: str, tag: str) -> None:
        # Words that are only to be tagged keep streaming, even in a file without a blank line.
        if self._tags is None and len(self._words) == MAX_PASSAGE_WORDS:
            self._end_sentence()
        if self._owes_marker:
            self._finished.append(marker_sentence())
            self._owes_marker = False
        self._has_begun = True
        self._words.append(word)
        self._word_tags.append(tag)
        check_sentence_length(len(self._words))

    def _end_sentence(self) -> None:
        if self._words:
            self._finished.append(TaggedWords(self._words, self._word_tags))
            self._words, self._word_tags = [], []

    def _is_tagged_row(self, cells: list[str]) -> bool:
        fits = self._layout.width <= len(cells) <= self._layout.max_width
        return fits and bool(standard_tag(self._cell(cells, self._roles.tag)))

    def _is_metadata(self, text: str) -> bool:
        return self._layout.splitter.separator == " " and markup.is_metadata(text)

    def _realigned(self, text: str) -> list[str] | None:
        """The cells of a row that was typed with spaces for a tab, or with a tab too many."""
        if self._layout.splitter.separator in ("\t", " "):
            by_tabs = [cell for cell in CellSplitter("\t").split(text) if cell.strip(" ")]
            for cells in (by_tabs, CellSplitter(" ").split(text)):
                if len(cells) == self._layout.width and self._is_tagged_row(cells):
                    return cells
        return None

    def _check_width(self, cells: list[str]) -> None:
        layout, count = self._layout, len(trimmed(cells))
        if self._tags and count and not self._cell(cells, self._roles.tag).strip():
            separator = layout.splitter.separator
            row = shown((separator if separator in (",", ";", "|") else " ").join(trimmed(cells)))
            raise LineError(f"{row} has no tag; give it one, such as O")
        # With a cell missing, the others may have moved into the wrong columns.
        may_be_short = bool(layout.header) or (self._tags is None and self._roles.word == 0)
        if count > layout.max_width or (len(cells) < layout.width and not may_be_short):
            raise LineError(
                f"the row has {count} columns and the others have {layout.width}; mend it, and "
                "use tabs between columns if a word has a space or the separator in it"
            )

    @staticmethod
    def _cell(cells: list[str], place: int | None) -> str:
        return cells[place] if place is not None and place < len(cells) else ""
