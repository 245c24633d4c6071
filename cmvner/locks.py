"""Locks between processes, which the system frees however their holder ends."""

import fcntl
import time
from pathlib import Path
from typing import IO


def claim(file: IO[bytes]) -> bool:
    """Lock `file` until it is closed. False means that another process has claimed it."""
    if _lock(file, fcntl.LOCK_EX):
        return True
    time.sleep(0.2)  # Somebody who only asks `is_claimed` holds the lock for an instant.
    return _lock(file, fcntl.LOCK_EX)


def is_claimed(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return not _lock(file, fcntl.LOCK_SH)


def _lock(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Lustre is often mounted without locks; array tasks share no runs in any case.
    return True
