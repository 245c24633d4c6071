"""Jobs on a real Slurm: tests/slurm/with-cluster.sh python -m pytest tests/slurm"""

import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT, TEST, TINY_BERT_FLAGS, TRAIN, ner_command

from cmvner.run.records import read_record
from cmvner.study.grid.gpus import with_gpus

pytestmark = pytest.mark.skipif(
    os.environ.get("CMV_NER_TEST_CLUSTER", "unset") != os.environ.get("SLURM_CONF"),
    reason="needs a cluster of its own: tests/slurm/with-cluster.sh python -m pytest tests/slurm",
)

SLURM_RUN = ROOT / "scripts" / "slurm-run.sh"
FLAGS = [
    *TINY_BERT_FLAGS,
    *("--train_data", "train.tsv", "--test_data", TEST),
    *("--max_seq_length", 32, "--batch_size", 4, "--learning_rate", 1e-3),
    *("--num_gpus", 0),  # The node's V100s are make-believe.
]
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"}
# Saves on a signal as ner.py does, the chief last, and succeeds once it has been requeued.
WORKER = """
import os, signal, sys, time
def save(*_):
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    time.sleep(1 if os.environ["SLURM_PROCID"] == "0" else 0)
    print("saved")
    sys.exit(75)
if "SLURM_RESTART_COUNT" not in os.environ:
    signal.signal(signal.SIGUSR1, save)
    signal.signal(signal.SIGTERM, save)
    print("ready")
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A folder to submit from, with no logs/ in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    sentences = TRAIN.read_text(encoding="utf-8").split("\n\n")
    Path("train.tsv").write_text("\n\n".join(sentences[:24]) + "\n\n", encoding="utf-8")
    Path("dev.tsv").write_text("\n\n".join(sentences[24:36]) + "\n\n", encoding="utf-8")
    Path("worker.py").write_text(WORKER)
    yield
    ask("scancel", f"--user={os.getuid()}")


def ask(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def submit(*command):
    return ask(*command).split()[-1]


def wrapper(*command, first_line="set -e"):
    """A user's script, which knows nothing of signals and is not even executable."""
    Path("run.sh").write_text(f"{first_line}\n{shlex.join(map(str, command))}\necho wrapper ends\n")
    return "run.sh"


def logs():
    return "\n".join(
        f"== {path}\n{path.read_text()}" for path in sorted(Path().glob("logs/[0-9]*"))
    )


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, logs()
        time.sleep(0.1)


def field(job, name):
    """The field of the job, or of each task of an array."""
    return re.findall(rf"\b{name}=(\S+)", ask("scontrol", "show", "job", job))


def outcome(job):
    wait_until(lambda: set(field(job, "JobState")) <= ENDED)
    return field(job, "JobState")


def log(job, kind):
    path = Path(f"logs/{job}.{kind}")
    return path.read_text() if path.exists() else ""


@pytest.mark.parametrize("way", [("sbatch", SLURM_RUN), (SLURM_RUN,)], ids=["sbatch", "directly"])
def test_a_job_gets_its_arguments_a_v100_and_logs(way):
    Path("show").write_text('#!/bin/sh\nprintf "<%s>" "$@"\necho to the other log >&2\n')
    Path("show").chmod(0o755)
    job = submit(*way, "show", "two words", "", "--flag", "$HOME")
    assert outcome(job) == ["COMPLETED"], logs()
    assert "gpu:v100:1" in field(job, "TresPerNode")[0]
    assert log(job, "out") == log("latest", "out") == "<two words><><--flag><$HOME>"
    assert "to the other log" in log("latest", "err")
    assert list(Path().glob("slurm-*")) == []


@pytest.mark.parametrize("own", [[], ["--gpus-per-task=3"]], ids=["by default", "per task"])
def test_a_task_gets_the_gpus_that_a_grid_asks_for(own):
    options = with_gpus(own, SLURM_RUN, 3)
    job = submit(SLURM_RUN, *options, "--ntasks=1", "printenv", "CUDA_VISIBLE_DEVICES")
    assert outcome(job) == ["COMPLETED"], logs()
    assert log(job, "out") == "0,1,2\n"


def test_a_failing_job_is_reported_as_failed():
    job = submit(SLURM_RUN, ROOT / "ner.py", *FLAGS, "--dev_data", "absent.tsv")
    assert outcome(job) == ["FAILED"]
    assert (field(job, "ExitCode"), field(job, "Restarts")) == (["2:0"], ["0"])
    assert "absent.tsv: no such file" in log(job, "err")


