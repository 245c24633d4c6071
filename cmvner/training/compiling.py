"""Compiling parts of a network with XLA, and giving them gradients that are compiled too."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from cmvner.training.stack import tf

Function = Callable[..., Any]


def compiled(function: Function, xla: bool = True) -> Function:
    return tf.function(function, jit_compile=True, autograph=False) if xla else function


def shared(function: Function, xla: bool) -> Function:
    """Traced and optimized once, however many places call it; with `xla`, compiled too."""
    if xla:
        return compiled(function)
    return tf.function(function, autograph=False, experimental_attributes={"_noinline": True})


def traced_once(function: Function, signature: list[Any] | None = None) -> Function:
    """Traced at its first call, for the signature or else for tensors like that call's.

    The ordinary ways to call a trace go over all the weights in Python, which at each step would
    take half as long as the dispatching itself.
    """
    trace, captured = None, []

    def call(*arguments: Any) -> Any:
        nonlocal trace, captured
        if trace is None:
            general = tf.function(function, autograph=False)
            trace = general.get_concrete_function(*(signature or arguments))
            captured = trace.captured_inputs
        flat = zip(tf.nest.flatten(arguments, expand_composites=True), trace.inputs, strict=False)
        tensors = [tf.convert_to_tensor(value, place.dtype) for value, place in flat]
        return trace._call_flat(tensors, captured)

    return call


def gradient_of(function: Function, differentiable: int) -> Function:
    """From `(upstream, *inputs)` to the gradients of the first `differentiable` inputs."""

    def gradient(upstream: tf.Tensor, *inputs: Any) -> list[tf.Tensor]:
        sources = list(inputs[:differentiable])
        with tf.GradientTape() as tape:
            tape.watch(sources)
            result = function(*inputs)
        return tape.gradient(result, sources, upstream)

    return gradient


def recomputed(function: Function, differentiable: int, xla: bool) -> Function:
    """For a cheap function: it keeps only its inputs, and its gradient redoes it.

    TensorFlow's own gradient of a compiled call would pass shapes through the device, and wait.
    """
    forward, backward = shared(function, xla), shared(gradient_of(function, differentiable), xla)

    def call(*inputs: Any) -> tf.Tensor:
        fixed = inputs[differentiable:]

        @tf.custom_gradient
        def apply(*sources: tf.Tensor) -> tuple[tf.Tensor, Function]:
            # Without stop_gradient, TensorFlow would make the forward call keep its inner results.
            result = forward(*map(tf.stop_gradient, sources), *fixed)
            return result, lambda upstream: backward(upstream, *sources, *fixed)

        return apply(*inputs[:differentiable])

    return call


def in_groups(items: Iterable[Any], sizes: list[int]) -> list[list[Any]]:
    remaining = iter(items)
    return [list(islice(remaining, size)) for size in sizes]
