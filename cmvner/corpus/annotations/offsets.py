"""From a tool's offsets to positions in a Python string.

No export says what its offsets count. A tool in a browser counts as JavaScript does, in UTF-16
units, but a script that writes the same form counts characters. They differ after most emoji.
"""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from unicodedata import normalize

import regex

from cmvner.corpus.annotations.shifts import DROP, OffsetError, ShiftCheck, odd_edges
from cmvner.corpus.annotations.texts import AnnotatedText, Mention
from cmvner.corpus.lines import shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.errors import InputError

BOM = "\ufeff"
# What one unit is. The second pattern matches twice at a character that UTF-16 writes as a pair.
_UNITS = {
    "characters": regex.compile(".", regex.DOTALL),
    "utf-16": re.compile("(?=[\U00010000-\U0010ffff])|.", re.DOTALL),
    "crlf-as-one": re.compile("\r\n|.", re.DOTALL),
    "graphemes": regex.compile(r"\X"),
}
_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")
# Persian puts a non-joiner before an ending, and Unicode counts it with the last letter.
_GRAPHEME = regex.compile(r"(?!\s|.\u200c)\X")


def in_characters(
    texts: list[AnnotatedText], options: ReadOptions, counts: Counter[str]
) -> list[AnnotatedText]:
    """A refusal names another unit only after trying that the whole file can be read with it."""
    try:
        return list(_checked(texts, options, counts))
    except OffsetError as error:
        odd = {unit: odd_edges(error.text.text, read) for unit, read in _fitting(error.text)}
        best, hint = min(odd, key=odd.__getitem__, default=None), ""
        if best and best != options.offset_unit and 2 * odd[best] < error.odd:
            with suppress(InputError):
                list(_checked(texts, ReadOptions(offset_unit=best), Counter()))
                hint = f"give --offset_unit {best} if that is what the tool counts, or "
        raise InputError(f"{error.cause} {hint}{error.cure}") from None


def _checked(
    texts: list[AnnotatedText], options: ReadOptions, counts: Counter[str]
) -> Iterator[AnnotatedText]:
    units, check = _UnitChooser(options.offset_unit), ShiftCheck(options.shifted == "drop")
    for given in texts:
        try:
            unit, mentions = units.read(given)
            if options.shifted != "keep":
                check.add(given, mentions, _fitting(given))
        except InputError:
            if options.shifted != "drop":
                raise
            counts["texts with shifted offsets left out"] += 1
            continue
        counts[f"texts with offsets in {unit}"] += unit != "characters"
        yield given._replace(mentions=mentions)
    check.finish()


class _UnitChooser:
    """Takes the unit of the flag, or else the one that a text's quotes or words bear out."""

    def __init__(self, flag: str | None) -> None:
        self._flag = flag
        self._earlier: str | None = None  # the unit of the last text whose emoji showed one

    def read(self, given: AnnotatedText) -> tuple[str, list[Mention]]:
        is_quoted = all(mention.quote for mention in given.mentions)
        if self._flag or is_quoted:
            units = [self._flag] if self._flag else list(_UNITS)
        else:
            units = ["characters", "utf-16"] if given.is_from_browser else ["characters"]
        fitting = _fitting(given, units, may_skip_bom=is_quoted)
        if not (first := next(fitting, None)):
            raise _refusal(given, units[0])
        if self._flag or is_quoted or not _BEYOND_16_BITS.search(given.text):
            return first
        readings = dict([first, *fitting])
        if readings.get("characters") == readings.get("utf-16"):
            return first
        self._earlier = self._likelier(given, readings) if len(readings) > 1 else first[0]
        return self._earlier, readings[self._earlier]

    def _likelier(self, given: AnnotatedText, readings: dict[str, list[Mention]]) -> str:
        """Counted in the wrong unit, entities begin and end inside words or on spaces."""
        odd = {unit: odd_edges(given.text, read) for unit, read in readings.items()}
        # A small difference is chance, above all in a script without spaces.
        if 3 * min(odd.values()) < max(odd.values()):
            return min(odd, key=odd.__getitem__)
        if self._earlier:
            return self._earlier
        pair = next((a, b) for a, b in zip(*readings.values(), strict=True) if a != b)
        choices = " or ".join(shown(_covered(given.text, mention)) for mention in pair)
        raise InputError(
            f"{given.place}: after an emoji or a rare letter, an entity could be {choices}; give "
            "--offset_unit characters for the first, or --offset_unit utf-16 for the second"
        )


def _fitting(
    given: AnnotatedText, units: Iterable[str] = _UNITS, may_skip_bom: bool = False
) -> Iterator[tuple[str, list[Mention]]]:
    """Each unit in which no entity has a fault, with the entities' positions in that unit."""
    for unit in units:
        for skipped in (0, 1) if may_skip_bom and given.text.startswith(BOM) else (0,):
            read = _counted(given, unit, skipped)
            if not any(_fault(given.text, mention) for mention in read):
                yield unit, read


def _counted(given: AnnotatedText, unit: str, skipped: int = 0) -> list[Mention]:
    """An offset outside the text becomes -1."""
    positions: Sequence[int] = range(skipped, len(given.text) + 1)
    if unit != "characters":
        starts = (found.start() for found in _UNITS[unit].finditer(given.text, skipped))
        positions = array("l", starts) + array("l", [len(given.text)])
    read = []
    for mention in given.mentions:
        start, *gaps, end = (positions[i] if 0 <= i < len(positions) else -1 for i in mention.edges)
        read.append(mention._replace(start=start, end=end, gaps=tuple(gaps)))
    return read


def _fault(text: str, mention: Mention) -> str | None:
    if -1 in mention.edges:
        return f"lie outside the text, which has {len(text):,} characters"
    if any(start >= end for start, end in mention.parts):
        return "cover nothing"
    if mention.quote and _bare(mention.quote) != _bare(_covered(text, mention)):
        return f"cover {shown(_covered(text, mention))}, not {shown(mention.quote)}"
    if not text.isascii() and any(_is_in_grapheme(text, edge) for edge in mention.edges):
        return f"cover {shown(_covered(text, mention))}, and so cut a letter or an emoji in two"
    return None


def _refusal(given: AnnotatedText, unit: str) -> OffsetError:
    text, pairs = given.text, zip(given.mentions, _counted(given, unit), strict=True)
    written, read = next(pair for pair in pairs if _fault(text, pair[1]))
    cause = (
        f"{written.place or given.place}: the offsets {written.start} to {written.end} of the "
        f"{shown(written.type)} entity {_fault(text, read)};"
    )
    cure = "correct the offsets, or restore the text that was annotated"
    return OffsetError(given, cause, f"{cure}; {DROP}", odd=len(given.mentions))


def _is_in_grapheme(text: str, edge: int) -> bool:
    return bool(edge and (letter := _GRAPHEME.match(text, edge - 1)) and letter.end() > edge)


def _covered(text: str, mention: Mention) -> str:
    return " ".join(text[start:end] for start, end in mention.parts)


def _bare(text: str) -> str:
    """Tools trim their quotes, and write a line break in them as a space or as \\n."""
    return "".join(normalize("NFC", text).replace("\\n", "").replace(BOM, "").split())
