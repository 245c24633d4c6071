"""CRFsuite's averaged perceptron, from examples to a `Chain`."""

import ctypes
import random
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import pycrfsuite

from cmvner.perceptron.chain import Chain

# CRFsuite shuffles with C's rand(), whose one state belongs to the whole process.
_C_RANDOM_LOCK = threading.Lock()


class Learner:
    """Collects sentences, then learns from them.

    CRFsuite sees features and labels only as numbers: it cuts a string at a NUL, and its weights
    come back as text in which a line break or an arrow would be misread.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._feature_ids: dict[str, str] = defaultdict(map(str, count()).__next__)
        self._trainer = pycrfsuite.Trainer("ap", verbose=False)

    def add(self, features: Iterable[Sequence[str]], tags: Sequence[str]) -> None:
        self._trainer.append(
            [[self._feature_ids[feature] for feature in own] for own in features],
            [str(self._labels.index(tag)) for tag in tags],
        )

    def learn(self, epochs: int, seed: int) -> Chain:
        self._trainer.set_params(
            {"max_iterations": epochs, "epsilon": 0, "feature.possible_transitions": True}
        )
        with tempfile.TemporaryDirectory() as folder:
            model = str(Path(folder) / "model.crfsuite")
            with _C_RANDOM_LOCK:
                # Not the seed itself, since srand takes 0 for 1.
                ctypes.CDLL(None).srand(random.Random(seed).getrandbits(31))
                self._trainer.train(model)
            return self._read_chain(model)

    def _read_chain(self, model: str) -> Chain:
        with pycrfsuite.Tagger().open(model) as tagger:
            dump = tagger.info()
        size = len(self._labels)
        transitions = np.zeros((size, size), np.float32)
        for (previous, label), weight in dump.transitions.items():
            transitions[int(previous), int(label)] = weight
        # The dump leaves out the features that no mistake ever touched, which is most of them.
        names = list(self._feature_ids)
        rows: dict[str, int] = {}
        weights = np.zeros((len(dump.attributes), size), np.float32)
        for (feature_id, label), weight in dump.state_features.items():
            weights[rows.setdefault(names[int(feature_id)], len(rows)), int(label)] = weight
        return Chain(self._labels, rows, weights[: len(rows)], transitions)
