"""The records of a JSON file, one at a time: JSON Lines, an array, or indented objects."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from cmvner.corpus.lines import MAX_LINE_CHARACTERS, take_lines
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
# JSON allows these in a string, but readers would break at a line end, and UTF-8 at a surrogate.
_ESCAPED = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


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


def on_one_line(encoded: str) -> str:
    return _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def id_in_comment(name: object) -> str:
    """An id as it is if a column file's comment can hold it, and otherwise as JSON."""
    is_plain = isinstance(name, str) and name.isprintable() and name == name.strip(' "') != ""
    return str(name) if is_plain else on_one_line(as_written(name))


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

    `json.loads` would hold a whole array. ijson would not, but it respells numbers, joins half an
    emoji to the next character, and knows no line numbers.
    """
    limit = MAX_LINE_CHARACTERS
    pieces = (each if len(each) > limit else each.rstrip("\r\n") + "\n" for each in lines)
    text, start, line = "", 0, first_number
    number = None  # of the record in the array, while one is open
    while True:
        if start == len(text):
            text, start = next(pieces, ""), 0
        if not text:
            break
        if filler := _FILLER.match(text, start):
            end = filler.end()
        elif number is None and _ARRAY.match(text, start):
            number, end = 1, start + 1
        elif number and text[start] == "]":
            number, end = None, start + 1
        else:
            place = f"{name}:{line}" + (f": record {number:,}" if number else "")
            try:
                value, end = _DECODER.raw_decode(text, start)
            except RecursionError:
                raise InputError(f"{place}: the JSON is nested too deeply; mend it") from None
            except json.JSONDecodeError as error:
                # The text so far can end within a string, within "false" or within an escape.
                if error.msg.startswith("Unterminated") or error.pos > len(text) - 13:
                    _check_length(size := len(text) - start, place)
                    # It is tried again at twice its length, which keeps the time linear.
                    if more := take_lines(pieces, limit, min(size, limit + 1 - size)):
                        text, start = text[start:] + "".join(more), 0
                        continue
                line += text.count("\n", start, error.pos)
                raise InputError(
                    f"{place}: not valid JSON ({error.msg.removesuffix(' at')} at line {line}); "
                    "mend it, or export the file again"
                ) from None
            _check_length(end - start, place)
            yield Record(value, place)
            number = number and number + 1
        line += text.count("\n", start, end)
        start = end
    if number:
        raise InputError(f"{name}: the JSON array is never closed; export or fetch the file again")


def _check_length(characters: int, place: str) -> None:
    if characters > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{place}: the record is longer than the limit of {MAX_LINE_CHARACTERS:,} characters; "
            "divide it into several"
        )
