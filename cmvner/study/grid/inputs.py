"""Whether the data and models that a grid's runs read are on disk, and still the same."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cmvner.corpus.reading import corpus_digest, require_corpus_files
from cmvner.errors import InputError
from cmvner.run.command_line import parse_settings
from cmvner.run.records import read_record
from cmvner.settings import Effect, Settings, flags_with
from cmvner.study.grid.plan import PLAN_FILE, Arm, Grid
from cmvner.study.grid.runs import ENTRY
from cmvner.taggers.bert.sources import open_pretrained
from cmvner.util.files import sha256_of
from cmvner.util.hub import cached_folder, is_hub_name, model_folder


def require_same_inputs(grid: Grid) -> None:
    digests = {(path, digest) for arm in grid.arms for path, digest in arm.data.items()}
    for path, digest in sorted(digests):
        require_corpus_files(path, f"that it is still where {grid.folder / PLAN_FILE} names it")
        if corpus_digest(path) != digest:
            raise InputError(
                f"{path}: has changed since the grid in {grid.folder} began; "
                "restore it, or start a grid in another --output_dir"
            )
    for arm in grid.unfinished_arms():
        if arm.settings["bert_model"] and (records := _records(grid, arm)):
            _require_same_vocabulary(arm, records[0])


def _require_same_vocabulary(arm: Arm, record: Path) -> None:
    """A name can come to mean another revision: a recipe takes a folder that is fetched later."""
    with working_in(arm.working_dir):
        model = str(parse_settings(arm.common_flags).bert_model)
        folder = cached_folder(model) if is_hub_name(model) else Path(model).absolute()
    if folder and (file := folder / "vocab.txt").is_file():
        used = read_record(record).get("hashes", {}).get("vocabulary")
        if used and used != sha256_of(file):
            raise InputError(
                f"{file}: is not the vocabulary of the finished {arm.name} runs; "
                "restore their model, or start a grid in another --output_dir"
            )


def require_models_on_disk(grid: Grid) -> None:
    """Compute nodes are usually offline, so a job that has to download would only fail."""
    downloads: dict[str, str] = {}
    for arm in grid.unfinished_arms():
        with working_in(arm.working_dir):
            settings = parse_settings(arm.common_flags)
            model = settings.bert_model or settings.frozen_bert
            if model and is_hub_name(model) and not cached_folder(model):
                downloads.setdefault(model, _download_command(grid, arm, settings))
            else:
                _require_sources(arm, settings)
    if downloads:
        raise InputError(
            f"{', '.join(downloads)}: not on disk, and compute nodes usually cannot download; "
            f"before you submit, run: {' && '.join(downloads.values())}"
        )


def _require_sources(arm: Arm, settings: Settings) -> None:
    if arm.kind.takes("bert_model"):
        open_pretrained(settings).check(load_tensorflow=False)
    if settings.frozen_bert:
        model_folder(settings.frozen_bert)
    for flag in flags_with(Effect.SOURCE):
        paths = getattr(settings, flag)
        for path in paths if isinstance(paths, list | tuple) else ():
            if not Path(path).exists():
                raise InputError(f"{path}: no such file; check --{flag}")


def _download_command(grid: Grid, arm: Arm, settings: Settings) -> str:
    # A fetched folder takes the hub name's place in a recipe, and results bind an arm to that name.
    if settings.recipe and not (arm.names_its_model or arm.superseded_model or _records(grid, arm)):
        name = settings.recipe.rpartition("-")[0]
        arguments = ["fetch", "models", name, "--models_dir", settings.models_dir]
    else:
        arguments = [*arm.common_flags, "--dry_run"]
    command = shlex.join([sys.executable, str(ENTRY), *arguments])
    return f"(cd {shlex.quote(arm.working_dir)} && {command})"


def _records(grid: Grid, arm: Arm) -> list[Path]:
    return [run.record for run in grid.runs_of(arm) if run.record.exists()]


@contextmanager
def working_in(folder: str) -> Iterator[None]:
    """The paths among an arm's flags are relative to the folder that it was planned in."""
    previous = Path.cwd()
    try:
        os.chdir(folder)
    except OSError as error:
        raise InputError(
            f"{folder}: the grid's runs start there ({error.strerror}); "
            "restore it, or repeat the grid's flags from another folder"
        ) from error
    try:
        yield
    finally:
        os.chdir(previous)
