"""However a run is stopped, the same command ends with the files of an unbroken one."""

import os
import random
import shutil
import signal
import subprocess
import time
from dataclasses import replace

import pytest
from support import TEST, ner_command, result_files, tiny_run

import ner
from cmvner.run.records import read_record
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.weights import GoogleCheckpoint
from cmvner.training.checkpoints import Checkpoint
from cmvner.training.history import History
from cmvner.training.step import TrainingStep
from cmvner.util.signals import STOP_SIGNALS, StopSignals


@pytest.fixture(scope="module")
def flags(small_corpus):
    def in_folder(folder, *more):
        checkpoints = "--checkpoint_dir", folder / "checkpoints", "--checkpoint_steps", 7
        long_enough = "--batch_size", 2, "--num_train_epochs", 8, "--log_steps", 1
        return tiny_run(small_corpus, folder, *checkpoints, *long_enough, *more)

    return in_folder


@pytest.fixture(scope="module")
def unbroken(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert ner.main(list(map(str, flags(folder)))) == 0
    return folder


def saved_step(folder):
    return Checkpoint(folder / "checkpoints").step()


def start(arguments):
    return subprocess.Popen(
        ner_command(*arguments),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell makes its background jobs, which these tests may be, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_for_step(process, step):
    assert any(line.startswith(f"training: {step}/") for line in process.stderr)


def assert_resumes_to(expected, cli, arguments, folder):
    step = saved_step(folder)
    assert 0 < step < saved_step(expected)
    outcome = cli(*arguments)
    assert outcome.status == 0, outcome.err
    assert f"resuming after step {step} " in outcome.err
    assert result_files(folder) == result_files(expected)
    assert history_in(folder) == history_in(expected)


def history_in(folder):
    return read_record(folder / "results/results-output.json")["history"]


@pytest.mark.slow
def test_each_epochs_scores_survive_a_stop_and_change_no_weight(
    flags, unbroken, cli, small_corpus, tmp_path, monkeypatch
):
    arguments, take = (
        flags(tmp_path, "--dev_data", small_corpus, "--dev_each_epoch"),
        TrainingStep.take,
    )
    steps = len(history_in(unbroken)["loss"])

    def stop_after_two_epochs(step, number, *more):
        return take(step, number, *more)[0], number == steps // 4

    with monkeypatch.context() as patch:
        patch.setattr(TrainingStep, "take", stop_after_two_epochs)
        stopped = cli(*arguments)
    assert stopped.status == 75
    assert "epoch 1: development F1: CMV" in stopped.err and "epoch 2" not in stopped.err
    assert cli(*arguments).status == 0

    record = read_record(tmp_path / "results/results-output.json")
    losses, scores = record["history"].values()
    assert losses == history_in(unbroken)["loss"] and losses[-1][1] < losses[0][1]
    assert [(s["epoch"], s["step"]) for s in scores] == [(n, n * steps // 8) for n in range(1, 9)]
    assert scores[-1]["f1"] == {method: s["f1"] for method, s in record["scores"]["dev"].items()}
    differing = dict(result_files(unbroken).items() - result_files(tmp_path).items())
    assert list(differing) == ["model/README.md"]  # It has the development scores too.


def test_a_long_history_is_thinned_to_means():
    history = History()
    history.losses = [(step, float(step)) for step in range(1, 2501)]
    points = history.as_dict()["loss"]
    assert (len(points), points[0], points[-1]) == (834, [3, 2.0], [2500, 2500.0])


@pytest.mark.slow
def test_signals_save_and_those_of_slurm_ask_for_a_requeue(flags, unbroken, cli, tmp_path):
    for number, name, status in [
        (signal.SIGTERM, "SIGTERM", 75),
        (signal.SIGUSR1, "SIGUSR1", 75),
        (signal.SIGINT, "Ctrl-C", 130),
    ]:
        before = saved_step(tmp_path)
        with start(flags(tmp_path, "--checkpoint_steps", 10_000)) as process:
            wait_for_step(process, before + 3)
            process.send_signal(number)
            said = process.stderr.read()
        assert f"\n{name}: saving after this step" in f"\n{said}"
        assert f"\nstopped by {name} and saved" in said
        assert process.returncode == status
        assert saved_step(tmp_path) >= before + 3
    assert_resumes_to(unbroken, cli, flags(tmp_path), tmp_path)


def test_a_second_ctrl_c_does_not_wait_for_the_save():
    signals, before = StopSignals(), signal.signal(signal.SIGINT, signal.default_int_handler)
    signals.install()
    try:
        with pytest.raises(KeyboardInterrupt), signals.deferred():
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)
    finally:
        signals.uninstall()
        signal.signal(signal.SIGINT, before)
    assert signals.received()
    assert signal.getsignal(signal.SIGTERM) != signal.SIG_IGN


def test_a_signal_while_loading_is_no_damaged_model(flags, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(GoogleCheckpoint, "_read", lambda *_: signal.raise_signal(signal.SIGUSR1))
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    outcome = cli(*flags(tmp_path))
    for number, handler in handlers.items():  # A stopped run leaves them ignored.
        signal.signal(number, handler)
    assert outcome.status == 75
    assert "stopped by SIGUSR1" in outcome.err


@pytest.mark.slow
def test_kills_at_random_moments_and_during_a_save(flags, unbroken, cli, tmp_path):
    chance = random.Random(0)
    for _ in range(2):
        with start(flags(tmp_path)) as process:
            wait_for_step(process, saved_step(tmp_path) + chance.randint(8, 30))
            time.sleep(chance.uniform(0, 0.05))
            process.kill()

    # A pipe in the draft's place holds the next save up halfway through.
    draft = tmp_path / "checkpoints" / ".checkpoint.npz.partial"
    draft.unlink(missing_ok=True)
    os.mkfifo(draft)
    with start(flags(tmp_path)) as process, draft.open("rb") as pipe:
        half = pipe.read(100_000)
        process.kill()
        process.wait()
    draft.unlink()
    draft.write_bytes(half)

    assert_resumes_to(unbroken, cli, flags(tmp_path), tmp_path)
    assert not draft.exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
@pytest.mark.slow
def test_a_full_disk(flags, unbroken, cli, tmp_path, monkeypatch):
    save = Checkpoint.save

    def save_and_fill_the_disk(checkpoint, *arguments):
        save(checkpoint, *arguments)
        checkpoint.path.with_name(".checkpoint.npz.partial").symlink_to("/dev/full")

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_fill_the_disk)
        outcome = cli(*flags(tmp_path))
    assert outcome.status == 1
    assert "checkpoint.npz: could not be written (No space left on device)" in outcome.err

    # Without --seed, the checkpoint's own seed is taken up.
    arguments = flags(tmp_path)
    at = arguments.index("--seed")
    assert_resumes_to(unbroken, cli, arguments[:at] + arguments[at + 2 :], tmp_path)


@pytest.mark.slow
def test_slow_steps_are_saved_by_the_clock(flags, cli, tmp_path, monkeypatch):
    saved = []
    monkeypatch.setattr(Checkpoint, "save", lambda _, header, state: saved.append(header.step))
    short = "--num_train_epochs", 1, "--batch_size", 8, "--checkpoint_steps", 4
    assert cli(*flags(tmp_path, *short)).status == 0
    assert saved == [4, 6]
    saved.clear()
    assert cli(*flags(tmp_path, *short, "--checkpoint_minutes", 1e-9)).status == 0
    assert saved == [1, 2, 3, 4, 5, 6]


def test_one_run_trains_in_a_folder_and_any_may_read_a_finished_one(flags, unbroken, cli, tmp_path):
    with Checkpoint(tmp_path / "checkpoints").claimed():
        outcome = cli(*flags(tmp_path))
        assert outcome.status == 2
        assert "another run is training there" in outcome.err
        assert saved_step(tmp_path) == 0
        assert "a run is training in" in cli(*flags(tmp_path, "--dry_run")).out

        shutil.copy(unbroken / "checkpoints/checkpoint.npz", tmp_path / "checkpoints")
        assert cli(*flags(tmp_path)).status == 0
    assert result_files(tmp_path) == result_files(unbroken)
    assert "a run is training in" not in cli(*flags(tmp_path, "--dry_run")).out


def test_a_dry_run_says_how_far_training_has_come(flags, unbroken, cli, tmp_path):
    assert "none yet" in cli(*flags(tmp_path, "--dry_run")).out
    assert not list(tmp_path.iterdir())
    assert "only prediction is left" in cli(*flags(unbroken, "--dry_run")).out

    finished = Checkpoint(unbroken / "checkpoints").header()
    quarter = replace(finished, step=finished.step // 4, seconds=1500)
    Checkpoint(tmp_path / "checkpoints").save(quarter, {})
    expected = f"step {quarter.step} of {finished.step} after 0:25:00; about 1:15:00 of training"
    assert expected in cli(*flags(tmp_path, "--dry_run")).out


@pytest.fixture
def predicting(flags, unbroken, cli, monkeypatch):
    """Run from the finished checkpoint, with a mishap before the batch of that number."""
    compute = TokenClassifier._compute
    handlers = {number: signal.getsignal(number) for number in (*STOP_SIGNALS, signal.SIGINT)}

    def run(folder, *more, mishaps=None):
        computed = []

        def counted(classifier, batch):
            (mishaps or {}).get(len(computed), bool)()
            computed.append(batch)
            return compute(classifier, batch)

        monkeypatch.setattr(TokenClassifier, "_compute", counted)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        shutil.copytree(unbroken / "checkpoints", folder / "checkpoints", dirs_exist_ok=True)
        outcome = cli(*flags(folder, "--test_data", TEST, "--confidences", *more))
        return outcome, len(computed)

    monkeypatch.setattr("cmvner.taggers.bert.classifier.CPU_BATCH_PIECES", 256)
    yield run
    for number, handler in handlers.items():  # A stopped run leaves them ignored.
        signal.signal(number, handler)


def test_prediction_resumes_without_repeating_a_batch(predicting, tmp_path):
    whole, stopped = tmp_path / "whole", tmp_path / "stopped"
    _, batches = predicting(whole)

    outcome, _ = predicting(stopped, mishaps={2: lambda: signal.raise_signal(signal.SIGUSR1)})
    assert outcome.status == 75
    outcome, _ = predicting(stopped, mishaps={3: lambda: signal.raise_signal(signal.SIGINT)})
    assert outcome.status == 130
    assert "stopped by Ctrl-C; run the same command" in outcome.err
    # A crash, like a kill, saves nothing more: the timed saves are all that is left.
    with pytest.raises(ZeroDivisionError):
        predicting(stopped, "--checkpoint_minutes", 1e-9, mishaps={1: lambda: 1 / 0})

    outcome, computed = predicting(stopped)
    assert "resuming prediction; batches saved: 6," in outcome.err
    assert computed == batches - 6 > 0
    assert result_files(stopped) == result_files(whole)
    assert not list((stopped / "checkpoints").glob("*logits*"))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--learning_rate", "2e-3"], "other --learning_rate (0.001, now 0.002)"),
        (["--seed", 2], "other --seed (1, now 2)"),
        (["--documentwise"], "other --documentwise"),
        (["--train_data", TEST], "other training data"),
    ],
)
def test_another_runs_checkpoint_is_refused(flags, unbroken, cli, more, message):
    before = (unbroken / "checkpoints/checkpoint.npz").read_bytes()
    outcome = cli(*flags(unbroken, *more))
    assert outcome.status == 2
    assert message in outcome.err
    assert (unbroken / "checkpoints/checkpoint.npz").read_bytes() == before


def test_a_damaged_checkpoint_is_refused(flags, unbroken, cli, tmp_path):
    path = shutil.copytree(unbroken / "checkpoints", tmp_path / "checkpoints") / "checkpoint.npz"
    content = bytearray(path.read_bytes())
    content[20_000] ^= 1
    path.write_bytes(content)
    outcome = cli(*flags(tmp_path))
    assert outcome.status == 2
    assert "checkpoint.npz: damaged" in outcome.err
