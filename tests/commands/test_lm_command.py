"""`ner.py lm`."""

import gzip
import json
import os
import re
import signal

import numpy as np
import pytest
from support import TRAIN

from cmvner.taggers.bilstm.lm.storage import read_folder
from cmvner.training.step import TrainingStep

TINY = ["--hidden_size", 16, "--batch_size", 8, "--sequence_length", 20, "--learning_rate", 0.03]


@pytest.fixture
def text(tmp_path):
    sentences = TRAIN.read_text(encoding="utf-8").split("\n\n")[:200]
    lines = (" ".join(row.split("\t")[0] for row in rows.splitlines()) for rows in sentences)
    (tmp_path / "text.txt").write_text("\n".join(lines), encoding="utf-8")
    return tmp_path / "text.txt"


@pytest.fixture
def lm(cli, text, tmp_path):
    def run(*more, folder="lm"):
        given = "--text", text, "--direction", "backward", "--output_dir", tmp_path / folder
        return cli("lm", *given, *TINY, *more)

    return run


@pytest.mark.slow
def test_it_learns_and_a_stopped_run_resumes_to_the_same_model(lm, text, tmp_path, monkeypatch):
    flags = "--characters", 16_000, "--layers", 2
    whole = lm(*flags, folder="whole")
    assert whole.status == 0, whole.err
    figures = [float(n) for n in re.findall(r"perplexity ([\d.]+)", whole.err + whole.out)]
    model = read_folder(tmp_path / "whole")
    counts = np.unique(list(text.read_text(encoding="utf-8")), return_counts=True)[1]
    without_context = np.exp(-np.average(np.log(counts / counts.sum()), weights=counts))
    assert len(figures) == 10 and figures[-1] < without_context < figures[0]
    assert "after 16,000 characters" in whole.out
    assert (model.direction, model.layers, model.width) == ("backward", 2, 16)

    take = TrainingStep.take

    def signalled(self, step, *more):
        if step == 37:
            os.kill(os.getpid(), signal.SIGUSR1)
        return take(self, step, *more)

    monkeypatch.setattr(TrainingStep, "take", signalled)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGUSR1)}
    stopped = lm(*flags)
    for number, handler in handlers.items():  # A stopped run ignores the signals that follow.
        signal.signal(number, handler)
    assert stopped.status == 75 and "saved after step 37" in stopped.err

    other = lm(*flags, "--seed", 2)
    assert other.status == 2 and re.search("other --seed.*another --output_dir", other.err)
    resumed = lm(*flags)
    assert "resuming after step 37" in resumed.err
    assert read_folder(tmp_path / "lm").digest() == model.digest()
    assert {f.name for f in (tmp_path / "lm").iterdir()} == {"config.json", "model.safetensors"}

    again = lm(*flags)
    assert (again.status, again.out) == (0, resumed.out) and "trained already" in again.err
    assert "holds another LM" in lm(*flags, "--seed", 2).err


def test_the_clock_ends_training(lm, tmp_path):
    outcome = lm("--minutes", 0.001, "--precision", "bfloat16")
    assert outcome.status == 0, outcome.err
    record = json.loads((tmp_path / "lm" / "config.json").read_text(encoding="utf-8"))["training"]
    assert record["seconds"] >= 0.06 and np.isfinite(record["perplexity"])


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        (b"short", [], "6 characters are too few"),
        (b"a\0b" * 1000, [], "text.txt:1: has a zero byte"),
        (gzip.compress(b"abc " * 1000)[:-9], [], "damaged gzip"),
        (b"abc " * 1000, ["--batch_size", 500], "lower --batch_size"),
        (b"abc " * 1000, ["--epochs", 1, "--minutes", 1], "not allowed with"),
        (b"abc " * 1000, ["--text", "-"], "cannot be read twice"),
        (b"abc " * 1000, ["--text", "absent.txt"], "absent.txt: no such file"),
    ],
    ids=["short", "binary", "cut", "batch", "two-bounds", "pipe", "absent"],
)
def test_bad_input_is_refused(lm, text, tmp_path, content, more, message):
    text.write_bytes(content)
    outcome = lm(*more)
    assert outcome.status == 2 and message in outcome.err
    assert not (tmp_path / "lm").exists()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_another_model_is_not_overwritten(lm, tmp_path, name):
    (tmp_path / "lm").mkdir()
    (tmp_path / "lm" / name).write_text('{"tagger": "perceptron"}')
    assert "holds another kind of model" in lm().err
