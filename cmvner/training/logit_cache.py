"""The network's outputs so far, kept beside the checkpoint so that prediction resumes too.

Each save adds a NumPy archive of the batches since the one before. A batch is filed under a
digest of its input and of the checkpoint, so other text or other weights never find it.
"""

import hashlib
import json
import secrets
import time
import zipfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmvner.training.checkpoints import Header
from cmvner.util.console import duration, notice, warn
from cmvner.util.files import atomic_file, remove_abandoned_drafts, require_known_format

FORMAT_VERSION = 1
FILE_NAME = "checkpoint-logits-{}.npz"
# A GPU computes gigabytes of logits between two timed saves, and they wait in memory.
MOST_UNSAVED_BYTES = 128 << 20

Batch = Sequence[np.ndarray]


class Entry(NamedTuple):
    logits: np.ndarray  # [pieces, labels]
    seconds: float


class LogitCache:
    """Saves every `minutes` and when the run is stopped, and tidies up when it succeeds.

    Several runs may test the weights of one finished checkpoint, so it removes only the files
    that it wrote or used up.
    """

    def __init__(
        self,
        folder: Path,
        checkpoint: Header,
        minutes: float,
        around_save: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._folder, self._interval, self._around_save = folder, 60 * minutes, around_save
        # The header's training time sets apart even two checkpoints of the same settings.
        self._checkpoint = json.dumps(asdict(checkpoint), sort_keys=True).encode()
        self._earlier: dict[str, Entry] = {}
        self._unsaved: dict[str, Entry] = {}
        self._keys_in: dict[Path, set[str]] = {}
        self._used: set[str] = set()
        self._unsaved_bytes, self._saved_at = 0, time.monotonic()
        self.seconds_recalled = 0.0

    def __enter__(self) -> "LogitCache":
        for path in self._folder.glob(FILE_NAME.format("*")):
            entries = _read(path)
            self._earlier |= entries
            self._keys_in[path] = set(entries)
        if self._earlier:
            spent = duration(sum(entry.seconds for entry in self._earlier.values()))
            notice(f"resuming prediction; batches saved: {len(self._earlier):,}, in {spent}")
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure is None:
            for path, keys in self._keys_in.items():
                if keys <= self._used:
                    path.unlink(missing_ok=True)
            remove_abandoned_drafts(self._folder / FILE_NAME.format("*"))
        elif self._unsaved and not issubclass(failure, Exception):  # A signal, or Ctrl-C.
            self._save()
            notice(f"saved the prediction so far in {self._folder}")

    def recall(self, batch: Batch) -> np.ndarray | None:
        """The logits that this batch got before the run was stopped."""
        key = self._key(batch)
        self._used.add(key)
        if not (entry := self._earlier.pop(key, None)):
            return None
        self.seconds_recalled += entry.seconds
        return entry.logits

    def keep(self, batch: Batch, logits: np.ndarray, seconds: float) -> None:
        key = self._key(batch)
        self._used.add(key)
        self._unsaved[key] = Entry(logits, seconds)
        self._unsaved_bytes += logits.nbytes
        is_due = time.monotonic() - self._saved_at >= self._interval
        if is_due or self._unsaved_bytes > MOST_UNSAVED_BYTES:
            self._save()

    def _key(self, batch: Batch) -> str:
        digest = hashlib.sha256(self._checkpoint)
        digest.update(np.array(batch[0].shape, "<i4").tobytes())
        for array in batch:
            digest.update(array.astype("<i4").tobytes())
        return digest.hexdigest()

    def _save(self) -> None:
        seconds = {key: entry.seconds for key, entry in self._unsaved.items()}
        header = json.dumps({"format_version": FORMAT_VERSION, "seconds": seconds})
        arrays: dict[str, Any] = {key: entry.logits for key, entry in self._unsaved.items()}
        path = self._folder / FILE_NAME.format(secrets.token_hex(4))
        with self._around_save(), atomic_file(path, binary=True) as file:
            np.savez(file, header=header, **arrays)
        self._keys_in[path] = set(self._unsaved)
        self._unsaved, self._unsaved_bytes, self._saved_at = {}, 0, time.monotonic()


def _read(path: Path) -> dict[str, Entry]:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            header = json.loads(archive["header"].item())
            require_known_format(path, header["format_version"], FORMAT_VERSION)
            return {key: Entry(archive[key], spent) for key, spent in header["seconds"].items()}
    except FileNotFoundError:  # Its run has just finished.
        return {}
    except (zipfile.BadZipFile, OSError, EOFError, KeyError, ValueError):
        warn(f"{path}: damaged, so its windows are predicted again")
        return {}
