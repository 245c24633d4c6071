"""usage: train_keras_bert.py WORK.npz FOLDER

Trains with the original's libraries and settings, less dropout, on the batches that parity.py
chose. Leaves model.hdf5 and losses.npy in the folder.
"""

import sys

import keras_bert
import numpy as np
from tensorflow import keras

work, folder = dict(np.load(sys.argv[1])), sys.argv[2]
windows, length = work["token_ids"].shape
encoder = keras_bert.load_trained_model_from_checkpoint(
    str(work["config"]), str(work["checkpoint"]), trainable=True, seq_len=length, dropout_rate=0.0
)
head = keras.layers.Dense(len(work["bias"]), activation="softmax")
model = keras.Model(encoder.inputs, head(encoder.output))
head.set_weights([work["kernel"], work["bias"]])

steps = keras_bert.calc_train_steps(
    windows, int(work["batch_size"]), int(work["epochs"]), float(work["warmup"])
)
model.compile(
    keras_bert.AdamWarmup(
        *steps, learning_rate=float(work["rate"]), epsilon=1e-6, weight_decay=0.01, clipnorm=1.0
    ),
    "sparse_categorical_crossentropy",
    sample_weight_mode="temporal",
)

losses = []
for batch in np.split(work["order"], work["batch_ends"][:-1]):
    ids, labels, weights = (work[name][batch] for name in ("token_ids", "label_ids", "weights"))
    losses.append(model.train_on_batch([ids, np.zeros_like(ids)], labels[..., None], weights))
np.save(f"{folder}/losses.npy", losses)
model.save(f"{folder}/model.hdf5", include_optimizer=False)
