"""Entity-level precision, recall and F1, by the rules of the CoNLL shared tasks."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from cmvner.corpus.spans import Span, spans_of


def f1_of(precision: float, recall: float) -> float:
    # Keep this order of operations: it gives the original program's floats to the last bit.
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


@dataclass(frozen=True)
class Counts:
    """How many entities the gold tags have, how many were found, and how many of those match."""

    gold: int
    found: int
    correct: int

    @property
    def precision(self) -> float:
        return self.correct / self.found if self.found else 0.0

    @property
    def recall(self) -> float:
        return self.correct / self.gold if self.gold else 0.0

    @property
    def f1(self) -> float:
        return f1_of(self.precision, self.recall)

    def as_dict(self) -> dict[str, Any]:
        names = ("precision", "recall", "f1", "gold", "found", "correct")
        return {name: getattr(self, name) for name in names}


class Average(NamedTuple):
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Scores(Counts):
    """The counts of all entities together (the micro average), and those of each type."""

    by_type: Mapping[str, Counts]
    words: int
    correct_words: int

    @property
    def accuracy(self) -> float:
        return self.correct_words / self.words if self.words else 0.0

    @property
    def macro(self) -> Average:
        """Unweighted means over the types that occur in the gold or the predicted tags."""
        rows = [(each.precision, each.recall, each.f1) for each in self.by_type.values()]
        return Average(*map(fmean, zip(*rows, strict=True))) if rows else Average(0.0, 0.0, 0.0)

    def as_dict(self) -> dict[str, Any]:
        by_type = {kind: counts.as_dict() for kind, counts in self.by_type.items()}
        return {**super().as_dict(), "by_type": by_type}


def score(
    gold: Iterable[Sequence[str]],
    predicted: Iterable[Sequence[str]],
    find_spans: Callable[[Sequence[str]], Collection[Span]] = spans_of,
) -> Scores:
    """Score sentences of tags. An entity is correct if its type and both its ends are.

    >>> score([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "I-PER", "O"]]).recall
    0.5
    """
    expected: Counter[str] = Counter()
    found: Counter[str] = Counter()
    correct: Counter[str] = Counter()
    words = correct_words = 0
    for gold_tags, predicted_tags in zip(gold, predicted, strict=True):
        words += len(gold_tags)
        correct_words += sum(a == b for a, b in zip(gold_tags, predicted_tags, strict=True))
        gold_spans, found_spans = set(find_spans(gold_tags)), set(find_spans(predicted_tags))
        expected.update(span.type for span in gold_spans)
        found.update(span.type for span in found_spans)
        correct.update(span.type for span in gold_spans & found_spans)
    by_type = {
        kind: Counts(expected[kind], found[kind], correct[kind])
        for kind in sorted(expected | found)
    }
    return Scores(expected.total(), found.total(), correct.total(), by_type, words, correct_words)


def strict_spans_of(tags: Sequence[str], marks_ends: bool) -> list[Span]:
    """Only the well-formed entities: of IOBES or BILOU if `marks_ends`, otherwise of IOB2."""

    def is_well_formed(span: Span) -> bool:
        first, last = tags[span.start][0], tags[span.stop - 1][0]
        return first in "SU" or (first == "B" and (last in "EL" or not marks_ends))

    return list(filter(is_well_formed, spans_of(tags)))
