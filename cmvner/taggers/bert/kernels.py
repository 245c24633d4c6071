"""The steps between a block's dense layers, which all the blocks of a network share.

They are bound by memory traffic, so XLA fuses each one, and the backward pass redoes the cheap ones
in place of storing their inner results. Dense products stay with oneDNN and cuBLAS, and random
numbers with TensorFlow's own kernel: on a CPU, XLA is slower at both, and much slower on the whole
network.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from cmvner.taggers.bert.config import EncoderConfig
from cmvner.training.stack import tf

Kernel = Callable[..., tf.Tensor]


class Kernels:
    def __init__(self, config: EncoderConfig, dropout_rate: float) -> None:
        self._config, self._dropout_rate = config, dropout_rate
        self.define(xla=False)

    def define(self, xla: bool, on_gpu: bool = False) -> None:
        """What is traced from now on uses these kernels."""
        config = self._config
        self.attend, self.attend_to_predict = _attention(config.num_attention_heads, xla, on_gpu)
        self.add_and_norm = _recomputed(partial(_add_and_norm, config.layer_norm_eps), 4, xla, xla)
        activate = _recomputed(partial(_activate, config.hidden_act), 1, xla, xla)
        # The closing product is not redone, since its gradient does not need its result.
        self.activate_and_project = _recomputed(lambda inner, kernel: activate(inner) @ kernel, 2)

    def dropout_factors(self, hidden: tf.Tensor, seed: tf.Tensor | None) -> tuple[tf.Tensor, ...]:
        """Which units stay, and their gain. Only the seed decides, so a resumed run repeats it."""
        if seed is None or not self._dropout_rate:
            return tf.constant(True), tf.constant(1.0)
        kept = tf.random.stateless_uniform(tf.shape(hidden), seed) >= self._dropout_rate
        return kept, tf.constant(1 / (1 - self._dropout_rate))


def _attention(heads: int, xla: bool, on_gpu: bool) -> tuple[Kernel, Kernel]:
    """A kernel for training, which keeps just the attention weights, and one for prediction.

    Both take the query, key and value, [rows × width, hidden], and a bias [rows, 1, width, width].
    """

    def by_head(flat: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:  # [rows, heads, width, head_size]
        split = tf.reshape(flat, [rows, -1, heads, flat.shape[-1] // heads])
        return tf.transpose(split, [0, 2, 1, 3])

    def joined(split: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.transpose(split, [0, 2, 1, 3]), [-1, heads * split.shape[-1]])

    @tf.function(jit_compile=xla, autograph=False)
    def forward(bias: tf.Tensor, *inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        query, key, value = (by_head(flat, tf.shape(bias)[0]) for flat in inputs)
        scores = tf.matmul(query * query.shape[-1] ** -0.5, key, transpose_b=True)
        # [rows, heads, width, width]
        weights = tf.cast(tf.nn.softmax(_float32(scores) + _float32(bias)), scores.dtype)
        return joined(weights @ value), weights

    @tf.function(jit_compile=xla, autograph=False)
    def softmax_gradient(weights: tf.Tensor, upstream: tf.Tensor, scale: float) -> tf.Tensor:
        exact, upstream = _float32(weights), _float32(upstream)
        centred = upstream - tf.reduce_sum(exact * upstream, -1, keepdims=True)
        return tf.cast(exact * centred * scale, weights.dtype)

    # On a CPU, oneDNN beats XLA at these transposed products.
    @tf.function(jit_compile=xla and on_gpu, autograph=False)
    def backward(weights: tf.Tensor, *inputs: tf.Tensor) -> list[tf.Tensor]:
        upstream, query, key, value = (by_head(flat, tf.shape(weights)[0]) for flat in inputs)
        d_weights = tf.matmul(upstream, value, transpose_b=True)
        d_scores = softmax_gradient(weights, d_weights, query.shape[-1] ** -0.5)
        return [
            joined(d_scores @ key),
            joined(tf.matmul(d_scores, query, transpose_a=True)),
            joined(tf.matmul(weights, upstream, transpose_a=True)),
        ]

    @tf.custom_gradient
    def attend(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[Any]]]:
        *projections, bias = map(tf.stop_gradient, inputs)
        context, weights = forward(bias, *projections)
        return context, lambda upstream: [*backward(weights, upstream, *projections), None]

    @tf.function(jit_compile=xla, autograph=False)
    def attend_to_predict(*inputs: tf.Tensor) -> tf.Tensor:
        *projections, bias = inputs
        return forward(bias, *projections)[0]

    return attend, attend_to_predict


def _float32(tensor: tf.Tensor) -> tf.Tensor:
    return tf.cast(tensor, tf.float32)


def _activate(name: str, inner: tf.Tensor) -> tf.Tensor:
    exact = _float32(inner)  # The cube in the tanh form overflows float16.
    result = tf.nn.relu(exact) if name == "relu" else tf.nn.gelu(exact, approximate=name != "gelu")
    return tf.cast(result, inner.dtype)


def _add_and_norm(
    epsilon: float,
    residual: tf.Tensor,
    update: tf.Tensor,
    scale: tf.Tensor,
    shift: tf.Tensor,
    kept: tf.Tensor,
    gain: tf.Tensor,
) -> tf.Tensor:
    # In float32 always: a variance overflows float16, and epsilon vanishes in it.
    dropped = _float32(update) * (_float32(kept) * gain)
    summed = _float32(residual) + dropped
    centred = summed - tf.reduce_mean(summed, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    return tf.cast(centred * tf.math.rsqrt(variance + epsilon) * scale + shift, update.dtype)


def _recomputed(
    kernel: Kernel, differentiable: int, xla_forward: bool = False, xla_backward: bool = False
) -> Kernel:
    """A kernel that keeps only its inputs, of which the first `differentiable` get gradients."""
    forward = tf.function(kernel, jit_compile=xla_forward, autograph=False)

    @tf.function(jit_compile=xla_backward, autograph=False)
    def backward(upstream: tf.Tensor, *inputs: tf.Tensor) -> list[tf.Tensor]:
        # The wait stops TensorFlow from doing this early, or merging it with the forward pass.
        with tf.control_dependencies([tf.identity(upstream)]):
            sources = [tf.identity(source) for source in inputs[:differentiable]]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            result = kernel(*sources, *inputs[differentiable:])
        return tape.gradient(result, sources, upstream)

    @tf.custom_gradient
    def apply(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], list[Any]]]:
        unused = [None] * (len(inputs) - differentiable)
        # Without stop_gradient, TensorFlow would make the forward call keep its inner results.
        result = forward(*map(tf.stop_gradient, inputs))
        return result, lambda upstream: backward(upstream, *inputs) + unused

    return apply
