"""A character language model as a Keras layer."""

from collections.abc import Callable

from cmvner.taggers.bilstm.lm.stored import CharacterLM
from cmvner.taggers.bilstm.lstm import packed_lstm
from cmvner.training.stack import dtype_of, keras, tf, tf_variable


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
        drop: Callable[..., tf.Tensor] | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """From packed ids to outputs [ids, width], and the state after them, as `packed_lstm` does.

        `drop(hidden, layer)` is the dropout after a layer.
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
            hidden = drop(hidden, layer) if drop else hidden
            states.append(last)
        if "projection.kernel" in self._names:
            hidden = self._dense("projection", hidden)
        return hidden, tf.convert_to_tensor(states)

    def surprise(self, outputs: tf.Tensor, next_ids: tf.Tensor) -> tf.Tensor:
        """The mean cross-entropy of the characters that came next, in nats."""
        logits = tf.cast(self._dense("decoder", outputs), tf.float32)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(next_ids, logits))

    def _dense(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        kernel, bias = (self._weight(f"{name}.{part}", inputs.dtype) for part in ("kernel", "bias"))
        return tf.nn.bias_add(inputs @ kernel, bias)

    def _weight(self, name: str, dtype: str | tf.DType) -> tf.Tensor:
        return tf.cast(tf.convert_to_tensor(tf_variable(self.named_weights()[name])), dtype)
