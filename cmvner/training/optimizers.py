"""AdamW, which moves weights as the original's does on both stacks, and Flair's plain SGD."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

from cmvner.errors import import_extra
from cmvner.training.stack import STACK, keras, tf, tf_variable

BETA_1, BETA_2, EPSILON, WEIGHT_DECAY = 0.9, 0.999, 1e-6, 0.01
ADAM_CONSTANTS = {"beta_1": BETA_1, "beta_2": BETA_2, "epsilon": EPSILON}


class AdamW:
    """The stack's AdamW, set at each step to move weights as the original's optimizer does.

    That one decays every weight by its *bias-corrected* rate.
    """

    def __init__(
        self, weights: Iterable[Any], learning_rate: Callable[[int], float] | None = None
    ) -> None:
        self.learning_rate = learning_rate  # of each step; by default, the training schedule's
        self._weights = list(weights)
        self._rate = tf.Variable(0.0, trainable=False)
        self._decay = tf.Variable(0.0, trainable=False)
        self._factors = tf.Variable(tf.ones(len(self._weights)), trainable=False)
        if STACK == "addons":
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Its import announces its end of life.
                addons = import_extra("tensorflow_addons", "addons")
            self.optimizer = addons.optimizers.AdamW(self._decay, self._rate, **ADAM_CONSTANTS)
            self.optimizer._create_all_weights(self._weights)
        else:
            self.optimizer = KerasAdamW(self._rate, self._factors)
            self.optimizer.build(self._weights)

    def prepare(self, step: int, rate: float, factors: tf.Tensor) -> None:
        """Set up step `step`, which counts from 1. `factors` [weights] multiply the gradients."""
        corrected_rate = rate * (1 - BETA_2**step) ** 0.5 / (1 - BETA_1**step)
        # Addons corrects the rate's bias itself, and does not scale the decay by the rate.
        self._rate.assign(rate if STACK == "addons" else corrected_rate)
        self._decay.assign(WEIGHT_DECAY * corrected_rate)
        self._factors.assign(factors)
        self.optimizer.iterations.assign(step - 1)

    def apply(self, gradients: list[tf.Tensor], xla: bool = False) -> None:
        """Update the weights. The gradients are dense, and summed over replicas.

        With `xla`, which cannot span replicas, each matrix is clipped, decayed and moved in one
        pass over memory.
        """
        if STACK == "addons":
            (_compiled(self._apply_addons) if xla else self._apply_addons)(gradients)
        else:
            # Compiled once for each shape, which is far quicker than once for all the weights.
            self.optimizer.move_matrix = _compiled(_move) if xla else _move
            self.optimizer.apply(gradients, self._weights)

    def moments(self) -> list[tuple[Any, Any]]:
        """The first and second moment of each weight."""
        if STACK == "addons":
            slot = self.optimizer.get_slot
            return [(slot(weight, "m"), slot(weight, "v")) for weight in self._weights]
        return list(zip(self.optimizer._momentums, self.optimizer._velocities, strict=True))

    def _apply_addons(self, gradients: list[tf.Tensor]) -> None:
        pairs = zip(
            map(tf.multiply, gradients, tf.unstack(self._factors)), self._weights, strict=True
        )
        self.optimizer.apply_gradients(pairs, experimental_aggregate_gradients=False)


def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    return tf.function(function, jit_compile=True, autograph=False)


class KerasAdamW(keras.optimizers.AdamW):
    """Keras 3's AdamW with a cheaper step; its own takes a dozen passes over each weight."""

    def __init__(self, corrected_rate: tf.Variable, factors: tf.Variable) -> None:
        super().__init__(learning_rate=lambda: corrected_rate, **ADAM_CONSTANTS)
        self.weight_decay = None  # `_move` decays.
        self._factors = factors
        self.move_matrix = _move

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        moments = self._momentums[index].value, self._velocities[index].value
        move = self.move_matrix if variable.shape.rank == 2 else _move
        move(variable, *moments, gradient, self._factors[index], learning_rate)

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        # We sum before we clip, and Keras 3 has no switch against summing again.
        return grads_and_vars


def _move(
    weight: tf.Variable,
    first_moment: tf.Variable,
    second_moment: tf.Variable,
    gradient: tf.Tensor,
    factor: tf.Tensor,
    corrected_rate: tf.Tensor,
) -> None:
    weight.assign_sub(weight * (WEIGHT_DECAY * corrected_rate), read_value=False)
    tf.raw_ops.ResourceApplyAdam(
        var=weight.handle,
        m=first_moment.handle,
        v=second_moment.handle,
        beta1_power=0.0,  # These two would correct the rate again.
        beta2_power=0.0,
        lr=corrected_rate,
        beta1=BETA_1,
        beta2=BETA_2,
        epsilon=EPSILON,
        grad=gradient * factor,
    )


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
