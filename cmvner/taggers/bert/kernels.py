"""The steps between a block's dense layers, and their gradients."""

import math
from functools import partial

import numpy as np

from cmvner.taggers.bert.config import EncoderConfig
from cmvner.training.compiling import compiled, gradient_of
from cmvner.training.stack import tf


class Kernels:
    """With `xla`, each step is compiled by itself, which fuses its passes over memory.

    The gradients of the cheap steps redo them, in place of storing their inner results.
    """

    def __init__(self, config: EncoderConfig, dropout_rate: float, xla: bool) -> None:
        self._heads, self._dropout_rate = config.num_attention_heads, dropout_rate
        add_and_norm = partial(_add_and_norm, config.layer_norm_eps, 1 / (1 - dropout_rate))
        activate = partial(_activate, config.hidden_act)
        self.add_and_norm = compiled(add_and_norm, xla)
        self.add_and_norm_gradient = compiled(gradient_of(add_and_norm, 4), xla)
        self.activate = compiled(activate, xla)
        self.activate_gradient = compiled(gradient_of(activate, 1), xla)
        self.attend = compiled(self._attend, xla)
        self.attend_to_predict = compiled(lambda *inputs: self._attend(*inputs)[0], xla)
        self._softmax_gradient = compiled(_softmax_gradient, xla)

    def dropout_mask(self, hidden: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor | None:
        """Which units stay. Only the seed decides, so a resumed run repeats it."""
        if seed is None or not self._dropout_rate:
            return None
        # TensorFlow makes a random fraction of a number's low 23 bits, and XLA of its high ones.
        bits = tf.random.stateless_uniform(tf.shape(hidden), seed, None, None, tf.uint32)
        threshold = math.ceil(np.float32(self._dropout_rate) * 2**23)
        return tf.bitwise.bitwise_and(bits, 2**23 - 1) >= threshold

    def _attend(self, bias: tf.Tensor, *projections: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The context, and the attention weights, [rows, heads, width, width].

        `bias` is [rows, 1, width, width]. The query, key and value are [rows × width, hidden].
        """
        query, key, value = (self._by_head(flat, tf.shape(bias)[0]) for flat in projections)
        scores = tf.matmul(query * query.shape[-1] ** -0.5, key, transpose_b=True)
        weights = tf.cast(tf.nn.softmax(float32(scores) + float32(bias)), scores.dtype)
        return self._joined(weights @ value), weights

    def attend_gradient(self, weights: tf.Tensor, *flat: tf.Tensor) -> list[tf.Tensor]:
        """Those of the query, key and value, from that of the context and the three themselves."""
        upstream, query, key, value = (self._by_head(each, tf.shape(weights)[0]) for each in flat)
        d_weights = tf.matmul(upstream, value, transpose_b=True)
        d_scores = self._softmax_gradient(weights, d_weights, query.shape[-1] ** -0.5)
        return [
            self._joined(d_scores @ key),
            self._joined(tf.matmul(d_scores, query, transpose_a=True)),
            self._joined(tf.matmul(weights, upstream, transpose_a=True)),
        ]

    def _by_head(self, flat: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        split = tf.reshape(flat, [rows, -1, self._heads, flat.shape[-1] // self._heads])
        return tf.transpose(split, [0, 2, 1, 3])  # [rows, heads, width, head_size]

    def _joined(self, split: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.transpose(split, [0, 2, 1, 3]), [-1, self._heads * split.shape[-1]])


def float32(tensor: tf.Tensor) -> tf.Tensor:
    return tf.cast(tensor, tf.float32)


def _softmax_gradient(weights: tf.Tensor, upstream: tf.Tensor, scale: float) -> tf.Tensor:
    exact, upstream = float32(weights), float32(upstream)
    centred = upstream - tf.reduce_sum(exact * upstream, -1, keepdims=True)
    return tf.cast(exact * centred * scale, weights.dtype)


def _activate(name: str, inner: tf.Tensor) -> tf.Tensor:
    exact = float32(inner)  # The cube in the tanh form overflows float16.
    result = tf.nn.relu(exact) if name == "relu" else tf.nn.gelu(exact, approximate=name != "gelu")
    return tf.cast(result, inner.dtype)


def _add_and_norm(
    epsilon: float,
    gain: float,
    residual: tf.Tensor,
    update: tf.Tensor,
    scale: tf.Tensor,
    shift: tf.Tensor,
    mask: tf.Tensor | None,
) -> tf.Tensor:
    """Dropout on an update, the residual sum, and layer normalization."""
    # In float32 always: a variance overflows float16, and epsilon vanishes in it.
    dropped = float32(update) if mask is None else float32(update) * (float32(mask) * gain)
    summed = float32(residual) + dropped
    centred = summed - tf.reduce_mean(summed, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    return tf.cast(centred * tf.math.rsqrt(variance + epsilon) * scale + shift, update.dtype)
