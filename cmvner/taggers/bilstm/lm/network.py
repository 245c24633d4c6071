"""A character language model as a Keras layer, and its outputs for many texts at once."""

from collections.abc import Callable, Sequence

import numpy as np

from cmvner.taggers.bilstm.lm import CharacterLM
from cmvner.taggers.bilstm.lstm import packed_lstm
from cmvner.training.stack import dtype_of, keras, tf, tf_variable

# The state carries over between calls, so the length of a text does not affect memory.
TEXTS_AT_ONCE, STEPS_AT_ONCE = 128, 32


class LMNetwork(keras.layers.Layer):
    """Characters, their embeddings, one-way LSTM layers, perhaps a projection, and a decoder."""

    def __init__(self, lm: CharacterLM, precision: str = "float32") -> None:
        super().__init__(dtype="float32")
        self._precision, self._depth, self._units = dtype_of(precision), lm.layers, lm.units
        self._names = tuple(lm.weights)
        for array in lm.weights.values():
            self.add_weight(shape=array.shape, initializer="zeros").assign(array)
        self.built = True

    def named_weights(self) -> dict[str, tf.Variable]:
        return dict(zip(self._names, self.weights, strict=True))

    def zero_state(self, rows: int) -> tf.Tensor:
        """Each layer's output and cell: [layers, 2, rows, units]."""
        return tf.zeros([self._depth, 2, rows, self._units])

    def read(
        self,
        ids: tf.Tensor,
        bounds: tf.Tensor,
        state: tf.Tensor,
        dropout: Callable[..., tf.Tensor] | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """From packed ids to outputs [ids, width], and the state after them, as `packed_lstm` does.

        `dropout(hidden, layer)` is the dropout after a layer.
        """
        # The first layer's input depends on the character alone, so its product is a table.
        table = self._dense("lstm.0", self._weight("embedding", "float32"))
        hidden, states = tf.cast(tf.gather(table, ids), self._precision), []
        for layer in range(self._depth):
            projected = self._dense(f"lstm.{layer}", hidden) if layer else hidden
            kernel = self._weight(f"lstm.{layer}.recurrent_kernel", self._precision)
            hidden, last = packed_lstm(
                projected, kernel, bounds, (state[layer, 0], state[layer, 1])
            )
            hidden = dropout(hidden, layer) if dropout else hidden
            states.append(last)
        if "projection.kernel" in self._names:
            hidden = self._dense("projection", hidden)
        return hidden, tf.convert_to_tensor(states)

    def cross_entropy(self, outputs: tf.Tensor, next_ids: tf.Tensor) -> tf.Tensor:
        """The mean cross-entropy of the characters that came next, in nats."""
        logits = tf.cast(self._dense("decoder", outputs), tf.float32)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(next_ids, logits))

    def _dense(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        kernel, bias = (self._weight(f"{name}.{part}", inputs.dtype) for part in ("kernel", "bias"))
        return tf.nn.bias_add(inputs @ kernel, bias)

    def _weight(self, name: str, dtype: str | tf.DType) -> tf.Tensor:
        return tf.cast(tf.convert_to_tensor(tf_variable(self.named_weights()[name])), dtype)


class OutputReader:
    def __init__(self, lm: CharacterLM, precision: str) -> None:
        self._lm, self._network = lm, LMNetwork(lm, precision)
        ids, state = tf.TensorSpec([None], tf.int32), tf.TensorSpec([lm.layers, 2, None, lm.units])
        traced = tf.function(self._chosen, autograph=False)
        self._call = traced.get_concrete_function(ids, ids, state, ids)

    def outputs(self, texts: Sequence[str], places: np.ndarray) -> np.ndarray:
        """The outputs [places, width], where `places` are offsets in the concatenated texts.

        Each text starts from a zero state.
        """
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
