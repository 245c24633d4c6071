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
        output, cell, (outputs, last_outputs, *saved) = _forward(projected, kernel, bounds, *first)

        def gradients(upstream: tf.Tensor, *_: Any) -> tuple[tf.Tensor, tf.Tensor]:
            d_gates = _backward(tf.convert_to_tensor(upstream), kernel, bounds, saved)
            return d_gates, tf.matmul(last_outputs.concat(), d_gates, transpose_a=True)

        return (outputs.concat(), (tf.cast(output, tf.float32), cell)), gradients

    return run(projected, kernel)


def _forward(
    projected: tf.Tensor, kernel: tf.Tensor, bounds: tf.Tensor, output: tf.Tensor, cell: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, list[tf.TensorArray]]:
    """The final output and cell, and for each step its output and what `_backward` needs."""
    steps, units = tf.size(bounds) - 1, kernel.shape[0]

    def step(time: tf.Tensor, output: tf.Tensor, cell: tf.Tensor, saved: list[Any]) -> Any:
        start, stop = bounds[time], bounds[time + 1]
        last_output, last_cell = output[: stop - start], cell[: stop - start]
        summed = projected[start:stop] + last_output @ kernel
        gates = tf.split(tf.cast(summed, tf.float32), 4, axis=1)
        input_gate, forget_gate, output_gate = (tf.sigmoid(gates[index]) for index in (0, 1, 3))
        candidate = tf.tanh(gates[2])
        cell = forget_gate * last_cell + input_gate * candidate
        tanh_cell = tf.tanh(cell)
        output = tf.cast(output_gate * tanh_cell, kernel.dtype)
        activations = input_gate, forget_gate, candidate, output_gate, tanh_cell
        values = output, last_output, last_cell, *activations
        saved = [array.write(time, value) for array, value in zip(saved, values, strict=True)]
        return time + 1, output, cell, saved

    dtypes = [kernel.dtype] * 2 + [tf.float32] * 6
    saved = [_array_of_steps(steps, units, dtype) for dtype in dtypes]
    start = 0, tf.cast(output[: bounds[1]], kernel.dtype), cell[: bounds[1]], saved
    return _loop(lambda time, *_: time < steps, step, start, units)[1:]


def _backward(
    upstream: tf.Tensor, kernel: tf.Tensor, bounds: tf.Tensor, saved: list[tf.TensorArray]
) -> tf.Tensor:
    """The gradient of the gates before their activations, [items, 4 × units]."""
    steps, units, transposed = tf.size(bounds) - 1, kernel.shape[0], tf.transpose(kernel)
    sigmoid_grad, tanh_grad = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad

    def step(time: tf.Tensor, d_output: tf.Tensor, d_cell: tf.Tensor, gradients: Any) -> Any:
        last_cell, input_gate, forget_gate, candidate, output_gate, tanh_cell = (
            array.read(time) for array in saved
        )
        start, stop = bounds[time], bounds[time + 1]
        ending = [(0, stop - start - tf.shape(d_cell)[0]), (0, 0)]  # the sequences that end here
        d_output = tf.cast(upstream[start:stop] + tf.pad(d_output, ending), tf.float32)
        d_cell = tf.pad(d_cell, ending) + tanh_grad(y=tanh_cell, dy=d_output * output_gate)
        d_parts = [
            sigmoid_grad(y=input_gate, dy=d_cell * candidate),
            sigmoid_grad(y=forget_gate, dy=d_cell * last_cell),
            tanh_grad(y=candidate, dy=d_cell * input_gate),
            sigmoid_grad(y=output_gate, dy=d_output * tanh_cell),
        ]
        d_gates = tf.cast(tf.concat(d_parts, axis=1), kernel.dtype)
        return time - 1, d_gates @ transposed, d_cell * forget_gate, gradients.write(time, d_gates)

    zeros = tf.zeros([bounds[-1] - bounds[-2], units])
    gradients = _array_of_steps(steps, 4 * units, kernel.dtype)
    start = steps - 1, tf.cast(zeros, kernel.dtype), zeros, gradients
    return _loop(lambda time, *_: time >= 0, step, start, units)[-1].concat()


def _array_of_steps(steps: tf.Tensor, width: int, dtype: tf.DType) -> tf.TensorArray:
    return tf.TensorArray(dtype, steps, element_shape=[None, width], infer_shape=False)


def _loop(condition: Callable[..., Any], step: Callable[..., Any], start: Any, units: int) -> Any:
    """Loop over (time, matrix, matrix, arrays), whose matrices change their number of rows."""
    rows = tf.TensorShape([None, units])
    arrays = tf.nest.map_structure(lambda _: tf.TensorShape(None), start[-1])
    shapes = tf.TensorShape([]), rows, rows, arrays
    return tf.while_loop(condition, step, start, shapes, parallel_iterations=1)
