"""A bar on a terminal, and plain periodic lines in a log."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from statistics import fmean

from tqdm import tqdm

from cmvner.util.console import notice

SECONDS_BETWEEN_LINES = 60
# The time left follows the recent pace, since a busy hour or a resumed stretch says little.
LINES_OF_PACE = 10

_callback: ContextVar[Callable[[float], None] | None] = ContextVar("callback", default=None)


@contextmanager
def progress_callback(callback: Callable[[float], None]) -> Iterator[None]:
    """Call back with the share done as this thread's work goes on. Raising stops the work."""
    before = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(before)


def report_progress(share: float = 0) -> None:
    """A share of 0 only gives the callback a chance to stop the work, as before a costly step."""
    if callback := _callback.get():
        callback(share)


class Progress:
    """Counts up from `done` to `total`.

    A log gets a line each minute, or after every `every` units. Work that reports a loss also
    gets one after its first unit and its last.
    """

    def __init__(
        self, title: str, total: int, unit: str, done: int = 0, every: int = 0, shown: bool = True
    ) -> None:
        self._title, self._total, self._unit, self._every = title, total, unit, every
        self._done, self._first = done, done + 1
        # One batch's loss is too noisy to read, so the mean of the last twenty is shown.
        self._losses: deque[float] = deque(maxlen=20)
        self._lines: deque[tuple[float, int]] = deque(maxlen=LINES_OF_PACE)  # time, units done
        self._shown, self._bar = shown, None
        if shown and sys.stderr.isatty():
            self._bar = tqdm(desc=title, total=total, initial=done, unit=f" {unit}")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *failure: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def say(self, message: str) -> None:
        """A notice, which goes above the bar if there is one."""
        with tqdm.external_write_mode(sys.stderr):
            notice(message)

    def advance(self, loss: float | None = None) -> None:
        self._done += 1
        report_progress(self._done / self._total)
        if self._done == self._first:  # It included tracing and compiling, so timing begins now.
            self._lines.append((time.monotonic(), self._done))
        if loss is not None:
            self._losses.append(loss)
        mean_loss = f"loss {fmean(self._losses):.4f}" if self._losses else ""
        if self._bar is not None:
            self._bar.set_postfix_str(mean_loss, refresh=False)
            self._bar.update()
        elif self._shown and self._line_is_due():
            notice(self._next_line(mean_loss))

    def _line_is_due(self) -> bool:
        if self._losses and self._done in (self._first, self._total):
            return True
        if self._every:
            return self._done % self._every == 0
        return time.monotonic() - self._lines[-1][0] >= SECONDS_BETWEEN_LINES

    def _next_line(self, loss: str) -> str:
        now, (since, start) = time.monotonic(), self._lines[0]
        self._lines.append((now, self._done))
        form = f"{self._title}: {{n}}/{{total}} {self._unit}{{postfix}}"
        if self._done > start:
            form += ", {remaining} left"
        return tqdm.format_meter(
            self._done, self._total, now - since, bar_format=form, postfix=loss, initial=start
        )
