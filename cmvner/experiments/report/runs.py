"""Finding and reading results: our JSON records, and CSV files in the original's form."""

import csv
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cmvner.base.files import StrPath, require_file
from cmvner.errors import InputError
from cmvner.run.records import CSV_SETTINGS, read_record
from cmvner.settings import Settings
from cmvner.taggers.kind import Kind
from cmvner.taggers.kinds import KINDS, METHOD

POSITION_STEP = 32
CSV_COLUMNS = [*CSV_SETTINGS, "method", "precision", "recall", "F1"]


class Score(NamedTuple):
    precision: float
    recall: float
    f1: float
    gold: int | None = None  # the entities in the scored file, which a CSV file does not tell


@dataclass(frozen=True)
class ScoredRun:
    path: Path
    settings: Mapping[str, Any]
    # By the flag that named the scored file, dev_data or test_data, and then by method.
    scores: Mapping[str, Mapping[str, Score]]
    seed: int | None = None
    hashes: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def is_record(self) -> bool:
        return self.path.suffix == ".json"

    @property
    def kind(self) -> Kind:
        return KINDS.get(str(self.settings.get("tagger")), KINDS[Settings.tagger])

    def file(self, flag: str) -> str:
        """The path that was given to a flag, tidied; empty if there was none."""
        path = self.settings.get(flag)
        return os.path.normpath(path) if path else ""

    def identity(self, flag: str) -> str:
        """What tells that file from others: its content where that is known, else its path."""
        return self.hashes.get(flag) or self.file(flag)


def find_runs(folder: StrPath) -> list[ScoredRun]:
    """Every run under the folder, each once, in the order of their paths."""
    if not Path(folder).is_dir():
        problem = "is a file, not a folder" if Path(folder).exists() else "no such folder"
        raise InputError(f"{folder}: {problem}; give the folder that holds the results")
    runs = []
    for path in _distinct_files(Path(folder)):
        if _is_record(path):
            runs.append(_run_of_record(path))
        elif path.suffix == ".csv" and not _is_record(path.with_suffix(".json")):
            runs.extend(_runs_of_csv(path))
    if not runs:
        raise InputError(
            f"{folder}: holds no results-NAME.json or results-NAME.csv at any depth; "
            "give the --output_dir of finished runs"
        )
    return runs


def _is_record(path: Path) -> bool:
    return path.match("results-*.json") and os.path.lexists(path)


def _distinct_files(folder: Path) -> Iterator[Path]:
    """Follow links, as clusters often link their results from scratch space, but only once."""
    seen = {folder.resolve()}

    def is_new(path: Path) -> bool:
        real = Path(os.path.realpath(path))
        if path.name.startswith(".") or real in seen:
            return False
        seen.add(real)
        return True

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}; give a folder that you can read")

    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in sorted(folders) if is_new(Path(parent, name))]
        wanted = (Path(parent, name) for name in sorted(files) if name.endswith((".json", ".csv")))
        yield from filter(is_new, wanted)


def _run_of_record(path: Path) -> ScoredRun:
    record = read_record(path)
    try:
        scores = {
            f"{split}_data": {
                _method(method): _score(of["precision"], of["recall"], of["f1"], of["gold"])
                for method, of in methods.items()
            }
            for split, methods in record["scores"].items()
        }
        for name, kind in CSV_SETTINGS.items():
            value = record["settings"].get(name)
            if not isinstance(value, (str if kind is str else int | float) | None):
                raise ValueError(f"{value!r} cannot be a {name}")
        return ScoredRun(path, {**record["settings"]}, scores, record["seed"], {**record["hashes"]})
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: a damaged record ({cause}); restore or remove it") from error


class _Row(NamedTuple):
    line: int
    settings: dict[str, Any]
    method: str
    score: Score


def _runs_of_csv(path: Path) -> Iterator[ScoredRun]:
    """The runs of a file: one as it was written, or several if files were joined."""
    for settings, group in itertools.groupby(_csv_rows(path), key=lambda row: row.settings):
        rows = list(group)
        methods = _true_methods(path, rows)
        scores = {method: row.score for method, row in zip(methods, rows, strict=True)}
        yield ScoredRun(path, settings, {"test_data": scores})


def _csv_rows(path: Path) -> list[_Row]:
    """The rows of a file of results; none if it is some other CSV file, such as a corpus."""
    require_file(path, "RESULTS_DIR")
    must_be_results = path.name.startswith("results-")
    rows: list[_Row] = []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.reader(file)
        try:
            for cells in filter(None, reader):
                rows.append(_parse_row(reader.line_num, cells))
        except (ValueError, csv.Error) as error:
            if rows or must_be_results:
                raise InputError(
                    f"{path}:{reader.line_num}: {error}; mend the line or remove the file"
                ) from error
    if must_be_results and not rows:
        raise InputError(f"{path}: is empty; repeat that run or remove the file")
    return rows


def _parse_row(line: int, cells: list[str]) -> _Row:
    if len(cells) != len(CSV_COLUMNS):
        raise ValueError(
            f"expected {len(CSV_COLUMNS)} columns ({', '.join(CSV_COLUMNS)}), found {len(cells)}"
        )
    *given, method, precision, recall, f1 = cells
    settings = {}
    for (name, kind), cell in zip(CSV_SETTINGS.items(), given, strict=True):
        try:
            settings[name] = None if cell in ("", "None") else kind(cell)
        except ValueError:
            raise ValueError(f'"{cell}" cannot be a {name}') from None
    return _Row(line, settings, _method(method), _score(precision, recall, f1))


def _method(name: str) -> str:
    if not re.fullmatch(METHOD, name):
        raise ValueError(f'"{name}" is not a method, such as CMV, D-F, NC or a position')
    return name


def _score(precision: Any, recall: Any, f1: Any, gold: int | None = None) -> Score:
    for value in (precision, recall, f1):
        if not 0 <= float(value) <= 1:
            raise ValueError(f"a score of {value} is not a fraction between 0 and 1")
    return Score(float(precision), float(recall), float(f1), gold)


def _true_methods(path: Path, rows: list[_Row]) -> list[str]:
    """Name a run's rows, repairing those of start positions.

    The original writes its methods and then a row for each position, but for those rows it takes
    names from the start of its list again. So the position rows begin where a name comes twice,
    and none of their names can be trusted, even one that is a number.
    """
    names = [row.method for row in rows]
    repeat = next((i for i, name in enumerate(names) if name in names[:i]), None)
    if repeat is None:
        return names
    length = rows[0].settings["max_seq_length"] or 0
    positions = [1, *range(POSITION_STEP, length + 1, POSITION_STEP)]
    if len(rows) - repeat != len(positions):
        raise InputError(
            f"{path}:{rows[repeat].line}: {names[repeat]} comes twice, as where the original's "
            f"position rows begin, but length {length} has {len(positions)} positions and "
            f"{len(rows) - repeat} rows are left; keep each run whole and in a file of its own"
        )
    return [*names[:repeat], *map(str, positions)]
