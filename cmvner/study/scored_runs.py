"""Finding and reading finished runs: our JSON records, and CSV files in the original's form."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cmvner.errors import InputError
from cmvner.run.command_line import parse_settings
from cmvner.run.records import (
    CSV_SETTINGS,
    DATA_FLAGS,
    has_csv_row,
    joined_name,
    prediction_path,
    read_record,
)
from cmvner.run.slurm import CHECKPOINTS
from cmvner.settings import Effect, Settings, flags_with, with_precision
from cmvner.study.csv_results import (
    NoResults,
    Score,
    checked_method,
    checked_score,
    checked_setting,
    read_csv_runs,
)
from cmvner.taggers.kinds import KINDS, kind_of
from cmvner.taggers.tagger import Kind
from cmvner.util.console import notice, warn
from cmvner.util.files import SET_ASIDE, StrPath

_CSV_SUFFIXES = (".csv", ".csv.gz")
# Subfolders whose runs would otherwise count beside those that replaced or finished them.
_PASSED_OVER = (SET_ASIDE, CHECKPOINTS)


class LearningCurves(NamedTuple):
    loss: dict[float, float]  # by step
    dev_f1: dict[str, dict[float, float]]  # by method, and then by epoch


@dataclass(frozen=True)
class ScoredRun:
    path: Path
    settings: Mapping[str, Any]
    # By the flag that named the scored file, dev_data or test_data, and then by method.
    scores: Mapping[str, Mapping[str, Score]]
    seed: int | None = None
    hashes: Mapping[str, str | None] = field(default_factory=dict)
    history: LearningCurves | None = None

    @property
    def name(self) -> str:
        return str(self.settings.get("output_file"))

    @property
    def is_record(self) -> bool:
        return self.path.suffix == ".json"

    @property
    def kind(self) -> Kind:
        return KINDS.get(str(self.settings.get("tagger")), KINDS[Settings.tagger])

    def file(self, flag: str) -> str:
        """The path that was given to a flag, tidied; empty if there was none."""
        path = joined_name(self.settings.get(flag))
        return os.path.normpath(path) if path else ""

    def identity(self, flag: str) -> str:
        """What tells that file from others: its content where that is known, else its path."""
        return self.hashes.get(flag) or self.file(flag)

    def stem(self, flag: str, method: str) -> str:
        """The name of the predictions for that flag's file, without .tsv."""
        return prediction_path(".", self.name, flag.removesuffix("_data"), method).stem

    def prediction_file(self, flag: str, method: str) -> Path | None:
        """Both programs write them to output/, beside results/. That or the file may be a link."""
        for path in (self.path.absolute(), self.path.resolve()):
            for suffix in (".tsv", ".tsv.gz"):
                file = path.parent.parent / "output" / (self.stem(flag, method) + suffix)
                if os.access(file, os.R_OK):
                    return file
        return None

    def changes_to_recipe(self) -> dict[str, Any]:
        """The settings that can move a score, and are not those of the recipe that it names."""
        recipe = parse_settings(["--recipe", self.settings["recipe"]], for_a_run=False)
        flags = {*flags_with(Effect.SCORE | Effect.SOURCE), *DATA_FLAGS, "use_ner_model"} - {"seed"}
        compared = sorted(filter(kind_of(recipe).takes, flags & self.settings.keys()))
        own = {flag: _without_folders(self.settings[flag]) for flag in compared}
        return {
            flag: value
            for flag, value in own.items()
            if value != _without_folders(getattr(recipe, flag))
        }


def _without_folders(value: Any) -> Any:
    """Files are compared by name, since everyone keeps them somewhere else."""
    if isinstance(value, list | tuple):
        return [Path(file).name for file in value]
    return Path(value).name if isinstance(value, str) else value


def sources_among(flags: Iterable[str]) -> list[str]:
    """Those that name a model or data. With others in their place, a run is not the recipe's."""
    return [flag for flag in flags if flag in (*flags_with(Effect.SOURCE), *DATA_FLAGS)]


def find_runs(folder: StrPath) -> list[ScoredRun]:
    """Every run under the folder, each once, in the order of their paths.

    A CSV file that is not read, or that repeats other files, is named in a notice.
    """
    if not Path(folder).is_dir():
        problem = "is a file, not a folder" if Path(folder).exists() else "no such folder"
        raise InputError(f"{folder}: {problem}; give the folder that holds the results")
    runs = []
    for path in _distinct_files(Path(folder)):
        if path.match("results-*.json"):
            runs.append(run_of_record(path))
        elif _is_csv(path):
            runs += _runs_of_csv(path)
    if not runs:
        raise InputError(
            f"{folder}: holds no results-NAME.json or results-NAME.csv at any depth; "
            "give the --output_dir of finished runs"
        )
    return _without_copies(runs)


