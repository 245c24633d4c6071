"""Locks between processes, which the system frees however their holder ends.

Where a file system has no locks, work goes ahead without them. Marker files are no substitute,
since the marker of a job that was killed on another node would refuse the job that resumes it.
`filelock` falls back to such markers by default, leaves its file behind, and has no shared `flock`
with which `is_claimed` could ask without getting in the way of another asker.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum, auto
from pathlib import Path
from typing import IO


class Claim(Enum):
    OURS = auto()
    TAKEN = auto()  # by another process
    UNKNOWN = auto()  # Lustre is often mounted without locks.

    def __bool__(self) -> bool:
        """Whether to go ahead."""
        return self is not Claim.TAKEN


def claim(file: IO[bytes]) -> Claim:
    """Lock `file` until it is closed."""
    if outcome := _lock(file, fcntl.LOCK_EX):
        return outcome
    time.sleep(0.2)  # Somebody who only asks `is_claimed` holds the lock for an instant.
    return _lock(file, fcntl.LOCK_EX)


def is_claimed(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return not _lock(file, fcntl.LOCK_SH)
    return False


@contextmanager
def lock_file(path: Path) -> Iterator[Claim]:
    """Claim a file that exists, as do any folders made for it, only while it is needed."""
    made = [folder for folder in path.parents if not folder.exists()]
    file, outcome = _open_and_claim(path)
    with file:
        try:
            yield outcome
        finally:
            with suppress(OSError):  # A folder that has got other files stays.
                if outcome:
                    path.unlink(missing_ok=True)
                for folder in made:
                    folder.rmdir()


def _open_and_claim(path: Path) -> tuple[IO[bytes], Claim]:
    for _ in range(100):
        # Its last holder may remove the file, or its folder, between any two of these lines.
        with suppress(FileNotFoundError), ExitStack() as cleanup:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = cleanup.enter_context(path.open("ab"))
            outcome = claim(file)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                cleanup.pop_all()
                return file, outcome
    raise FileNotFoundError(f"{path} cannot be made")


def _lock(file: IO[bytes], kind: int) -> Claim:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return Claim.TAKEN
    except OSError:
        return Claim.UNKNOWN
    return Claim.OURS
