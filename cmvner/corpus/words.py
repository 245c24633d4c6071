"""The words of a sentence: Unicode's (UAX #29), adjusted to the corpora that taggers learn from.

A name that is glued to its neighbour is lost, and Unicode glues at every apostrophe, colon and
full stop between letters. The tokenizers with rules for each language do not serve instead: those
that start quickly cut O'Neil and Finnish EU:n, and spaCy's takes seconds and keeps Nora'll.
"""

from functools import lru_cache
from itertools import pairwise

import regex
import sentencex

from cmvner.corpus.documents import DOCUMENT_MARKER

_CLITIC = r"['’](?i:s|ll|re|ve|d|m)(?=\b|['’]ve\b)"
_WORD = regex.compile(
    rf"""
      (?<=\w) {_CLITIC}                   # A possessive or a short verb is no part of a name,
    | \w .*? (?: (?={_CLITIC})
               | \b (?!-\w) (?<!-) )      # but both sides of a hyphen are.
    | \.+ | -+
    | .+? (?:\b|$)
    """,
    regex.WORD | regex.VERBOSE | regex.DOTALL,
)
_DOTTED_INITIALS = regex.compile(r"\p{L}(?:\.\p{L})+")

# Each of these matches what stands alone, although Unicode has it inside a word.
_LOST_SPACE = r"\. (?=\p{Lu}\p{Ll})"  # Mr.Smith
_EMPHASIS = r"^_+ | (?<!_)_+$"  # _Nora_
_LETTER_EMOJI = r"[0-9] \ufe0f? \u20e3 | [ℹⓂ🅰🅱🅾🅿] \ufe0f?"  # as in 1️⃣Nora
_COLON = r"(?<!\p{Lu}) [:：] | [:：] (?!\p{Ll})"  # Contact:Tomas, but not EU:n
_COLON_BUT_FOR_ENDINGS = r": (?! \p{Ll} | (?<=\p{Lu}:) \p{Lu}{1,3}$ )"  # nor iOS:lle, S:t or EU:N
_ELISION = r"""(?i: ^ (?! aujourd | prud | quelqu['’]un | presqu['’]île )
                    \p{L}* (?: [dl]['’] | [chjmnstuv]['’] (?=[aàâeéèêhiîoôœuùûy]) ))"""  # l'Irlande
_ENDING = r"(?<=\w) ['’] \p{Ll}+ $"  # İstanbul'da
_LANGUAGE_RULES = {
    **dict.fromkeys(["ca", "fr", "it", "oc"], (_COLON, _ELISION)),
    **dict.fromkeys(["de", "fi", "sv"], (_COLON_BUT_FOR_ENDINGS,)),
    **dict.fromkeys(["az", "tr"], (_COLON, _ENDING)),
}

_INVISIBLE = regex.compile(
    r"""(?=[\p{DI}\u2800]) (?:
        [\p{Bidi_Control}\u200b\ufeff\u2800\u3164\uffa0]++ \p{DI}*+
      | (?<!\S) \p{DI}++
      # Soft hyphens and joiners belong inside a word, and joiners also in emoji and Indic letters.
      | (?<=\p{LC}) \p{DI}++ (?![\p{L}\p{M}]) (?<!\ufe0f)
      | (?<![\xad\u2060-\u2064]) [\xad\u2060-\u2064]++ (?!\p{L})
      | (?<![\p{L}\p{M}\xad\u2060-\u2064]) [\xad\u2060-\u2064]++ )""",
    regex.VERBOSE,
)
_EMOJI = regex.compile(
    r"(?![©®™])[\p{Extended_Pictographic}\p{Emoji_Presentation}\ufffd]|.\ufe0f?\u20e3"
)


def visible(text: str) -> str:
    """With spaces for the marks that Unicode would add to a word, and nobody would see there."""
    return text if text.isascii() else _INVISIBLE.sub(lambda marks: " " * len(marks[0]), text)


def is_emoji(word: str) -> bool:
    return not word.isascii() and bool(_EMOJI.match(word))


def words_of(sentence: str, language: str) -> list[str]:
    """All that is not whitespace, in order."""
    if sentence == DOCUMENT_MARKER:
        return [sentence]
    glue = _glue(language)
    words: list[str] = []
    for chunk in sentence.split():
        if chunk.isascii() and chunk.isalpha():  # Most are, and no rule applies to them.
            words.append(chunk)
            continue
        parts = (part for word in _WORD.findall(chunk) for part in glue.split(word) if part)
        for before, word in pairwise(["", *parts]):
            if word == "." and _is_abbreviation(before, language):
                words[-1] += word
            else:
                words.append(word)
    # At the end of a sentence, "Jan." and "no." are more likely words than abbreviations.
    if words and words[-1].endswith(".") and words[-1][:-1].isalpha():
        words[-1:] = words[-1][:-1], "."
    return words


@lru_cache(maxsize=64)
def _glue(language: str) -> regex.Pattern:
    own = _LANGUAGE_RULES.get(language, (_COLON,))
    rules = "|".join([_LOST_SPACE, _EMPHASIS, _LETTER_EMOJI, *own])
    return regex.compile(f"({rules})", regex.VERBOSE)


@lru_cache(maxsize=4096)
def _is_abbreviation(word: str, language: str) -> bool:
    """Whether a full stop belongs to the word. sentencex knows, but only shows it by example."""
    if _DOTTED_INITIALS.fullmatch(word):
        return True
    return word.isalpha() and len(sentencex.segment(language, f"Ask {word}. Smith today")) == 1
