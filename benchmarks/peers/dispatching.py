"""One side of `host_time.py`. It answers each task's name with its processor seconds."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

try:
    from cmvner.neural.bert.classifier import classifier_of as TokenClassifier  # at 39af520
    from cmvner.neural.bert.sources import open_model
    from cmvner.neural.devices import start_devices
    from cmvner.neural.schedule import Examples
    from cmvner.neural.step import TrainingStep
except ImportError:
    from cmvner.taggers.bert.classifier import TokenClassifier
    from cmvner.taggers.bert.sources import open_model
    from cmvner.training.devices import start_devices
    from cmvner.training.schedule import Examples
    from cmvner.training.step import TrainingStep
from cmvner.settings import Settings

REPEATS = 40

source, devices = open_model(sys.argv[1]), replace(start_devices(0), on_gpu=True)
task = source.trained_task()
token_ids = np.random.default_rng(0).integers(4, 16, (1, task.max_seq_length), np.int32)
batch = Examples(token_ids, token_ids % 3, np.ones(token_ids.shape, np.float32))


@cache
def work_of(name: str) -> Callable[[], object]:
    own_task = replace(task, crf="--crf" in name)
    classifier = TokenClassifier(source, own_task, devices, Settings(xla=True), token_ids)
    if name.startswith("prediction"):
        return lambda: list(classifier.predict(token_ids))
    step, numbers = TrainingStep(classifier, seed=0), count(1)
    passes = step.prepare(1, batch)  # A run does this in the background.
    return lambda: step.take(next(numbers), 1e-4, passes)


for line in sys.stdin:
    work = work_of(line)
    work()  # The first one compiles.
    started = time.process_time()
    for _ in range(REPEATS):
        work()
    print((time.process_time() - started) / REPEATS, flush=True)
