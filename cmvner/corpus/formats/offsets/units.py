"""From a tool's offsets to positions in a Python string.

No export says what its offsets count. A tool in a browser counts as JavaScript does, in UTF-16
units, but a script that writes the same form counts characters. They differ after most emoji.
"""

import math
import re
import string
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from unicodedata import normalize

import regex

from cmvner.corpus.cuts import MANY
from cmvner.corpus.formats.offsets.edges import (
    Edges,
    cut_edges,
    is_in_grapheme,
    is_torn,
    moved,
    odd_edges,
)
from cmvner.corpus.lines import shown
from cmvner.errors import InputError

BOM = "\ufeff"
# What one unit is. The second pattern matches twice at a character that UTF-16 writes as a pair.
_UNITS = {
    "characters": regex.compile(".", regex.DOTALL),
    "utf-16": re.compile("(?=[\U00010000-\U0010ffff])|.", re.DOTALL),
    "crlf-as-one": re.compile("\r\n|.", re.DOTALL),
    "graphemes": regex.compile(r"\X"),
}
# How far starts and ends are off where a script counts from 1, or includes the end, or the like.
_SHIFTS = ((0, 1), (-1, 0), (-1, -1), (1, 1), (-2, -2), (2, 2))
_DROP = "or give --shifted drop to leave out such texts"
_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")


class Mention(NamedTuple):
    start: int
    end: int
    type: str
    # The entity's text, where the tool repeats it.
    quote: str | None = None
    # Of an entity with gaps: where each gap starts and ends.
    gaps: tuple[int, ...] = ()
    # For messages, where it is more exact than the record's.
    place: str = ""

    @property
    def edges(self) -> tuple[int, ...]:
        return self.start, *self.gaps, self.end

    @property
    def parts(self) -> list[tuple[int, int]]:
        return list(zip(self.edges[::2], self.edges[1::2], strict=True))


class AnnotatedText(NamedTuple):
    text: str
    mentions: Sequence[Mention]
    place: str
    # Whether its offsets may be JavaScript's.
    is_from_browser: bool = False


class OffsetCounter:
    """Counts one file's offsets in the unit that was given, or that its entities bear out."""

    def __init__(self, unit: str | None, texts: Iterable[AnnotatedText]) -> None:
        self._given, self._texts = unit, texts
        self._shown_by_earlier_texts: str | None = None
        self._cures: dict[str, bool] = {}

    def unit_cure(self, text: str, mentions: Sequence[Mention], odd: float = math.inf) -> str:
        """Names a unit that mends this text, but only if the whole file is read with it."""
        counts = {unit: odd_edges(text, _pairs(read)) for unit, read in _fitting(text, mentions)}
        best = min(counts, key=counts.__getitem__, default=None)
        if not best or best == self._given or 2 * counts[best] >= odd or not self._is_cure(best):
            return ""
        return f"give --offset_unit {best} if that is what the tool counts, or "

    def _is_cure(self, unit: str) -> bool:
        if unit not in self._cures:
            self._cures[unit] = False
            check = ShiftCheck(None, counter := OffsetCounter(unit, ()))
            with suppress(InputError):
                for each in self._texts:
                    check.weigh(each, counter.in_characters(*each)[1])
                check.finish()
                self._cures[unit] = True
        return self._cures[unit]

    def in_characters(
        self, text: str, mentions: Sequence[Mention], place: str, is_from_browser: bool
    ) -> tuple[str, list[Mention]]:
        """The unit that the offsets count, and the mentions with positions in `text`."""
        is_quoted = all(mention.quote for mention in mentions)
        if self._given or is_quoted:
            units = [self._given] if self._given else list(_UNITS)
        else:
            units = ["characters", "utf-16"][: 1 + is_from_browser]
        fitting = _fitting(text, mentions, units, may_skip_bom=is_quoted)
        if not (first := next(fitting, None)):
            raise self._refusal(text, mentions, place)
        if is_quoted or self._given or not _BEYOND_16_BITS.search(text):
            return first
        second = next(fitting, None)
        if second and second[1] == first[1]:
            return first
        self._shown_by_earlier_texts, read = (
            self._likelier(text, dict([first, second]), place) if second else first
        )
        return self._shown_by_earlier_texts, read

    def _likelier(
        self, text: str, readings: dict[str, list[Mention]], place: str
    ) -> tuple[str, list[Mention]]:
        """Counted in the wrong unit, entities begin and end inside words or on spaces."""
        ragged = {unit: odd_edges(text, _pairs(read)) for unit, read in readings.items()}
        # A small difference is chance, above all in a script without spaces.
        is_tie = 3 * min(ragged.values()) >= max(ragged.values())
        unit = self._shown_by_earlier_texts if is_tie else min(ragged, key=ragged.__getitem__)
        if unit is None:
            one, other = next((a, b) for a, b in zip(*readings.values(), strict=True) if a != b)
            raise InputError(
                f"{place}: after an emoji or a rare letter, an entity could be "
                f"{shown(_covered(text, one))} or {shown(_covered(text, other))}; give "
                "--offset_unit characters for the first, or --offset_unit utf-16 for the second"
            )
        return unit, readings[unit]

    def _refusal(self, text: str, mentions: Sequence[Mention], place: str) -> InputError:
        [(_, read)] = _readings(text, mentions, [self._given or "characters"], may_skip_bom=False)
        index = next(i for i, mention in enumerate(read) if _first_fault(text, [mention]))
        start, end, kind, *_, own_place = mentions[index]
        cure = "correct the offsets, or restore the text that was annotated"
        if not _first_fault(text, [whole := _widened(text, read[index])]):
            cure = f"make the entity cover whole letters, as {shown(_covered(text, whole))} does"
        return InputError(
            f"{own_place or place}: the offsets {start} to {end} of the {shown(kind)} entity "
            f"{_first_fault(text, read)}; {self.unit_cure(text, mentions)}{cure}; {_DROP}"
        )


