"""A text with its entities' offsets, and the ways in which the tools write those in JSON."""

import json
import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from cmvner.corpus.json_values import Fields
from cmvner.corpus.lines import LineError, shown

FURTHER_ANNOTATIONS = "further annotations of a task left out"
# The decoder leaves numbers as they are written, and a data frame writes 3 as 3.0.
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,12}(\.0)?")


class Mention(NamedTuple):
    start: int
    end: int
    type: str
    quote: str | None = None  # the entity's text, where the tool repeats it
    gaps: tuple[int, ...] = ()  # where each gap in the entity starts and ends
    place: str = ""  # for messages, where it is more exact than the text's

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
    # Whether the tool says that someone finished the text, with entities or without.
    is_finished: bool = False
    # The annotations of one task have this in common. Those of the highest rank count.
    task: Hashable = None
    rank: tuple[Any, ...] = ()
    time: str = ""  # when it was saved, in a form that sorts


def text_in(record: Fields, key: str | None) -> str:
    # Some releases of doccano call the text "data".
    for name in [key] if key else ["text", "data"]:
        if isinstance(record.get(name), str):
            return record[name]
    wanted = shown(key or "text")
    raise LineError(f"the record has no text in {wanted}; add it, or give --word_column")


def list_in(record: Fields, key: str) -> list[Any]:
    value = record.get(key)
    if value is not None and not isinstance(value, list):
        raise LineError(f"{shown(key)} is not a list of annotations; export the entities' offsets")
    return value or []


def mention_in(item: Any) -> Mention:
    """From [start, end, type], or from an object with those under any tool's names."""
    start = end = kind = quote = None
    match item:
        case (
            [start, end, kind, *_]
            | {"start": start, "end": end, "label": kind}
            | {"start": start, "end": end, "type": kind}
            | {"start_offset": start, "end_offset": end, "label": kind}
            | {"start_offset": start, "end_offset": end, "type": kind}
        ):
            quote = item.get("text") if isinstance(item, dict) else None
        case {"span": [start, end], "label": kind} | {"span": [start, end], "type": kind}:
            quote = item.get("text", item.get("name"))
    are_whole = all(isinstance(n, str) and _WHOLE_NUMBER.fullmatch(n) for n in (start, end))
    if not (are_whole and isinstance(kind, str) and kind.strip()):
        written = shown(json.dumps(item, ensure_ascii=False).replace('"', ""))
        raise LineError(
            f'{written} is not an entity\'s start, end and type; write [0, 3, "PER"], or an '
            'object with "start", "end" and "label"'
        )
    if kind.isdecimal():
        raise LineError(f"the type {shown(kind)} is a number; export the labels' names")
    quote = quote if isinstance(quote, str) else None
    return Mention(int(float(start)), int(float(end)), kind, quote)
