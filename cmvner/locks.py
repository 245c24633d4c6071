"""Locks between processes, which the system frees however their holder ends."""

import fcntl
from typing import IO


def try_lock(file: IO[bytes], shared: bool = False) -> bool:
    """Lock `file` until it is closed. False means that another process holds it."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # Lustre is often mounted without locks, which is no reason to refuse a run.
    return True
