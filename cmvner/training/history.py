"""How training went: the loss of each step, and the development F1 after each epoch."""

import json
import math
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

import numpy as np

from cmvner.training.schedule import Schedule
from cmvner.util.console import notice, percent

MOST_LOSS_POINTS = 1000


class History:
    """`score_dev` gives each method's F1 with the weights as they stand."""

    def __init__(self, score_dev: Callable[[], Mapping[str, float]] | None = None) -> None:
        self._score_dev = score_dev
        self.losses: list[tuple[int, float]] = []
        self.dev_f1: list[dict[str, Any]] = []

    def score_epoch(self, step: int, schedule: Schedule, announce: bool) -> None:
        """Does nothing unless an epoch has ended with this step, and has no score yet."""
        scored = {entry["step"] for entry in self.dev_f1}
        if self._score_dev and step in schedule.epoch_ends and step not in scored:
            epoch, f1 = schedule.epoch_ends.index(step) + 1, dict(self._score_dev())
            self.dev_f1.append({"epoch": epoch, "step": step, "f1": f1})
            if announce:
                figures = ", ".join(f"{method} {percent(value)}" for method, value in f1.items())
                notice(f"epoch {epoch}: development F1: {figures}")

    def as_dict(self) -> dict[str, Any]:
        """A point of the loss is the mean of the steps since the point before."""
        stride = math.ceil(len(self.losses) / MOST_LOSS_POINTS) or 1
        stretches = (self.losses[i : i + stride] for i in range(0, len(self.losses), stride))
        points = [[steps[-1][0], fmean(loss for _, loss in steps)] for steps in stretches]
        return {"loss": points, "dev_f1": self.dev_f1}

    # As a variable has these two methods, a checkpoint keeps the history like any other.

    def numpy(self) -> np.ndarray:
        return np.array(json.dumps([self.losses, self.dev_f1]).encode())

    def assign(self, stored: np.ndarray) -> None:
        self.losses, self.dev_f1 = json.loads(stored.item())
