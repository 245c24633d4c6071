"""Stopping without loss: at Ctrl-C, and at Slurm's signals for a preemption or the time limit."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from cmvner.errors import Interrupted

STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR1)
CTRL_C = "Ctrl-C"


class StopSignals:
    """While installed, ends the run with the requeue status when a signal comes.

    Python gives signals to the main thread alone, so a run in another thread handles none.
    """

    # False for a run from Python, whose caller goes on and needs its own handlers back.
    ends_process = True

    def __init__(self) -> None:
        self._received: str | None = None
        self._deferred = False
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> "StopSignals":
        self.install()
        return self

    def __exit__(self, *failure: object) -> None:
        self.uninstall()

    def install(self) -> None:
        if _in_main_thread():
            self._previous = {each: signal.signal(each, self._handle) for each in STOP_SIGNALS}

    def uninstall(self) -> None:
        # Slurm may signal twice, and the second signal must not replace our exit status.
        ignore = self.ends_process and self._received not in (None, CTRL_C)
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_IGN if ignore else handler)

    def received(self) -> bool:
        return self._received is not None

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Only note a signal, so that the work in progress can be saved first."""
        self._deferred = True
        takes_ctrl_c = False
        if _in_main_thread():
            for number in STOP_SIGNALS:  # TensorFlow's multi-worker runtime takes SIGTERM over.
                signal.signal(number, self._handle)
            takes_ctrl_c = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if takes_ctrl_c:
            signal.signal(signal.SIGINT, self._handle_ctrl_c)
        try:
            yield
        finally:
            self._deferred = False
            if takes_ctrl_c:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.received():
            raise self.interruption()

    def interruption(self, detail: str = "") -> Interrupted:
        cause = self._received or "a signal to another worker"
        stop = Interrupted(f"stopped by {cause}{detail}; run the same command to resume")
        if cause == CTRL_C:  # Whoever pressed it does not want the job requeued.
            stop.status = 128 + signal.SIGINT
        return stop

    def _handle_ctrl_c(self, number: int, frame: FrameType | None) -> None:
        self._received = CTRL_C
        _say("\nCtrl-C: saving after this step; press it again to stop without saving")
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        first = self._received is None
        self._received = signal.Signals(number).name
        if first and not self._deferred:
            raise self.interruption()
        if first:
            _say(f"{self._received}: saving after this step")


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _say(message: str) -> None:
    # A handler can run in the middle of a print, and Python's streams are not re-entrant.
    with suppress(OSError):
        os.write(2, f"{message}\n".encode())
