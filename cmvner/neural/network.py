"""BERT as Keras layers, with a time-distributed dense head (thesis 5.2.2).

Hidden states are flat, [rows × width, hidden], so that each dense layer is one matrix product.
Weights start at zero, because every one of them is then loaded.
"""

from collections.abc import Iterator
from typing import Any

from cmvner.neural.config import EncoderConfig, Task
from cmvner.neural.kernels import Kernels
from cmvner.neural.stack import keras, tf, tf_variable

# Far enough below any score to vanish in the softmax, and within the range of float16.
MASKED = -10_000.0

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


class Embeddings(keras.layers.Layer):
    """Always float32, which keeps the gradients of the tables sparse."""

    def __init__(self, config: EncoderConfig, kernels: Kernels) -> None:
        super().__init__(dtype="float32")
        self.pieces, self.segments, self.positions = (
            self.add_weight(name=name, shape=(rows, config.hidden_size), initializer="zeros")
            for name, rows in [
                ("pieces", config.vocab_size),
                ("segments", config.type_vocab_size),
                ("positions", config.max_position_embeddings),
            ]
        )
        self.norm = ResidualNorm(config.hidden_size, kernels)
        self.built = True

    def call(self, token_ids: tf.Tensor, positions: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        def rows(table: Any, ids: tf.Tensor) -> tf.Tensor:
            # Gathering from the variable itself would make TensorFlow copy it at every update.
            return tf.gather(tensor(table), tf.reshape(ids, [-1]))

        summed = (
            rows(self.pieces, token_ids)
            + rows(self.segments, tf.zeros_like(token_ids))
            + rows(self.positions, positions)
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


class Network(keras.layers.Layer):
    """From the rows of a `Batch` to logits, [rows × width, labels].

    `seeds` is [1 + 2 × layers, 2] in training, a pair for each dropout, and None otherwise.
    """

    def __init__(
        self, config: EncoderConfig, task: Task, pad_id: int, kernels: Kernels, float16: bool
    ) -> None:
        super().__init__(dtype="float32")
        self.config, self.pad_id = config, pad_id
        self.hidden_dtype = tf.float16 if float16 else tf.float32
        self.embeddings = Embeddings(config, kernels)
        self.blocks = [
            TransformerBlock(config, kernels, "mixed_float16" if float16 else "float32")
            for _ in range(config.num_hidden_layers)
        ]
        # Dense acts on each position alone, which is all that TimeDistributed(Dense) does; and
        # Keras 3's TimeDistributed gets a dynamic time axis wrong.
        self.head = dense(config.hidden_size, len(task.labels), "float32")
        self.transitions = None
        if task.crf:
            shape = (len(task.labels),) * 2
            self.transitions = self.add_weight(name="crf", shape=shape, initializer="zeros")
        self.built = True

    def call(self, rows: tuple[tf.Tensor, ...], seeds: tf.Tensor | None = None) -> tf.Tensor:
        return self.head(self.encode(rows, seeds))

    def encode(self, rows: tuple[tf.Tensor, ...], seeds: tf.Tensor | None = None) -> tf.Tensor:
        token_ids, positions, owners = rows
        same_window = tf.equal(owners[:, :, None], owners[:, None, :])
        visible = same_window & tf.not_equal(token_ids, self.pad_id)[:, None, :]
        bias = tf.cast(tf.where(visible, 0.0, MASKED)[:, None], self.hidden_dtype)

        positions += self.config.first_position
        hidden = self.embeddings(token_ids, positions, seed=None if seeds is None else seeds[0])
        hidden = tf.cast(hidden, self.hidden_dtype)
        for index, block in enumerate(self.blocks):
            block_seeds = None if seeds is None else seeds[1 + 2 * index : 3 + 2 * index]
            hidden = block(hidden, bias, seeds=block_seeds)
        return tf.cast(hidden, tf.float32)

    def named_weights(self) -> NamedWeights:
        """Every weight, under the names of `config.encoder_shapes` and `config.head_shapes`."""
        for name, weight in self.embeddings.named_weights():
            yield f"embeddings.{name}", weight
        for index, block in enumerate(self.blocks):
            for name, weight in block.named_weights():
                yield f"encoder.layer.{index}.{name}", weight
        yield from named_weights_of({"classifier": self.head})
        if self.transitions is not None:
            yield "crf.transitions", self.transitions
