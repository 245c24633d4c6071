"""The hand-written recurrence against Keras's layer and TensorFlow's own differentiation."""

import numpy as np
import pytest

from cmvner.neural.lstm import recur
from cmvner.neural.stack import keras, tf, tf_variable

STEPS, ROWS, WIDTH, UNITS = 7, 3, 4, 5


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.05)])
def test_outputs_state_and_gradients_are_those_of_keras(dtype, tolerance):
    random = np.random.default_rng(0)
    shapes = (STEPS, ROWS, WIDTH), (STEPS, ROWS, UNITS), (ROWS, UNITS), (ROWS, UNITS)
    inputs, upstream, *state = (tf.constant(random.normal(size=s), tf.float32) for s in shapes)
    layer = keras.layers.LSTM(UNITS, return_sequences=True, return_state=True, unroll=True)
    layer.build((ROWS, STEPS, WIDTH))
    layer.set_weights([random.normal(0, 0.4, weight.shape) for weight in layer.weights])
    kernel, recurrent, bias = weights = [tf_variable(weight) for weight in layer.weights]

    with tf.GradientTape() as tape:
        outputs, *last = layer(tf.transpose(inputs, [1, 0, 2]), initial_state=state)
        outputs = tf.transpose(outputs, [1, 0, 2])
    expected = [outputs, *last, *tape.gradient(outputs, weights, upstream)]

    @tf.function(input_signature=[tf.TensorSpec([None, None, WIDTH])], autograph=False)
    def ours(inputs):
        with tf.GradientTape() as tape:
            projected = tf.cast(inputs @ kernel + bias, dtype)
            outputs, last = recur(projected, tf.cast(recurrent, dtype), tuple(state))
            outputs = tf.cast(outputs, tf.float32)
        return [outputs, *last, *tape.gradient(outputs, weights, upstream)]

    for found, wanted in zip(ours(inputs), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=tolerance)
