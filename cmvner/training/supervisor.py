"""What is decided when an epoch ends: the best weights so far, the rate, and whether to go on.

All but the weights follows from the history, so a resumed run decides as an unbroken one does.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cmvner.training.history import History
from cmvner.training.schedule import Schedule
from cmvner.util.console import notice

# Flair's: the rate halves at the fourth epoch in a row with no gain, down to this.
PATIENCE, LOWEST_RATE = 3, 1e-4

Merit = tuple[float, float]  # development F1 if there is any, and minus the training loss


class _Copy:
    """A weight as it once was. With these two methods, a checkpoint keeps it like a variable."""

    def __init__(self, weight: Any) -> None:
        self._array = weight.numpy()

    def numpy(self) -> np.ndarray:
        return self._array

    def assign(self, array: np.ndarray) -> None:
        self._array = array


class Supervisor:
    """Keeps the best development epoch. With `anneals`, it also sets the rate and ends training."""

    def __init__(self, weights: Mapping[str, Any], schedule: Schedule, anneals: bool) -> None:
        self._weights, self._schedule, self._anneals = weights, schedule, anneals
        self._best = {name: _Copy(weight) for name, weight in weights.items()}
        self._halvings = 0
        self.best_epoch: int | None = None  # None without development data

    def state(self) -> dict[str, Any]:
        return {f"{name}.best": copy for name, copy in self._best.items()}

    def rate(self, step: int) -> float:
        if self._anneals:
            return self._schedule.learning_rate / 2**self._halvings
        return self._schedule.rate(step)

    @property
    def finished(self) -> bool:
        return self._halvings > 0 and self.rate(0) < LOWEST_RATE

    def review(self, step: int, history: History) -> None:
        """Take in the epochs that have ended by this step. Doing so twice changes nothing."""
        ends = self._schedule.epoch_ends[: bisect_right(self._schedule.epoch_ends, step)]
        f1 = {entry["step"]: max(entry["f1"].values()) for entry in history.dev_f1}
        merits = [
            (f1.get(end, 0.0), -sum(loss for _, loss in history.losses[start:end]))
            for start, end in pairwise([0, *ends])
        ]
        self._halvings = halvings(merits) if self._anneals else 0
        if f1:
            self.best_epoch = merits.index(max(merits)) + 1
            if ends[self.best_epoch - 1] == step:
                for name, weight in self._weights.items():
                    self._best[name].assign(weight.numpy())

    def restore_best(self, announce: bool) -> None:
        if self.best_epoch:
            for name, weight in self._weights.items():
                weight.assign(self._best[name].numpy())
            if announce:
                notice(f"keeping epoch {self.best_epoch}, the best on the development data")


def halvings(merits: Sequence[Merit]) -> int:
    count = without_gain = 0
    for epoch, merit in enumerate(merits):
        without_gain = without_gain + 1 if epoch and merit <= max(merits[:epoch]) else 0
        if without_gain > PATIENCE:
            count, without_gain = count + 1, 0
    return count
