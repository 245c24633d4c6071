"""What takes the place of a file or a folder is open to the same people, and to no others."""

import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def close_to_others(path: Path) -> None:
    """A folder keeps its set-group-ID bit, by which its files join a project's group."""
    path.chmod(path.stat().st_mode & ~_FOR_OTHERS)


def copy_permissions(old: Path, new: Path) -> None:
    """The group, the mode and any access control list."""
    shutil.copystat(old, new)
    os.utime(new)  # The times came along.
    if (group := old.stat().st_gid) != new.stat().st_gid:
        try:
            os.chown(new, -1, group)
        except PermissionError:  # We are not in that group, and ours must not get its rights.
            new.chmod(new.stat().st_mode & ~stat.S_IRWXG)


def inherit_permissions(new: Path, old: Path, siblings: Iterable[Path]) -> None:
    """Those of `old` or, if there is no such file, of the most private of its siblings."""
    models = [old] if old.exists() else [p for p in siblings if p.is_dir() == new.is_dir()]
    if models:
        copy_permissions(min(models, key=lambda path: path.stat().st_mode & _FOR_OTHERS), new)


def shield(folder: Path, newcomer: Path) -> None:
    """Close `folder` as far as are the folders that `newcomer` leaves in moving there."""
    mode = folder.stat().st_mode
    for left in set(newcomer.resolve().parents) - set(folder.resolve().parents):
        mode &= left.stat().st_mode | ~_FOR_OTHERS
    if mode != folder.stat().st_mode:
        folder.chmod(mode)
