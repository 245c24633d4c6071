"""Signs that offsets are wrong, which an entity without its prefix or ending does not show."""

from collections.abc import Sequence

import regex

Edges = Sequence[tuple[int, int]]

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
# Persian puts a non-joiner before an ending, and Unicode counts it with the last letter.
_GRAPHEME = regex.compile(r"(?!\s|.\u200c)\X")


def cut_edges(text: str, entities: Edges) -> int:
    """How many lie inside words, but not at a usual affix, or take in a Chinese stop."""
    return sum(bool(_CUT_START.match(text, a)) + bool(_CUT_END.match(text, b)) for a, b in entities)


def odd_edges(text: str, entities: Edges) -> int:
    """Those, and the edges that take in a space, stop or quote, as a careless selection may."""
    loose = (bool(_LOOSE.match(text, a)) + bool(_LOOSE.match(text, b - 1)) for a, b in entities)
    return cut_edges(text, entities) + sum(loose)


def moved(text: str, entities: Edges, starts: int, ends: int) -> Edges:
    """An entity that would leave the text stays."""
    return [
        (a + starts, b + ends) if 0 <= a + starts < b + ends <= len(text) else (a, b)
        for a, b in entities
    ]


def is_torn(text: str, start: int, end: int) -> bool:
    """Whether no prefix, ending or careless space explains the entity, even by itself."""
    entity = [(start, end)]
    if not (cuts := cut_edges(text, entity)):
        return False
    if _AFTER_CAPITAL.match(text, start) or _AFTER_CAPITAL.match(text, end):
        return True
    # Korean often leaves out the spaces around a name of several words.
    if cuts == 2 and len(text[start:end].split()) > 1 and not "가" <= text[start] <= "힣":
        return True
    nearby = (odd_edges(text, moved(text, entity, by, by)) for by in (-2, -1, 1, 2))
    return odd_edges(text, entity) == 2 and 0 in nearby


def is_in_grapheme(text: str, edge: int) -> bool:
    return bool(edge and (letter := _GRAPHEME.match(text, edge - 1)) and letter.end() > edge)
