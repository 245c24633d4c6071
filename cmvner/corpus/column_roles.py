"""Which column holds what: from the flags, else from the header, else from the cells."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import groupby, pairwise

from cmvner.corpus import field_names
from cmvner.corpus.lines import LineError
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.table import Table
from cmvner.corpus.tags import Span, is_bare_type, spans_of, standard_tag

# 12, the 3-4 and 8.1 of CoNLL-U, s12, "Sentence: 12", and a spreadsheet's 1.2E+01
_IDENTIFIER = re.compile(r"(?:[^\W\d]+[-:# ]*)?\d+(?:[-._:][a-z]*\d+)*(?:E\+\d+)?")
# Among the flags in HIPE's MISC column, of 2022 and of 2020.
END_MARK = re.compile(r"(?:^|\|)(?:EndOfSentence|PySBDSegment)(?:$|\|)")
# The phrase types of CoNLL-2000 and of CoNLL-2003 in English and German.
_CHUNK_TYPES = {
    *("NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"),
    *("NC", "VC", "PC"),
}
# What people write for O. They are refused later, but must not hide the column until then.
_PLACEHOLDERS = {"", "0", "_", "-"}

Column = Sequence[str]


class Content(IntEnum):
    """What a column holds. The higher, the likelier it is to be the tags."""

    OTHER = 0
    CHUNKS = 1
    ONLY_O = 2
    BARE_TYPES = 3
    ENTITIES = 4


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

    def notes(self, table: Table) -> list[str]:
        notes = [f"words in {table.column_name(self.word)}"]
        if self.tag is not None:
            passed_over = " or ".join(str(place + 1) for place in self.other_tags)
            notes.append(f"tags in {table.column_name(self.tag)}")
            notes[-1] += f" (not {passed_over})" if passed_over else ""
        notes += [f"sentences by {table.column_name(place)}" for place in self.sentence]
        if self.end_mark is not None:
            notes.append(f"sentences by the marks in {table.column_name(self.end_mark)}")
        if self.document is not None:
            notes.append(f"documents by {table.column_name(self.document)}")
        return notes


def content_of(column: Column) -> Content:
    cells = Counter(column)
    for placeholder in _PLACEHOLDERS:
        del cells[placeholder]
    tags: Counter[str] = Counter()
    for cell, count in cells.items():
        if tag := standard_tag(cell):
            tags[tag] += count
    outside = tags.pop("O", 0)
    if tags and 2 * (tags.total() + outside) >= cells.total():
        chunks = sum(count for tag, count in tags.items() if tag[2:] in _CHUNK_TYPES)
        return Content.CHUNKS if 2 * chunks > tags.total() else Content.ENTITIES
    if outside and 4 * outside >= cells.total():
        return Content.BARE_TYPES if any(map(is_bare_type, cells)) else Content.ONLY_O
    return Content.OTHER


def may_predict(gold: Column, predicted: Column) -> bool:
    """Whether the second column has enough of the first's entities to be a system's output."""
    return 5 * len(_entities(gold) & _entities(predicted)) >= len(_entities(gold))


def are_nested(outer: Column, inner: Column) -> bool:
    """Whether the second column's entities nearly all lie inside the first's, and differ."""
    spans = _entities(inner)
    outside = sum("O" in outer[start:stop] for _, start, stop in spans)
    return 10 * outside < len(spans) and 2 * len(spans & _entities(outer)) < len(spans)


def assign_roles(
    table: Table, options: ReadOptions, has_blank_lines: bool, *, labelled: bool
) -> ColumnRoles:
    columns = table.columns

    def given(value: str | None, flag: str) -> int | None:
        return None if value is None else table.place_of(value, flag)

    def named(role: Sequence[str], *taken: int | None) -> int | None:
        return next((i for i in table.named(role) if i not in taken and any(columns[i])), None)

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
        tag = _tag_place(table, contents, word)
    free = [i for i in range(len(columns)) if i not in (tag, sentence, document)]
    if word is None:
        not_words = table.named(field_names.NOT_WORDS)
        word = _word_place(columns, contents, [i for i in free if i not in not_words], tag)
    if tag is None and labelled:
        # Numeric tags are there. If not, reading it leads to a message with the line and the cell.
        tag = max(len(columns) - 1, word + 1)

    free = [i for i in free if i not in (word, tag)]
    before = [i for i in free if i < word]
    after = [i for i in free if i > word and tag is not None]
    numbering = [i for i in before if _has_runs(columns[i]) and not _holds_words(columns[i])]
    numbering += [i for i in after if _counts_sentences(columns[i])]
    if has_blank_lines:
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


def _tag_place(table: Table, contents: Sequence[Content], word: int | None) -> int | None:
    """The column of entity tags, and not of chunks, nested entities or predictions."""
    by_name = [place for place in table.named(field_names.TAG) if place != word]
    # "Tag" may also head the parts of speech, so the name alone is not enough.
    with_tags = [place for place in by_name if contents[place] > Content.CHUNKS]
    if len(with_tags) == 1:
        return with_tags[0]
    # Tags come first in a few corpora, but a first column of words like "O" is likelier.
    places = range(1 if any(contents[1:]) else 0, len(contents))
    best = max(contents[place] for place in places)
    if best <= Content.CHUNKS and (by_name or contents[-1] != Content.CHUNKS):
        return next(iter(by_name), None)
    first, *others = (place for place in places if contents[place] == best)
    for other in others:
        if not _takes_precedence(table.columns[first], table.columns[other]):
            raise LineError(
                f"columns {first + 1} and {other + 1} both hold tags, and the second looks like "
                "neither nested entities nor predictions for the first; choose with --tag_column"
            )
    return first


def _takes_precedence(first: Column, second: Column) -> bool:
    """Outer entities come before nested ones, and gold tags before predicted ones."""
    ours, theirs = _entities(first), _entities(second)
    our_words, their_words = (
        {word for span in spans for word in range(span.start, span.stop)}
        for spans in (ours, theirs)
    )
    if not theirs or may_predict(first, second):
        return True
    if our_words <= their_words:
        return False
    if {span.type for span in ours} & {span.type for span in theirs}:
        return True
    # Chunks of unfamiliar types would enclose the entities too, but they cover most words.
    is_dense = len(first) >= 50 and 2 * len(our_words) > len(first)
    return their_words < our_words and not is_dense


def _entities(column: Column) -> set[Span]:
    return set(spans_of([standard_tag(cell) or cell or "O" for cell in column]))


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
