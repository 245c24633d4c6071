"""cmv-ner, through the classes that ner.py uses."""

from itertools import count

import numpy as np
from timing import MODEL, PRECISION, RATE, VARIANT, WORK, serve

from cmvner.settings import Settings
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.sources import open_model
from cmvner.training.devices import start_devices
from cmvner.training.schedule import Examples
from cmvner.training.stack import tf
from cmvner.training.step import TrainingStep

source, devices = open_model(MODEL), start_devices(num_gpus=1)
devices.require(PRECISION)
used = None if VARIANT == "whole_table" else WORK["corpus_ids"]
settings = Settings(precision=PRECISION)
classifier = TokenClassifier(source, source.trained_task(), devices, settings, used)
step, numbers = TrainingStep(classifier, seed=1), count(1)


def train(*batch: np.ndarray) -> None:
    number = next(numbers)
    step.take(number, RATE, step.prepare(number, Examples(*batch)))


serve(
    train,
    lambda token_ids: list(classifier.predict(token_ids)),
    wait=tf.test.experimental.sync_devices,
)
