"""Hand a grid's runs to Slurm as job arrays."""

import os
import re
import subprocess
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from cmvner.errors import CommandError, InputError
from cmvner.experiments.grid.runs import ENTRY
from cmvner.files import atomic_file

JOBS_FILE = "slurm-jobs.txt"
DEFAULT_SCRIPT = ENTRY.parent / "scripts" / "slurm-run.sh"


@dataclass(frozen=True)
class Submitter:
    """Of an array of N tasks, task i takes every Nth run from the ith on.

    So one array holds a grid of any size, and a task that meets its time limit requeues.
    """

    folder: Path
    script: Path
    sbatch_options: Sequence[str]
    task_flags: Sequence[str]
    max_tasks: int | None

    def submit(self, stage: str, runs: int, wanted: Collection[int], after: str = "") -> str:
        """Submit the tasks that hold the wanted ones of the stage's runs; give the job's id."""
        tasks = min(runs, _largest_array(), self.max_tasks or runs)
        options = [
            f"--job-name=cmv-ner-{stage}",
            *self.sbatch_options,
            *("--parsable", "--nodes=1", "--ntasks=1"),
            f"--array={array_ranges({index % tasks for index in wanted})}",
        ]
        if after:
            options += [f"--dependency=afterok:{after}", "--kill-on-invalid-dep=yes"]
        task = [
            *(sys.executable, str(ENTRY), "grid", "--output_dir", str(self.folder)),
            *("--stage", stage, "--array_tasks", str(tasks), *self.task_flags),
        ]
        printed = _ask("sbatch", *options, str(self.script), *task)
        job = printed.strip().rpartition("\n")[2].partition(";")[0]
        jobs = [*_submitted_jobs(self.folder), job]
        with atomic_file(self.folder / JOBS_FILE) as file:
            file.writelines(f"{job}\n" for job in jobs)
        return job


def queued_jobs(folder: Path) -> list[str]:
    """The grid's arrays that still wait or run; none on a machine without Slurm."""
    submitted = _submitted_jobs(folder)
    if not submitted:
        return []
    try:
        queue = _ask("squeue", "--noheader", "--all", f"--user={os.getuid()}", "--format=%F")
    except InputError:
        return []
    return [job for job in submitted if job in queue.split()]


def array_ranges(indices: Collection[int]) -> str:
    """{0, 1, 2, 5} is 0-2,5."""
    firsts = sorted(index for index in indices if index - 1 not in indices)
    lasts = sorted(index for index in indices if index + 1 not in indices)
    pairs = zip(firsts, lasts, strict=True)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)


def _largest_array() -> int:
    config = _ask("scontrol", "show", "config")
    limits = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config)
    largest = min(map(int, limits), default=0)
    if not largest:
        raise InputError(
            "this cluster allows no job arrays; run the grid in one job, without --slurm"
        )
    return largest


def _submitted_jobs(folder: Path) -> list[str]:
    path = folder / JOBS_FILE
    return path.read_text("utf-8").split() if path.exists() else []


def _ask(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError as error:
        raise InputError(
            f"{command[0]} was not found; use --slurm on a cluster's login node"
        ) from error
    if done.returncode:
        message = "; ".join(done.stderr.strip().splitlines())
        cure = "; check the site settings of slurm-run.sh, --sbatch and --max_tasks"
        raise CommandError(f"{command[0]} failed ({message}){cure if 'sbatch' in command else ''}")
    return done.stdout
