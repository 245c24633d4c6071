"""Signs that offsets are shifted. An entity that only leaves out a prefix or an ending shows none.

An edge is *cut* if it lies inside a word, and *odd* if it is cut or takes in a space or a stop.
"""

import string
from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from cmvner.corpus.annotations.texts import AnnotatedText, Mention
from cmvner.corpus.cuts import MANY
from cmvner.corpus.lines import shown
from cmvner.errors import InputError

DROP = "or give --shifted drop to leave out such texts"
# How far starts and ends are off where a script counts from 1, or includes the end, or the like.
_SHIFTS = ((0, 1), (-1, 0), (-1, -1), (1, 1), (-2, -2), (2, 2))

# Chinese, Japanese and Thai have no spaces that would show where their words end.
_LETTER = r"[\p{L}--[\p{Line_Break=SA}\p{Han}\p{Hiragana}\p{Katakana}\p{Common}]]"
# A capital may begin a name inside a word, as in #visitOslo and Zulu's UZuma.
_CAPITAL = r"(?<=\p{Ll})\p{Lu}|\p{Lu}\p{Ll}"
_IN_WORD = rf"(?:(?<={_LETTER}\p{{M}}*)(?!{_CAPITAL}){_LETTER}|(?<=\d)\d|\p{{M}})"
_AFTER_THAI_LETTER = r"(?<=(?<!\S)\p{Thai})\p{Thai}"  # One letter is no word, even there.
# Some affixes are so short that leaving them out looks like an error of one: the prefixes of
# Hebrew and Arabic, genitives, and Korean particles.
_PREFIX = r"\b(?:[ובכלמהשوفبكل]\p{M}*|ال){1,4}"
_ENDING = r"(?:[ns]|[은는이가을를의에엔서선로으와과도만나랑부터까지한테게께보다처럼씨님들]+)\b"
_CUT_START = regex.compile(rf"(?V1){_IN_WORD}(?<!{_PREFIX}.)|{_AFTER_THAI_LETTER}|[。，、；]")
_CUT_END = regex.compile(rf"(?V1)(?!{_ENDING}){_IN_WORD}|(?<=[。，、；])")
_LOOSE = regex.compile(r"(?![。，、；])[\s\p{Terminal_Punctuation}\p{Quotation_Mark}]")
_AFTER_CAPITAL = regex.compile(r"(?<=(?<![\w'’])\p{Lu}\p{M}*)\p{Ll}")


class OffsetError(InputError):
    """A text whose offsets may be right in another unit. `odd` is its number of odd edges."""

    def __init__(self, text: AnnotatedText, cause: str, cure: str, odd: int) -> None:
        super().__init__(f"{cause} {cure}")
        self.text, self.cause, self.cure, self.odd = text, cause, cure, odd


