"""How two systems' predictions for one text differ, and whether chance explains it."""

from dataclasses import dataclass
from typing import NamedTuple

from cmvner.corpus.prediction_alignment import align, written_alike
from cmvner.corpus.predictions import Predictions
from cmvner.scoring import Scores, score
from cmvner.scoring.gain import Gain, Interval, Resampling, gain_of


class ScoreComparison(NamedTuple):
    a: Scores
    b: Scores
    gain: Gain

    @property
    def difference(self) -> float:
        return self.b.f1 - self.a.f1

    @property
    def interval(self) -> Interval:
        return self.gain.interval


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

    @property
    def equal_share(self) -> float:
        return 1 - len(self.differences) / len(self.a.words)

    def b_against_a(self) -> Scores:
        """B's scores if A's tags are the gold ones."""
        return score(self.a.sentences(self.a.predicted), self.a.sentences(self.b.predicted))


def compare(
    a: Predictions, b: Predictions, resamples: int, seed: int, unit: str | None = None
) -> Comparison:
    as_written = written_alike(a, b)
    a, b = align([a, b], as_written)
    differences = [i for i, label in enumerate(a.predicted) if label != b.predicted[i]]
    if a.gold is None:
        return Comparison(a, b, as_written, differences, None)
    gold, tags_a, tags_b = (a.sentences(tags) for tags in (a.gold, a.predicted, b.predicted))
    gain = gain_of([a, b], 1, Resampling(unit, resamples=resamples, seed=seed))
    scores = ScoreComparison(score(gold, tags_a), score(gold, tags_b), gain)
    return Comparison(a, b, as_written, differences, scores)
