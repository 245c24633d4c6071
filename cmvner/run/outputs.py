"""A run's files take the place of an earlier run's, which are set aside and not destroyed."""

import filecmp
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from cmvner.errors import InputError
from cmvner.run.records import are_of_one_run, prediction_path, read_record, record_path
from cmvner.taggers.kinds import PART_AND_METHOD
from cmvner.taggers.storage import is_same_model, keep_cards
from cmvner.taggers.tagger import Tagger
from cmvner.util.console import notice
from cmvner.util.files import (
    SET_ASIDE,
    StrPath,
    atomic_folder,
    close_to_others,
    inherit_permissions,
    shield,
    writing,
)

FOLDERS = ("output", "results")


class Outputs:
    """The files under one name in an output folder. Whoever changes them holds its lock."""

    def __init__(self, output_dir: StrPath, name: str, overwrite: bool = False) -> None:
        self._root, self._name, self._overwrite = Path(output_dir), name, overwrite
        self.record = record_path(output_dir, name)
        self._drafts: dict[Path, Path] = {}
        self._model_went_with_results = False

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, *failure: object) -> None:
        for folder in {draft.parent for draft in self._drafts.values()}:
            shutil.rmtree(folder, ignore_errors=True)

    def present(self) -> list[Path]:
        """Those that are there now, the record first."""
        alike = self.named_alike()
        predictions = {
            file for file in (*alike, *self._listed_by(self._name)) if not alike.get(file)
        }
        files = [self.record, self.record.with_suffix(".csv"), *sorted(predictions)]
        return [file for file in files if file.is_file()]

    def named_alike(self) -> dict[Path, str | None]:
        """Prediction files with our name, each with the other run that owns it, if one does.

        a-dev-CMV.tsv may be a's or a-dev's.
        """
        pattern = re.compile(rf"{re.escape(self._name)}-{PART_AND_METHOD}\.tsv")
        files = (file for file in self._root.glob("output/*.tsv") if pattern.fullmatch(file.name))
        return {file: self._other_owner(file) for file in files}

    def stored_record(self) -> dict[str, Any] | None:
        return _readable_record(self.record)

    def record_follows(self, model: StrPath) -> bool:
        """Whether the record names this model folder, and no later run has saved there."""
        record, config = self.stored_record(), Path(model, "config.json")
        named = record and record["settings"].get("ner_model_dir")
        if not named or Path(named).resolve() != Path(model).resolve() or not config.is_file():
            return False
        return config.stat().st_mtime <= self.record.stat().st_mtime

    def save_model(self, tagger: Tagger, folder: StrPath, beside_results: bool) -> None:
        """Nothing happens to the model that is there until the new one is whole."""

        def make_way(old: Path, new: Path) -> None:
            if self._overwrite or is_same_model(old, new):
                return
            if beside_results:
                # On another file system, the model would have to be copied, and might not fit.
                with suppress(OSError):
                    self._set_model_aside(old, self._root)
            if old.exists():
                self._set_model_aside(old, old.parent)

        with atomic_folder(folder, make_way) as draft:
            tagger.save(draft)
            keep_cards(Path(folder), draft)

    @contextmanager
    def draft(self, file: Path) -> Iterator[Path]:
        """Where to write `file`, which `publish` then puts in its place."""
        folder = file.with_name(f".{self._name}.drafts")
        with writing(file):
            if all(draft.parent != folder for draft in self._drafts.values()):
                shutil.rmtree(folder, ignore_errors=True)  # A killed run's.
                folder.mkdir(parents=True)
                close_to_others(folder)
            yield self._drafts.setdefault(file, folder / file.name)

    def publish(self) -> None:
        """The record is the first file to go and the last to come, as it marks a finished run."""
        with writing(self.record):
            earlier = list(dict.fromkeys([*self.present(), *filter(Path.exists, self._drafts)]))
            for file, draft in self._drafts.items():
                siblings = [other for other in earlier if other.parent == file.parent]
                inherit_permissions(draft, file, siblings or earlier)
            if earlier and not self._overwrite and not self._are_repeated(earlier):
                self._set_results_aside(earlier)
            for file in earlier:
                file.unlink(missing_ok=True)
            for file in sorted(self._drafts, key=self.record.__eq__):
                self._drafts[file].replace(file)

    def _are_repeated(self, earlier: list[Path]) -> bool:
        """Whether the drafts hold all that these files do."""

        def is_repeated(file: Path) -> bool:
            if file != self.record:
                return filecmp.cmp(file, self._drafts[file], shallow=False)
            old = self.stored_record()
            return old is not None and are_of_one_run(old, read_record(self._drafts[file]))

        is_all_there = self._drafts.keys() >= set(earlier) and not self._model_went_with_results
        return is_all_there and all(map(is_repeated, earlier))

    def _set_results_aside(self, files: list[Path]) -> None:
        folder = _free_folder(self._root, self._name, files[0], *FOLDERS)
        for file in files:
            (place := folder / file.parent.name).mkdir(parents=True, exist_ok=True)
            shield(place, file)
            shutil.move(file, place / file.name)
        notice(f"{folder}: moved the earlier run's files there; --overwrite deletes them instead")

    def _set_model_aside(self, model: Path, root: Path) -> None:
        with_results = self.record_follows(model)
        name, dated = (self._name, self.record) if with_results else (model.name, model)
        folder = _free_folder(root, name, dated, *FOLDERS, "model")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            shield(folder, model)
            model.rename(folder / "model")
        except OSError:
            for made in (folder, folder.parent):
                with suppress(OSError):
                    made.rmdir()
            raise
        self._model_went_with_results = with_results
        notice(f"{folder / 'model'}: moved the earlier model there; --overwrite deletes it instead")

    def _other_owner(self, file: Path) -> str | None:
        names = (file.stem[: dash.start()] for dash in re.finditer("-", file.stem))
        return next((n for n in names if n != self._name and file in self._listed_by(n)), None)

    def _listed_by(self, name: str) -> list[Path]:
        record = _readable_record(record_path(self._root, name))
        scores: Mapping[str, Any] = record["scores"] if record else {}
        return [prediction_path(self._root, name, part, m) for part in scores for m in scores[part]]


def _readable_record(path: Path) -> dict[str, Any] | None:
    try:
        return read_record(path)
    except InputError:  # It is missing, or is set aside without being understood.
        return None


def _free_folder(root: Path, name: str, dated: Path, *entries: str) -> Path:
    """Named for when the earlier run ended, so that its model and its results find one folder."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S', time.localtime(dated.stat().st_mtime))}"
    folders = (root / SET_ASIDE / (f"{stem}-{n}" if n > 1 else stem) for n in count(1))
    return next(f for f in folders if not any((f / entry).exists() for entry in entries))
