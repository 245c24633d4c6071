"""An LSTM over packed sequences, with its backward pass written out.

Packed means all first items, then all second items, and so on, with no padding. The longest
sequence comes first, so those that go on at a step are a prefix of those before.

Only what must be done step by step is in the loops: the input products of all steps are the
caller's, and the recurrent kernel's gradient is one product too. On a CPU that is about twice as
fast as TensorFlow's `BlockLSTM`. Gates are in the order of Keras and PyTorch: input, forget, cell,
output.
"""

from collections.abc import Callable
from typing import Any

from cmvner.training.stack import tf

State = tuple[tf.Tensor, tf.Tensor]  # the output and the cell, each [sequences, units] in float32


def packed_lstm(
    projected: tf.Tensor, kernel: tf.Tensor, bounds: tf.Tensor, state: State | None = None
) -> tuple[tf.Tensor, State]:
    """The outputs [items, units], and the state of the sequences that reach the last step.

    `projected` [items, 4 × units] is the inputs times their kernel, plus the bias. `kernel`
    [units, 4 × units] is the recurrent one. Products are in their dtype, and the cell in float32.
    `bounds` [steps + 1] say where each step's items begin. No gradient passes through a state.
    """
    zeros = tf.zeros([bounds[1], kernel.shape[0]])
    first = [tf.stop_gradient(part) for part in state or (zeros, zeros)]

    @tf.custom_gradient
    def run(*inputs: tf.Tensor) -> tuple[tuple[tf.Tensor, State], Callable[..., Any]]:
        # Without stop_gradient, TensorFlow would prepare a backward loop of its own.
        projected, kernel = map(tf.stop_gradient, inputs)
        output, cell, (outputs, earlier_outputs, *kept) = _forward(
            projected, kernel, bounds, *first
        )

        def gradients(upstream: tf.Tensor, *_: Any) -> tuple[tf.Tensor, tf.Tensor]:
            of_gates = _backward(tf.convert_to_tensor(upstream), kernel, bounds, kept)
            return of_gates, tf.matmul(earlier_outputs.concat(), of_gates, transpose_a=True)

        return (outputs.concat(), (tf.cast(output, tf.float32), cell)), gradients

    return run(projected, kernel)


def _forward(
    projected: tf.Tensor, kernel: tf.Tensor, bounds: tf.Tensor, output: tf.Tensor, cell: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, list[tf.TensorArray]]:
    """The last output and cell, and by step: the output, and all that its gradient needs."""
    steps, units = tf.size(bounds) - 1, kernel.shape[0]

    def advance(time: tf.Tensor, output: tf.Tensor, cell: tf.Tensor, kept: list[Any]) -> Any:
        start, stop = bounds[time], bounds[time + 1]
        earlier_output, earlier_cell = output[: stop - start], cell[: stop - start]
        summed = projected[start:stop] + earlier_output @ kernel
        gates = tf.split(tf.cast(summed, tf.float32), 4, axis=1)
        enter, forget, leave = (tf.sigmoid(gates[index]) for index in (0, 1, 3))
        candidate = tf.tanh(gates[2])
        cell = forget * earlier_cell + enter * candidate
        squashed = tf.tanh(cell)
        output = tf.cast(leave * squashed, kernel.dtype)
        values = output, earlier_output, earlier_cell, enter, forget, candidate, leave, squashed
        return time + 1, output, cell, [a.write(time, v) for a, v in zip(kept, values, strict=True)]

    kept = [_by_step(steps, units, dtype) for dtype in [kernel.dtype] * 2 + [tf.float32] * 6]
    start = 0, tf.cast(output[: bounds[1]], kernel.dtype), cell[: bounds[1]], kept
    return _loop(lambda time, *_: time < steps, advance, start, units)


def _backward(
    upstream: tf.Tensor, kernel: tf.Tensor, bounds: tf.Tensor, kept: list[tf.TensorArray]
) -> tf.Tensor:
    """The gradient of the gates before their activations, [items, 4 × units]."""
    steps, units, transposed = tf.size(bounds) - 1, kernel.shape[0], tf.transpose(kernel)
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad

    def retreat(time: tf.Tensor, of_output: tf.Tensor, of_cell: tf.Tensor, found: Any) -> Any:
        earlier_cell, enter, forget, candidate, leave, squashed = (a.read(time) for a in kept)
        start, stop = bounds[time], bounds[time + 1]
        ending = [(0, stop - start - tf.shape(of_cell)[0]), (0, 0)]  # the sequences that end here
        of_output = tf.cast(upstream[start:stop] + tf.pad(of_output, ending), tf.float32)
        of_cell = tf.pad(of_cell, ending) + through_tanh(y=squashed, dy=of_output * leave)
        of_each = [
            through_sigmoid(y=enter, dy=of_cell * candidate),
            through_sigmoid(y=forget, dy=of_cell * earlier_cell),
            through_tanh(y=candidate, dy=of_cell * enter),
            through_sigmoid(y=leave, dy=of_output * squashed),
        ]
        of_gates = tf.cast(tf.concat(of_each, axis=1), kernel.dtype)
        return time - 1, of_gates @ transposed, of_cell * forget, found.write(time, of_gates)

    zeros = tf.zeros([bounds[-1] - bounds[-2], units])
    start = steps - 1, tf.cast(zeros, kernel.dtype), zeros, _by_step(steps, 4 * units, kernel.dtype)
    return _loop(lambda time, *_: time >= 0, retreat, start, units)[-1].concat()


def _by_step(steps: tf.Tensor, width: int, dtype: tf.DType) -> tf.TensorArray:
    return tf.TensorArray(dtype, steps, element_shape=[None, width], infer_shape=False)


def _loop(goes_on: Callable[..., Any], step: Callable[..., Any], start: Any, units: int) -> Any:
    """Over a time, two matrices whose rows vary, and arrays. Returns all but the time."""
    rows = tf.TensorShape([None, units])
    arrays = tf.nest.map_structure(lambda _: tf.TensorShape(None), start[-1])
    shapes = tf.TensorShape([]), rows, rows, arrays
    return tf.while_loop(goes_on, step, start, shapes, parallel_iterations=1)[1:]
