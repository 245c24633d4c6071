"""The records of a JSON file: JSON Lines, an array, or indented objects."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from cmvner.corpus.lines import MAX_JSON_CHARACTERS, take_lines
from cmvner.corpus.tags import standard_tag
from cmvner.errors import InputError

Fields = dict[str, Any]
# An object with its first key, or spaCy's pair of a text and an object; perhaps in an array.
_OPENING = re.compile(
    r'\s*(\[\s*)?(\{\s*"[^"\n\t]*" *:|\[\s*"[^\n\t]*",\s*\{\s*"entities")|\s*\[\s*\]\s*$'
)
# Between values may stand commas, comments, and the byte order marks of files joined with cat.
_FILLER = re.compile(r"(?:[\s\ufeff,]+|(?:#|//).*)*")


class JsonNumber(str):
    """A number as it is written, so that the word 1.50 does not become 1.5."""


# Python writes a missing value as NaN, which is not JSON.
_DECODER = json.JSONDecoder(
    parse_int=JsonNumber, parse_float=JsonNumber, parse_constant=lambda name: None
)


class Record(NamedTuple):
    value: Any
    place: str  # for messages: the file, and the line or the record's number


def as_written(value: Any) -> str:
    """A decoded value as JSON again, with its numbers unchanged."""
    if isinstance(value, dict):
        pairs = (f"{as_written(key)}: {as_written(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_written, value))}]"
    text = value if isinstance(value, JsonNumber) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # Half an emoji stays an escape.


def is_json(first_lines: Sequence[str]) -> bool:
    """Whether a record opens the input, or follows a title."""
    starts = [line for line in first_lines[:100] if line.strip()][:8]
    if any(standard_tag(line[-200:].rpartition("\t")[2]) for line in starts[:3]):
        return False
    return any(_OPENING.match("".join(starts[skipped:])) for skipped in range(3))


def json_records(lines: Iterable[str], name: str, first_number: int = 1) -> Iterator[Record]:
    """JSON Lines are read a line at a time. Other JSON is held in memory whole."""
    lines = (line.rstrip("\r\n") + "\n" for line in lines)
    for number, line in enumerate(lines, first_number):
        try:
            values, array = _decoded(line, name, number, may_go_on=True), f"{name}:{number}"
        except json.JSONDecodeError:
            whole = line + "".join(take_lines(lines, sys.maxsize, MAX_JSON_CHARACTERS))
            if len(whole) > MAX_JSON_CHARACTERS:
                raise InputError(
                    f"{name}:{number}: the JSON is longer than the limit of "
                    f"{MAX_JSON_CHARACTERS:,} characters; write each record on one line"
                ) from None
            values, array = _decoded(whole, name, number), name
        for value, start in values:
            # A list that begins with a string is one record: spaCy's text and its entities.
            if isinstance(value, list) and not (value and isinstance(value[0], str)):
                for count, item in enumerate(value, 1):
                    yield Record(item, f"{array}: record {count:,}")
            else:
                yield Record(value, f"{name}:{start}")


def _decoded(text: str, name: str, line: int, may_go_on: bool = False) -> list[tuple[Any, int]]:
    """Each value in the text, with the line on which it begins."""
    values, start, end = [], 0, 0
    while (filler := _FILLER.match(text, end)) and filler.end() < len(text):
        line += text.count("\n", start, start := filler.end())
        try:
            value, end = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise InputError(f"{name}:{line}: the JSON is nested too deeply; mend it") from None
        except json.JSONDecodeError as error:
            if may_go_on and error.pos == len(text):
                raise
            faulty = line + text.count("\n", start, min(error.pos, len(text) - 1))
            raise InputError(
                f"{name}:{line}: not valid JSON ({error.msg.removesuffix(' at')} at line "
                f"{faulty}); mend it, or export the file again"
            ) from None
        values.append((value, line))
    return values
