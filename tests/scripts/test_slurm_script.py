"""What scripts/slurm-run.sh does before any job; tests/slurm runs it on a real cluster."""

import os
import subprocess

import pytest
from support import ROOT

SLURM_RUN = str(ROOT / "scripts" / "slurm-run.sh")


@pytest.fixture
def slurm_run(tmp_path):
    """Run the script with an sbatch that only prints its arguments."""
    (tmp_path / "sbatch").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "sbatch").chmod(0o755)
    (tmp_path / "run.sh").touch()
    # As inside an allocation, where the script must still submit rather than run.
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    return lambda *arguments: subprocess.run(
        [SLURM_RUN, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
    )


def test_options_before_the_script_go_to_sbatch_and_the_rest_to_the_script(slurm_run):
    done = slurm_run("--time=5", "run.sh", "--seed", "two words")
    assert done.stdout.splitlines() == ["--time=5", SLURM_RUN, "run.sh", "--seed", "two words"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "no script to run"),
        (("absent.sh",), "absent.sh: no such script"),
        (("--time", "5", "run.sh"), "write --option=5"),
    ],
)
def test_a_mistake_is_refused_before_it_waits_in_the_queue(slurm_run, arguments, message):
    done = slurm_run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
