"""What all networks share: devices, optimizers, the training loop, checkpoints and the CRF.

`trainer`, `schedule`, `checkpoints` and `crf` import without TensorFlow, which lets a run check all
of its inputs first.
"""

import os
import platform

from cmvner.training.hardware import prefer_pip_ptxas

# Both libraries read these once, when they are imported.
prefer_pip_ptxas()
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")  # Warnings stay: they name what XLA lacks.
os.environ["KERAS_BACKEND"] = "tensorflow"
if platform.machine() == "x86_64":
    # TensorFlow turns oneDNN on for recent Intel processors only, but it is faster on AMD's too.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
