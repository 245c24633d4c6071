"""What a run leaves in results/: the original's CSV file, and a JSON record of everything."""

import csv
import os
import platform
from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from cmvner.base.files import StrPath, atomic_file, read_json, require_known_format, write_json
from cmvner.errors import InputError

FORMAT_VERSION = 1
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
LIBRARIES = (
    *("cmv-ner", "tensorflow", "tensorflow-cpu", "keras", "tensorflow-addons", "numpy"),
    *("transformers", "tokenizers", "python-crfsuite"),
)


def record_path(output_dir: StrPath, name: str) -> Path:
    return Path(output_dir, "results", f"results-{name}.json")


def prediction_path(output_dir: StrPath, name: str, part: str, method: str) -> Path:
    return Path(output_dir, "output", f"{name}{'' if part == 'test' else f'-{part}'}-{method}.tsv")


def write_record(path: StrPath, content: dict[str, Any]) -> None:
    surroundings = {"versions": library_versions(), "slurm_job_id": _slurm_job()}
    write_json(path, {"format_version": FORMAT_VERSION, **content, **surroundings})


def read_record(path: StrPath) -> dict[str, Any]:
    record = read_json(path)
    if not {"format_version", "settings", "scores"} <= record.keys():
        raise InputError(f"{path}: not a run record; move it out of the results")
    require_known_format(path, record["format_version"], FORMAT_VERSION)
    return record


def write_rows(path: StrPath, rows: Iterable[Sequence[object]]) -> None:
    with atomic_file(path) as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _slurm_job() -> str | None:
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
