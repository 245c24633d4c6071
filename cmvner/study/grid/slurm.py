"""Hand a grid's runs to Slurm as job arrays."""

import os
import re
import shlex
import subprocess
import sys
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cmvner.errors import CommandError, InputError
from cmvner.study.grid.gpus import require_precision, with_gpus
from cmvner.study.grid.plan import Grid
from cmvner.study.grid.runs import ENTRY
from cmvner.util.console import notice, warn
from cmvner.util.files import atomic_file, require_file

JOBS_FILE = "slurm-jobs.txt"
DEFAULT_SCRIPT = ENTRY.parent / "scripts" / "slurm-run.sh"
DEFAULT_MAX_ARRAY_SIZE = 1001
# In the reasons for which Slurm refuses one job too many, whichever association or QOS forbids it.
_SUBMIT_LIMIT = re.compile("(Max|Grp)SubmitJob")


class Array(NamedTuple):
    """Of an array of N tasks, task i takes every Nth run from the ith on.

    So one array holds a grid of any size, and a task that meets its time limit requeues.
    """

    stage: str
    tasks: int
    wanted: Collection[int]  # which of the stage's runs are due

    @property
    def indices(self) -> set[int]:
        return {index % self.tasks for index in self.wanted}

    def within(self, tasks: int) -> "Array":
        return self._replace(tasks=min(self.tasks, tasks))


@dataclass(frozen=True)
class Submitter:
    folder: Path
    script: Path
    sbatch_options: Sequence[str]
    task_flags: Sequence[str]
    max_tasks: int
    max_submit_jobs: int

    def fit(self, arrays: Sequence[Array], dry_run: bool) -> list[Array]:
        """Shrink the arrays until the cluster takes them all at once."""
        try:
            config = _ask("scontrol", "show", "config")
        except CommandError:
            if not dry_run:
                raise
            limit = self.max_submit_jobs or None
            notice(
                f"Slurm does not answer here, so this assumes arrays of up to "
                f"{DEFAULT_MAX_ARRAY_SIZE} tasks, an empty queue, and "
                f"{f'a limit of {limit}' if limit else 'no limit on'} submitted jobs"
            )
            return _shared_out(self._capped(arrays, DEFAULT_MAX_ARRAY_SIZE), limit)
        largest = _largest_array(config)
        arrays = self._capped(arrays, largest)
        return _shared_out(arrays, self._room(arrays, largest))

    def command(self, array: Array, after: str = "") -> list[str]:
        options = [
            f"--job-name=cmv-ner-{array.stage}",
            *self.sbatch_options,
            *("--parsable", "--nodes=1", "--ntasks=1"),
            f"--array={array_ranges(array.indices)}",
        ]
        if after:
            options += [f"--dependency=afterok:{after}", "--kill-on-invalid-dep=yes"]
        task = [
            *(sys.executable, str(ENTRY), "grid", "--output_dir", str(self.folder)),
            *("--stage", array.stage, "--array_tasks", str(array.tasks), *self.task_flags),
        ]
        return ["sbatch", *options, str(self.script), *task]

    def short_job(self) -> list[str]:
        """What submits another command for a few minutes, to nodes like those of the runs."""
        options = [*self.sbatch_options, "--time=0:15:00"]
        # The script takes an option only as one word.
        if all(option.startswith("-") for option in options) and os.access(self.script, os.X_OK):
            return [str(self.script), *options]
        return ["sbatch", *options, str(self.script)]

    def submit(self, array: Array, after: str = "") -> str:
        """Give the job's id."""
        try:
            printed = _ask(*self.command(array, after))
        except CommandError as error:
            cure = "check the site settings of slurm-run.sh, --sbatch and --max_submit_jobs"
            if after:
                cure = (
                    f"the search is queued as job {after}, but the final runs are not; repeat "
                    f"the command when it has finished, or end it with: scancel {after}"
                )
            raise CommandError(f"{error}; {cure}") from error
        job = printed.strip().rpartition("\n")[2].partition(";")[0]
        jobs = [*_submitted_jobs(self.folder), job]
        with atomic_file(self.folder / JOBS_FILE) as file:
            file.writelines(f"{job}\n" for job in jobs)
        return job

    def _capped(self, arrays: Sequence[Array], largest: int) -> list[Array]:
        return [array.within(min(largest, self.max_tasks or largest)) for array in arrays]

    def _room(self, arrays: Sequence[Array], largest: int) -> int | None:
        """How many more jobs the user may submit; None if no limit is in the arrays' way.

        Which limit holds depends on the partition, its QOS, the job's QOS, the account and its
        parents, and on others' jobs. Slurm works that out itself for a trial submission.
        """
        stated = None
        if self.max_submit_jobs:
            stated = max(0, self.max_submit_jobs - len(_queue("--array")))

        def refusal(tasks: int) -> str:
            sbatch, *rest = self.command(Array(arrays[0].stage, tasks, range(tasks)))
            try:
                _ask(sbatch, "--test-only", *rest)
            except CommandError as error:
                return str(error)
            return ""

        def is_too_many(tasks: int) -> bool:
            return bool(_SUBMIT_LIMIT.search(refusal(tasks)))

        most = min(largest, _count(arrays), largest if stated is None else max(1, stated))
        if _SUBMIT_LIMIT.search(reason := refusal(most)):
            return bisect_left(range(1, most), True, key=is_too_many)
        if reason:
            warn(f"on trial, {reason}")
        return stated


