"""Frozen embeddings: each gives every word a vector that training does not change."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cmvner.settings import Settings
from cmvner.taggers.tagger import Text


class Embedding(ABC):
    """Making one needs no TensorFlow, so that a run can check all of its files first.

    A new subclass also goes into `EMBEDDINGS` in the BiLSTM's `config.py`.
    """

    name: str  # in a saved config.json, and in messages
    width: int
    contextual = True  # If not, each distinct word is embedded and kept only once.
    precision = "float32"  # --precision, for one that can use it. It is set before the first call.

    @classmethod
    def from_settings(cls, settings: Settings, words: Text) -> Sequence["Embedding"]:
        """The embeddings of this class that the flags ask for. Bad files are refused here."""
        return []

    @abstractmethod
    def embed(self, documents: Sequence[Text]) -> np.ndarray:
        """A vector for each word, in order: [words, width]. No document affects another.

        A document or a sentence may be empty, and several threads may call at once.
        """

    def embed_training(self, documents: Sequence[Text]) -> np.ndarray:
        """As `embed`, for the whole training text. It is called once, before any `embed`."""
        return self.embed(documents)

    @abstractmethod
    def digest(self) -> str:
        """A hash of its source files, by which a checkpoint tells its own run from another."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `load` needs into an empty folder, inside the draft of a model."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> "Embedding":
        """The caller has checked the folder's files against their checksums."""
