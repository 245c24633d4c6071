"""Where a system's errors lie, and which of another system's errors it mends.

nervaluate pairs entities one to one, so of two names that a system joins it calls one missed.
Here each gold entity is judged by all the predictions that overlap it, whatever their order.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

from cmvner.corpus.cuts import Affixes
from cmvner.corpus.prediction_alignment import align, shared_document_starts
from cmvner.corpus.predictions import PredictionFile
from cmvner.corpus.reading import Corpus
from cmvner.corpus.tags import Span, spans_of
from cmvner.scoring import gold_sentences, score_file

OUTCOMES = ("correct", "wrong_type", "wrong_boundary", "wrong_both", "missed", "spurious")
CHANGES = ("fixed", "broken", "spurious_removed", "spurious_added")
LENGTHS = ("1", "2", "3", "4", "5+")
_CONTEXT_WORDS = 5

Summary = dict[str, Any]


class EntityVerdict(NamedTuple):
    # One of OUTCOMES, or None where only the other system has a spurious entity.
    kind: str | None
    # The predictions that overlap the entity.
    predicted: Sequence[Span]


def judge(gold: Sequence[Span], predicted: Sequence[Span]) -> dict[Span, EntityVerdict]:
    """A verdict on each gold entity and on each spurious prediction, in the order of the text."""
    verdicts = {entity: _verdict(entity, _overlapping(entity, predicted)) for entity in gold}
    for span in predicted:
        if not _overlapping(span, gold):
            verdicts[span] = EntityVerdict("spurious", [span])
    return dict(sorted(verdicts.items(), key=lambda item: item[0].start))


def _verdict(entity: Span, predicted: Sequence[Span]) -> EntityVerdict:
    if not predicted:
        kind = "missed"
    elif (predicted[0].start, predicted[0].stop) == (entity.start, entity.stop):
        kind = "correct" if predicted[0].type == entity.type else "wrong_type"
    elif any(span.type == entity.type for span in predicted):
        kind = "wrong_boundary"
    else:
        kind = "wrong_both"
    return EntityVerdict(kind, predicted)


def _overlapping(span: Span, entities: Sequence[Span]) -> Sequence[Span]:
    """Those of one column's entities that share a word with the span."""
    first = bisect_right(entities, span.start, key=lambda entity: entity.stop)
    return entities[first : bisect_left(entities, span.stop, key=lambda entity: entity.start)]


class JudgedSystem(NamedTuple):
    file: PredictionFile
    entities: list[Span]
    verdicts: dict[Span, EntityVerdict]

    def verdict_on(self, span: Span) -> EntityVerdict:
        return self.verdicts.get(span) or EntityVerdict(None, _overlapping(span, self.entities))


