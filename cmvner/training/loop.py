"""The training loop: steps, progress, checkpoints and resuming."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from itertools import islice
from typing import Any

from cmvner.errors import CommandError, InputError
from cmvner.training.checkpoints import Header, Resumable
from cmvner.training.history import History
from cmvner.training.model import Model
from cmvner.training.schedule import Schedule
from cmvner.training.sgd import SGD
from cmvner.training.stack import AdamW, cause_of, tf
from cmvner.training.step import TrainingStep
from cmvner.training.supervisor import Supervisor
from cmvner.util.console import notice
from cmvner.util.progress import Progress


def train(
    classifier: Model,
    examples: Any,
    schedule: Schedule,
    seed: int,
    accumulation_steps: int = 1,
    resumable: Resumable | None = None,
    log_steps: int = 0,
    optimizer: AdamW | SGD | None = None,
    history: History | None = None,
    supervisor: Supervisor | None = None,
) -> float:
    """Train the classifier, and return the seconds that it took, over all sittings.

    `examples` is a named tuple of arrays, such as `Examples`, whose rows the schedule counts.
    """
    step = TrainingStep(classifier, seed, accumulation_steps, optimizer)
    is_chief, history = classifier.devices.is_chief, history or History()
    state = step.state() | (supervisor.state() if supervisor else {})

    def review(number: int) -> bool:
        """Score an epoch that has just ended, and say whether training is to end early."""
        history.score_epoch(number, schedule, is_chief)
        if supervisor:
            supervisor.review(number, history)
        return bool(supervisor and supervisor.finished)

    with ExitStack() as held:
        done, earlier_seconds = 0, 0.0
        if resumable:
            # A finished checkpoint is only read, so any number of runs may share it.
            if is_chief and resumable.checkpoint.step() < schedule.steps:
                held.enter_context(resumable.checkpoint.claimed())
            done, earlier_seconds = _resume(step, state, history, classifier, schedule, resumable)
            held.enter_context(resumable.signals.deferred())
        progress = held.enter_context(
            Progress("training", schedule.steps, "steps", done, log_steps, is_chief)
        )
        ended = review(done)  # A stop does not wait for the scores.
        saved_at = time.monotonic()
        started = saved_at - earlier_seconds

        rate = step.adamw.learning_rate or schedule.rate
        asked_to_stop = resumable.signals.received if resumable else None
        for number, passes in () if ended else _prefetched(step, examples, schedule, seed, done):
            try:
                loss, stop = step.take(number, rate(number), passes, asked_to_stop)
            except tf.errors.ResourceExhaustedError as error:
                raise CommandError(
                    f"step {number}: out of memory ({cause_of(error)}); "
                    "raise --accumulation_steps, which takes the same batch in more passes"
                ) from error
            progress.advance(loss)
            history.losses.append((number, loss))
            if not stop and number in schedule.epoch_ends:
                paused = time.monotonic()
                ended = review(number)
                started += time.monotonic() - paused
            last = stop or ended or number == schedule.steps
            unsaved_seconds = time.monotonic() - saved_at
            if resumable and is_chief and (last or resumable.is_due(number, unsaved_seconds)):
                seconds = time.monotonic() - started
                scaling = step.loss_scale, step.steps_at_scale
                header = Header(resumable.identity, number, seconds, *scaling)
                with nullcontext() if stop else resumable.checkpoint.tolerance():
                    resumable.checkpoint.save(header, state | {"history": history})
                saved_at = time.monotonic()
            if resumable and stop:
                # srun ends every task when the first one exits, so all wait for the chief's save.
                classifier.devices.value_on_chief(number)
                saved = f" and saved after step {number} of {schedule.steps}"
                raise resumable.signals.interruption(saved)
            if ended:
                break
    return time.monotonic() - started


def _resume(
    step: TrainingStep,
    state: dict[str, Any],
    history: History,
    model: Model,
    schedule: Schedule,
    resumable: Resumable,
) -> tuple[int, float]:
    checkpoint, devices = resumable.checkpoint, model.devices
    checkpoint.require_identity(resumable.identity)  # Another run may have saved since our start.
    header = checkpoint.header()
    done = header.step if header else 0
    if devices.value_on_chief(done) != done:
        raise InputError(
            f"{checkpoint.path}: is not the chief's checkpoint; "
            "put --checkpoint_dir on a file system that all the nodes share"
        )
    if header is None:
        return 0, 0.0
    if devices.is_chief:
        notice(f"resuming after step {done} of {schedule.steps}, from {checkpoint.path}")
    checkpoint.restore(state, model.upgrade, history=history)
    step.loss_scale, step.steps_at_scale = header.loss_scale, header.steps_at_scale
    return done, header.seconds


def _prefetched(
    step: TrainingStep, examples: Any, schedule: Schedule, seed: int, done: int
) -> Iterator[tuple[int, list[list[Any]]]]:
    """Each remaining step's number and input, prepared while the step before it runs."""
    prepared = (
        (number, step.prepare(number, examples._make(array[windows] for array in examples)))
        for number, windows in islice(enumerate(schedule.batches(seed), 1), done, None)
    )
    with ThreadPoolExecutor(1) as background:
        coming = background.submit(next, prepared, None)
        while current := coming.result():
            coming = background.submit(next, prepared, None)
            yield current
