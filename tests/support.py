"""Paths and helpers that many tests share."""

import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
REFERENCE = DATA / "reference"
TRAIN = ROOT / "examples" / "corpus" / "train.tsv"
TEST = ROOT / "examples" / "corpus" / "test.tsv"
TINY_BERT_FLAGS = [
    *("--vocab_file", REFERENCE / "tiny-bert" / "vocab.txt"),
    *("--bert_config_file", REFERENCE / "tiny-bert" / "bert_config.json"),
    *("--init_checkpoint", REFERENCE / "tiny-bert" / "bert_model.ckpt"),
]


def corpus_path(name):
    """A file of the real corpora, which cannot be shipped. Skips the test without them."""
    folder = os.environ.get("NER_CORPORA")
    if not folder:
        pytest.skip("set NER_CORPORA to the folder of real corpora to run this test")
    return Path(folder).resolve() / name


def ner_command(*arguments):
    return [sys.executable, str(ROOT / "ner.py"), *map(str, arguments)]


def run_ner(*arguments, **options):
    """Run ner.py in a process of its own. With TensorFlow that costs seconds: prefer `cli`."""
    return subprocess.run(
        ner_command(*arguments), capture_output=True, encoding="utf-8", timeout=600, **options
    )


def tiny_run(corpus, folder, *more):
    """Flags for a run of a few seconds."""
    flags = [
        *TINY_BERT_FLAGS,
        *("--train_data", corpus, "--test_data", corpus, "--max_seq_length", 32),
        *("--batch_size", 8, "--num_train_epochs", 2, "--learning_rate", "1e-3", "--seed", 1),
        *("--output_dir", folder, "--ner_model_dir", Path(folder) / "model"),
    ]
    return with_flags(flags, *more)


def with_flags(flags, *more):
    """A flag of `more` takes the place of an earlier one with a value; with None, it drops it."""
    flags, more = list(flags), list(more)
    for flag, value in pairwise(more.copy()):
        if str(flag).startswith("--") and flag in flags and not str(value).startswith("--"):
            del flags[flags.index(flag) : flags.index(flag) + 2]
        if value is None:
            del more[more.index(flag) : more.index(flag) + 2]
    return flags + more


def result_files(folder):
    """All that a run writes, but for its record, whose timings vary."""
    patterns = ("output/*", "results/*.csv", "model/*")
    files = [path for pattern in patterns for path in Path(folder).glob(pattern)]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
