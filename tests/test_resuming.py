"""However a run is stopped, the same command ends with the files of an unbroken one."""

import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from support import TEST, ner_command, result_files, tiny_run

import ner
from cmvner.neural.checkpoints import Checkpoint
from cmvner.neural.weights import GoogleCheckpoint
from cmvner.signals import STOP_SIGNALS, StopSignals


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
    header = Checkpoint(folder / "checkpoints").header()
    return header.step if header else 0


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
            assert f"stopped by {name} and saved" in process.stderr.read()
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
