"""A linear-chain conditional random field (thesis 5.2.2), and the decoding of any chain of tags.

`transitions[i, j]` scores label j directly after label i.
"""

from typing import Any

import numpy as np

Tensor = Any  # Decoding needs no TensorFlow, and the perceptron does without it.


def log_likelihood(logits: Tensor, label_ids: Tensor, mask: Tensor, transitions: Tensor) -> Tensor:
    """Of each labelling, [windows], from `logits` [windows, length, labels].

    `mask` [windows, length] is 1 up to each window's end, and 0 after it.
    """
    from cmvner.neural.stack import tf

    labels = tf.one_hot(label_ids, logits.shape[-1]) * mask[..., None]
    gold_score = tf.reduce_sum(labels * logits, [1, 2]) + tf.einsum(
        "wti,ij,wtj->w", labels[:, :-1], transitions, labels[:, 1:]
    )

    def advance(forward: Tensor, step: tuple[Tensor, Tensor]) -> Tensor:
        emitted, present = step
        advanced = tf.reduce_logsumexp(forward[:, :, None] + transitions, 1) + emitted
        return tf.where(present[:, None] > 0, advanced, forward)

    # tf.scan fails on nothing, so even an empty chain gets a first position and one more.
    logits, mask = tf.pad(logits, [(0, 0), (0, 2), (0, 0)]), tf.pad(mask, [(0, 0), (0, 2)])
    by_time = (tf.transpose(logits, [1, 0, 2])[1:], tf.transpose(mask)[1:])
    forward = tf.scan(advance, by_time, logits[:, 0])[-1]
    return gold_score - tf.reduce_logsumexp(forward, 1) * mask[:, 0]


def viterbi(logits: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """The best labelling, [length], of one window's `logits` [length, labels]."""
    best, pointers = logits[0].astype(np.float64), []
    for emitted in logits[1:]:
        candidates = best[:, None] + transitions
        pointers.append(candidates.argmax(axis=0))
        best = candidates.max(axis=0) + emitted
    path = [best.argmax()]
    for pointer in reversed(pointers):
        path.append(pointer[path[-1]])
    return np.array(path[::-1])


def marginals(logits: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """Each label's probability at each position, [length, labels], over all labellings.

    The sums are of logarithms, because a perceptron's scores overflow `exp`.
    """
    forward, backward = logits.astype(np.float64), np.zeros(logits.shape)
    for time in range(1, len(logits)):
        forward[time] += np.logaddexp.reduce(forward[time - 1, :, None] + transitions, axis=0)
        backward[-1 - time] = np.logaddexp.reduce(
            transitions + (logits[-time] + backward[-time]), 1
        )
    through = forward + backward
    return np.exp(through - np.logaddexp.reduce(through, axis=1, keepdims=True))
