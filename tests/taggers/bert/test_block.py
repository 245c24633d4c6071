"""A block's gradient is written by hand, so TensorFlow's own must agree with it."""

import numpy as np
import pytest

from cmvner.taggers.bert.block import Block
from cmvner.taggers.bert.config import EncoderConfig, block_shapes
from cmvner.training.stack import tf

pytestmark = pytest.mark.numerical

ROWS, WIDTH, HIDDEN = 2, 8, 12
CONFIG = EncoderConfig(10, HIDDEN, 1, 3, 20, WIDTH)


def output_and_gradients(block, dtype):
    chance = np.random.default_rng(1)
    weights = {
        name: tf.constant(chance.normal(name.endswith("Norm.weight"), 0.3, shape), "float32")
        for name, shape in block_shapes(CONFIG).items()
    }
    hidden, upstream = tf.constant(chance.normal(size=(2, ROWS * WIDTH, HIDDEN)), dtype)
    bias = tf.constant(-10_000.0 * (chance.random((ROWS, 1, WIDTH, WIDTH)) < 0.3), dtype)
    with tf.GradientTape() as tape:
        tape.watch([hidden, weights])
        output = block(weights, hidden, bias, tf.constant([[1, 2], [3, 4]], tf.int64))
    gradients = tape.gradient(output, [hidden, weights], upstream)
    return np.concatenate([np.ravel(each) for each in tf.nest.flatten([output, gradients])])


@pytest.mark.parametrize(
    ("xla", "whole", "dtype", "tolerance"),
    [
        (False, False, "float32", 1e-5),
        (True, False, "float32", 1e-5),
        (True, True, "float32", 1e-5),
        (True, True, "float16", 2e-2),
    ],
)
def test_the_gradient_and_the_dropout_are_the_same_on_every_path(xla, whole, dtype, tolerance):
    plain = Block(CONFIG, 0.25, xla=False, whole=False)
    np.testing.assert_allclose(
        output_and_gradients(Block(CONFIG, 0.25, xla, whole), dtype),
        output_and_gradients(lambda *inputs: plain.forward(*inputs)[0], "float32"),
        atol=tolerance,
        rtol=tolerance,
    )
