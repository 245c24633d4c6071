"""A bar on a terminal, and plain periodic lines in a log."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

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
        self._first = self._done = done
        self._started = self._last_line = time.monotonic()
        self._lines: deque[tuple[float, int]] = deque(maxlen=LINES_OF_PACE)  # time, units done
        # One batch's loss is too noisy to read, so the mean of the last twenty is shown.
        self._losses: deque[float] = deque(maxlen=20)
        self._logged = shown and not sys.stderr.isatty()
        self._bar = None
        if shown and not self._logged:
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
        if self._done == self._first + 1:  # The first unit includes tracing and compiling.
            self._started = time.monotonic()
        if loss is not None:
            self._losses.append(loss)
        mean_loss = f"loss {sum(self._losses) / len(self._losses):.4f}" if self._losses else ""
        if self._bar is not None:
            self._bar.set_postfix_str(mean_loss, refresh=False)
            self._bar.update()
        elif self._logged and self._line_is_due():
            self._last_line = time.monotonic()
            since, done_then = self._lines[0] if self._lines else (self._started, self._first + 1)
            self._lines.append((self._last_line, self._done))
            left, timed = "", self._done - done_then
            if timed:
                pace = (self._last_line - since) / timed
                left = f"{tqdm.format_interval(pace * (self._total - self._done))} left"
            count = f"{self._done}/{self._total} {self._unit}"
            notice(f"{self._title}: {', '.join(filter(None, [count, mean_loss, left]))}")

    def _line_is_due(self) -> bool:
        if self._losses and self._done in (self._first + 1, self._total):
            return True
        if self._every:
            return self._done % self._every == 0
        return time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES
