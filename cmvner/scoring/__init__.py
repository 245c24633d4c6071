"""Entity-level precision, recall and F1, counted and printed as the CoNLL shared tasks do."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from cmvner.corpus.predictions import PredictionFile
from cmvner.corpus.tags import Span, spans_of
from cmvner.errors import InputError
from cmvner.util.console import latex_text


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


def score_file(file: PredictionFile) -> Scores:
    return score(gold_sentences(file), file.sentences(file.predicted))


def gold_sentences(file: PredictionFile) -> list[Sequence[str]]:
    if file.gold is None:
        raise InputError(
            f"{file.name}: has no gold tags; give a file whose lines end with the gold and the "
            "predicted tag, as a run on labelled --test_data writes"
        )
    return file.sentences(file.gold)


def strict_spans_of(tags: Sequence[str], marks_ends: bool) -> list[Span]:
    """Only the well-formed entities: of IOBES or BILOU if `marks_ends`, otherwise of IOB2."""

    def is_well_formed(span: Span) -> bool:
        first, last = tags[span.start][0], tags[span.stop - 1][0]
        return first in "SU" or (first == "B" and (last in "EL" or not marks_ends))

    return list(filter(is_well_formed, spans_of(tags)))


def text_lines(scores: Scores, macro: bool = False) -> Iterator[str]:
    """The report of the shared tasks' Perl script, byte for byte."""
    figures = "precision: {:6.2f}%; recall: {:6.2f}%; FB1: {:6.2f}".format
    yield (
        f"processed {scores.words} tokens with {scores.gold} phrases; "
        f"found: {scores.found} phrases; correct: {scores.correct}."
    )
    if scores.words:
        accuracy = 100 * scores.correct_words / scores.words
        yield f"accuracy: {accuracy:6.2f}%; {figures(*_percentages(scores))}"
    for kind, counts in _type_rows(scores):
        yield f"{_padding(kind, 17)}{kind}: {figures(*_percentages(counts))}  {counts.found}"
    if macro:
        yield f"{'macro average':>17}: {figures(*(100 * mean for mean in scores.macro))}"


def latex_lines(scores: Scores, macro: bool) -> list[str]:
    def row(name: str, percentages: Iterable[float]) -> str:
        figures = r"{:6.2f}\% & {:6.2f}\% & {:6.2f}".format(*percentages)
        return rf"{name}{_padding(name, 7)} &  {figures} \\"

    # The header lacks its closing $ in the Perl script too.
    lines = [r"        & Precision &  Recall  & F$_{\beta=1} \\\hline"]
    lines += [row(latex_text(kind), _percentages(counts)) for kind, counts in _type_rows(scores)]
    lines[-1] += r"\hline"
    lines.append(row("Overall", _percentages(scores)) + r"\hline")
    if macro:
        lines.append(row("Macro", (100 * mean for mean in scores.macro)) + r"\hline")
    return lines


def _type_rows(scores: Scores) -> Iterator[tuple[str, Counts]]:
    for kind, counts in scores.by_type.items():
        yield kind, counts
        if not kind and counts.gold and counts.found:
            # The Perl script prints the row of untyped tags once for each column that has them.
            yield kind, counts


def _percentages(counts: Counts) -> Average:
    # Multiply first, as the Perl script does: 100 * f1 can round to another last digit.
    precision = 100 * counts.correct / counts.found if counts.found else 0.0
    recall = 100 * counts.correct / counts.gold if counts.gold else 0.0
    return Average(precision, recall, f1_of(precision, recall))


def _padding(text: str, width: int) -> str:
    # Perl counts bytes.
    return " " * (width - len(text.encode()))
