"""CRFsuite's averaged perceptron, from examples to a `Chain`."""

import ctypes
import random
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, count
from pathlib import Path
from typing import Any

import numpy as np
import pycrfsuite

from cmvner.errors import CommandError
from cmvner.taggers.perceptron.chain import Chain
from cmvner.taggers.tagger import Text

# One perceptron's F1 can move by a point with the order of the sentences, and more epochs do not
# settle it. The mean of several is steadier.
RUNS = 3
# CRFsuite shuffles with C's rand(), whose one state belongs to the whole process.
_C_RANDOM_LOCK = threading.Lock()


def learn(features: Iterable[Iterable[Sequence[str]]], tags: Text, epochs: int, seed: int) -> Chain:
    """The mean of several perceptrons, each of which sees the sentences in its own order."""
    labels = sorted({"O"}.union(*tags), reverse=True)
    settings = {"max_iterations": epochs, "epsilon": 0, "feature.possible_transitions": True}
    trainer = pycrfsuite.Trainer("ap", settings, verbose=False)
    # CRFsuite sees features and labels only as numbers: it cuts a string at a NUL, and its weights
    # come back as text in which a line break or an arrow would be misread.
    feature_ids: dict[str, str] = defaultdict(map(str, count()).__next__)
    for sentence, gold in zip(features, tags, strict=True):
        numbered = [[feature_ids[feature] for feature in of_word] for of_word in sentence]
        trainer.append(numbered, [str(labels.index(tag)) for tag in gold])

    weights = np.zeros((len(feature_ids), len(labels)), np.float32)
    transitions = np.zeros((len(labels), len(labels)), np.float32)
    seeds = random.Random(seed)
    for _ in range(RUNS):
        dump = _run(trainer, seeds.getrandbits(31))
        for table, learned in ((weights, dump.state_features), (transitions, dump.transitions)):
            for (row, label), weight in learned.items():
                table[int(row), int(label)] += weight / RUNS
    # Most features never took part in a mistake, and have no weight to keep.
    is_used = np.any(weights, axis=1)
    rows = {feature: row for row, feature in enumerate(compress(feature_ids, is_used))}
    return Chain(labels, rows, weights[is_used], transitions)


def _run(trainer: pycrfsuite.Trainer, seed: int) -> Any:
    try:
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / "model.crfsuite"
            with _C_RANDOM_LOCK:
                ctypes.CDLL(None).srand(seed)
                trainer.train(str(model))
            _require_whole(model)
            with pycrfsuite.Tagger().open(str(model)) as tagger:
                return tagger.info()
    except (OSError, RuntimeError) as error:
        raise CommandError(
            f"CRFsuite could not write its temporary files ({error}); "
            "free some disk space, or set TMPDIR to another folder"
        ) from error


def _require_whole(model: Path) -> None:
    """CRFsuite ignores a failed write, and would then crash on reading its own file."""
    with model.open("rb") as file:
        stated_size = int.from_bytes(file.read(8)[4:], "little")
    if not 0 < stated_size == model.stat().st_size:
        raise OSError("the model was cut short")
