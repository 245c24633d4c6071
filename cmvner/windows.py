"""What a window holds, and ways of making do with fewer or shorter windows than the thesis's."""

import random
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from cmvner.corpus.tokenizers import Tokenizer

if TYPE_CHECKING:
    from cmvner.settings import Settings

# For tagging: the most that take under a fifth of the windows. docs/speed.md has their cost in F1.
DEFAULT_VOTES = 3


class Placement(NamedTuple):
    """A segment in a window. Offsets count from the piece after [CLS]."""

    segment: int
    offset: int


class Window(NamedTuple):
    """One input sample.

    `placements` are its whole segments from left to right, the focus among them; they vote.
    `fringe` are context only, such as those that its edges cut. `length` is its number of
    pieces after [CLS].
    """

    focus: Placement
    placements: tuple[Placement, ...]
    length: int
    fringe: tuple[Placement, ...] = ()


def segment_bounds(pieces: list[str], longest: int, tokenizer: Tokenizer) -> Iterator[int]:
    """Where to cut a sentence into segments: between words, unless one word fills a segment."""
    start = 0
    yield start
    while len(pieces) - start > longest:
        latest = start + longest
        between_words = (
            cut for cut in range(latest, start, -1) if not tokenizer.continues_word(pieces[cut])
        )
        start = next(between_words, latest)
        yield start
    if pieces:
        yield len(pieces)


def thin_windows(windows: Sequence[Window], votes: int) -> list[Window]:
    """Just enough of the windows to give each segment about `votes` votes, and at least one.

    Where a window holds n segments, a segment stands in about n windows, so we take `votes` in
    every n.
    """
    chosen = []
    covered: set[int] = set()
    credit = 0.0
    for window in windows:
        credit += votes / len(window.placements)
        is_needed = window.focus.segment not in covered
        if credit >= 1 or is_needed:
            chosen.append(window)
            covered.update(segment for segment, _ in window.placements)
            # A document's first window is always needed, so no credit passes between documents.
            credit = 0.0 if is_needed else min(credit - 1, 1.0)
    return chosen


def read_once(
    windows: Sequence[Window], loops: Sequence[range], sizes: Sequence[int], longest: int
) -> list[Window]:
    """Where a whole loop fits in `longest` pieces, it stands once in its windows, from its start.

    `windows[i]` has segment i as its focus, and `loops` are the ranges within which windows wrap
    around. Such a loop's windows have the same pieces, so the network reads them only once.
    """
    windows = list(windows)
    for loop in loops:
        *offsets, end = accumulate((sizes[segment] + 1 for segment in loop), initial=0)
        if end - 1 <= longest:
            placements = list(map(Placement, loop, offsets))
            for focus in placements:
                context = tuple(other for other in placements if other != focus)
                windows[focus.segment] = Window(focus, (focus,), end - 1, context)
    return windows


def plan_epochs(
    windows: Sequence[Window], documents: Sequence[range], settings: "Settings", seed: int
) -> tuple[Sequence[Window], list[range]]:
    """The windows to train on, and which of them each epoch takes."""
    if not settings.packed:
        return windows, [range(len(windows))] * settings.num_train_epochs
    loops = documents if settings.documentwise else [range(len(windows))]
    chance = random.Random(seed)
    packed: list[Window] = []
    epochs = []
    for _ in range(settings.num_train_epochs):
        start = len(packed)
        packed += pack_windows(windows, loops, settings.packed_overlap, chance)
        epochs.append(range(start, len(packed)))
    return packed, epochs


def pack_windows(
    windows: Sequence[Window], loops: Sequence[range], overlap: float, chance: random.Random
) -> list[Window]:
    """One epoch's windows, which without `overlap` hold each segment exactly once.

    `windows[i]` begins with segment i, and `loops` are the ranges within which windows wrap
    around. Each loop is entered at a random segment.
    """
    packed = []
    for loop in loops:
        entry, done = chance.randrange(len(loop)), 0
        while done < len(loop):
            window = windows[loop[(entry + done) % len(loop)]]
            count = min(len(window.placements), len(loop) - done)
            # Full windows from different entries soon fall into step. A short one now and then
            # keeps the boundaries of different epochs apart.
            if chance.random() < 0.25 and count < len(loop) - done:
                count = chance.randint((count + 1) // 2, count)
            packed.append(_first_segments(window, count))
            done += count if done + count == len(loop) else max(1, round(count * (1 - overlap)))
    return packed


def _first_segments(window: Window, count: int) -> Window:
    beyond = (*window.placements[count:], *window.fringe)
    length = beyond[0].offset - 1 if beyond else window.length
    return Window(window.focus, window.placements[:count], length)
