"""Signs that an export which can be read does not mean what it says."""

from collections.abc import Iterator, Sequence

import regex

from cmvner.corpus.formats.offsets.units import Mention
from cmvner.corpus.lines import shown
from cmvner.corpus.schemes import standard_tag

# Only letters with case count. Other scripts have no spaces, or join particles to their names.
_INSIDE_WORD = regex.compile(r"(?<=\p{LC})\p{Ll}|(?<=\p{Lu})\p{Lu}")
# An entity may leave out an ending, as in Oslo|ssa. Of single letters, the genitives are common.
_LAST_LETTER = regex.compile(r"(?![ns])\p{LC}\b")


class Doubts:
    """Looks at each text of an export, and at the end says what is probably wrong."""

    def __init__(self, labels_are_tags: bool) -> None:
        self._labels_are_tags = labels_are_tags
        self._entities = self._shifted = 0
        self._first_shifted = self._first_tag = ""

    def weigh(self, text: str, mentions: Sequence[Mention], place: str) -> None:
        self._entities += len(mentions)
        for start, end, kind, quote, *_ in mentions:
            if not quote and _looks_shifted(text, start, end):
                self._shifted += 1
                self._first_shifted = self._first_shifted or f"{place}: {shown(text[start:end])}"
            if (standard_tag(kind) or "").startswith(("O", "B-", "I-")):
                self._first_tag = self._first_tag or f"{place}: the label {shown(kind)}"

    def warnings(self) -> Iterator[str]:
        if 3 * self._shifted > self._entities:
            yield (
                f"{self._first_shifted} cuts a word, as do {self._shifted:,} of the "
                f"{self._entities:,} entities; if the offsets are shifted, correct them to count "
                "from 0, with CRLF as two characters, and to end after the last character"
            )
        if self._first_tag and not self._labels_are_tags:
            yield (
                f"{self._first_tag} is read as an entity type; if the labels are tags, give "
                "--tag_scheme iob2"
            )


def _looks_shifted(text: str, start: int, end: int) -> bool:
    if _INSIDE_WORD.match(text, start):
        return True
    is_odd = text[start].isspace() or _LAST_LETTER.match(text, end)
    return bool(is_odd and _INSIDE_WORD.match(text, end))
