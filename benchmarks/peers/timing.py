"""The protocol that all contenders follow. It has to run on Python 3.7 too.

A contender is started with the work as its argument, and prints one line of JSON.
"""

from __future__ import annotations

import json
import resource
import sys
import time
from typing import Callable

import numpy as np

WORK = np.load(sys.argv[1])
MODEL = str(WORK["model"])
CONFIG = json.loads(str(WORK["config"]))
BATCH_SIZE, LENGTH, LABELS = (int(WORK[name]) for name in ("batch_size", "length", "labels"))
RATE = 3e-5

Train = Callable[[np.ndarray, np.ndarray, np.ndarray], object]
Predict = Callable[[np.ndarray], object]


def measure(train: Train, predict: Predict, pads: bool = False) -> None:
    """Time each task in seconds for a batch. Both functions return only when they are done.

    A contender that `pads` takes equally long over any batch, so one batch makes a round.
    """
    results: dict[str, object] = {}
    for mode in ("context", "single"):
        arrays = [WORK[f"{mode}/{name}"] for name in ("token_ids", "label_ids", "weights")]
        count = BATCH_SIZE if pads else len(arrays[0])

        def all_batches(arrays: list[np.ndarray] = arrays, count: int = count) -> None:
            for start in range(0, count, BATCH_SIZE):
                train(*(array[start : start + BATCH_SIZE] for array in arrays))
                results.setdefault("first step", time.time() - float(sys.argv[2]))

        results[f"{mode} training"] = _rounds(all_batches, count, warm=pads and mode == "single")
    results["peak memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9

    for mode in ("context", "single"):
        windows = WORK[f"{mode}/test_ids"][: BATCH_SIZE if pads else None]

        def all_windows(windows: np.ndarray = windows) -> None:
            predict(windows)

        warm = pads and mode == "single"
        results[f"{mode} prediction"] = _rounds(all_windows, len(windows), warm)
    print(json.dumps(results))


def _rounds(task: Callable[[], None], windows: int, warm: bool) -> list[float]:
    if not warm:
        task()
    seconds = []
    for _ in range(int(WORK["rounds"])):
        started = time.perf_counter()
        task()
        seconds.append((time.perf_counter() - started) * BATCH_SIZE / windows)
    return seconds
