"""Fetch the recipes' pretrained models into folders that need no network."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import HfApi, hf_hub_url

from cmvner.errors import CommandError
from cmvner.recipes import SETUPS, fetched_folder
from cmvner.recipes.slides import SLIDE_MODELS
from cmvner.util.files import atomic_folder, sha256_of
from cmvner.util.hub import (
    DESCRIPTION_FILES,
    SHARD_INDEX,
    WEIGHT_FILES,
    announce_download,
    is_full_disk,
    split_revision,
)

_WEIGHTS = tuple(name for name in WEIGHT_FILES if name != SHARD_INDEX)  # None of them is sharded.
_VOCABULARIES = ("vocab.txt", "tokenizer.json")


class Pin(NamedTuple):
    commit: str
    weights_sha256: str


# A model without a pin comes from its revision or main branch, checked by the hub's checksum.
PINS = {
    "google-bert/bert-base-multilingual-cased": Pin(
        "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
        "876f584f15ebf14887dec17539c114bb99a032e96b9e72507a51c41e205337fc",
    ),
    "google-bert/bert-base-german-cased": Pin(
        "0b061b4f7ce140d10dce6b6bd8a77da8ec80931b",
        "a89b4ca42f0a785b35a7c9da3044fdee3225424afb76a12c3c124de51a359c97",
    ),
}


def fetch_model(name: str, models_dir: Path, endpoint: str | None = None) -> None:
    """The folder appears only when it is whole, so one that exists is left as it is."""
    hub_name = SETUPS[name].versioned_name if name in SETUPS else SLIDE_MODELS[name]
    folder = fetched_folder(hub_name, models_dir)
    if name in SETUPS:
        SETUPS[name].require_revision(folder)
    if not folder.is_dir():
        _fill(folder, hub_name, endpoint)
    print(f"{folder}: {hub_name}", flush=True)


def _fill(folder: Path, hub_name: str, endpoint: str | None) -> None:
    hub = HfApi(endpoint=endpoint, token=False)
    announce_download(hub_name, hub.endpoint, folder)
    hub_name, revision = split_revision(hub_name)
    with atomic_folder(folder) as draft:
        try:
            commit = _download(hub, hub_name, revision, draft)
        except CommandError:
            raise
        except Exception as error:  # The hub's client lets its HTTP library's own errors through.
            if is_full_disk(error):
                raise  # `atomic_folder` reports it.
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise CommandError(
                f"{hub_name}: could not be fetched ({cause}); run this where there is a network, "
                f"or copy the model's files into {folder}"
            ) from error
        shutil.rmtree(draft / ".cache", ignore_errors=True)
        source = f"{hub_name}@{commit}\n" + (f"revision {revision}\n" if revision else "")
        (draft / "SOURCE").write_text(source, encoding="utf-8")


def _download(hub: HfApi, hub_name: str, revision: str | None, folder: Path) -> str:
    pin = PINS.get(hub_name)
    info = hub.model_info(hub_name, revision=pin.commit if pin else revision, timeout=60)
    commit = info.sha or revision or "main"
    offered = {file.rfilename for file in info.siblings or ()}
    weights = _choose_weights(hub_name, offered)
    # `snapshot_download` would also ask for a listing of the repository, which a mirror may lack.
    for name in (*offered.intersection(DESCRIPTION_FILES), weights):
        hub.hf_hub_download(hub_name, name, revision=commit, local_dir=folder)

    url = hf_hub_url(hub_name, weights, revision=commit, endpoint=hub.endpoint)
    expected = pin.weights_sha256 if pin else hub.get_hf_file_metadata(url=url).etag or ""
    if not re.fullmatch("[0-9a-f]{64}", expected):
        raise CommandError(f"{hub_name}: the hub gives no checksum for {weights}; use another hub")
    if sha256_of(folder / weights) != expected:
        raise CommandError(
            f"{hub_name}: {weights} has the wrong checksum, so it was not kept; fetch it again"
        )
    return commit


def _choose_weights(hub_name: str, offered: set[str]) -> str:
    """The best of the model's files of weights, provided that it has its other files too."""
    for choices in (_WEIGHTS, _VOCABULARIES, ("config.json",)):
        if offered.isdisjoint(choices):
            raise CommandError(
                f"{hub_name}: the hub has no {' or '.join(choices)} for it; get the model's "
                "checkpoint from its authors, and name it with --init_checkpoint"
            )
    return next(name for name in _WEIGHTS if name in offered)
