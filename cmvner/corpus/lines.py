"""From a path or standard input to lines of text, in constant memory."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from cmvner.corpus.limits import MAX_LINE_CHARACTERS
from cmvner.errors import InputError
from cmvner.files import StrPath

_HEAD_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
_BOM = "\ufeff"
# Windows-1252 is Latin-1 with punctuation in place of most of the controls from 0x80 to 0x9f.
_WINDOWS_1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or byte for byte in range(128, 160)}
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
# Windows-1252 can be valid UTF-8 by chance, as ß“ is, but not so as to give these characters.
_SURELY_UTF8 = re.compile("[\x80-\xff\u2000-\u20ff]|[^\0-\x7f]{2}")


def source_name(path: StrPath) -> str:
    """What messages call the input."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


@contextmanager
def open_lines(path: StrPath, encoding: str | None = None) -> Iterator["Lines"]:
    """Open a file, or standard input for "-". Without an encoding it is worked out."""
    name = source_name(path)
    with ExitStack() as stack:
        with _reported(name):
            is_file = os.fspath(path) != "-"
            raw = stack.enter_context(io.FileIO(path)) if is_file else sys.stdin.buffer
            lines = Lines(raw, name, encoding)
        yield lines


class Lines:
    """Decoded lines with their ends. Only LF, CRLF and CR end a line."""

    def __init__(self, raw: Any, name: str, encoding: str | None) -> None:
        self.name = name
        stream = io.BufferedReader(_Borrowed(raw), _HEAD_BYTES)
        self.compressed = stream.peek().startswith(_GZIP_MAGIC)
        if self.compressed:
            stream = io.BufferedReader(_Borrowed(gzip.GzipFile(fileobj=stream)), _HEAD_BYTES)
        # None while every line so far has been ASCII.
        self.encoding = encoding or _evident_encoding(stream.peek())
        self._is_open_question = self.encoding is None
        self._is_given = encoding is not None
        try:
            codec = self.encoding or "utf-8"
            self._text = io.TextIOWrapper(stream, codec, errors="surrogateescape", newline="")
        except LookupError as error:
            raise InputError(f"{encoding} is not a text encoding; check --encoding") from error
        self._lines = self._decoded()

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def _decoded(self) -> Iterator[str]:
        lines = iter(partial(self._text.readline, MAX_LINE_CHARACTERS + 2), "")
        with _reported(self.name):
            for number, line in enumerate(lines, 1):
                if len(line) > MAX_LINE_CHARACTERS or "\0" in line:
                    self._check_size_and_kind(line, number)
                if not line.isascii():
                    line = self._beyond_ascii(line, number)
                    if number == 1:
                        line = line.removeprefix(_BOM)
                yield line

    def _check_size_and_kind(self, line: str, number: int) -> None:
        if "\0" in line:
            raise InputError(
                f"{self.name}:{number}: has a zero byte, so this is not text; save a spreadsheet "
                "as CSV or text, unpack an archive, or name the encoding with --encoding"
            )
        if len(line.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{self.name}:{number}: the line is longer than the limit of "
                f"{MAX_LINE_CHARACTERS:,} characters; break it up"
            )

    def _beyond_ascii(self, line: str, number: int) -> str:
        is_valid = not _UNDECODED_BYTE.search(line)
        self.encoding = self.encoding or ("UTF-8" if is_valid else "Latin-1")
        if self._is_open_question and self.encoding != "UTF-8":
            if not (is_valid and _SURELY_UTF8.search(line)):
                latin1 = line.encode("utf-8", "surrogateescape").decode("latin-1")
                if (windows := latin1.translate(_WINDOWS_1252)) != latin1:
                    self.encoding = "Windows-1252"
                return windows
        elif is_valid:
            return line
        cure = (
            "check --encoding"
            if self._is_given
            else "the lines before it are, so save the whole file as UTF-8, or give --encoding"
        )
        raise InputError(f"{self.name}:{number}: this line is not {self.encoding}; {cure}")


class _Borrowed(io.RawIOBase):
    """Reads a stream without waiting for a full buffer, and leaves it open afterwards."""

    def __init__(self, stream: Any) -> None:
        self._read_into = getattr(stream, "readinto1", stream.readinto)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._read_into(buffer)


def _evident_encoding(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "UTF-16"
    # Without a byte order mark, UTF-16 shows in the zero half of each ASCII character.
    for encoding, high, low in (("UTF-16-LE", 1, 0), ("UTF-16-BE", 0, 1)):
        if head[high::2].count(0) > 10 * head[low::2].count(0) + len(head) // 20:
            return encoding
    return None


@contextmanager
def _reported(name: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name}: damaged gzip data ({error}); fetch the file again") from error
    except UnicodeError as error:
        raise InputError(f"{name}: cannot be decoded ({error}); check --encoding") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}; check the path") from error
