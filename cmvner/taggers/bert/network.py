"""BERT as Keras layers, with a time-distributed dense head (thesis 5.2.2).

Hidden states are flat, [rows × width, hidden], so that each dense layer is one matrix product.
Weights start at zero, because every one of them is then loaded.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cmvner.settings import Settings
from cmvner.taggers.bert.config import MASKED, PIECES, EncoderConfig
from cmvner.taggers.bert.kernels import Kernels
from cmvner.taggers.bert.sources import ModelSource
from cmvner.training import crf
from cmvner.training.stack import dtype_of, keras, tf, tf_variable
from common import Task

NamedWeights = Iterator[tuple[str, Any]]


def dense(inputs: int, units: int, dtype: str) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, kernel_initializer="zeros", dtype=dtype)
    layer.build((None, inputs))
    return layer


def tensor(weight: Any) -> tf.Tensor:
    return tf.convert_to_tensor(tf_variable(weight))


class ResidualNorm(keras.layers.Layer):
    """Dropout on an update, the residual sum, and layer normalization."""

    def __init__(self, size: int, kernels: Kernels) -> None:
        super().__init__(dtype="float32", autocast=False)
        self.kernels = kernels
        self.scale = self.add_weight(name="scale", shape=(size,), initializer="zeros")
        self.shift = self.add_weight(name="shift", shape=(size,), initializer="zeros")
        self.built = True

    def call(self, residual: tf.Tensor, update: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        dropout = self.kernels.dropout_factors(update, seed)
        norm = tensor(self.scale), tensor(self.shift)
        return self.kernels.add_and_norm(residual, update, *norm, *dropout)


def named_weights_of(layers: dict[str, keras.layers.Layer]) -> NamedWeights:
    for name, layer in layers.items():
        scale, shift = layer.weights
        yield f"{name}.weight", scale
        yield f"{name}.bias", shift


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
        self._places = np.where(self._used, self._used.cumsum() - 1, self._count).astype(np.int32)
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

    def __init__(self, config: EncoderConfig, kernels: Kernels, used: UsedRows | None) -> None:
        super().__init__(dtype="float32")
        self.used = used
        self.pieces, self.segments, self.positions = (
            self.add_weight(name=name, shape=(rows, config.embedding_width), initializer="zeros")
            for name, rows in [
                ("pieces", config.vocab_size),
                ("segments", config.type_vocab_size),
                ("positions", config.max_position_embeddings),
            ]
        )
        self.norm = ResidualNorm(config.embedding_width, kernels)
        self.built = True

    def call(self, token_ids: tf.Tensor, positions: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        # Gathering from a variable itself would make TensorFlow copy it at every update.
        token_ids, positions = tf.reshape(token_ids, [-1]), tf.reshape(positions, [-1])
        look_up = self.used.look_up if self.used else tf.gather
        summed = (
            look_up(tensor(self.pieces), token_ids)
            + tf.gather(tensor(self.segments), tf.zeros_like(token_ids))
            + tf.gather(tensor(self.positions), positions)
        )
        # Dropout comes before the norm in keras-bert, and so in the published runs.
        return self.norm(tf.zeros([]), summed, seed=seed)

    def named_weights(self) -> NamedWeights:
        yield "word_embeddings.weight", self.pieces
        yield "token_type_embeddings.weight", self.segments
        yield "position_embeddings.weight", self.positions
        yield from named_weights_of({"LayerNorm": self.norm})


class TransformerBlock(keras.layers.Layer):
    def __init__(self, config: EncoderConfig, kernels: Kernels, dtype: str) -> None:
        super().__init__(dtype=dtype)
        hidden, inner = config.hidden_size, config.intermediate_size
        self.kernels = kernels
        self.query, self.key, self.value, self.attention_output = (
            dense(hidden, hidden, dtype) for _ in range(4)
        )
        self.attention_norm = ResidualNorm(hidden, kernels)
        self.expand, self.contract = dense(hidden, inner, dtype), dense(inner, hidden, dtype)
        self.output_norm = ResidualNorm(hidden, kernels)
        self.built = True

    def call(self, hidden: tf.Tensor, bias: tf.Tensor, seeds: tf.Tensor | None) -> tf.Tensor:
        first, second = (None, None) if seeds is None else (seeds[0], seeds[1])
        attend = self.kernels.attend_to_predict if seeds is None else self.kernels.attend
        context = attend(self.query(hidden), self.key(hidden), self.value(hidden), bias)
        hidden = self.attention_norm(hidden, self.attention_output(context), seed=first)

        kernel, shift = (tf.cast(tensor(weight), hidden.dtype) for weight in self.contract.weights)
        projected = self.kernels.activate_and_project(self.expand(hidden), kernel)
        return self.output_norm(hidden, tf.nn.bias_add(projected, shift), seed=second)

    def named_weights(self) -> NamedWeights:
        return named_weights_of(
            {
                "attention.self.query": self.query,
                "attention.self.key": self.key,
                "attention.self.value": self.value,
                "attention.output.dense": self.attention_output,
                "attention.output.LayerNorm": self.attention_norm,
                "intermediate.dense": self.expand,
                "output.dense": self.contract,
                "output.LayerNorm": self.output_norm,
            }
        )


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
        self.kernels, self.frozen = Kernels(config, settings.dropout), settings.freeze_encoder
        used = None
        if training_ids is not None and not self.frozen:
            used = UsedRows(
                training_ids, source.pad_id, (config.vocab_size, config.embedding_width)
            )
        self.embeddings = Embeddings(config, self.kernels, used)
        self.projection = None
        if config.projects_embeddings:
            self.projection = dense(config.embedding_width, self.width, "float32")
        policy = precision if precision == "float32" else f"mixed_{precision}"
        self.blocks = [
            TransformerBlock(config, self.kernels, policy) for _ in range(config.num_hidden_layers)
        ]
        self.built = True

    def call(self, rows: tuple[tf.Tensor, ...], seeds: tf.Tensor | None = None) -> tf.Tensor:
        *_, last = self.hidden_states(rows, seeds)
        return tf.cast(last, tf.float32)

    def hidden_states(self, rows: Any, seeds: tf.Tensor | None) -> Iterator[tf.Tensor]:
        """Those of each block in turn."""
        token_ids, positions, owners = rows
        same_window = tf.equal(owners[:, :, None], owners[:, None, :])
        visible = same_window & tf.not_equal(token_ids, self.source.pad_id)[:, None, :]
        bias = tf.cast(tf.where(visible, 0.0, MASKED)[:, None], self.precision)

        config = self.source.config
        if (uncounted := config.uncounted_id(self.source.pad_id)) is not None:
            positions = _passing_over(tf.equal(token_ids, uncounted), positions)
        positions += config.first_position
        hidden = self.embeddings(token_ids, positions, seed=None if seeds is None else seeds[0])
        if self.projection is not None:
            hidden = self.projection(hidden)
        hidden = tf.cast(hidden, self.precision)
        for index, block in enumerate(self.blocks):
            block_seeds = None if seeds is None else seeds[1 + 2 * index : 3 + 2 * index]
            hidden = block(hidden, bias, seeds=block_seeds)
            yield hidden

    def named_weights(self) -> NamedWeights:
        """Every weight, under the names of `config.encoder_shapes`."""
        for name, weight in self.embeddings.named_weights():
            yield f"embeddings.{name}", weight
        if self.projection is not None:
            yield from named_weights_of({"embeddings_project": self.projection})
        for index, block in enumerate(self.blocks):
            for name, weight in block.named_weights():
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
        self.task, self.dense = task, dense(width, len(task.labels), "float32")
        if task.crf:
            shape = (len(task.labels),) * 2
            self.transitions = self.add_weight(name="crf", shape=shape, initializer="zeros")
        self.built = True

    def call(self, hidden: tf.Tensor) -> tf.Tensor:
        return self.dense(hidden)

    def summed_loss(self, logits: tf.Tensor, label_ids: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        if self.task.crf:  # The chain begins after [CLS].
            chain = logits[:, 1:], label_ids[:, 1:], weights[:, 1:]
            return -tf.reduce_sum(crf.log_likelihood(*chain, tensor(self.transitions)))
        gold = tf.one_hot(label_ids, logits.shape[-1]) * weights[..., None]
        return -tf.reduce_sum(gold * tf.nn.log_softmax(logits))

    def named_weights(self) -> NamedWeights:
        yield from named_weights_of({"classifier": self.dense})
        if self.task.crf:
            yield "crf.transitions", self.transitions
