"""No run dies after its training, or leaves files that pass for another's."""

import errno
import fcntl
import hashlib
import os
import shlex
import subprocess

import pytest
from support import REFERENCE, TEST, ner_command, tiny_run, with_flags

from cmvner.run.records import read_record
from cmvner.taggers import perceptron
from cmvner.util.files import atomic_file, atomic_folder


@pytest.fixture
def flags(small_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return "--tagger", "perceptron", "--train_data", small_corpus, "--test_data", small_corpus


def record():
    return read_record("results/results-output.json")


@pytest.mark.parametrize(
    ("more", "cure"),
    [([], "--output_file"), (["--output_file", "b"], "--ner_model_dir")],
)
def test_a_second_run_with_the_same_outputs_is_refused(cli, flags, monkeypatch, more, cure):
    train, others = perceptron.train_perceptron, []

    def train_beside_others(*arguments):
        monkeypatch.setattr(perceptron, "train_perceptron", train)
        others.append(cli(*flags, "--ner_model_dir", "model", *more))
        others.append(cli(*flags, "--output_file", "c"))
        return train(*arguments)

    monkeypatch.setattr(perceptron, "train_perceptron", train_beside_others)
    assert cli(*flags, "--ner_model_dir", "model").status == 0
    refused, unrelated = others
    assert (refused.status, unrelated.status) == (2, 0)
    assert refused.err.endswith(f"choose another {cure}\n") and "training" not in refused.err
    assert cli(*flags, "--ner_model_dir", "model", *more).status == 0


@pytest.mark.parametrize("has_locks", [True, False])
def test_two_writers_never_share_a_draft(tmp_path, monkeypatch, has_locks):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    if not has_locks:
        monkeypatch.setattr(fcntl, "flock", unsupported)
    with atomic_file(tmp_path / "file") as first, atomic_folder(tmp_path / "folder") as one:
        first.write("the first")
        (one / "first").touch()
        with atomic_file(tmp_path / "file") as second, atomic_folder(tmp_path / "folder") as two:
            second.write("the second, which is longer")
            (two / "second").touch()
        assert (tmp_path / "file").read_text() == "the second, which is longer"
    assert (tmp_path / "file").read_text() == "the first"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "first", "folder"]


def test_a_file_name_that_is_not_utf_8(flags, small_corpus, tmp_path):
    name = os.fsdecode("españa.tsv".encode("latin-1"))
    (tmp_path / name).write_bytes(small_corpus.read_bytes())
    command = ner_command(*with_flags(flags, "--train_data", name, "--output_file", name))
    assert b"espa\xf1a.tsv" in subprocess.check_output([*command, "--dry_run"])
    subprocess.run(command, check=True)
    assert read_record(f"results/results-{name}.json")["settings"]["train_data"] == name
    refused = subprocess.run([*command, "--ner_model_dir", f"{name}.model"], capture_output=True)
    assert refused.returncode == 2 and b"is not UTF-8" in refused.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_standard_output(flags, unbuffered):
    for arguments in (flags, ("convert", TEST)):
        command = f"PYTHONUNBUFFERED={unbuffered} {shlex.join(ner_command(*arguments))} >/dev/full"
        finished = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert finished.returncode == 1
        assert finished.stderr.splitlines()[-1].startswith("error: standard output could not be")
        assert "Traceback" not in finished.stderr
    assert record()["scores"]["test"]["AP"]["f1"] > 0


def test_data_from_pipes(flags, small_corpus):
    command = shlex.join(ner_command(*flags[:2]))
    piped = f"{command} --train_data <(cat {small_corpus}) --test_data <(cat {TEST})"
    subprocess.run(["bash", "-c", piped], check=True)
    assert record()["hashes"] == {
        "train_data": hashlib.sha256(small_corpus.read_bytes()).hexdigest(),
        "test_data": hashlib.sha256(TEST.read_bytes()).hexdigest(),
    }


def test_a_loaded_model_is_recorded_as_it_was_trained(cli, flags, small_corpus, tmp_path):
    def loaded(model, *more):
        outcome = cli("--use_ner_model", "--ner_model_dir", model, *flags[-2:], *more)
        assert outcome.status == 0, outcome.err
        settings = record()["settings"]
        names = "num_train_epochs", "learning_rate", "batch_size"
        return [record()["seed"], *(settings[name] for name in names)]

    assert cli(*tiny_run(small_corpus, tmp_path, "--nocontext")).status == 0
    assert loaded("model") == [1, 2, 1e-3, 8]
    assert ",2,0.001,8," in (tmp_path / "results/results-output.csv").read_text()
    assert list(record()["scores"]["test"]) == ["NC", "NCV"]

    assert cli(*flags, "--ner_model_dir", "model", "--seed", 5).status == 0
    assert loaded("model") == [5, 10, None, None]
    assert loaded(REFERENCE / "ner-model") == [None] * 4
    assert record()["settings"]["dropout"] is None
    assert cli("report", "results", "--output_dir", "report").status == 0
