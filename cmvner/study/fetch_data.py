"""Fetch the open corpora, in the layouts that the recipes and the original read."""

import csv
import hashlib
import http.client
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

from cmvner.corpus.documents import count_corpus
from cmvner.corpus.reading import read_corpus
from cmvner.errors import CommandError, InputError
from cmvner.recipes import SETUPS
from cmvner.recipes.published import thesis_match
from cmvner.recipes.slides import SLIDE_CORPORA
from cmvner.util.console import notice
from cmvner.util.files import atomic_file

_PARTS = ("train", "dev", "test")
_TIMEOUT_SECONDS = 60
# Some ten times the largest corpus file.
_MOST_BYTES = 32 << 20
# The original keeps the Finnish corpora apart. For each: the folders that its scripts
# make of it, and the parts in corpora.csv that become train.tsv, dev.tsv and test.tsv.
ORIGINAL_FOLDERS = {
    "finer": {"finer-news": _PARTS, "finer-wiki": ("train", "dev", "wiki")},
    "turku-ner": {"turku-ner": _PARTS},
}
# BasqueGLUE's files begin with what seems to be the slides' corpus, EIEC: this many lines of each.
_FIRST_LINES = {"basque/train.jsonl": 2551, "basque/test.jsonl": 842}


@dataclass(frozen=True)
class Download:
    """A row of corpora.csv. The files of one language and part are joined, in their order."""

    language: str
    part: str
    path: str  # under --data_dir
    sha256: str  # of the text, as `text_digest` computes it
    url: str


def downloads_of(language: str) -> list[Download]:
    """The list is empty for a corpus that needs a signed agreement."""
    table = resources.files("cmvner.recipes").joinpath("corpora.csv").read_text("utf-8")
    rows = csv.DictReader(table.splitlines())
    return [Download(**row) for row in rows if row["language"] == language]


def fetch_corpus(language: str, data_dir: Path, source: str | None = None) -> None:
    """Fetch what is not there yet, from `source` (a folder or URL laid out as `data_dir`)."""
    for part, name in zip(_PARTS, SETUPS[language].files, strict=True):
        downloads = [download for download in downloads_of(language) if download.part == part]
        for download in downloads:
            _fetch_file(download, data_dir, source)
        if len(downloads) > 1:
            # The thesis's "simple concatenation", of FiNER's outer tags without its section lines.
            with atomic_file(data_dir / name) as joined:
                for download in downloads:
                    read_corpus(data_dir / download.path).write(joined)


def fetch_as_original(name: str, data_dir: Path, source: str | None = None) -> Iterator[Path]:
    """Yield each of the original's files of a corpus. One that exists may be the user's own."""
    downloads = {d.part: d for d in downloads_of("Finnish") if d.path.startswith(name)}
    for folder, parts in ORIGINAL_FOLDERS[name].items():
        for stem, part in zip(_PARTS, parts, strict=True):
            target = data_dir / folder / f"{stem}.tsv"
            if not target.exists():
                _fetch_file(downloads[part], data_dir, source)
                with atomic_file(target) as file:
                    read_corpus(data_dir / downloads[part].path).write(file)
            yield target


def fetch_basque(data_dir: Path, source: str | None = None) -> Iterator[Path]:
    """Yield the three parts. EIEC has no development part, so the last tenth of training is it."""
    for download in (downloads := downloads_of("Basque")):
        _fetch_file(download, data_dir, source)
    train, test = (read_corpus(data_dir / download.path) for download in downloads)
    cut = len(train.words) - len(train.words) // 10
    parts = (train, slice(cut)), (train, slice(cut, None)), (test, slice(None))
    for name, (corpus, kept) in zip(SLIDE_CORPORA["basque"].files, parts, strict=True):
        if not (target := data_dir / name).exists():
            with atomic_file(target) as file:
                replace(corpus, words=corpus.words[kept], tags=corpus.tags[kept]).write(file)
        yield target


def describe_part(path: Path) -> str:
    corpus = read_corpus(path)
    counts = count_corpus(corpus.words, corpus.tags)
    match = thesis_match(counts)
    return f"{path}: {counts}; {f'the {match}' if match else 'NOT a corpus'} of Table 5.4"


def text_digest(content: bytes) -> str:
    """The SHA-256 of the text in UTF-8. CoNLL-2002 goes around both in that and in Latin-1."""
    try:
        text = content.decode("utf-8")
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    return hashlib.sha256(text.encode("utf-8")).hexdigest()


def _fetch_file(download: Download, data_dir: Path, source: str | None) -> None:
    target = data_dir / download.path
    if target.exists():
        if text_digest(_read(target.resolve().as_uri())) != download.sha256:
            raise InputError(
                f"{target}: differs from the version that the recipes use; "
                "move it away, and it is fetched again"
            )
        return
    mirror = source if source is None or "://" in source else Path(source).resolve().as_uri()
    url = download.url if mirror is None else f"{mirror.rstrip('/')}/{download.path}"
    notice(f"fetching {url}")
    content = b"".join(_read(url).splitlines(keepends=True)[: _FIRST_LINES.get(download.path)])
    if text_digest(content) != download.sha256:
        raise CommandError(
            f"{url}: its checksum is not that of the version that the recipes use, so it was not "
            f"kept; give --source a folder that holds the right {download.path}"
        )
    with atomic_file(target, binary=True) as file:
        file.write(content)


def _read(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            return response.read(_MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise CommandError(
            f"{url}: could not be fetched ({getattr(error, 'reason', error)}); run this where "
            "there is a network, or give --source a folder that holds a copy"
        ) from error
