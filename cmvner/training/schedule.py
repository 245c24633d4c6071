"""What a training run does at each step: which windows, at what rate."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

# Examples are sorted within so many batches, which leaves each epoch batches of its own.
POOLED_BATCHES = 8


class Examples(NamedTuple):
    """Encoded windows. Each array is [windows, max_seq_length]."""

    token_ids: np.ndarray
    label_ids: np.ndarray
    weights: np.ndarray

    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in self:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


@dataclass(frozen=True)
class Schedule:
    epochs: Sequence[range]  # the windows of each epoch
    batch_size: int
    learning_rate: float
    warmup_proportion: float

    @cached_property
    def epoch_ends(self) -> list[int]:
        """The last step of each epoch."""
        return list(accumulate(math.ceil(len(epoch) / self.batch_size) for epoch in self.epochs))

    @property
    def steps(self) -> int:
        return max(self.epoch_ends, default=0)

    @property
    def warmup_steps(self) -> int:
        return int(self.steps * self.warmup_proportion)

    def rate(self, step: int) -> float:
        """Linear warm-up, then linear decay from where it would be without one. Steps are 1…T."""
        if step <= self.warmup_steps:
            return self.learning_rate * step / self.warmup_steps
        return self.learning_rate * (1 - step / self.steps)

    def batches(self, seed: int) -> Iterator[np.ndarray]:
        """The windows of each step. An epoch's last batch may be short."""
        for number, epoch in enumerate(self.epochs):
            order = epoch.start + np.random.default_rng([seed, number]).permutation(len(epoch))
            for start in range(0, len(order), self.batch_size):
                yield order[start : start + self.batch_size]


@dataclass(frozen=True)
class ScheduleByLength(Schedule):
    """Batches of like length, in which a recurrent network takes fewer steps."""

    lengths: np.ndarray  # of the examples

    def batches(self, seed: int) -> Iterator[np.ndarray]:
        shuffled, size = super().batches(seed), self.batch_size
        for number, epoch in enumerate(self.epochs):
            batches = list(islice(shuffled, math.ceil(len(epoch) / size)))
            for first in range(0, len(batches), POOLED_BATCHES):
                pool = np.concatenate(batches[first : first + POOLED_BATCHES])
                pool = pool[np.argsort(self.lengths[pool], kind="stable")]
                batches[first : first + POOLED_BATCHES] = np.split(
                    pool, range(size, len(pool), size)
                )
            order = np.random.default_rng([seed, number, 2]).permutation(len(batches))
            yield from (batches[index] for index in order)
