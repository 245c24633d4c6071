"""From a path or standard input to lines of text, in constant memory."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any

from cmvner.base.console import notice
from cmvner.base.files import StrPath
from cmvner.corpus.limits import MAX_LINE_CHARACTERS
from cmvner.corpus.read_options import ReadOptions
from cmvner.errors import InputError

_HEAD_BYTES = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"
# The name of the format, and the first byte of the header that follows it.
PARQUET_MAGIC = b"PAR1\x15"
_JSON_ARRAY = re.compile(rb'(\xef\xbb\xbf)?\s*\[\s*[\[{]\s*"')
_BOM = "\ufeff"
# By chardet's names. Given more code pages to choose from, it misreads words such as "España".
_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16-LE",
    "utf-16-be": "UTF-16-BE",
    "cp1252": "Windows-1252",
    "iso8859-1": "Latin-1",
}


class LineError(Exception):
    """A cause and its cure. The reader that catches it adds the file and the line."""


def shown(text: str) -> str:
    """Text from a file, fit for a one-line message: short, and with nothing invisible."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:40])
    return f'"{visible}{"..." if len(text) > 40 else ""}"'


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


def wanted_lines(lines: Iterable[str], options: ReadOptions | None = None) -> Iterator[str]:
    """The lines after --skip_lines, with doubled line ends mended."""
    lines = iter(lines)
    first_two = list(islice(lines, 2))
    lines = chain(first_two, lines)
    # CRLF written in text mode on Windows becomes CR CR LF, which would end every sentence.
    if first_two[1:] == ["\r\n"] and first_two[0].endswith("\r"):
        lines = (line for line in lines if line != "\r\n")
    return islice(lines, options.skip_lines if options else 0, None)


def take_lines(lines: Iterator[str], count: int, characters: int) -> list[str]:
    """The next `count` lines, or fewer if those already have so many characters."""
    taken = []
    for line in islice(lines, count):
        taken.append(line)
        if (characters := characters - len(line)) <= 0:
            break
    return taken


class Lines:
    """Decoded lines with their ends. Only LF, CRLF and CR end a line.

    The first line beyond ASCII settles the encoding, so a pipe need never be read ahead.
    """

    def __init__(self, raw: Any, name: str, encoding: str | None) -> None:
        self.name = name
        self._source, self._given = _Borrowed(raw), 0
        stream = io.BufferedReader(self._source, _HEAD_BYTES)
        self.compressed = stream.peek().startswith(_GZIP_MAGIC)
        if self.compressed:
            self._source = _Borrowed(gzip.GzipFile(fileobj=stream))
            stream = io.BufferedReader(self._source, _HEAD_BYTES)
        if stream.peek().startswith(PARQUET_MAGIC):
            raise InputError(
                f"{name}: is Parquet, which is read only as a labelled corpus, and not through a "
                "pipe or gzip; save it as JSON Lines, as pandas does with "
                'to_json(PATH, orient="records", lines=True)'
            )
        # An annotation tool may write its whole export on one line.
        self.is_json_array = bool(_JSON_ARRAY.match(stream.peek()))
        self._cuts_long_lines = False
        # UTF-16 cannot wait for a line, because its line ends are other bytes.
        self._settled = encoding or _utf16_form(stream.peek())
        try:
            codec = self._settled or "utf-8"
            self._text = io.TextIOWrapper(stream, codec, errors="surrogateescape", newline="")
        except LookupError as error:
            raise InputError(f"{encoding} is not a text encoding; check --encoding") from error
        self._lines = self._decoded()

    def __iter__(self) -> Iterator[str]:
        return self._lines

    @property
    def encoding(self) -> str:
        """That of the lines read so far."""
        return self._settled or "ASCII"

    @property
    def may_wait(self) -> bool:
        """Whether the next line has yet to arrive in full."""
        return self._given >= self._source.line_ends

    def cut_long_lines(self) -> None:
        """Give a line that is over the limit in pieces, to a reader with a limit of its own."""
        self._cuts_long_lines = True

    def announced(
        self, tell: Callable[[str], None] | None = None, cure: str = "give --encoding"
    ) -> Iterator[str]:
        """The lines, with a notice of their encoding as soon as it is known."""
        tell = tell or (lambda note: notice(f"{self.name}: {note}"))
        for line in self:
            if self._settled:
                doubt = "" if self.encoding == "UTF-8" else f"; if letters look wrong, {cure}"
                tell(self.encoding + doubt)
                yield from chain([line], self)
                return
            yield line
        tell(self.encoding)

    def _decoded(self) -> Iterator[str]:
        limit = MAX_LINE_CHARACTERS
        lines = iter(partial(self._text.readline, limit + 2), "")
        with _reported(self.name):
            for number, line in enumerate(lines, 1):
                if "\0" in line:
                    raise InputError(
                        f"{self.name}:{number}: has a zero byte, so this is not text; save a "
                        "spreadsheet as CSV or text, unpack an archive, or name the encoding with "
                        "--encoding"
                    )
                is_long = len(line) > limit and len(line.rstrip("\r\n")) > limit
                if is_long and not self._cuts_long_lines:
                    raise InputError(
                        f"{self.name}:{number}: the line is longer than the limit of "
                        f"{limit:,} characters; break it up"
                    )
                self._given = number
                yield line if line.isascii() else self._beyond_ascii(line, number)

    def _beyond_ascii(self, line: str, number: int) -> str:
        content = line.encode(self._text.encoding, "surrogateescape")
        self._settled = self._settled or _encoding_of(content)
        try:
            line = content.decode(self._settled)
        except UnicodeDecodeError:
            raise InputError(
                f"{self.name}:{number}: this line is not {self._settled}; check --encoding, or "
                "save the whole file as UTF-8"
            ) from None
        return line.removeprefix(_BOM) if number == 1 else line


class _Borrowed(io.RawIOBase):
    """Reads a stream without waiting for a full buffer, and leaves it open afterwards."""

    def __init__(self, stream: Any) -> None:
        self._read_into = getattr(stream, "readinto1", stream.readinto)
        self.line_ends = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._read_into(buffer)
        self.line_ends += bytes(buffer[:count]).count(b"\n")
        return count


def _encoding_of(content: bytes) -> str:
    # Late, because it takes a tenth of a second, which ASCII can do without.
    import chardet

    found = chardet.detect(
        content,
        max_bytes=len(content),
        include_encodings=_ENCODINGS,
        prefer_superset=True,
        compat_names=False,
    )
    return _ENCODINGS[found["encoding"] or "utf-8"]


def _utf16_form(head: bytes) -> str | None:
    if head.isascii() and b"\0" not in head:
        return None
    return encoding if (encoding := _encoding_of(head)).startswith("UTF-16") else None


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
