"""From a path or standard input to lines of text, and the limits that all readers share."""

import gzip
import io
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any

from cmvner.errors import InputError
from cmvner.util.files import StrPath

# Raw text may hold a whole book on one line; a long novel has 3 million characters.
# It is also the limit of a JSON record, and of a file of BRAT's.
MAX_LINE_CHARACTERS = 10_000_000
# A line of a column file: one word and its columns, or a comment.
MAX_ROW_CHARACTERS = 100_000
# The longest words of web text are addresses of a few hundred characters.
MAX_WORD_CHARACTERS = 10_000
# Reached only by a file without sentence breaks, which could not be streamed.
MAX_SENTENCE_WORDS = 100_000
MAX_COLUMNS = 100
# chardet gets so many bytes. They hold most corpora whole, and a larger input still streams.
HEAD_BYTES = 1 << 24
GZIP_MAGIC = b"\x1f\x8b"
# The name of the format, and the first byte of the header that follows it.
PARQUET_MAGIC = b"PAR1\x15"
_JSON_ARRAY = re.compile(rb'(\xef\xbb\xbf)?\s*\[\s*[\[{]\s*"')
# By chardet's names. Given more code pages to choose from, it misreads words such as "España".
_CODE_PAGES = {"cp1252": "Windows-1252", "iso8859-1": "Latin-1"}
_NAMES = {"ascii": "UTF-8", **_CODE_PAGES}
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", *_NAMES)


class LineError(Exception):
    """A cause and its cure. The reader that catches it adds the file and the line."""


class MixedEncodingError(InputError):
    """A file that is partly UTF-8, and partly not."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Turns a `LineError` into a refusal that says where it happened."""
    try:
        yield
    except LineError as error:
        raise InputError(f"{place}: {error}") from None


def shown(text: str) -> str:
    """Text from a file, fit for a one-line message: short, and with nothing invisible."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:40])
    return f'"{visible}{"..." if len(text) > 40 else ""}"'


def source_name(path: StrPath) -> str:
    """What messages call the input."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


@contextmanager
def open_lines(path: StrPath, encoding: str | None = None, live: bool = False) -> Iterator["Lines"]:
    """Open a file, or standard input for "-". Without an encoding it is worked out.

    With `live`, a pipe gives each line as it arrives. Nothing is read ahead, so it is UTF-8.
    """
    name = source_name(path)
    with ExitStack() as stack:
        with _reported(name):
            if os.fspath(path) == "-":
                raw = sys.stdin.buffer
            else:  # Buffered, since a raw read of a pipe gives only what has arrived.
                raw = stack.enter_context(io.BufferedReader(io.FileIO(path)))
            lines = Lines(raw, name, encoding, live and not _is_regular(raw))
        yield lines


def wanted_lines(lines: Iterable[str], skipped: int | None = None) -> Iterator[str]:
    """The lines after --skip_lines, with doubled line ends mended."""
    lines = iter(lines)
    first_two = list(islice(lines, 2))
    lines = chain(first_two, lines)
    # CRLF written in text mode on Windows becomes CR CR LF, which would end every sentence.
    if first_two[1:] == ["\r\n"] and first_two[0].endswith("\r"):
        lines = (line for line in lines if line != "\r\n")
    return islice(lines, skipped, None)


def take_lines(lines: Iterator[str], count: int, characters: int) -> list[str]:
    """The next `count` lines, or fewer if those already have so many characters."""
    taken = []
    for line in islice(lines, count):
        taken.append(line)
        if (characters := characters - len(line)) <= 0:
            break
    return taken


def is_undecoded(text: str) -> bool:
    """Whether it has Python's stand-ins for bytes that its encoding lacks."""
    try:
        text.encode()  # Several times as fast as a search for them.
    except UnicodeEncodeError:
        return True
    return False


