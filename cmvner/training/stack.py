"""The one import of TensorFlow and Keras: Keras 3, or Keras 2 with TensorFlow Addons."""

import os
import re
from contextlib import nullcontext
from typing import Any

from cmvner.training.hardware import gpus_expected
from cmvner.util import collector_paused
from cmvner.util.console import silenced_stderr

# TensorFlow starts by complaining of what it lacks for a GPU, which is news only beside one.
_quiet = not gpus_expected() and os.environ["TF_CPP_MIN_LOG_LEVEL"] != "0"
with collector_paused(), silenced_stderr() if _quiet else nullcontext():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices("GPU")

__all__ = ["STACK", "cause_of", "dtype_of", "keras", "tf", "tf_variable"]

STACK = "addons" if keras.__version__.startswith("2.") else "current"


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
