"""Search hyperparameters on development data, then test the best, with and without train+dev.

Every flag of the main command that is not listed here goes to each run. The same command, or
just --output_dir, continues a grid: finished runs are skipped, and failed ones are tried again.
The grid remembers --slurm and its options until you give others, or --local.

  ner.py grid --output_dir runs/dutch --recipe dutch --slurm --dry_run
  ner.py grid --output_dir runs/dutch --recipe dutch --slurm
  ner.py grid --output_dir runs/dutch --status
"""

import argparse
import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cmvner.errors import CommandError, InputError
from cmvner.study.grid import slurm
from cmvner.study.grid.arms import arms_of, merged
from cmvner.study.grid.design import Design
from cmvner.study.grid.inputs import require_models_on_disk, require_same_inputs
from cmvner.study.grid.plan import FINAL, PLAN_FILE, SEARCH, Grid, Submission, load_grid
from cmvner.study.grid.price import Price, warn_if_short
from cmvner.study.grid.runs import GridRun, State, abandon, execute
from cmvner.study.paces import PACE_FILE
from cmvner.util.console import notice, warn
from cmvner.util.files import require_file, require_writable_folder
from cmvner.util.flags import POSITIVE, REQUIRED, WHOLE, Parser, flag, instance_of

_how = partial(flag, group="how to run it")
_where = partial(flag, group="where to run it (remembered until given again)")


@dataclass(frozen=True, kw_only=True)
class GridFlags(Design):
    output_dir: str = flag(REQUIRED, "DIR", "the grid's folder")
    output_file: str | None = flag(None, "NAME", argparse.SUPPRESS)  # It is refused.

    status: bool = _how(False, None, "list unfinished runs and the best values so far")
    dry_run: bool = _how(False, None, "only print the due commands and their price")
    paces: str | None = _how(None, "FILE", f"default: {PACE_FILE} in its folder, or else here")
    stage: str | None = _how(None, (SEARCH, FINAL), "only the search, or only the final runs")
    skip_failed: bool = _how(False, None, "leave failed runs, and choose without them")
    overwrite: bool = _how(False, None, "delete what a change makes stale; do not keep it")

    slurm: bool = _where(False, None, "submit job arrays", one_of="place")
    local: bool = _where(False, None, "run here, as at first", one_of="place")
    sbatch: Sequence[str] = _where((), "OPTIONS", 'such as --sbatch="--time=4:00:00"')
    max_tasks: int | None = _where(None, WHOLE, "the most tasks in an array; 0: no limit")
    max_submit_jobs: int | None = _where(None, WHOLE, "the most queued jobs; 0: no limit")
    slurm_script: str | None = _where(None, "FILE", "default: the checkout's scripts/slurm-run.sh")
    array_tasks: int | None = _where(None, POSITIVE, argparse.SUPPRESS)  # A task's array's size.


class Stage(NamedTuple):
    name: str
    runs: list[GridRun]
    due: list[GridRun]

    def array(self) -> slurm.Array:
        due = {run.name for run in self.due}
        wanted = [index for index, run in enumerate(self.runs) if run.name in due]
        return slurm.Array(self.name, len(self.runs), wanted)


def main(arguments: Sequence[str]) -> int:
    parser = Parser(GridFlags, prog="ner.py grid", description=__doc__, allow_abbrev=False)
    given, flags = parser.parse_known_args(arguments)
    options = instance_of(GridFlags, vars(given))
    folder = Path(options.output_dir).absolute()
    if options.output_file:
        raise InputError("a grid takes no --output_file: it names each run by its settings")
    # Without a flag that describes a grid, the folder's own is meant.
    is_described = bool(flags) or any(getattr(options, field.name) for field in fields(Design))
    if options.status:
        return _print_status(_stored(folder))
    if options.array_tasks:
        return _run_array_task(_stored(folder), options)
    if options.paces:
        require_file(options.paces, "--paces")
    if not options.dry_run and (jobs := slurm.queued_jobs(folder)):
        raise InputError(
            f"{folder}: its jobs are still in the queue; follow them with --status, "
            f"or end them with: scancel {' '.join(jobs)}"
        )
    planned, abandoned = _planned(folder, options, flags) if is_described else (_stored(folder), [])
    grid = replace(planned, submission=_submission(planned, options))
    require_same_inputs(grid)
    for arm in grid.arms:
        if arm.superseded_model:
            warn(
                f"{arm.name} began with {arm.superseded_model} and keeps it; for the revision "
                "that its recipe names now, choose another --output_dir"
            )
    _warn_of_missing_models(grid)
    submitter = slurm.submitter_of(grid, ["--skip_failed"] if options.skip_failed else [])
    for arm in grid.arms if is_described else ():
        warn_if_short(arm)
    if options.dry_run:
        _describe(grid, submitter, options)
        return 0

    if submitter:
        require_models_on_disk(grid)
    else:
        _require_local_run(grid)
    abandon(abandoned, options.overwrite)
    if is_described or grid != planned:
        grid.save()
    if submitter:
        _submit(grid, submitter, options)
    else:
        _run_here(grid, options)
    return 0


