"""The folder of a model that is not BERT. Its config.json has the SHA-256 of each other file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cmvner.errors import InputError
from cmvner.util import files
from cmvner.util.files import StrPath

CONFIG = "config.json"
DAMAGED_MODEL_CURE = "copy the model folder again, or train it again"


@contextmanager
def saving_model(folder: StrPath, tagger: str, version: int, **config: Any) -> Iterator[Path]:
    """Yield a draft to fill, which then gets its config.json and takes the folder's place."""
    with files.atomic_folder(folder) as draft:
        yield draft
        written = sorted(filter(Path.is_file, draft.rglob("*")))
        checksums = {path.relative_to(draft).as_posix(): files.sha256_of(path) for path in written}
        header = {"tagger": tagger, "format_version": version}
        files.write_json(draft / CONFIG, header | config | {"sha256": checksums})


def check_model(folder: Path, tagger: str, version: int, parts: Iterable[str]) -> dict[str, Any]:
    """The configuration of a folder that `saving_model` wrote, if all of its files are intact."""
    files.recover_folder(folder)
    path = folder / CONFIG
    config = files.read_json(path)
    if config.get("tagger") != tagger:
        raise InputError(f"{path}: not a {tagger} model; train one with --tagger {tagger}")
    files.require_known_format(path, config.get("format_version"), version)
    checksums = config.get("sha256")
    if not isinstance(checksums, dict):
        raise InputError(f'{path}: "sha256" does not list the model\'s files; {DAMAGED_MODEL_CURE}')
    for name in dict.fromkeys([*parts, *checksums]):
        require_checksum(folder / name, checksums.get(name))
    return config


def require_checksum(path: Path, sha256: object) -> None:
    try:
        found = files.sha256_of(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {DAMAGED_MODEL_CURE}") from error
    if found != sha256:
        raise InputError(
            f"{path}: damaged, as its checksum is not the one in {CONFIG}; {DAMAGED_MODEL_CURE}"
        )
