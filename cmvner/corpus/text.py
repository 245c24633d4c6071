"""From raw text to sentences and words that keep their character offsets.

sentencex finds the sentences. Their words are Unicode's (UAX #29), adjusted to the corpora that
taggers learn from: a name that is glued to its neighbour is lost, and Unicode glues at every
apostrophe, colon and full stop between letters. The tokenizers with rules for each language do not
serve instead. Those that start quickly cut O'Neil and Finnish EU:n, and spaCy's takes seconds and
keeps Nora'll.
"""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

import regex
import sentencex

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.languages import DEFAULT_LANGUAGE, language_code
from cmvner.corpus.lines import MAX_WORD_CHARACTERS
from cmvner.corpus.sentences import Sentence
from cmvner.errors import InputError

DOCUMENT_UNITS = ("text", "paragraph", "line")

# Text without full stops, such as a table or a transcript, is cut between words at this length.
MAX_SENTENCE_CHARACTERS = 5_000
# A longer paragraph is split a block at a time. What follows can still change a sentence's end,
# so the sentences that reach into the last characters of a block wait for the next one.
_BLOCK_CHARACTERS = 20_000
_UNSETTLED_CHARACTERS = 2_000

_LETTER = regex.compile(r"\s|\X")  # with its accents
_DEMO_WORD = regex.compile(r"[\p{P}$+<=>^`|~]|[^\p{P}$+<=>^`|~]+")
_OVERLONG_WORD = re.compile(rf"(?<!\S)\S{{{MAX_WORD_CHARACTERS + 1}}}")
_TOO_LONG = (
    f"a word is longer than the limit of {MAX_WORD_CHARACTERS:,} characters; "
    "remove it or break it up with spaces"
)
SURROGATE = re.compile("[\ud800-\udfff]")
_BULLET = re.compile(r"(?:[-*+•·–—◦▪●]|\d{1,3}[.)])\s")
# Only a short word, as in Acme Inc., may end with a full stop.
_NAME = r"(?=[\p{Lu}\d]) (?:\S{1,3}\. | \S{1,40} (?<![.!?]))"
_PARTICLE = r"(?:of|and|the|v[ao]n|de[lnr]?|d[aiu]|l[ae]|bin|al)"
# Without both cases, several words of prose look like a name, so there a line has only one.
_NAME_LINE = regex.compile(
    rf"""(?=.*\p{{Ll}}) {_NAME} (?:\s+ (?:{_PARTICLE}\s+){{0,2}} {_NAME}){{0,3}}
       | [\p{{Lu}}\p{{Lo}}\p{{M}}]{{1,12}}""",
    regex.VERBOSE,
)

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


def sentences_of_text(
    text: str, name: str = "text", language: str = DEFAULT_LANGUAGE
) -> Iterator[Sentence]:
    """Split a string exactly as a file that holds it would be split."""
    return sentences_of_lines(io.StringIO(text, newline=""), name, language)


def sentences_of_lines(
    lines: Iterable[str], name: str, language: str = DEFAULT_LANGUAGE, document_per: str = "text"
) -> Iterator[Sentence]:
    """Split lines, with their ends, in constant memory.

    A blank line ends a sentence, and a single line break is a space, except in a list. A line that
    holds only -DOCSTART- is a sentence of one word that begins a document, as in a column file.
    """
    splitter = _Splitter(name, language)
    for line in lines:
        is_blank, is_marker = line.isspace(), line.strip() == DOCUMENT_MARKER
        if is_marker:
            yield from splitter.end_document()
        yield from splitter.add(line)
        if document_per == "line" or (is_blank and document_per == "paragraph"):
            yield from splitter.end_document()
        elif is_blank or is_marker:
            yield from splitter.end_paragraph()
    yield from splitter.end_paragraph()


def split_at_punctuation(text: str) -> list[str]:
    """The original demo's words: each punctuation mark or ASCII symbol stands alone."""
    return [word for chunk in text.split() for word in _DEMO_WORD.findall(chunk)]


def require_words(text: str, place: str) -> None:
    """Refuse words that are already split, and that no tokenizer should be given."""
    if len(text) > MAX_WORD_CHARACTERS and _OVERLONG_WORD.search(text):
        raise InputError(f"{place}: {_TOO_LONG}")
    if found := SURROGATE.search(text):
        raise InputError(
            f"{place}: U+{ord(found[0]):X} is half of a surrogate pair, not a character; "
            "check how the text was decoded or cut"
        )


