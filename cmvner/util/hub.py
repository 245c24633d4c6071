"""Finding a model's files, in a folder or on the Hugging Face hub."""

import os
import re
import sys
from contextlib import suppress
from errno import EDQUOT, EFBIG, ENOSPC
from pathlib import Path
from urllib.parse import urlsplit

from cmvner.errors import CommandError, InputError
from cmvner.util.console import notice
from cmvner.util.files import StrPath, read_json, recover_folder

DESCRIPTION_FILES = [
    "config.json",
    "labels.txt",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
]
SHARD_INDEX = "model.safetensors.index.json"
# In order of preference.
WEIGHT_FILES = ("model.safetensors", SHARD_INDEX, "tf_model.h5", "pytorch_model.bin")
# Neither a path, which could leave the folder, nor a pattern, which could fetch other files.
SHARD_NAME = re.compile(r"\w[\w.-]{0,200}\.safetensors")
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@\w[\w.-]*)?")
HUB_PREFIX = "hf://"
# Where our scripts and docs keep models. From another working directory they are still no owners
# on the hub, where anybody could take those names.
OWN_FOLDERS = ("models", "ner-models")
TIMEOUT_SECONDS = 10


def is_hub_name(model: StrPath) -> bool:
    """Whether to look on the hub and in its cache. A mistyped path must never lead there."""
    if not isinstance(model, str) or not HUB_NAME.fullmatch(model.removeprefix(HUB_PREFIX)):
        return False
    if model.startswith(HUB_PREFIX):
        return True
    first = Path(model.partition("/")[0])
    # A link counts even while its target is missing, as on a disk that is not mounted.
    is_local = first.is_dir() or first.is_symlink() or Path(model).exists()
    return not is_local and first.name not in OWN_FOLDERS


def model_name(model: StrPath) -> str:
    """As a flag would give it. A `Path` never means the hub."""
    name = os.fsdecode(model)
    return f"./{name}" if not isinstance(model, str) and is_hub_name(name) else name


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
    if is_hub_name(name_or_folder):
        return cached_folder(name, weights) or _download(name, weights)

    name = name.removeprefix("./")
    if not HUB_NAME.fullmatch(name):
        raise InputError(f"{name}: no such folder; give a model's folder or its hub name")
    cure = "check the name and the working directory"
    if name.partition("/")[0] not in OWN_FOLDERS:
        cure += f', or, for the hub\'s model of that name, give "{HUB_PREFIX}{name}"'
    raise InputError(f"{name}: no such folder in {Path.cwd()}; {cure}")


def split_revision(name: str) -> tuple[str, str | None]:
    repository, _, revision = name.removeprefix(HUB_PREFIX).partition("@")
    return repository, revision or None


def cached_folder(name: str, weights: bool = True) -> Path | None:
    with suppress(OSError, ValueError):  # Not there, or only in part.
        folder = _snapshot(name, DESCRIPTION_FILES, local_files_only=True)
        vocabularies = ("vocab.txt", "tokenizer.json", "vocab.json")
        has_vocabulary = any((folder / file).is_file() for file in vocabularies)
        if has_vocabulary and (not weights or _has_weights(folder)):
            return folder
    return None


def shards_of(index: Path) -> list[Path]:
    """The files that an index of sharded weights names, all of them beside it."""
    places = read_json(index).get("weight_map")
    names = set(map(str, places.values())) if isinstance(places, dict) else set()
    if not names or not all(map(SHARD_NAME.fullmatch, names)):
        raise InputError(
            f'{index}: its "weight_map" must name .safetensors files in its own folder; '
            "fetch or copy the model again"
        )
    return [index.with_name(name) for name in sorted(names)]


def _has_weights(folder: Path) -> bool:
    best = next((folder / file for file in WEIGHT_FILES if (folder / file).is_file()), None)
    if best and best.name == SHARD_INDEX:
        return all(map(Path.is_file, shards_of(best)))
    return best is not None


def announce_download(name: str, endpoint: str, folder: StrPath) -> None:
    # Only the host, since a mirror's address may hold a password.
    notice(f"downloading {name} from {urlsplit(endpoint).hostname} into {folder}")


def is_full_disk(error: Exception) -> bool:
    """The hub's client raises OSError for failures of the network too."""
    return isinstance(error, OSError) and error.errno in (ENOSPC, EDQUOT, EFBIG)


def _download(name: str, weights: bool) -> Path:
    from huggingface_hub.constants import ENDPOINT, HF_HUB_CACHE

    announce_download(name, ENDPOINT, HF_HUB_CACHE)
    try:
        _require_answer(name)
        folder = _snapshot(name, DESCRIPTION_FILES)  # First, so that weights mark a whole model.
        for file in WEIGHT_FILES if weights else ():
            folder = _snapshot(name, [file])
            if (folder / file).exists():
                if file == SHARD_INDEX:
                    _snapshot(name, [shard.name for shard in shards_of(folder / file)])
                break
    except InputError:
        raise
    except Exception as error:  # The hub's client passes on its HTTP library's own errors.
        reason = str(error).strip().partition("\n")[0]
        if is_full_disk(error):
            raise CommandError(
                f"{HF_HUB_CACHE}: {name} could not be written there ({reason}); make room, or set "
                "HF_HUB_CACHE to a folder on another disk"
            ) from error
        raise InputError(
            f"{name}: no such folder, and the hub did not supply a model of that name ({reason}); "
            "check the name, or give its folder, or use it once where there is a network, which "
            "leaves it in the cache (for training, --dry_run is enough)"
        ) from error
    return folder


def _require_answer(name: str) -> None:
    """`snapshot_download` has no time-out, so behind a silent firewall it would wait for ever."""
    from huggingface_hub import model_info

    repository, revision = split_revision(name)
    model_info(repository, revision=revision, timeout=TIMEOUT_SECONDS)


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
