"""How two systems' predictions for one text differ, and whether chance explains it."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from cmvner.corpus.prediction_alignment import align, written_alike
from cmvner.corpus.predictions import PredictionFile
from cmvner.scoring import Average, Counts, Scores, score, score_file, text_lines
from cmvner.scoring.bootstrap import Gain, Resampling, gain_of
from cmvner.scoring.error_analysis import words_around
from cmvner.util.console import format_table, percent, points

_CONTEXT_WORDS = 4


class Comparison:
    """One file of each system. Without gold tags there is no gain, and B is scored against A."""

    def __init__(self, a: PredictionFile, b: PredictionFile, resampling: Resampling) -> None:
        # If this is false, the labels are converted to IOB2 before they are compared.
        self.as_written = written_alike(a, b)
        self.a, self.b = a, b = align([a, b], self.as_written)
        self.differences = [i for i, label in enumerate(a.predicted) if label != b.predicted[i]]
        self.equal_share = 1 - len(self.differences) / len(a.words)
        self.scores = [score_file(a), score_file(b)] if a.gold else []
        self.gain = gain_of([a, b], 1, resampling) if a.gold else None

    def as_dict(self) -> dict[str, Any]:
        figures = {"a": self.a.name, "b": self.b.name, "equal_labels": self.equal_share}
        if self.gain:
            return figures | self.gain.as_dict()
        no_gain = {"difference": None, "interval": None, "runs": [1, 1]}
        return figures | no_gain | {"b_against_a": self._b_against_a().as_dict()}

    def as_text(self, max_differences: int) -> str:
        words, differing = len(self.a.words), len(self.differences)
        paragraphs = [
            f"A: {self.a.description}\nB: {self.b.description}\n"
            f"Equal labels: {words - differing} of {words} ({self.equal_percent})"
            + ("" if self.as_written else ", after conversion to IOB2")
        ]
        if self.gain:
            paragraphs += [_score_table(*self.scores), self.gain.as_text()]
        else:
            why = "Neither file has a gold column, so A has no scores, and B is scored against it:"
            paragraphs.append("\n".join([why, *text_lines(self._b_against_a())]))
        if shown := self.differences[:max_differences]:
            table = self._difference_table(shown)
            paragraphs.append(f"First {len(shown)} of {differing} differences:\n{table}")
        return "\n\n".join(paragraphs)

    @property
    def equal_percent(self) -> str:
        # Rounding must not make files that differ look the same.
        return percent(min(self.equal_share, 0.9999) if self.differences else 1) + "%"

    def _b_against_a(self) -> Scores:
        return score(self.a.sentences(self.a.predicted), self.a.sentences(self.b.predicted))

    def _difference_table(self, indices: Sequence[int]) -> str:
        columns = {"gold": self.a.gold} if self.a.gold else {}
        columns |= {"A": self.a.predicted, "B": self.b.predicted}
        rows = [["line of A", *columns, "context"]]
        for index in indices:
            before, after = words_around(self.a, index, index + 1, _CONTEXT_WORDS)
            context = " ".join([*before, f"[{self.a.words[index]}]", *after])
            tags = [column[index] for column in columns.values()]
            rows.append([str(self.a.line_numbers[index]), *tags, context])
        return format_table(rows, text_columns=len(rows[0]))


def _score_table(scores_a: Scores, scores_b: Scores) -> str:
    def row(name: str, gold: int | str, a: Counts | Average, b: Counts | Average) -> list[str]:
        figures = (a.precision, a.recall, a.f1, b.precision, b.recall, b.f1)
        return [name, str(gold), *map(percent, figures), points(b.f1 - a.f1)]

    rows = [["type", "gold", "P A", "R A", "F1 A", "P B", "R B", "F1 B", "B - A"]]
    for kind in sorted({*scores_a.by_type, *scores_b.by_type}):
        a, b = (side.by_type.get(kind, Counts(0, 0, 0)) for side in (scores_a, scores_b))
        rows.append(row(kind, a.gold, a, b))
    rows.append(row("micro", scores_a.gold, scores_a, scores_b))
    rows.append(row("macro", "", scores_a.macro, scores_b.macro))
    return format_table(rows)


def runs_table(gain: Gain) -> str:
    """The spread of each system's runs."""
    rows = [["system", "runs", "mean F1", "deviation", "lowest", "highest"]]
    for side, f1 in (("A", gain.f1_a), ("B", gain.f1_b)):
        mean, lowest, highest = map(percent, (fmean(f1), min(f1), max(f1)))
        deviation = percent(stdev(f1)) if len(f1) > 1 else ""
        rows.append([side, str(len(f1)), mean, deviation, lowest, highest])
    return format_table(rows)
