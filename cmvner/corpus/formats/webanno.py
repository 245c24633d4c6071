"""WebAnno TSV 3, which INCEpTION writes too. Its header names each layer and its columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise
from typing import NamedTuple
from unicodedata import normalize

from cmvner.corpus.cuts import CutWords
from cmvner.corpus.formats.columns.layout import is_quoted
from cmvner.corpus.formats.table import CellSplitter, cell_at, trimmed
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import (
    Reading,
    TaggedWords,
    check_sentence_length,
    check_word,
    marker_sentence,
)
from cmvner.corpus.tags import TagReader, writable_type
from cmvner.errors import InputError

_FORMAT = "#FORMAT=WebAnno TSV 3"
# The sentence, the token, perhaps a part of it, and the offsets, which count UTF-16 units.
_POSITION = re.compile(r"(\d+)-\d+(\.\d+)?\t(\d{1,12})-(\d{1,12})")
# | divides a token's annotations, and [7] joins one that is on several tokens.
_ANNOTATION = re.compile(r"((?:\\.|[^\\|\[])+)(\[\d+\])?")
_ESCAPE = re.compile(r"\\(->|[][\\|_;*])")


class _Token(NamedTuple):
    sentence: tuple[int, str]  # the document's number, and the sentence's
    number: int  # of its line
    start: int
    end: int
    text: str  # empty for a part of a token
    types: dict[object, str]  # by the annotations' ids


def is_webanno(head: Sequence[str]) -> bool:
    return next((line for line in head if line.strip()), "").lstrip('" ').startswith(_FORMAT)


def read_webanno(
    head: list[str], rest: Iterable[str], name: str, options: ReadOptions, tags: TagReader | None
) -> Reading:
    splitter = CellSplitter("\t", is_quoted(head, "\t"))
    notes, counts = {"WebAnno TSV": None}, Counter[str]()

    def tokens() -> Iterator[_Token]:
        features: list[str] = []
        document, place, size, last = 0, None, 0, ""
        for number, line in enumerate(chain(head, rest), (options.skip_lines or 0) + 1):
            try:
                cells = trimmed(splitter.split(line.strip("\ufeff\r\n"), lenient=True)) or ["#"]
                if cells[0].startswith(_FORMAT):  # Files that were joined have several.
                    features, document, place = [], document + 1, None
                elif cells[0].startswith("#T_SP="):  # Span layers have the first columns.
                    layer, *names = cells[0].removeprefix("#T_SP=").split("|")
                    features += [f"{layer}|{each}" for each in names or [""]]
                elif not cells[0].startswith("#"):
                    if tags and place is None:
                        place = _entity_feature(features, options.tag_column)
                        notes[f"entities in {features[place].rpartition('.')[2]}"] = None
                    token = _token(cells, document, number, features, place)
                    size, last = size * (token.sentence[1] == last) + 1, token.sentence[1]
                    check_sentence_length(size)
                    yield token
            except LineError as error:
                raise InputError(f"{name}:{number}: {error}") from None

    def sentences() -> Iterator[TaggedWords]:
        last = 1
        for (document, _), group in groupby(tokens(), key=lambda token: token.sentence):
            if document != last:
                yield marker_sentence()
            last = document
            yield _tagged(list(group), tags, counts)

    return Reading(sentences(), lambda: [*notes, *(f"{k}: {n:,}" for k, n in counts.items() if n)])


def _entity_feature(features: list[str], given: str | None) -> int:
    """The built-in layer of named entities, or else the project's only layer of its own."""
    names = [feature.rpartition(".")[2] for feature in features]
    wanted = given or "NamedEntity|value"
    places = [i for i, name in enumerate(names) if wanted in (name, *name.split("|"))]
    if not (places or given):
        places = [i for i, feature in enumerate(features) if feature.startswith("webanno.custom.")]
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
    if place is not None and (cell := cell_at(cells, 3 + place)) != "_":
        layer, _, feature = features[place].rpartition(".")[2].partition("|")
        for count, (value, joined) in enumerate(_ANNOTATION.findall(cell)):
            if value == "*" and feature:
                raise LineError(
                    f"the entity at {shown(text)} has no {feature}; write its type in place of "
                    f"the * in column {place + 4}, or delete the entity"
                )
            kind = _ESCAPE.sub(r"\1", value) if feature else layer
            types[joined or (number, count)] = writable_type(kind)
    return _Token((document, position[1]), number, start, end, "" if position[2] else text, types)


def _tagged(tokens: list[_Token], reader: TagReader | None, counts: Counter[str]) -> TaggedWords:
    """Of entities that overlap, the outer or the first stays."""
    spans: dict[object, tuple[int, int, str]] = {}
    for token in tokens:
        for key, kind in token.types.items():
            start, end, _ = spans.get(key, (token.start, token.end, kind))
            spans[key] = min(start, token.start), max(end, token.end), kind
    kept: list[tuple[int, int, str]] = []
    for span in sorted(spans.values(), key=lambda span: (span[0], -span[1])):
        if kept and span[0] < kept[-1][1]:
            counts["nested or overlapping entities left out"] += 1
        elif span[0] < span[1]:
            kept.append(span)
    starts, ends = {start: kind for start, _, kind in kept}, {end for _, end, _ in kept}
    words, tags, inside = CutWords(), [], "O"
    for token in (token for token in tokens if token.text):
        units = token.text.encode("utf-16-le")
        inner = range(token.start + 1, min(token.end, token.start + len(units) // 2))
        cuts = [offset for offset in inner if offset in starts or offset in ends]
        counts["words split at an entity's edge"] += bool(cuts)
        words.joined.update(range(len(words) + 1, len(words) + 1 + len(cuts)))
        for start, end in pairwise([token.start, *cuts, token.end]):
            stop = None if end == token.end else 2 * (end - token.start)
            word = units[2 * (start - token.start) : stop].decode("utf-16-le", "replace")
            words.append(normalize("NFC", word))
            tag = f"B-{starts[start]}" if start in starts else inside
            tags.append(reader.read(tag, token.number) if reader else tag)
            inside = "O" if end in ends or tag == "O" else f"I{tag[1:]}"
    return TaggedWords(words, tags)
