"""What a grid's runs will cost in steps, hours and disk, and how far those figures hold."""

import math
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cmvner.run.command_line import parse_settings
from cmvner.settings import Settings
from cmvner.study.grid.estimate import v100_seconds
from cmvner.study.grid.inputs import working_in
from cmvner.study.grid.plan import Arm, point_flags
from cmvner.study.grid.runs import ENTRY, GridRun
from cmvner.study.grid.slurm import Submitter
from cmvner.study.grid.workload import Scale
from cmvner.study.paces import PACE_FILE, Pace, read_paces, work_of
from cmvner.taggers.bert.training_set import FEW_STEPS
from cmvner.training.hardware import gpus_expected
from cmvner.util.console import format_table, warn


class Cost(NamedTuple):
    runs: int
    steps: int
    seconds: float  # NaN where nothing is measured, which carries over into every sum
    prediction_bytes: int


class Price:
    def __init__(self, pace_file: Path, submitter: Submitter | None) -> None:
        self.paces = read_paces(pace_file) if pace_file.exists() else []
        self.pace_file, self.submitter = pace_file, submitter
        self.rows: list[tuple[str, str, Cost]] = []
        self.checkpoint_bytes = 0
        self.notes: list[str] = []
        self.doctor_commands: list[str] = []
        self.estimates: list[list[float]] = []  # of V100 seconds, where nothing is measured
        self._scales: dict[str, Scale] = {}

    def add(self, arm: Arm, stages: dict[str, list[GridRun]]) -> None:
        """Add the arm's runs, with a row under each of the given titles."""
        if not any(stages.values()):
            return
        with working_in(arm.working_dir):
            flags = arm.common_flags
            settings = parse_settings(flags)
            scale = self._scale(settings)
            paces = self._paces_of(settings) if scale.has_windows else []
            kinds = []
            for title, runs in stages.items():
                if alike := _alike(runs):
                    costs = [self._cost(scale, paces, *kind) for kind in alike]
                    self.rows.append((arm.name, title, _total(costs)))
                    kinds += [run for run, _ in alike]
        if not scale.has_windows:
            self.notes.append(f"the steps and hours of {arm.kind.title} are not measured")
            return
        self.checkpoint_bytes = max(self.checkpoint_bytes, scale.checkpoint_bytes)
        if not scale.model:
            self.notes.append(
                f"steps and checkpoints are estimates for {settings.bert_model}, which is not here"
            )
        if settings.packed:
            self.notes.append("steps are estimates for --packed, which draws windows at random")
        if settings.train_share < 1:
            self.notes.append("steps are estimates for --train_share, which each seed draws anew")
        if not paces:
            largest = max(kinds, key=lambda run: run.batch_size)
            self.doctor_commands.append(self._doctor_command(arm, flags, largest))

    def lines(self, at_once: int) -> Iterator[str]:
        total = _total([cost for _, _, cost in self.rows])
        table = [["training", "stage", "runs", "steps", "hours", "predictions"]]
        for name, title, cost in [*self.rows, ("total", "", total)]:
            hours = "?" if math.isnan(cost.seconds) else f"{cost.seconds / 3600:,.2f}"
            figures = f"{cost.runs:,}", f"{cost.steps:,}", hours, _bytes(cost.prediction_bytes)
            table.append([name, title, *figures])
        yield format_table(table, text_columns=2)
        if each := self.checkpoint_bytes:
            together = f", or {_bytes(at_once * each)} for {at_once:,} at once" * (at_once > 1)
            yield f"checkpoints: up to {_bytes(each)} for each run in progress{together}"
        yield from dict.fromkeys(self.notes)
        if self.estimates:
            least, most = (_hours(sum(ends)) for ends in zip(*self.estimates, strict=True))
            yield (
                "an estimate from the arithmetic, not a measurement: BERT's runs that are marked ? "
                f"need {least} to {most} V100 hours"
            )
        if self.doctor_commands:
            yield "to measure the missing hours, run:"
            yield from (f"  {command}" for command in self.doctor_commands)

    def _paces_of(self, settings: Settings) -> list[Pace]:
        """Runs on a machine without a GPU take the CPU's pace, if that was measured."""
        works = work_of(settings, bool(self.submitter) or gpus_expected()), work_of(settings)
        here, on_gpus = ([pace for pace in self.paces if pace.work == work] for work in works)
        return here or on_gpus

    def _scale(self, settings: Settings) -> Scale:
        """Reading the corpora takes most of the time, and a model's arms share them."""
        model = settings.bert_model, settings.vocab_file, settings.bert_config_file
        key = repr((Path.cwd(), model, settings.max_seq_length, settings.reading))
        return self._scales.setdefault(key, Scale(settings))

    def _cost(self, scale: Scale, paces: Sequence[Pace], run: Settings, count: int) -> Cost:
        load, seconds = scale.workload(run), math.nan
        if paces:
            pace = min(paces, key=lambda pace: abs(math.log(pace.batch_size / run.batch_size)))
            self.notes.append(f"hours are the sum over runs on {pace.device}, by {self.pace_file}")
            if pace.batch_size != run.batch_size:
                self.notes.append("a batch size that was not measured is scaled per window")
            seconds = (
                pace.seconds_to_start
                + load.steps * pace.seconds_a_step * run.batch_size / pace.batch_size
                + load.predicted_windows * pace.seconds_a_predicted_window
            )
        elif scale.has_windows and run.num_gpus:
            self.estimates.append([count * each for each in v100_seconds(scale, run, load)])
        return Cost(count, count * load.steps, count * seconds, count * load.prediction_bytes)

    def _doctor_command(self, arm: Arm, flags: list[str], run: Settings) -> str:
        submit = self.submitter.short_job() if self.submitter else []
        command = [*submit, sys.executable, str(ENTRY), "doctor", *flags]
        command += ["--batch_size", str(run.batch_size)]
        if run.accumulation_steps > 1:
            command += ["--accumulation_steps", str(run.accumulation_steps)]
        if self.pace_file != Path(arm.working_dir, PACE_FILE):
            command += ["--output_dir", str(self.pace_file.parent)]
        elsewhere = Path(arm.working_dir) != Path.cwd()
        return f"cd {shlex.quote(arm.working_dir)} && " * elsewhere + shlex.join(command)


