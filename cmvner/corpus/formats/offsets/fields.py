"""The parts that the tools' JSON records have in common."""

import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from cmvner.corpus.formats.offsets.units import Mention
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import ReadOptions

Fields = dict[str, Any]


def text_in(record: Fields, options: ReadOptions) -> str:
    # Some releases of doccano call the text "data".
    keys = [options.word_column] if options.word_column else ["text", "data"]
    for key in keys:
        if isinstance(record.get(key), str):
            return record[key]
    raise LineError(f'the record has no text in "{keys[0]}"; add it, or give --word_column')


def list_in(record: Fields, key: str) -> list[Any]:
    value = record.get(key)
    if value is not None and not isinstance(value, list):
        raise LineError(f"{shown(key)} is not a list of annotations; export the entities' offsets")
    return value or []


def entities_in(record: Fields, key: str, options: ReadOptions, counts: Counter[str]) -> list[Any]:
    """Those under --tag_column, or else under the tool's own key. No others vanish unannounced."""
    items = list_in(record, options.tag_column or key)
    for other in () if options.tag_column else record:
        if other != key and _has_offsets(record[other]):
            if not items:
                raise LineError(
                    f"{shown(key)} has no entities, but {shown(other)} has; name the one to read "
                    "with --tag_column"
                )
            counts[f"lists in {shown(other)} left out (--tag_column reads them)"] += 1
    return items


def _has_offsets(value: object) -> bool:
    with suppress(LineError):
        return isinstance(value, list) and bool(value and mention_in(value[0]))
    return False


def mention_in(item: object) -> Mention:
    """From [start, end, type], or from an object with those under any tool's names."""

    def field(*keys: str) -> Any:
        return next((item[key] for key in keys if isinstance(item, dict) and key in item), None)

    start, end = field("start", "start_offset"), field("end", "end_offset")
    kind, quote = field("label", "type"), field("text")
    if isinstance(item, list) and len(item) >= 3:
        start, end, kind = item[:3]
    if not (_is_whole(start) and _is_whole(end) and isinstance(kind, str) and kind.strip()):
        written = shown(json.dumps(item, ensure_ascii=False).replace('"', ""))
        raise LineError(f'{written} is not an entity\'s start, end and type, as [0, 3, "PER"] is')
    if kind.isdecimal():
        raise LineError(f"the type {shown(kind)} is a number; export the labels' names")
    return Mention(
        int(float(start)), int(float(end)), kind, quote if isinstance(quote, str) else None
    )


def _is_whole(number: object) -> bool:
    """The decoder leaves numbers as they are written, and a data frame writes 3 as 3.0."""
    return isinstance(number, str) and bool(re.fullmatch(r"-?[0-9]{1,12}(\.0)?", number))
