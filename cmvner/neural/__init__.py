"""The BERT network and its training: the only package that imports TensorFlow.

`config`, `sources`, `weights`, `saving`, `batches`, `schedule` and `checkpoints` import without
it, which lets a run check all of its inputs first.
"""

import os

# Both libraries read these once, when they are imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
