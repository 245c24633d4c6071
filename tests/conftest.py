import os
import shutil
import sys
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings
from support import REFERENCE, TRAIN

import common
import ner
from cmvner.taggers.bert.config import EncoderConfig, encoder_shapes, head_shapes
from cmvner.taggers.bert.saving import save_model
from cmvner.taggers.bert.sources import open_model
from common import Task

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports its use to Microsoft.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

CHROMIUM_NAMES = ["chromium", "chromium-browser", "google-chrome"]
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run on a GPU, and fail without one")


def pytest_configure(config):
    if not config.option.gpu:  # Some tests expect to find none.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return
    from cmvner.training.devices import one_device

    if not one_device().on_gpu:
        raise pytest.UsageError(
            "--gpu: TensorFlow sees no GPU; run this on a node that has one, and if it fails there "
            f"too, run: {sys.executable} ner.py doctor"
        )


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run ner.py's command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = ner.main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def tiny_bert():
    return open_model(REFERENCE / "tiny-bert")


@pytest.fixture(scope="session")
def reference_tagger():
    return ner.load(REFERENCE / "ner-model", votes=0)


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    """The example's first 41 sentences, for runs that only need to train on something."""
    path = tmp_path_factory.mktemp("corpus") / "small.tsv"
    sentences = TRAIN.read_text(encoding="utf-8").split("\n\n")[:41]
    path.write_text("\n\n".join(sentences) + "\n\n", encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def tiny_roberta(tmp_path_factory):
    """A folder with RoBERTa's real tokenizer, and random weights."""
    tokenizer = common.load_tokenizer("FacebookAI/roberta-base")
    config = EncoderConfig(len(tokenizer.vocab), 16, 1, 2, 32, 66, 1, model_type="roberta")
    task, random = Task(("O", "B-X"), 64), np.random.default_rng(0)
    arrays = {
        name: random.normal(name.endswith("Norm.weight"), 0.1, shape).astype(np.float32)
        for name, shape in (encoder_shapes(config) | head_shapes(config, 2, crf=False)).items()
    }
    folder = tmp_path_factory.mktemp("roberta") / "model"
    save_model(folder, config, task, tokenizer, arrays.items())
    return folder


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="install the test extra")
    path = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
    if not path:
        pytest.skip("put Chromium on PATH to test the page")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=path, args=OFFLINE_FLAGS)
        yield chromium
        chromium.close()
