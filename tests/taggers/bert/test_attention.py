"""Attention's gradient is written by hand, so TensorFlow's own must agree with it."""

import numpy as np
import pytest

from cmvner.taggers.bert.kernels import _attention
from cmvner.training.stack import tf

ROWS, WIDTH, HEADS, HIDDEN = 2, 8, 3, 12


def gradients(attend, arrays, bias, dtype):
    *inputs, upstream = (tf.constant(array, dtype) for array in arrays)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        context = attend(*inputs, tf.constant(bias, dtype))
    return np.stack([context, *tape.gradient(context, inputs, upstream)])


@pytest.mark.parametrize(
    ("xla", "as_on_gpu", "dtype", "tolerance"),
    [
        (False, False, "float32", 1e-5),
        (True, False, "float32", 1e-5),
        (True, True, "float32", 1e-5),
        (True, True, "float16", 2e-2),
    ],
)
def test_the_gradient_of_attention(xla, as_on_gpu, dtype, tolerance):
    chance = np.random.default_rng(1)
    arrays = chance.normal(size=(4, ROWS * WIDTH, HIDDEN))
    bias = np.where(chance.random((ROWS, 1, WIDTH, WIDTH)) < 0.3, -10_000.0, 0.0)
    written, _ = _attention(HEADS, xla, as_on_gpu)
    _, derived = _attention(HEADS, xla=False, on_gpu=False)
    np.testing.assert_allclose(
        gradients(written, arrays, bias, dtype),
        gradients(derived, arrays, bias, "float32"),
        atol=tolerance,
    )
