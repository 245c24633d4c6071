"""A linear chain of tags: its weights, its best path and the probability of each tag."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmvner.training import crf


@dataclass(frozen=True, eq=False)
class Chain:
    """Scores tag sequences. Only those that are valid IOB2 have a finite score."""

    labels: Sequence[str]
    rows: Mapping[str, int]  # Each feature's row of `weights`, in the order of the rows.
    weights: np.ndarray  # [feature, label]
    transitions: np.ndarray  # [previous label, label]

    def word_scores(self, features: Iterable[Sequence[str]]) -> np.ndarray:
        """The score of each label at each word of a sentence that is not empty: [word, label]."""
        scores = np.array(
            [self.weights.take(self._known_rows(own), axis=0).sum(axis=0) for own in features],
            dtype=np.float64,
        )
        scores[0, self._cannot_begin] = -np.inf
        return scores

    def best_paths(self, scores: Sequence[np.ndarray]) -> list[np.ndarray]:
        return crf.best_paths(scores, self._steps)

    def all_marginals(self, scores: Sequence[np.ndarray], temperature: float) -> list[np.ndarray]:
        """Each label's probability at each word, if a path's is as exp(score / temperature)."""
        return crf.all_marginals([own / temperature for own in scores], self._steps / temperature)

    def _known_rows(self, features: Sequence[str]) -> list[int]:
        return [row for row in map(self.rows.get, features) if row is not None]

    @cached_property
    def _cannot_begin(self) -> np.ndarray:
        return np.array([not _may_follow("O", label) for label in self.labels])

    @cached_property
    def _steps(self) -> np.ndarray:
        allowed = [[_may_follow(before, label) for label in self.labels] for before in self.labels]
        return np.where(allowed, self.transitions.astype(np.float64), -np.inf)


def _may_follow(previous: str, label: str) -> bool:
    return not label.startswith("I-") or previous[2:] == label[2:]
