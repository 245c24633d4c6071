"""A linear-chain conditional random field (thesis 5.2.2), and the decoding of any chain of tags.

`transitions[i, j]` scores label j directly after label i, and may be -inf.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

Tensor = Any  # Decoding needs no TensorFlow, and the perceptron does without it.

# Beyond this, a matrix for each position takes too much memory.
_MOST_LABELS_IN_PAIRS = 40
# Chains are decoded together until they hold this many scores, which is 8 MB.
BATCH_SCORES = 1 << 20
# Up to these sizes, trying every move is quicker than a shortcut.
_FEW_MOVES, _FEW_LABELS = 1 << 11, 9
# Viterbi first tries each chain's leading labels, and the two labels that each label likes best to
# follow. Two, because in IOB2 only B-X and I-X may stand before I-X.
_LEADERS, _FAVOURITES = 4, 2
# Exponents are raised to the floor, so that no product underflows. A sum that is still well above
# it has lost no digit by that.
_FLOOR, _WELL_ABOVE_FLOOR = -300.0, -250.0


def log_likelihood(
    logits: Tensor, label_ids: Tensor, mask: Tensor, transitions: Tensor, in_pairs: bool = False
) -> Tensor:
    """The log-likelihood of each labelling, [windows], from `logits` [windows, length, labels].

    `mask` [windows, length] is 1 up to each window's end, and 0 after it. `in_pairs` suits a GPU,
    and needs a static length.
    """
    from cmvner.training.stack import tf

    labels = tf.one_hot(label_ids, logits.shape[-1]) * mask[..., None]
    gold_score = tf.reduce_sum(labels * logits, [1, 2]) + tf.einsum(
        "wti,ij,wtj->w", labels[:, :-1], transitions, labels[:, 1:]
    )
    if in_pairs and logits.shape[-1] <= _MOST_LABELS_IN_PAIRS:
        return gold_score - _log_partition_in_pairs(logits, mask, transitions)
    return gold_score - _log_partition(logits, mask, transitions)


def _log_partition(logits: Tensor, mask: Tensor, transitions: Tensor) -> Tensor:
    """The forward algorithm on odds, so that a step is one product. float64 has room for them."""
    from cmvner.training.stack import tf

    # tf.scan fails on nothing, so even an empty chain gets a first position and one more.
    logits, mask = tf.pad(logits, [(0, 0), (0, 2), (0, 0)]), tf.pad(mask, [(0, 0), (0, 2)])
    by_time = tf.cast(tf.transpose(logits, [1, 0, 2]), tf.float64)
    peaks = tf.stop_gradient(tf.reduce_max(by_time, 2, keepdims=True))
    emitted, moves = tf.exp(by_time - peaks), tf.exp(tf.cast(transitions, tf.float64))

    def advance(forward: Tensor, odds: Tensor) -> Tensor:
        return (forward / tf.reduce_sum(forward, 1, keepdims=True)) @ moves * odds

    # Each step starts from odds that add up to 1, so the steps' totals multiply.
    forward = tf.concat([emitted[:1], tf.scan(advance, emitted[1:], emitted[0])], 0)
    gains = tf.math.log(tf.reduce_sum(forward, 2)) + peaks[..., 0]
    return tf.cast(tf.reduce_sum(gains * tf.cast(tf.transpose(mask), tf.float64), 0), tf.float32)


def _log_partition_in_pairs(logits: Tensor, mask: Tensor, transitions: Tensor) -> Tensor:
    """The same from a matrix of odds for each position, multiplied in pairs until one is left.

    A GPU is slow over 512 small steps in a row, and this takes 9 large ones.
    """
    from cmvner.training.stack import tf

    _, length, labels = logits.shape
    padding = (0, (1 << length.bit_length()) - length)
    logits = tf.cast(tf.pad(logits, [(0, 0), padding, (0, 0)]), tf.float64)
    present = tf.pad(mask, [(0, 0), padding])[..., None, None] > 0
    is_first = tf.equal(tf.range(logits.shape[1]), 0)[:, None, None]
    moves = tf.where(is_first, tf.zeros([], tf.float64), tf.cast(transitions, tf.float64))
    scores = logits[:, :, None] + moves  # [windows, length, previous label, label]
    peaks = tf.stop_gradient(tf.reduce_max(scores, [2, 3], keepdims=True))
    odds = tf.where(present, tf.exp(scores - peaks), tf.eye(labels, dtype=tf.float64))
    total = tf.reduce_sum(peaks * tf.cast(present, tf.float64), [1, 2, 3])
    while odds.shape[1] > 1:
        pairs = tf.reshape(odds, [-1, odds.shape[1] // 2, 2, labels, labels])
        odds = tf.matmul(*tf.unstack(pairs, axis=2))
        peaks = tf.stop_gradient(tf.reduce_max(odds, [2, 3], keepdims=True))
        odds, total = odds / peaks, total + tf.reduce_sum(tf.math.log(peaks), [1, 2, 3])
    return tf.cast(total + tf.math.log(tf.reduce_sum(odds[:, 0, 0], 1)), tf.float32)


def best_paths(logits: Sequence[np.ndarray], transitions: np.ndarray) -> list[np.ndarray]:
    """The best labelling, [length], of each chain's `logits` [length, labels], by Viterbi."""
    moves, paths = _Moves(transitions), []
    for batch in batches_of(logits):
        best, steps, ends = _stacked(batch)
        for rows in steps:
            best[rows] += moves.best(best[rows - 1])
        labels = best.argmax(axis=1)  # Right at each chain's end, from where the rest is traced.
        for rows in reversed(steps):
            labels[rows - 1] = (best[rows - 1] + moves.into[labels[rows]]).argmax(axis=1)
        paths += np.split(labels, ends[:-1])
    return paths


