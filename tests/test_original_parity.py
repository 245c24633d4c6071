"""The original's answers, exactly. tests/data/README.md says how they were made."""

import csv
import hashlib
import json

import numpy as np
import pytest
from support import REFERENCE, TEST, TINY_BERT_FLAGS, TRAIN, corpus_path

import common
from cmvner.settings import Settings
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.training.schedule import Examples, Schedule
from cmvner.training.step import TrainingStep
from common import Task

pytestmark = pytest.mark.numerical

LABELS = (REFERENCE / "ner-model" / "labels.txt").read_text().split()
TAG_MAP = {label: index for index, label in enumerate(LABELS)}
MODES = {
    "context": {},
    "documentwise": {"documentwise": True},
    "single": {"nocontext": True},
    "position32": {"seq_start": 31},
}
WINDOWS = np.load(REFERENCE / "windows.npz")
TRAINING = np.load(REFERENCE / "training.npz")


def reference_examples(mode):
    return Examples(
        WINDOWS[f"{mode}/token_ids"].astype(np.int32),
        WINDOWS[f"{mode}/label_ids"].astype(np.int32),
        WINDOWS[f"{mode}/weights"].astype(np.float32),
    )


def largest_gap(classifier, examples, expected):
    """Between our probabilities and the original's, wherever the loss looks."""
    gaps = {}
    for index, _, ours in classifier.predict(examples.token_ids[: len(expected)]):
        counted = np.flatnonzero(examples.weights[index])
        gaps[index] = np.abs(ours[counted] - expected[index][counted]).max()
    assert len(gaps) == len(expected)
    return max(gaps.values())


@pytest.mark.parametrize(
    ("name", "flag", "files"),
    [
        ("context", "--sentence_in_context", 7),
        ("documentwise", "--documentwise", 4),
        ("single", "--no_context", 1),
    ],
)
def test_files_and_csv_rows(cli, tmp_path, name, flag, files):
    outcome = cli(
        *TINY_BERT_FLAGS,
        *("--train_data", TRAIN, "--test_data", TEST, "--output_dir", tmp_path),
        *("--learning_rate", "3e-3", "--batch_size", 16, "--max_seq_length", 64),
        *("--use_ner_model", "--ner_model_dir", REFERENCE / "ner-model"),
        *("--output_file", name, flag),
    )
    assert outcome.status == 0, outcome.err

    expected = {path.name: path.read_bytes() for path in REFERENCE.glob(f"output/{name}-*")}
    assert len(expected) == files
    written = {path.name: path.read_bytes() for path in tmp_path.glob("output/*")}
    valid = {"context": "CMVV", "documentwise": "D-CMVV", "single": "NCV"}[name]
    del written[f"{name}-{valid}.tsv"]
    assert written == expected

    def rows(folder):
        return list(csv.reader((folder / f"results/results-{name}.csv").read_text().splitlines()))

    theirs = rows(REFERENCE)
    for row in theirs:
        row[2], row[7], row[8] = str(TINY_BERT_FLAGS[3]), str(TRAIN), str(TEST)
    for row, position in zip(theirs[4:], ["1", "32", "64"], strict=False):
        row[9] = position
    assert rows(tmp_path) == theirs


@pytest.mark.parametrize("mode", MODES)
def test_windows(mode, reference_tagger):
    tokenizer = common.load_tokenizer(REFERENCE / "tiny-bert" / "vocab.txt")
    data = common.process_sentences(*common.read_conll(TEST), tokenizer, 64, **MODES[mode])
    token_ids, segment_ids = common.encode(data.combined_tokens, tokenizer, 64)
    ours = Examples(token_ids, *common.label_encode(data.combined_labels, TAG_MAP, 64))

    for array, expected in zip(ours, reference_examples(mode), strict=True):
        np.testing.assert_array_equal(array, expected)
    assert not segment_ids.any()
    expected = WINDOWS[f"{mode}/probabilities_first16"]
    assert largest_gap(reference_tagger.classifier, ours, expected) < 1e-5


def test_label_order(tiny_bert):
    data = common.process_sentences(*common.read_conll(TRAIN), tiny_bert.tokenizer, 64)
    assert common.get_labels(data.labels) == LABELS


@pytest.mark.parametrize(
    "case",
    json.loads((REFERENCE / "window-digests.json").read_text()),
    ids=lambda case: f"{case['file']}-{case['mode']}",
)
@pytest.mark.slow
def test_windows_of_real_corpora(case):
    words, tags = common.read_conll(corpus_path(case["file"]))
    tokenizer = common.load_tokenizer("google-bert/bert-base-multilingual-cased")
    length = case["max_seq_length"]
    data = common.process_sentences(words, tags, tokenizer, length, **MODES[case["mode"]])
    token_ids, _ = common.encode(data.combined_tokens, tokenizer, length)

    assert (len(token_ids), sum(data.lengths)) == (case["windows"], case["pieces"])
    assert hashlib.sha256(token_ids.astype("<i4").tobytes()).hexdigest() == case["sha256"]


@pytest.mark.parametrize(
    "path",
    [{"xla": False}, {"xla": True}, pytest.param({"as_on_gpu": True}, marks=pytest.mark.slow)],
    ids=["graph", "xla", "gpu"],
)
@pytest.mark.parametrize("mode", ["context", "single"])
def test_forty_training_steps(mode, path, tiny_bert):
    classifier = TokenClassifier(
        tiny_bert, Task(tuple(LABELS), 64), settings=Settings(dropout=0, **path)
    )
    classifier.weights["classifier.weight"].assign(TRAINING["head_kernel"])
    examples = Examples(*(array[:78] for array in reference_examples(mode)))
    assert largest_gap(classifier, examples, TRAINING[f"{mode}/probabilities_before"]) < 1e-5

    schedule, step = Schedule([range(78)] * 2, 4, 1e-3, 0.1), TrainingStep(classifier, seed=0)
    losses = []
    for number, start in enumerate([*range(0, 78, 4)] * 2, 1):
        batch = Examples(*(array[start : start + 4] for array in examples))
        losses.append(step.take(number, schedule.rate(number), step.prepare(number, batch))[0])

    def assert_close(ours, name):
        np.testing.assert_allclose(ours, TRAINING[f"{mode}/{name}"], atol=1e-5, rtol=0)

    weights = dict(classifier.arrays())
    assert_close(losses, "losses")
    assert_close(weights["classifier.weight"], "head_kernel_after")
    assert_close(weights["embeddings.LayerNorm.weight"], "embedding_norm_gamma_after")
    assert largest_gap(classifier, examples, TRAINING[f"{mode}/probabilities_after"]) < 1e-5


def test_each_stack_trains_with_its_own_adamw(tiny_bert):
    from cmvner.training.stack import STACK, keras

    step = TrainingStep(TokenClassifier(tiny_bert, Task(tuple(LABELS), 64)), seed=0)
    if STACK == "addons":
        import tensorflow_addons

        assert type(step.optimizer.optimizer) is tensorflow_addons.optimizers.AdamW
    else:
        assert isinstance(step.optimizer.optimizer, keras.optimizers.AdamW)
