"""SIGTERM and SIGUSR1, with which Slurm announces a preemption or the time limit."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from cmvner.errors import Interrupted

STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR1)


class StopSignals:
    """While installed, ends the run with the requeue status when a signal comes."""

    def __init__(self) -> None:
        self._received: str | None = None
        self._deferred = False
        self._previous: dict[signal.Signals, Any] = {}

    def install(self) -> None:
        self._previous = {number: signal.signal(number, self._handle) for number in STOP_SIGNALS}

    def uninstall(self) -> None:
        for number, handler in self._previous.items():
            # Slurm may signal twice, and the second one must not replace our exit status.
            signal.signal(number, signal.SIG_IGN if self._received else handler)

    def received(self) -> bool:
        return self._received is not None

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Only note a signal, so that the work in progress can be saved first."""
        self._deferred = True
        for number in STOP_SIGNALS:  # TensorFlow's multi-worker runtime takes SIGTERM over.
            signal.signal(number, self._handle)
        try:
            yield
        finally:
            self._deferred = False
        if self.received():
            raise self.interruption()

    def interruption(self, detail: str = "") -> Interrupted:
        cause = self._received or "a signal to another worker"
        return Interrupted(f"stopped by {cause}{detail}; run the same command to resume")

    def _handle(self, number: int, frame: FrameType | None) -> None:
        first = self._received is None
        self._received = signal.Signals(number).name
        if first and not self._deferred:
            raise self.interruption()
