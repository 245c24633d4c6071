"""Text as the arrays that the network reads. Frozen embeddings are computed here, once."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cmvner.corpus.documents import starts_document
from cmvner.corpus.sentences import MAX_PASSAGE_WORDS
from cmvner.taggers.bilstm.embeddings import Embedding
from cmvner.taggers.bilstm.packing import Packing, pack
from cmvner.taggers.tagger import Text

# What occurs only once shares the unknown row, which is how that row learns.
MIN_COUNT = 2
# The tables are updated whole at each step, so they must stay small.
MOST_ENTRIES = 50_000
UNKNOWN, OUTSIDE_WORD, FIRST_ID = 0, 1, 2
CHARACTER_WINDOW = 5
LONGEST_SPELLING = 32  # Of a longer word, the two ends are read.
_MARGIN = CHARACTER_WINDOW // 2


@dataclass(frozen=True)
class Vocabulary:
    """The words and characters that have a learned vector."""

    words: list[str]
    characters: list[str]

    @classmethod
    def of(cls, sentences: Text) -> "Vocabulary":
        words = list(chain.from_iterable(sentences))
        return cls(_commonest(map(_folded, words)), _commonest("".join(words)))

    @cached_property
    def _ids(self) -> list[dict[str, int]]:
        tables = self.words, self.characters
        return [{entry: id_ for id_, entry in enumerate(table, FIRST_ID)} for table in tables]

    def encode(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Their ids [words], and their characters' with margins, [words, longest + window - 1]."""
        word_ids, character_ids = self._ids
        spellings = np.full((len(words), LONGEST_SPELLING + 2 * _MARGIN), OUTSIDE_WORD, np.int32)
        half = LONGEST_SPELLING // 2
        for row, word in zip(spellings, words, strict=True):
            ends = word[:half] + word[half:][-half:] or " "
            row[_MARGIN : _MARGIN + len(ends)] = [character_ids.get(c, UNKNOWN) for c in ends]
        return np.array([word_ids.get(_folded(w), UNKNOWN) for w in words], np.int32), spellings


def _folded(word: str) -> str:
    """The characters tell of case and digits."""
    return re.sub(r"\d", "0", word.lower())


def _commonest(entries: Iterable[str]) -> list[str]:
    counts = Counter(entries).most_common(MOST_ENTRIES)
    return [entry for entry, count in counts if count >= MIN_COUNT]


class Stretches(NamedTuple):
    """Sentences of an `EncodedText`. Each array is [sentences]."""

    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, sentences: Text, longest: int = sys.maxsize) -> "Stretches":
        """Empty sentences are left out, and longer ones are cut."""
        sizes = map(len, sentences)
        parts = [min(longest, size - cut) for size in sizes for cut in range(0, size, longest)]
        lengths = np.array(parts, np.int64)
        return cls(lengths.cumsum() - lengths, lengths)


class PackedWords(NamedTuple):
    packing: Packing
    frozen: Any  # [words, width]
    forms: Any  # [words], each one's place among the batch's distinct words
    word_ids: Any  # [forms]
    windows: Any  # [characters, window], the ids around each character of each form
    window_forms: Any  # [characters]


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
        self.sentences = Stretches.of(sentences)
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

    def batch(self, sentences: Stretches) -> tuple[PackedWords, np.ndarray]:
        """The network's input, and the position in the text of each of its words."""
        packing = pack(sentences.lengths)
        positions = sentences.starts[packing.sentences] + packing.times
        parts = [np.empty((len(positions), 0)), *self.frozen(positions)]
        frozen = np.concatenate(parts, axis=1, dtype=np.float32)

        distinct, forms = np.unique(self._forms[positions], return_inverse=True)
        spellings = self._spellings[distinct]
        owners, firsts = np.nonzero(spellings[:, _MARGIN:] != OUTSIDE_WORD)
        windows = spellings[owners[:, None], firsts[:, None] + np.arange(CHARACTER_WINDOW)]
        learned = forms, self._word_ids[distinct], windows, owners
        return PackedWords(packing, frozen, *(ids.astype(np.int32) for ids in learned)), positions


def passages_in(text: Text) -> list[Text]:
    """Its documents, with the long ones in the parts in which `predict` reads them."""
    passages: list[list[Sequence[str]]] = []
    size = 0
    for words in text:
        if not passages or starts_document(words) or size + len(words) > MAX_PASSAGE_WORDS:
            passages.append([])
            size = 0
        passages[-1].append(words)
        size += len(words)
    return list(passages)
