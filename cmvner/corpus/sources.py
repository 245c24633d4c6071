"""Where a corpus lies: in one file, or in BRAT's pairs of files."""

import hashlib
from pathlib import Path

from cmvner.corpus.formats.offsets.brat import annotation_files, text_file
from cmvner.util.files import StrPath, require_file, sha256_of


def corpus_files(path: StrPath) -> list[Path]:
    pairs = [(file, text_file(file)) for file in annotation_files(path)]
    return [file for pair in pairs for file in pair] or [Path(path)]


def require_corpus_files(path: StrPath, flag: str, or_pipe: bool = False) -> None:
    for file in corpus_files(path) if annotation_files(path) else [path]:
        require_file(file, flag, or_pipe)


def corpus_digest(path: StrPath) -> str:
    """A file's SHA-256. For BRAT, that of its files' digests in order, wherever they lie."""
    digests = list(map(sha256_of, corpus_files(path)))
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()
