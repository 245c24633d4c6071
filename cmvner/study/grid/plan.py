"""Which runs a grid has, and which hyperparameters its search chose."""

import argparse
import itertools
import math
import statistics
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cmvner.errors import InputError
from cmvner.recipes import find_recipe, recipe_name
from cmvner.run.records import read_record, record_path
from cmvner.study.grid.runs import GridRun
from cmvner.taggers.kinds import KINDS
from cmvner.taggers.tagger import Kind
from cmvner.util.files import read_json, require_known_format, write_json

FORMAT_VERSION = 3
PLAN_FILE = "grid.json"
SEARCH, FINAL = "search", "final"


class Point(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float

    def __str__(self) -> str:
        return f"e{self.epochs}-b{self.batch_size}-lr{self.learning_rate}"


@dataclass(frozen=True)
class Arm:
    """One way to train. CMV and First read the same models, so they share an arm and its runs."""

    name: str
    # Each method to choose for, as the records name it, with its recipe if it has one.
    methods: dict[str, str | None]
    # The values to search, in the order of Point's fields; none if there is no search.
    values: list[list[Any]]
    seeds: list[int]
    flags: list[str]
    search_flags: list[str]
    windows_per_step: int | None  # larger batches are accumulated
    working_dir: str  # what the paths among the flags are relative to
    # All that can move a score, and the SHA-256 of each data file by its path.
    settings: dict[str, Any]
    data: dict[str, str]
    # Without a search, the fields of Point that do not come from a recipe.
    fixed: dict[str, Any] = field(default_factory=dict)
    train_dev_runs: bool = True
    keeps_models: bool = False  # those of its final runs

    @property
    def points(self) -> list[Point]:
        return [Point(*values) for values in itertools.product(*self.values)] if self.values else []

    @cached_property
    def superseded_model(self) -> str | None:
        """The hub name that the arm began with, if its recipe has since named a revision of it."""
        recipe, model = next(iter(self.methods.values())), self.settings["bert_model"]
        if not (recipe and model) or self.names_its_model:
            return None
        setup = find_recipe(recipe).setup
        return model if setup.revision and model == setup.hub_name else None

    @property
    def kind(self) -> Kind:
        return KINDS[self.settings["tagger"]]

    @property
    def names_its_model(self) -> bool:
        return any(flag.startswith(("--bert_model", "--init_checkpoint")) for flag in self.flags)

    @property
    def gpus(self) -> int:
        """How many each run takes."""
        on_gpus = self.kind.takes("num_gpus") and self.settings.get("cpu_replicas", 1) == 1
        return self.settings["num_gpus"] if on_gpus else 0

    @property
    def common_flags(self) -> list[str]:
        """Those of one method, whose model and data are those of all."""
        return self.flags_for(next(iter(self.methods)))

    def flags_for(self, method: str, train_on_dev: bool = False) -> list[str]:
        """The main command's flags that a method's runs have in common."""
        if not (name := self.methods[method]):
            return [*self.flags, *(["--train_on_dev"] if train_on_dev else [])]
        recipe = find_recipe(name)
        flags = ["--recipe", recipe_name(recipe.model, recipe.method, train_on_dev), *self.flags]
        # Another revision may have another vocabulary, and its runs would be averaged with these.
        return [*flags, "--bert_model", model] if (model := self.superseded_model) else flags

    def fixed_point(self, method: str) -> Point:
        if name := self.methods[method]:
            own = find_recipe(name)
            return Point(own.epochs, own.batch_size, own.learning_rate)._replace(**self.fixed)
        return Point(**self.fixed)


class Choice(NamedTuple):
    arm: Arm
    method: str
    point: Point
    dev_f1: float | None  # the mean over the seeds; None if there was no search


@dataclass(frozen=True)
class Submission:
    """Where the runs go. Each field keeps the flag of its name until that is given again."""

    slurm: bool = False
    sbatch: str = ""
    max_tasks: int = 0  # 0 sets no limit
    max_submit_jobs: int = 0
    slurm_script: str = ""  # empty for the checkout's, which may move


@dataclass(frozen=True)
class Grid:
    folder: Path
    arms: list[Arm]
    submission: Submission | None = None  # None until a command has said where the runs go

    def runs(self, stage: str) -> list[GridRun]:
        if stage == SEARCH:
            return [
                self._run(SEARCH, arm, next(iter(arm.methods)), point, seed)
                for arm in self.arms
                for point in arm.points
                for seed in arm.seeds
            ]
        runs: dict[str, GridRun] = {}  # Methods that chose the same point share its runs.
        for arm, method, point, _ in self.choices():
            for run in self._final_runs(arm, method, point):
                runs.setdefault(run.name, run)
        return list(runs.values())

    def runs_of(self, arm: Arm) -> list[GridRun]:
        return [run for stage in (SEARCH, FINAL) for run in Grid(self.folder, [arm]).runs(stage)]

    def unfinished_arms(self) -> list[Arm]:
        return [
            arm for arm in self.arms if not all(run.record.exists() for run in self.runs_of(arm))
        ]

    def longest_final_runs(self) -> list[GridRun]:
        """The most that a search can lead to: no runs shared, and each with the most steps."""
        runs = []
        for arm in self.arms:
            if not arm.values:
                runs += Grid(self.folder, [arm]).runs(FINAL)
                continue
            longest = max(arm.points, key=lambda point: point.epochs / point.batch_size)
            runs += [run for name in arm.methods for run in self._final_runs(arm, name, longest)]
        return runs

    def _final_runs(self, arm: Arm, method: str, point: Point) -> list[GridRun]:
        return [
            self._run(FINAL, arm, method, point, seed, train_on_dev)
            for train_on_dev in ((False, True) if arm.train_dev_runs else (False,))
            for seed in arm.seeds
        ]

    def has_final_results(self, arm: Arm) -> bool:
        """Also those of an earlier choice, made before a failed search run was repeated."""
        pattern = record_path(self.folder / FINAL, f"{arm.name}-e*")
        return any(pattern.parent.glob(pattern.name))

    def choices(self) -> list[Choice]:
        """The best of the points whose every seed has finished; of equals, the first."""
        choices = []
        for arm in self.arms:
            means = self._mean_dev_f1(arm)
            for method in arm.methods:
                if not arm.values:
                    choices.append(Choice(arm, method, arm.fixed_point(method), None))
                elif means:
                    point = max(means, key=lambda point: means[point][method])
                    choices.append(Choice(arm, method, point, means[point][method]))
        return choices

    def _mean_dev_f1(self, arm: Arm) -> dict[Point, dict[str, float]]:
        means = {}
        for point in arm.points:
            names = [_run_name(arm, point, seed) for seed in arm.seeds]
            paths = [record_path(self.folder / SEARCH, name) for name in names]
            if all(path.exists() for path in paths):
                seeds = [_dev_f1(path, arm) for path in paths]
                means[point] = {
                    method: statistics.fmean(f1[method] for f1 in seeds) for method in arm.methods
                }
        return means

    def _run(
        self, stage: str, arm: Arm, method: str, point: Point, seed: int, train_on_dev: bool = False
    ) -> GridRun:
        flags = arm.flags_for(method, train_on_dev)
        if stage == SEARCH:
            flags = [*_without_scored_files(*flags), *arm.search_flags]
        flags += point_flags(point, arm.windows_per_step)
        flags += ["--seed", str(seed)]
        name = _run_name(arm, point, seed, train_on_dev)
        resumable = arm.kind.takes("checkpoint_dir")
        keeps = arm.keeps_models and stage == FINAL
        return GridRun(name, self.folder / stage, flags, Path(arm.working_dir), resumable, keeps)

    def save(self) -> None:
        plan = {"format_version": FORMAT_VERSION, "arms": [asdict(arm) for arm in self.arms]}
        if self.submission:
            plan["submission"] = asdict(self.submission)
        write_json(self.folder / PLAN_FILE, plan)


def load_grid(folder: Path) -> Grid:
    path = folder / PLAN_FILE
    plan = read_json(path)
    require_known_format(path, plan.get("format_version"), FORMAT_VERSION)
    try:
        submission = Submission(**plan["submission"]) if "submission" in plan else None
        return Grid(folder, [Arm(**arm) for arm in plan["arms"]], submission)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: is not the plan of a grid; restore the file") from error


def point_flags(point: Point, windows_per_step: int | None) -> list[str]:
    flags = [
        *("--num_train_epochs", str(point.epochs)),
        *("--batch_size", str(point.batch_size)),
        *("--learning_rate", str(point.learning_rate)),
    ]
    if windows_per_step and point.batch_size > windows_per_step:
        flags += ["--accumulation_steps", str(math.ceil(point.batch_size / windows_per_step))]
    return flags


@cache
def _without_scored_files(*flags: str) -> tuple[str, ...]:
    """A search run names its own, and the main command refuses a second file for one flag."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--dev_data")
    parser.add_argument("--test_data")
    return tuple(parser.parse_known_args(flags)[1])


def _run_name(arm: Arm, point: Point, seed: int, train_on_dev: bool = False) -> str:
    return f"{arm.name}-{point}{'-train-dev' if train_on_dev else ''}-seed{seed}"


def _dev_f1(path: Path, arm: Arm) -> dict[str, float]:
    """A search run has the development file as its --test_data, and never sees the test file."""
    record = read_record(path)
    try:
        return {method: float(record["scores"]["test"][method]["f1"]) for method in arm.methods}
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: has no F1 for {' and '.join(arm.methods)}; remove it, and it is run again"
        ) from error
