"""A linear chain of tags: its weights, its best path and the probability of each tag."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np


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
        scores[0, [not _may_follow("O", label) for label in self.labels]] = -np.inf
        return scores

    def best_path(self, scores: np.ndarray) -> list[int]:
        """Viterbi's algorithm."""
        best, pointers = scores[0], []
        for word_scores in scores[1:]:
            candidates = best[:, None] + self._steps
            pointers.append(candidates.argmax(axis=0))
            best = candidates.max(axis=0) + word_scores
        path = [int(best.argmax())]
        for previous in reversed(pointers):
            path.append(int(previous[path[-1]]))
        return path[::-1]

    def marginals(self, scores: np.ndarray, temperature: float) -> np.ndarray:
        """Each label's probability at each word, if a path's is as exp(score / temperature).

        The sums are of logarithms, because a perceptron's scores overflow `exp`.
        """
        scores, steps = scores / temperature, self._steps / temperature
        forward, backward = scores.copy(), np.zeros_like(scores)
        for i in range(1, len(scores)):
            forward[i] += np.logaddexp.reduce(forward[i - 1, :, None] + steps, axis=0)
            backward[-i - 1] = np.logaddexp.reduce(steps + (scores[-i] + backward[-i]), axis=1)
        through = forward + backward
        return np.exp(through - np.logaddexp.reduce(through, axis=1, keepdims=True))

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """By how much each word's best label leads its second best. Needs two labels."""
        ranked = np.sort(scores, axis=1)
        return ranked[:, -1] - ranked[:, -2]

    def _known_rows(self, features: Sequence[str]) -> list[int]:
        return [row for row in map(self.rows.get, features) if row is not None]

    @cached_property
    def _steps(self) -> np.ndarray:
        allowed = [_may_follow(*pair) for pair in product(self.labels, repeat=2)]
        transitions = self.transitions.astype(np.float64)
        return np.where(np.reshape(allowed, transitions.shape), transitions, -np.inf)


def _may_follow(previous: str, label: str) -> bool:
    return not label.startswith("I-") or previous[2:] == label[2:]