class ShiftCheck:
    """Refuses a file whose entities would fit their words far better if they were moved.

    One such edge may be a short ending, as in Israel|i, and so may several in a file that often
    leaves out endings.
    """

    def __init__(self, choice: str | None, counter: OffsetCounter) -> None:
        self._choice, self._counter = choice, counter
        # The texts that a shift would mend, each with its number of odd edges and an example.
        self._suspects: list[tuple[AnnotatedText, int, tuple[int, int]]] = []
        self._entities = self._other_cuts = self._odd = self._ends_in_spaces = 0
        self._ends_in_marks: list[tuple[str, str]] = []
        self._mended: Counter[object] = Counter()

    def weigh(self, given: AnnotatedText, read: list[Mention]) -> None:
        """`read` are the text's mentions in characters. A quote vouches for its offsets."""
        if self._choice == "keep":
            return
        text, entities = given.text, _pairs([mention for mention in read if not mention.quote])
        self._entities += len(entities)
        for start, end in entities:
            self._ends_in_spaces += text[end - 1].isspace()
            if text[end - 1] in string.punctuation:
                self._ends_in_marks.append((given.place, text[start:end]))
        if not (cuts := cut_edges(text, entities)):
            self._mended.subtract(dict.fromkeys(_SHIFTS, len(entities)))
            return
        # One entity fits some distant word by chance, and several do not.
        shifts = [*_SHIFTS, *((by, by) for by in range(-20, 21) if cuts > 2)]
        others: dict[object, Edges] = {by: moved(text, entities, *by) for by in shifts}
        others |= {unit: _pairs(other) for unit, other in _fitting(text, given.mentions)}
        odd, after = odd_edges(text, entities), {k: odd_edges(text, v) for k, v in others.items()}
        self._odd += odd
        self._mended.update({how: odd - left for how, left in after.items()})
        torn = [entity for entity in entities if is_torn(text, *entity)]
        if not torn and 4 * min(after.values()) >= odd:
            self._other_cuts += cuts
            return
        example = next(entity for entity in torn + entities if cut_edges(text, [entity]))
        if torn or self._choice:
            raise self._refusal(given, odd, example)
        self._suspects.append((given, odd, example))

    def finish(self) -> None:
        spaces, marks = self._ends_in_spaces, self._ends_in_marks
        # Spaces alone do no harm, and marks alone may be those of "Inc." and "U.S.".
        if spaces and marks and spaces + len(marks) >= max(10, 0.9 * self._entities):
            raise InputError(
                f"{marks[0][0]}: the entity {shown(marks[0][1])}, like nearly all in the file, "
                "ends in a space or in punctuation; if that is right, give --shifted keep; if not, "
                "subtract 1 from every end"
            )
        if self._other_cuts > MANY * self._entities and 2 * max(self._mended.values()) <= self._odd:
            return
        are_many = len(self._suspects) >= max(3, self._entities / 10)
        for given, odd, example in self._suspects:
            if odd > 1 or are_many:
                raise self._refusal(given, odd, example)

    def _refusal(self, given: AnnotatedText, odd: int, entity: tuple[int, int]) -> InputError:
        (text, mentions, place, _), (start, end) = given, entity
        return InputError(
            f"{place}: the entity {shown(text[start:end])} in "
            f"{shown(text[max(0, start - 8) : end + 8])} looks shifted; if the offsets are right, "
            f"give --shifted keep; if not, {self._counter.unit_cure(text, mentions, odd)}correct "
            f"them, {_DROP}"
        )


