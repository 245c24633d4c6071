"""A trained language model's outputs, at chosen places of many texts."""

from collections.abc import Sequence

import numpy as np

from cmvner.taggers.bilstm.lm.network import LMNetwork
from cmvner.taggers.bilstm.lm.stored import CharacterLM
from cmvner.training.stack import tf

# The state carries over between calls, so a text's length does not bear on memory.
TEXTS_AT_ONCE, STEPS_AT_ONCE = 128, 32


class OutputReader:
    def __init__(self, lm: CharacterLM, precision: str) -> None:
        self._lm, self._network = lm, LMNetwork(lm, precision)
        ids, state = tf.TensorSpec([None], tf.int32), tf.TensorSpec([lm.layers, 2, None, lm.units])
        traced = tf.function(self._chosen, autograph=False)
        self._call = traced.get_concrete_function(ids, ids, state, ids)

    def outputs(self, texts: Sequence[str], places: np.ndarray) -> np.ndarray:
        """[places, width]. Each text starts from a zero state, and `places` count through all."""
        ids = self._lm.alphabet.encode("".join(texts)).astype(np.int32)
        lengths = np.array([len(text) for text in texts])
        starts, longest_first = lengths.cumsum() - lengths, np.argsort(-lengths, kind="stable")
        slots = np.full(len(ids), -1)
        slots[places] = np.arange(len(places))
        found = np.empty((len(places), self._lm.width), np.float32)
        for rows in np.array_split(longest_first, -(-len(texts) // TEXTS_AT_ONCE)):
            state = self._network.zero_state(len(rows))
            for first in range(0, lengths[rows[0]], STEPS_AT_ONCE):
                times = np.arange(first, min(first + STEPS_AT_ONCE, lengths[rows[0]]))[:, None]
                present = times < lengths[rows]  # [steps, rows]
                packed = (starts[rows] + times)[present]
                bounds = np.append(0, present.sum(axis=1).cumsum()).astype(np.int32)
                chosen = np.flatnonzero(slots[packed] >= 0).astype(np.int32)
                outputs, state = self._call(ids[packed], bounds, state, chosen)
                found[slots[packed[chosen]]] = outputs.numpy()
        return found

    def _chosen(
        self, ids: tf.Tensor, bounds: tf.Tensor, state: tf.Tensor, chosen: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        outputs, state = self._network.read(ids, bounds, state)
        return tf.cast(tf.gather(outputs, chosen), tf.float32), state
