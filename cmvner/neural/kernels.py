"""The steps between a block's dense layers, which all the blocks of a network share.

They are bound by memory traffic, so XLA fuses each one, and the backward pass redoes them in place
of storing their inner results. Dense products stay with oneDNN and cuBLAS, and random numbers with
TensorFlow's own kernel: on a CPU, XLA is slower at both, and much slower on the whole network.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from cmvner.neural.config import EncoderConfig
from cmvner.neural.stack import tf

Kernel = Callable[..., tf.Tensor]


class Kernels:
    def __init__(self, config: EncoderConfig, dropout_rate: float, xla: bool, on_gpu: bool) -> None:
        self._dropout_rate = dropout_rate
        attend = partial(_attend, config.num_attention_heads)
        # On a CPU, oneDNN beats XLA at the transposed products of attention's gradient.
        self.attend = _recomputed(attend, 3, xla, xla and on_gpu)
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


def _attend(
    heads: int, query: tf.Tensor, key: tf.Tensor, value: tf.Tensor, bias: tf.Tensor
) -> tf.Tensor:
    """`bias` is [rows, 1, width, width]; the others, and the result, [rows × width, hidden]."""
    rows, width, head_size = tf.shape(bias)[0], tf.shape(bias)[-1], query.shape[-1] // heads

    def by_head(flat: tf.Tensor) -> tf.Tensor:  # [rows, heads, width, head_size]
        return tf.transpose(tf.reshape(flat, [rows, width, heads, head_size]), [0, 2, 1, 3])

    scores = tf.matmul(by_head(query * head_size**-0.5), by_head(key), transpose_b=True)
    context = tf.nn.softmax(scores + bias) @ by_head(value)
    return tf.reshape(tf.transpose(context, [0, 2, 1, 3]), [-1, heads * head_size])


def _activate(name: str, inner: tf.Tensor) -> tf.Tensor:
    exact = tf.cast(inner, tf.float32)  # The cube in the tanh form overflows float16.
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
    dropped = tf.cast(update, tf.float32) * (tf.cast(kept, tf.float32) * gain)
    summed = tf.cast(residual, tf.float32) + dropped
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
