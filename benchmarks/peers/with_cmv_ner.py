"""cmv-ner, through the classes that ner.py uses."""

from itertools import count

import numpy as np
from timing import LABELS, LENGTH, MODEL, RATE, serve

from cmvner.neural.bert.classifier import classifier_of
from cmvner.neural.bert.config import Task
from cmvner.neural.bert.sources import open_model
from cmvner.neural.devices import start_devices
from cmvner.neural.schedule import Examples
from cmvner.neural.step import TrainingStep
from cmvner.settings import Settings

devices = start_devices(num_gpus=1)
task = Task(tuple(map(str, range(LABELS))), LENGTH)
classifier = classifier_of(
    open_model(MODEL), task, devices, Settings(mixed_precision=devices.on_gpu)
)
step, numbers = TrainingStep(classifier, seed=1), count(1)


def train(*batch: np.ndarray) -> None:
    number = next(numbers)
    step.take(number, RATE, step.prepare(number, Examples(*batch)))
    classifier.weights["classifier.bias"].numpy()  # A GPU would still be updating.


serve(train, lambda token_ids: list(classifier.predict(token_ids)))
