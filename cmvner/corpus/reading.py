"""Read a corpus in whatever form it comes. docs/data.md describes the forms.

>>> corpus = read_corpus("train.tsv")
>>> corpus.words[0], corpus.tags[0]
(['Ada', 'sang'], ['B-PER', 'O'])
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import IO

from cmvner.corpus import conllu
from cmvner.corpus.annotations import brat, webanno
from cmvner.corpus.annotations.exports import read_json_corpus
from cmvner.corpus.column_layout import SAMPLE_LINES, has_columns
from cmvner.corpus.columns import read_columns
from cmvner.corpus.json_values import is_json
from cmvner.corpus.lines import open_lines, source_name, take_lines, wanted_lines
from cmvner.corpus.parquet import is_parquet, read_parquet
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import Reading, TaggedWords
from cmvner.corpus.tags import TagReader, standard_tag
from cmvner.errors import InputError
from cmvner.util.files import StrPath, require_file, sha256_of

MODEL_LABELLED = "# labels = model-labelled"  # the first line of such a corpus
_WORK_IT_OUT = ReadOptions()
# The lines and characters that are held to work out a file's form. A labelled file has more
# looked at, since its first entity or its first quote may come late.
_STREAMED_HEAD = SAMPLE_LINES, 1_000_000
_LABELLED_HEAD = 200_000, 5_000_000
_MAX_TITLE_LINES = 20
# Gets the notes on the layout first, and at the end any on lines that were left out.
Describe = Callable[[list[str]], None]


@dataclass(frozen=True)
class Corpus:
    """Sentences of words, their IOB2 tags, and one line on what was worked out about the file."""

    words: list[list[str]]
    tags: list[list[str]]
    description: str

    def write(self, file: IO[str]) -> None:
        """As word<TAB>tag lines, with a blank line after each sentence."""
        for words, tags in zip(self.words, self.tags, strict=True):
            file.write("".join(map("{}\t{}\n".format, words, tags)) + "\n")


def read_corpus(path: StrPath, options: ReadOptions = _WORK_IT_OUT) -> Corpus:
    """Read a labelled file, a folder of BRAT's, or standard input for "-"."""
    reading = Reading(source_name(path), options, TagReader(options))
    try:
        with _suggesting_skip_lines(reading):
            return corpus_of(_read_path(path, reading), reading)
    except InputError:
        if Path(path).suffix == ".txt" and (beside := Path(path).with_suffix(".ann")).is_file():
            raise InputError(
                f"{path}: is a text whose entities are in BRAT's {beside}; name that file, "
                "or its folder"
            ) from None
        raise


def stream_sentences(
    path: StrPath, options: ReadOptions = _WORK_IT_OUT, describe: Describe | None = None
) -> Iterator[list[str]]:
    """The words of whatever `read_corpus` takes, with or without tags."""
    reading = Reading(source_name(path), options)
    return _words_of(_read_path(path, reading), reading, describe)


def sentences_from_lines(
    lines: Iterable[str],
    name: str,
    options: ReadOptions = _WORK_IT_OUT,
    describe: Describe | None = None,
) -> Iterator[list[str]]:
    """The words of each sentence, in constant memory. Messages call the input `name`."""
    reading = Reading(name, options)
    return _words_of(_read_lines(lines, reading), reading, describe)


def looks_like_columns(first_lines: list[str]) -> bool:
    """Whether these lines begin a column, CSV or JSON Lines file, rather than running text."""
    is_named = is_json(first_lines) or webanno.is_webanno(first_lines)
    return is_named or has_columns(first_lines[:SAMPLE_LINES])


def corpus_files(path: StrPath) -> list[Path]:
    pairs = [(file, brat.text_file(file)) for file in brat.annotation_files(path)]
    return [file for pair in pairs for file in pair] or [Path(path)]


def require_corpus_files(path: StrPath, flag: str, or_pipe: bool = False) -> None:
    for file in corpus_files(path) if brat.annotation_files(path) else [path]:
        require_file(file, flag, or_pipe)


def corpus_digest(path: StrPath) -> str:
    """A file's SHA-256. For BRAT, that of its files' digests in order, wherever they lie."""
    return joined_digest(list(map(sha256_of, corpus_files(path))))


