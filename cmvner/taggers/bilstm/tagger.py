"""Tagging with a BiLSTM-CRF."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cmvner.settings import Settings
from cmvner.taggers.bilstm.config import BiLstmConfig, save_bilstm
from cmvner.taggers.bilstm.inputs import EncodedText, SentenceSpans, passages_in
from cmvner.taggers.bilstm.model import WORDS_SIGNATURE, BiLstmCrf
from cmvner.taggers.tagger import (
    Prediction,
    Predictions,
    Provenance,
    Tagger,
    Text,
    require_sentences,
)
from cmvner.training.stack import tf
from cmvner.util.files import StrPath
from cmvner.util.progress import report_progress

# So many words let the recurrent products run at full speed, and still fit in the cache.
BATCH_WORDS = 2048


class BiLstmTagger(Tagger):
    methods = ("BiLSTM",)

    def __init__(
        self, config: BiLstmConfig, arrays: Mapping[str, np.ndarray], digests: Sequence[str] = ()
    ) -> None:
        self._digests = digests  # of the files that its embeddings were made from
        self.config, self.labels = config, config.bioes.tags
        self.network = BiLstmCrf(config.shape, arrays)
        self._scores = tf.function(
            lambda words: self.network.call(words), [WORDS_SIGNATURE], autograph=False
        )
        self._lock = threading.Lock()  # It keeps tracing to one thread.
        # Copies of this tagger share the dictionary, which holds the last corpus that was scored.
        self._evaluated: dict[str, Any] = {}

    def save(self, folder: StrPath) -> None:
        arrays = {name: weight.numpy() for name, weight in self.network.named.items()}
        save_bilstm(folder, self.config, arrays, self.trained_with)

    def tag_document(self, sentences: Text, method: str | None = None) -> Predictions:
        return self.tag_documents([sentences], method)[0]

    def tag_documents(
        self, documents: Iterable[Text], method: str | None = None
    ) -> list[Predictions]:
        self.choose_method(method)
        documents = list(documents)
        for sentences in documents:
            require_sentences(sentences)
        return self._tag(documents, self._encode(documents))

    def evaluate(self, words: Text, settings: Settings) -> list[tuple[str, Predictions]]:
        """The development corpus is embedded once, and not again after each epoch."""
        if self._evaluated.get("words") != words:
            self._evaluated.update(words=words, text=self._encode([words]))
        return [(self.methods[0], self._tag([words], self._evaluated["text"])[0])]

    def provenance(self) -> Provenance:
        return Provenance({}, {f"embedding_{n}": each for n, each in enumerate(self._digests)})

    def _encode(self, documents: Sequence[Text]) -> EncodedText:
        passages = [passage for document in documents for passage in passages_in(document)]
        return EncodedText(passages, self.config.vocabulary, self.config.embeddings)

    def _tag(self, documents: Sequence[Text], text: EncodedText) -> list[Predictions]:
        starts, lengths = text.sentences
        scores: dict[int, np.ndarray] = {}
        for members in _batches(lengths):
            words, _ = text.batch(SentenceSpans(starts[members], lengths[members]))
            with self._lock:
                report_progress()
                padded = self._scores(words).numpy()
            scores |= {n: rows[: lengths[n]] for n, rows in zip(members, padded, strict=True)}
        transitions = self.network.named["crf.transitions"].numpy()
        chains = [scores[number] for number in range(len(lengths))]
        tagged: Iterator[list[Prediction]] = iter(self.config.bioes.decode(chains, transitions))
        return [[next(tagged) if words else [] for words in document] for document in documents]


def _batches(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Batch the sentences by length, so that few steps are spent on a batch's longest ones."""
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        members, waiting = np.split(waiting, [max(1, BATCH_WORDS // lengths[waiting[0]])])
        yield members
