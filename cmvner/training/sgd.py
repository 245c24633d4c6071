"""Plain stochastic gradient descent, with which Flair trains its taggers and language models."""

from collections.abc import Callable, Iterable
from typing import Any

from cmvner.training.stack import tf, tf_variable


class SGD:
    """It takes AdamW's place in a training step. It has no momentum, decay or other state."""

    def __init__(
        self, weights: Iterable[Any], learning_rate: Callable[[int], float] | None = None
    ) -> None:
        self.learning_rate = learning_rate  # of each step; by default, the training schedule's
        self._weights = list(map(tf_variable, weights))
        self._rates = tf.Variable(tf.zeros(len(self._weights)), trainable=False)

    def prepare(self, step: int, rate: float, factors: tf.Tensor) -> None:
        self._rates.assign(rate * factors)

    def apply(self, gradients: list[tf.Tensor], xla: bool = False) -> None:
        rates = tf.unstack(self._rates)
        for weight, gradient, rate in zip(self._weights, gradients, rates, strict=True):
            # Each replica moves its own copy, by the gradient that all of them have.
            tf.raw_ops.ResourceApplyGradientDescent(var=weight.handle, alpha=rate, delta=gradient)

    def moments(self) -> list[tuple[Any, Any]]:
        return []
