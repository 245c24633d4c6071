"""A corpus's sentences from the rows of a column file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from sys import intern

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.formats.columns.cells import cell_at, has_columns, trimmed, usual_width
from cmvner.corpus.formats.columns.layout import detect_layout, detect_splitter, sample_rows
from cmvner.corpus.formats.columns.markup import is_marker
from cmvner.corpus.formats.columns.roles import assign_roles
from cmvner.corpus.formats.columns.rows import Row, RowReader
from cmvner.corpus.limits import MAX_COLUMNS, MAX_SENTENCE_WORDS
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.passages import MAX_PASSAGE_WORDS
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.schemes import TagReader
from cmvner.corpus.sentences import TaggedWords, check_sentence_length, check_word, marker_sentence
from cmvner.errors import InputError

# WikiANN puts its Wikipedia's name before every word: en:Ada, zh-min-nan:Ada, simple:Ada.
_LANGUAGE_PREFIX = re.compile(r"(?:[a-z]{2,3}(?:-[a-z]+){0,2}|simple):")


class ColumnCorpusReader:
    """Without a `TagReader` only the words are read, and tags may be missing or wrong."""

    def __init__(
        self, head: Sequence[str], name: str, options: ReadOptions, tags: TagReader | None
    ) -> None:
        self._name = name
        self._tags = tags
        splitter, sample = detect_splitter(head, options), list(sample_rows(head).values())
        if _is_prose(sample, splitter.separator, options, labelled=tags is not None):
            raise LineError(
                "looks like running text, not a word on each line; "
                "if it has columns, give --separator"
            )
        if usual_width(filter(trimmed, map(splitter.split_leniently, sample))) > MAX_COLUMNS:
            raise LineError(f"has over {MAX_COLUMNS} columns; put each word on a line of its own")
        # In a list of words, a first line "Word" is a header only if the file calls itself CSV.
        may_have_header = bool(splitter.separator) or name.lower().endswith((".csv", ".csv.gz"))
        self.layout = detect_layout(head, splitter, options, may_have_header, may_have_links=True)
        self._roles = assign_roles(self.layout, options, labelled=tags is not None)
        self._rows = RowReader(self.layout, self._roles)
        self._prefix = _language_prefix(self.layout.columns[self._roles.word])
        self._has_spare_columns = len(self.layout.columns) > 2
        if tags:
            tags.has_other_columns = self._has_spare_columns

    def notes(self) -> list[str]:
        notes = self.layout.notes() + self._roles.notes(self.layout)
        if self._prefix:
            notes.append(f"the language prefix {shown(self._prefix)} removed from each word")
        return notes + self._rows.left_out()

    def sentences(self, lines: Iterable[tuple[int, str]]) -> Iterator[TaggedWords]:
        # Most lines of a corpus have occurred before, so remembering them saves most of the work.
        # A stream of words cannot spare the memory, and numbered rows must each be looked at.
        seen: dict[str, tuple[str, str]] = {}
        is_numbered = self._roles.numbering or self._roles.end_mark is not None
        may_remember = self._tags is not None and not is_numbered
        cure = "put a blank line after each sentence"
        cure += ", or give --sentence_column if a column numbers them" * self._has_spare_columns
        words: list[str] = []
        tags: list[str] = []
        for number, line in lines:
            if (known := seen.get(line)) and 0 < len(words) < MAX_SENTENCE_WORDS:
                words.append(known[0])
                tags.append(known[1])
                continue
            try:
                row = self._rows.read(line)
                word, tag = self._word_and_tag(row, number) if row else ("", "")
                # Words that are only to be tagged keep streaming, even without a blank line.
                is_full = self._tags is None and len(words) == MAX_PASSAGE_WORDS
                is_break = row.starts_sentence if row else not self._rows.is_mid_sentence
                if words and (is_break or is_full or word == DOCUMENT_MARKER):
                    yield TaggedWords(words, tags)
                    words, tags = [], []
                check_sentence_length(len(words) + bool(row), cure)
            except LineError as error:
                raise InputError(f"{self._name}:{number}: {error}") from None
            if row:
                if row.starts_document and word != DOCUMENT_MARKER:
                    yield marker_sentence()
                words.append(word)
                tags.append(tag)
                if may_remember and word != DOCUMENT_MARKER:
                    seen[line] = word, tag
        if words:
            yield TaggedWords(words, tags)

    def _word_and_tag(self, row: Row, number: int) -> tuple[str, str]:
        if is_marker(row.word):
            return DOCUMENT_MARKER, "O"
        layout, tag = self.layout, cell_at(row.cells, self._roles.tag)
        if self._tags and not tag.strip():
            separator = layout.splitter.separator
            text = (separator if separator in (",", ";", "|") else " ").join(trimmed(row.cells))
            raise LineError(f"{shown(text)} has no tag; give it one, such as O")
        # With a cell missing, the others may have moved into the wrong columns.
        may_be_short = bool(layout.header) or (self._tags is None and self._roles.word == 0)
        layout.check_width(row.cells, may_be_short)
        check_word(row.word)
        word = _without_prefix(row.word) if self._prefix else row.word
        return (intern(word), self._tags.read(tag, number)) if self._tags else (word, "")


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


def _is_prose(
    sample: list[str], separator: str | None, options: ReadOptions, labelled: bool
) -> bool:
    if separator is None:
        return 2 * sum(" " in line.strip() for line in sample) > len(sample)
    # With no tags to check, a wrong guess would cut each line down to its first word.
    is_guess = not (labelled or options.separator or options.word_column or separator == "\t")
    return is_guess and not has_columns(sample)
