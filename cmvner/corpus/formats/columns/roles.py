"""Which column holds what: from the flags, else from the header, else from the cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from cmvner.corpus import field_names
from cmvner.corpus.formats.columns.layout import Layout
from cmvner.corpus.formats.columns.tag_column import Column, Content, choose_tag_column, content_of
from cmvner.corpus.formats.table import place_of
from cmvner.corpus.lines import LineError
from cmvner.corpus.read_options import ReadOptions

# 12, the 3-4 and 8.1 of CoNLL-U, s12, "Sentence: 12", and a spreadsheet's 1.2E+01
_IDENTIFIER = re.compile(r"(?:[^\W\d]+[-:# ]*)?\d+(?:[-._:][a-z]*\d+)*(?:E\+\d+)?")

# Among the flags in HIPE's MISC column, of 2022 and of 2020.
END_MARK = re.compile(r"(?:^|\|)(?:EndOfSentence|PySBDSegment)(?:$|\|)")


@dataclass(frozen=True)
class ColumnRoles:
    """Places of columns, from 0."""

    word: int
    tag: int | None
    # Columns that look like tags and were passed over.
    other_tags: tuple[int, ...] = ()
    # Numbers the words, through the file or afresh in each sentence.
    index: int | None = None
    # A new value in any of these begins a sentence.
    sentence: tuple[int, ...] = ()
    # Whether a flag or the header says so, which makes blank lines meaningless.
    is_sentence_named: bool = False
    document: int | None = None
    # Where a word may be marked as its sentence's last.
    end_mark: int | None = None

    @cached_property
    def numbering(self) -> set[int]:
        return {place for place in (self.index, self.document, *self.sentence) if place is not None}

    def notes(self, layout: Layout) -> list[str]:
        notes = [f"words in {layout.column_name(self.word)}"]
        if self.tag is not None:
            passed_over = " or ".join(str(place + 1) for place in self.other_tags)
            notes.append(f"tags in {layout.column_name(self.tag)}")
            notes[-1] += f" (not {passed_over})" if passed_over else ""
        notes += [f"sentences by {layout.column_name(place)}" for place in self.sentence]
        if self.end_mark is not None:
            notes.append(f"sentences by the marks in {layout.column_name(self.end_mark)}")
        if self.document is not None:
            notes.append(f"documents by {layout.column_name(self.document)}")
        return notes


def assign_roles(layout: Layout, options: ReadOptions, *, labelled: bool) -> ColumnRoles:
    columns, header = layout.columns, layout.header

    def given(value: str | None, flag: str) -> int | None:
        return None if value is None else place_of(value, flag, header, len(columns))

    def named(role: Sequence[str], *taken: int | None) -> int | None:
        places = field_names.named(header, role)
        return next((i for i in places if i not in taken and any(columns[i])), None)

    word = given(options.word_column, "--word_column")
    tag = given(options.tag_column, "--tag_column")
    sentence = given(options.sentence_column, "--sentence_column")
    if word is not None and word == tag:
        raise LineError("--word_column and --tag_column name the same column; change one")
    if word is None:
        word = named(field_names.WORD, tag, sentence)
    if sentence is None:
        sentence = named(field_names.SENTENCE, word, tag)
    document = named(field_names.DOCUMENT, word, tag, sentence)

    contents = _contents(columns, settled=(word, sentence, document))
    if tag is None and len(columns) > 1:
        tag = _tag_place(columns, contents, header, word)
    free = [i for i in range(len(columns)) if i not in (tag, sentence, document)]
    if word is None:
        not_words = field_names.named(header, field_names.NOT_WORDS)
        word = _word_place(columns, contents, [i for i in free if i not in not_words], tag)
    if tag is None and labelled:
        # Numeric tags are there. If not, reading it leads to a message with the line and the cell.
        tag = max(len(columns) - 1, word + 1)

    free = [i for i in free if i not in (word, tag)]
    before = [i for i in free if i < word]
    after = [i for i in free if i > word and tag is not None]
    numbering = [i for i in before if _has_runs(columns[i]) and not _holds_words(columns[i])]
    numbering += [i for i in after if _counts_sentences(columns[i])]
    if layout.has_blank_lines:
        # Sentences of one word make an index of the words repeat too, but only its 0 or 1.
        numbering = [i for i in numbering if _repeats_past_one(columns[i])]
        numbering = [i for i in numbering if not _numbers_morphemes(columns[i])]
    return ColumnRoles(
        word=word,
        tag=tag,
        other_tags=tuple(i for i in free if contents[i]),
        index=next((i for i in reversed(before) if _counts_words(columns[i])), None),
        sentence=tuple(numbering) if sentence is None else (sentence,),
        is_sentence_named=sentence is not None,
        document=document,
        end_mark=next((i for i in free if any(map(END_MARK.search, columns[i]))), None),
    )


def _contents(columns: Sequence[Column], settled: Sequence[int | None]) -> list[Content]:
    contents = [Content.OTHER if i in settled else content_of(c) for i, c in enumerate(columns)]
    # A few words with "O" among them look like tags without prefixes.
    first = next((i for i, column in enumerate(columns) if _holds_words(column)), 0)
    if contents[first] == Content.BARE_TYPES and any(contents[first + 1 :]):
        contents[first] = Content.OTHER
    return contents


def _tag_place(
    columns: Sequence[Column], contents: Sequence[Content], header: Sequence[str], word: int | None
) -> int | None:
    by_name = [place for place in field_names.named(header, field_names.TAG) if place != word]
    # "Tag" may also head the parts of speech, so the name alone is not enough.
    with_tags = [place for place in by_name if contents[place] > Content.CHUNKS]
    if len(with_tags) == 1:
        return with_tags[0]
    by_content = choose_tag_column(columns, contents)
    if by_name and (by_content is None or contents[by_content] == Content.CHUNKS):
        return by_name[0]
    return by_content


def _word_place(
    columns: Sequence[Column], contents: Sequence[Content], free: list[int], tag: int | None
) -> int:
    # Tags that follow the chosen ones are nested or predicted.
    places = [i for i in free if any(columns[i]) and (tag is None or i < tag or not contents[i])]
    if not places:
        raise LineError("found no column of words; add one, or give --word_column")
    likeliest = [i for i in places if _holds_words(columns[i])]
    return (likeliest or [i for i in places if not _counts_words(columns[i])] or places)[0]


def _holds_words(column: Column) -> bool:
    """Whether the cells vary, and are not just numbers or identifiers."""
    cells = [cell for cell in column if cell]
    identifiers = sum(bool(_IDENTIFIER.fullmatch(cell[:100])) for cell in cells)
    is_repetitive = len(column) > 4 and _repeats(column) > 0.6 * len(column)
    return identifiers < 0.9 * len(cells) and not is_repetitive


def _counts_words(column: Column) -> bool:
    """Whether the cells count up, perhaps skipping blank rows or starting again from 0 or 1."""
    numbers = [int(cell) for cell in column if cell.isdecimal() and len(cell) < 10]
    rises = sum(a < b <= a + 2 for a, b in pairwise(numbers))
    restarts = sum(b <= min(a, 1) for a, b in pairwise(numbers))
    return (
        len(numbers) >= 0.6 * len(column)
        and rises + restarts >= 0.6 * (len(numbers) - 1)
        and (rises > _repeats(column) or not _repeats(column))
        and not _repeats_past_one([cell for cell in column if cell])
    )


def _has_runs(column: Column) -> bool:
    """Whether values come in runs, filled in on every row or only on the first."""
    return bool(column[0] and _repeats(column)) and not _counts_words(column)


def _counts_sentences(column: Column) -> bool:
    """After the word stand its features, so there only runs that count from 0 or 1 will do."""
    runs = [value for value, _ in groupby(filter(None, column))]
    counts = ([str(start + n) for n in range(len(runs))] for start in (0, 1))
    return len(runs) > 1 and runs in counts and len(runs) < len(column)


def _numbers_morphemes(column: Column) -> bool:
    """Whether runs too short for sentences share a word's number, which starts again."""
    runs = [value for value, _ in groupby(filter(None, column))]
    return len(set(runs)) < len(runs) and len(column) < 5 * len(runs)


def _repeats(column: Column) -> int:
    return sum(cell == previous or not cell for previous, cell in pairwise(column))


def _repeats_past_one(column: Column) -> bool:
    return any(a == b and a not in ("0", "1") for a, b in pairwise(column))
