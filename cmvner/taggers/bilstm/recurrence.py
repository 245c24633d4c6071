"""An LSTM over packed sentences, with its backward pass written out.

Only what must be done step by step is in the loops: the input products of all steps are the
caller's, and the recurrent kernel's gradient is one product too. Gates are in the order of Keras
and PyTorch: input, forget, cell, output.
"""

from collections.abc import Callable
from typing import Any

from cmvner.neural.stack import tf


def packed_lstm(projected: tf.Tensor, kernel: tf.Tensor, bounds: tf.Tensor) -> tf.Tensor:
    """The outputs [words, units], from a zero state.

    `projected` [words, 4 × units] is the inputs times their kernel, plus the bias. `kernel`
    [units, 4 × units] is the recurrent one, and `bounds` are those of a `Packing`.
    """

    @tf.custom_gradient
    def run(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        # Without stop_gradient, TensorFlow would prepare a backward loop of its own.
        projected, kernel = map(tf.stop_gradient, inputs)
        outputs, earlier_outputs, *kept = _forward(projected, kernel, bounds)

        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            of_gates = _backward(tf.convert_to_tensor(upstream), kernel, bounds, kept)
            return of_gates, tf.matmul(earlier_outputs.concat(), of_gates, transpose_a=True)

        return outputs.concat(), gradients

    return run(projected, kernel)


def _forward(projected: tf.Tensor, kernel: tf.Tensor, bounds: tf.Tensor) -> list[tf.TensorArray]:
    """Each step's output, and all that its gradient needs."""
    steps, units = tf.size(bounds) - 1, kernel.shape[0]

    def advance(time: tf.Tensor, output: tf.Tensor, cell: tf.Tensor, kept: list[Any]) -> Any:
        start, stop = bounds[time], bounds[time + 1]
        earlier_output, earlier_cell = output[: stop - start], cell[: stop - start]
        gates = tf.split(projected[start:stop] + earlier_output @ kernel, 4, axis=1)
        enter, forget, leave = (tf.sigmoid(gates[index]) for index in (0, 1, 3))
        candidate = tf.tanh(gates[2])
        cell = forget * earlier_cell + enter * candidate
        squashed = tf.tanh(cell)
        output = leave * squashed
        values = output, earlier_output, earlier_cell, enter, forget, candidate, leave, squashed
        return time + 1, output, cell, [a.write(time, v) for a, v in zip(kept, values, strict=True)]

    zeros = tf.zeros([bounds[1], units])
    start = 0, zeros, zeros, [_by_step(steps, units) for _ in range(8)]
    return tf.while_loop(lambda time, *_: time < steps, advance, start, parallel_iterations=1)[-1]


def _backward(
    upstream: tf.Tensor, kernel: tf.Tensor, bounds: tf.Tensor, kept: list[tf.TensorArray]
) -> tf.Tensor:
    """The gradient of the gates before their activations, [words, 4 × units]."""
    steps, units, transposed = tf.size(bounds) - 1, kernel.shape[0], tf.transpose(kernel)
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad

    def retreat(time: tf.Tensor, of_output: tf.Tensor, of_cell: tf.Tensor, found: Any) -> Any:
        earlier_cell, enter, forget, candidate, leave, squashed = (a.read(time) for a in kept)
        start, stop = bounds[time], bounds[time + 1]
        ending = [(0, stop - start - tf.shape(of_cell)[0]), (0, 0)]  # the sentences that end here
        of_output = upstream[start:stop] + tf.pad(of_output, ending)
        of_cell = tf.pad(of_cell, ending) + through_tanh(y=squashed, dy=of_output * leave)
        of_each = [
            through_sigmoid(y=enter, dy=of_cell * candidate),
            through_sigmoid(y=forget, dy=of_cell * earlier_cell),
            through_tanh(y=candidate, dy=of_cell * enter),
            through_sigmoid(y=leave, dy=of_output * squashed),
        ]
        of_gates = tf.concat(of_each, axis=1)
        return time - 1, of_gates @ transposed, of_cell * forget, found.write(time, of_gates)

    zeros = tf.zeros([bounds[-1] - bounds[-2], units])
    start = steps - 1, zeros, zeros, _by_step(steps, 4 * units)
    end = tf.while_loop(lambda time, *_: time >= 0, retreat, start, parallel_iterations=1)
    return end[-1].concat()


def _by_step(steps: tf.Tensor, width: int) -> tf.TensorArray:
    return tf.TensorArray(tf.float32, steps, element_shape=[None, width], infer_shape=False)