def _submission(grid: Grid, options: GridFlags) -> Submission | None:
    """The grid's own, but for the flags that are given."""
    flags = {field.name: getattr(options, field.name) for field in fields(Submission)}
    flags["slurm"] = options.slurm if options.slurm or options.local else None
    flags["sbatch"] = " ".join(options.sbatch).strip() if options.sbatch else None
    given = {name: value for name, value in flags.items() if value is not None}
    if options.slurm_script:
        given["slurm_script"] = str(Path(options.slurm_script).absolute())
    submission = replace(grid.submission or Submission(), **given)
    if not submission.slurm and any(given.values()):
        raise InputError("--sbatch, --max_tasks, --max_submit_jobs and --slurm_script need --slurm")
    kept = [
        f"--{name}" if value is True else f"--{name}={shlex.quote(str(value))}"
        for name, value in asdict(submission).items()
        if value and name not in given
    ]
    if submission.slurm and kept:
        notice(f"as before: {' '.join(kept)}")
    return submission if grid.submission or "slurm" in given else None


def _warn_of_missing_models(grid: Grid) -> None:
    """A finished run is not repeated, even if --keep_models was given only afterwards."""
    keeping = replace(grid, arms=[arm for arm in grid.arms if arm.keeps_models])
    finished = [run for run in keeping.runs(FINAL) if run.record.exists()]
    if missing := [run for run in finished if not run.model_dir.exists()]:
        warn(
            f"no model was kept by {len(missing)} of the finished runs; to train one again, "
            f"remove its record, such as {missing[0].record}, and repeat the command"
        )


def _require_local_run(grid: Grid) -> None:
    if os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1":
        raise InputError("a grid runs in a single task; to spread its runs, use --slurm")
    # Not every plan says how its jobs were submitted, and this may well be a login node.
    was_submitted = not grid.submission and (grid.folder / slurm.JOBS_FILE).exists()
    if was_submitted and grid.unfinished_arms():
        raise InputError(
            f"{grid.folder}: was submitted to Slurm, but its plan does not say with which options; "
            "give --slurm once more, with any --sbatch, or --local to train on this machine"
        )


def _stored(folder: Path) -> Grid:
    if not (folder / PLAN_FILE).exists():
        raise InputError(f"{folder}: holds no grid; start one with --recipe or the data's flags")
    return load_grid(folder)


def _planned(folder: Path, options: GridFlags, flags: list[str]) -> tuple[Grid, list[GridRun]]:
    if (
        (folder / PLAN_FILE).exists()
        and not options.recipe
        and not any(word.startswith("--train_d") for word in flags)
    ):
        raise InputError(f"{folder}: to change its grid, repeat the whole command with the change")
    arms = arms_of(options, flags, may_download=not options.dry_run)
    require_writable_folder(folder, "--output_dir")
    if (folder / PLAN_FILE).exists():
        old = load_grid(folder)
    elif any(folder.glob("*/results/results-*.json")):
        raise InputError(f"{folder}: holds results but no {PLAN_FILE}; choose another --output_dir")
    else:
        old = Grid(folder, [])
    return merged(old, arms)


def _due(runs: list[GridRun], options: GridFlags) -> list[GridRun]:
    settled = (State.FINISHED, State.FAILED) if options.skip_failed else (State.FINISHED,)
    return [run for run in runs if run.state() not in settled]


def _final_runs(grid: Grid, options: GridFlags) -> list[GridRun]:
    if due := _due(grid.runs(SEARCH), options):
        raise CommandError(
            f"the final runs wait for the search, which has {len(due)} unfinished; see --status, "
            "then repeat the command, with --skip_failed to choose without the failed ones"
        )
    chosen = {choice.arm.name for choice in grid.choices()}
    for arm in grid.arms:
        if arm.name not in chosen:
            warn(f"{arm.name} gets no final runs, as none of its settings finished with every seed")
    return grid.runs(FINAL)


def _run_here(grid: Grid, options: GridFlags) -> None:
    failures = 0
    if options.stage != FINAL:
        failures += execute(_due(grid.runs(SEARCH), options))
    final = _final_runs(grid, options) if options.stage != SEARCH else []
    _print_choices(grid)
    failures += execute(_due(final, options))
    if failures:
        raise CommandError(f"{failures} of the runs failed; --status lists them")
    notice(f"for the tables, run: ner.py report {options.output_dir} --output_dir report")


