"""Which sequences of labels mark whole entities, and the best such path through a sentence."""

from collections.abc import Sequence

import numpy as np

from cmvner.training import crf

# Where entities begin, an IOB2 head gives B- most of the probability, and an IOB1 head far less
# than this share.
_IOB1_SHARE = 0.01


class ValidPaths:
    """The rules of IOB2, IOBES or BILOU, as far as the labels can keep them.

    A type without a B- label, as in a head whose labels have no prefixes, may begin with I-.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        prefixes = np.array([label[:2] for label in labels])
        types = np.array([label[2:] for label in labels])

        def has(*wanted: str) -> np.ndarray:
            return np.isin(prefixes, wanted)

        def type_has(*wanted: str) -> np.ndarray:
            return np.isin(types, types[has(*wanted)])

        self._begins, self._inside = has("B-", "S-", "U-"), has("I-")
        is_open, goes_on = has("B-", "I-"), has("I-", "E-", "L-")
        self._may_start = ~(goes_on & type_has("B-"))
        self._may_stop = ~(is_open & type_has("E-", "L-") & (self._inside | type_has("S-", "U-")))
        continues = np.outer(is_open, goes_on) & (types[:, None] == types)
        self._may_move = np.outer(self._may_stop, self._may_start) | continues  # [previous, label]
        self._types = types
        # Each label's id, with those of B-X and I-X exchanged.
        ids = {label: index for index, label in enumerate(labels)}
        twins = [{"B-": "I-", "I-": "B-"}.get(label[:2], "") + label[2:] for label in labels]
        self.b_for_i = np.array([ids.get(twin, index) for index, twin in enumerate(twins)])

    def restrict_moves(self, transitions: np.ndarray | float) -> np.ndarray:
        return np.where(self._may_move, np.asarray(transitions, np.float64), -np.inf)

    def restrict_ends(self, scores: np.ndarray) -> np.ndarray:
        """A sentence's `scores` [words, labels], with -inf for what cannot stand first or last."""
        scores = scores.astype(np.float64)
        scores[0, ~self._may_start] = scores[-1, ~self._may_stop] = -np.inf
        return scores

    def mend(self, paths: list[np.ndarray], probabilities: list[np.ndarray]) -> list[np.ndarray]:
        """Replace each sentence's invalid path by the likeliest valid one (Lester et al. 2020)."""
        invalid = [index for index, path in enumerate(paths) if not self._is_valid(path)]
        tiny = np.finfo(np.float32).tiny  # A label whose probability underflowed is still possible.
        scores = [self.restrict_ends(np.log(probabilities[index] + tiny)) for index in invalid]
        mended = dict(zip(invalid, crf.best_paths(scores, self.restrict_moves(0)), strict=True))
        return [mended.get(index, path) for index, path in enumerate(paths)]

    def iob1_starts(self, paths: list[np.ndarray], probabilities: np.ndarray) -> np.ndarray:
        """A mask of the words that begin an entity with I- by design, as they do in IOB1.

        Such a head has the same labels as one of IOB2, and shows itself by never considering B-.
        """
        types = [self._types[path] for path in paths]
        is_new = np.concatenate([own != np.append("", own)[:-1] for own in types])
        mass = probabilities[is_new].sum(axis=0)  # [labels]
        is_iob1 = mass[self._begins].sum() < _IOB1_SHARE * mass[self._inside].sum()
        return is_iob1 & is_new & self._inside[np.concatenate(paths)]

    def _is_valid(self, path: np.ndarray) -> bool:
        ends_hold = self._may_start[path[:1]].all() and self._may_stop[path[-1:]].all()
        return bool(ends_hold and self._may_move[path[:-1], path[1:]].all())
