"""From one sentence's tags to its entities, by conlleval's lenient rules."""

from collections.abc import Sequence
from typing import NamedTuple


class Span(NamedTuple):
    """An entity that covers the words `start` to `stop - 1`."""

    type: str
    start: int
    stop: int


def spans_of(tags: Sequence[str]) -> list[Span]:
    """The entities in IOB1, IOB2, IOBES or BILOU tags. A stray I- begins an entity."""
    spans: list[Span] = []
    open_type = None
    for index, tag in enumerate(tags):
        if tag == "O":
            open_type = None
            continue
        prefix, kind = tag.split("-", 1) if tag[1:2] == "-" else ("I", tag)
        if kind == open_type and prefix not in "BSU":
            spans[-1] = spans[-1]._replace(stop=index + 1)
        else:
            spans.append(Span(kind, index, index + 1))
        open_type = None if prefix in "ELSU" else kind
    return spans


def tags_of(spans: Sequence[Span], length: int) -> list[str]:
    """The valid IOB2 tags of a sentence of `length` words with these entities."""
    tags = ["O"] * length
    for kind, start, stop in spans:
        tags[start:stop] = [f"B-{kind}"] + [f"I-{kind}"] * (stop - start - 1)
    return tags


def without_end_marks(tags: list[str]) -> list[str]:
    """IOBES or BILOU tags as IOB2, with the same entities. Other tags stay as they are."""
    has_marks = any(tag.startswith(("E-", "S-", "L-", "U-")) for tag in tags)
    return tags_of(spans_of(tags), len(tags)) if has_marks else tags
