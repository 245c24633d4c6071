"""The files that a list of files and folders stands for."""

import io
import mimetypes
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cmvner.errors import InputError
from cmvner.util.console import notice

# Those that a folder gives. A file that is named is always read.
TEXT_SUFFIXES = (
    *("", ".txt", ".text", ".md", ".csv", ".tsv", ".json", ".jsonl", ".ndjson"),
    *(".conll", ".conllu", ".iob", ".iob2", ".bio"),
)
# Besides pictures, sound and video, these have no text to tag: BRAT's files, and Windows's.
_WORDLESS = (".ann", ".conf", ".webp", "thumbs.db", "desktop.ini")
# Python's own table, which is the same on every machine.
_MEDIA_TYPES = mimetypes.MimeTypes()


def files_of(paths: Sequence[str]) -> list[str]:
    if paths.count("-") > 1:
        raise InputError("standard input can be read only once; give - once")
    files, named = [], set(map(os.path.abspath, paths))
    try:
        for path in paths:
            if path != "-":
                os.stat(path)  # noqa: PTH116  To open a named pipe would wait for its writer.
            files += _texts_in(path, named) if is_folder(path) else [path]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; check the path") from error
    if not (files := [file for file in files if not _is_output(file)]):
        raise InputError(f"{paths[0]}: is where the output goes; send that to another file")
    return files


def is_folder(path: str) -> bool:
    return path != "-" and os.path.isdir(path)  # noqa: PTH112  Path would take "" for "."


def is_file(path: str) -> bool:
    """Whether it can be read twice, as a pipe cannot."""
    return path != "-" and os.path.isfile(path)  # noqa: PTH113  Path may raise


def suffix_of(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix


def _texts_in(folder: str, named: set[str]) -> list[str]:
    """Refuses to leave out what may hold words, unless it is `named`, and so is read anyway."""
    texts, wordless, unread = [], [], []
    for file in sorted(_visible_files(Path(folder))):
        media = (_MEDIA_TYPES.guess_type(file)[0] or "").startswith(("image/", "audio/", "video/"))
        if suffix_of(file) in TEXT_SUFFIXES and is_file(file):
            texts.append(file)
        elif media or file.lower().endswith(_WORDLESS):
            wordless.append(file)
        elif not (_is_output(file) or os.path.abspath(file) in named):  # noqa: PTH100
            unread.append(file)
    if not texts:
        raise InputError(f"{folder}: has no .txt, .csv, .tsv or .jsonl files; name each text file")
    if unread:
        more = f" and {len(unread) - 1:,} more" if len(unread) > 1 else ""
        raise InputError(
            f"{unread[0]}{more}: may hold text, but a folder gives only files such as .txt, .csv "
            f"and .jsonl; name only the files to tag, as in *.txt, or name it after {folder} if it "
            "is plain text; a PDF or the like must first be saved as text"
        )
    if wordless:
        notice(f"{folder}: files without text left out: {len(wordless):,}, such as {wordless[0]}")
    return texts


def _visible_files(folder: Path) -> Iterator[str]:
    """A link to a folder is not followed, since it may lead in a circle."""
    for entry in folder.iterdir():
        if not entry.name.startswith("."):
            is_below = entry.is_dir() and not entry.is_symlink()
            yield from _visible_files(entry) if is_below else [str(entry)]


def _is_output(path: str) -> bool:
    """`> folder/tagged.txt` would be read as it is written, without end, and so would a log."""
    with suppress(io.UnsupportedOperation):
        outputs = (os.fstat(stream.fileno()) for stream in (sys.stdout, sys.stderr))
        return is_file(path) and any(os.path.samestat(Path(path).stat(), o) for o in outputs)
    return False
