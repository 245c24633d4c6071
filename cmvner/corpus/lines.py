"""From a path or standard input to lines of text, in constant memory."""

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

from cmvner.corpus.read_options import ReadOptions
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
# The encoding is worked out from so many bytes. They hold most corpora whole, and a larger or an
# endless input still streams.
HEAD_BYTES = 1 << 24
GZIP_MAGIC = b"\x1f\x8b"
# The name of the format, and the first byte of the header that follows it.
PARQUET_MAGIC = b"PAR1\x15"
_JSON_ARRAY = re.compile(rb'(\xef\xbb\xbf)?\s*\[\s*[\[{]\s*"')
# By chardet's names. Given more code pages to choose from, it misreads words such as "España".
_CODE_PAGES = {"cp1252": "Windows-1252", "iso8859-1": "Latin-1"}
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", *_CODE_PAGES)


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
        # A reader with a limit of its own may take a line that is over the limit in pieces.
        self.cuts_long_lines = False
        # A reader that can do without a line may ask `is_undecoded` itself.
        self.refuses_undecoded = True
        size = 1 << 16 if live else HEAD_BYTES
        stream = io.BufferedReader(_Borrowed(raw, live), size)
        self.compressed = stream.peek().startswith(GZIP_MAGIC)
        if self.compressed:
            stream = io.BufferedReader(_Borrowed(gzip.open(stream), live), size)  # noqa: SIM115
        self._source: Any = stream.raw
        head = stream.peek()
        if head.startswith(PARQUET_MAGIC):
            raise InputError(
                f"{name}: is Parquet, which is read only as a labelled corpus, and not through a "
                "pipe or gzip; save it as JSON Lines, as pandas does with "
                'to_json(PATH, orient="records", lines=True)'
            )
        # An annotation tool may write its whole export on one line.
        self.is_json_array = bool(_JSON_ARRAY.match(head))
        self.encoding = encoding or ("UTF-8" if live else _encoding_of(head))
        self._may_be_mixed = not encoding and self.encoding in _CODE_PAGES.values()
        # One stray byte makes chardet rule out UTF-8, and all other letters would then be garbled.
        self._utf8_line = self._first_utf8_line(head) if self._may_be_mixed else 0
        if self._utf8_line:
            self.encoding, self._may_be_mixed = "UTF-8", False
        try:
            text = io.TextIOWrapper(stream, self.encoding, errors="surrogateescape", newline="")
        except LookupError as error:
            raise InputError(f"{encoding} is not a text encoding; check --encoding") from error
        self._lines = self._checked(text)

    def __iter__(self) -> Iterator[str]:
        return self._lines

    @property
    def may_wait(self) -> bool:
        """Whether the next line of a live pipe has yet to arrive in full."""
        return self._source.live and self._given >= self._source.line_ends

    def note(self, cure: str = "give --encoding") -> str:
        is_sure = self.encoding in ("ASCII", "UTF-8")
        return self.encoding if is_sure else f"{self.encoding}; if letters look wrong, {cure}"

    def _checked(self, text: io.TextIOWrapper) -> Iterator[str]:
        limit = MAX_LINE_CHARACTERS
        with _reported(self.name):
            for number, line in enumerate(iter(partial(text.readline, limit + 2), ""), 1):
                if "\0" in line:
                    raise InputError(
                        f"{self.name}:{number}: has a zero byte, so this is not text; save a "
                        "spreadsheet as CSV or a PDF as text, unpack an archive, or name the "
                        "encoding with --encoding"
                    )
                is_long = len(line) > limit and len(line.rstrip("\r\n")) > limit
                if is_long and not self.cuts_long_lines:
                    raise InputError(
                        f"{self.name}:{number}: the line is longer than the limit of "
                        f"{limit:,} characters; break it up"
                    )
                if not line.isascii():
                    if self.refuses_undecoded and is_undecoded(line):
                        raise self.wrong_encoding(number)
                    if self._may_be_mixed and self._is_utf8(line.encode(self.encoding, "ignore")):
                        raise self.wrong_encoding(number)
                    line = line.removeprefix("\ufeff") if number == 1 else line
                self._given = number
                yield line

    def wrong_encoding(self, number: int) -> InputError:
        """The refusal of a line. Of two lines that disagree, it is the later one's."""
        cause = f"{number}: this line is not {self.encoding}"
        if number < self._utf8_line:
            cause = f"{self._utf8_line}: this line is UTF-8, but line {number} is not"
        cure = "check --encoding, or save the whole file as UTF-8"
        if self._utf8_line or self._may_be_mixed:
            cure = (
                "mend the line that is not UTF-8, or save each part as UTF-8 before joining them; "
                "if the file has only one encoding, name it with --encoding"
            )
        elif self._source.live:
            cure = "a pipe's encoding is not worked out, so name it, as with --encoding cp1252"
        return InputError(f"{self.name}:{cause}; {cure}")

    def _first_utf8_line(self, head: bytes) -> int:
        lines = () if head.decode("utf-8", "ignore").isascii() else io.BytesIO(head)
        return next((n for n, line in enumerate(lines, 1) if self._is_utf8(line)), 0)

    def _is_utf8(self, line: bytes) -> bool:
        """Whether it has letters in UTF-8, and not just by chance, as the end of "Spaß“" has."""
        if line.decode("utf-8", "ignore").isascii():
            return False
        from ftfy.badness import is_bad

        return is_bad(line.decode(self.encoding, "replace"))


class _Borrowed(io.RawIOBase):
    """Leaves a stream open. If it is live, a read does not wait for a full buffer."""

    def __init__(self, stream: Any, live: bool) -> None:
        self._stream, self.live, self.line_ends = stream, live, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self.live:
            return self._stream.readinto(buffer)
        count = getattr(self._stream, "readinto1", self._stream.readinto)(buffer)
        self.line_ends += bytes(buffer[:count]).count(b"\n")
        return count


def _is_regular(stream: Any) -> bool:
    with suppress(io.UnsupportedOperation):
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return False


def _encoding_of(head: bytes) -> str:
    if head.isascii() and b"\0" not in head:
        return "ASCII" if len(head) < HEAD_BYTES else "UTF-8"
    # Late, because conlleval.py runs without it.
    import chardet

    found = chardet.detect(
        head,
        max_bytes=HEAD_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding="iso8859-1",
        prefer_superset=True,
        compat_names=False,
    )
    encoding = found["encoding"] or "utf-8"
    return _CODE_PAGES.get(encoding, encoding.upper())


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
