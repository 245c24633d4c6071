"""Static word vectors, with fastText's subwords for the words that they lack."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cmvner.errors import import_extra
from cmvner.settings import Settings
from cmvner.taggers.bilstm.embeddings import Embedding
from cmvner.taggers.tagger import Text
from cmvner.taggers.vector_files import FORMS, distinct_rows, read_vector_file, report_coverage
from cmvner.util.files import read_json, require_file, sha256_of


class WordVectors(Embedding):
    """`buckets` are the vectors of fastText's hashed n-grams, whose lengths span `ngrams`."""

    name, contextual = "word vectors", False

    def __init__(
        self,
        rows: dict[str, int],
        vectors: np.ndarray,
        buckets: np.ndarray,
        ngrams: Sequence[int],
        digest: str,
    ) -> None:
        self._rows, self._vectors, self._digest = rows, vectors, digest
        self._buckets, self._ngrams, self.width = buckets, ngrams, vectors.shape[1]
        if len(buckets):
            self._hashes = import_extra("gensim.models.fasttext", "vectors").ft_ngram_hashes

    @classmethod
    def from_settings(cls, settings: Settings, words: Text) -> list["WordVectors"]:
        found = list(map(cls.read, settings.word_vectors))
        for path, vectors in zip(settings.word_vectors, found, strict=True):
            report_coverage(path, words, vectors.covers)
        return found

    @classmethod
    def read(cls, path: str) -> "WordVectors":
        require_file(path, "--word_vectors")
        words, vectors, buckets, ngrams, _ = read_vector_file(path, f"--word_vectors takes {FORMS}")
        rows, distinct = distinct_rows(vectors)
        return cls(dict(zip(words, rows, strict=True)), distinct, buckets, ngrams, sha256_of(path))

    def covers(self, word: str) -> bool:
        return self._row(word) is not None

    def embed(self, documents: Sequence[Text]) -> np.ndarray:
        words = [word for document in documents for sentence in document for word in sentence]
        found = np.zeros((len(words), self.width), np.float32)
        for index, word in enumerate(words):
            if (row := self._row(word)) is not None:
                found[index] = self._vectors[row]
            elif len(self._buckets):
                encodable = word.encode(errors="replace").decode()
                if hashes := self._hashes(encodable, *self._ngrams, len(self._buckets)):
                    found[index] = self._buckets[hashes].mean(axis=0)
        return found

    def _row(self, word: str) -> int | None:
        """In Flair's order: as written, in lower case, and then with its digits as # and as 0."""
        if word in self._rows:
            return self._rows[word]
        lower = word.lower()
        forms = lower, re.sub(r"\d", "#", lower), re.sub(r"\d", "0", lower)
        return next((self._rows[form] for form in forms if form in self._rows), None)

    def digest(self) -> str:
        return self._digest

    def save(self, folder: Path) -> None:
        stated = {"ngrams": self._ngrams, "digest": self._digest, "rows": self._rows}
        (folder / "words.json").write_bytes(json.dumps(stated).encode())
        np.save(folder / "vectors.npy", self._vectors)
        np.save(folder / "buckets.npy", self._buckets)

    @classmethod
    def load(cls, folder: Path) -> "WordVectors":
        """The tables can take gigabytes, and stay on disk until a row is needed."""
        tables = {name: np.load(folder / f"{name}.npy", "r") for name in ("vectors", "buckets")}
        return cls(**read_json(folder / "words.json"), **tables)
