"""Search hyperparameters on development data, then test the best, with and without train+dev.

Every flag of the main command that is not listed here goes to each run. The same command, or
just --output_dir, continues a grid: finished runs are skipped, and failed ones are tried again.

  ner.py grid --output_dir runs/dutch --recipe dutch --slurm
  ner.py grid --output_dir runs/dutch --status
"""

import argparse
import os
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cmvner.console import Parser, notice, warn
from cmvner.errors import CommandError, InputError
from cmvner.experiments.grid import slurm
from cmvner.experiments.grid.arms import (
    THESIS_SEEDS,
    THESIS_VALUES,
    Request,
    arms_of,
    merged,
    require_same_data,
)
from cmvner.experiments.grid.plan import FINAL, PLAN_FILE, SEARCH, Grid, load_grid
from cmvner.experiments.grid.runs import Run, State, execute
from cmvner.files import require_file, require_writable_folder
from cmvner.flags import POSITIVE, RATE, WHOLE


def main(arguments: Sequence[str]) -> int:
    options, flags = _parser().parse_known_args(arguments)
    folder = Path(options.output_dir).absolute()
    request = _request(options, flags)
    if options.status:
        return _print_status(_stored(folder))
    if options.array_tasks:
        return _run_array_task(_stored(folder), options)
    _check_launch(options)
    if not options.dry_run and (jobs := slurm.queued_jobs(folder)):
        raise InputError(
            f"{folder}: its jobs are still in the queue; follow them with --status, "
            f"or end them with: scancel {' '.join(jobs)}"
        )
    grid = _planned(folder, request, options.dry_run) if request else _stored(folder)
    require_same_data(grid)
    if options.dry_run:
        _print_commands(grid, options)
    elif options.slurm:
        _submit(grid, options)
    else:
        _run_here(grid, options)
    return 0


def _parser() -> Parser:
    parser = Parser(prog="ner.py grid", description=__doc__, allow_abbrev=False)
    parser.add_argument("--output_dir", required=True, metavar="DIR", help="the grid's folder")
    add = parser.add_argument_group("what to run").add_argument
    add("--recipe", nargs="+", metavar="NAME", help="recipes, models such as dutch, or all")
    for name, values in THESIS_VALUES.items():
        kind = RATE if name == "learning_rate" else POSITIVE
        add(f"--{name}", nargs="+", type=kind, metavar="N", help=_default(values))
    add("--seeds", "--seed", nargs="+", type=WHOLE, metavar="N", help=_default(THESIS_SEEDS))
    add("--published", action="store_true", help="no search: test the recipes' own values")
    add("--sentence_in_context", action="store_true", help="score start positions in the search")
    add("--windows_per_gpu", type=POSITIVE, metavar="N", help="accumulate larger batches")
    add("--output_file", help=argparse.SUPPRESS)
    add = parser.add_argument_group("how to run it").add_argument
    add("--status", action="store_true", help="list unfinished runs and the best values so far")
    add("--dry_run", action="store_true", help="print the commands that are due, and run nothing")
    add("--stage", choices=(SEARCH, FINAL), help="only the search, or only the final runs")
    add("--skip_failed", action="store_true", help="leave failed runs, and choose without them")
    add("--slurm", action="store_true", help="submit job arrays, instead of running here")
    add("--sbatch", default="", metavar="OPTIONS", help='such as --sbatch="--time=4:00:00"')
    add("--max_tasks", type=POSITIVE, metavar="N", help="the most tasks in an array")
    add("--slurm_script", metavar="FILE", help="default: the checkout's scripts/slurm-run.sh")
    # How a task of an array learns the array's size.
    add("--array_tasks", type=POSITIVE, help=argparse.SUPPRESS)
    return parser


def _default(values: list[Any]) -> str:
    return f"default: {' '.join(map(str, values))}"


def _request(options: argparse.Namespace, flags: list[str]) -> Request | None:
    """None if no flag describes a grid, so that the folder's own is meant."""
    if options.output_file:
        raise InputError("a grid takes no --output_file: it names each run by its settings")
    given = {name: getattr(options, name) for name in THESIS_VALUES if getattr(options, name)}
    if options.published and (not options.recipe or given):
        raise InputError(
            "--published takes its hyperparameters from the recipes; give --recipe, and leave out "
            "--num_train_epochs, --batch_size and --learning_rate"
        )
    others = (options.recipe, options.seeds, options.sentence_in_context, options.windows_per_gpu)
    if not any((flags, given, *others)):
        return None
    return Request(
        recipes=options.recipe or [],
        flags=flags,
        values=given,
        seeds=options.seeds or [],
        published=options.published,
        sentence_in_context=options.sentence_in_context,
        windows_per_gpu=options.windows_per_gpu,
    )


