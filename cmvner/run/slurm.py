"""A run in a Slurm job, which the time limit may stop and a requeue start again from the top."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cmvner.run.outputs import Outputs
from cmvner.run.records import deciding_settings, slurm_job
from cmvner.settings import Settings
from cmvner.taggers.kinds import KINDS

CHECKPOINTS = "checkpoints"


def leaves_checkpoint_open(settings: Settings) -> bool:
    """Whether a network is trained without --checkpoint_dir. An empty one asks for none."""
    trains_network = KINDS[settings.tagger].takes("checkpoint_dir") and not settings.use_ner_model
    return trains_network and settings.checkpoint_dir is None


def checkpoints_by_default(settings: Settings) -> bool:
    return bool(slurm_job()) and leaves_checkpoint_open(settings)


def run_key(settings: Settings, data_hashes: Mapping[str, str]) -> str:
    """It is the same whenever a command is repeated on the same data."""
    run = deciding_settings(asdict(settings)), data_hashes
    return hashlib.sha256(json.dumps(run, sort_keys=True).encode()).hexdigest()[:12]


def default_checkpoint(settings: Settings, data_hashes: Mapping[str, str]) -> Path:
    """Each training has its own, so none is refused for what another left, or destroys that."""
    untested = replace(settings, confidences=False, also_context=False, sentence_in_context=False)
    key = run_key(untested, {**data_hashes, "test_data": ""})
    return Path(settings.output_dir, CHECKPOINTS, f"{settings.output_file}-{key}")


def clear_checkpoint(folder: Path, is_needed: bool) -> None:
    if not is_needed:
        shutil.rmtree(folder, ignore_errors=True)
    for made in (folder, folder.parent):
        with suppress(OSError):  # It holds a checkpoint, ours or another run's.
            made.rmdir()


def record_before_requeue(settings: Settings, key: str, outputs: Outputs) -> dict[str, Any] | None:
    """The record of this run, if this job has finished it already and its files are in place.

    A script that did its first runs again after each requeue might never reach its last.
    """
    record = outputs.stored_record() if int(os.environ.get("SLURM_RESTART_COUNT", 0)) else None
    if not record or (record.get("slurm_job_id"), record.get("key")) != (slurm_job(), key):
        return None
    has_model = not settings.saves_model or outputs.record_follows(str(settings.ner_model_dir))
    return record if has_model else None