def test_one_failing_task_ends_the_others():
    script = 'if [ "$SLURM_PROCID" = 1 ]; then exit 3; fi; exec sleep 3000'
    assert outcome(submit(SLURM_RUN, "--ntasks=2", "sh", "-c", script)) == ["FAILED"]


def test_a_cancelled_job_saves_but_does_not_requeue():
    job = submit(SLURM_RUN, "worker.py")
    wait_until(lambda: "ready" in log(job, "out"))
    ask("scancel", job)
    assert outcome(job) == ["CANCELLED"]
    assert "saved" in log(job, "out")
    assert "CANCELLED AT" in log(job, "err")
    assert field(job, "Restarts") == ["0"]


def test_every_task_saves_before_the_job_requeues():
    job = submit(SLURM_RUN, "--ntasks=2", wrapper("python", "worker.py"))
    wait_until(lambda: log(job, "out").count("ready") == 2)
    ask("scancel", "--batch", "--signal=USR1", job)
    assert outcome(job) == ["COMPLETED"], logs()
    assert [log(job, "out").count(text) for text in ("saved", "wrapper ends")] == [2, 2]


def test_the_last_task_of_an_array_requeues_alone():
    """That task has the array's own job id, which to scontrol means every task."""
    Path("run.sh").write_text(
        'if [ "$SLURM_ARRAY_TASK_ID" = 1 ]; then exec python worker.py; fi\n'
        "echo waits; until [ -e go ]; do sleep 0.1; done\n"
    )
    job = submit(SLURM_RUN, "--array=0-1", "run.sh")
    wait_until(lambda: "waits" in logs() and "ready" in logs())
    assert field(f"{job}_1", "JobId") == [job]
    ask("scancel", "--batch", "--signal=USR1", f"{job}_1")
    assert outcome(f"{job}_1") == ["COMPLETED"], logs()
    Path("go").touch()
    assert outcome(job) == ["COMPLETED"] * 2, logs()
    assert [field(f"{job}_{task}", "Restarts") for task in (0, 1)] == [["0"], ["1"]]
    assert f"job {job}_1 requeues" in log(f"{job}_1", "err")
    assert log(f"{job}_0", "out") == "waits\n"


def test_two_tasks_train_one_model():
    flags = (*FLAGS, "--num_train_epochs", 1, "--trust_network")
    job = submit(SLURM_RUN, "--ntasks=2", ROOT / "ner.py", *flags)
    assert outcome(job) == ["COMPLETED"], logs()
    assert "over 2 replicas" in log(job, "err")
    assert str(read_record("results/results-output.json")["slurm_job_id"]) == job


def test_a_run_under_a_wrapper_requeues_before_its_time_limit_and_resumes():
    flags = (*FLAGS, "--num_train_epochs", 40, "--checkpoint_steps", 5)
    job = submit("sbatch", SLURM_RUN, wrapper(*ner_command(*flags), first_line=""))
    wait_until(lambda: any(Path().glob("checkpoints/output-*/checkpoint.npz")))
    # What --signal=B:USR1@300 sends. Slurm looks at its clocks only twice a minute.
    ask("scancel", "--batch", "--signal=USR1", job)
    assert outcome(job) == ["COMPLETED"], logs()
    assert field(job, "Restarts") == ["1"]
    assert re.search("attempt 1.*requeues.*attempt 2.*resuming", log(job, "err"), re.DOTALL)
    assert log(job, "out").count("wrapper ends") == 2  # Without set -e, it hid the status 75.
    assert Path("results/results-output.json").exists()
    assert not Path("checkpoints").exists()


def test_a_grid_larger_than_the_largest_array_runs_through_to_its_final_runs(cli):
    grid = ("grid", "--output_dir", "grid")
    values = ("--num_train_epochs", 1, 2, 3, "--seeds", 1)
    status, out, err = cli(
        *grid, *FLAGS, "--dev_data", "dev.tsv", "--nocontext", *values, "--slurm"
    )
    assert status == 0, err
    search, final = re.findall(r": job (\d+),", out)
    assert "still in the queue" in cli(*grid).err

    # A requeued task must not count as a failure, which would call off the final runs.
    wait_until(Path("grid/search/logs/single-e1-b4-lr0.001-seed1.log").exists)
    ask("scancel", "--batch", "--signal=USR1", f"{search}_0")
    assert outcome(search) == ["COMPLETED"] * 2, logs()
    assert sorted(field(search, "Restarts")) == ["0", "1"]
    assert outcome(final) == ["COMPLETED"] * 2, logs()

    status, out, _ = cli(*grid, "--status")
    assert status == 0
    assert "search: 3 finished" in out
    assert "final: 2 finished" in out
    assert cli(*grid)[:2] == (0, "")
