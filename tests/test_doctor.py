import errno
import fcntl

import pytest
from support import DATA, TINY_BERT_FLAGS

from cmvner import doctor
from cmvner.study.paces import Work, read_paces
from cmvner.training.stack import tf


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_trials(monkeypatch):
    monkeypatch.setattr(doctor, "check_training", lambda *_: ())


def failures(outcome):
    assert outcome.status == 1
    lines = outcome.out.splitlines()
    return [line + lines[i + 1] for i, line in enumerate(lines) if line.startswith("FAILED")]


@pytest.mark.slow
def test_a_sound_machine_without_a_gpu(cli, tmp_path):
    status, out, _ = cli("doctor")
    assert status == 0, out
    assert f"tensorflow {tf.__version__}" in out
    assert "only the CPU is checked" in out
    assert out.count("ok      CPU, float") == 4
    assert not list(tmp_path.iterdir())


def test_a_way_that_fails_or_disagrees_gets_its_cure(cli, monkeypatch):
    def train_and_predict(model, task, devices, precision, xla):
        if xla and precision == "float16":
            raise tf.errors.InternalError(None, None, "ptxas exited with non-zero error code")
        return doctor.Outcome([1.0, 0.5], doctor.np.full(3, 0.5 + 0.01 * (precision == "float16")))

    monkeypatch.setattr(doctor, "_train_and_predict", train_and_predict)
    disagreement, error = failures(cli("doctor"))
    assert "float16, no XLA" in disagreement and "give --precision float32" in disagreement
    assert "ptxas exited" in error and "add --no-xla" in error


def test_a_folder_without_locks(cli, no_trials, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    [failure] = failures(cli("doctor"))
    assert "cannot be locked" in failure and "choose another --output_dir" in failure


def test_locks_that_other_nodes_cannot_see(monkeypatch, tmp_path):
    mounts = f"/dev/a / ext4 rw 0 0\nserver:/fs {tmp_path.resolve()} lustre rw,localflock 0 0\n"
    monkeypatch.setattr(doctor, "_of_process", lambda name: mounts)
    assert "mounted localflock" in doctor.check_locks(tmp_path / "runs").detail
    assert doctor.check_locks(tmp_path.parent).cure is None


def test_a_gpu_that_slurm_gave_and_tensorflow_cannot_see(cli, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    [failure] = failures(cli("doctor"))
    assert "although Slurm allocated some" in failure and "constraints-v100.txt" in failure


@pytest.mark.parametrize(
    ("release", "capability", "fails"),
    [("13.0", (7, 0), True), ("12.9", (7, 0), False), ("13.0", (8, 0), False)],
)
def test_a_ptxas_that_is_too_new_for_the_gpu(tmp_path, monkeypatch, release, capability, fails):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ptxas").write_text(f"#!/bin/sh\necho 'tools, release {release}, V{release}'")
    (tmp_path / "bin/ptxas").chmod(0o755)
    monkeypatch.setenv("XLA_FLAGS", f"--xla_gpu_cuda_data_dir={tmp_path}")
    monkeypatch.setattr(doctor, "_gpus", lambda: [{"compute_capability": capability}])
    finding = doctor.check_ptxas()
    assert f"of CUDA {release}" in finding.detail
    assert bool(finding.cure) == fails


@pytest.mark.slow
def test_a_models_pace_is_kept_beside_earlier_ones(cli, no_trials, small_corpus, monkeypatch):
    monkeypatch.setattr(doctor, "SECONDS", 0)
    flags = "doctor", *TINY_BERT_FLAGS, "--max_seq_length", 32, "--batch_size", 4
    assert "s a step of 4 windows" in cli(*flags).out
    assert cli(*flags, "--nocontext", "--train_data", small_corpus).status == 0
    context, single = read_paces("doctor.json")
    assert context.work == Work("tiny-bert", 32, False, False, "float32", 0)
    assert single.work.nocontext
    assert min(single.seconds_a_step, single.seconds_a_predicted_window) > 0
    assert single.peak_memory_bytes > 1e8


def test_paces_1():
    [stored] = read_paces(DATA / "formats" / "doctor-1.json")
    assert (stored.work.model, stored.batch_size) == ("bert_uncased_L-2_H-128_A-2", 8)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--bert_model", "./absent"], "no such folder"),
        (TINY_BERT_FLAGS[:2], "no model to start from"),
        (["--output_dir", "/proc/absent"], "choose another --output_dir"),
    ],
)
def test_bad_flags_come_before_any_check(cli, flags, message):
    status, out, err = cli("doctor", *flags)
    assert (status, out) == (2, "")
    assert message in err
