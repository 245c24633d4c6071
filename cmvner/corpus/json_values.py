"""The records of a JSON file, one at a time: JSON Lines, an array, or indented objects."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from cmvner.corpus.lines import MAX_LINE_CHARACTERS
from cmvner.corpus.tags import standard_tag
from cmvner.errors import InputError

Fields = dict[str, Any]
# An object with its first key, or spaCy's pair of a text and an object; perhaps in an array.
_OPENING = re.compile(
    r'\s*(\[\s*)?(\{\s*"[^"\n\t]*" *:|\[\s*"[^\n\t]*",\s*\{\s*"entities")|\s*\[\s*\]\s*$'
)
# Files joined with cat have a byte order mark at each join.
_FILLER = re.compile(r"(?:[\s\ufeff,]+|(?:#|//).*){1,100}")
# A bracket before a string opens a record: spaCy's pair of a text and its entities.
_ARRAY = re.compile(r'\[\s*[^\s"]')


class JsonNumber(str):
    """A number as it is written, so that the word 1.50 does not become 1.5."""


# Python writes a missing value as NaN, which is not JSON.
_DECODER = json.JSONDecoder(
    parse_int=JsonNumber, parse_float=JsonNumber, parse_constant=lambda name: None
)


def as_written(value: Any) -> str:
    """A decoded value as JSON again, with its numbers unchanged."""
    if isinstance(value, dict):
        pairs = (f"{as_written(key)}: {as_written(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_written, value))}]"
    text = value if isinstance(value, JsonNumber) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # Half an emoji stays an escape.


class Record(NamedTuple):
    value: Any
    # For messages: the file and line, and in an array the record's number too.
    place: str


def is_json(first_lines: Sequence[str]) -> bool:
    """Whether a record opens the input, or follows a title."""
    starts = [line for line in first_lines[:100] if line.strip()][:8]
    if any(standard_tag(line[-200:].rpartition("\t")[2]) for line in starts[:3]):
        return False
    return any(_OPENING.match("".join(starts[skipped:])) for skipped in range(3))


def json_records(lines: Iterable[str], name: str, first_number: int = 1) -> Iterator[Record]:
    """Only one record is in memory. A line that is over the limit may come in pieces.

    ijson would find an array's records too, but it respells numbers, joins half an emoji to the
    next character, and knows no line numbers.
    """
    held: list[str] = []
    line = missing = 0
    number = None  # of the record in the array, while one is open
    for line_number, piece in chain(enumerate(lines, first_number), [(0, None)]):
        if piece is not None:
            line = line or line_number
            held.append(piece if len(piece) > MAX_LINE_CHARACTERS else piece.rstrip("\r\n") + "\n")
            if (missing := missing - len(held[-1])) > 0:
                continue
        text, start = "".join(held), 0
        while start < len(text):
            if filler := _FILLER.match(text, start):
                end = filler.end()
            elif number is None and _ARRAY.match(text, start):
                number, end = 0, start + 1
            elif number is not None and text[start] == "]":
                number, end = None, start + 1
            else:
                place = f"{name}:{line}" + ("" if number is None else f": record {number + 1:,}")
                if not (found := _decoded(text, start, place, line, may_go_on=piece is not None)):
                    break
                value, end = found
                number = None if number is None else number + 1
                yield Record(value, place)
            line += text.count("\n", start, end)
            start = end
        held = [text[start:]]
        # An unfinished record is tried again at twice its length, which keeps the time linear.
        missing = min(len(held[0]), MAX_LINE_CHARACTERS + 1 - len(held[0]))
    if number is not None:
        raise InputError(f"{name}: the JSON array is never closed; export or fetch the file again")


def _decoded(
    text: str, start: int, place: str, line: int, may_go_on: bool
) -> tuple[Any, int] | None:
    """The value at `start` and its end, or None if more text may complete it."""
    try:
        found = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise InputError(f"{place}: the JSON is nested too deeply; mend it") from None
    except json.JSONDecodeError as error:
        found = None
        # The text can end within "false" or an escape.
        if not (may_go_on and (error.msg.startswith("Unterminated") or error.pos > len(text) - 13)):
            line += text.count("\n", start, error.pos)
            raise InputError(
                f"{place}: not valid JSON ({error.msg.removesuffix(' at')} at line {line}); "
                "mend it, or export the file again"
            ) from None
    if (found[1] if found else len(text)) - start > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{place}: the record is longer than the limit of {MAX_LINE_CHARACTERS:,} characters; "
            "divide it into several"
        )
    return found
