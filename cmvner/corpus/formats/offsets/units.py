"""From a tool's offsets to positions in a Python string.

No export says what its offsets count. A tool in a browser counts as JavaScript does, in UTF-16
units, but a script that writes the same form counts characters. They differ after most emoji.
"""

import re
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unicodedata import normalize

import regex

from cmvner.corpus.lines import shown
from cmvner.errors import InputError

BOM = "\ufeff"
# What one unit is. The second pattern matches twice at a character that UTF-16 writes as a pair.
_UNITS = {
    "characters": regex.compile(".", regex.DOTALL),
    "utf-16": re.compile("(?=[\U00010000-\U0010ffff])|.", re.DOTALL),
    "graphemes": regex.compile(r"\X"),
    "characters with CRLF as one": re.compile("\r\n|.", re.DOTALL),
}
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


class OffsetCounter:
    """Counts one file's offsets in the unit that was given, or that its entities bear out."""

    def __init__(self, unit: str | None) -> None:
        self._given = unit
        self._shown_by_earlier_texts: str | None = None

    def in_characters(
        self, text: str, mentions: Sequence[Mention], place: str, is_from_browser: bool
    ) -> tuple[str, list[Mention]]:
        """The unit that the offsets count, and the mentions with positions in `text`."""
        is_quoted = all(mention.quote for mention in mentions)
        if self._given or is_quoted:
            units = [self._given] if self._given else list(_UNITS)
        else:
            units = ["characters", "utf-16"][: 1 + is_from_browser]
        readings = _readings(text, mentions, units, may_skip_bom=is_quoted)
        fitting = ((unit, moved) for unit, moved in readings if not _first_fault(text, moved))
        if not (first := next(fitting, None)):
            raise self._refusal(text, mentions, place)
        if is_quoted or self._given or not _BEYOND_16_BITS.search(text):
            return first
        second = next(fitting, None)
        if second and second[1] == first[1]:
            return first
        self._shown_by_earlier_texts, moved = (
            self._likelier(text, dict([first, second]), place) if second else first
        )
        return self._shown_by_earlier_texts, moved

    def _likelier(
        self, text: str, readings: dict[str, list[Mention]], place: str
    ) -> tuple[str, list[Mention]]:
        """Counted in the wrong unit, entities begin and end inside words or on spaces."""
        ragged = {unit: _ragged_edges(text, moved) for unit, moved in readings.items()}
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
        readings = dict(_readings(text, mentions, list(_UNITS), may_skip_bom=False))
        moved = readings[self._given or "characters"]
        index = next(i for i, mention in enumerate(moved) if _first_fault(text, [mention]))
        start, end, kind, *_, own_place = mentions[index]
        cure = "correct the offsets, or restore the text that was annotated"
        for unit in ("graphemes", "utf-16", "characters"):
            if not _first_fault(text, readings[unit]):
                cure = f"if that is what the tool counts, give --offset_unit {unit}"
        return InputError(
            f"{own_place or place}: the offsets {start} to {end} of the {shown(kind)} entity "
            f"{_first_fault(text, moved)}; {cure}"
        )


def _readings(
    text: str, mentions: Sequence[Mention], units: Sequence[str], may_skip_bom: bool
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
    return None


def _covered(text: str, mention: Mention) -> str:
    return " ".join(text[start:end] for start, end in mention.parts)


def _bare(text: str) -> str:
    """Tools trim their quotes, and write a line break in them as a space or as \\n."""
    return "".join(normalize("NFC", text).replace("\\n", "").replace(BOM, "").split())


def _ragged_edges(text: str, mentions: Sequence[Mention]) -> int:
    def cuts_word(position: int) -> bool:
        return 0 < position < len(text) and text[position - 1 : position + 1].isalnum()

    return sum(
        cuts_word(start) + cuts_word(end) + text[start].isspace() + text[end - 1].isspace()
        for start, end, *_ in mentions
    )
