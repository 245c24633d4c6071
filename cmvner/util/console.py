"""How commands talk: data on standard output, everything else on standard error."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOSPC, EPIPE
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from cmvner.errors import REQUEUE_STATUS, CommandError, InputError, Interrupted

Number = TypeVar("Number", int, float)


def notice(message: str) -> None:
    with suppress(OSError):  # A log that cannot be written is no reason to lose a run.
        print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    notice(f"warning: {message}")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


@contextmanager
def silenced_stderr() -> Iterator[None]:
    """Discard what native code writes to standard error. Exceptions still get through."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


class _Store(argparse.Action):
    """argparse's default action, except that a repeated flag drops no file without a word."""

    def __call__(
        self, parser: argparse.ArgumentParser, flags: Any, value: Any, spelling: str | None = None
    ) -> None:
        earlier = getattr(flags, self.dest, self.default)
        if spelling and earlier is not self.default and earlier != value:
            if self.nargs == "+" and not self.type:  # Files and names add up; numbers do not.
                value = [*earlier, *value]
            elif self.metavar in ("FILE", "PATH", "PREFIX", "MODEL", "LABELS"):
                raise InputError(
                    f"{spelling} is given twice, as {earlier} and {value}, but takes one; drop one"
                    + " or join them into one file" * self.dest.endswith("_data")
                )
            elif self.metavar == "DIR" or self.dest == "output_file" or self.nargs == "+":
                # Scripts override these by adding their own arguments at the end.
                notice(f"{spelling} is given twice; {value} takes the place of {earlier}")
        setattr(flags, self.dest, value)


class Parser(argparse.ArgumentParser):
    """An argument parser whose complaints are one line, like every other bad input."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        super().__init__(*args, **kwargs)
        self.register("action", None, _Store)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def flag_adder(group: argparse._ActionsContainer) -> Callable[..., None]:
    """Declares flags as the help shows them: `add("--port N", "where to listen", 8080)`."""

    def add(usage: str, meaning: str, default: object = None, **options: Any) -> None:
        flag, _, metavar = usage.partition(" ")
        if metavar:
            options["metavar"] = metavar
        if default is not None:
            options["default"] = default
            meaning += "" if "default" in meaning else " (default: %(default)s)"
        group.add_argument(flag, help=meaning, **options)

    return add


def number_parser(
    kind: Callable[[str], Number], low: float, high: float, wanted: str
) -> Callable[[str], Number]:
    """A flag's `type`. `wanted` describes the range to someone who has left it."""

    def parse(text: str) -> Number:
        with suppress(ValueError):
            if low <= (value := kind(text)) <= high:
                return value
        raise argparse.ArgumentTypeError(f"{text} is not {wanted}")

    return parse


def exit_status(command: Callable[[], int | None]) -> int:
    """Run a command, and turn its expected failures into one message and a status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Batch jobs often run in the C locale, and our output is UTF-8 wherever it goes.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
    try:
        try:
            status = command()
        finally:  # Also after --help, which ends with SystemExit.
            sys.stdout.flush()
    except (CommandError, Interrupted) as error:
        notice(f"error: {error}" if isinstance(error, CommandError) else str(error))
        # A shell script between slurm-run.sh and us may hide our status.
        if error.status == REQUEUE_STATUS and (request := os.environ.get("CMV_NER_REQUEUE_FILE")):
            with suppress(OSError):
                Path(request).touch()
        return error.status
    except OSError as error:
        # Files of our own report their failures by name, so these are those of standard output.
        if error.filename or error.errno not in (EPIPE, ENOSPC, EDQUOT, EFBIG):
            raise
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == EPIPE:  # The reader left, as `head` does.
            return 128 + signal.SIGPIPE
        notice(f"error: standard output could not be written ({error.strerror}); send it elsewhere")
        return CommandError.status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status or 0
