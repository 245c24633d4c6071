"""Flair's tagger: embeddings side by side, a projection, one BiLSTM, a linear layer and a CRF."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cmvner.taggers.bilstm.inputs import CHARACTER_WINDOW, PackedWords
from cmvner.taggers.bilstm.lstm import packed_lstm
from cmvner.taggers.bilstm.packing import Packing
from cmvner.taggers.bilstm.shape import CHARACTER_WIDTH, NetworkShape
from cmvner.training import crf
from cmvner.training.stack import keras, tf, tf_variable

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
        """The score of each label, [sentences, steps, labels], with those of starting and stopping.

        `dropout` is a pair of factors, for the embeddings and for the BiLSTM's outputs.
        """
        packing = words.packing
        inputs = self._dense("projection", self._embed(words) * dropout[0])
        forward = self._lstm("forward", inputs, packing)
        backward = self._lstm("backward", tf.gather(inputs, packing.mirror), packing)
        outputs = tf.concat([forward, tf.gather(backward, packing.mirror)], axis=1)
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