class ShiftCheck:
    """Refuses a file whose entities would fit their words far better if they were moved.

    One such edge may be a short ending, as in Israel|i, and so may several in a file that often
    leaves out endings. So most suspects wait for the file's end, unless the check `is_strict`.
    """

    def __init__(self, is_strict: bool) -> None:
        self._is_strict = is_strict
        self._suspects: list[OffsetError] = []
        self._entities = self._odd = self._cuts_at_affixes = self._ends_in_spaces = 0
        self._ends_in_marks: list[str] = []
        # How many odd edges each shift or unit would mend in the whole file.
        self._mended: Counter[object] = Counter()

    def add(
        self,
        given: AnnotatedText,
        mentions: Sequence[Mention],
        by_unit: Iterable[tuple[str, Sequence[Mention]]],
    ) -> None:
        """`mentions` are as they were read, and `by_unit` as each unit would have them."""
        # A quote vouches for its offsets.
        text, entities = given.text, [mention for mention in mentions if not mention.quote]
        self._entities += len(entities)
        for start, end, *_ in entities:
            self._ends_in_spaces += text[end - 1].isspace()
            if text[end - 1] in string.punctuation:
                self._ends_in_marks.append(f"{given.place}: the entity {shown(text[start:end])}")
        if not (cuts := _cut_edges(text, entities)):
            self._mended.subtract(dict.fromkeys(_SHIFTS, len(entities)))
            return
        # One entity fits some distant word by chance, and several do not.
        shifts = [*_SHIFTS, *((by, by) for by in range(-20, 21) if cuts > 2)]
        others = [*((by, _shifted(text, entities, *by)) for by in shifts), *by_unit]
        odd, left = odd_edges(text, entities), {how: odd_edges(text, new) for how, new in others}
        self._odd += odd
        self._mended.update({how: odd - count for how, count in left.items()})
        if torn := next((entity for entity in entities if _is_torn(text, entity)), None):
            raise _refusal(given, torn, odd)
        if 4 * min(left.values()) >= odd:
            self._cuts_at_affixes += cuts
            return
        example = next(entity for entity in entities if _cut_edges(text, [entity]))
        self._suspects.append(_refusal(given, example, odd))
        if self._is_strict:
            raise self._suspects.pop()

    def finish(self) -> None:
        spaces, marks = self._ends_in_spaces, self._ends_in_marks
        # Spaces alone do no harm, and marks alone may be those of "Inc." and "U.S.".
        if spaces and marks and spaces + len(marks) >= max(10, 0.9 * self._entities):
            raise InputError(
                f"{marks[0]}, like nearly all in the file, ends in a space or in punctuation; if "
                "that is right, give --shifted keep; if not, subtract 1 from every end"
            )
        leaves_out_affixes = self._cuts_at_affixes > MANY * self._entities
        if leaves_out_affixes and 2 * max(self._mended.values()) <= self._odd:
            return
        are_many = len(self._suspects) >= max(3, self._entities / 10)
        for suspect in self._suspects:
            if suspect.odd > 1 or are_many:
                raise suspect


def odd_edges(text: str, entities: Sequence[Mention]) -> int:
    loose = sum(bool(_LOOSE.match(text, at)) for a, b, *_ in entities for at in (a, b - 1))
    return _cut_edges(text, entities) + loose


def _cut_edges(text: str, entities: Sequence[Mention]) -> int:
    """A cut at a usual affix does not count, and a Chinese stop inside the entity does."""
    return sum(
        bool(_CUT_START.match(text, start)) + bool(_CUT_END.match(text, end))
        for start, end, *_ in entities
    )


def _shifted(text: str, entities: Sequence[Mention], starts: int, ends: int) -> list[Mention]:
    """An entity that would leave the text stays where it is."""
    moved = [Mention(each.start + starts, each.end + ends, each.type) for each in entities]
    pairs = zip(entities, moved, strict=True)
    return [new if 0 <= new.start < new.end <= len(text) else old for old, new in pairs]


def _is_torn(text: str, entity: Mention) -> bool:
    """Whether no prefix, ending or careless space explains the entity, even by itself."""
    start, end, *_ = entity
    if not (cuts := _cut_edges(text, [entity])):
        return False
    if _AFTER_CAPITAL.match(text, start) or _AFTER_CAPITAL.match(text, end):
        return True
    # Korean often leaves out the spaces around a name of several words.
    if cuts == 2 and len(text[start:end].split()) > 1 and not "가" <= text[start] <= "힣":
        return True
    nearby = (odd_edges(text, _shifted(text, [entity], by, by)) for by in (-2, -1, 1, 2))
    return odd_edges(text, [entity]) == 2 and 0 in nearby


def _refusal(given: AnnotatedText, entity: Mention, odd: int) -> OffsetError:
    text, (start, end, *_) = given.text, entity
    cause = (
        f"{given.place}: the entity {shown(text[start:end])} in "
        f"{shown(text[max(0, start - 8) : end + 8])} looks shifted; if the offsets are right, "
        "give --shifted keep; if not,"
    )
    return OffsetError(given, cause, f"correct them, {DROP}", odd)
