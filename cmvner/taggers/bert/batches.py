"""Laying windows out in rows so that no arithmetic is spent on their padding.

Short windows share a row. Each keeps its own positions and attends only to itself, so the
network's outputs are those of padded windows.
"""

import heapq
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np

from cmvner.training.schedule import Examples

Rows = list[list[int]]  # the numbers of the windows in each row

# Pieces in one prediction batch: enough for matrix products to run at full speed.
CPU_BATCH_PIECES, GPU_BATCH_PIECES = 2048, 8192
# The row width at which attention costs as much as all the dense layers, in BERT Base.
ATTENTION_BREAK_EVEN = 4608
# Windows up to this long are predicted in rows this wide, where attention costs little.
NARROW_ROW = 128
# A GPU takes about as long over this many pieces as over fewer.
GPU_ROW = 256
GPU_HEIGHTS = sorted(base << power for base in (1, 3) for power in range(24))  # 1, 2, 3, 4, 6, 8 …


class Batch(NamedTuple):
    token_ids: np.ndarray  # [rows, width]
    positions: np.ndarray  # [rows, width], each piece's place in its own window
    owners: np.ndarray  # [rows, width], each piece's window; -1 where a row has room left
    starts: np.ndarray  # [windows], where each window begins in the flattened rows


def without_padding(token_ids: np.ndarray, pad_id: int) -> list[np.ndarray]:
    """Each window up to its last piece. A [PAD] inside a window stays."""
    lengths = token_ids.shape[1] - (token_ids[:, ::-1] != pad_id).argmax(axis=1)
    return [row[:length] for row, length in zip(token_ids, lengths, strict=True)]


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def lay_out(windows: Sequence[np.ndarray], rows: Rows, width: int, pad_id: int) -> Batch:
    """Write `windows` into the given rows."""
    token_ids = np.full((len(rows), width), pad_id, np.int32)
    positions, owners = np.zeros_like(token_ids), np.full_like(token_ids, -1)
    starts = np.zeros(len(windows), np.int32)
    for row, members in enumerate(rows):
        start = 0
        for member in members:
            stop = start + len(windows[member])
            token_ids[row, start:stop] = windows[member]
            positions[row, start:stop] = np.arange(stop - start)
            owners[row, start:stop] = member
            starts[member], start = row * width + start, stop
    return Batch(token_ids, positions, owners, starts)


def cheapest_rows(lengths: Sequence[int], multiple: int) -> tuple[Rows, int]:
    """Rows, and their width, that hold a training batch for the least arithmetic."""

    def cost(plan: tuple[Rows, int]) -> int:
        rows, width = plan
        return len(rows) * width * (ATTENTION_BREAK_EVEN + width)

    heights = {len(lengths), *(2**power for power in range(len(lengths).bit_length()))}
    return min((_even_rows(lengths, height, multiple) for height in sorted(heights)), key=cost)


def standard_rows(lengths: Sequence[int], longest: int) -> tuple[Rows, int]:
    """As `cheapest_rows`, but in so few shapes that a whole run compiles a handful."""
    for height in dict.fromkeys(min(h, len(lengths)) for h in GPU_HEIGHTS):
        rows, width = _even_rows(lengths, height, 1)
        if width <= longest:
            return rows, GPU_ROW if height == 1 and width <= GPU_ROW < longest else longest
    raise ValueError(f"a window is longer than {longest}")


def _even_rows(lengths: Sequence[int], height: int, multiple: int) -> tuple[Rows, int]:
    rows: Rows = [[] for _ in range(height)]
    fills = [(0, row) for row in range(height)]
    for member in sorted(range(len(lengths)), key=lambda member: -lengths[member]):
        fill, row = fills[0]
        rows[row].append(member)
        heapq.heapreplace(fills, (fill + lengths[member], row))
    return rows, round_up(max(fills)[0], multiple)


def prediction_batches(
    windows: Sequence[np.ndarray],
    longest: int,
    pieces: int,
    replicas: int,
    pad_id: int,
    few_shapes: bool = False,
) -> Iterator[tuple[list[int], Batch]]:
    """Batches of about `pieces` for each replica, with the numbers of the windows in them."""
    lengths = [len(window) for window in windows]
    narrow = min(NARROW_ROW, longest)
    for shortest, width in ((0, narrow), (narrow, longest)):
        fitting = [number for number, length in enumerate(lengths) if shortest < length <= width]
        waiting = full_rows(fitting, lengths, width)
        full = max(1, pieces // width)
        while rows := list(islice(waiting, full * replicas)):
            members, places = list(chain.from_iterable(rows)), count()
            renumbered = [list(islice(places, len(row))) for row in rows]
            height = -(-len(rows) // replicas)
            if few_shapes:
                height = min(h for h in (1, -(-full // 4), full) if h >= height)
            renumbered += [[]] * (height * replicas - len(rows))
            yield members, lay_out([windows[m] for m in members], renumbered, width, pad_id)


def full_rows(members: Sequence[int], lengths: Sequence[int], width: int) -> Iterator[list[int]]:
    """Rows of a fixed width, each filled with the longest windows that still fit."""
    chunk = 4096  # Sorting in chunks keeps the time linear in the number of windows.
    for first in range(0, len(members), chunk):
        waiting = sorted(members[first : first + chunk], key=lengths.__getitem__)
        while waiting:
            row, room = [], width
            while fitting := bisect_right(waiting, room, key=lengths.__getitem__):
                row.append(waiting.pop(fitting - 1))
                room -= lengths[row[-1]]
            yield row


# From the lengths of windows to the rows that hold them, and the rows' width.
Arrange = Callable[[Sequence[int]], tuple[Rows, int]]


class Share(NamedTuple):
    """The part of a batch that one replica takes in one pass."""

    rows: Any  # the token ids, positions and owners of a `Batch`
    places: Any  # [windows, length], where each position of each window is in the flat rows
    label_ids: Any  # [windows, length]
    weights: Any  # [windows, length]
    divisor: Any  # of the summed loss
    seeds: Any  # [dropouts, 2]


def share_of_batch(
    batch: Examples,
    part: np.ndarray,
    seeds: np.ndarray,
    pad_id: int,
    arrange: Arrange,
    length: int | None = None,
) -> Share:
    """Without a `length`, the labels end with the longest window."""
    # The original divides by the whole padded batch. With a smaller divisor, Adam's epsilon
    # and the clipping would act differently.
    divisor = np.float32(batch.token_ids.size)
    if len(part):
        token_ids, label_ids, weights = (array[part] for array in batch)
    else:  # A last batch can leave a replica idle. It takes two pieces that weigh nothing.
        token_ids, label_ids, weights = (array[:1, :2] for array in batch)
        weights = np.zeros_like(weights)

    windows = without_padding(token_ids, pad_id)
    lengths = np.array([len(window) for window in windows])
    rows = lay_out(windows, *arrange(lengths.tolist()), pad_id)
    length = length or lengths.max()  # Positions past a window's end weigh nothing.
    places = rows.starts[:, None] + np.minimum(np.arange(length), lengths[:, None] - 1)
    label_ids, weights = (
        np.pad(a, [(0, 0), (0, length)])[:, :length] for a in (label_ids, weights)
    )
    return Share(rows[:3], places, label_ids, weights, divisor, seeds)
