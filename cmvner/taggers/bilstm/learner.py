"""The network and its training text, as the training loop sees them."""

from typing import Any, NamedTuple

import numpy as np

from cmvner.taggers.bilstm.inputs import EncodedText, PackedWords, Stretches
from cmvner.taggers.bilstm.network import FLOAT_ROWS, ID_ROWS, WORDS_SIGNATURE, BiLstmCrf
from cmvner.training.devices import Devices
from cmvner.training.model import Model
from cmvner.training.stack import tf

WORD_DROPOUT = 0.05


class TaggedShare(NamedTuple):
    words: PackedWords
    label_ids: Any  # [sentences, steps]
    # Dropout's factors. A sentence has the same for all of its words: Flair's locked dropout.
    of_inputs: Any  # [sentences, input width]
    of_outputs: Any  # [sentences, 2 × units]
    of_words: Any  # [words, 1]
    weight: Any  # of its loss


class Learner(Model):
    share_signature = TaggedShare(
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
        self, batch: Stretches, parts: int, random: np.random.Generator
    ) -> list[TaggedShare]:
        """Dropout is drawn for the whole batch, so the number of parts changes no result."""
        count, sizes = len(batch.lengths), self.network.sizes
        of_inputs, of_outputs = (
            (random.random((count, width)) >= self._dropout) / np.float32(1 - self._dropout)
            for width in (sizes.input_width, 2 * sizes.units)
        )
        # A dropped word is not made up for by the others. Without dropout, none is dropped.
        chances = random.random((count, batch.lengths.max(), 1))
        kept = (chances >= WORD_DROPOUT * bool(self._dropout)).astype(np.float32)

        shares = []
        for part in np.array_split(np.arange(count), parts):
            # A last batch can leave a replica idle. It takes a sentence that weighs nothing.
            rows, weight = (part, 1) if len(part) else (np.arange(1), 0)
            words, positions = self._text.batch(Stretches(batch.starts[rows], batch.lengths[rows]))
            packing = words.packing
            label_ids = self._label_ids[positions[packing.places]]
            of_words = kept[rows[packing.sentences], packing.times]
            factors = of_inputs[rows], of_outputs[rows], of_words
            shares.append(TaggedShare(words, label_ids, *factors, np.float32(weight)))
        return shares

    def loss(self, share: TaggedShare) -> tf.Tensor:
        """Summed over the sentences, as Flair's rate and its clipping expect."""
        packing = share.words.packing
        of_inputs = tf.gather(share.of_inputs, packing.sentences) * share.of_words
        dropout = of_inputs, tf.gather(share.of_outputs, packing.sentences)
        scores = self.network.call(share.words, dropout)
        return share.weight * self.network.summed_loss(scores, share.label_ids, packing.lengths)
