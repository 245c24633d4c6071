"""A frozen BERT, which reads each document as running text, in windows that barely overlap."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmvner.settings import Settings
from cmvner.taggers.bert.config import encoder_shapes
from cmvner.taggers.bert.saving import save_model
from cmvner.taggers.bert.sources import ModelSource, open_model
from cmvner.taggers.bilstm.embeddings import Embedding
from cmvner.taggers.tagger import Text
from cmvner.util.progress import Progress
from common import Task

WINDOW_PIECES = 256
# This share of a window, at each end, is only context for the rest.
MARGIN_SHARE = 1 / 16


class FeatureWindow(NamedTuple):
    """One window, and the words that take their vectors from it."""

    token_ids: np.ndarray
    words: slice
    offsets: np.ndarray  # of their first pieces


class FrozenBert(Embedding):
    """A word's vector is that of its first piece. It is kept in float16, for half the memory."""

    name = "BERT"

    def __init__(self, source: ModelSource) -> None:
        source.check(load_tensorflow=False)
        self._source, self.width = source, source.config.hidden_size
        self._length = min(WINDOW_PIECES, source.config.longest_window)
        self._lock = threading.Lock()

    @classmethod
    def from_settings(cls, settings: Settings, words: Text) -> list["FrozenBert"]:
        return [cls(open_model(settings.frozen_bert))] if settings.frozen_bert else []

    def embed(self, documents: Sequence[Text]) -> np.ndarray:
        return self._embed(documents, show_progress=False)

    def embed_training(self, documents: Sequence[Text]) -> np.ndarray:
        return self._embed(documents, show_progress=True)

    def _embed(self, documents: Sequence[Text], show_progress: bool) -> np.ndarray:
        with self._lock:
            reader = self._reader
        windows = list(self.windows(documents))
        found = np.empty((windows[-1].words.stop if windows else 0, self.width), np.float16)
        with Progress("embedding", len(windows), "windows", shown=show_progress) as progress:
            for number, hidden in reader.features([each.token_ids for each in windows]):
                found[windows[number].words] = hidden[windows[number].offsets]
                progress.advance()
        return found

    def windows(self, documents: Sequence[Text]) -> Iterator[FeatureWindow]:
        tokenizer, done = self._source.tokenizer, 0
        texts = [list(chain.from_iterable(document)) for document in documents]
        pieces = tokenizer.tokenize_words(chain.from_iterable(texts))
        opening, closing = (
            tokenizer.vocab[tokenizer.cls_token],
            tokenizer.vocab[tokenizer.sep_token],
        )
        room, margin = self._length - 2, int(self._length * MARGIN_SHARE)
        for words in texts:
            ids = tokenizer.convert_tokens_to_ids(
                chain.from_iterable(map(pieces.__getitem__, words))
            )
            firsts = np.cumsum([0, *(len(pieces[word]) for word in words)])[:-1]
            taken = 0
            while taken < len(words):
                start = max(0, min(firsts[taken] - margin, len(ids) - room))
                stop = start + room
                until = np.searchsorted(firsts, stop - margin if stop < len(ids) else stop)
                window = np.array([opening, *ids[start:stop], closing], np.int32)
                offsets = firsts[taken:until] - start + 1
                yield FeatureWindow(window, slice(done + taken, done + until), offsets)
                taken = int(until)
            done += len(words)

    @cached_property
    def _reader(self) -> Any:
        from cmvner.taggers.bert.classifier import FeatureReader

        return FeatureReader(self._source, self._length, self.precision)

    def digest(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        source = self._source
        vocabulary = sorted(source.tokenizer.vocab.items()), source.tokenizer.do_lower_case
        added = (token.content for token in source.tokenizer.added_tokens)
        parts = source.weights.digest(), source.config, vocabulary, *added
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def save(self, folder: Path) -> None:
        source, weights = self._source, self._reader.weights
        arrays = ((name, weights[name].numpy()) for name in encoder_shapes(source.config))
        save_model(folder, source.config, Task((), self._length), source.tokenizer, arrays)

    @classmethod
    def load(cls, folder: Path) -> "FrozenBert":
        return cls(open_model(folder))
