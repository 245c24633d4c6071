"""An encoder and a head with their weights, on their devices: its loss and its predictions."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cmvner.settings import Settings
from cmvner.taggers.bert import batches, shares
from cmvner.taggers.bert.batches import CPU_BATCH_PIECES, GPU_BATCH_PIECES, Batch, round_up
from cmvner.taggers.bert.config import Task
from cmvner.taggers.bert.network import Encoder, TimeDistributedDense
from cmvner.taggers.bert.predictor import Predictor
from cmvner.taggers.bert.sources import ModelSource
from cmvner.taggers.bert.used_rows import PIECE_TABLE
from cmvner.training.devices import Devices, one_device
from cmvner.training.model import Model
from cmvner.training.schedule import Examples
from cmvner.training.stack import tf, tf_variable

# Below this many weights in the blocks, XLA takes longer to compile than it saves on a CPU.
XLA_WORTHWHILE_WEIGHTS = 5_000_000
# XLA compiles each shape anew. With this multiple there are few, and they suit tensor cores.
XLA_WIDTH_MULTIPLE = 16

INTEGERS = tf.TensorSpec([None, None], tf.int32)


class TokenClassifier(Model, Predictor):
    share_signature = shares.Share(
        rows=(INTEGERS,) * 3,
        places=INTEGERS,
        label_ids=INTEGERS,
        weights=tf.TensorSpec([None, None], tf.float32),
        divisor=tf.TensorSpec([], tf.float32),
        seeds=tf.TensorSpec([None, 2], tf.int32),
    )
    # The original takes these two norms over the gathered rows, before repeated ids are summed.
    clipped_by_row = (PIECE_TABLE, "embeddings.token_type_embeddings.weight")

    def __init__(
        self,
        encoder: Encoder,
        head: TimeDistributedDense,
        devices: Devices | None,
        seed: int,
        xla: bool | None,
    ) -> None:
        """Load the encoder's source. If that has no head for these labels, `seed` draws one."""
        super().__init__(source := encoder.source, head.task)
        self.encoder, self.head, self.precision = encoder, head, encoder.precision
        self.devices = devices or one_device()
        block_weights = 12 * self.config.hidden_size**2 * self.config.num_hidden_layers
        worthwhile = self.devices.on_gpu or block_weights > XLA_WORTHWHILE_WEIGHTS
        self.xla, self.xla_is_required = worthwhile if xla is None else xla, bool(xla)
        encoder.kernels.define(self.xla, self.devices.on_gpu)

        source.check()
        self.weights = dict([*encoder.named_weights(), *head.named_weights()])
        self._used = encoder.embeddings.used
        for name, array in source.tensors(self.task, seed):
            tf_variable(self.weights[name]).assign(_as_tensor(array))
            if self._used and name == PIECE_TABLE:
                self._used.load(array)

        self._logits = self.on_shares(lambda rows: head(encoder(rows)), self.share_signature.rows)

    @property
    def trainable(self) -> dict[str, Any]:
        if self.encoder.frozen:
            return dict(self.head.named_weights())
        return self.weights | ({PIECE_TABLE: self._used.table} if self._used else {})

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        for name, array in super().arrays():
            yield name, self._used.whole(array) if self._used and name == PIECE_TABLE else array

    def upgrade(self, read: Callable[[str], np.ndarray]) -> dict[str, np.ndarray]:
        if not self._used:
            return {}
        return self._used.from_whole_state(self.weights[PIECE_TABLE].numpy(), read)

    def drop_xla(self) -> None:
        super().drop_xla()
        self.encoder.kernels.define(xla=False)

    @property
    def few_shapes(self) -> bool:
        """XLA compiles each shape anew, which on a GPU takes as long as dozens of steps."""
        return self.xla and self.devices.on_gpu

    def deal(self, batch: Examples, parts: int, random: np.random.Generator) -> list[shares.Share]:
        seeds = random.integers(2**31, size=(parts, 1 + 2 * self.config.num_hidden_layers, 2))
        members = np.array_split(np.arange(len(batch.token_ids)), parts)
        return [
            shares.share_of_batch(batch, part, own_seeds, self.pad_id, self._arrange)
            for part, own_seeds in zip(members, seeds.astype(np.int32), strict=True)
        ]

    def loss(self, share: shares.Share) -> tf.Tensor:
        logits = tf.gather(self.head(self.encoder(share.rows, seeds=share.seeds)), share.places)
        return self.head.summed_loss(logits, share.label_ids, share.weights) / share.divisor

    def _arrange(self, lengths: Sequence[int]) -> tuple[batches.Rows, int]:
        if self.few_shapes:
            longest = round_up(self.task.max_seq_length, XLA_WIDTH_MULTIPLE)
            return batches.standard_rows(lengths, longest)
        return batches.cheapest_rows(lengths, XLA_WIDTH_MULTIPLE if self.xla else 1)

    def _transitions(self) -> np.ndarray:
        return self.weights["crf.transitions"].numpy()

    def _batches(self, windows: list[np.ndarray], width: int) -> Iterator[tuple[list[int], Batch]]:
        layout = self.devices.replicas, self.pad_id, self.few_shapes
        pieces = GPU_BATCH_PIECES if self.devices.on_gpu else CPU_BATCH_PIECES
        return batches.prediction_batches(windows, width, pieces, *layout)

    def _compute(self, batch: Batch) -> np.ndarray:
        parts = (np.split(array, self.devices.replicas) for array in batch[:3])
        logits = self._logits(list(zip(*parts, strict=True)))
        return self.devices.strategy.gather(logits, axis=0).numpy()


def classifier_of(
    source: ModelSource,
    task: Task,
    devices: Devices | None = None,
    settings: Settings | None = None,
    training_ids: np.ndarray | None = None,
) -> TokenClassifier:
    devices, settings = devices or one_device(), settings or Settings()
    with devices.strategy.scope():
        encoder = Encoder(
            source, settings.dropout, settings.precision, settings.freeze_encoder, training_ids
        )
        head = TimeDistributedDense(encoder.width, task)
    return TokenClassifier(encoder, head, devices, settings.seed or 0, settings.xla)


def _as_tensor(array: np.ndarray) -> tf.Tensor:
    # Files hold dense layers transposed, and NumPy is slow at turning them back.
    return tf.constant(array) if array.flags.c_contiguous else tf.transpose(array.T)
