"""Fetch the open corpora, in the layouts that the recipes and the original read."""

import csv
import hashlib
import http.client
import urllib.request
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

from cmvner.corpus.documents import count_corpus
from cmvner.corpus.reading import Corpus, read_corpus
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


class NeedsAgreement(InputError):
    """A corpus that its users must obtain themselves."""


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


def fetch_corpus(name: str, data_dir: Path, source: str | None = None) -> None:
    """Fetch what is not there yet, and print the corpus's files.

    `source` is a folder or URL that is laid out as `data_dir`.
    """
    if name in SETUPS:
        _fetch_for_recipes(name, data_dir, source)
    elif name in ORIGINAL_FOLDERS:
        _fetch_as_original(name, data_dir, source)
    else:
        _fetch_basque(data_dir, source)


def _fetch_for_recipes(language: str, data_dir: Path, source: str | None) -> None:
    paths, downloads = [data_dir / file for file in SETUPS[language].files], downloads_of(language)
    if not downloads and not all(path.is_file() for path in paths):
        raise NeedsAgreement(
            f"{language} CoNLL-2003 needs a signed agreement and cannot be fetched; "
            f"put your copy at {', '.join(map(str, paths))}"
        )
    for part, path in zip(_PARTS, paths, strict=True):
        files = [_fetch_file(each, data_dir, source) for each in downloads if each.part == part]
        if len(files) > 1:
            # The thesis's "simple concatenation", of FiNER's outer tags without its section lines.
            _write(path, *map(read_corpus, files))
        corpus = read_corpus(path)
        counts = count_corpus(corpus.words, corpus.tags)
        verdict = f"the {match}" if (match := thesis_match(counts)) else "NOT a corpus"
        print(f"{path}: {counts}; {verdict} of Table 5.4", flush=True)


def _fetch_as_original(name: str, data_dir: Path, source: str | None) -> None:
    """A file that exists may be the user's own, so it stays."""
    downloads = {each.part: each for each in downloads_of("Finnish") if each.path.startswith(name)}
    for folder, parts in ORIGINAL_FOLDERS[name].items():
        for stem, part in zip(_PARTS, parts, strict=True):
            path = data_dir / folder / f"{stem}.tsv"
            if not path.exists():
                _write(path, read_corpus(_fetch_file(downloads[part], data_dir, source)))
            print(path, flush=True)


def _fetch_basque(data_dir: Path, source: str | None) -> None:
    """EIEC has no development part, so the last tenth of its training part serves as one."""
    whole, test = (
        read_corpus(_fetch_file(download, data_dir, source)) for download in downloads_of("Basque")
    )
    cut = len(whole.words) - len(whole.words) // 10
    train = replace(whole, words=whole.words[:cut], tags=whole.tags[:cut])
    dev = replace(whole, words=whole.words[cut:], tags=whole.tags[cut:])
    for name, corpus in zip(SLIDE_CORPORA["basque"].files, (train, dev, test), strict=True):
        if not (path := data_dir / name).exists():
            _write(path, corpus)
        print(path, flush=True)


def _write(path: Path, *corpora: Corpus) -> None:
    with atomic_file(path) as file:
        for corpus in corpora:
            corpus.write(file)


def text_digest(content: bytes) -> str:
    """The SHA-256 of the text in UTF-8. CoNLL-2002 goes around both in that and in Latin-1."""
    try:
        text = content.decode("utf-8")
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    return hashlib.sha256(text.encode("utf-8")).hexdigest()


def _fetch_file(download: Download, data_dir: Path, source: str | None) -> Path:
    target = data_dir / download.path
    if target.exists():
        if text_digest(_read(target.resolve().as_uri())) != download.sha256:
            raise InputError(
                f"{target}: differs from the version that the recipes use; "
                "move it away, and it is fetched again"
            )
        return target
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
    return target


def _read(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            return response.read(_MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise CommandError(
            f"{url}: could not be fetched ({getattr(error, 'reason', error)}); run this where "
            "there is a network, or give --source a folder that holds a copy"
        ) from error
