"""TensorFlow and Keras, and all that differs between Keras 3 and Keras 2 with Addons."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from cmvner.console import silenced_stderr
from cmvner.errors import import_extra

# TensorFlow's libraries announce themselves before they read their log level.
with silenced_stderr() if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3" else nullcontext():
    import keras
    import tensorflow as tf

__all__ = ["STACK", "AdamW", "keras", "tf", "tf_variable"]

STACK = "addons" if keras.__version__.startswith("2.") else "current"

BETA_1, BETA_2, EPSILON, WEIGHT_DECAY = 0.9, 0.999, 1e-6, 0.01

tf.get_logger().setLevel("ERROR")
# This pass merges a product with its bias into a oneDNN kernel that reorders the weights at every
# call, which makes prediction half as slow again.
tf.config.optimizer.set_experimental_options({"remapping": False})


def tf_variable(weight: Any) -> tf.Variable:
    """Keras 3 wraps TensorFlow's variables in its own."""
    return weight if STACK == "addons" else weight.value


class AdamW:
    """The stack's AdamW, set at each step to move weights as the original's optimizer does.

    That one decays every weight by its *bias-corrected* rate. Keras multiplies the decay that it
    is given by the plain rate, and Addons by nothing.
    """

    def __init__(self, weights: Sequence[Any]) -> None:
        self._weights = list(weights)
        self._rate = tf.Variable(0.0, trainable=False)
        self._decay = tf.Variable(0.0, trainable=False)
        constants = {"beta_1": BETA_1, "beta_2": BETA_2, "epsilon": EPSILON}
        if STACK == "addons":
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Its import announces its end of life.
                addons = import_extra("tensorflow_addons", "addons")
            self.optimizer = addons.optimizers.AdamW(
                weight_decay=self._decay, learning_rate=self._rate, **constants
            )
            self.optimizer._create_all_weights(self._weights)
        else:
            self.optimizer = KerasAdamW(learning_rate=lambda: self._rate, **constants)
            self.optimizer.weight_decay = self._decay
            self.optimizer.build(self._weights)

    def prepare(self, step: int, rate: float) -> None:
        """Set the rate of step `step`, which counts from 1."""
        correction = (1 - BETA_2**step) ** 0.5 / (1 - BETA_1**step)
        self._rate.assign(rate)
        self._decay.assign(WEIGHT_DECAY * correction * (rate if STACK == "addons" else 1))
        self.optimizer.iterations.assign(step - 1)

    def apply(self, gradients: Mapping[int, tf.Tensor]) -> None:
        """Update the weights of these numbers. Gradients are dense, and summed over replicas."""
        pairs = [(gradient, self._weights[index]) for index, gradient in gradients.items()]
        if STACK == "addons":
            self.optimizer.apply_gradients(pairs, experimental_aggregate_gradients=False)
        else:
            self.optimizer.apply_gradients(pairs)

    def moments(self) -> list[tuple[Any, Any]]:
        """The first and second moment of each weight."""
        if STACK == "addons":
            slot = self.optimizer.get_slot
            return [(slot(weight, "m"), slot(weight, "v")) for weight in self._weights]
        return list(zip(self.optimizer._momentums, self.optimizer._velocities, strict=True))


class KerasAdamW(keras.optimizers.AdamW):
    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        # The same formula by the one kernel that Keras 2 used; Keras 3 takes a dozen operations.
        index, step = (
            self._get_variable_index(variable),
            tf.cast(self.iterations.value, tf.float32) + 1,
        )
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=BETA_1**step,
            beta2_power=BETA_2**step,
            lr=learning_rate,
            beta1=BETA_1,
            beta2=BETA_2,
            epsilon=EPSILON,
            grad=gradient,
        )

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        # We sum before we clip, and Keras 3 has no switch against summing again.
        return grads_and_vars
