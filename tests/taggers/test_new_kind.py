"""In a copy of the sources, a new kind of tagger is one folder and its line in the table."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from support import ROOT, TEST, TRAIN

DATA = "--tagger", "toy", "--train_data", TRAIN, "--test_data", TEST


@pytest.fixture(scope="module")
def entry(tmp_path_factory):
    copy = tmp_path_factory.mktemp("sources")
    taggers = shutil.copytree(ROOT / "cmvner", copy / "cmvner") / "taggers"
    for name in ("ner.py", "common.py"):
        shutil.copy(ROOT / name, copy)
    (taggers / "toy").mkdir()
    shutil.copy(Path(__file__).with_name("toy_kind.py"), taggers / "toy" / "__init__.py")
    table = (taggers / "kinds.py").read_text().replace("import bert,", "import toy, bert,")
    (taggers / "kinds.py").write_text(table.replace("= {\n", '= {\n    "toy": toy.ToyKind(),\n'))
    return [sys.executable, copy / "ner.py"]


@pytest.fixture
def run(entry, tmp_path):
    def call(*arguments, **options):
        command = [*entry, *map(str, arguments)]
        finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    return call


def test_it_trains_saves_predicts_and_serves(run, entry, tmp_path):
    assert "labels: B-LOC" in run(*DATA, "--dry_run")
    scores = run(*DATA, "--ner_model_dir", "model")
    assert float(scores.split()[-1]) > 50
    assert run(*DATA, "--ner_model_dir", "model") == scores  # Its own folder may be replaced.
    assert run("--use_ner_model", "--ner_model_dir", "model", "--test_data", TEST) == scores
    assert "Lagos\tB-LOC" in run("predict", "--ner_model_dir", "model", input="He left Lagos.")

    command = [*entry, "serve", "--ner_model_dir", tmp_path / "model", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            [url] = re.findall(r"http://127\.0\.0\.1:\d+", server.stderr.readline())
            with build_opener(ProxyHandler({})).open(f"{url}/?text=Lagos") as answer:
                assert b"B-LOC" in answer.read()
        finally:
            server.kill()


def test_it_runs_in_a_grid_and_gets_its_report(run, small_corpus):
    values = "--dev_data", small_corpus, "--num_train_epochs", 1, "--seeds", 1
    assert len(run("grid", "--output_dir", "grid", *DATA, *values, "--dry_run").splitlines()) == 1
    assert "toy, MEM: epochs 1 (mean" in run("grid", "--output_dir", "grid", *DATA, *values)
    assert "Memory" in run("report", "grid", "--output_dir", "report")
