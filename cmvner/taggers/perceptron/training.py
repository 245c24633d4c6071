"""Training the averaged perceptron, which CRFsuite does."""

import ctypes
import random
import tempfile
import threading
from array import array
from collections import defaultdict
from itertools import compress, count, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pycrfsuite

from cmvner.corpus.tags import spans_of, tags_of
from cmvner.errors import CommandError, InputError
from cmvner.taggers.perceptron.features import group_of, sentence_features
from cmvner.taggers.perceptron.lexicons import Lexicons
from cmvner.taggers.perceptron.tagger import PerceptronTagger
from cmvner.taggers.tagger import Text

DEFAULT_EPOCHS = 10
# One perceptron's F1 can move by a point with the order of the sentences, and more epochs do not
# settle it. The mean of several is steadier.
RUNS = 3
# The lead of a typical word's best label over its second, once scores are log probabilities.
# It was chosen by the likelihood of the Spanish and Dutch development data of CoNLL-2002.
MEDIAN_LOG_ODDS = 5.5
SAMPLE_SENTENCES = 500
# CRFsuite shuffles with C's rand(), whose one state belongs to the whole process.
_C_RANDOM_LOCK = threading.Lock()


def train_perceptron(
    words: Text, tags: Text, lexicons: Lexicons, epochs: int, seed: int
) -> PerceptronTagger:
    """The mean of several perceptrons, each with its own order of sentences and set of features."""
    if epochs < 1:
        raise InputError(f"the perceptron cannot train for {epochs} epochs; give at least 1")
    sentences = [sentence for sentence in words if sentence]
    if not sentences:
        raise InputError("the training data has no words; check --train_data")
    # The tagger allows valid IOB2 alone, so a stray I- must be learned as the B- that it means.
    golds = [tags_of(spans_of(gold), len(gold)) for gold in tags if gold]
    labels = sorted({"O"}.union(*golds), reverse=True)

    feature_ids: dict[str, int] = defaultdict(count().__next__)
    numbered = [
        [array("i", map(feature_ids.__getitem__, of_word)) for of_word in features]
        for features in (sentence_features(sentence, lexicons) for sentence in sentences)
    ]
    label_ids = [[str(labels.index(tag)) for tag in gold] for gold in golds]
    groups, runs = list(map(group_of, feature_ids)), _groups_left_out(lexicons)

    weights = np.zeros((len(feature_ids), len(labels)), np.float32)
    transitions = np.zeros((len(labels), len(labels)), np.float32)
    seeds = random.Random(seed)
    for left_out, alike in groupby(runs):
        is_kept = [group not in left_out for group in groups]
        trainer = _trainer(numbered, label_ids, is_kept, epochs)
        for _ in alike:
            dump = _run_crfsuite(trainer, seeds.getrandbits(31))
            for table, learned in ((weights, dump.state_features), (transitions, dump.transitions)):
                for (row, label), weight in learned.items():
                    table[int(row), int(label)] += weight / len(runs)

    # Most features never took part in a mistake, and have no weight to keep.
    is_used = np.any(weights, axis=1)
    used = compress(feature_ids, is_used)
    tagger = PerceptronTagger(labels, used, weights[is_used], transitions, lexicons)
    tagger.temperature = _temperature(tagger, sentences)
    return tagger


def _groups_left_out(lexicons: Lexicons) -> list[set[str]]:
    """For each run. Beside all the features, one kind of cluster goes with words or with spelling.

    Strong features keep a perceptron from learning the others, which it needs for unknown words
    (Sutton et al. 2006). Without clusters, the subsets are too weak to help.
    """
    kinds = dict.fromkeys(clusters.kind for clusters in lexicons.clusters)
    subsets = [{other, *kinds} - {kind} for kind in kinds for other in ("spelling", "words")]
    return [set(), *subsets] if subsets else [set()] * RUNS


def _trainer(
    sentences: "list[list[array[int]]]", labels: Text, is_kept: list[bool], epochs: int
) -> pycrfsuite.Trainer:
    settings = {"max_iterations": epochs, "epsilon": 0, "feature.possible_transitions": True}
    trainer = pycrfsuite.Trainer("ap", settings, verbose=False)
    # CRFsuite sees features and labels only as numbers: it cuts a string at a NUL, and its weights
    # come back as text in which a line break or an arrow would be misread.
    for sentence, gold in zip(sentences, labels, strict=True):
        trainer.append([[str(row) for row in rows if is_kept[row]] for rows in sentence], gold)
    return trainer


def _run_crfsuite(trainer: pycrfsuite.Trainer, seed: int) -> Any:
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


def _temperature(tagger: PerceptronTagger, sentences: Text) -> float:
    """The divisor that turns the tagger's scores into log probabilities.

    A perceptron's scores have no scale of their own. They grow with the data, the epochs and the
    number of features, and undivided they give nearly every mistake a probability of 1.
    """
    if len(tagger.labels) == 1:
        return 1.0
    sample = sentences[:: max(1, len(sentences) // SAMPLE_SENTENCES)]
    scores = np.concatenate([tagger.word_scores(words) for words in sample])
    second, best = np.sort(scores, axis=1)[:, -2:].T
    return float(np.median(best - second)) / MEDIAN_LOG_ODDS or 1.0