def warn_if_short(arm: Arm) -> None:
    """Each run warns too, but only in its log. A trained head may need only few steps."""
    with working_in(arm.working_dir):
        scale = Scale(parse_settings(arm.common_flags))
        if scale.settings.recipe or not scale.has_windows:
            return
        points = arm.points or map(arm.fixed_point, arm.methods)
        runs = (parse_settings([*arm.common_flags, *point_flags(point, None)]) for point in points)
        steps = max(scale.workload(run).steps for run in runs)
    if steps < FEW_STEPS and not (scale.model and scale.model.head_labels):
        warn(
            f"{arm.name}: its longest run updates the weights only {steps} times, which is seldom "
            "enough to learn new labels; add a smaller --batch_size or more --num_train_epochs"
        )


def _alike(runs: Sequence[GridRun]) -> list[tuple[Settings, int]]:
    """The settings of runs that cost the same, and their number. Parsing thousands is slow."""
    free = ("--seed", "--learning_rate")
    counts = Counter(
        tuple(
            flag
            for previous, flag in zip(["", *run.flags], run.flags, strict=False)
            if previous not in free and flag not in free
        )
        for run in runs
    )
    return [(parse_settings(flags), count) for flags, count in counts.items()]


def _total(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(sum, zip(*costs, strict=True)))


def _hours(seconds: float) -> str:
    """To two digits, which is all that an estimate has."""
    return f"{float(f'{seconds / 3600:.2g}'):,g}"


def _bytes(count: int) -> str:
    power = min(4, max(1, (len(str(count)) - 1) // 3))
    return f"{count / 1000**power:,.1f} {'kMGT'[power - 1]}B"