def joined_digest(digests: list[str]) -> str:
    """One file keeps its own digest, and several get the digest of theirs."""
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()


def is_model_labelled(path: StrPath) -> bool:
    """Whether `vote --agreed_only` wrote the file. A pipe cannot be asked again."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return MODEL_LABELLED.encode() in file.readline(2 * len(MODEL_LABELLED))


def corpus_of(read: Iterable[TaggedWords], reading: Reading) -> Corpus:
    sentences, notes = list(read), reading.notes()
    if not (sentences and reading.tags):
        left_out = "".join(f" ({note})" for note in notes if "left out: " in note)
        raise InputError(f"{reading.name}: has no words{left_out}; check that it is the right file")
    tags, scheme = reading.tags.to_iob2([sentence.tags for sentence in sentences])
    notes += [scheme] + ["no sentence breaks"] * (len(sentences) == 1)
    words = [sentence.words for sentence in sentences]
    return Corpus(words, tags, f"{reading.name}: {', '.join(notes)}")


def _words_of(
    sentences: Iterator[TaggedWords], reading: Reading, describe: Describe | None
) -> Iterator[list[str]]:
    with _suggesting_skip_lines(reading):
        first, layout = list(islice(sentences, 1)), reading.notes()
        if describe:
            describe(layout)
        yield from (sentence.words for sentence in chain(first, sentences))
    if describe and (later := [note for note in reading.notes() if note not in layout]):
        describe(later)


def _read_path(path: StrPath, reading: Reading) -> Iterator[TaggedWords]:
    is_named = os.fspath(path) != "-"
    if is_named and brat.annotation_files(path):
        yield from brat.read_brat(path, reading)
    elif is_named and Path(path).is_dir():
        raise InputError(f"{path}: is a folder without BRAT's .ann files; name a file in it")
    elif is_named and is_parquet(path):
        yield from read_parquet(path, reading)
    else:
        with open_lines(path, reading.options.encoding) as lines:
            reading.findings.append(lines.encoding)
            yield from _read_lines(lines, reading)


def _read_lines(lines: Iterable[str], reading: Reading) -> Iterator[TaggedWords]:
    rest = wanted_lines(lines, reading.options.skip_lines)
    head = reading.head = take_lines(rest, *(_LABELLED_HEAD if reading.tags else _STREAMED_HEAD))
    if is_json(head):
        yield from read_json_corpus(chain(head, rest), reading)
    elif webanno.is_webanno(head):
        yield from webanno.read_webanno(head, rest, reading)
    elif head and head[0].count("\t") == 2 and brat.TEXT_BOUND.fullmatch(head[0].strip()):
        raise InputError(
            f"{reading.name}: has BRAT's annotations; give it as NAME.ann, with NAME.txt beside it"
        )
    elif key := conllu.misc_key(head, reading):
        yield from conllu.read_conllu(head, rest, key, reading)
    else:
        yield from read_columns(head, rest, reading)


@contextmanager
def _suggesting_skip_lines(reading: Reading) -> Iterator[None]:
    """Adds --skip_lines to a refusal, but only after trying that it cures the file's beginning."""
    try:
        yield
    except InputError as error:
        sample = take_lines(iter(reading.head), *_STREAMED_HEAD)
        titles = len(list(takewhile(_may_be_title, sample[:_MAX_TITLE_LINES])))
        cures = (count for count in range(titles + 1) if _is_readable(sample, count, reading))
        if not (titles and (count := next(cures, 0))):
            raise
        count += reading.options.skip_lines or 0
        raise InputError(
            f"{error}; or, if the file begins with a title or header, give --skip_lines {count}"
        ) from None


def _is_readable(lines: list[str], skipped: int, failed: Reading) -> bool:
    options = replace(failed.options, skip_lines=skipped)
    trial = Reading(failed.name, options, failed.tags and TagReader(options))
    with suppress(InputError):
        sentences = list(_read_lines(lines, trial))
        return bool(corpus_of(sentences, trial) if trial.tags else sentences)
    return False


def _may_be_title(line: str) -> bool:
    is_record = line.lstrip().startswith(("{", "[", "]", "#FORMAT="))
    return not is_record and not any(map(standard_tag, re.split(r'[\s,;|"]+', line[:1000])))
