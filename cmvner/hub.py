"""Finding a model's files, in a folder or on the Hugging Face hub."""

import re
import sys
from pathlib import Path

from cmvner.errors import InputError
from cmvner.files import StrPath, recover_folder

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
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def model_folder(name_or_folder: StrPath, weights: bool = True) -> Path:
    """The folder itself, or the hub's cached copy of the files that we read."""
    recover_folder(name_or_folder)
    if Path(name_or_folder).is_dir():
        return Path(name_or_folder)
    name = str(name_or_folder)
    if Path(name).exists():
        raise InputError(f"{name}: is a file; give the model's folder or its hub name")
    if not HUB_NAME.fullmatch(name):
        raise InputError(f"{name}: no such folder; give a model's folder or its hub name")

    folder = _download(name, DESCRIPTION_FILES + ["model.safetensors"] * weights)
    if weights and not (folder / "model.safetensors").exists():
        folder = _download(name, ["tf_model.h5"])
    return folder


def _download(name: str, files: list[str]) -> Path:
    import huggingface_hub
    from huggingface_hub.utils import disable_progress_bars, logging

    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        disable_progress_bars()
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))
    except Exception as error:  # The hub's client passes on its HTTP library's own errors.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name}: no such folder, and the hub did not supply a model of that name ({reason}); "
            "check the name, or fetch the model where there is a network and give its folder"
        ) from error