def all_marginals(logits: Sequence[np.ndarray], transitions: np.ndarray) -> list[np.ndarray]:
    """Each label's probability at each position, [length, labels], over a chain's labellings."""
    moves, moves_back, found = _Moves(transitions), _Moves(transitions.T), []
    for batch in batches_of(logits):
        emitted, steps, ends = _stacked(batch)
        forward, backward = emitted.copy(), np.zeros_like(emitted)
        for rows in steps:
            forward[rows] += moves.total(forward[rows - 1])
        for rows in reversed(steps):
            backward[rows - 1] = moves_back.total(emitted[rows] + backward[rows])
        through = forward + backward
        through = np.exp(through - through.max(axis=1, keepdims=True))
        found += np.split(through / through.sum(axis=1, keepdims=True), ends[:-1])
    return found


def batches_of(logits: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Consecutive chains, in lists that end on reaching `BATCH_SCORES`."""
    batch, size = [], 0
    for chain in logits:
        batch.append(chain)
        if (size := size + chain.size) >= BATCH_SCORES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _stacked(batch: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """The chains end to end; the rows of all second positions, of all third ones…; their ends."""
    lengths = np.array([len(chain) for chain in batch])
    ends = lengths.cumsum()
    starts = ends - lengths
    steps = [starts[lengths > time] + time for time in range(1, lengths.max())]
    return np.concatenate(batch, dtype=np.float64), steps, ends


class _Moves:
    """One step of many chains, from `scores` [chains, previous label] to [chains, label].

    Both kinds of step take a shortcut, and then try every move where its result may be inexact.
    """

    def __init__(self, transitions: np.ndarray) -> None:
        self.out_of = np.asarray(transitions, np.float64)  # [previous label, label]
        self.into = np.ascontiguousarray(self.out_of.T)  # [label, previous label]

    def best(self, scores: np.ndarray) -> np.ndarray:
        """The score of the best move into each label."""
        if len(scores) * self.into.size <= _FEW_MOVES or len(self.into) <= _LEADERS:
            return (scores[:, :, None] + self.out_of).max(axis=1)
        leaders, leading, best_other = _highest(scores, _LEADERS)
        favourites, favoured, best_other_move = self._favourites
        best = np.maximum(
            (leading[:, :, None] + self.out_of[leaders]).max(axis=1),
            (scores[:, favourites.T] + favoured.T).max(axis=1),
        )
        return self._recompute(best, best < best_other[:, None] + best_other_move, scores, np.max)

    def total(self, scores: np.ndarray) -> np.ndarray:
        """The logarithm of the summed odds of all moves into each label."""
        if len(self.into) <= _FEW_LABELS:
            return np.logaddexp.reduce(scores[:, :, None] + self.out_of, axis=1)
        (odds, peaks), (move_odds, move_peaks) = _scaled_odds(scores), self._odds
        # Not `@`, whose last digit depends on the rest of the batch, and whose threads spin.
        sums = np.log(np.einsum("cp,lp->cl", odds, move_odds))
        total = sums + peaks + move_peaks.T
        return self._recompute(total, sums < _WELL_ABOVE_FLOOR, scores, np.logaddexp.reduce)

    @cached_property
    def _favourites(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _highest(self.into, _FAVOURITES)

    @cached_property
    def _odds(self) -> tuple[np.ndarray, np.ndarray]:
        return _scaled_odds(self.into)

    def _recompute(
        self, result: np.ndarray, inexact: np.ndarray, scores: np.ndarray, reduce: Callable
    ) -> np.ndarray:
        places = np.argwhere(inexact)
        at_once = max(1, (1 << 15) // len(self.into))  # These stay in the processor's cache.
        for start in range(0, len(places), at_once):
            chains, labels = places[start : start + at_once].T
            result[chains, labels] = reduce(scores[chains] + self.into[labels], axis=1)
        return result


def _highest(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places and the values of each row's `count` highest, and the highest of the others."""
    places = np.argpartition(-rows, count, axis=1)[:, : count + 1]
    values = np.take_along_axis(rows, places, axis=1)
    return places[:, :count], values[:, :count], values[:, count]


def _scaled_odds(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`exp(rows - peaks)` and the peaks [rows, 1]. Unscaled, a perceptron's scores overflow."""
    peaks = rows.max(axis=1, keepdims=True, initial=-1e300)  # finite, even if all else is -inf
    return np.exp(np.maximum(rows - peaks, _FLOOR)), peaks
