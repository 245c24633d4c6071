"""A model's folder. Unless it holds BERT, config.json has the SHA-256 of each file but the card."""

import filecmp
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from cmvner.errors import InputError
from cmvner.taggers.card import CARD, is_edited, write_card
from cmvner.util import files
from cmvner.util.console import notice
from cmvner.util.files import StrPath

CONFIG = "config.json"
DAMAGED_MODEL_CURE = "copy the model folder again, or train it again"


@contextmanager
def model_draft(folder: StrPath, labels: Sequence[str]) -> Iterator[Path]:
    """Yield a draft to fill, which then gets its card and takes the folder's place."""
    with files.atomic_folder(folder) as draft:
        yield draft
        if labels:  # A BiLSTM's frozen BERT has none, and is no tagger.
            write_card(draft, labels, run=None, scores={})
        keep_cards(Path(folder), draft)


def keep_cards(old: Path, new: Path) -> None:
    """Copy what the user has written about the old model into the draft of the new one."""
    if not (cards := cards_in(old)):
        return
    if not holds_our_model(old):
        raise InputError(
            f"{old}: holds {min(cards).name}, but no model that cmv-ner saved; "
            "choose another folder"
        )
    for card in cards:
        if card.name != CARD or is_same_model(old, new):  # Its scores still hold.
            shutil.copy(card, new)
        elif is_edited(card):
            names = (f"README-edited-{number}.md" for number in count(1))
            name = next(name for name in names if not (old / name).exists())
            shutil.copy(card, new / name)
            notice(f"{card}: is edited, and describes the earlier model; keeping it as {name}")


def cards_in(folder: Path) -> list[Path]:
    """The card, the edited cards of earlier models, and an editor's backups of them."""
    return [file for file in folder.glob("*README*") if file.is_file()]


def holds_our_model(folder: Path) -> bool:
    """Every BERT of ours has labels.txt, and a pretrained one none; other kinds name themselves."""
    if (folder / "labels.txt").exists():
        return True
    return (folder / CONFIG).is_file() and "tagger" in files.read_json(folder / CONFIG)


def is_same_model(old: Path, new: Path) -> bool:
    """Two models mostly differ in their first bytes, so this seldom reads their weights whole."""

    def parts(folder: Path) -> list[Path]:
        found = set(filter(Path.is_file, folder.rglob("*"))).difference(cards_in(folder))
        return sorted(file.relative_to(folder) for file in found)

    names = parts(old)
    return names == parts(new) and all(filecmp.cmp(old / n, new / n, shallow=False) for n in names)


@contextmanager
def saving_model(
    folder: StrPath, tagger: str, version: int, labels: Sequence[str], **config: Any
) -> Iterator[Path]:
    """The draft of a model that is not BERT, which gets its config.json once it is filled."""
    with model_draft(folder, labels) as draft:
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
