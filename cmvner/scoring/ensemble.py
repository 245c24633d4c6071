"""Voting across systems, word by word, after Agerri's entry to the CAPITEL 2020 shared task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import fsum
from typing import NamedTuple

from cmvner.corpus.prediction_alignment import repaired
from cmvner.corpus.predictions import PredictionFile
from cmvner.errors import InputError
from cmvner.scoring import score_file
from cmvner.util.console import format_table, percent

# The ways to choose the label of a word on which the systems do not agree.
BACKOFFS = ("none", "trust", "probability")


class Ensemble(NamedTuple):
    predictions: PredictionFile
    backed_off: int
    repaired: int


def vote(
    systems: Sequence[PredictionFile], min_agreement: int, backoff: str, trusted: int = 0
) -> Ensemble:
    """Combine aligned systems into valid IOB2, in the form of the first of them.

    The backoff "trust" follows the system at the index `trusted`. The result has confidences if
    every system does: the chosen label's sum, over the number of systems.
    """
    faults = list(filter(None, map(_fault_in_confidences, systems)))
    if faults and backoff == "probability":
        raise InputError(faults[0])
    labels, confidences, backed_off = [], [], 0
    for word, votes in enumerate(zip(*(system.predicted for system in systems), strict=True)):
        label = _agreed_label(votes, min_agreement)
        if label is None:
            backed_off += 1
            if backoff == "probability":
                label = _most_probable(systems, word, votes)
            else:
                label = votes[trusted] if backoff == "trust" else "O"
        labels.append(label)
        if not faults:
            confidences.append(_summed_confidence(systems, word, label) / len(systems))

    valid = repaired(systems[0], labels)
    result = replace(systems[0], name="ensemble", predicted=valid, confidences=confidences or None)
    if not result.heading_starts:  # Another system's file may show the documents.
        shown = max((system.heading_starts for system in systems), key=len)
        result.heading_starts = {start: line or "# newdoc" for start, line in shown.items()}
    return Ensemble(result, backed_off, sum(a != b for a, b in zip(labels, valid, strict=True)))


def score_table(systems: Sequence[PredictionFile]) -> str:
    rows = [["system", "precision", "recall", "micro F1", "macro F1"]]
    for system in systems:
        if system.gold is None:
            return "no file has gold tags, so there are no scores"
        scores = score_file(system)
        figures = (scores.precision, scores.recall, scores.f1, scores.macro.f1)
        rows.append([system.name, *map(percent, figures)])
    return format_table(rows)


def _agreed_label(votes: Sequence[str], min_agreement: int) -> str | None:
    """The label with the most votes, if it has enough of them and no other has as many."""
    (label, count), *others = Counter(votes).most_common(2)
    is_tie = any(other_count == count for _, other_count in others)
    return label if count >= min_agreement and not is_tie else None


def _most_probable(systems: Sequence[PredictionFile], word: int, votes: Sequence[str]) -> str:
    """The highest summed confidence. Ties go to more votes, then to O, then by the alphabet."""
    sums = {label: _summed_confidence(systems, word, label) for label in set(votes)}
    return min(sums, key=lambda label: (-sums[label], -votes.count(label), label != "O", label))


def _summed_confidence(systems: Sequence[PredictionFile], word: int, label: str) -> float:
    # An exact sum, so that the order of the systems cannot decide a close vote.
    return fsum(
        s.confidences[word] for s in systems if s.confidences and s.predicted[word] == label
    )


def _fault_in_confidences(system: PredictionFile) -> str | None:
    if system.confidences is None:
        return (
            f"{system.name}: has no last column of confidences, which --backoff probability "
            "needs; write the file with --confidences, or choose another --backoff"
        )
    for index, confidence in enumerate(system.confidences):
        if not 0 <= confidence <= 1:
            return (
                f"{system.place(index)}: the confidence {confidence:g} is not between 0 and 1; "
                "write probabilities, or choose another --backoff"
            )
    return None
