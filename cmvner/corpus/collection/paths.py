"""The files that a list of files and folders stands for."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from cmvner.base.console import warn
from cmvner.errors import InputError

# A folder also holds pictures, annotations and the like. A file that is named is always read.
TEXT_SUFFIXES = (
    *("", ".txt", ".text", ".md", ".csv", ".tsv", ".json", ".jsonl", ".ndjson"),
    *(".conll", ".conllu", ".iob", ".iob2", ".bio"),
)


def files_of(paths: Sequence[str]) -> list[str]:
    if paths.count("-") > 1:
        raise InputError("standard input can be read only once; give - once")
    # `> folder/tagged.txt` would otherwise be read as it is written, without end.
    files = [
        file
        for path in paths
        for file in (_texts_in(path) if is_folder(path) else [path])
        if not _is_output(file)
    ]
    if not files:
        raise InputError(f"{paths[0]}: is where the output goes; send that to another file")
    return files


def is_folder(path: str) -> bool:
    return path != "-" and os.path.isdir(path)  # noqa: PTH112  Path would take "" for "."


def is_file(path: str) -> bool:
    """Whether it can be read twice, as a pipe cannot."""
    return path != "-" and os.path.isfile(path)  # noqa: PTH113  Path may raise


def suffix_of(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix


def require_path(path: str) -> None:
    """Without opening it, which for a named pipe would wait for its writer."""
    try:
        os.stat(path)  # noqa: PTH116
    except OSError as error:
        _refuse(error)


def _texts_in(folder: str) -> list[str]:
    texts: list[str] = []
    others: list[str] = []
    for file in sorted(_visible_files(folder)):
        (texts if suffix_of(file) in TEXT_SUFFIXES and is_file(file) else others).append(file)
    if not texts:
        found = f", only such as {others[0]}; name those that are text" if others else "; add some"
        raise InputError(f"{folder}: has no .txt, .csv, .tsv or .jsonl files{found}")
    if others:
        warn(
            f"{folder}: files of other types left out: {len(others):,}, such as {others[0]}; "
            "name any that are text"
        )
    return texts


def _visible_files(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=False):
        folders[:] = [name for name in folders if not name.startswith(".")]
        # A link to a folder is not followed, but is reported with the other types.
        links = [name for name in folders if Path(parent, name).is_symlink()]
        yield from (str(Path(parent, name)) for name in files + links if not name.startswith("."))


def _refuse(error: OSError) -> NoReturn:
    raise InputError(f"{error.filename}: {error.strerror}; check the path")


def _is_output(path: str) -> bool:
    with suppress(io.UnsupportedOperation):
        return is_file(path) and os.path.samestat(Path(path).stat(), os.fstat(sys.stdout.fileno()))
    return False
