"""The hand-written recurrence against Keras's layer and TensorFlow's own differentiation."""

import numpy as np
import pytest

from cmvner.taggers.bilstm.lstm import packed_lstm
from cmvner.training.stack import keras, tf, tf_variable

pytestmark = pytest.mark.numerical

STEPS, ROWS, WIDTH, UNITS = 5, 4, 3, 6
PRESENT = np.arange(STEPS)[:, None] < [5, 5, 3, 1]  # [steps, rows]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.05)])
def test_outputs_state_and_gradients_are_those_of_keras(dtype, tolerance):
    random = np.random.default_rng(0)
    shapes = (ROWS, STEPS, WIDTH), (PRESENT.sum(), UNITS), (ROWS, UNITS), (ROWS, UNITS)
    inputs, upstream, *state = (tf.constant(random.normal(size=s), tf.float32) for s in shapes)
    layer = keras.layers.LSTM(UNITS, return_sequences=True, return_state=True, unroll=True)
    layer.build((ROWS, STEPS, WIDTH))
    layer.set_weights([random.normal(0, 0.4, weight.shape) for weight in layer.weights])
    kernel, recurrent, bias = weights = [tf_variable(weight) for weight in layer.weights]

    def packed(by_row):
        return tf.gather_nd(by_row, np.argwhere(PRESENT)[:, ::-1])

    with tf.GradientTape() as tape:
        outputs, *last = layer(inputs, initial_state=state)
        outputs = packed(outputs)
    expected = [outputs, *(part[:2] for part in last), *tape.gradient(outputs, weights, upstream)]

    @tf.function(autograph=False)
    def ours(bounds):
        with tf.GradientTape() as tape:
            projected = tf.cast(packed(inputs) @ kernel + bias, dtype)
            outputs, last = packed_lstm(projected, tf.cast(recurrent, dtype), bounds, tuple(state))
            outputs = tf.cast(outputs, tf.float32)
        return [outputs, *last, *tape.gradient(outputs, weights, upstream)]

    bounds = tf.constant([0, *PRESENT.sum(axis=1).cumsum()], tf.int32)
    for found, wanted in zip(ours(bounds), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=tolerance)
