"""usage: predict_keras_bert.py MODEL_FOLDER TOKEN_IDS.npy PROBABILITIES.npy

Opens a model the way that the original does, and applies it to windows.
"""

import sys

import keras_bert
import numpy as np
from tensorflow import keras

folder, source, target = sys.argv[1:]
model = keras.models.load_model(f"{folder}/model.hdf5", keras_bert.get_custom_objects())
token_ids = np.load(source)
np.save(target, model.predict([token_ids, np.zeros_like(token_ids)], batch_size=16))
