"""Text as the arrays that the network reads. Frozen embeddings are computed here, once."""

import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cmvner.corpus.documents import starts_document
from cmvner.corpus.sentences import MAX_PASSAGE_WORDS
from cmvner.taggers.bilstm.embeddings import Embedding
from cmvner.taggers.bilstm.vocab import CHARACTER_WINDOW, PADDING, WORD_MARGIN, Vocabulary
from cmvner.taggers.tagger import Text


class SentenceSpans(NamedTuple):
    """Where sentences lie among the words of an `EncodedText`. Each array is [sentences]."""

    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, sentences: Text, longest: int = sys.maxsize) -> "SentenceSpans":
        """Empty sentences are left out, and longer ones are cut."""
        sizes = map(len, sentences)
        parts = [min(longest, size - cut) for size in sizes for cut in range(0, size, longest)]
        lengths = np.array(parts, np.int64)
        return cls(lengths.cumsum() - lengths, lengths)


class Packing(NamedTuple):
    """A batch of sentences without padding: all first words, then all second words, and so on.

    The longest sentence comes first at each step, so those that go on are a prefix of those before.
    """

    bounds: Any  # [steps + 1], where the words of each step begin
    sentences: Any  # [words], the number of each word's sentence
    times: Any  # [words], each word's position in its sentence
    reverse: Any  # [words], the permutation that reverses every sentence
    places: Any  # [sentences, steps], each word's index in the batch, and 0 past a sentence's end
    lengths: Any  # [sentences]


def pack(lengths: np.ndarray) -> Packing:
    """No sentence may be empty."""
    order = np.argsort(-lengths, kind="stable")
    present = np.arange(lengths.max())[:, None] < lengths[order]  # [steps, sentences]
    times, ranks = np.nonzero(present)
    sentences = order[ranks]
    places = np.zeros(present.T.shape, np.int32)
    places[sentences, times] = np.arange(len(times))
    reverse = places[sentences, lengths[sentences] - 1 - times]
    bounds = np.append(0, present.sum(axis=1).cumsum())
    arrays = bounds, sentences, times, reverse, places, lengths
    return Packing(*(array.astype(np.int32) for array in arrays))


class PackedWords(NamedTuple):
    """The network's input. Learned features are computed once for each form, or distinct word."""

    packing: Packing
    frozen: Any  # [words, width], the frozen embeddings side by side
    forms: Any  # [words], the number of each word's form
    word_ids: Any  # [forms]
    windows: Any  # [characters, window], the ids around each character of each form
    window_forms: Any  # [characters], the form that each window belongs to


class EncodedText:
    """The words of some documents, end to end. `sentences` leaves out the empty ones."""

    def __init__(
        self,
        documents: Sequence[Text],
        vocabulary: Vocabulary,
        embeddings: Sequence[Embedding],
        training: bool = False,
    ) -> None:
        sentences = list(chain.from_iterable(documents))
        self.sentences = SentenceSpans.of(sentences)
        numbers: dict[str, int] = {}
        words = chain.from_iterable(sentences)
        self._forms = np.fromiter((numbers.setdefault(w, len(numbers)) for w in words), np.int32)
        self._word_ids, self._spellings = vocabulary.encode(list(numbers))

        self._embeddings, self._vectors = embeddings, []
        for embedding in embeddings:
            embed = embedding.embed_training if training else embedding.embed
            self._vectors.append(embed(documents if embedding.contextual else [[list(numbers)]]))

    def frozen(self, positions: np.ndarray) -> list[np.ndarray]:
        """Each embedding's vectors for the words at these positions."""
        return [
            vectors[positions if embedding.contextual else self._forms[positions]]
            for embedding, vectors in zip(self._embeddings, self._vectors, strict=True)
        ]

    def batch(self, sentences: SentenceSpans) -> tuple[PackedWords, np.ndarray]:
        """The network's input, and the position in the text of each of its words."""
        packing = pack(sentences.lengths)
        positions = sentences.starts[packing.sentences] + packing.times
        parts = [np.empty((len(positions), 0)), *self.frozen(positions)]
        frozen = np.concatenate(parts, axis=1, dtype=np.float32)

        distinct, forms = np.unique(self._forms[positions], return_inverse=True)
        spellings = self._spellings[distinct]
        owners, firsts = np.nonzero(spellings[:, WORD_MARGIN:] != PADDING)
        windows = spellings[owners[:, None], firsts[:, None] + np.arange(CHARACTER_WINDOW)]
        learned = forms, self._word_ids[distinct], windows, owners
        return PackedWords(packing, frozen, *(ids.astype(np.int32) for ids in learned)), positions


def passages_in(text: Text) -> list[Text]:
    """Split a text into its documents, and the long ones into parts, as `predict` does."""
    passages: list[list[Sequence[str]]] = []
    size = 0
    for words in text:
        if not passages or starts_document(words) or size + len(words) > MAX_PASSAGE_WORDS:
            passages.append([])
            size = 0
        passages[-1].append(words)
        size += len(words)
    return list(passages)