def _is_csv(path: Path) -> bool:
    return path.name.lower().endswith(_CSV_SUFFIXES)


def _distinct_files(folder: Path) -> Iterator[Path]:
    """Follow links, as clusters often link their results from scratch space, but only once."""
    seen = {folder.resolve()}

    def is_new(path: Path) -> bool:
        if path.name.startswith("."):
            if _is_csv(path) or (path.is_dir() and any(path.rglob("*.csv"))):
                notice(f"not read: {path}: is hidden")
            return False
        if path.name in _PASSED_OVER:
            if any(path.rglob("results-*")):
                notice(f"not read: {path}: is passed over, unless you give it as RESULTS_DIR")
            return False
        real = Path(os.path.realpath(path))
        if real in seen:
            return False
        seen.add(real)
        return True

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}; give a folder that you can read")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in sorted(folders) if is_new(Path(parent, name))]
        paths = (Path(parent, name) for name in sorted(files))
        yield from (p for p in paths if (p.suffix == ".json" or _is_csv(p)) and is_new(p))


def run_of_record(path: Path) -> ScoredRun:
    record = read_record(path)
    try:
        scores = {
            f"{split}_data": {
                checked_method(method): checked_score(
                    of["precision"], of["recall"], of["f1"], of["gold"]
                )
                for method, of in methods.items()
            }
            for split, methods in record["scores"].items()
        }
        settings, hashes = with_precision({**record["settings"]}), {**record["hashes"]}
        for name in CSV_SETTINGS:
            checked_setting(name, joined_name(settings.get(name)))
        history = _learning_curves(record.get("history") or {})
        return ScoredRun(path, settings, scores, record["seed"], hashes, history)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: a damaged record ({cause}); restore or remove it") from error


def _learning_curves(history: Mapping[str, Any]) -> LearningCurves | None:
    # JSON has no NaN, so a loss that diverged may be null.
    loss = {float(step): float("nan" if at is None else at) for step, at in history.get("loss", [])}
    dev_f1: dict[str, dict[float, float]] = {}
    for point in history.get("dev_f1", []):
        for method, f1 in point["f1"].items():
            dev_f1.setdefault(method, {})[float(point["epoch"])] = float(f1)
    return LearningCurves(loss, dev_f1) if loss or dev_f1 else None


def _runs_of_csv(path: Path) -> list[ScoredRun]:
    is_named_so = path.name.startswith("results-")
    try:
        return [ScoredRun(path, given, {"test_data": of}) for given, of in read_csv_runs(path)]
    except InputError as error:
        if is_named_so and path.with_suffix(".json").exists():
            warn(f"not read, as its record is: {error}")
        elif isinstance(error, NoResults) and not is_named_so:
            notice(f"not read: {error.place}: no results ({error.cause})")
        else:
            raise
        return []


def _without_copies(runs: list[ScoredRun]) -> list[ScoredRun]:
    """Of a run's record, its own CSV file and a joined one, the first that exists counts."""

    def figures(run: ScoredRun) -> frozenset[tuple[str, float]]:
        # A spreadsheet keeps fewer digits.
        scores = run.scores.get("test_data", {})
        in_rows = filter(has_csv_row, scores)
        return frozenset((method, round(scores[method].f1, 6)) for method in in_rows)

    records = [run for run in runs if run.is_record]
    beside = {(run.path.with_suffix(".csv"), figures(run)) for run in records}
    sources: dict[object, ScoredRun] = {(run.name, figures(run)): run for run in records}
    kept = set(map(id, records))
    for run in sorted(runs, key=lambda run: run.path.name != f"results-{run.name}.csv"):
        if run.is_record or (run.path, figures(run)) in beside:
            continue
        whole = (*run.settings.values(), figures(run))
        source = sources.get((run.name, figures(run))) or sources.setdefault(whole, run)
        if source is run:
            kept.add(id(run))
        else:
            notice(f"counted once: {run.path} repeats the run {run.name} of {source.path}")
    return [run for run in runs if id(run) in kept]
