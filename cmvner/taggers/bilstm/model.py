"""Flair's tagger: embeddings side by side, a projection, one BiLSTM, a linear layer and a CRF."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from cmvner.taggers.bilstm.config import CHARACTER_WIDTH, NetworkShape
from cmvner.taggers.bilstm.inputs import EncodedText, PackedWords, Packing, SentenceSpans
from cmvner.taggers.bilstm.lstm import packed_lstm
from cmvner.taggers.bilstm.vocab import CHARACTER_WINDOW
from cmvner.training import crf
from cmvner.training.devices import Devices
from cmvner.training.model import Model
from cmvner.training.stack import keras, tf, tf_variable

WORD_DROPOUT = 0.05

IDS, ID_ROWS = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, None], tf.int32)
FLOAT_ROWS = tf.TensorSpec([None, None], tf.float32)
WORDS_SIGNATURE = PackedWords(
    Packing(IDS, IDS, IDS, IDS, ID_ROWS, IDS), FLOAT_ROWS, IDS, IDS, ID_ROWS, IDS
)


class BiLstmCrf(keras.layers.Layer):
    def __init__(self, shape: NetworkShape, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(dtype="float32")
        self.sizes, named = shape, {}
        for name, size in shape.tensors().items():
            named[name] = self.add_weight(name=name, shape=size, initializer="zeros")
            named[name].assign(arrays[name])
        self.named, self.built = named, True

    def call(self, words: PackedWords, dropout: Any = (1.0, 1.0)) -> tf.Tensor:
        """The label scores [sentences, steps, labels], including the CRF's start and stop scores.

        `dropout` is a pair of masks, for the embeddings and for the BiLSTM's outputs.
        """
        packing = words.packing
        inputs = self._dense("projection", self._embed(words) * dropout[0])
        forward = self._lstm("forward", inputs, packing)
        backward = self._lstm("backward", tf.gather(inputs, packing.reverse), packing)
        outputs = tf.concat([forward, tf.gather(backward, packing.reverse)], axis=1)
        scores = tf.gather(self._dense("output", outputs * dropout[1]), packing.places)

        steps = tf.shape(scores)[1]
        first, last = tf.one_hot([0], steps), tf.one_hot(packing.lengths - 1, steps)
        starting, stopping = self._tensor("crf.start"), self._tensor("crf.stop")
        return scores + first[..., None] * starting + last[..., None] * stopping

    def summed_loss(self, scores: tf.Tensor, label_ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Minus the log-likelihood. As in Flair, invalid moves are not forbidden but learned."""
        mask = tf.sequence_mask(lengths, tf.shape(scores)[1], tf.float32)
        transitions = self._tensor("crf.transitions")
        return -tf.reduce_sum(crf.log_likelihood(scores, label_ids, mask, transitions))

    def _embed(self, words: PackedWords) -> tf.Tensor:
        frozen = (words.frozen + self._tensor("frozen.shift")) * self._tensor("frozen.scale")
        learned = []  # for each distinct word
        if self.sizes.words:
            learned.append(tf.gather(self._tensor("words"), words.word_ids))
        if self.sizes.characters:  # A convolution, and each filter's highest response.
            windows = tf.gather(self._tensor("characters"), words.windows)
            windows = tf.reshape(windows, [-1, CHARACTER_WINDOW * CHARACTER_WIDTH])
            learned.append(tf.math.segment_max(self._dense("filters", windows), words.window_forms))
        return tf.concat([frozen, *(tf.gather(each, words.forms) for each in learned)], axis=1)

    def _lstm(self, direction: str, inputs: tf.Tensor, packing: Packing) -> tf.Tensor:
        kernel = self._tensor(f"{direction}.recurrent")
        return packed_lstm(self._dense(direction, inputs), kernel, packing.bounds)[0]

    def _dense(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(inputs @ self._tensor(f"{name}.kernel"), self._tensor(f"{name}.bias"))

    def _tensor(self, name: str) -> tf.Tensor:
        return tf.convert_to_tensor(tf_variable(self.named[name]))


class TaggedBatch(NamedTuple):
    words: PackedWords
    label_ids: Any  # [sentences, steps]
    # All the words of a sentence have the same dropout masks, which is Flair's locked dropout.
    input_mask: Any  # [sentences, input width]
    output_mask: Any  # [sentences, 2 × units]
    word_mask: Any  # [words, 1]
    weight: Any  # It multiplies the loss.


class BiLstmModel(Model):
    """The network with its training text and its dropout, as the training loop needs them."""

    share_signature = TaggedBatch(
        WORDS_SIGNATURE, ID_ROWS, FLOAT_ROWS, FLOAT_ROWS, FLOAT_ROWS, tf.TensorSpec([], tf.float32)
    )

    def __init__(
        self,
        network: BiLstmCrf,
        devices: Devices,
        text: EncodedText,
        label_ids: np.ndarray,
        dropout: float,
        identity: dict[str, Any] | None = None,
    ) -> None:
        self._identity = identity or {}
        self.network, self.weights, self.devices = network, dict(network.named), devices
        self._text, self._label_ids, self._dropout = text, label_ids, dropout

    def identity(self, examples: Any) -> dict[str, Any]:
        return self._identity

    @property
    def trainable(self) -> dict[str, Any]:
        return {name: w for name, w in self.weights.items() if not name.startswith("frozen.")}

    def split_batch(
        self, batch: SentenceSpans, parts: int, random: np.random.Generator
    ) -> list[TaggedBatch]:
        """Dropout is drawn for the whole batch, so the number of parts changes no result."""
        count, sizes = len(batch.lengths), self.network.sizes
        input_mask, output_mask = (
            (random.random((count, width)) >= self._dropout) / np.float32(1 - self._dropout)
            for width in (sizes.input_width, 2 * sizes.units)
        )
        # Word dropout does not rescale the words that stay, and --dropout 0 turns it off too.
        chances = random.random((count, batch.lengths.max(), 1))
        kept = (chances >= WORD_DROPOUT * bool(self._dropout)).astype(np.float32)

        shares = []
        for part in np.array_split(np.arange(count), parts):
            # A last batch can leave a replica idle. It takes a sentence that weighs nothing.
            rows, weight = (part, 1) if len(part) else (np.arange(1), 0)
            words, positions = self._text.batch(
                SentenceSpans(batch.starts[rows], batch.lengths[rows])
            )
            packing = words.packing
            label_ids = self._label_ids[positions[packing.places]]
            word_mask = kept[rows[packing.sentences], packing.times]
            masks = input_mask[rows], output_mask[rows], word_mask
            shares.append(TaggedBatch(words, label_ids, *masks, np.float32(weight)))
        return shares

    def loss(self, share: TaggedBatch) -> tf.Tensor:
        """Summed over the sentences, as Flair's rate and its clipping expect."""
        packing = share.words.packing
        input_mask = tf.gather(share.input_mask, packing.sentences) * share.word_mask
        dropout = input_mask, tf.gather(share.output_mask, packing.sentences)
        scores = self.network.call(share.words, dropout)
        return share.weight * self.network.summed_loss(scores, share.label_ids, packing.lengths)
