"""A corpus's sentences from the rows of a column file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from sys import intern

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.formats.columns.layout import (
    detect_layout,
    detect_splitter,
    has_columns,
    sample_rows,
)
from cmvner.corpus.formats.columns.roles import assign_roles
from cmvner.corpus.formats.columns.rows import RowReader
from cmvner.corpus.formats.table import CSV_SEPARATORS, cell_at, trimmed, usual_width
from cmvner.corpus.lines import MAX_COLUMNS, MAX_SENTENCE_WORDS, LineError, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import (
    MAX_PASSAGE_WORDS,
    TaggedWords,
    check_sentence_length,
    check_word,
    marker_sentence,
)
from cmvner.corpus.tags import TagReader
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
        splitter, sample = detect_splitter(head, options), sample_rows(head)
        if splitter.separator is None:
            is_prose = 2 * sum(" " in line.strip() for line in sample) > len(sample)
        else:  # With no tags to check, a wrong guess would cut each line down to its first word.
            is_known = tags or options.separator or options.word_column
            is_prose = not (is_known or splitter.separator == "\t" or has_columns(head))
        if is_prose:
            raise LineError(
                "looks like running text, not a word on each line; "
                "if it has columns, give --separator"
            )
        rows = (splitter.split(line, lenient=True) for line in sample)
        if usual_width(filter(trimmed, rows)) > MAX_COLUMNS:
            raise LineError(f"has over {MAX_COLUMNS} columns; put each word on a line of its own")
        # In a list of words, a first line "Word" is a header only if the file calls itself CSV.
        may_have_header = bool(splitter.separator) or name.lower().endswith((".csv", ".csv.gz"))
        self.layout = detect_layout(head, splitter, options, may_have_header)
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
        cure = "put a blank line after each sentence"
        cure += ", or give --sentence_column if a column numbers them" * self._has_spare_columns
        # Words that are only to be tagged keep streaming, even without a blank line.
        limit = MAX_SENTENCE_WORDS + 1 if self._tags else MAX_PASSAGE_WORDS
        sentences = self._rows.sentences(lines, self._name, self._parse, limit, bool(self._tags))
        for heading, rows, numbers in sentences:
            try:
                check_sentence_length(len(rows), cure)
            except LineError as error:
                raise InputError(f"{self._name}:{numbers[-1]}: {error}") from None
            if heading is not None and rows[0][0] != DOCUMENT_MARKER:
                yield marker_sentence()
            words, tags = zip(*rows, strict=True)
            yield TaggedWords(list(words), list(tags))

    def _parse(self, word: str, cells: list[str], number: int) -> tuple[str, str] | None:
        if word == DOCUMENT_MARKER:
            return DOCUMENT_MARKER, "O"
        layout, tag = self.layout, cell_at(cells, self._roles.tag)
        if self._tags and not tag.strip():
            separator = layout.splitter.separator
            text = (separator if separator in CSV_SEPARATORS else " ").join(trimmed(cells))
            raise LineError(f"{shown(text)} has no tag; give it one, such as O")
        # With a cell missing, the others may have moved into the wrong columns.
        may_be_short = bool(layout.header) or (self._tags is None and self._roles.word == 0)
        layout.check_width(cells, may_be_short)
        tag = self._tags.read(tag, number) if self._tags else tag
        if not word and tag == "O":
            return None
        check_word(word)
        word = _without_prefix(word) if self._prefix else word
        return (intern(word), tag) if self._tags else (word, "")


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