class ErrorAnalysis:
    """One system's entities, or two systems', beside the gold ones.

    Spans count words from the start of the file.
    """

    def __init__(self, files: Sequence[PredictionFile], training: Corpus | None = None) -> None:
        files = align(files)
        self.text = files[0]
        self.gold = self._entities(gold_sentences(self.text))
        self.systems = []
        for file in files:
            entities = self._entities(file.sentences(file.predicted))
            self.systems.append(JudgedSystem(file, entities, judge(self.gold, entities)))
        self.document_starts = [self.text.sentence_starts[n] for n in shared_document_starts(files)]
        self._training_names = _names_in(training) if training else None
        # Gold entities, and the spurious ones of either system.
        judged = dict.fromkeys(span for system in self.systems for span in system.verdicts)
        self.judged = sorted(judged, key=lambda span: span.start)

    def verdicts_on(self, span: Span) -> list[EntityVerdict]:
        return [system.verdict_on(span) for system in self.systems]

    def change_at(self, span: Span) -> str | None:
        """Which of CHANGES, if any, leads from the other system's verdict to this one's."""
        if len(self.systems) == 1:
            return None
        own, other = (verdict.kind for verdict in self.verdicts_on(span))
        if own is None:
            return "spurious_removed"
        if other is None:
            return "spurious_added"
        if own != other and "correct" in (own, other):
            return "fixed" if own == "correct" else "broken"
        return None

    def summary(self, top: int) -> Summary:
        """All figures, and the `top` commonest of each list of examples, as JSON's types."""
        own, *others = self.systems
        errors = [span for span, verdict in own.verdicts.items() if verdict.kind != "correct"]
        summary = self._figures(own) | {
            "documents": len(self.document_starts),
            "commonest": self._commonest(errors, self.systems[:1], top),
        }
        for other in others:
            changed = {c: [s for s in self.judged if self.change_at(s) == c] for c in CHANGES}
            summary |= {change: len(spans) for change, spans in changed.items()}
            summary["commonest_changes"] = {
                change: self._commonest(spans, self.systems, top)
                for change, spans in changed.items()
            }
            summary["gold_consistency"] = self._consistency(self.gold)
            summary["against"] = self._figures(other)
        return summary

    def _entities(self, sentences: Sequence[Sequence[str]]) -> list[Span]:
        return [
            Span(span.type, offset + span.start, offset + span.stop)
            for offset, tags in zip(self.text.sentence_starts, sentences, strict=True)
            for span in spans_of(tags)
        ]

    def _name(self, span: Span) -> str:
        return " ".join(self.text.words[span.start : span.stop])

    def _figures(self, system: JudgedSystem) -> Summary:
        kinds = Counter(verdict.kind for verdict in system.verdicts.values())
        figures = {"file": system.file.name, **score_file(system.file).as_dict()}
        figures |= {kind: kinds[kind] for kind in OUTCOMES}
        for of_type in figures["by_type"].values():
            of_type |= dict.fromkeys(OUTCOMES, 0) | {"taken_for": Counter()}
        for span, verdict in system.verdicts.items():
            of_type = figures["by_type"][span.type]
            of_type[verdict.kind] += 1
            if verdict.kind == "wrong_type":
                of_type["taken_for"][verdict.predicted[0].type] += 1
        figures["by_length"] = self._recall(
            system, LENGTHS, lambda span: LENGTHS[min(span.stop - span.start, len(LENGTHS)) - 1]
        )
        if (known := self._training_names) is not None:
            figures |= self._recall(
                system, ("seen", "unseen"), lambda s: "seen" if self._name(s) in known else "unseen"
            )
        if len(self.systems) == 2:
            figures["consistency"] = self._consistency(system.entities)
        return figures

    def _recall(
        self, system: JudgedSystem, groups: Sequence[str], group_of: Callable[[Span], str]
    ) -> Summary:
        gold = Counter(map(group_of, self.gold))
        correct = Counter(group_of(s) for s in self.gold if system.verdicts[s].kind == "correct")
        return {group: {"gold": gold[group], "correct": correct[group]} for group in groups}

    def _consistency(self, entities: Iterable[Span]) -> Summary:
        """Of the names that are an entity more than once in a document, those with one type."""
        types = defaultdict(list)
        for span in entities:
            document = bisect_right(self.document_starts, span.start)
            types[document, self._name(span)].append(span.type)
        repeated = [each for each in types.values() if len(each) > 1]
        return {"repeated": len(repeated), "one_type": sum(len(set(t)) == 1 for t in repeated)}

    def _commonest(
        self, spans: Iterable[Span], systems: Sequence[JudgedSystem], top: int
    ) -> list[Summary]:
        """Group the same words that were tagged alike, and show the first of each group."""

        def likeness(span: Span) -> Hashable:
            verdicts = [system.verdict_on(span) for system in systems]
            tagged = [tuple((p.type, self._name(p)) for p in v.predicted) for v in verdicts]
            return span.type, self._name(span), *(verdict.kind for verdict in verdicts), *tagged

        groups = defaultdict(list)
        for span in spans:
            groups[likeness(span)].append(span)
        largest = sorted(groups.values(), key=len, reverse=True)[:top]
        return [{"count": len(group), **self._example(group[0], systems)} for group in largest]

    def _example(self, span: Span, systems: Sequence[JudgedSystem]) -> Summary:
        before, after = words_around(self.text, span.start, span.stop, _CONTEXT_WORDS)
        verdicts = [system.verdict_on(span) for system in systems]
        is_gold = all(verdict.kind != "spurious" for verdict in verdicts)
        own, *others = map(self._described, verdicts)
        return {
            "line": self.text.line_numbers[span.start],
            "before": " ".join(before),
            "text": self._name(span),
            "after": " ".join(after),
            "gold": span.type if is_gold else None,
            **own,
            **({"against": others[0]} if others else {}),
        }

    def _described(self, verdict: EntityVerdict) -> Summary:
        kind, spans = verdict
        return {"kind": kind, "predicted": [{"type": s.type, "text": self._name(s)} for s in spans]}


def words_around(
    file: PredictionFile, start: int, stop: int, most: int
) -> tuple[list[str], list[str]]:
    """The words before `start` and those from `stop` on, within their sentence."""
    starts = file.sentence_starts
    following = bisect_right(starts, start)
    end = starts[following] if following < len(starts) else len(file.words)
    return file.words[starts[following - 1] : start][-most:], file.words[stop:end][:most]


def _names_in(corpus: Corpus) -> set[str]:
    text = corpus.words, corpus.tags
    sentences = zip(*Affixes.of(*text).split_corpus(*text), strict=True)  # as a run splits them
    names = {" ".join(words[s.start : s.stop]) for words, tags in sentences for s in spans_of(tags)}
    return {normalize("NFC", name) for name in names}
