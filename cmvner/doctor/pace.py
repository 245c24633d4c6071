"""Timing a few steps and predictions of a real model, as a run with these flags would take them."""

import platform
import resource
import time
from itertools import cycle
from statistics import median
from typing import Any

import numpy as np

from cmvner.doctor import Workload
from cmvner.doctor.machine import gpu_names
from cmvner.settings import Settings
from cmvner.study.paces import Pace, work_of
from cmvner.taggers.bert.batches import CPU_BATCH_PIECES, GPU_BATCH_PIECES
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.training.devices import Devices
from cmvner.training.schedule import Examples, Schedule
from cmvner.training.stack import tf
from cmvner.training.step import TrainingStep

FEWEST_STEPS, MOST_STEPS, SECONDS = 4, 200, 20


def measure(settings: Settings, devices: Devices, workload: Workload) -> Pace:
    started, (bert, task, examples, schedule) = time.monotonic(), workload
    classifier = TokenClassifier(bert, task, devices, settings, examples.token_ids)
    steps = _step_times(
        TrainingStep(classifier, 0, settings.accumulation_steps), examples, schedule
    )
    a_step = median(steps[1:])  # The few steps that compile a new shape do not move a median.

    pieces = (GPU_BATCH_PIECES if devices.on_gpu else CPU_BATCH_PIECES) * devices.replicas
    count = np.ceil(pieces / (examples.token_ids != classifier.pad_id).sum(axis=1).mean())
    # Identical windows would be predicted only once.
    windows = np.random.default_rng(0).permutation(np.unique(examples.token_ids, axis=0))
    windows = windows[: int(count)]
    _, predicting = (_seconds_to_predict(classifier, windows) for _ in range(2))

    steady = a_step * len(steps) + 2 * predicting
    return Pace(
        work_of(settings, devices.on_gpu),
        settings.batch_size,
        gpu_names()[0] if devices.on_gpu else f"CPU ({platform.machine()})",
        a_step,
        predicting / len(windows),
        max(0, time.monotonic() - started - steady),
        _peak_memory(devices),
    )


def _step_times(step: TrainingStep, examples: Examples, schedule: Schedule) -> list[float]:
    times: list[float] = []

    def has_enough() -> bool:
        return len(times) + 1 >= FEWEST_STEPS and sum(times[1:]) >= SECONDS

    for number, windows in zip(range(1, MOST_STEPS + 1), cycle(schedule.batches(0))):
        full = np.resize(windows, schedule.batch_size)
        passes = step.prepare(number, Examples(*(array[full] for array in examples)))
        started = time.monotonic()
        # The step tells every worker when any of them has had enough.
        _, stop = step.take(
            number, schedule.learning_rate * number / MOST_STEPS, passes, has_enough
        )
        times.append(time.monotonic() - started)
        if stop:
            break
    return times


def _seconds_to_predict(classifier: Any, windows: np.ndarray) -> float:
    started = time.monotonic()
    list(classifier.predict(windows))
    return time.monotonic() - started


def _peak_memory(devices: Devices) -> int:
    if devices.on_gpu:
        return tf.config.experimental.get_memory_info("GPU:0")["peak"]
    unit = 1 if platform.system() == "Darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
