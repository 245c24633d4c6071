"""An LSTM's recurrence, with its backward pass written out.

Only what must be done step by step is in the loops. The caller makes the input products of all
steps at once, and the gradient of the recurrent kernel is one product too. On a CPU that is about
twice as fast as TensorFlow's `BlockLSTM`. Gates are in Keras's and PyTorch's order: input, forget,
cell, output.
"""

from collections.abc import Callable
from typing import Any

from cmvner.neural.stack import tf

State = tuple[tf.Tensor, tf.Tensor]  # the output and the cell, each [rows, units] in float32


def recur(
    projected: tf.Tensor, kernel: tf.Tensor, state: State | None = None
) -> tuple[tf.Tensor, State]:
    """The outputs [steps, rows, units], and the last state. No gradient passes through a state.

    `projected` [steps, rows, 4 × units] is the inputs times their kernel, plus the bias. `kernel`
    [units, 4 × units] is the recurrent one. Products are in their dtype, and the cell in float32.
    """
    zeros = tf.zeros([tf.shape(projected)[1], kernel.shape[0]])
    output, cell = map(tf.stop_gradient, state or (zeros, zeros))
    output = tf.cast(output, kernel.dtype)

    @tf.custom_gradient
    def run(*inputs: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable[..., Any]]:
        # Without stop_gradient, TensorFlow would prepare a backward loop of its own.
        projected, kernel = map(tf.stop_gradient, inputs)
        outputs, last_cell, kept = _forward(projected, kernel, output, cell)

        def gradients(upstream: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            of_gates = _backward(tf.convert_to_tensor(upstream), kernel, kept)
            earlier = tf.reshape(tf.concat([output[None], outputs[:-1]], 0), [-1, kernel.shape[0]])
            flat = tf.reshape(of_gates, [-1, kernel.shape[1]])
            return of_gates, tf.matmul(earlier, flat, transpose_a=True)

        return (outputs, last_cell), gradients

    outputs, last_cell = run(projected, kernel)
    return outputs, (tf.cast(outputs[-1], tf.float32), last_cell)


def _forward(
    projected: tf.Tensor, kernel: tf.Tensor, output: tf.Tensor, cell: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, list[tf.TensorArray]]:
    """The outputs, the last cell, and what `_backward` needs of each step."""
    steps, shape = tf.shape(projected)[0], tf.TensorShape([None, kernel.shape[0]])

    def step(time: tf.Tensor, output: tf.Tensor, before: tf.Tensor, arrays: list[Any]) -> Any:
        gates = tf.split(tf.cast(projected[time] + output @ kernel, tf.float32), 4, 1)
        enter, forget, leave = (tf.sigmoid(gates[index]) for index in (0, 1, 3))
        candidate = tf.tanh(gates[2])
        cell = forget * before + enter * candidate
        squashed = tf.tanh(cell)
        output = tf.cast(leave * squashed, kernel.dtype)
        values = output, enter, forget, candidate, leave, before, squashed
        arrays = [array.write(time, value) for array, value in zip(arrays, values, strict=True)]
        return time + 1, output, cell, arrays

    dtypes = [kernel.dtype] + [tf.float32] * 6
    arrays = [tf.TensorArray(dtype, steps, element_shape=shape) for dtype in dtypes]
    *_, cell, (outputs, *kept) = tf.while_loop(
        lambda time, *_: time < steps,
        step,
        (0, output, cell, arrays),
        shape_invariants=(tf.TensorShape([]), shape, shape, [tf.TensorShape(None)] * len(arrays)),
        parallel_iterations=1,
    )
    return outputs.stack(), cell, kept


def _backward(upstream: tf.Tensor, kernel: tf.Tensor, kept: list[tf.TensorArray]) -> tf.Tensor:
    """From the gradient of the outputs to that of the gates, [steps, rows, 4 × units]."""
    steps, transposed = tf.shape(upstream)[0], tf.transpose(kernel)
    upstream = tf.ensure_shape(upstream, [None, None, kernel.shape[0]])
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad

    def step(time: tf.Tensor, from_later: tf.Tensor, of_cell: tf.Tensor, array: Any) -> Any:
        enter, forget, candidate, leave, before, squashed = (each.read(time) for each in kept)
        of_output = tf.cast(upstream[time] + from_later, tf.float32)
        of_cell += through_tanh(y=squashed, dy=of_output * leave)
        of_each = [
            through_sigmoid(y=enter, dy=of_cell * candidate),
            through_sigmoid(y=forget, dy=of_cell * before),
            through_tanh(y=candidate, dy=of_cell * enter),
            through_sigmoid(y=leave, dy=of_output * squashed),
        ]
        of_gates = tf.cast(tf.concat(of_each, 1), kernel.dtype)
        return time - 1, of_gates @ transposed, of_cell * forget, array.write(time, of_gates)

    shape, zeros = tf.TensorShape([None, kernel.shape[0]]), tf.zeros_like(upstream[0])
    array = tf.TensorArray(kernel.dtype, steps, element_shape=[None, kernel.shape[1]])
    *_, array = tf.while_loop(
        lambda time, *_: time >= 0,
        step,
        (steps - 1, zeros, tf.cast(zeros, tf.float32), array),
        shape_invariants=(tf.TensorShape([]), shape, shape, tf.TensorShape(None)),
        parallel_iterations=1,
    )
    return array.stack()
