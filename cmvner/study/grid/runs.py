"""One run of a grid: where its files are, how it stands, and starting it."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import IO

from cmvner.errors import REQUEUE_STATUS, CommandError, Interrupted
from cmvner.run.records import record_path
from cmvner.util.console import notice
from cmvner.util.files import SET_ASIDE, atomic_file
from cmvner.util.locks import claim, is_claimed
from cmvner.util.signals import STOP_SIGNALS

# ner.py lies beside the package, in a checkout and once installed.
ENTRY = Path(__file__).resolve().parents[3] / "ner.py"


class State(Enum):
    FINISHED = "finished"
    RUNNING = "running"
    FAILED = "failed"
    MISSING = "missing"  # not begun, or stopped on the way


@dataclass(frozen=True)
class GridRun:
    name: str
    stage_folder: Path
    flags: list[str]
    working_dir: Path
    resumable: bool
    keeps_model: bool = False

    @property
    def record(self) -> Path:
        return record_path(self.stage_folder, self.name)

    @property
    def checkpoint_dir(self) -> Path:
        return self.stage_folder / "checkpoints" / self.name

    @property
    def model_dir(self) -> Path:
        return self.stage_folder / "models" / self.name

    @property
    def log(self) -> Path:
        """The run's output. A lock on it, which dies with the process, marks it as running."""
        return self.stage_folder / "logs" / f"{self.name}.log"

    @property
    def failure(self) -> Path:
        """One line on why the last attempt failed."""
        return self.log.with_suffix(".failed")

    @property
    def command(self) -> list[str]:
        return [
            *(sys.executable, str(ENTRY), *self.flags),
            *("--output_dir", str(self.stage_folder), "--output_file", self.name),
            *(("--checkpoint_dir", str(self.checkpoint_dir)) if self.resumable else ()),
            *(("--ner_model_dir", str(self.model_dir)) if self.keeps_model else ()),
        ]

    def state(self) -> State:
        if self.record.exists():
            return State.FINISHED
        if is_claimed(self.log):
            return State.RUNNING
        return State.FAILED if self.failure.exists() else State.MISSING

    def forget_attempts(self) -> None:
        shutil.rmtree(self.checkpoint_dir, ignore_errors=True)
        self.failure.unlink(missing_ok=True)


def abandon(runs: Sequence[GridRun], overwrite: bool) -> None:
    """Let the runs begin anew. Their checkpoints may hold hours of training, so they are kept."""
    moment, aside = time.strftime("%Y%m%d-%H%M%S"), None
    for run in runs:
        if not overwrite and any(run.checkpoint_dir.glob("[!.]*")):
            grid_folder = run.stage_folder.parent
            aside = grid_folder / SET_ASIDE / moment
            place = aside / run.checkpoint_dir.relative_to(grid_folder)
            try:
                os.renames(run.checkpoint_dir, place)
            except OSError as error:
                raise CommandError(
                    f"{run.checkpoint_dir}: could not be moved to {place} ({error.strerror}); "
                    "try again, or delete it with --overwrite"
                ) from error
        run.forget_attempts()
    if aside:
        notice(f"the checkpoints of runs that no longer fit the grid were moved to {aside}")


def execute(runs: Sequence[GridRun]) -> int:
    """Do the runs in turn, each in a process of its own, and count those that fail."""
    failures = 0
    with _Stop() as stop:
        for number, run in enumerate(runs, 1):
            if stop.asked:
                break
            outcome = _attempt(run, stop, f"[{number}/{len(runs)}]")
            failures += outcome is State.FAILED
    if stop.asked:
        raise Interrupted("a signal stopped the grid; the same command resumes it")
    return failures


class _Stop:
    """Passes a signal on to the run in progress, which saves its checkpoint and ends."""

    asked = False
    process: subprocess.Popen[bytes] | None = None

    def ask(self, number: int, _frame: object = None) -> None:
        self.asked = True
        if self.process:
            self.process.send_signal(number)

    def __enter__(self) -> "_Stop":
        self._previous = {number: signal.signal(number, self.ask) for number in STOP_SIGNALS}
        return self

    def __exit__(self, *failure: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)


def _attempt(run: GridRun, stop: _Stop, progress: str) -> State:
    try:
        run.log.parent.mkdir(parents=True, exist_ok=True)
        with run.log.open("ab", buffering=0) as log:
            if not claim(log):
                notice(f"{progress} {run.name} is running elsewhere")
                return State.RUNNING
            status = 0
            if not run.record.exists():
                notice(f"{progress} {run.name}")
                run.failure.unlink(missing_ok=True)
                status = _run_process(run, log, stop)
            return _settle(run, status, stop)
    except OSError as error:
        raise CommandError(
            f"{error.filename or run.log}: {error.strerror}, so {run.name} could not be run"
        ) from error


def _run_process(run: GridRun, log: IO[bytes], stop: _Stop) -> int:
    log.write(f"$ {shlex.join(run.command)}\n".encode(errors="replace"))
    with subprocess.Popen(
        run.command, cwd=run.working_dir, stdin=subprocess.DEVNULL, stdout=log, stderr=log
    ) as process:
        stop.process = process
        if stop.asked:  # The signal came while the process was being made.
            process.terminate()
        return process.wait()


def _settle(run: GridRun, status: int, stop: _Stop) -> State:
    if run.record.exists():
        run.forget_attempts()
        return State.FINISHED
    if stop.asked or status == REQUEUE_STATUS:
        stop.asked = True
        return State.MISSING
    ending = f"status {status}" if status >= 0 else f"signal {-status}"
    reason = f"{ending}: {_last_words(run.log)}"
    with atomic_file(run.failure) as file:
        file.write(f"{reason}\n")
    notice(f"{run.name} failed with {reason}; see {run.log}")
    return State.FAILED


def _last_words(log: Path) -> str:
    lines = log.read_text("utf-8", errors="replace").strip().splitlines()
    return "no message" if not lines or lines[-1].startswith("$ ") else lines[-1].strip()
