"""Finding a model's files, in a folder or on the Hugging Face hub."""

import re
import sys
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path

from cmvner.base.files import StrPath, recover_folder
from cmvner.errors import InputError

DESCRIPTION_FILES = [
    "config.json",
    "labels.txt",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
]
# In order of preference. PyTorch's own format is a pickle, which we never load.
WEIGHT_FILES = ("model.safetensors", "tf_model.h5")
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@\w[\w.-]*)?")
SECONDS_FOR_AN_ANSWER = 10


def model_folder(name_or_folder: StrPath, weights: bool = True) -> Path:
    """The folder itself, or the hub's cached copy of the files that we read.

    A hub name may end with @REVISION. A cached model is used without asking the hub for a newer.
    """
    recover_folder(name_or_folder)
    if Path(name_or_folder).is_dir():
        return Path(name_or_folder)
    name = str(name_or_folder)
    if Path(name).exists():
        raise InputError(f"{name}: is a file; give the model's folder or its hub name")
    if not HUB_NAME.fullmatch(name):
        raise InputError(f"{name}: no such folder; give a model's folder or its hub name")

    return cached_folder(name, weights) or _download(name, weights)


def split_revision(name: str) -> tuple[str, str | None]:
    repository, _, revision = name.partition("@")
    return repository, revision or None


def cached_folder(name: str, weights: bool = True) -> Path | None:
    with suppress(OSError, ValueError):  # Not there, or only in part.
        folder = _snapshot(name, DESCRIPTION_FILES, local_files_only=True)
        needed = [("vocab.txt", "tokenizer.json", "vocab.json"), *[WEIGHT_FILES] * weights]
        if all(any((folder / file).is_file() for file in files) for files in needed):
            return folder
    return None


def _download(name: str, weights: bool) -> Path:
    try:
        _require_answer(name)
        folder = _snapshot(name, DESCRIPTION_FILES)  # First, so that weights mark a whole model.
        for file in WEIGHT_FILES if weights else ():
            folder = _snapshot(name, [file])
            if (folder / file).exists():
                break
    except Exception as error:  # The hub's client passes on its HTTP library's own errors.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name}: no such folder, and the hub did not supply a model of that name ({reason}); "
            "check the name, or give its folder; where there is a network, a training command "
            "with --dry_run leaves the model in the cache"
        ) from error
    return folder


def _require_answer(name: str) -> None:
    """A download has no time-out, and that of a request does not cover looking up the host."""
    from huggingface_hub import HfApi

    repository, revision = split_revision(name)
    with ThreadPool(1) as pool:  # An executor's thread would hold up the exit.
        answer = pool.apply_async(HfApi().model_info, [repository], {"revision": revision})
        answer.wait(SECONDS_FOR_AN_ANSWER)
        if not answer.ready():
            raise TimeoutError(f"no answer in {SECONDS_FOR_AN_ANSWER} seconds")
        answer.get()


def _snapshot(name: str, files: list[str], local_files_only: bool = False) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars, logging

    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        disable_progress_bars()
    repository, revision = split_revision(name)
    return Path(
        snapshot_download(
            repository, revision=revision, allow_patterns=files, local_files_only=local_files_only
        )
    )
