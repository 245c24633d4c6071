"""The training loop of every network: steps, progress, checkpoints, signals and resuming."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from itertools import islice
from typing import Any

from cmvner.errors import CommandError, InputError
from cmvner.training.checkpoints import Checkpointing, Header
from cmvner.training.history import EpochMonitor, History
from cmvner.training.schedule import Schedule
from cmvner.training.stack import cause_of, tf
from cmvner.training.step import TrainingStep
from cmvner.training.summaries import Summaries
from cmvner.util.console import notice
from cmvner.util.progress import Progress

PreparedBatch = list[list[Any]]  # the replicas' shares in each pass, from `TrainingStep.prepare`


class TrainingLoop(ABC):
    """A subclass supplies the batches and the rates, and looks at the model between steps."""

    total: int  # Training ends when `done` reaches this.
    unit = "steps"
    memory_cure = "raise --accumulation_steps, which takes the same batch in more passes"

    def __init__(self, step: TrainingStep, checkpointing: Checkpointing | None) -> None:
        self.step, self._checkpointing = step, checkpointing
        self.devices = step.model.devices
        self.number, self.seconds = 0, 0.0  # the steps so far and their time, over all restarts
        self.state: dict[str, Any] = step.state()  # what a checkpoint holds
        self.optional_state: dict[str, Any] = {}  # what an older checkpoint may lack

    @abstractmethod
    def batches(self) -> Iterator[PreparedBatch]:
        """The batches that follow step `number`."""

    @abstractmethod
    def rate(self, number: int) -> float: ...

    @abstractmethod
    def after_step(self, loss: float | None, stopping: bool, progress: Progress) -> None:
        """Called after each step, and without a loss before the first."""

    @property
    def done(self) -> int:
        return self.number

    @property
    def finished(self) -> bool:
        return self.done >= self.total

    def run(self, log_steps: int = 0) -> None:
        saving, is_chief = self._checkpointing, self.devices.is_chief
        with ExitStack() as held:
            if saving:
                self._resume(saving)
                held.enter_context(saving.signals.deferred())
            progress = Progress("training", self.total, self.unit, self.done, log_steps, is_chief)
            held.enter_context(progress)
            self.after_step(None, False, progress)
            batches, saved_at = self.batches(), time.monotonic()
            while not self.finished:
                before = self.done
                loss, stop = self._take(next(batches))
                for _ in range(before, self.done):
                    progress.advance(loss)
                self.after_step(loss, stop, progress)

                if not saving:
                    continue
                is_due = saving.is_due(self.number, time.monotonic() - saved_at)
                if is_chief and (stop or is_due or self.finished):
                    self._save(saving, is_last_chance=stop)
                    saved_at = time.monotonic()
                if stop:
                    # srun ends every task when the first one exits, so all wait for the save.
                    self.devices.value_on_chief(self.number)
                    raise saving.signals.interruption(f" and saved after {self._position()}")

    def _take(self, passes: PreparedBatch) -> tuple[float, bool]:
        """The step's loss, and whether any worker has been told to stop."""
        asked_to_stop = self._checkpointing.signals.received if self._checkpointing else None
        number, started = self.number + 1, time.monotonic()
        try:
            outcome = self.step.take(number, self.rate(number), passes, asked_to_stop)
        except tf.errors.ResourceExhaustedError as error:
            raise CommandError(
                f"step {number}: out of memory ({cause_of(error)}); {self.memory_cure}"
            ) from error
        self.number, self.seconds = number, self.seconds + time.monotonic() - started
        return outcome

    def _save(self, saving: Checkpointing, is_last_chance: bool) -> None:
        scaling = self.step.loss_scale, self.step.steps_at_scale
        header = Header(saving.identity, self.number, self.seconds, *scaling)
        with nullcontext() if is_last_chance else saving.checkpoint.warn_if_optional():
            saving.checkpoint.save(header, self.state | self.optional_state)

    def _resume(self, saving: Checkpointing) -> None:
        checkpoint = saving.checkpoint
        checkpoint.require_identity(saving.identity)  # Another run may have saved since our start.
        if header := checkpoint.header():
            self.number, self.seconds = header.step, header.seconds
            self.step.loss_scale = header.loss_scale
            self.step.steps_at_scale = header.steps_at_scale
        if self.devices.value_on_chief(self.number) != self.number:
            raise InputError(
                f"{checkpoint.path}: is not the chief's checkpoint; "
                "put --checkpoint_dir on a file system that all the nodes share"
            )
        if header:
            if self.devices.is_chief:
                notice(f"resuming after {self._position()}, from {checkpoint.path}")
            checkpoint.restore(self.state, self.step.model.upgrade, **self.optional_state)

    def _position(self) -> str:
        return f"step {self.number}" + f" of {self.total}" * (self.unit == "steps")


class EpochLoop(TrainingLoop):
    """Trains for epochs over `examples`, a named tuple of arrays with a row for each example."""

    def __init__(
        self,
        step: TrainingStep,
        checkpointing: Checkpointing | None,
        examples: Any,
        schedule: Schedule,
        history: History,
        monitor: EpochMonitor | None,
        summaries: Summaries | None,
    ) -> None:
        super().__init__(step, checkpointing)
        self.total, self._examples, self._schedule = schedule.steps, examples, schedule
        self._history, self._monitor, self._summaries = history, monitor, summaries
        self.state |= monitor.state() if monitor else {}
        self.optional_state = {"history": history}

    @property
    def finished(self) -> bool:
        return super().finished or bool(self._monitor and self._monitor.finished)

    def rate(self, number: int) -> float:
        return (self.step.optimizer.learning_rate or self._schedule.rate)(number)

    def batches(self) -> Iterator[PreparedBatch]:
        """Each batch is prepared while the step before it runs."""
        examples, rows = self._examples, enumerate(self._schedule.batches(self.step.seed), 1)
        prepared = (
            self.step.prepare(number, examples._make(array[own] for array in examples))
            for number, own in islice(rows, self.number, None)
        )
        with ThreadPoolExecutor(1) as background:
            coming = background.submit(next, prepared, None)
            while current := coming.result():
                coming = background.submit(next, prepared, None)
                yield current

    def after_step(self, loss: float | None, stopping: bool, progress: Progress) -> None:
        if loss is not None:
            self._history.losses.append((self.number, loss))
            self._log({"loss": loss, "learning_rate": self.rate(self.number)})
        # A stop does not wait for an epoch's scores, so the resumed run begins with them.
        if loss is None or (self.number in self._schedule.epoch_ends and not stopping):
            f1 = self._history.score_epoch(self.number, self._schedule, self.devices.is_chief)
            self._log({f"dev_f1/{method}": value for method, value in f1.items()})
            if self._monitor:
                self._monitor.update(self.number, self._history)

    def _log(self, scalars: dict[str, float]) -> None:
        if self._summaries and scalars:
            self._summaries.write(self.number, scalars)