def _run_array_task(grid: Grid, options: GridFlags) -> int:
    index = os.environ.get("SLURM_ARRAY_TASK_ID", "")
    if not index.isdecimal():
        raise InputError("--array_tasks is for the tasks of a job array; use --slurm")
    require_same_inputs(grid)
    runs = _final_runs(grid, options) if options.stage == FINAL else grid.runs(SEARCH)
    return int(execute(_due(runs[int(index) :: options.array_tasks], options)) > 0)


def _stages(grid: Grid, options: GridFlags) -> list[Stage]:
    """Those with runs that are due. Behind a search, any of the final runs may be."""
    search = grid.runs(SEARCH) if options.stage != FINAL else []
    stages = [Stage(SEARCH, search, _due(search, options))]
    if options.stage != SEARCH:
        final = grid.longest_final_runs() if stages[0].due else _final_runs(grid, options)
        stages.append(Stage(FINAL, final, final if stages[0].due else _due(final, options)))
    if not (stages := [stage for stage in stages if stage.due]):
        notice("no run is due")
    return stages


def _submit(grid: Grid, submitter: slurm.Submitter, options: GridFlags) -> None:
    if not (stages := _stages(grid, options)):
        return
    first, *following = submitter.fit([stage.array() for stage in stages], dry_run=False)
    job = submitter.submit(first)
    print(f"{first.stage}: job {job}, for {len(first.wanted)} of {len(stages[0].runs)} runs")
    for array in following:
        print(
            f"{array.stage}: job {submitter.submit(array, after=job)}, "
            f"for up to {len(array.wanted)} runs once job {job} has succeeded"
        )


def _describe(grid: Grid, submitter: slurm.Submitter | None, options: GridFlags) -> None:
    """Standard output gets only commands that can be run now."""
    if not (stages := _stages(grid, options)):
        return
    own = grid.folder / PACE_FILE
    pace_file = Path(options.paces or (own if own.exists() else PACE_FILE)).absolute()
    price = Price(pace_file, submitter)
    titles = [stages[0].name, f"{FINAL}, at most"]
    for arm in grid.arms:
        due = ([run for run in s.due if run.name.startswith(f"{arm.name}-e")] for s in stages)
        price.add(arm, dict(zip(titles, due, strict=False)))
    arrays = submitter.fit([s.array() for s in stages], dry_run=True) if submitter else []
    print("\n".join(shlex.join(run.command) for run in stages[0].due), flush=True)
    for stage in stages[1:]:
        notice(f"up to {len(stage.due)} final runs follow these {len(stages[0].due)}")
    for line in price.lines(at_once=max((len(array.indices) for array in arrays), default=1)):
        notice(line)
    if not submitter:
        return
    try:
        require_models_on_disk(grid)
    except InputError as error:  # The price is still of use in deciding whether to fetch it.
        notice(f"the grid cannot be submitted yet: {error}")
    notice(f"without --dry_run, the grid saves its {PLAN_FILE} and submits:")
    for array, after in zip(arrays, ("", "SEARCH_JOB"), strict=False):
        notice(shlex.join(submitter.command(array, after)))


def _print_status(grid: Grid) -> int:
    """The status is 0 only for a grid that has finished."""
    counts = _print_stage(SEARCH, grid.runs(SEARCH))
    if counts[State.MISSING] or counts[State.RUNNING]:
        print(f"{FINAL}: waits for the search")
    else:
        counts += _print_stage(FINAL, grid.runs(FINAL))
    _print_choices(grid)
    if jobs := slurm.queued_jobs(grid.folder):
        print(f"in Slurm's queue: {' '.join(jobs)}")
    return int(counts[State.FINISHED] < counts.total())


def _print_stage(stage: str, runs: list[GridRun]) -> Counter[State]:
    states = [run.state() for run in runs]
    for run, state in zip(runs, states, strict=True):
        if state is State.FAILED:
            print(f"failed\t{stage}/{run.name}\t{run.failure.read_text('utf-8').strip()}")
        elif state is not State.FINISHED:
            print(f"{state.value}\t{stage}/{run.name}")
    counts = Counter(states)
    print(f"{stage}: {', '.join(f'{counts[state]} {state.value}' for state in State)}")
    return counts


def _print_choices(grid: Grid) -> None:
    for arm, method, (epochs, batch_size, learning_rate), f1 in grid.choices():
        rates = f", batch size {batch_size}, learning rate {learning_rate}"
        rates = rates if arm.kind.takes("batch_size") else ""
        unsearched = "fixed" if arm.fixed else "as published"
        reason = unsearched if f1 is None else f"mean development F1 {100 * f1:.2f}"
        print(f"{arm.name}, {method}: epochs {epochs}{rates} ({reason})", flush=True)
