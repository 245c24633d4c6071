"""A batch of sentences without padding: all first words, then all second words, and so on.

The longest sentence comes first at each step, so those that go on are a prefix of those before.
"""

from typing import Any, NamedTuple

import numpy as np


class Packing(NamedTuple):
    bounds: Any  # [steps + 1], where the words of each step begin
    sentences: Any  # [words], the sentence that each is of
    times: Any  # [words], its place in that sentence
    mirror: Any  # [words], the word that is as far from the sentence's end as this from its start
    places: Any  # [sentences, steps], where each word went; 0 past a sentence's end
    lengths: Any  # [sentences]


def pack(lengths: np.ndarray) -> Packing:
    """No sentence may be empty."""
    order = np.argsort(-lengths, kind="stable")
    present = np.arange(lengths.max())[:, None] < lengths[order]  # [steps, sentences]
    times, ranks = np.nonzero(present)
    sentences = order[ranks]
    places = np.zeros(present.T.shape, np.int32)
    places[sentences, times] = np.arange(len(times))
    mirror = places[sentences, lengths[sentences] - 1 - times]
    bounds = np.append(0, present.sum(axis=1).cumsum())
    arrays = bounds, sentences, times, mirror, places, lengths
    return Packing(*(array.astype(np.int32) for array in arrays))
