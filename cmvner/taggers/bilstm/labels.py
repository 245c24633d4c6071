"""The network's BIOES labels, and from its scores back to valid IOB2."""

from collections.abc import Sequence

import numpy as np

from cmvner.corpus.tags import spans_of
from cmvner.taggers.tagger import Prediction, Predictions
from cmvner.training import crf


class Bioes:
    def __init__(self, types: Sequence[str]) -> None:
        self.types = list(types)
        self.labels = ["O", *(f"{prefix}-{kind}" for kind in types for prefix in "SBEI")]
        self.tags = ["O", *(f"{prefix}-{kind}" for kind in types for prefix in "BI")]
        self._ids = {label: index for index, label in enumerate(self.labels)}
        self._tag_ids = (np.arange(len(self.labels)) + 1) // 2  # S and B are B; E and I are I.

        prefixes = np.array([label[0] for label in self.labels])
        kinds = np.array([label[2:] for label in self.labels])
        self._may_start = ~np.isin(prefixes, ["I", "E"])
        self._may_stop = ~np.isin(prefixes, ["B", "I"])
        inside = np.outer(~self._may_stop, ~self._may_start) & (kinds[:, None] == kinds)
        self._may_move = np.outer(self._may_stop, self._may_start) | inside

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
        chains = [chain.astype(np.float64) for chain in scores]
        for chain in chains:
            chain[0, ~self._may_start] = chain[-1, ~self._may_stop] = -np.inf
        moves = np.where(self._may_move, transitions, -np.inf)
        paths, marginals = crf.best_paths(chains, moves), crf.all_marginals(chains, moves)
        return list(map(self._predictions, paths, marginals))

    def _predictions(self, path: np.ndarray, marginals: np.ndarray) -> list[Prediction]:
        tag_ids = self._tag_ids[path]
        confidences = marginals.sum(axis=1, where=self._tag_ids == tag_ids[:, None])
        tags = [self.tags[index] for index in tag_ids.tolist()]
        return [Prediction(t, c, {t: 1}) for t, c in zip(tags, confidences.tolist(), strict=True)]