class Lines:
    """Decoded lines with their ends. Only LF, CRLF and CR end a line."""

    def __init__(self, raw: Any, name: str, encoding: str | None, live: bool) -> None:
        self.name, self._given = name, 0
        # A reader that can do without a line may ask `is_undecoded` itself.
        self.refuses_undecoded = True
        self._source = _Borrowed(_unpacked(io.BufferedReader(_Borrowed(raw, live))), live)
        stream = io.BufferedReader(self._source, 1 << 16 if live else HEAD_BYTES)
        head = stream.peek()
        if head.startswith(PARQUET_MAGIC):
            raise InputError(
                f"{name}: is Parquet, which is read only as a labelled corpus, and not through a "
                "pipe or gzip; save it as JSON Lines, as pandas does with "
                'to_json(PATH, orient="records", lines=True)'
            )
        self.encoding = encoding or ("UTF-8" if live else _encoding_of(head))
        # One stray byte makes chardet rule out UTF-8, and all other letters would be garbled.
        self._doubted_head = head if not encoding and self.encoding in _CODE_PAGES.values() else b""
        try:
            text = io.TextIOWrapper(stream, self.encoding, errors="surrogateescape", newline="")
        except LookupError as error:
            raise InputError(f"{encoding} is not a text encoding; check --encoding") from error
        # An annotation tool may write its whole export on one line, which then comes in pieces.
        self._lines = self._checked(text, cuts_long_lines=bool(_JSON_ARRAY.match(head)))

    def __iter__(self) -> Iterator[str]:
        return self._lines

    @property
    def may_wait(self) -> bool:
        """Whether the next line of a live pipe has yet to arrive in full."""
        return self._source.live and self._given >= self._source.line_ends

    def note(self, cure: str = "give --encoding") -> str:
        is_sure = self.encoding == "UTF-8"
        return self.encoding if is_sure else f"{self.encoding}; if letters look wrong, {cure}"

    def wrong_encoding(self, number: int) -> InputError:
        cure = "check --encoding, or save the whole file as UTF-8"
        if self._source.live:
            cure = "a pipe's encoding is not worked out, so name it, as with --encoding cp1252"
        return InputError(f"{self.name}:{number}: this line is not {self.encoding}; {cure}")

    def _checked(self, text: io.TextIOWrapper, cuts_long_lines: bool) -> Iterator[str]:
        limit = MAX_LINE_CHARACTERS
        with _reported(self.name):
            for number, line in enumerate(iter(partial(text.readline, limit + 2), ""), 1):
                if "\0" in line:
                    raise InputError(
                        f"{self.name}:{number}: has a zero byte, so this is not text; save a "
                        "spreadsheet as CSV or a PDF as text, unpack an archive, or name the "
                        "encoding with --encoding"
                    )
                if len(line) > limit and len(line.rstrip("\r\n")) > limit and not cuts_long_lines:
                    raise InputError(
                        f"{self.name}:{number}: the line is longer than the limit of "
                        f"{limit:,} characters; break it up"
                    )
                if not line.isascii():
                    if self._doubted_head and _is_garbled_utf8(line, self.encoding):
                        raise self._mix(number)
                    if self.refuses_undecoded and is_undecoded(line):
                        raise self.wrong_encoding(number)
                    line = line.removeprefix("\ufeff") if number == 1 else line
                self._given = number
                yield line

    def _mix(self, number: int) -> MixedEncodingError:
        """The refusal of a line in UTF-8 and another that is not. It names the later one."""
        lines = self._doubted_head.decode("utf-8", "surrogateescape").split("\n")
        other = next((n for n, line in enumerate(lines, 1) if is_undecoded(line)), number)
        cause = f"{other}: this line is not UTF-8"
        if other < number:
            cause = f"{number}: this line is UTF-8, but line {other} is not"
        return MixedEncodingError(
            f"{self.name}:{cause}; mend the line that is not UTF-8, or save each part as UTF-8 "
            "before joining them; if the file has only one encoding, name it with --encoding"
        )


class _Borrowed(io.RawIOBase):
    """Leaves a stream open. If it is live, a read does not wait for a full buffer."""

    def __init__(self, stream: Any, live: bool) -> None:
        self._stream, self.live, self.line_ends = stream, live, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.live:
            return self._stream.readinto(buffer)
        # Not `readinto1`, which waits for more although it has bytes in its buffer.
        arrived = self._stream.read1(len(buffer))
        buffer[: len(arrived)] = arrived
        self.line_ends += arrived.count(b"\n")
        return len(arrived)


def _is_regular(stream: Any) -> bool:
    with suppress(io.UnsupportedOperation):
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return False


def _unpacked(stream: io.BufferedReader) -> Any:
    # Not xopen: conlleval.py runs with nothing installed, and xopen's gzip reader loses the lines
    # that a pipe gave before its fault.
    return gzip.open(stream) if stream.peek().startswith(GZIP_MAGIC) else stream


def _encoding_of(head: bytes) -> str:
    import chardet  # Late, because conlleval.py runs without it.

    found = chardet.detect(
        head,
        max_bytes=HEAD_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding="iso8859-1",
        prefer_superset=False,
        compat_names=False,
    )
    encoding = found["encoding"] or "utf-8"
    return _NAMES.get(encoding, encoding.upper())


def _is_garbled_utf8(line: str, code_page: str) -> bool:
    # ftfy is slow, and it also objects to odd punctuation that could not be UTF-8.
    if line.encode(code_page, "surrogateescape").decode("utf-8", "ignore").isascii():
        return False
    from ftfy.badness import is_bad

    return is_undecoded(line) or is_bad(line)


@contextmanager
def _reported(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{name}: cannot be decoded ({error}); check --encoding") from error
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{name}: damaged gzip data ({error}); fetch the file again") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}; check the path") from error
