"""AdamW, which moves weights as the original's does on both stacks, and Flair's plain SGD."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

from cmvner.errors import import_extra
from cmvner.training.compiling import compiled, in_groups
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
        self._rate = rate = tf.Variable(0.0, trainable=False)  # corrected for bias
        self._move_group = compiled(_move_group)
        if STACK == "addons":
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Its import announces its end of life.
                addons = import_extra("tensorflow_addons", "addons")
            self.optimizer = addons.optimizers.AdamW(
                lambda: WEIGHT_DECAY * rate, rate, **ADAM_CONSTANTS
            )
            self.optimizer._create_all_weights(self._weights)
            self.optimizer.iterations.assign(2**30)  # So late that it corrects no bias again.
        else:
            self.optimizer = KerasAdamW(rate)
            self.optimizer.build(self._weights)

    def prepare(self, step: int, rate: float) -> None:
        """Set up step `step`, which counts from 1."""
        self._rate.assign(rate * (1 - BETA_2**step) ** 0.5 / (1 - BETA_1**step))

    def apply(self, gradients: list[tf.Tensor], factors: tf.Tensor) -> None:
        """The gradients are dense and summed over replicas. `factors` [weights] multiply them."""
        scaled = list(map(tf.multiply, gradients, tf.unstack(factors)))
        if STACK == "addons":
            pairs = zip(scaled, self._weights, strict=True)
            self.optimizer.apply_gradients(pairs, experimental_aggregate_gradients=False)
        else:
            self.optimizer.apply(scaled, self._weights)

    def apply_compiled(
        self, gradients: list[tf.Tensor], factors: tf.Tensor, group_sizes: list[int]
    ) -> None:
        """As `apply`, in one pass over each group of weights. Factors of 0 change nothing.

        The stack's own step names its variables, so it would be compiled anew for each group.
        """
        # A handle is that of this replica's copy.
        states = [
            [tf_variable(variable).handle for variable in (weight, *moments)]
            for weight, moments in zip(self._weights, self.moments(), strict=True)
        ]
        rate = tf.convert_to_tensor(self._rate)
        groups = in_groups(states, group_sizes), in_groups(gradients, group_sizes)
        for group in zip(*groups, tf.split(factors, group_sizes), strict=True):
            self._move_group(*group, rate)

    def moments(self) -> list[tuple[Any, Any]]:
        """The first and second moment of each weight."""
        if STACK == "addons":
            slot = self.optimizer.get_slot
            return [(slot(weight, "m"), slot(weight, "v")) for weight in self._weights]
        return list(zip(self.optimizer._momentums, self.optimizer._velocities, strict=True))


class KerasAdamW(keras.optimizers.AdamW):
    """Keras 3's AdamW with a cheaper step; its own takes a dozen passes over each weight."""

    def __init__(self, corrected_rate: tf.Variable) -> None:
        super().__init__(learning_rate=lambda: corrected_rate, **ADAM_CONSTANTS)
        self.weight_decay = None  # `_move` decays.

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        state = variable, self._momentums[index].value, self._velocities[index].value
        _move([each.handle for each in state], gradient, learning_rate, BETA_1, BETA_2)

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        # We sum before we clip, and Keras 3 has no switch against summing again.
        return grads_and_vars


def _move_group(
    states: list[list[tf.Tensor]], gradients: list[tf.Tensor], factors: tf.Tensor, rate: tf.Tensor
) -> None:
    # A branch would make the host wait. With these constants a step leaves everything as it is.
    constants = tf.where(factors[0] > 0, tf.stack([rate, BETA_1, BETA_2]), [0.0, 1.0, 1.0])
    for state, gradient, factor in zip(states, gradients, tf.unstack(factors), strict=True):
        _move(state, tf.math.multiply_no_nan(gradient, factor), *tf.unstack(constants))


def _move(state: list[tf.Tensor], gradient: tf.Tensor, rate: Any, beta_1: Any, beta_2: Any) -> None:
    """`state` has the handles of a weight and of its two moments. The rate is corrected."""
    weight, first_moment, second_moment = state
    value = tf.raw_ops.ReadVariableOp(resource=weight, dtype=tf.float32)
    tf.raw_ops.AssignSubVariableOp(resource=weight, value=value * (WEIGHT_DECAY * rate))
    tf.raw_ops.ResourceApplyAdam(
        var=weight,
        m=first_moment,
        v=second_moment,
        beta1_power=0.0,  # These two would correct the rate again.
        beta2_power=0.0,
        lr=rate,
        beta1=beta_1,
        beta2=beta_2,
        epsilon=EPSILON,
        grad=gradient,
    )


class SGD:
    """It takes AdamW's place in a training step. It has no momentum, decay or other state."""

    def __init__(
        self, weights: Iterable[Any], learning_rate: Callable[[int], float] | None = None
    ) -> None:
        self.learning_rate = learning_rate  # of each step; by default, the training schedule's
        self._weights = list(map(tf_variable, weights))
        self._rate = tf.Variable(0.0, trainable=False)

    def prepare(self, step: int, rate: float) -> None:
        self._rate.assign(rate)

    def apply(self, gradients: list[tf.Tensor], factors: tf.Tensor) -> None:
        rates = tf.unstack(self._rate * factors)
        for weight, gradient, rate in zip(self._weights, gradients, rates, strict=True):
            # Each replica moves its own copy, by the gradient that all of them have.
            tf.raw_ops.ResourceApplyGradientDescent(var=weight.handle, alpha=rate, delta=gradient)

    def moments(self) -> list[tuple[Any, Any]]:
        return []
