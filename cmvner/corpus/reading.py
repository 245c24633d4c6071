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

from cmvner.corpus.annotations import brat, webanno
from cmvner.corpus.annotations.exports import read_json_corpus
from cmvner.corpus.formats import conllu
from cmvner.corpus.formats.columns.layout import SAMPLE_LINES, has_columns
from cmvner.corpus.formats.columns.reader import ColumnCorpusReader
from cmvner.corpus.formats.parquet import is_parquet, read_parquet
from cmvner.corpus.json_values import is_json
from cmvner.corpus.lines import LineError, open_lines, shown, source_name, take_lines, wanted_lines
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import Reading
from cmvner.corpus.tags import TagReader, standard_tag
from cmvner.errors import InputError
from cmvner.util.files import StrPath, require_file, sha256_of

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
    name = source_name(path)
    tags = TagReader(name, options)
    try:
        with _opened(path, options, tags) as reading:
            return _corpus_of(reading, name, tags)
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
    with _opened(path, options, tags=None) as reading:
        yield from _words_of(reading, describe)


def sentences_from_lines(
    lines: Iterable[str],
    name: str,
    options: ReadOptions = _WORK_IT_OUT,
    describe: Describe | None = None,
) -> Iterator[list[str]]:
    """The words of each sentence, in constant memory. Messages call the input `name`."""
    with _reading_of(lines, name, options, tags=None) as reading:
        yield from _words_of(reading, describe)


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
    digests = list(map(sha256_of, corpus_files(path)))
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()


@contextmanager
def _opened(path: StrPath, options: ReadOptions, tags: TagReader | None) -> Iterator[Reading]:
    is_named = os.fspath(path) != "-"
    if is_named and brat.annotation_files(path):
        yield brat.read_brat(path, options, tags)
    elif is_named and Path(path).is_dir():
        raise InputError(f"{path}: is a folder without BRAT's .ann files; name a file in it")
    elif is_named and is_parquet(path):
        yield read_parquet(path, options, tags)
    else:
        with open_lines(path, options.encoding) as lines:
            lines.cuts_long_lines = lines.is_json_array
            form = ["gzip"] * lines.compressed + [lines.encoding]
            with _reading_of(lines, lines.name, options, tags) as reading:
                yield Reading(reading.sentences, lambda: form + reading.notes())


@contextmanager
def _reading_of(
    lines: Iterable[str], name: str, options: ReadOptions, tags: TagReader | None
) -> Iterator[Reading]:
    """Adds --skip_lines to a refusal, but only after trying that it cures the file's beginning."""
    rest = wanted_lines(lines, options)
    head = take_lines(rest, *(_LABELLED_HEAD if tags else _STREAMED_HEAD))

    def is_readable(titles: int) -> bool:
        sample = take_lines(iter(head), *_STREAMED_HEAD)[titles:]
        tried = replace(options, skip_lines=(options.skip_lines or 0) + titles)
        with suppress(InputError):
            new_tags = TagReader(name, tried) if tags else None
            reading = _begin(sample, (), name, tried, new_tags)
            return bool(_corpus_of(reading, name, new_tags) if new_tags else [*reading.sentences])
        return False

    try:
        yield _begin(head, rest, name, options, tags)
    except InputError as error:
        titles = list(takewhile(_may_be_title, head[:_MAX_TITLE_LINES]))
        if not (titles and (count := next(filter(is_readable, range(len(titles) + 1)), 0))):
            raise
        count += options.skip_lines or 0
        raise InputError(
            f"{error}; or, if the file begins with a title or header, give --skip_lines {count}"
        ) from None


def _begin(
    head: list[str], rest: Iterable[str], name: str, options: ReadOptions, tags: TagReader | None
) -> Reading:
    """Choose a reader by the head of the input, and set it to work on the whole."""
    first_number = (options.skip_lines or 0) + 1
    if is_json(head):
        return read_json_corpus(enumerate(chain(head, rest), first_number), name, options, tags)
    if webanno.is_webanno(head):
        return webanno.read_webanno(head, rest, name, options, tags)
    notes = []
    try:
        if head and head[0].count("\t") == 2 and brat.TEXT_BOUND.fullmatch(head[0].strip()):
            raise LineError("has BRAT's annotations; give it as NAME.ann, with NAME.txt beside it")
        if key := conllu.misc_key(head, options.tag_column):
            notes = [f"CoNLL-U with {shown(key)} in MISC"]
            head = list(conllu.with_tags_for_misc(head, key))
            rest = conllu.with_tags_for_misc(rest, key)
            options = conllu.column_options(options)
        reader = ColumnCorpusReader(head, name, options, tags)
    except LineError as error:
        raise InputError(f"{name}: {error}") from None
    lines = chain(reader.layout.without_titles(head), rest)
    sentences = reader.sentences(enumerate(lines, first_number))
    return Reading(sentences, lambda: notes + reader.notes())


def _corpus_of(reading: Reading, name: str, tag_reader: TagReader) -> Corpus:
    sentences = list(reading.sentences)
    if not sentences:
        left_out = "".join(f" ({note})" for note in reading.notes() if "left out: " in note)
        raise InputError(f"{name}: has no words{left_out}; check that it is the right file")
    tags, scheme = tag_reader.to_iob2([sentence.tags for sentence in sentences])
    notes = [*reading.notes(), scheme]
    if len(sentences) == 1:
        notes.append("no sentence breaks")
    return Corpus([sentence.words for sentence in sentences], tags, f"{name}: {', '.join(notes)}")


def _words_of(reading: Reading, describe: Describe | None) -> Iterator[list[str]]:
    first = list(islice(reading.sentences, 1))
    layout = reading.notes()
    if describe:
        describe(layout)
    yield from (sentence.words for sentence in chain(first, reading.sentences))
    if describe and (later := [note for note in reading.notes() if note not in layout]):
        describe(later)


def _may_be_title(line: str) -> bool:
    is_record = line.lstrip().startswith(("{", "[", "]", "#FORMAT="))
    return not is_record and not any(map(standard_tag, re.split(r'[\s,;|"]+', line[:1000])))
