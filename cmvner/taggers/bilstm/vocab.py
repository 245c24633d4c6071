"""The ids of words, characters and labels, and the way back from label scores to IOB2 tags."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from cmvner.corpus.tags import spans_of
from cmvner.taggers.tagger import Prediction, Predictions, Text
from cmvner.taggers.valid_paths import ValidPaths
from cmvner.training import crf

# What occurs only once shares the unknown row, which is how that row learns.
MIN_COUNT = 2
# The tables are updated whole at each step, so they must stay small.
MAX_ENTRIES = 50_000
UNKNOWN, PADDING, FIRST_ID = 0, 1, 2
CHARACTER_WINDOW = 5
MAX_WORD_LENGTH = 32  # A longer word is spelled by its first and its last characters.
WORD_MARGIN = CHARACTER_WINDOW // 2


@dataclass(frozen=True)
class Vocabulary:
    """The words and characters that have a learned vector."""

    words: list[str]
    characters: list[str]

    @classmethod
    def of(cls, sentences: Text) -> "Vocabulary":
        words = list(chain.from_iterable(sentences))
        return cls(_commonest(map(_normalized, words)), _commonest("".join(words)))

    @cached_property
    def _ids(self) -> list[dict[str, int]]:
        tables = self.words, self.characters
        return [{entry: id_ for id_, entry in enumerate(table, FIRST_ID)} for table in tables]

    def encode(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The word ids [words], and the padded character ids [words, max length + window - 1]."""
        word_ids, character_ids = self._ids
        spellings = np.full((len(words), MAX_WORD_LENGTH + 2 * WORD_MARGIN), PADDING, np.int32)
        half = MAX_WORD_LENGTH // 2
        for row, word in zip(spellings, words, strict=True):
            ends = word[:half] + word[half:][-half:] or " "
            row[WORD_MARGIN : WORD_MARGIN + len(ends)] = [
                character_ids.get(c, UNKNOWN) for c in ends
            ]
        return np.array([word_ids.get(_normalized(w), UNKNOWN) for w in words], np.int32), spellings


def _normalized(word: str) -> str:
    """Case and digits are left to the character features, so that rare forms share a row."""
    return re.sub(r"\d", "0", word.lower())


def _commonest(entries: Iterable[str]) -> list[str]:
    counts = Counter(entries).most_common(MAX_ENTRIES)
    return [entry for entry, count in counts if count >= MIN_COUNT]


class Bioes:
    """The network learns BIOES `labels`, and the tagger answers in IOB2 `tags`."""

    def __init__(self, types: Sequence[str]) -> None:
        self.types = list(types)
        self.labels = ["O", *(f"{prefix}-{kind}" for kind in types for prefix in "SBEI")]
        self.tags = ["O", *(f"{prefix}-{kind}" for kind in types for prefix in "BI")]
        self._ids = {label: index for index, label in enumerate(self.labels)}
        self._tag_ids = (np.arange(len(self.labels)) + 1) // 2  # S and B are B; E and I are I.
        self._valid = ValidPaths(self.labels)

    def encode(self, tags: Sequence[str]) -> list[int]:
        labels = ["O"] * len(tags)
        for kind, start, stop in spans_of(tags):
            prefixes = "S" if stop == start + 1 else "B" + "I" * (stop - start - 2) + "E"
            labels[start:stop] = [f"{prefix}-{kind}" for prefix in prefixes]
        return [self._ids[label] for label in labels]

    def decode(self, scores: Sequence[np.ndarray], transitions: np.ndarray) -> Predictions:
        """The best valid path through each sentence's `scores` [words, labels].

        A word's confidence is its IOB2 tag's probability over the valid paths.
        """
        chains = list(map(self._valid.restrict_ends, scores))
        moves = self._valid.restrict_moves(transitions)
        paths, marginals = crf.best_paths(chains, moves), crf.all_marginals(chains, moves)
        return list(map(self._predictions, paths, marginals))

    def _predictions(self, path: np.ndarray, marginals: np.ndarray) -> list[Prediction]:
        tag_ids = self._tag_ids[path]
        confidences = marginals.sum(axis=1, where=self._tag_ids == tag_ids[:, None])
        tags = [self.tags[index] for index in tag_ids.tolist()]
        return [Prediction(t, c, {t: 1}) for t, c in zip(tags, confidences.tolist(), strict=True)]
