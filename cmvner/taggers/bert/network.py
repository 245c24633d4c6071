"""BERT as Keras layers, with a time-distributed dense head (thesis 5.2.2).

Hidden states are flat, [rows × width, hidden], so that each dense layer is one matrix product.
Weights start at zero, because every one of them is then loaded.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from cmvner.settings import Settings
from cmvner.taggers.bert.block import Block
from cmvner.taggers.bert.config import MASKED, PIECES, EncoderConfig, block_shapes
from cmvner.taggers.bert.kernels import Kernels
from cmvner.taggers.bert.sources import ModelSource
from cmvner.training import crf
from cmvner.training.compiling import Function, compiled, recomputed
from cmvner.training.stack import dtype_of, keras, tf, tf_variable
from common import Task

NamedWeights = Iterator[tuple[str, Any]]


def dense(inputs: int, units: int) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, kernel_initializer="zeros", dtype="float32")
    layer.build((None, inputs))
    return layer


def tensor(weight: Any) -> tf.Tensor:
    return tf.convert_to_tensor(tf_variable(weight))


def named_weights_of(name: str, layer: keras.layers.Dense) -> NamedWeights:
    yield f"{name}.weight", layer.kernel
    yield f"{name}.bias", layer.bias


class UsedRows(keras.layers.Layer):
    """Trains only those rows of the piece embeddings that the training text uses.

    The other rows, which are over 40% of multilingual BERT's weights, never get a gradient. Their
    moments stay zero, so AdamW only decays them, all by one factor. They stay as they were loaded,
    and a single row of ones stands in for them in the step, the all-reduce and the checkpoint.
    """

    def __init__(self, token_ids: np.ndarray, pad_id: int, shape: tuple[int, int]) -> None:
        super().__init__(dtype="float32")
        self._used = np.zeros(shape[0], bool)
        self._used[token_ids] = self._used[pad_id] = True
        self._count = int(self._used.sum())
        self._places = np.where(self._used, self._used.cumsum() - 1, self._count)
        self.table = self.add_weight(
            name="used", shape=(self._count + 1, shape[1]), initializer="zeros"
        )
        self.built = True

    def load(self, pretrained: np.ndarray) -> None:
        tf_variable(self.table).assign(self._narrowed(pretrained, 1))

    def look_up(self, pretrained: tf.Tensor, token_ids: tf.Tensor) -> tf.Tensor:
        places = tf.gather(self._places, token_ids)
        rows = tf.gather(tf.convert_to_tensor(tf_variable(self.table)), places)
        untrained = tf.stop_gradient(tf.gather(pretrained, token_ids))
        return rows * tf.where(places[:, None] < self._count, 1.0, untrained)

    def whole(self, pretrained: np.ndarray) -> np.ndarray:
        """The table as it would be had all of its rows been trained."""
        trained = self.table.numpy()
        whole = pretrained * trained[-1]
        whole[self._used] = trained[:-1]
        return whole

    def from_whole_state(
        self, pretrained: np.ndarray, read: Callable[[str], np.ndarray]
    ) -> dict[str, np.ndarray]:
        """The table and its moments, from a checkpoint that holds every row."""
        stored = read(PIECES)
        now, before = (np.abs(t[~self._used]).sum(dtype=np.float64) for t in (stored, pretrained))
        state = {PIECES: self._narrowed(stored, now / before if before else 1)}
        for name in (f"{PIECES}.first_moment", f"{PIECES}.second_moment"):
            state[name] = self._narrowed(read(name), 0)
        return state

    def _narrowed(self, whole: np.ndarray, last_row: float) -> np.ndarray:
        return np.pad(whole[self._used], [(0, 1), (0, 0)], constant_values=last_row)


class Embeddings(keras.layers.Layer):
    """Always float32, which keeps the gradients of the tables sparse."""

    def __init__(self, config: EncoderConfig, used: UsedRows | None) -> None:
        super().__init__(dtype="float32")
        self.used, width = used, config.embedding_width
        self.pieces, self.segments, self.positions = (
            self.add_weight(name=name, shape=(rows, width), initializer="zeros")
            for name, rows in [
                ("pieces", config.vocab_size),
                ("segments", config.type_vocab_size),
                ("positions", config.max_position_embeddings),
            ]
        )
        self.scale = self.add_weight(name="scale", shape=(width,), initializer="zeros")
        self.shift = self.add_weight(name="shift", shape=(width,), initializer="zeros")
        self.built = True

    def define(self, kernels: Kernels, xla: bool) -> None:
        # Dropout comes before the norm in keras-bert, and so in the published runs.
        def normalize(summed: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor, seed: Any) -> Any:
            return kernels.add_and_norm(0, summed, scale, shift, kernels.dropout_mask(summed, seed))

        self._normalize = recomputed(normalize, 3, xla)

    def call(self, token_ids: tf.Tensor, positions: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        # Gathering from a variable itself would make TensorFlow copy it at every update.
        look_up = self.used.look_up if self.used else tf.gather
        summed = (
            look_up(tensor(self.pieces), token_ids)
            + tf.gather(tensor(self.segments), tf.zeros_like(token_ids))
            + tf.gather(tensor(self.positions), positions)
        )
        return self._normalize(summed, tensor(self.scale), tensor(self.shift), seed)

    def named_weights(self) -> NamedWeights:
        yield "word_embeddings.weight", self.pieces
        yield "token_type_embeddings.weight", self.segments
        yield "position_embeddings.weight", self.positions
        yield "LayerNorm.weight", self.scale
        yield "LayerNorm.bias", self.shift


class Encoder(keras.layers.Layer):
    """From the rows of a `Batch` to hidden states, [rows × width, hidden].

    `seeds` is [1 + 2 × layers, 2] in training, a pair for each dropout, and None otherwise.
    """

    def __init__(
        self, source: ModelSource, settings: Settings, training_ids: np.ndarray | None
    ) -> None:
        super().__init__(dtype="float32")
        config, precision = source.config, dtype_of(settings.precision)
        self.source, self.precision, self.width = source, precision, config.hidden_size
        self.dropout, self.frozen = settings.dropout, settings.freeze_encoder
        used = None
        if training_ids is not None and not self.frozen:
            used = UsedRows(
                training_ids, source.pad_id, (config.vocab_size, config.embedding_width)
            )
        self.embeddings = Embeddings(config, used)
        self.projection = None
        if config.projects_embeddings:
            self.projection = dense(config.embedding_width, self.width)
        self.blocks = [
            {
                name: self.add_weight(name=name, shape=shape, initializer="zeros")
                for name, shape in block_shapes(config).items()
            }
            for _ in range(config.num_hidden_layers)
        ]
        self.built = True

    def define(self, xla: bool, whole: bool) -> None:
        """Choose what XLA compiles in all that is traced from now on, as for a `Block`."""
        config = self.source.config
        self._block = Block(config, self.dropout, xla, whole)
        self._unpack = compiled(self._inputs_of, whole)
        self.embeddings.define(Kernels(config, self.dropout, xla=False), whole)

    def call(self, rows: tuple[tf.Tensor, ...], seeds: tf.Tensor | None = None) -> tf.Tensor:
        *_, last = self.hidden_states(rows, seeds)
        return tf.cast(last, tf.float32)

    def hidden_states(self, rows: Any, seeds: tf.Tensor | None) -> Iterator[tf.Tensor]:
        """Those of each block in turn."""
        first_seed, block_seeds = None, [None] * len(self.blocks)
        if seeds is not None:
            first_seed = seeds[0]
            block_seeds = tf.unstack(tf.reshape(seeds[1:], [len(self.blocks), 2, 2]))
        token_ids, positions, bias = self._unpack(*rows)
        hidden = self.embeddings(token_ids, positions, seed=first_seed)
        if self.projection is not None:
            hidden = self.projection(hidden)
        hidden = tf.cast(hidden, self.precision)
        for weights, own_seeds in zip(self.blocks, block_seeds, strict=True):
            values = {name: tensor(weight) for name, weight in weights.items()}
            hidden = self._block(values, hidden, bias, own_seeds)
            yield hidden

    def _inputs_of(
        self, token_ids: tf.Tensor, positions: tf.Tensor, owners: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """The flat ids and positions, and attention's bias, [rows, 1, width, width]."""
        same_window = tf.equal(owners[:, :, None], owners[:, None, :])
        visible = same_window & tf.not_equal(token_ids, self.source.pad_id)[:, None, :]
        bias = tf.cast(tf.where(visible, 0.0, MASKED)[:, None], self.precision)

        config = self.source.config
        if (uncounted := config.uncounted_id(self.source.pad_id)) is not None:
            positions = _passing_over(tf.equal(token_ids, uncounted), positions)
        positions += config.first_position
        # TensorFlow computes with int32 on the host, which would then wait for a GPU.
        return *(tf.cast(tf.reshape(ids, [-1]), tf.int64) for ids in (token_ids, positions)), bias

    def named_weights(self) -> NamedWeights:
        """Every weight, under the names of `config.encoder_shapes`."""
        for name, weight in self.embeddings.named_weights():
            yield f"embeddings.{name}", weight
        if self.projection is not None:
            yield from named_weights_of("embeddings_project", self.projection)
        for index, weights in enumerate(self.blocks):
            for name, weight in weights.items():
                yield f"encoder.layer.{index}.{name}", weight


