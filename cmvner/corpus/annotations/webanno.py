"""WebAnno TSV 3, which INCEpTION writes too. Its header names each layer and its columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple
from unicodedata import normalize

from cmvner.corpus.annotations.tagging import Extent, tagged
from cmvner.corpus.column_layout import is_quoted
from cmvner.corpus.lines import LineError, located, shown
from cmvner.corpus.sentences import (
    Reading,
    Sentence,
    TaggedWords,
    check_sentence_length,
    check_word,
    marker_sentence,
)
from cmvner.corpus.table import CellSplitter, trimmed
from cmvner.corpus.tags import writable_type
from cmvner.errors import InputError

_FORMAT = "#FORMAT=WebAnno TSV 3"
_CUSTOM = "webanno.custom."
# The sentence, the token, perhaps a part of it, and the offsets, which count UTF-16 units.
_POSITION = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})")
# | divides a token's annotations, and [7] joins one that is on several tokens.
_ANNOTATION = re.compile(r"((?:\\.|[^\\|\[])+)(\[\d+\])?")
_ESCAPE = re.compile(r"\\(->|[][\\|_;*])")


class _Token(NamedTuple):
    sentence: tuple[int, str]  # the document's number, and the sentence's
    start: int
    end: int
    text: str  # empty for a part of a token
    types: dict[object, str]  # by the annotations' ids


def is_webanno(head: Sequence[str]) -> bool:
    return next((line for line in head if line.strip()), "").lstrip('" ').startswith(_FORMAT)


def read_webanno(head: list[str], rest: Iterable[str], reading: Reading) -> Iterator[TaggedWords]:
    reading.findings.append("WebAnno TSV")
    tokens = _tokens(chain(head, rest), CellSplitter("\t", is_quoted(head, "\t")), reading)
    last = 1
    for (document, number), group in groupby(tokens, key=lambda token: token.sentence):
        if document != last:
            yield marker_sentence()
        last = document
        sentence, entities = _sentence(group)
        with located(f"{reading.name}: sentence {number}"):
            yield from tagged([sentence], entities, reading)


def _tokens(lines: Iterable[str], splitter: CellSplitter, reading: Reading) -> Iterator[_Token]:
    features: list[str] = []
    has_entities = False
    document, place, size, last = 0, None, 0, ""
    for number, line in enumerate(lines, reading.first_number):
        cells = trimmed(splitter.split(line.strip("\ufeff\r\n"), lenient=True)) or ["#"]
        if cells[0].startswith(_FORMAT):  # Files that were joined have several.
            features, document, place = [], document + 1, None
        elif cells[0].startswith("#T_SP="):  # Span layers have the first columns.
            layer, *names = cells[0].removeprefix("#T_SP=").split("|")
            features += [f"{layer}|{each}" for each in names or [""]]
        elif not cells[0].startswith("#"):
            with located(f"{reading.name}:{number}"):
                if reading.tags and place is None:
                    place = _entity_feature(features, reading.options.tag_column)
                    note = f"entities in {features[place].rpartition('.')[2]}"
                    reading.findings += [note] * (note not in reading.findings)
                token = _token(cells, document, number, features, place)
                size, last = size * (token.sentence[1] == last) + 1, token.sentence[1]
                check_sentence_length(size)
            has_entities |= bool(token.types)
            yield token
    if place is None or reading.options.tag_column:
        return
    others = [each for each in features if each.startswith(_CUSTOM) and each != features[place]]
    choices = " or ".join(f"'{each.removeprefix(_CUSTOM)}'" for each in others)
    if others and not has_entities:
        raise InputError(f"{reading.name}: NamedEntity is empty; give --tag_column {choices}")
    reading.counts[f"layers left out (--tag_column {choices} reads one)"] += len(others)


def _entity_feature(features: list[str], given: str | None) -> int:
    """The built-in layer of named entities, or else the project's only layer of its own."""
    names = [feature.rpartition(".")[2] for feature in features]
    wanted = given or "NamedEntity|value"
    places = [i for i, name in enumerate(names) if wanted in (name, *name.split("|"))]
    if not (places or given):
        places = [i for i, feature in enumerate(features) if feature.startswith(_CUSTOM)]
    if len(places) == 1:
        return places[0]
    choices = " or ".join(f"'{name}'" for name in names[:20])
    cure = f"give --tag_column {choices}" if names else "export a document that has entities"
    raise LineError(f"the header has no {wanted} or other single column of entities; {cure}")


def _token(
    cells: list[str], document: int, number: int, features: list[str], place: int | None
) -> _Token:
    position = _POSITION.fullmatch("\t".join(cells[:2]))
    if not position or len(cells) <= (2 if place is None else 3 + place):
        raise LineError(
            f"{shown(' '.join(cells))} lacks a token's number, offsets, text or annotations; "
            "export the document again"
        )
    start, end, text = int(position[3]), int(position[4]), cells[2]
    check_word(text)
    # Only some versions escape a token's text, and its offsets show which.
    if len(text.encode("utf-16-le")) > 2 * (end - start):
        text = _ESCAPE.sub(r"\1", text)
    types: dict[object, str] = {}
    if place is not None and (cell := cells[3 + place]) != "_":
        layer, _, feature = features[place].rpartition(".")[2].partition("|")
        for count, (value, joined) in enumerate(_ANNOTATION.findall(cell)):
            if value == "*" and feature:
                raise LineError(
                    f"the entity at {shown(text)} has no {feature}; write its type in place of "
                    f"the * in column {place + 4}, or delete the entity"
                )
            kind = _ESCAPE.sub(r"\1", value) if feature else layer
            types[joined or (number, count)] = writable_type(kind)
    return _Token((document, position[1]), start, end, "" if position[2] else text, types)


def _sentence(tokens: Iterable[_Token]) -> tuple[Sentence, Iterable[Extent]]:
    """The words a space apart, and the entities' places among them in characters."""
    words, starts = [""], [-1]
    entities: dict[object, Extent] = {}
    offset = 0  # the file's, of the last word
    for token in tokens:
        if token.text:
            starts.append(starts[-1] + len(words[-1]) + 1)
            words.append(token.text)
            offset, start, end = token.start, starts[-1], starts[-1] + len(token.text)
        else:
            start, end = (
                starts[-1] + _characters(words[-1], edge - offset)
                for edge in (token.start, token.end)
            )
        for key, kind in token.types.items():
            first, last, _ = entities.get(key, (start, end, ""))
            entities[key] = min(first, start), max(last, end), f"B-{kind}"
    composed = [normalize("NFC", word) for word in words[1:]]
    return Sentence(0, "", 0, words[1:], starts[1:], composed=composed), entities.values()


def _characters(word: str, units: int) -> int:
    """How many characters the first so many UTF-16 units of the word are."""
    return len(word.encode("utf-16-le")[: 2 * max(units, 0)].decode("utf-16-le", "ignore"))
