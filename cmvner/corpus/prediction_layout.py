"""Which column of a prediction file holds what.

Unless the header names them, the predicted tag is the last column, or the last but a number, and
the gold tag, if there is one, stands just before it.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cmvner.corpus import field_names
from cmvner.corpus.formats.columns.layout import Layout
from cmvner.corpus.formats.columns.roles import ColumnRoles, assign_roles
from cmvner.corpus.formats.columns.tag_column import Column, Content, content_of
from cmvner.corpus.lines import LineError
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.schemes import standard_tag

_TAG = re.compile(r"O|[BIESLUM](-.*)?")
# Spreadsheets in many languages write a decimal comma.
NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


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


class Places(NamedTuple):
    """The columns of the results, from 0."""

    gold: int | None
    predicted: int
    confidence: int | None


def result_places(layout: Layout, dialect: Dialect) -> Places:
    def named(role: Sequence[str], default: int | None = None) -> int | None:
        return next(iter(field_names.named(layout.header, role)), default)

    columns, last = layout.columns, layout.width - 1
    is_numeric = last > 1 and _holds_confidences(columns[last], dialect)
    confidence = named(field_names.CONFIDENCE, last if is_numeric else None)
    gold, predicted = named(field_names.GOLD), named(field_names.PREDICTED)
    free = [place for place in range(layout.width) if place not in (confidence, gold, predicted)]
    if predicted is None:
        predicted = free.pop() if free else last
    if gold is None and free:
        has_gold = len(free) > 1 and _holds_gold(columns[free[-1]], columns[predicted], dialect)
        gold = free[-1] if has_gold or dialect.gold_required else None
    return Places(gold, predicted, confidence)


def word_roles(layout: Layout, results: Places) -> ColumnRoles:
    """The words and their numbering, found among the other columns as in a corpus."""
    others = [[""] * len(c) if i in results else c for i, c in enumerate(layout.columns)]
    options = ReadOptions(tag_column=str(results.predicted + 1))
    try:
        roles = assign_roles(replace(layout, columns=others), options, labelled=True)
    except LineError:
        # Tags can be scored without their words.
        sentence = field_names.named(layout.header, field_names.SENTENCE)
        return ColumnRoles(word=0, tag=results.predicted, sentence=tuple(sentence))
    # As for the Perl script, a file's blank lines are its breaks, whatever its numbers suggest.
    if layout.has_blank_lines and not roles.is_sentence_named:
        return ColumnRoles(roles.word, roles.tag)
    return roles


def _mostly(test: Callable[[str], object], fields: Column) -> bool:
    return 2 * sum(bool(test(field)) for field in fields) >= len(fields)


def _holds_confidences(column: Column, dialect: Dialect) -> bool:
    if dialect.raw:
        # Raw tags may be whole numbers.
        return all(map(NUMBER.fullmatch, column)) and any("." in field for field in column)
    return _mostly(NUMBER.fullmatch, column) and not any(map(dialect.tag_in, column))


def _holds_gold(column: Column, predicted: Column, dialect: Dialect) -> bool:
    # In CoNLL-2003's layout without its gold column, the chunk tags come before the prediction.
    if content_of(column) == Content.CHUNKS:
        return content_of(predicted) == Content.CHUNKS
    # Gold tags with a zero for the O are to be refused, not overlooked.
    return content_of(column) == Content.BARE_TYPES or (
        any(map(dialect.tag_in, column))
        and _mostly(lambda field: field == "0" or dialect.tag_in(field), column)
    )