class _Word(NamedTuple):
    composed: str
    start: int
    end: int


class _Splitter:
    """Takes text a little at a time, and gives each sentence once it is sure to be whole."""

    def __init__(self, name: str, language: str) -> None:
        self._name, self._language = name, language_code(language)
        self._document = self._line = 0
        self._document_has_words = False
        self._pending = ""
        self._pending_start = 0

    def add(self, line: str) -> Iterator[Sentence]:
        self._line += 1
        for start in range(0, len(line), _BLOCK_CHARACTERS):
            self._pending += line[start : start + _BLOCK_CHARACTERS]
            if len(self._pending) >= _BLOCK_CHARACTERS:
                yield from self._release(len(self._pending) - _UNSETTLED_CHARACTERS)

    def end_paragraph(self) -> Iterator[Sentence]:
        yield from self._release(len(self._pending))

    def end_document(self) -> Iterator[Sentence]:
        if sentences := list(self.end_paragraph()):
            yield from sentences[:-1]
            yield sentences[-1]._replace(is_last=True)
        if self._document_has_words:
            self._document += 1
            self._document_has_words = False

    def _release(self, settled: int) -> Iterator[Sentence]:
        text, offset = self._pending, self._pending_start
        released = len(text)
        for words in _split(text, self._language):
            start, end = words[0].start, words[-1].end
            if end - start > MAX_WORD_CHARACTERS:  # Only one word can make so long a sentence.
                later_lines = len(io.StringIO(text[start:], newline="").readlines()) - 1
                raise InputError(f"{self._name}:{self._line - later_lines}: {_TOO_LONG}")
            if end > settled:
                released = start
                break
            self._document_has_words = True
            yield Sentence(
                self._document,
                text[start:end],
                offset + start,
                words=[text[word.start : word.end] for word in words],
                word_starts=[offset + word.start for word in words],
                composed=[word.composed for word in words],
            )
        self._pending, self._pending_start = text[released:], offset + released


def _split(text: str, language: str) -> Iterator[list[_Word]]:
    """Each sentence's words. Only whitespace and invisible marks are left out."""
    # Half of an emoji is what remains where a text was cut to a length in JavaScript.
    composed, places = compose(visible(SURROGATE.sub("\ufffd", text)))
    end = 0
    for sentence in _find_sentences(composed, language):
        words: list[_Word] = []
        for spelling in words_of(sentence, language):
            start = composed.index(spelling, end)
            end = start + len(spelling)
            if words and places[end] - words[0].start > MAX_SENTENCE_CHARACTERS:
                yield words
                words = []
            if places[start] < places[end]:
                words.append(_Word(spelling, places[start], places[end]))
        if words:
            yield words


def compose(text: str) -> tuple[str, Sequence[int]]:
    """The text with its accents joined to their letters, and where each offset was before."""
    if unicodedata.is_normalized("NFC", text):
        return text, range(len(text) + 1)
    letters, places = [], []
    for letter in _LETTER.finditer(text):
        letters.append(unicodedata.normalize("NFC", letter[0]))
        places += [min(letter.start() + n, letter.end()) for n in range(len(letters[-1]))]
    return "".join(letters), [*places, len(text)]


def _find_sentences(text: str, language: str) -> Iterator[str]:
    for part in _parts(text):
        # With plain spaces, neither the kind of line end nor the wrapping can change the result.
        spaced = " ".join(part.split())
        cuts = [each["start_index"] for each in sentencex.get_sentence_boundaries(language, spaced)]
        yield from (spaced[start:end] for start, end in pairwise(sorted({0, *cuts, len(spaced)})))


def _parts(paragraph: str) -> list[str]:
    """Each item of a list, and the prose around it."""
    lines, parts = [line.strip() for line in paragraph.splitlines()], [""]
    has_bullets = sum(bool(_BULLET.match(line)) for line in lines) > 1
    for are_names, group in groupby(lines, lambda line: bool(_NAME_LINE.fullmatch(line))):
        run = list(group)
        # Two such lines may as well be a heading, unless a colon announces a list.
        if are_names and len(run) >= (2 if parts[-1].endswith(":") else 3):
            parts += [*run, ""]
            continue
        for line in run:
            if has_bullets and _BULLET.match(line):
                parts.append("")
            parts[-1] += f" {line}"
    return parts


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