def submitter_of(grid: Grid, task_flags: Sequence[str]) -> Submitter | None:
    """None for a grid that runs on this machine."""
    submission = grid.submission
    if not submission or not submission.slurm:
        return None
    script = Path(submission.slurm_script or DEFAULT_SCRIPT)
    require_file(script, "--slurm_script")
    try:
        options = shlex.split(submission.sbatch)
    except ValueError as error:
        raise InputError(f"--sbatch: {error}") from error
    on_gpus = [arm for arm in grid.unfinished_arms() if arm.gpus]
    options = with_gpus(options, script, max((arm.gpus for arm in on_gpus), default=0))
    for arm in on_gpus:
        require_precision(arm.settings.get("precision", ""), options, script)
    limits = submission.max_tasks, submission.max_submit_jobs
    return Submitter(grid.folder, script, options, task_flags, *limits)


def _shared_out(arrays: list[Array], room: int | None) -> list[Array]:
    """Divide the room in the queue in proportion. A waiting array counts like a running one."""
    if room is None or _count(arrays) <= room:
        return arrays
    if room < len(arrays):
        cure = "; or submit only --stage search now" if room else ""
        raise InputError(
            f"the limit on submitted jobs leaves room for {room}, and this needs {len(arrays)}; "
            f"nothing was submitted, so wait until some of your jobs have ended{cure}"
        )
    notice(f"the limit on submitted jobs leaves room for {room}, so tasks take several runs each")
    first, *rest = arrays
    rest = [array.within(max(1, room * len(array.indices) // _count(arrays))) for array in rest]
    return [first.within(room - _count(rest)), *rest]


def _count(arrays: Sequence[Array]) -> int:
    return sum(len(array.indices) for array in arrays)


def queued_jobs(folder: Path) -> list[str]:
    """The grid's arrays that still wait or run; none on a machine without Slurm."""
    submitted = _submitted_jobs(folder)
    if not submitted:
        return []
    try:
        queue = _queue()
    except InputError:
        return []
    return [job for job in submitted if job in queue]


def _queue(*options: str) -> list[str]:
    """The id of each of the user's jobs; for a task, that of its array."""
    user = f"--user={os.getuid()}"
    return _ask("squeue", "--noheader", "--all", user, "--format=%F", *options).split()


def array_ranges(indices: Collection[int]) -> str:
    """{0, 1, 2, 5} is 0-2,5."""
    firsts = sorted(index for index in indices if index - 1 not in indices)
    lasts = sorted(index for index in indices if index + 1 not in indices)
    pairs = zip(firsts, lasts, strict=True)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)


def _largest_array(config: str) -> int:
    limits = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config)
    largest = min(map(int, limits), default=0)
    if not largest:
        raise InputError("this cluster allows no job arrays; run the grid in one job, with --local")
    return largest


def _submitted_jobs(folder: Path) -> list[str]:
    path = folder / JOBS_FILE
    return path.read_text("utf-8").split() if path.exists() else []


def _ask(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError as error:
        raise InputError(
            f"{command[0]} was not found; submit from a cluster's login node, or give --local"
        ) from error
    if done.returncode:
        message = "; ".join(done.stderr.strip().splitlines())
        raise CommandError(f"{command[0]} failed ({message})")
    return done.stdout