def _passing_over(skipped: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
    """Positions that are -1 at the skipped pieces, and do not count them. All are [rows, width]."""
    in_row = tf.cumsum(tf.cast(skipped, tf.int32), axis=1, exclusive=True)
    window_starts = tf.range(tf.shape(positions)[1]) - positions
    in_window = in_row - tf.gather(in_row, window_starts, batch_dims=1)
    return tf.where(skipped, -1, positions - in_window)


class TimeDistributedDense(keras.layers.Layer):
    """The head: one dense layer at every position, and optionally a CRF over its logits.

    Dense acts on each position alone, which is all that TimeDistributed(Dense) does; and Keras 3's
    TimeDistributed gets a dynamic time axis wrong.
    """

    def __init__(self, width: int, task: Task) -> None:
        super().__init__(dtype="float32")
        self.task, self.dense = task, dense(width, len(task.labels))
        if task.crf:
            shape = (len(task.labels),) * 2
            self.transitions = self.add_weight(name="crf", shape=shape, initializer="zeros")
        self.built = True

    def define(self, xla: bool) -> None:
        """With `xla`, the loss is compiled, and takes only windows of the task's full length."""
        length = self.task.max_seq_length if xla else None
        loss: Function = partial(_crf_loss, length) if self.task.crf else _cross_entropy
        self._loss = recomputed(loss, 1 + self.task.crf, xla) if xla else loss

    def call(self, hidden: tf.Tensor) -> tf.Tensor:
        return self.dense(hidden)

    def summed_loss(self, logits: tf.Tensor, label_ids: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        transitions = [tensor(self.transitions)] if self.task.crf else []
        return self._loss(logits, *transitions, label_ids, weights)

    def named_weights(self) -> NamedWeights:
        yield from named_weights_of("classifier", self.dense)
        if self.task.crf:
            yield "crf.transitions", self.transitions


def _cross_entropy(logits: tf.Tensor, label_ids: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    gold = tf.one_hot(label_ids, logits.shape[-1]) * weights[..., None]
    return -tf.reduce_sum(gold * tf.nn.log_softmax(logits))


def _crf_loss(
    length: int | None,
    logits: tf.Tensor,
    transitions: tf.Tensor,
    label_ids: tf.Tensor,
    weights: tf.Tensor,
) -> tf.Tensor:
    logits = tf.ensure_shape(logits, [None, length, None])
    chain = logits[:, 1:], label_ids[:, 1:], weights[:, 1:]  # It begins after [CLS].
    return -tf.reduce_sum(crf.log_likelihood(*chain, transitions, in_pairs=length is not None))
