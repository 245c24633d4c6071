"""Where a system's errors lie, and what it changes from another. docs/errors.md has the terms."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

from cmvner.corpus.cuts import Affixes
from cmvner.corpus.prediction_alignment import align, shared_document_starts
from cmvner.corpus.predictions import Predictions
from cmvner.corpus.reading import Corpus
from cmvner.corpus.spans import Span, spans_of
from cmvner.errors import InputError
from cmvner.scoring import score
from cmvner.scoring.error_kinds import CHANGES, KINDS, EntityVerdict, change_of, judge, overlapping

LENGTHS = ("1", "2", "3", "4", "5+")
_CONTEXT_WORDS = 5

Summary = dict[str, Any]


class JudgedSystem(NamedTuple):
    file: Predictions
    entities: list[Span]
    verdicts: dict[Span, EntityVerdict]

    def verdict_on(self, span: Span) -> EntityVerdict:
        return self.verdicts.get(span) or EntityVerdict(None, overlapping(span, self.entities))


class ErrorAnalysis:
    """One system's entities, or two systems', beside the gold ones.

    Spans count words from the start of the file.
    """

    def __init__(self, files: Sequence[Predictions], training: Corpus | None = None) -> None:
        files = align(files)
        self.text = files[0]
        if self.text.gold is None:
            raise InputError(
                f"{self.text.name}: has no gold tags; give a file whose lines end with the gold "
                "and the predicted tag, as a run on labelled --test_data writes"
            )
        self.gold = self._entities(self.text.gold)
        self._gold_tags = self.text.sentences(self.text.gold)
        self.systems = []
        for file in files:
            entities = self._entities(file.predicted)
            self.systems.append(JudgedSystem(file, entities, judge(self.gold, entities)))
        self.document_starts = [self.text.sentence_starts[n] for n in shared_document_starts(files)]
        self._sentence_bounds = [*self.text.sentence_starts, len(self.text.words)]
        self._training = training
        # Gold entities, and the spurious ones of either system.
        judged = dict.fromkeys(span for system in self.systems for span in system.verdicts)
        self.judged = sorted(judged, key=lambda span: span.start)

    def verdicts_on(self, span: Span) -> list[EntityVerdict]:
        return [system.verdict_on(span) for system in self.systems]

    def change_at(self, span: Span) -> str | None:
        return change_of(*self.verdicts_on(span)) if len(self.systems) == 2 else None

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

    def _entities(self, tags: Sequence[str]) -> list[Span]:
        sentences = zip(self.text.sentence_starts, self.text.sentences(tags), strict=True)
        return [
            Span(span.type, offset + span.start, offset + span.stop)
            for offset, sentence in sentences
            for span in spans_of(sentence)
        ]

    def _name(self, span: Span) -> str:
        return " ".join(self.text.words[span.start : span.stop])

    def _figures(self, system: JudgedSystem) -> Summary:
        scores = score(self._gold_tags, self.text.sentences(system.file.predicted))
        kinds = Counter(verdict.kind for verdict in system.verdicts.values())
        figures = {"file": system.file.name, **scores.as_dict(), **{k: kinds[k] for k in KINDS}}
        for of_type in figures["by_type"].values():
            of_type |= dict.fromkeys(KINDS, 0) | {"taken_for": Counter()}
        for span, verdict in system.verdicts.items():
            of_type = figures["by_type"][span.type]
            of_type[verdict.kind] += 1
            if verdict.kind == "wrong_type":
                of_type["taken_for"][verdict.predicted[0].type] += 1
        figures["by_length"] = self._recall(
            system, LENGTHS, lambda span: LENGTHS[min(span.stop - span.start, len(LENGTHS)) - 1]
        )
        if self._training:
            known = _names_in(self._training)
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
        """Group the same words that met the same fate, and show the first of each group."""

        def likeness(span: Span) -> Hashable:
            verdicts = [system.verdict_on(span) for system in systems]
            fates = [tuple((p.type, self._name(p)) for p in v.predicted) for v in verdicts]
            return span.type, self._name(span), *(verdict.kind for verdict in verdicts), *fates

        groups = defaultdict(list)
        for span in spans:
            groups[likeness(span)].append(span)
        largest = sorted(groups.values(), key=len, reverse=True)[:top]
        return [{"count": len(group), **self._example(group[0], systems)} for group in largest]

    def _example(self, span: Span, systems: Sequence[JudgedSystem]) -> Summary:
        following = bisect_right(self._sentence_bounds, span.start)
        start = max(self._sentence_bounds[following - 1], span.start - _CONTEXT_WORDS)
        stop = min(self._sentence_bounds[following], span.stop + _CONTEXT_WORDS)
        verdicts = [system.verdict_on(span) for system in systems]
        is_gold = all(verdict.kind != "spurious" for verdict in verdicts)
        own, *others = map(self._described, verdicts)
        return {
            "line": self.text.line_numbers[span.start],
            "before": " ".join(self.text.words[start : span.start]),
            "text": self._name(span),
            "after": " ".join(self.text.words[span.stop : stop]),
            "gold": span.type if is_gold else None,
            **own,
            **({"against": others[0]} if others else {}),
        }

    def _described(self, verdict: EntityVerdict) -> Summary:
        kind, spans = verdict
        return {"kind": kind, "predicted": [{"type": s.type, "text": self._name(s)} for s in spans]}


def _names_in(corpus: Corpus) -> set[str]:
    text = corpus.words, corpus.tags
    sentences = zip(*Affixes.of(*text).split_corpus(*text), strict=True)  # as a run splits them
    names = {" ".join(words[s.start : s.stop]) for words, tags in sentences for s in spans_of(tags)}
    return {normalize("NFC", name) for name in names}
