"""What a run leaves in results/: the original's CSV file, and a JSON record of everything."""

import csv
import json
import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from cmvner.errors import InputError
from cmvner.settings import Settings, with_precision, without_unused
from cmvner.util.console import format_table, percent
from cmvner.util.files import StrPath, atomic_file, read_json, require_known_format, write_json

# In version 2, `train_data` is a list. A run on one file is still recorded as version 1.
FORMAT_VERSION = 2
# The first columns of the CSV file, before the method and its scores.
CSV_SETTINGS = {
    "output_file": str,
    "max_seq_length": int,
    "bert_config_file": str,
    "num_train_epochs": int,
    "learning_rate": float,
    "batch_size": int,
    "predict_position": int,
    "train_data": str,
    "test_data": str,
}
DATA_FLAGS = ("train_data", "dev_data", "test_data")
# These change nothing in a run's files. The data count by their hashes, wherever they lie.
_INCIDENTAL = {
    *("checkpoint_dir", "checkpoint_steps", "checkpoint_minutes", "join_seconds", "trust_network"),
    *("output_dir", "overwrite", "log_steps", "tensorboard", "dry_run", *DATA_FLAGS),
}
LIBRARIES = (
    *("cmv-ner", "tensorflow", "tensorflow-cpu", "keras", "tensorflow-addons", "numpy"),
    *("transformers", "tokenizers", "python-crfsuite"),
)


def record_path(output_dir: StrPath, name: str) -> Path:
    return Path(output_dir, "results", f"results-{name}.json")


def prediction_path(output_dir: StrPath, name: str, part: str, method: str) -> Path:
    return Path(output_dir, "output", f"{name}{'' if part == 'test' else f'-{part}'}-{method}.tsv")


def joined_name(files: Any) -> Any:
    """One name for a list of training files, as if they were joined in the first one's folder."""
    if not isinstance(files, list):
        return files
    first, *others = map(Path, files)
    names = (p.name if p.parent == first.parent else "-".join(p.parts[-2:]) for p in others)
    return "+".join([str(first), *names])


def write_record(path: StrPath, content: dict[str, Any]) -> None:
    surroundings = {"versions": library_versions(), "slurm_job_id": slurm_job()}
    settings = without_unused(content["settings"])
    version = FORMAT_VERSION if isinstance(settings.get("train_data"), list) else 1
    write_json(path, {"format_version": version, **content, "settings": settings, **surroundings})


def read_record(path: StrPath) -> dict[str, Any]:
    record = read_json(path)
    if not {"format_version", "settings", "scores"} <= record.keys():
        raise InputError(f"{path}: not a run record; move it out of the results")
    require_known_format(path, record["format_version"], FORMAT_VERSION)
    return record


def deciding_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in without_unused(settings).items() if name not in _INCIDENTAL
    }


def are_of_one_run(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether two records agree in all but timings. A flag that one predates had its default."""
    defaults = json.loads(json.dumps(asdict(Settings())))

    def essence(record: Mapping[str, Any]) -> list[Any]:
        settings = defaults | with_precision(record["settings"])
        settings["reading"] = defaults["reading"] | settings["reading"]
        return [deciding_settings(settings), *map(record.get, ("seed", "hashes", "scores"))]

    return essence(old) == essence(new)


def print_scores(scores: Mapping[str, Mapping[str, Any]]) -> None:
    """Those of a record, as a table."""
    table = [["data", "method", "precision", "recall", "F1"]]
    for part, methods in scores.items():
        for method, of in methods.items():
            table.append([part, method, *map(percent, (of["precision"], of["recall"], of["f1"]))])
    if scores:
        print(format_table(table, text_columns=2))


def has_csv_row(method: str) -> bool:
    """Valid paths have none, since scripts for the original's file count on its rows."""
    return method.removeprefix("D-") not in ("CMVV", "NCV")


def write_rows(path: StrPath, rows: Iterable[Sequence[object]]) -> None:
    with atomic_file(path) as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def slurm_job() -> str | None:
    """The SLURM_JOB_ID of an array's last task would stand for the whole array."""
    if task := os.environ.get("SLURM_ARRAY_TASK_ID"):
        return f"{os.environ.get('SLURM_ARRAY_JOB_ID')}_{task}"
    return os.environ.get("SLURM_JOB_ID")


def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
