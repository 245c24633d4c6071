"""BERT as Keras layers, with a time-distributed dense head (thesis 5.2.2).

Hidden states are flat, [rows × width, hidden], so that each dense layer is one matrix product.
Weights start at zero, because every one of them is then loaded.
"""

from collections.abc import Iterator
from typing import Any

from cmvner.neural.config import EncoderConfig, Task
from cmvner.neural.stack import keras, tf, tf_variable

# Far enough below any score to vanish in the softmax, and within the range of float16.
MASKED = -10_000.0

NamedWeights = Iterator[tuple[str, Any]]


def dense(inputs: int, units: int, dtype: str) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, kernel_initializer="zeros", dtype=dtype)
    layer.build((None, inputs))
    return layer


def layer_norm(config: EncoderConfig, dtype: str) -> keras.layers.LayerNormalization:
    layer = keras.layers.LayerNormalization(epsilon=config.layer_norm_eps, dtype=dtype)
    layer.build((None, config.hidden_size))
    return layer


def named_weights_of(layers: dict[str, keras.layers.Layer]) -> NamedWeights:
    for name, layer in layers.items():
        scale, shift = layer.weights
        yield f"{name}.weight", scale
        yield f"{name}.bias", shift


def dropout(hidden: tf.Tensor, rate: float, seed: tf.Tensor | None) -> tf.Tensor:
    """Dropout that depends on its seed alone, so that a resumed run draws the same masks."""
    if seed is None or not rate:
        return hidden
    kept = tf.random.stateless_uniform(tf.shape(hidden), seed) >= rate
    return hidden * (tf.cast(kept, hidden.dtype) * (1 / (1 - rate)))


class Embeddings(keras.layers.Layer):
    """Always float32, which keeps the gradients of the tables sparse."""

    def __init__(self, config: EncoderConfig, dropout_rate: float) -> None:
        super().__init__(dtype="float32")
        self.dropout_rate = dropout_rate
        self.pieces, self.segments, self.positions = (
            self.add_weight(name=name, shape=(rows, config.hidden_size), initializer="zeros")
            for name, rows in [
                ("pieces", config.vocab_size),
                ("segments", config.type_vocab_size),
                ("positions", config.max_position_embeddings),
            ]
        )
        self.norm = layer_norm(config, "float32")
        self.built = True

    def call(self, token_ids: tf.Tensor, positions: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        def rows(table: Any, ids: tf.Tensor) -> tf.Tensor:
            # Gathering from the variable itself would make TensorFlow copy it at every update.
            return tf.gather(tf.convert_to_tensor(tf_variable(table)), tf.reshape(ids, [-1]))

        summed = (
            rows(self.pieces, token_ids)
            + rows(self.segments, tf.zeros_like(token_ids))
            + rows(self.positions, positions)
        )
        # Dropout comes before the norm in keras-bert, and so in the published runs.
        return self.norm(dropout(summed, self.dropout_rate, seed))

    def named_weights(self) -> NamedWeights:
        yield "word_embeddings.weight", self.pieces
        yield "token_type_embeddings.weight", self.segments
        yield "position_embeddings.weight", self.positions
        yield from named_weights_of({"LayerNorm": self.norm})


class TransformerBlock(keras.layers.Layer):
    def __init__(self, config: EncoderConfig, dropout_rate: float, dtype: str) -> None:
        super().__init__(dtype=dtype)
        hidden, inner = config.hidden_size, config.intermediate_size
        self.heads, self.head_size = (
            config.num_attention_heads,
            hidden // config.num_attention_heads,
        )
        self.activation, self.dropout_rate = config.hidden_act, dropout_rate
        self.query, self.key, self.value, self.attention_output = (
            dense(hidden, hidden, dtype) for _ in range(4)
        )
        self.attention_norm = layer_norm(config, dtype)
        self.expand, self.contract = dense(hidden, inner, dtype), dense(inner, hidden, dtype)
        self.output_norm = layer_norm(config, dtype)
        self.built = True

    def call(self, hidden: tf.Tensor, bias: tf.Tensor, seeds: tf.Tensor | None) -> tf.Tensor:
        first, second = (None, None) if seeds is None else (seeds[0], seeds[1])
        attended = self.attention_output(self._attend(hidden, bias))
        hidden = self.attention_norm(hidden + dropout(attended, self.dropout_rate, first))
        transformed = self.contract(self._activate(self.expand(hidden)))
        return self.output_norm(hidden + dropout(transformed, self.dropout_rate, second))

    def _attend(self, hidden: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
        rows, width = tf.shape(bias)[0], tf.shape(bias)[-1]

        def by_head(flat: tf.Tensor) -> tf.Tensor:  # [rows, heads, width, head_size]
            split = tf.reshape(flat, [rows, width, self.heads, self.head_size])
            return tf.transpose(split, [0, 2, 1, 3])

        query = by_head(self.query(hidden) * self.head_size**-0.5)
        scores = tf.matmul(query, by_head(self.key(hidden)), transpose_b=True)
        context = tf.matmul(tf.nn.softmax(scores + bias), by_head(self.value(hidden)))
        return tf.reshape(tf.transpose(context, [0, 2, 1, 3]), [-1, self.heads * self.head_size])

    def _activate(self, inner: tf.Tensor) -> tf.Tensor:
        if self.activation == "relu":
            return tf.nn.relu(inner)
        return tf.nn.gelu(inner, approximate=self.activation != "gelu")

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
        self, config: EncoderConfig, task: Task, pad_id: int, dropout_rate: float, float16: bool
    ) -> None:
        super().__init__(dtype="float32")
        self.config, self.pad_id = config, pad_id
        self.hidden_dtype = tf.float16 if float16 else tf.float32
        self.embeddings = Embeddings(config, dropout_rate)
        self.blocks = [
            TransformerBlock(config, dropout_rate, "mixed_float16" if float16 else "float32")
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
