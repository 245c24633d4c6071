"""Checks of files, and writes that happen whole or not at all.

What takes the place of a file or a folder is open to the same people, and to no others.
"""

import glob
import hashlib
import json
import os
import secrets
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from cmvner.errors import CommandError, InputError
from cmvner.util.locks import Claim, lock_file

StrPath = str | os.PathLike[str]

# A live writer touches its draft far more often, even as seen from a node with another clock.
SECONDS_UNTIL_ABANDONED = 3600
# The folder where a run puts the files of an earlier one that it would otherwise destroy.
SET_ASIDE = "replaced"
_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def require_file(path: StrPath, flag: str, or_pipe: bool = False) -> None:
    """`or_pipe` is for input that is read only once, which <(...) can then give."""
    if Path(path).is_fifo() and not or_pipe:
        raise InputError(f"{path}: is a pipe, which can be read only once; save it to a file")
    if not (Path(path).is_file() or Path(path).is_fifo()):
        problem = "is a folder, not a file" if Path(path).is_dir() else "no such file"
        raise InputError(f"{path}: {problem}; check {flag}")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: no permission to read it; check {flag}")


def require_writable_folder(folder: StrPath, flag: str) -> None:
    """Prove that the folder can be made and written to, and leave nothing behind."""
    absolute = Path(folder).absolute()
    nearest = next(path for path in (absolute, *absolute.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{folder}: {nearest} is not a folder; choose another {flag}")
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write there ({error.strerror}); choose another {flag}"
        ) from error


def read_json(path: StrPath) -> dict[str, Any]:
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON ({error}); restore the file") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a JSON object; restore the file")
    return content


def require_known_format(path: StrPath, version: object, newest: int) -> None:
    if not isinstance(version, int) or not 1 <= version <= newest:
        raise InputError(
            f"{path}: has format version {version}, and this release reads up to {newest}; "
            "upgrade cmv-ner"
        )


def sha256_of(path: StrPath) -> str:
    digest = hashlib.sha256()
    with Path(path).open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def write_json(path: StrPath, content: object) -> None:
    with atomic_file(path) as file:
        file.write(json.dumps(content, indent=2, ensure_ascii=False) + "\n")


@contextmanager
def atomic_file(path: StrPath, binary: bool = False) -> Iterator[IO[Any]]:
    """Open a draft that takes the place of `path` only when it is complete and on disk."""
    target = Path(path).resolve()
    # A file's name need not be UTF-8. JSON reads these escapes of its bytes back as the same name.
    as_text: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    with _own_draft(target, path) as draft:
        try:
            with draft.open("wb") if binary else draft.open("w", **as_text) as file:
                if target.exists():
                    copy_permissions(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(
    path: StrPath, make_way: Callable[[Path, Path], None] | None = None
) -> Iterator[Path]:
    """Yield a draft folder that takes the place of `path` only when it is complete.

    If the old folder has files, `make_way` gets it and the draft, and may move it. Without that,
    it may hold only what the draft has too.

    POSIX cannot swap two folders in one step. A process killed between the two renames leaves
    the old folder whole under another name, where `recover_folder` finds it.
    """
    target = Path(path).resolve()
    previous = _previous_of(target)
    with _own_draft(target, path) as draft:
        recover_folder(target)
        for leftover in (draft, previous):
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        try:
            if replaces := target.exists():
                close_to_others(draft)
            yield draft
            for written in filter(Path.is_file, draft.rglob("*")):
                with written.open("rb") as file:
                    os.fsync(file.fileno())
            if replaces and target.exists():
                old = list(target.rglob("*"))
                for new in draft.rglob("*"):
                    inherit_permissions(new, target / new.relative_to(draft), old)
                copy_permissions(target, draft)
                if old:
                    (make_way or _require_nothing_lost)(target, draft)
            if target.exists():
                target.rename(previous)
            draft.rename(target)
            shutil.rmtree(previous, ignore_errors=True)
        finally:
            recover_folder(target)
            shutil.rmtree(draft, ignore_errors=True)


def recover_folder(path: StrPath) -> None:
    """Put back the old folder if `atomic_folder` was killed between its two renames."""
    target = Path(path).resolve()
    if not target.exists() and _previous_of(target).is_dir():
        _previous_of(target).rename(target)


def remove_abandoned_drafts(pattern: Path) -> None:
    """Remove what killed writers left of the files whose names match the pattern's."""
    for draft in pattern.parent.glob(f".{pattern.name}.partial*"):
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > SECONDS_UNTIL_ABANDONED:
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


@contextmanager
def writing(path: StrPath) -> Iterator[None]:
    """Report a failure to write under this name, and not under that of a draft within."""
    try:
        yield
    except (OSError, _WriteError) as error:
        cause: Any = error if isinstance(error, OSError) else error.__cause__
        raise _WriteError(
            f"{path}: could not be written ({cause.strerror or cause}); "
            "what was there before is unchanged"
        ) from cause


class _WriteError(CommandError):
    pass


@contextmanager
def _own_draft(target: Path, as_given: StrPath) -> Iterator[Path]:
    """A name beside the target that no other writer has."""
    with writing(as_given), lock_file(target.with_name(f".{target.name}.partial.lock")) as claim:
        # The fixed name lets a rerun overwrite what a killed run left, instead of adding to it.
        suffix = "" if claim is Claim.OURS else f".{secrets.token_hex(4)}"
        if claim is Claim.UNKNOWN:
            remove_abandoned_drafts(target.with_name(glob.escape(target.name)))
        yield target.with_name(f".{target.name}.partial{suffix}")


def _require_nothing_lost(old: Path, new: Path) -> None:
    kept = {".DS_Store", *(path.name for path in new.iterdir())}
    if lost := {path.name for path in old.iterdir()} - kept:
        raise InputError(
            f"{old}: holds {min(lost)}, which saving there would remove; "
            "move it, or choose another folder"
        )


def _previous_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.previous")


def close_to_others(path: Path) -> None:
    """A folder keeps its set-group-ID bit, by which its files join a project's group."""
    path.chmod(path.stat().st_mode & ~_FOR_OTHERS)


def copy_permissions(old: Path, new: Path) -> None:
    """Copy the group, the mode and any access control list."""
    shutil.copystat(old, new)
    os.utime(new)  # The times came along.
    if (group := old.stat().st_gid) != new.stat().st_gid:
        try:
            os.chown(new, -1, group)
        except PermissionError:  # We are not in that group, and ours must not get its rights.
            new.chmod(new.stat().st_mode & ~stat.S_IRWXG)


def inherit_permissions(new: Path, old: Path, siblings: Iterable[Path]) -> None:
    """Copy those of `old` or, if there is no such file, of the most private of its siblings."""
    if old.exists():
        copy_permissions(old, new)
    elif alike := [path for path in siblings if path.is_dir() == new.is_dir()]:
        copy_permissions(min(alike, key=lambda path: path.stat().st_mode & _FOR_OTHERS), new)


def shield(folder: Path, newcomer: Path) -> None:
    """Close `folder` as far as are the folders that `newcomer` leaves in moving there."""
    mode = folder.stat().st_mode
    for left in set(newcomer.resolve().parents) - set(folder.resolve().parents):
        mode &= left.stat().st_mode | ~_FOR_OTHERS
    if mode != folder.stat().st_mode:
        folder.chmod(mode)
