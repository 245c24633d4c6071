"""The original's libraries, padded to full length.

The weights are random, since keras-bert reads only Google checkpoints; the arithmetic is the same.
"""

import keras_bert
import numpy as np
from tensorflow import keras
from timing import CONFIG, LABELS, LENGTH, RATE, serve

inputs, encoded = keras_bert.get_model(
    token_num=CONFIG["vocab_size"],
    pos_num=LENGTH,
    seq_len=LENGTH,
    embed_dim=CONFIG["hidden_size"],
    transformer_num=CONFIG["num_hidden_layers"],
    head_num=CONFIG["num_attention_heads"],
    feed_forward_dim=CONFIG["intermediate_size"],
    training=False,
    trainable=True,
)
model = keras.Model(inputs, keras.layers.Dense(LABELS, activation="softmax")(encoded))
model.compile(
    keras_bert.AdamWarmup(2000, 200, RATE, epsilon=1e-6, weight_decay=0.01, clipnorm=1.0),
    "sparse_categorical_crossentropy",
    sample_weight_mode="temporal",
)


def train(token_ids: np.ndarray, label_ids: np.ndarray, weights: np.ndarray) -> None:
    model.train_on_batch([token_ids, np.zeros_like(token_ids)], label_ids[..., None], weights)


serve(train, lambda ids: model.predict_on_batch([ids, np.zeros_like(ids)]), pads=True)