def _fitting(
    text: str,
    mentions: Sequence[Mention],
    units: Iterable[str] = _UNITS,
    may_skip_bom: bool = False,
) -> Iterator[tuple[str, list[Mention]]]:
    readings = _readings(text, mentions, units, may_skip_bom)
    return ((unit, read) for unit, read in readings if not _first_fault(text, read))


def _readings(
    text: str, mentions: Sequence[Mention], units: Iterable[str], may_skip_bom: bool
) -> Iterator[tuple[str, list[Mention]]]:
    for unit in units:
        for skipped in (0, 1) if may_skip_bom and text.startswith(BOM) else (0,):
            positions: Sequence[int] = range(skipped, len(text) + 1)
            if unit != "characters":
                starts = (found.start() for found in _UNITS[unit].finditer(text, skipped))
                positions = array("l", starts) + array("l", [len(text)])
            yield unit, [_moved(mention, positions) for mention in mentions]


def _moved(mention: Mention, positions: Sequence[int]) -> Mention:
    """An offset outside the text becomes -1."""
    start, *gaps, end = (positions[i] if 0 <= i < len(positions) else -1 for i in mention.edges)
    return mention._replace(start=start, end=end, gaps=tuple(gaps))


def _first_fault(text: str, mentions: Sequence[Mention]) -> str | None:
    for mention in mentions:
        if -1 in mention.edges:
            return f"lie outside the text, which has {len(text):,} characters"
        if any(start >= end for start, end in mention.parts):
            return "cover nothing"
        if mention.quote and _bare(mention.quote) != _bare(_covered(text, mention)):
            return f"cover {shown(_covered(text, mention))}, not {shown(mention.quote)}"
        if not text.isascii() and any(is_in_grapheme(text, edge) for edge in mention.edges):
            return f"cover {shown(_covered(text, mention))}, and so cut a letter or an emoji in two"
    return None


def _widened(text: str, mention: Mention) -> Mention:
    start, end = mention.start, mention.end
    while 0 < start < end and is_in_grapheme(text, start):
        start -= 1
    while 0 <= start < end and is_in_grapheme(text, end):
        end += 1
    return mention._replace(start=start, end=end)


def _covered(text: str, mention: Mention) -> str:
    return " ".join(text[start:end] for start, end in mention.parts)


def _bare(text: str) -> str:
    """Tools trim their quotes, and write a line break in them as a space or as \\n."""
    return "".join(normalize("NFC", text).replace("\\n", "").replace(BOM, "").split())


def _pairs(mentions: Sequence[Mention]) -> list[tuple[int, int]]:
    return [(mention.start, mention.end) for mention in mentions]
