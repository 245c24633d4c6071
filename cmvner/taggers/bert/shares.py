"""A replica's part of a training batch, in the form that the network takes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cmvner.taggers.bert.batches import Rows, lay_out, without_padding
from cmvner.training.schedule import Examples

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
    batch: Examples, part: np.ndarray, seeds: np.ndarray, pad_id: int, arrange: Arrange
) -> Share:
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
    length = lengths.max()  # Positions past a window's end weigh nothing.
    places = rows.starts[:, None] + np.minimum(np.arange(length), lengths[:, None] - 1)
    labelled = label_ids[:, :length], weights[:, :length]
    return Share(rows[:3], places.astype(np.int32), *labelled, divisor, seeds)
