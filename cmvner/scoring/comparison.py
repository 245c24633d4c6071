"""How two systems' predictions for one text differ, and whether chance explains it."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from cmvner.corpus.prediction_alignment import align, written_alike
from cmvner.corpus.predictions import Predictions
from cmvner.scoring import Scores, score

CONFIDENCE_LEVEL = 0.95
_RESAMPLES_AT_ONCE = 1000


class Interval(NamedTuple):
    low: float
    high: float


class ScoreComparison(NamedTuple):
    a: Scores
    b: Scores
    # For the difference, which is always B's F1 minus A's.
    interval: Interval

    @property
    def difference(self) -> float:
        return self.b.f1 - self.a.f1


@dataclass(frozen=True)
class Comparison:
    a: Predictions
    b: Predictions
    # False if the labels had to be converted to IOB2 before they could be compared.
    as_written: bool
    # The indices of the words whose labels differ.
    differences: list[int]
    # None without gold tags.
    scores: ScoreComparison | None


def compare(a: Predictions, b: Predictions, resamples: int, seed: int) -> Comparison:
    as_written = written_alike(a, b)
    a, b = align([a, b], as_written)
    differences = [i for i, label in enumerate(a.predicted) if label != b.predicted[i]]
    if a.gold is None:
        return Comparison(a, b, as_written, differences, None)
    gold, tags_a, tags_b = (a.sentences(tags) for tags in (a.gold, a.predicted, b.predicted))
    # F1 is 2 * correct / (gold + found), so these four numbers are all that a sentence adds.
    kinds: Counter[tuple[int, ...]] = Counter()
    for truth, *sides in zip(gold, tags_a, tags_b, strict=True):
        x, y = (score([truth], [tags]) for tags in sides)
        kinds[x.correct, y.correct, x.gold + x.found, y.gold + y.found] += 1
    interval = _bootstrap_interval(kinds, resamples, seed)
    scores = ScoreComparison(score(gold, tags_a), score(gold, tags_b), interval)
    return Comparison(a, b, as_written, differences, scores)


def _bootstrap_interval(kinds: Counter[tuple[int, ...]], resamples: int, seed: int) -> Interval:
    """The percentile interval for the difference in F1, drawing the same sentences for both."""
    import numpy as np

    # Few sentences differ in their counts, so drawing how often each kind occurs is much quicker.
    counts = np.array(list(kinds))  # [kinds, 4]
    shares = np.array(list(kinds.values())) / kinds.total()
    # Unlike the newer generators, RandomState gives the same draws in every NumPy release.
    random = np.random.RandomState(seed)
    differences = []
    for done in range(0, resamples, _RESAMPLES_AT_ONCE):
        size = min(_RESAMPLES_AT_ONCE, resamples - done)
        sums = random.multinomial(kinds.total(), shares, size) @ counts  # [size, 4]
        f1 = 2 * sums[:, :2] / np.maximum(sums[:, 2:], 1)  # [size, 2]
        differences.append(f1[:, 1] - f1[:, 0])
    tail = (1 - CONFIDENCE_LEVEL) / 2
    return Interval(*np.quantile(np.concatenate(differences), [tail, 1 - tail]).tolist())
