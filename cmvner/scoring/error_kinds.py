"""What became of each entity: right, wrong in one of four ways, or made up.

nervaluate pairs entities one to one, so of two names that a system joins it calls one missed.
Here each gold entity is judged by all the predictions that overlap it, whatever their order.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from cmvner.corpus.spans import Span

KINDS = ("correct", "wrong_type", "wrong_boundary", "wrong_both", "missed", "spurious")
CHANGES = ("fixed", "broken", "spurious_removed", "spurious_added")


class EntityVerdict(NamedTuple):
    # None where only another system has a spurious entity.
    kind: str | None
    # The predictions that overlap the entity.
    predicted: Sequence[Span]


def judge(gold: Sequence[Span], predicted: Sequence[Span]) -> dict[Span, EntityVerdict]:
    """A verdict on each gold entity and on each spurious prediction, in the order of the text."""
    verdicts = {entity: _verdict(entity, overlapping(entity, predicted)) for entity in gold}
    verdicts |= {s: EntityVerdict("spurious", [s]) for s in predicted if not overlapping(s, gold)}
    return dict(sorted(verdicts.items(), key=lambda item: item[0].start))


def overlapping(span: Span, entities: Sequence[Span]) -> Sequence[Span]:
    """Those of one column's entities that share a word with the span."""
    first = bisect_right(entities, span.start, key=lambda entity: entity.stop)
    return entities[first : bisect_left(entities, span.stop, key=lambda entity: entity.start)]


def change_of(verdict: EntityVerdict, other: EntityVerdict) -> str | None:
    """Which of CHANGES, if any, leads from the other system's verdict to this one."""
    if verdict.kind is None:
        return "spurious_removed"
    if other.kind is None:
        return "spurious_added"
    if (verdict.kind == "correct") == (other.kind == "correct"):
        return None
    return "fixed" if verdict.kind == "correct" else "broken"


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
