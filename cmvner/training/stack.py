"""TensorFlow and Keras, and all that differs between Keras 3 and Keras 2 with Addons."""

import os
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

from cmvner.errors import import_extra
from cmvner.training.cuda import gpus_expected
from cmvner.util.console import silenced_stderr

# TensorFlow starts by complaining of what it lacks for a GPU, which is news only beside one.
_quiet = not gpus_expected() and os.environ["TF_CPP_MIN_LOG_LEVEL"] != "0"
with silenced_stderr() if _quiet else nullcontext():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices("GPU")

__all__ = ["STACK", "AdamW", "cause_of", "dtype_of", "keras", "tf", "tf_variable"]

STACK = "addons" if keras.__version__.startswith("2.") else "current"

BETA_1, BETA_2, EPSILON, WEIGHT_DECAY = 0.9, 0.999, 1e-6, 0.01
ADAM_CONSTANTS = {"beta_1": BETA_1, "beta_2": BETA_2, "epsilon": EPSILON}

tf.get_logger().setLevel("ERROR")
# This pass merges a product with its bias into a oneDNN kernel that reorders the weights at every
# call, which makes prediction half as slow again.
tf.config.optimizer.set_experimental_options({"remapping": False})
# From Ampere on, a GPU would round the factors of float32 products to ten bits (TF32).
tf.config.experimental.enable_tensor_float_32_execution(False)


def dtype_of(precision: str) -> str:
    """TF32 is a way of multiplying float32, and no type of its own."""
    return "float32" if precision == "tf32" else precision


def tf_variable(weight: Any) -> tf.Variable:
    """Keras 3 wraps TensorFlow's variables in its own."""
    return weight if STACK == "addons" else weight.value


def cause_of(error: BaseException) -> str:
    """TensorFlow's own words on a failure, without the Python stack that it puts before them."""
    lines = re.sub(r"\{\{.*?\}\}|\[\[.*?\]\]|\[Op:.*?\]", "", str(error)).splitlines()
    framing = re.compile(r"\s|Graph execution error|Detected at node|<stack traces|$")
    return " ".join(line for line in lines if not framing.match(line))[:400] or repr(error)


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
        # Addons corrects the rate itself, and multiplies the decay by nothing.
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
