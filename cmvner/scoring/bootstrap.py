"""The gain in mean F1 from one system to another, and an interval for it.

Two things are left to chance: which text was scored, and which runs were trained.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.prediction_alignment import shared_document_starts
from cmvner.corpus.predictions import PredictionFile
from cmvner.corpus.tags import spans_of
from cmvner.errors import InputError
from cmvner.scoring import gold_sentences
from cmvner.util.console import points

CONFIDENCE_LEVEL = 0.95
UNITS = ("sentences", "documents")
_TAIL = (1 - CONFIDENCE_LEVEL) / 2
_RESAMPLES_AT_ONCE = 1000

Array = NDArray[Any]


class Interval(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"{points(self.low)} to {points(self.high)}"


class Resampling(NamedTuple):
    # One of UNITS. None is documents where there are enough, and otherwise sentences.
    unit: str | None = None
    # Whether A's and B's files come from the same trained models, in the same order.
    paired: bool = False
    resamples: int = 10_000
    seed: int = 1


class Gain(NamedTuple):
    """Scores are fractions, one for each run. The interval is for B's mean less A's."""

    f1_a: list[float]
    f1_b: list[float]
    interval: Interval
    resampling: Resampling  # with the unit that was drawn
    units: int  # how many there were to draw from

    @property
    def difference(self) -> float:
        return fmean(self.f1_b) - fmean(self.f1_a)

    def as_dict(self) -> dict[str, Any]:
        """The scores are in points here, as they are printed."""
        return {
            "difference": 100 * self.difference,
            "interval": [100 * bound for bound in self.interval],
            "runs": [len(self.f1_a), len(self.f1_b)],
            "f1": [[100 * f1 for f1 in side] for side in (self.f1_a, self.f1_b)],
            "confidence": CONFIDENCE_LEVEL,
            "units": self.units,
            "resample": self.resampling.unit,
            "paired": self.resampling.paired,
            "resamples": self.resampling.resamples,
            "seed": self.resampling.seed,
        }

    def as_text(self) -> str:
        unit, paired, resamples, seed = self.resampling
        verdict = "includes" if self.interval.low <= 0 <= self.interval.high else "excludes"
        drawn = f"{self.units} {unit}"
        if len(self.f1_a) > 1 or len(self.f1_b) > 1:
            drawn += ", and the runs in pairs" if paired else ", and the runs of each side"
        return (
            f"F1, B - A: {points(self.difference)}; "
            f"{CONFIDENCE_LEVEL:.0%} interval {self.interval}, which {verdict} 0\n"
            f"(paired bootstrap over {drawn}, {resamples} resamples, seed {seed})"
        )


def gain_of(files: Sequence[PredictionFile], runs_of_a: int, how: Resampling) -> Gain:
    """The files must be aligned, and A's come before B's."""
    gold = [set(spans_of(tags)) for tags in gold_sentences(files[0])]

    def counts_of(file: PredictionFile) -> list[tuple[int, int]]:
        pairs = zip(gold, map(spans_of, file.sentences(file.predicted)), strict=True)
        return [(len(truth.intersection(found)), len(truth) + len(found)) for truth, found in pairs]

    counts = np.array(list(map(counts_of, files))).transpose(1, 2, 0)  # [sentences, 2, runs]
    by_document = np.add.reduceat(counts, shared_document_starts(files))
    # The sentences of a document succeed or fail together, so drawing them one by one gives too
    # narrow an interval. In simulations, even two documents give one that holds.
    has_documents = np.count_nonzero(by_document[:, 1].any(axis=1)) >= 2
    if has_documents and how.unit != "sentences":
        return gain_from_counts(by_document, runs_of_a, how._replace(unit="documents"))
    if how.unit == "documents":
        raise InputError(
            f"{files[0].name}: has fewer than two documents with entities; begin each document "
            f"with a {DOCUMENT_MARKER} line, or use --resample sentences"
        )
    return gain_from_counts(counts, runs_of_a, how._replace(unit="sentences"))


def gain_from_counts(counts: Array, runs_of_a: int, how: Resampling) -> Gain:
    """`counts` is [units, 2, runs]: the correct entities, and the gold plus the found ones.

    Each draw scores all runs on the same resampled text, and adds an error for the choice of
    runs. That error is drawn from Student's t, as resampling 3 or 5 runs would be too narrow.
    """
    f1 = _f1(counts.sum(axis=0))  # [runs]
    f1_a, f1_b = np.split(f1, [runs_of_a])
    difference = f1_b.mean() - f1_a.mean()
    # Few sentences differ in their counts, so drawing how often each kind occurs is much quicker.
    kinds = Counter(map(tuple, counts.reshape(len(counts), -1).tolist()))
    shares, of_kind = np.array(list(kinds.values())) / len(counts), np.array(list(kinds), float)
    # Unlike the newer generators, RandomState gives the same draws in every NumPy release.
    random = np.random.RandomState(how.seed)
    text_errors, counted_twice = [], 0.0
    for done in range(0, how.resamples, _RESAMPLES_AT_ONCE):
        size = min(_RESAMPLES_AT_ONCE, how.resamples - done)
        sums = random.multinomial(len(counts), shares, size) @ of_kind
        a, b = np.split(_f1(sums.reshape(size, 2, -1)) - f1, [runs_of_a], axis=1)  # [size, runs]
        text_errors.append(b.mean(axis=1) - a.mean(axis=1))
        # Runs also differ by luck on this very text, which the text's errors hold already.
        counted_twice += np.sum([part for part, _ in _variances(a, b, how.paired)]) / how.resamples
    errors = np.concatenate(text_errors)

    if how.unit == "documents":
        # Documents are few, like runs, and count as fewer still if some are much the longest.
        sizes = counts[:, 1].sum(axis=1, dtype=float)
        freedom = max(sizes.sum() ** 2 / np.square(sizes).sum() - 1, 1)
        errors *= np.sqrt((freedom + 1) / random.chisquare(freedom, len(errors)))
    variance, freedom = _error_of_runs(f1_a, f1_b, how.paired)
    # The variance of just two scores is so often near 0 that taking from it would hide the seeds.
    if freedom > 1:
        variance = max(variance - counted_twice, 0)
    errors += np.sqrt(variance) * random.standard_t(freedom, len(errors))
    bounds = np.clip(difference + np.quantile(errors, [_TAIL, 1 - _TAIL]), -1, 1)
    return Gain(f1_a.tolist(), f1_b.tolist(), Interval(*bounds.tolist()), how, len(counts))


def t_interval(a: Sequence[float], b: Sequence[float], paired: bool) -> Interval | None:
    """The paired or Welch's interval for B's mean less A's. None if a side has only one run."""
    from scipy.special import stdtrit  # Only the report's extra has it.

    if min(len(a), len(b)) < 2:
        return None
    variance, freedom = _error_of_runs(np.array(a), np.array(b), paired)
    difference, margin = fmean(b) - fmean(a), float(stdtrit(freedom, 1 - _TAIL) * variance**0.5)
    return Interval(difference - margin, difference + margin)


def _f1(sums: Array) -> Array:
    return 2 * sums[..., 0, :] / np.maximum(sums[..., 1, :], 1)


def _variances(a: Array, b: Array, paired: bool) -> list[tuple[Array, int]]:
    """For each sample of several runs (the last axis): its mean's variance, and their number."""
    samples = [(scores, scores.shape[-1]) for scores in ([b - a] if paired else [a, b])]
    return [(scores.var(axis=-1, ddof=1) / runs, runs) for scores, runs in samples if runs > 1]


def _error_of_runs(a: Array, b: Array, paired: bool) -> tuple[float, float]:
    """The variance of the difference in means, and its Welch-Satterthwaite degrees of freedom."""
    parts = _variances(a, b, paired)
    variance = sum(float(part) for part, _ in parts)
    if not variance:
        return 0, 1
    return variance, 1 / sum((float(part) / variance) ** 2 / (runs - 1) for part, runs in parts)
