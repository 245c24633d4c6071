"""Contextual string embeddings (Akbik et al. 2018), and their pooled form (Akbik et al. 2019)."""

import threading
from collections import ChainMap
from collections.abc import Iterator, MutableMapping, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from cmvner.settings import Settings
from cmvner.taggers.bilstm.embeddings import Embedding
from cmvner.taggers.bilstm.lm import CharacterLM, composed
from cmvner.taggers.bilstm.lm.storage import read_folder, read_lm, save_lm
from cmvner.taggers.tagger import Text
from cmvner.util.files import read_json, write_json
from cmvner.util.progress import Progress

SENTENCES_AT_ONCE = 1024
POOL_BY = {"min": np.minimum, "max": np.maximum, "mean": np.add}
# For each word as it is written, its vectors pooled (for a mean, summed), and their number.
Memory = MutableMapping[str, tuple[np.ndarray, int]]


class ContextualStrings(Embedding):
    """A word's vector is the LM's output once it has read the word and the space beyond it.

    Each sentence is read alone. The training text's vectors are kept in float16.
    """

    name = "character LM"

    def __init__(self, lm: CharacterLM) -> None:
        self.lm, self.width = lm, lm.width
        self._lock = threading.Lock()

    @classmethod
    def from_settings(cls, settings: Settings, words: Text) -> list["ContextualStrings"]:
        return [] if settings.pooling else [cls(read_lm(path, words)) for path in settings.char_lm]

    def embed(self, documents: Sequence[Text]) -> np.ndarray:
        return self._embed(documents, training=False)

    def embed_training(self, documents: Sequence[Text]) -> np.ndarray:
        return self._embed(documents, training=True)

    def _embed(self, documents: Sequence[Text], training: bool) -> np.ndarray:
        documents = [[list(map(composed, words)) for words in document] for document in documents]
        lengths, done = [len(words) for document in documents for words in document], 0
        found = np.empty((sum(lengths), self.width), np.float16 if training else np.float32)
        with Progress("embedding", len(lengths), "sentences", shown=training) as progress:
            for vectors in self._by_sentence(documents, training):
                found[done : done + len(vectors)] = vectors
                done += len(vectors)
                progress.advance()
        return found

    def _by_sentence(self, documents: Sequence[Text], training: bool) -> Iterator[np.ndarray]:
        with self._lock:
            reader = self._reader
        sentences = chain.from_iterable(documents)
        while some := list(islice(sentences, SENTENCES_AT_ONCE)):
            texts, places, start = [], [], 0
            for words in some:
                text, own = self._as_characters(words)
                texts.append(text)
                places.append(start + own)
                start += len(text)
            vectors = reader.outputs(texts, np.concatenate(places))
            yield from np.split(vectors, np.cumsum([len(words) for words in some[:-1]], dtype=int))

    def _as_characters(self, words: Sequence[str]) -> tuple[str, np.ndarray]:
        """The text as the LM reads it, and the place there of the space beyond each word."""
        way = 1 if self.lm.direction == "forward" else -1
        ends = np.cumsum([len(word) + 1 for word in words[::way]], dtype=int)[::way]
        return f"{self.lm.delimiter}{' '.join(words)[::way]} ", len(self.lm.delimiter) + ends - 1

    @cached_property
    def _reader(self) -> Any:
        from cmvner.taggers.bilstm.lm.network import OutputReader

        return OutputReader(self.lm, self.precision)

    def digest(self) -> str:
        return self.lm.digest()

    def save(self, folder: Path) -> None:
        save_lm(self.lm, folder)

    @classmethod
    def load(cls, folder: Path) -> "ContextualStrings":
        return cls(read_folder(folder))


class PooledStrings(ContextualStrings):
    """Beside a word's own vector stands the pool of all that it has had, up to this sentence's end.

    The training text fills the memory from empty, as in one of Flair's epochs. Any other document
    starts from that memory, and what it adds is forgotten at its end.
    """

    name = "pooled character LM"

    def __init__(self, lm: CharacterLM, pooling: str, memory: Memory | None = None) -> None:
        super().__init__(lm)
        self.width, self._pooling, self._memory = 2 * lm.width, pooling, memory or {}

    @classmethod
    def from_settings(cls, settings: Settings, words: Text) -> list[ContextualStrings]:
        if not settings.pooling:
            return []
        return [cls(read_lm(path, words), settings.pooling) for path in settings.char_lm]

    def _by_sentence(self, documents: Sequence[Text], training: bool) -> Iterator[np.ndarray]:
        own_vectors, pool = super()._by_sentence(documents, training), POOL_BY[self._pooling]
        for document in documents:
            memory = self._memory if training else ChainMap({}, self._memory)
            for words, own in zip(document, own_vectors, strict=False):
                for word, vector in zip(words, own, strict=True):
                    pooled, count = memory.get(word, (vector, 0))
                    memory[word] = pool(pooled, vector) if count else vector.copy(), count + 1
                both = np.hstack([own, own])
                for word, row in zip(words, both, strict=True):
                    pooled, count = memory[word]
                    row[self.lm.width :] = pooled / count if self._pooling == "mean" else pooled
                yield both

    def save(self, folder: Path) -> None:
        super().save(folder)
        counts = {word: count for word, (_, count) in self._memory.items()}
        write_json(folder / "memory.json", {"pooling": self._pooling, "counts": counts})
        np.save(folder / "memory.npy", np.array([pooled for pooled, _ in self._memory.values()]))

    @classmethod
    def load(cls, folder: Path) -> "PooledStrings":
        stated, pools = read_json(folder / "memory.json"), np.load(folder / "memory.npy")
        counted = zip(stated["counts"].items(), pools, strict=True)
        memory = {word: (pooled, count) for (word, count), pooled in counted}
        return cls(read_folder(folder), stated["pooling"], memory)
