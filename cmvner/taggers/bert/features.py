"""A frozen encoder's hidden states, as features for another network (thesis 3.5)."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.config import Task
from cmvner.taggers.bert.network import Encoder, TimeDistributedDense
from cmvner.taggers.bert.sources import ModelSource
from cmvner.training.devices import Devices
from cmvner.training.stack import tf

LAST_LAYERS = 4


class MeanOfLayers(Encoder):
    def call(self, rows: tuple[tf.Tensor, ...], seeds: tf.Tensor | None = None) -> tf.Tensor:
        last = deque(self.hidden_states(rows, seeds), LAST_LAYERS)
        return tf.add_n([tf.cast(hidden, tf.float32) for hidden in last]) / len(last)


class NoHead(TimeDistributedDense):
    def call(self, hidden: tf.Tensor) -> tf.Tensor:
        return hidden


class FeatureReader(TokenClassifier):
    """It has the classifier's batches and kernels, and runs on one device."""

    def __init__(self, source: ModelSource, length: int, precision: str) -> None:
        on_gpu = bool(tf.config.get_visible_devices("GPU"))
        headless = replace(source, head_labels=(), crf=False)
        encoder = MeanOfLayers(headless, 0.0, precision, frozen=True)
        head = NoHead(encoder.width, Task(("O",), length))
        super().__init__(encoder, head, Devices(tf.distribute.get_strategy(), on_gpu), 0, None)

    def features(self, windows: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """Each window's number, and the mean of its last layers, [pieces, hidden]."""
        for members, batch in self._batches(windows, self.task.max_seq_length):
            hidden = self._logits_of(batch)
            for member, start in zip(members, batch.starts, strict=True):
                yield member, hidden[start : start + len(windows[member])]
