"""Which column holds what: from the flags, else from the header, else from the cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cmvner.corpus import field_names
from cmvner.corpus.columns.tag_column import Column, Content, choose_tag_column, content_of
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import LineError, shown

# 12, the 3-4 and 8.1 of CoNLL-U, s12, "Sentence: 12"
_IDENTIFIER = re.compile(r"(?:[^\W\d]+[-:# ]*)?\d+(?:[-._:]\w*\d)*")


@dataclass(frozen=True)
class Roles:
    """Places of columns, from 0."""

    word: int
    tag: int | None
    # Columns that look like tags and were passed over.
    other_tags: tuple[int, ...]
    # Numbers the words, through the file or afresh in each sentence.
    index: int | None
    # A new value in any of these begins a sentence.
    sentence: tuple[int, ...]
    # Whether a flag or the header says so, which makes blank lines meaningless.
    is_sentence_named: bool
    document: int | None


def assign_roles(columns: Sequence[Column], header: Sequence[str], options: ReadOptions) -> Roles:
    def given(value: str | None, flag: str) -> int | None:
        return None if value is None else _place_of(value, flag, header, len(columns))

    def named(role: Sequence[str], *taken: int | None) -> int | None:
        return next((i for i in field_names.named(header, role) if i not in taken), None)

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

    contents = [
        Content.OTHER if place in (word, sentence, document) else content_of(column)
        for place, column in enumerate(columns)
    ]
    if tag is None and len(columns) > 1:
        tag = _tag_place(columns, contents, header, word)
    free = [i for i in range(len(columns)) if i not in (tag, sentence, document)]
    if word is None:
        word = _word_place(columns, contents, free)

    free = [i for i in free if i != word]
    return Roles(
        word=word,
        tag=tag,
        other_tags=tuple(i for i in free if contents[i]),
        index=next((i for i in reversed(free) if i < word and _counts_words(columns[i])), None),
        sentence=(
            tuple(i for i in free if _numbers_sentences(columns[i], is_before_word=i < word))
            if sentence is None
            else (sentence,)
        ),
        is_sentence_named=sentence is not None,
        document=document,
    )


def _place_of(value: str, flag: str, header: Sequence[str], width: int) -> int:
    names = [name.lower() for name in header]
    if value.lower() in names:
        return names.index(value.lower())
    if re.fullmatch("-?[0-9]{1,9}", value) and 1 <= abs(number := int(value)) <= width:
        return number - 1 if number > 0 else width + number
    choices = f", or one of {', '.join(map(shown, header))}" if header else ""
    raise LineError(f"has no column {value}; give {flag} a number from 1 to {width}{choices}")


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


def _word_place(columns: Sequence[Column], contents: Sequence[Content], free: list[int]) -> int:
    filled = [place for place in free if any(columns[place])]
    if not filled:
        raise LineError("found no column of words; check --separator, or give --word_column")
    first = filled[0]
    for place in filled:
        if _holds_words(columns[place]) and (place == first or not contents[place]):
            return place
    return next((place for place in filled if not _counts_words(columns[place])), first)


def _holds_words(column: Column) -> bool:
    cells = [cell for cell in column if cell]
    identifiers = sum(bool(_IDENTIFIER.fullmatch(cell[:100])) for cell in cells)
    is_repetitive = len(column) > 4 and _repeats(column) > 0.6 * len(column)
    return identifiers < 0.9 * len(cells) and not is_repetitive


def _counts_words(column: Column) -> bool:
    numbers = [int(cell) for cell in column if cell.isdecimal() and len(cell) < 10]
    steps = sum(b == a + 1 or b <= 1 for a, b in pairwise(numbers))
    rises = sum(b == a + 1 for a, b in pairwise(numbers))
    return (
        len(numbers) >= 0.8 * len(column)
        and steps >= 0.8 * (len(numbers) - 1)
        and rises >= _repeats(column)
        and not any(a == b > 1 for a, b in pairwise(numbers))
    )


def _numbers_sentences(column: Column, is_before_word: bool) -> bool:
    """Whether values come in runs, filled in on every row or only on the first."""
    cells = [cell for cell in column if cell]
    if not (column[0] and _repeats(column)) or _counts_words(column):
        return False
    if is_before_word:
        return not _holds_words(column)
    # After the word stand features, so only a plain count from 0 or 1 will do.
    values = list(dict.fromkeys(cells))
    counts = ([str(n + start) for n in range(len(values))] for start in (0, 1))
    return len(values) > 1 and values in counts and len(cells) - _repeats(cells) == len(values)


def _repeats(column: Column) -> int:
    return sum(cell == previous or not cell for previous, cell in pairwise(column))
