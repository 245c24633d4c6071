"""Which column of a prediction file holds what, worked out from its first lines.

The predicted tag is the last column, or the last but a number. The gold tag, if there is one,
stands just before it.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from cmvner.corpus.schemes import standard_tag
from cmvner.errors import InputError

_TAG = re.compile(r"O|[BIESLUM](-.*)?")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
# Not \s, which would split a word at a no-break space.
_SPACES = re.compile(r"[ \t]+")
_TAB = re.compile(r"\t")


@dataclass(frozen=True)
class Dialect:
    """What conlleval's options say about a file. The defaults leave all to be worked out."""

    delimiter: str | None = None
    boundary: str = "-X-"
    outside: str = "O"
    raw: bool = False
    # The last two tag columns are gold and predicted whatever they look like; words are optional.
    gold_required: bool = False

    def tag_in(self, field: str) -> str | None:
        """The tag that a field stands for, or None if it is no tag."""
        field = field.strip(" ")
        if field in ("O", self.outside):
            return "O"
        if self.raw:
            return f"B-{field}" if field else None
        if not _TAG.fullmatch(field):
            # The other spellings that a corpus may have, such as B_PER.
            return standard_tag(field)
        # A bare B or I has the empty type.
        return field if "-" in field else f"{field}-"


@dataclass(frozen=True)
class Layout:
    """Column numbers count from 0."""

    delimiter: re.Pattern[str]
    width: int
    word: int
    gold: int | None
    predicted: int
    confidence: int | None

    @property
    def first_tag(self) -> int:
        return self.predicted if self.gold is None else self.gold

    @property
    def separator(self) -> str:
        """What to write between the columns of a file like this one."""
        return " " if self.delimiter is _SPACES else "\t"

    def split(self, line: str) -> list[str]:
        return _split(line, self.delimiter)


def is_number(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field.strip(" ")))


def find_layout(lines: Sequence[str], dialect: Dialect) -> Layout:
    """The layout of most of these lines, so that a faulty line is the one that gets the blame."""
    if dialect.delimiter is not None:
        return _layout_with(_given_delimiter(dialect.delimiter, lines), lines, dialect)
    by_spaces = _layout_with(_SPACES, lines, dialect)
    if not _mostly(lambda line: "\t" in line, lines):
        return by_spaces
    # `paste` adds a tab and a prediction to space-separated lines. Otherwise, where there are
    # tabs, a space is part of its word.
    is_pasted = all(len(by_spaces.split(line)) == by_spaces.width for line in lines) and any(
        dialect.tag_in(part) and not dialect.raw
        for field in _split(lines[0], _TAB)
        for part in field.split()[1:]
    )
    return by_spaces if is_pasted else _layout_with(_TAB, lines, dialect)


def _given_delimiter(delimiter: str, lines: Sequence[str]) -> re.Pattern[str]:
    """The text itself, or failing that a pattern: users of the Perl script write -d '\\t'."""
    if not delimiter:
        raise InputError("the delimiter is empty; give -d a character")
    if len(delimiter) == 1 or any(delimiter in line for line in lines):
        return re.compile(re.escape(delimiter))
    try:
        return re.compile(delimiter)
    except re.error as error:
        raise InputError(
            f'"{delimiter}" is not in the file and is no pattern either ({error}); check -d'
        ) from error


def _layout_with(delimiter: re.Pattern[str], lines: Sequence[str], dialect: Dialect) -> Layout:
    rows = [_split(line, delimiter) for line in lines]
    [(width, _)] = Counter(map(len, rows)).most_common(1)
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    has_confidence = width > 2 and _holds_confidences(columns[-1], dialect)
    predicted = width - 2 if has_confidence else width - 1
    has_gold = dialect.gold_required or (
        predicted > 1 and _holds_gold(columns[predicted - 1], columns[predicted], dialect)
    )
    word = 1 if predicted - has_gold > 1 and _counts_words(columns[0]) else 0
    gold = predicted - 1 if has_gold else None
    return Layout(delimiter, width, word, gold, predicted, width - 1 if has_confidence else None)


def _split(line: str, delimiter: re.Pattern[str]) -> list[str]:
    return delimiter.split(line.lstrip(" \t") if delimiter is _SPACES else line)


def _mostly(test: Callable[[str], object], fields: Sequence[str]) -> bool:
    return 2 * sum(bool(test(field)) for field in fields) >= len(fields)


def _holds_confidences(column: Sequence[str], dialect: Dialect) -> bool:
    if dialect.raw:
        # Raw tags may be whole numbers.
        return all(map(is_number, column)) and any("." in field for field in column)
    return _mostly(is_number, column) and not any(map(dialect.tag_in, column))


def _counts_words(column: Sequence[str]) -> bool:
    """Whether this is an index, which goes up by one or starts again."""
    if len(column) < 2 or not all(re.fullmatch(r"[0-9]{1,9}", field) for field in column):
        return False
    return all(b in (0, 1, a + 1) for a, b in pairwise(map(int, column)))


def _holds_gold(column: Sequence[str], predicted: Sequence[str], dialect: Dialect) -> bool:
    def has_noun_phrases(fields: Sequence[str]) -> bool:
        return any(field[1:] == "-NP" for field in fields)

    # In CoNLL-2003's layout without its gold column, the chunk tags come before the prediction.
    if has_noun_phrases(column) and not has_noun_phrases(predicted):
        return False
    # Gold tags with a zero for the O are to be refused, not overlooked.
    return any(map(dialect.tag_in, column)) and _mostly(
        lambda field: field == "0" or dialect.tag_in(field), column
    )
