"""The parts that the annotation tools' exports have in common."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from cmvner.corpus.formats.offsets.units import AnnotatedText, Mention
from cmvner.corpus.lines import LineError, shown
from cmvner.errors import InputError

Fields = dict[str, Any]
# The decoder leaves numbers as they are written, and a data frame writes 3 as 3.0.
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,12}(\.0)?")


class Annotation(NamedTuple):
    content: AnnotatedText
    # Whether the tool says that someone finished the text, with entities or without.
    is_finished: bool = False
    # Annotations of one task have this in common. Those of the highest rank count.
    task: Hashable = None
    rank: tuple[Any, ...] = ()


def labelled_texts(
    annotations: Iterable[Annotation], unlabelled: str | None, counts: Counter[str]
) -> Iterator[AnnotatedText]:
    """doccano and BRAT export a text that nobody has opened just like one without entities."""
    run = longest = earlier = labelled = 0
    for content, is_finished, *_ in annotations:
        if content.mentions or is_finished:
            run, longest, earlier, labelled = 0, max(run, longest), earlier + run, labelled + 1
        elif content.text.strip():
            if unlabelled == "drop":
                counts["texts without entities left out"] += 1
                continue
            if not run:
                first = content.place
            run += 1
        yield content
    # Texts without entities come in clusters, so the run must be both unlikely and unusually long.
    chance = (earlier / max(earlier + labelled, 1)) ** run
    if not unlabelled and chance < 1e-4 and run > 2 * max(longest, 1):
        raise InputError(
            f"{first}: the last {run:,} texts, from this one on, have no entities, as if nobody "
            "had labelled them yet; give --unlabelled drop to leave out the texts without "
            "entities, or --unlabelled keep if they truly have none"
        )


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
    if not (_is_whole(start) and _is_whole(end) and isinstance(kind, str) and kind.strip()):
        written = shown(json.dumps(item, ensure_ascii=False).replace('"', ""))
        raise LineError(
            f'{written} is not an entity\'s start, end and type; write [0, 3, "PER"], or an '
            'object with "start", "end" and "label"'
        )
    if kind.isdecimal():
        raise LineError(f"the type {shown(kind)} is a number; export the labels' names")
    quote = quote if isinstance(quote, str) else None
    return Mention(int(float(start)), int(float(end)), kind, quote)


def _is_whole(number: Any) -> bool:
    return isinstance(number, str) and bool(_WHOLE_NUMBER.fullmatch(number))
