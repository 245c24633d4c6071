"""What commands print: data on standard output, and everything else on standard error."""

import io
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from errno import EDQUOT, EFBIG, ENOSPC, EPIPE
from pathlib import Path

from cmvner.errors import REQUEUE_STATUS, CommandError, Interrupted

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as arguments of the line break before it.
        "[": "{[}",
        "*": "{*}",
    }
)
# Where a spreadsheet would see a formula, also one that splits its cells at semicolons or tabs.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


def notice(message: str) -> None:
    with suppress(OSError):  # A log that cannot be written is no reason to lose a run.
        print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    notice(f"warning: {message}")


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"


def points(difference: float) -> str:
    """A difference between two fractions in percentage points, with its sign."""
    return f"{100 * difference:+.2f}"


def format_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Align the first columns to the left, and the rest, which hold figures, to the right."""
    # Late, so that --help need not wait for it, and conlleval.py runs without it.
    from tabulate import tabulate

    alignment = ["left" if place < text_columns else "right" for place in range(len(rows[0]))]
    return tabulate(rows, tablefmt="plain", colalign=alignment, disable_numparse=True)


def spreadsheet_text(text: str) -> str:
    return _FORMULA.sub(r"\1'", text)


def latex_text(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)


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
