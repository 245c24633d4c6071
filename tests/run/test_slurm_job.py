"""Under Slurm, no run loses its training, and none that has finished is done again."""

import errno
import os
import signal
import stat
from pathlib import Path

import pytest
from support import TEST, result_files, tiny_run, with_flags

import ner
from cmvner.run.records import read_record
from cmvner.training import checkpoints
from cmvner.training.step import TrainingStep
from cmvner.util.signals import STOP_SIGNALS


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.slow
def test_a_stopped_job_resumes_and_then_clears_its_checkpoint(cli, small_corpus, monkeypatch):
    def at_the_limit(step, number, *more, take=TrainingStep.take):
        if number == 3:
            os.kill(os.getpid(), signal.SIGUSR1)
        return take(step, number, *more)

    flags = with_flags(tiny_run(small_corpus, "run"), "--seed", None)
    with monkeypatch.context() as patch:
        patch.setattr(TrainingStep, "take", at_the_limit)
        assert cli(*flags).status == 75
    [folder] = Path("run/checkpoints").iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    with monkeypatch.context() as login_node:
        login_node.delenv("SLURM_JOB_ID")
        retested = with_flags(flags, "--test_data", TEST, "--confidences")
        assert "step 3 of" in cli(*retested, "--dry_run").out
    for other in (["--learning_rate", 0.1], ["--train_data", TEST]):
        assert "none yet" in cli(*with_flags(flags, *other), "--dry_run").out

    monkeypatch.setenv("SLURM_JOB_ID", "8")  # It is submitted again.
    assert "resuming after step 3 " in cli(*flags).err
    assert not Path("run/checkpoints").exists()

    monkeypatch.delenv("SLURM_JOB_ID")
    seed = read_record("run/results/results-output.json")["seed"]
    assert "checkpoint" not in cli(*tiny_run(small_corpus, "unbroken", "--seed", seed)).err
    assert result_files("run") == result_files("unbroken")


def test_a_checkpoint_that_nobody_asked_for_cannot_end_a_run(cli, small_corpus, monkeypatch):
    def fill_the_disk(*_, **__):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(checkpoints.np.lib.format, "write_array", fill_the_disk)
    outcome = cli(*tiny_run(small_corpus, ".", "--checkpoint_steps", 4, "--nocontext"))
    assert outcome.status == 0 and "Disk quota exceeded" in outcome.err


def test_an_empty_checkpoint_dir_asks_for_none(cli, small_corpus):
    assert (
        "checkpoint:" not in cli(*tiny_run(small_corpus, ".", "--dry_run", "--checkpoint_dir=")).out
    )


def test_a_requeued_script_passes_over_its_finished_runs(cli, small_corpus, monkeypatch):
    data = {"train_data": small_corpus, "test_data": small_corpus, "ner_model_dir": "model"}
    flags = ["--tagger=perceptron", *(f"--{flag}={value}" for flag, value in data.items())]
    first = cli(*flags)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    again = cli(*flags)
    assert (again.status, again.out) == (0, first.out) and "training the" not in again.err

    assert "training the" in cli(*flags, "--output_file", "other").err
    assert "training the" in cli(*flags).err  # The other run has taken its model's place.
    assert ner.train(tagger="perceptron", output_dir=".", **data).tagger
    monkeypatch.setenv("SLURM_JOB_ID", "8")
    assert "training the" in cli(*flags).err
