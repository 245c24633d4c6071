"""Voting across systems: on words, as in Agerri's entry to CAPITEL 2020, or on whole entities."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import fsum
from typing import NamedTuple

from cmvner.corpus.documents import starts_document
from cmvner.corpus.prediction_alignment import repaired
from cmvner.corpus.predictions import PredictionFile, document_heading
from cmvner.corpus.tags import Span, spans_of, tags_of
from cmvner.errors import InputError
from cmvner.scoring import score_file
from cmvner.util.console import format_table, percent

UNITS = ("words", "entities")
# The ways to choose the label of a word on which the systems do not agree.
BACKOFFS = ("none", "trust", "probability")


class Rule(NamedTuple):
    by: str
    min_agreement: int
    backoff: str = "none"
    trusted: int = 0  # the index of the system that the backoff "trust" follows


class Ensemble(NamedTuple):
    predictions: PredictionFile
    counts: str  # how the vote went, for a notice


def vote(systems: Sequence[PredictionFile], rule: Rule) -> Ensemble:
    """Combine aligned systems into valid IOB2, in the form of the first of them.

    The result has confidences if every system does: the chosen label's sum, over the number of
    systems.
    """
    faults = list(filter(None, map(_fault_in_confidences, systems)))
    if faults and rule.backoff == "probability":
        raise InputError(faults[0])
    if faults:
        systems = [replace(system, confidences=None) for system in systems]
    labels, counts = (_on_words if rule.by == "words" else _on_entities)(systems, rule)
    valid = repaired(systems[0], labels)
    if rule.by == "words":
        counts += f"; I- repaired to B-: {sum(map(str.__ne__, labels, valid))}"

    result = replace(systems[0], name="ensemble", predicted=valid)
    if not faults:
        sums = (_summed_confidence(systems, word, label) for word, label in enumerate(labels))
        result.confidences = [total / len(systems) for total in sums]
    if not result.heading_starts:  # Another system's file may show the documents.
        shown = max((system.heading_starts for system in systems), key=len)
        result.heading_starts = {start: line or document_heading() for start, line in shown.items()}
    return Ensemble(result, counts)


def _on_words(systems: Sequence[PredictionFile], rule: Rule) -> tuple[list[str], str]:
    labels, backed_off = [], 0
    for word, votes in enumerate(zip(*(system.predicted for system in systems), strict=True)):
        label = _agreed_label(votes, rule.min_agreement)
        if label is None:
            backed_off += 1
            if rule.backoff == "probability":
                label = _most_probable(systems, word, votes)
            else:
                label = votes[rule.trusted] if rule.backoff == "trust" else "O"
        labels.append(label)
    return labels, (
        f"words: {len(labels)}; agreed by at least {rule.min_agreement} of {len(systems)} systems: "
        f"{len(labels) - backed_off}; backed off: {backed_off}"
    )


def _on_entities(systems: Sequence[PredictionFile], rule: Rule) -> tuple[list[str], str]:
    """A span needs enough votes, of whatever types, and takes the commonest of those types."""
    # By start and stop, and then by type: the confidence of each vote.
    ballots: dict[tuple[int, int], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for system in systems:
        for kind, start, stop in spans_of(system.predicted):
            confidence = min(system.confidences[start:stop]) if system.confidences else 0.0
            ballots[start, stop][kind].append(confidence)

    def strength(*votes: list[float]) -> tuple[int, float]:
        return sum(map(len, votes)), fsum(each for some in votes for each in some)

    chosen, taken = [], set[int]()
    # Sorting first lets place and alphabet break the last ties, and not the order of the files.
    for span in sorted(sorted(ballots), key=lambda s: strength(*ballots[s].values()), reverse=True):
        by_type, words = ballots[span], range(*span)
        if strength(*by_type.values())[0] >= rule.min_agreement and taken.isdisjoint(words):
            chosen.append(Span(max(sorted(by_type), key=lambda t: strength(by_type[t])), *span))
            taken.update(words)
    return tags_of(chosen, len(systems[0].words)), (
        f"spans: {len(ballots)}; kept, with at least {rule.min_agreement} of {len(systems)} "
        f"systems and no stronger span in the way: {len(chosen)}"
    )


def agreed_sentences(
    systems: Sequence[PredictionFile], voted: PredictionFile, min_agreement: int
) -> PredictionFile:
    """The sentences that enough systems tag just as the vote does, each within its document."""
    sentences = voted.sentences(range(len(voted.words)))
    kept = PredictionFile(voted.name, gold=[] if voted.gold else None)

    def is_agreed(words: Sequence[int]) -> bool:
        start, stop = words[0], words[-1] + 1
        tags = voted.predicted[start:stop]
        return sum(system.predicted[start:stop] == tags for system in systems) >= min_agreement

    for first, stop in pairwise([*voted.document_starts(), len(sentences)]):
        heading = voted.heading_starts.get(sentences[first][0]) or document_heading()
        for words in filter(is_agreed, sentences[first:stop]):
            # The heading takes the place of a marker, whose own sentence may not be kept.
            if words := words[starts_document([voted.words[words[0]]]) :]:
                if heading:
                    kept.heading_starts[len(kept.words)], heading = heading, ""
                kept.sentence_starts.append(len(kept.words))
                kept.words += [voted.words[word] for word in words]
                kept.predicted += [voted.predicted[word] for word in words]
                if voted.gold and kept.gold is not None:
                    kept.gold += [voted.gold[word] for word in words]
    kept.heads = kept.words
    return kept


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
