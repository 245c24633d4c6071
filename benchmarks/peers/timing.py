"""The protocol that all contenders follow. It has to run on Python 3.7 too.

A contender is started with the work, a precision and a variant as its arguments. For each task that
it reads, it prints a line of JSON.
"""

from __future__ import annotations

import json
import resource
import sys
import time
from typing import Callable

import numpy as np

WORK, PRECISION, VARIANT = np.load(sys.argv[1]), sys.argv[2], sys.argv[3]
MODEL = str(WORK["model"])
CONFIG = json.loads(str(WORK["config"]))
BATCH_SIZE, LENGTH, LABELS = (int(WORK[name]) for name in ("batch_size", "length", "labels"))
PAD_ID, RATE = int(WORK["pad_id"]), 3e-5

Train = Callable[[np.ndarray, np.ndarray, np.ndarray], object]
Predict = Callable[[np.ndarray], object]


def serve(
    train: Train | None,
    predict: Predict,
    pads: bool = False,
    wait: Callable[[], object] = lambda: None,
) -> None:
    """Time tasks in seconds for a batch. `wait` returns when a GPU has done what it was given.

    A contender that `pads` takes equally long over any batch, so it gets just one.
    """
    for line in sys.stdin:
        mode, activity = line.split()
        names = ("token_ids", "label_ids", "weights") if activity == "training" else ("test_ids",)
        arrays = [WORK[f"{mode}/{name}"][: BATCH_SIZE if pads else None] for name in names]
        started = time.perf_counter()
        if train and activity == "training":
            for start in range(0, len(arrays[0]), BATCH_SIZE):
                train(*(array[start : start + BATCH_SIZE] for array in arrays))
        else:
            predict(*arrays)
        wait()
        seconds = (time.perf_counter() - started) * BATCH_SIZE / len(arrays[0])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(json.dumps({"seconds": seconds, "peak_gb": peak}), flush=True)
