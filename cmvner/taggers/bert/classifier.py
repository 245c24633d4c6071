"""BERT under a time-distributed dense head, on its devices: its loss and its predictions."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from cmvner.settings import Settings
from cmvner.taggers.bert import batches
from cmvner.taggers.bert.batches import CPU_BATCH_PIECES, GPU_BATCH_PIECES, Batch, round_up
from cmvner.taggers.bert.config import PIECES, SEGMENTS
from cmvner.taggers.bert.network import Encoder, TimeDistributedDense
from cmvner.taggers.bert.predictor import Predictor
from cmvner.taggers.bert.sources import ModelSource
from cmvner.training.devices import Devices, one_device
from cmvner.training.model import Model
from cmvner.training.schedule import Examples
from cmvner.training.stack import tf, tf_variable
from common import Task

# Below this many weights in the blocks, XLA takes longer to compile than it saves on a CPU.
XLA_WORTHWHILE_WEIGHTS = 5_000_000
# XLA compiles each shape anew. With this multiple there are few, and they suit tensor cores.
XLA_WIDTH_MULTIPLE = 16
LAST_LAYERS = 4  # whose mean a frozen BERT gives

INTEGERS = tf.TensorSpec([None, None], tf.int32)


class TokenClassifier(Model, Predictor):
    share_signature = batches.Share(
        rows=(INTEGERS,) * 3,
        places=tf.TensorSpec([None, None], tf.int64),
        label_ids=INTEGERS,
        weights=tf.TensorSpec([None, None], tf.float32),
        divisor=tf.TensorSpec([], tf.float32),
        seeds=tf.TensorSpec([None, 2], tf.int64),
    )
    # The original takes these two norms over the gathered rows, before repeated ids are summed.
    clipped_by_row = (PIECES, SEGMENTS)

    def __init__(
        self,
        source: ModelSource,
        task: Task,
        devices: Devices | None = None,
        settings: Settings | None = None,
        training_ids: np.ndarray | None = None,
        seed: int = 0,
    ) -> None:
        """If the source has no head for the task's labels, `seed` draws one.

        `training_ids` are all the pieces that training will meet, which lets it skip the others.
        """
        super().__init__(source, task)
        self.devices, settings = devices or one_device(), settings or Settings()
        with self.devices.strategy.scope():
            self.encoder = encoder = Encoder(source, settings, training_ids)
            self.head = head = TimeDistributedDense(encoder.width, task)
        self.precision, xla = encoder.precision, settings.xla
        block_weights = 12 * self.config.hidden_size**2 * self.config.num_hidden_layers
        self.as_on_gpu = self.devices.on_gpu or settings.as_on_gpu
        worthwhile = self.as_on_gpu or block_weights > XLA_WORTHWHILE_WEIGHTS
        self.xla, self.xla_is_required = worthwhile if xla is None else xla, bool(xla)
        self._define()

        source.check()
        self.weights = dict([*encoder.named_weights(), *head.named_weights()])
        self._used = encoder.embeddings.used
        for name, array in source.tensors(self.task, seed):
            tf_variable(self.weights[name]).assign(_as_tensor(array))
            if self._used and name == PIECES:
                self._used.load(array)

        self._logits = self.on_shares(self._forward, self.share_signature.rows)

    def identity(self, examples: Examples) -> dict[str, Any]:
        return self.encoder.source.identity(self.task, examples)

    @property
    def trainable(self) -> dict[str, Any]:
        if self.encoder.frozen:
            return dict(self.head.named_weights())
        return self.weights | ({PIECES: self._used.table} if self._used else {})

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        for name, array in super().arrays():
            yield name, self._used.whole(array) if self._used and name == PIECES else array

    def upgrade(self, read: Callable[[str], np.ndarray]) -> dict[str, np.ndarray]:
        if not self._used:
            return {}
        return self._used.from_whole_state(self.weights[PIECES].numpy(), read)

    @property
    def group_sizes(self) -> list[int]:
        """The embeddings, each block and the head."""
        groups = groupby(self.trainable, lambda name: re.findall(r"\.layer\.\d+", name))
        return [len(list(names)) for _, names in groups]

    def drop_xla(self) -> None:
        super().drop_xla()
        self._define()

    def _define(self) -> None:
        self.encoder.define(self.xla, self.compiles_all)
        self.head.define(self.compiles_all)

    def split_batch(
        self, batch: Examples, parts: int, random: np.random.Generator
    ) -> list[batches.Share]:
        seeds = random.integers(2**31, size=(parts, 1 + 2 * self.config.num_hidden_layers, 2))
        members = np.array_split(np.arange(len(batch.token_ids)), parts)
        length = self.task.max_seq_length if self.compiles_all else None
        return [
            batches.share_of_batch(batch, part, own_seeds, self.pad_id, self._arrange, length)
            for part, own_seeds in zip(members, seeds, strict=True)
        ]

    def loss(self, share: batches.Share) -> tf.Tensor:
        logits = tf.gather(self.head(self.encoder(share.rows, seeds=share.seeds)), share.places)
        return self.head.summed_loss(logits, share.label_ids, share.weights) / share.divisor

    def _forward(self, rows: Any) -> tf.Tensor:
        return self.head(self.encoder(rows))

    def _arrange(self, lengths: Sequence[int]) -> tuple[batches.Rows, int]:
        if self.compiles_all:  # XLA compiles each shape anew, which on a GPU costs many steps.
            longest = round_up(self.task.max_seq_length, XLA_WIDTH_MULTIPLE)
            return batches.standard_rows(lengths, longest)
        return batches.cheapest_rows(lengths, XLA_WIDTH_MULTIPLE if self.xla else 1)

    def _transitions(self) -> np.ndarray:
        return self.weights["crf.transitions"].numpy()

    def _batches(self, windows: list[np.ndarray], width: int) -> Iterator[tuple[list[int], Batch]]:
        layout = self.devices.replicas, self.pad_id, self.compiles_all
        pieces = GPU_BATCH_PIECES if self.as_on_gpu else CPU_BATCH_PIECES
        return batches.prediction_batches(windows, width, pieces, *layout)

    def _compute(self, batch: Batch) -> tf.Tensor:
        parts = (np.split(array, self.devices.replicas) for array in batch[:3])
        logits = self._logits(list(zip(*parts, strict=True)))
        return self.devices.strategy.gather(logits, axis=0)


class FeatureReader(TokenClassifier):
    """A frozen encoder's hidden states, as features for another network (thesis 3.5)."""

    def __init__(self, source: ModelSource, length: int, precision: str) -> None:
        on_gpu = bool(tf.config.get_visible_devices("GPU"))
        super().__init__(
            replace(source, head_labels=(), crf=False),
            Task(("O",), length),
            Devices(tf.distribute.get_strategy(), on_gpu),
            Settings(dropout=0.0, precision=precision, freeze_encoder=True),
        )

    def _forward(self, rows: Any) -> tf.Tensor:
        last = deque(self.encoder.hidden_states(rows, None), LAST_LAYERS)
        return tf.add_n([tf.cast(hidden, tf.float32) for hidden in last]) / len(last)

    def features(self, windows: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """Each window's number, and the mean of its last layers, [pieces, hidden]."""
        for members, outputs in self._outputs(windows, self.task.max_seq_length):
            yield from zip(members, outputs, strict=True)


def _as_tensor(array: np.ndarray) -> tf.Tensor:
    # Files hold dense layers transposed, and NumPy is slow at turning them back.
    return tf.constant(array) if array.flags.c_contiguous else tf.transpose(array.T)
