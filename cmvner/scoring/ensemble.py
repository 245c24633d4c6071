"""Voting across systems, word by word, after Agerri's entry to the CAPITEL 2020 shared task."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import fsum
from typing import NamedTuple

from cmvner.corpus.prediction_alignment import repaired
from cmvner.corpus.predictions import Predictions
from cmvner.errors import InputError
from cmvner.scoring import Scores, score


class Ballot(NamedTuple):
    """Each system's label for one word, and its confidence if all systems give one."""

    labels: Sequence[str]
    confidences: Sequence[float]

    def summed_confidence(self, label: str) -> float:
        # An exact sum, so that the order of the systems cannot decide a close vote.
        votes = zip(self.labels, self.confidences, strict=True)
        return fsum(confidence for chosen, confidence in votes if chosen == label)


# Chooses the label of a word on which the systems do not agree.
Backoff = Callable[[Ballot], str]


class Ensemble(NamedTuple):
    predictions: Predictions
    backed_off: int
    repaired: int


def no_entity(ballot: Ballot) -> str:
    return "O"


def trust(system: int) -> Backoff:
    return lambda ballot: ballot.labels[system]


def most_probable(ballot: Ballot) -> str:
    """The highest summed confidence. Ties go to more votes, then to O, then by the alphabet."""
    votes = Counter(ballot.labels)
    return min(
        votes,
        key=lambda label: (-ballot.summed_confidence(label), -votes[label], label != "O", label),
    )


BACKOFFS: dict[str, Backoff] = {"none": no_entity, "probability": most_probable}


def agreed_label(labels: Sequence[str], min_agreement: int) -> str | None:
    """The label with the most votes, if it has enough of them and no other has as many."""
    (label, votes), *others = Counter(labels).most_common(2)
    is_tie = any(other_votes == votes for _, other_votes in others)
    return label if votes >= min_agreement and not is_tie else None


def vote(systems: Sequence[Predictions], min_agreement: int, backoff: Backoff) -> Ensemble:
    """Combine aligned systems into valid IOB2, in the form of the first of them.

    The result has confidences if every system does: the chosen label's sum, over the number of
    systems.
    """
    faults = list(filter(None, map(_fault_in_confidences, systems)))
    if faults and backoff is most_probable:
        raise InputError(faults[0])
    confidence_columns = [] if faults else [system.confidences or [] for system in systems]
    labels, confidences, backed_off = [], [], 0
    for index, row in enumerate(zip(*(system.predicted for system in systems), strict=True)):
        ballot = Ballot(row, [column[index] for column in confidence_columns])
        label = agreed_label(row, min_agreement)
        if label is None:
            label = backoff(ballot)
            backed_off += 1
        labels.append(label)
        if confidence_columns:
            confidences.append(ballot.summed_confidence(label) / len(systems))

    valid = repaired(systems[0], labels)
    result = replace(systems[0], name="ensemble", predicted=valid, confidences=confidences or None)
    if not result.heading_starts:  # Another system's file may show the documents.
        shown = max((system.heading_starts for system in systems), key=len)
        result.heading_starts = {start: line or "# newdoc" for start, line in shown.items()}
    return Ensemble(result, backed_off, sum(a != b for a, b in zip(labels, valid, strict=True)))


def scores_of(system: Predictions) -> Scores:
    if system.gold is None:
        raise InputError(f"{system.name}: has no gold tags; give the run labelled data")
    return score(system.sentences(system.gold), system.sentences(system.predicted))


def _fault_in_confidences(system: Predictions) -> str | None:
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
