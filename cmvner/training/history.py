"""The losses and development scores of a run, and the decisions that follow from them."""

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np

from cmvner.training.schedule import Schedule
from cmvner.util.console import notice, percent

MOST_LOSS_POINTS = 1000
# As in Flair, the rate halves at the fourth epoch in a row without a gain, down to this minimum.
PATIENCE, LOWEST_RATE = 3, 1e-4

# Epochs are ranked by their development F1, if there is any, and then by minus their loss.
EpochScore = tuple[float, float]


class History:
    """`score_dev` gives each method's F1 with the weights as they stand."""

    def __init__(self, score_dev: Callable[[], Mapping[str, float]] | None = None) -> None:
        self._score_dev = score_dev
        self.losses: list[tuple[int, float]] = []
        self.dev_f1: list[dict[str, Any]] = []

    def score_epoch(self, step: int, schedule: Schedule, announce: bool) -> dict[str, float]:
        """Each method's F1, if an epoch has ended with this step and has no score yet."""
        scored = {entry["step"] for entry in self.dev_f1}
        if not self._score_dev or step not in schedule.epoch_ends or step in scored:
            return {}
        epoch, f1 = schedule.epoch_ends.index(step) + 1, dict(self._score_dev())
        self.dev_f1.append({"epoch": epoch, "step": step, "f1": f1})
        if announce:
            figures = ", ".join(f"{method} {percent(value)}" for method, value in f1.items())
            notice(f"epoch {epoch}: development F1: {figures}")
        return f1

    def as_dict(self) -> dict[str, Any]:
        """A point of the loss is the mean of the steps since the point before."""
        stride = math.ceil(len(self.losses) / MOST_LOSS_POINTS) or 1
        groups = (self.losses[i : i + stride] for i in range(0, len(self.losses), stride))
        points = [[steps[-1][0], fmean(loss for _, loss in steps)] for steps in groups]
        return {"loss": points, "dev_f1": self.dev_f1}

    # As a variable has these two methods, a checkpoint keeps the history like any other.

    def numpy(self) -> np.ndarray:
        return np.array(json.dumps([self.losses, self.dev_f1]).encode())

    def assign(self, stored: np.ndarray) -> None:
        self.losses, self.dev_f1 = json.loads(stored.item())


class _Snapshot:
    """A copy of a weight. With these two methods, a checkpoint keeps it like a variable."""

    def __init__(self, weight: Any) -> None:
        self._array = weight.numpy()

    def numpy(self) -> np.ndarray:
        return self._array

    def assign(self, array: np.ndarray) -> None:
        self._array = array


class EpochMonitor:
    """Keeps the weights of the epoch that is best by `method`, and may end training early.

    `patience` is the most epochs without a gain, where 0 sets no limit. With `anneals`, it also
    lowers the rate on a plateau. Its decisions follow from the history alone, so a resumed run
    makes the same ones.
    """

    def __init__(
        self,
        weights: Mapping[str, Any],
        schedule: Schedule,
        method: str,
        patience: int,
        anneals: bool = False,
    ) -> None:
        self._method, self._patience = method, patience
        self._weights, self._schedule, self._anneals = weights, schedule, anneals
        self._best = {name: _Snapshot(weight) for name, weight in weights.items()}
        self._halvings = self._epochs_since_best = 0
        self.best_epoch: int | None = None  # It stays None without development data.

    def state(self) -> dict[str, Any]:
        return {f"{name}.best": snapshot for name, snapshot in self._best.items()}

    def rate(self, step: int) -> float:
        if self._anneals:
            return self._schedule.learning_rate / 2**self._halvings
        return self._schedule.rate(step)

    @property
    def finished(self) -> bool:
        is_annealed = self._halvings > 0 and self.rate(0) < LOWEST_RATE
        return is_annealed or 0 < self._patience <= self._epochs_since_best

    def update(self, step: int, history: History) -> None:
        """Take in the epochs that have ended by this step. Doing so twice changes nothing."""
        ends = self._schedule.epoch_ends[: bisect_right(self._schedule.epoch_ends, step)]
        f1 = {entry["step"]: entry["f1"][self._method] for entry in history.dev_f1}
        scores = [
            (f1.get(end, 0.0), -sum(loss for _, loss in history.losses[start:end]))
            for start, end in pairwise([0, *ends])
        ]
        self._halvings = _count_plateaus(scores) if self._anneals else 0
        if f1:
            self.best_epoch = scores.index(max(scores)) + 1
            self._epochs_since_best = len(scores) - self.best_epoch
            if ends[self.best_epoch - 1] == step:
                for name, weight in self._weights.items():
                    self._best[name].assign(weight.numpy())

    def restore_best(self, announce: bool) -> None:
        if self.best_epoch:
            for name, weight in self._weights.items():
                weight.assign(self._best[name].numpy())
            if announce:
                notice(f"keeping epoch {self.best_epoch}, the best on the development data")


def _count_plateaus(scores: Sequence[EpochScore]) -> int:
    count = without_gain = 0
    for epoch, score in enumerate(scores):
        without_gain = without_gain + 1 if epoch and score <= max(scores[:epoch]) else 0
        if without_gain > PATIENCE:
            count, without_gain = count + 1, 0
    return count
