"""Which column has the entity tags, and not chunks, nested entities or predictions."""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

from cmvner.corpus.lines import LineError
from cmvner.corpus.tags import Span, is_bare_type, spans_of, standard_tag

# The phrase types of CoNLL-2000 and of CoNLL-2003 in English and German.
_CHUNK_TYPES = {
    *("NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"),
    *("NC", "VC", "PC"),
}
# What people write for O. They are refused later, but must not hide the column until then.
_PLACEHOLDERS = {"", "0", "_", "-"}

Column = Sequence[str]


class Content(IntEnum):
    """What a column holds. The higher, the likelier it is to be the tags."""

    OTHER = 0
    CHUNKS = 1
    ONLY_O = 2
    BARE_TYPES = 3
    ENTITIES = 4


def content_of(column: Column) -> Content:
    cells = Counter(column)
    for placeholder in _PLACEHOLDERS:
        del cells[placeholder]
    tags: Counter[str] = Counter()
    for cell, count in cells.items():
        if tag := standard_tag(cell):
            tags[tag] += count
    outside = tags.pop("O", 0)
    if tags and 2 * (tags.total() + outside) >= cells.total():
        chunks = sum(count for tag, count in tags.items() if tag[2:] in _CHUNK_TYPES)
        return Content.CHUNKS if 2 * chunks > tags.total() else Content.ENTITIES
    if outside and 4 * outside >= cells.total():
        return Content.BARE_TYPES if any(map(is_bare_type, cells)) else Content.ONLY_O
    return Content.OTHER


def choose_tag_column(columns: Sequence[Column], contents: Sequence[Content]) -> int | None:
    """The place of the entity tags, or None if no column has any tags."""
    # Tags come first in a few corpora, but a first column of words like "O" is likelier.
    places = range(1, len(columns)) if any(contents[1:]) else range(len(columns))
    best = max(contents[place] for place in places)
    if best == Content.OTHER or (best == Content.CHUNKS and contents[-1] != Content.CHUNKS):
        return None
    first, *others = (place for place in places if contents[place] == best)
    for other in others:
        if not _takes_precedence(columns[first], columns[other]):
            raise LineError(
                f"columns {first + 1} and {other + 1} both hold tags, and the second looks like "
                "neither nested entities nor predictions for the first; choose with --tag_column"
            )
    return first


def may_predict(gold: Column, predicted: Column) -> bool:
    """Whether the second column has enough of the first's entities to be a system's output."""
    return 5 * len(_entities(gold) & _entities(predicted)) >= len(_entities(gold))


def _entities(column: Column) -> set[Span]:
    return set(spans_of([standard_tag(cell) or cell or "O" for cell in column]))


def _takes_precedence(first: Column, second: Column) -> bool:
    """Outer entities come before nested ones, and gold tags before predicted ones."""
    ours, theirs = _entities(first), _entities(second)
    our_words, their_words = (
        {word for span in spans for word in range(span.start, span.stop)}
        for spans in (ours, theirs)
    )
    if not theirs or may_predict(first, second):
        return True
    if our_words <= their_words:
        return False
    if {span.type for span in ours} & {span.type for span in theirs}:
        return True
    # Chunks of unfamiliar types would enclose the entities too, but they cover most words.
    is_dense = len(first) >= 50 and 2 * len(our_words) > len(first)
    return their_words < our_words and not is_dense