def _check_launch(options: argparse.Namespace) -> None:
    if options.slurm:
        require_file(options.slurm_script or slurm.DEFAULT_SCRIPT, "--slurm_script")
    elif options.sbatch or options.max_tasks or options.slurm_script:
        raise InputError("--sbatch, --max_tasks and --slurm_script need --slurm")
    elif os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1":
        raise InputError("a grid runs in a single task; to spread its runs, use --slurm")


def _stored(folder: Path) -> Grid:
    if not (folder / PLAN_FILE).exists():
        raise InputError(f"{folder}: holds no grid; start one with --recipe or the data's flags")
    return load_grid(folder)


def _planned(folder: Path, request: Request, dry_run: bool) -> Grid:
    arms = arms_of(request)
    require_writable_folder(folder, "--output_dir")
    if (folder / PLAN_FILE).exists():
        old = load_grid(folder)
    elif any(folder.glob("*/results/results-*.json")):
        raise InputError(f"{folder}: holds results but no {PLAN_FILE}; choose another --output_dir")
    else:
        old = Grid(folder, [])
    grid, abandoned = merged(old, arms)
    if not dry_run:
        for run in abandoned:
            run.forget_attempts()
        grid.save()
    return grid


def _due(runs: list[Run], options: argparse.Namespace) -> list[Run]:
    settled = (State.FINISHED, State.FAILED) if options.skip_failed else (State.FINISHED,)
    return [run for run in runs if run.state() not in settled]


def _final_runs(grid: Grid, options: argparse.Namespace) -> list[Run]:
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


def _run_here(grid: Grid, options: argparse.Namespace) -> None:
    failures = 0
    if options.stage != FINAL:
        failures += execute(_due(grid.runs(SEARCH), options))
    final = _final_runs(grid, options) if options.stage != SEARCH else []
    _print_choices(grid)
    failures += execute(_due(final, options))
    if failures:
        raise CommandError(f"{failures} of the runs failed; --status lists them")
    notice(f"for the tables, run: ner.py report {options.output_dir} --output_dir report")


def _run_array_task(grid: Grid, options: argparse.Namespace) -> int:
    index = os.environ.get("SLURM_ARRAY_TASK_ID", "")
    if not index.isdecimal():
        raise InputError("--array_tasks is for the tasks of a job array; use --slurm")
    require_same_data(grid)
    runs = _final_runs(grid, options) if options.stage == FINAL else grid.runs(SEARCH)
    return int(execute(_due(runs[int(index) :: options.array_tasks], options)) > 0)


def _submit(grid: Grid, options: argparse.Namespace) -> None:
    try:
        sbatch_options = shlex.split(options.sbatch)
    except ValueError as error:
        raise InputError(f"--sbatch: {error}") from error
    submitter = slurm.Submitter(
        grid.folder,
        Path(options.slurm_script or slurm.DEFAULT_SCRIPT),
        sbatch_options,
        ["--skip_failed"] if options.skip_failed else [],
        options.max_tasks,
    )

    def submit_due(stage: str, runs: list[Run]) -> str | None:
        due = {run.name for run in _due(runs, options)}
        if not due:
            notice(f"{stage}: no run is due")
            return None
        wanted = [index for index, run in enumerate(runs) if run.name in due]
        job = submitter.submit(stage, len(runs), wanted)
        print(f"{stage}: job {job}, for {len(due)} of {len(runs)} runs")
        return job

    search = submit_due(SEARCH, grid.runs(SEARCH)) if options.stage != FINAL else None
    if options.stage == SEARCH:
        return
    if search:
        most = grid.most_final_runs()
        job = submitter.submit(FINAL, most, range(most), after=search)
        print(f"{FINAL}: job {job}, for up to {most} runs once job {search} has succeeded")
    else:
        submit_due(FINAL, _final_runs(grid, options))


def _print_commands(grid: Grid, options: argparse.Namespace) -> None:
    due = _due(grid.runs(SEARCH), options) if options.stage != FINAL else []
    if options.stage != SEARCH:
        if due:
            notice(f"up to {grid.most_final_runs()} final runs follow these {len(due)}")
        else:
            due = _due(_final_runs(grid, options), options)
    for run in due:
        print(shlex.join(run.command))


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


def _print_stage(stage: str, runs: list[Run]) -> Counter[State]:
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
        rates = (
            "" if method == "AP" else f", batch size {batch_size}, learning rate {learning_rate}"
        )
        print(
            f"{arm.name}, {method}: epochs {epochs}{rates} "
            f"({'as published' if f1 is None else f'mean development F1 {100 * f1:.2f}'})",
            flush=True,
        )
