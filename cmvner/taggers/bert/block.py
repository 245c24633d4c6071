"""A transformer block as one function of its weights, so that all blocks share its trace.

A GPU would wait for the host to dispatch small operations, so there XLA compiles the whole block.
On a CPU it compiles only the kernels, since oneDNN is faster at products and TensorFlow's own
kernel at random numbers.
"""

from typing import NamedTuple

from cmvner.taggers.bert.config import EncoderConfig
from cmvner.taggers.bert.kernels import Kernels, float32
from cmvner.training.compiling import Function, shared
from cmvner.training.stack import tf

Weights = dict[str, tf.Tensor]  # under the names of `config.block_shapes`

PROJECTIONS = "attention.self.query", "attention.self.key", "attention.self.value"
ATTENTION_OUTPUT, ATTENTION_NORM = "attention.output.dense", "attention.output.LayerNorm"
EXPAND, CONTRACT, OUTPUT_NORM = "intermediate.dense", "output.dense", "output.LayerNorm"


class Activations(NamedTuple):
    """What the gradient needs of the forward pass. Most are [rows × width, hidden]."""

    rounded: Weights  # the dense layers' weights, unless the precision is float32
    projections: list[tf.Tensor]  # the query, key and value
    attention: tf.Tensor | None  # [rows, heads, width, width]
    context: tf.Tensor
    attended: tf.Tensor  # the update from attention
    inner: tf.Tensor  # [rows × width, intermediate], before the activation
    contracted: tf.Tensor  # the update from the feed-forward layers
    masks: list[tf.Tensor | None]  # of the dropout on each update


class Block:
    def __init__(self, config: EncoderConfig, dropout_rate: float, xla: bool, whole: bool) -> None:
        """`whole` compiles the block. Without it, `xla` compiles each kernel."""
        self._kernels = Kernels(config, dropout_rate, xla and not whole)
        self._predict = shared(lambda *inputs: self.forward(*inputs)[0], whole)
        self._forward = shared(self.forward, whole)
        self._backward = shared(self.backward, whole)

    def __call__(
        self, weights: Weights, hidden: tf.Tensor, bias: tf.Tensor, seeds: tf.Tensor | None
    ) -> tf.Tensor:
        """`seeds` is [2, 2] in training, a pair for each dropout, and None otherwise."""
        if seeds is None:
            return self._predict(weights, hidden, bias, None)

        @tf.custom_gradient
        def train(*inputs: tf.Tensor) -> tuple[tf.Tensor, Function]:
            # Without stop_gradient, TensorFlow would make the call keep all of its inner results.
            hidden, *values = map(tf.stop_gradient, inputs)
            named = dict(zip(weights, values, strict=True))
            output, kept = self._forward(named, hidden, bias, seeds)

            def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
                of_hidden, of_weights = self._backward(named, hidden, kept, upstream)
                return [of_hidden, *(of_weights[name] for name in weights)]

            return output, gradient

        return train(hidden, *weights.values())

    def forward(
        self, weights: Weights, hidden: tf.Tensor, bias: tf.Tensor, seeds: tf.Tensor | None
    ) -> tuple[tf.Tensor, Activations]:
        kernels = self._kernels
        rounded = {
            name: tf.cast(weight, hidden.dtype)
            for name, weight in weights.items()
            if weight.dtype != hidden.dtype and "LayerNorm" not in name
        }
        weights = weights | rounded

        def dense(layer: str, inputs: tf.Tensor) -> tf.Tensor:
            kernel, shift = _of_layer(weights, layer)
            return tf.nn.bias_add(inputs @ kernel, shift)

        projections = [dense(layer, hidden) for layer in PROJECTIONS]
        if seeds is None:
            context, attention = kernels.attend_to_predict(bias, *projections), None
            masks = [None, None]
        else:
            context, attention = kernels.attend(bias, *projections)
            masks = [kernels.dropout_mask(hidden, seed) for seed in tf.unstack(seeds, 2)]
        attended = dense(ATTENTION_OUTPUT, context)
        norm = _of_layer(weights, ATTENTION_NORM)
        middle = kernels.add_and_norm(hidden, attended, *norm, masks[0])

        inner = dense(EXPAND, middle)
        contracted = dense(CONTRACT, kernels.activate(inner))
        norm = _of_layer(weights, OUTPUT_NORM)
        output = kernels.add_and_norm(middle, contracted, *norm, masks[1])
        return output, Activations(
            rounded, projections, attention, context, attended, inner, contracted, masks
        )

    def backward(
        self, weights: Weights, hidden: tf.Tensor, kept: Activations, upstream: tf.Tensor
    ) -> tuple[tf.Tensor, Weights]:
        """The gradients of the block's input and of its weights, from that of its output."""
        kernels, weights, gradients = self._kernels, weights | kept.rounded, {}

        def through_dense(layer: str, inputs: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
            gradients[f"{layer}.weight"] = float32(tf.matmul(inputs, upstream, transpose_a=True))
            gradients[f"{layer}.bias"] = float32(tf.raw_ops.BiasAddGrad(out_backprop=upstream))
            return tf.matmul(upstream, weights[f"{layer}.weight"], transpose_b=True)

        def through_norm(
            layer: str, addends: list[tf.Tensor], mask: tf.Tensor | None, upstream: tf.Tensor
        ) -> list[tf.Tensor]:
            *d_addends, gradients[f"{layer}.weight"], gradients[f"{layer}.bias"] = (
                kernels.add_and_norm_gradient(upstream, *addends, *_of_layer(weights, layer), mask)
            )
            return d_addends

        # The steps between the products are cheap, so redoing them saves memory for little time.
        norm = _of_layer(weights, ATTENTION_NORM)
        middle = kernels.add_and_norm(hidden, kept.attended, *norm, kept.masks[0])
        d_middle, d_contracted = through_norm(
            OUTPUT_NORM, [middle, kept.contracted], kept.masks[1], upstream
        )
        d_activated = through_dense(CONTRACT, kernels.activate(kept.inner), d_contracted)
        [d_inner] = kernels.activate_gradient(d_activated, kept.inner)
        d_middle += through_dense(EXPAND, middle, d_inner)

        d_hidden, d_attended = through_norm(
            ATTENTION_NORM, [hidden, kept.attended], kept.masks[0], d_middle
        )
        d_context = through_dense(ATTENTION_OUTPUT, kept.context, d_attended)
        d_projections = kernels.attend_gradient(kept.attention, d_context, *kept.projections)
        for layer, d_projection in zip(PROJECTIONS, d_projections, strict=True):
            d_hidden += through_dense(layer, hidden, d_projection)
        return d_hidden, gradients


def _of_layer(weights: Weights, layer: str) -> tuple[tf.Tensor, tf.Tensor]:
    return weights[f"{layer}.weight"], weights[f"{layer}.bias"]
