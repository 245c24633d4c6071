"""A training run's whole state in one file, which is replaced whole or not at all.

The file is a NumPy archive, written an array at a time so that saving needs little memory. Data
order and dropout follow from the seed and the step, so no random state is stored.
"""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cmvner.errors import CommandError, InputError
from cmvner.settings import FLAGS, Settings, with_precision
from cmvner.util.console import warn
from cmvner.util.files import StrPath, atomic_file, require_known_format
from cmvner.util.locks import is_claimed, lock_file
from cmvner.util.signals import StopSignals

FORMAT_VERSION = 2  # Version 1 holds every row of the piece embeddings, and 2 only the used ones.
HEADER = "header.json"

Upgrade = Callable[[Callable[[str], np.ndarray]], Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class Header:
    """`identity` holds all that decides the course of a run, by the names a user knows."""

    identity: dict[str, Any]
    step: int
    seconds: float
    loss_scale: float
    steps_at_scale: int
    format_version: int = FORMAT_VERSION


class Checkpoint:
    def __init__(
        self, folder: StrPath, flag: str = "--checkpoint_dir", is_optional: bool = False
    ) -> None:
        self._is_optional = is_optional
        self.path, self._flag = Path(folder) / "checkpoint.npz", flag
        self._lock_file = Path(folder) / ".checkpoint.lock"

    def header(self) -> Header | None:
        if not self.path.exists():
            return None
        with self._archive() as archive:
            stored = json.loads(archive.read(HEADER))
            require_known_format(self.path, stored.get("format_version"), FORMAT_VERSION)
            return Header(**stored)

    def step(self) -> int:
        header = self.header()
        return header.step if header else 0

    def require_identity(self, identity: Mapping[str, Any]) -> None:
        """Refuse a checkpoint of another run. A flag that it predates had its default."""
        header = self.header()
        defaults = {f"--{flag}": getattr(Settings, flag) for flag in FLAGS}
        earlier = defaults | with_precision(header.identity, "--") if header else {}
        for key, stored in earlier.items():
            if key in identity and identity[key] != stored:
                readable = key.startswith("--") or isinstance(stored, int)  # Not a digest.
                detail = f" ({stored}, now {identity[key]})" if readable else ""
                raise InputError(
                    f"{self.path}: belongs to a run with other {key}{detail}; "
                    f"repeat that run's command, or choose another {self._flag}"
                )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs from saving here. Each would replace the other's progress."""
        with lock_file(self._lock_file) as claim:
            if not claim:
                raise InputError(
                    f"{self.path.parent}: another run is training there, or still saving; "
                    f"wait until it has ended, or choose another {self._flag}"
                )
            yield

    @contextmanager
    def warn_if_optional(self) -> Iterator[None]:
        """A failure to write a checkpoint that nobody asked for is only a warning."""
        try:
            yield
        except CommandError as error:
            if not self._is_optional:
                raise
            warn(f"{error}; going on, but for a checkpoint give a --checkpoint_dir with room")

    def in_use(self) -> bool:
        return is_claimed(self._lock_file)

    def save(self, header: Header, variables: Mapping[str, Any]) -> None:
        with atomic_file(self.path, binary=True) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(HEADER, json.dumps(asdict(header), indent=2))
            for name, variable in variables.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, variable.numpy(), allow_pickle=False)

    def restore(
        self, variables: Mapping[str, Any], upgrade: Upgrade | None = None, **if_present: Any
    ) -> None:
        """`if_present` are the variables that the checkpoints of earlier releases lack."""

        def read(name: str) -> np.ndarray:
            with archive.open(f"{name}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)

        header = self.header()
        with self._archive() as archive:
            upgraded = upgrade(read) if upgrade and header and header.format_version == 1 else {}
            present = {n: v for n, v in if_present.items() if f"{n}.npy" in archive.namelist()}
            for name, variable in {**variables, **present}.items():
                variable.assign(upgraded[name] if name in upgraded else read(name))

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                yield archive
        except (zipfile.BadZipFile, OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.path}: damaged ({error}); restore it, or remove it to train from the start"
            ) from error


@dataclass(frozen=True)
class Checkpointing:
    """Where and how often a run saves itself, and what tells it to stop."""

    checkpoint: Checkpoint
    every: int
    identity: dict[str, Any]
    signals: StopSignals
    minutes: float = Settings.checkpoint_minutes

    def is_due(self, step: int, unsaved_seconds: float) -> bool:
        return step % self.every == 0 or unsaved_seconds >= 60 * self.minutes
