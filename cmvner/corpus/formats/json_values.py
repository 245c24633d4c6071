"""The records of a JSON file, one at a time: JSON Lines, an array, or indented objects."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from cmvner.corpus.limits import MAX_LINE_CHARACTERS
from cmvner.errors import InputError

# Files joined with cat have a byte order mark at each join.
_FILLER = re.compile(r"(?:[\s\ufeff,]+|(?:#|//).*){0,100}")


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
    return value if isinstance(value, JsonNumber) else json.dumps(value, ensure_ascii=False)


class Record(NamedTuple):
    value: Any
    # The line on which it begins, or a table's row.
    line: int
    # For messages: the file and line, and in an array the record's number too.
    place: str


def json_records(lines: Iterable[tuple[int, str]], name: str) -> Iterator[Record]:
    """Only one record is in memory. A line that is over the limit may come in pieces."""
    scanner = _Scanner(iter(lines))
    number = None  # of the record in the array, while one is open
    while character := scanner.peek():
        if number is None and character == "[" and scanner.enter_array():
            number = 0
        elif number is not None and character == "]":
            scanner.advance(1)
            number = None
        else:
            line, place = scanner.line, f"{name}:{scanner.line}"
            if number is not None:
                number += 1
                place += f": record {number:,}"
            yield Record(scanner.value(place), line, place)
    if number is not None:
        raise InputError(f"{name}: the JSON array is never closed; export or fetch the file again")


class _Scanner:
    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self._lines = lines
        self._text = ""
        self._position = 0
        self.line = 0

    def peek(self) -> str:
        """The next character that is neither space, comma nor comment. Empty at the end."""
        while self._position < len(self._text) or self._read(1):
            filler = _FILLER.match(self._text, self._position)
            if not (filler and filler[0]):
                return self._text[self._position]
            self.advance(len(filler[0]))
        return ""

    def advance(self, count: int) -> None:
        self.line += self._text.count("\n", self._position, self._position + count)
        self._position += count

    def enter_array(self) -> bool:
        """Pass a bracket, unless it opens a pair of a text and its entities, which is a record."""
        self.advance(1)
        if self.peek() != '"':
            return True
        self._text, self._position = "[" + self._text[self._position :], 0
        return False

    def value(self, place: str) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except RecursionError:
                raise InputError(f"{place}: the JSON is nested too deeply; mend it") from None
            except json.JSONDecodeError as error:
                self._read_on_after(error, place)
            else:
                _check_size(end - self._position, place)
                self.advance(end - self._position)
                return value

    def _read_on_after(self, error: json.JSONDecodeError, place: str) -> None:
        """The record may only be unfinished: the text can end within "false" or an escape."""
        if error.msg.startswith("Unterminated") or error.pos >= len(self._text) - 12:
            held = len(self._text) - self._position
            _check_size(held, place)
            if self._read(min(held, MAX_LINE_CHARACTERS + 1 - held)):
                return
        line = self.line + error.doc.count("\n", self._position, error.pos)
        raise InputError(
            f"{place}: not valid JSON ({error.msg.removesuffix(' at')} at line {line}); "
            "mend it, or export the file again"
        ) from None

    def _read(self, wanted: int) -> bool:
        """Add lines of about so many characters, and say whether there were any."""
        added = []
        for number, line in self._lines:
            self.line = self.line or number
            is_piece = len(line) > MAX_LINE_CHARACTERS
            added.append(line if is_piece else line.rstrip("\r\n") + "\n")
            if (wanted := wanted - len(added[-1])) <= 0:
                break
        if added:
            self._text, self._position = "".join([self._text[self._position :], *added]), 0
        return bool(added)


def _check_size(characters: int, place: str) -> None:
    if characters > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{place}: the record is longer than the limit of {MAX_LINE_CHARACTERS:,} characters; "
            "divide it into several"
        )
