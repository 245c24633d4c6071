"""Read a corpus in whatever form it comes. docs/data.md describes the forms.

>>> corpus = read_corpus("train.tsv")
>>> corpus.words[0], corpus.tags[0]
(['Ada', 'sang'], ['B-PER', 'O'])
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import IO

from cmvner import released
from cmvner.base.files import StrPath
from cmvner.corpus.formats import conllu
from cmvner.corpus.formats.columns.cells import has_columns
from cmvner.corpus.formats.columns.layout import SAMPLE_LINES
from cmvner.corpus.formats.columns.reader import ColumnCorpusReader
from cmvner.corpus.formats.jsonl import JsonLinesReader, is_json
from cmvner.corpus.formats.offsets import brat
from cmvner.corpus.formats.parquet import is_parquet, read_parquet
from cmvner.corpus.lines import (
    LineError,
    Lines,
    open_lines,
    shown,
    source_name,
    take_lines,
    wanted_lines,
)
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.schemes import TagReader, standard_tag
from cmvner.corpus.sentences import Reading
from cmvner.errors import InputError

__getattr__ = released.moved_from("corpus.reading")
_WORK_IT_OUT = ReadOptions()
# The lines and characters that are held to work out a file's form. A labelled file has more
# looked at, since its first entity or its first quote may come late.
_STREAMED_HEAD = SAMPLE_LINES, 1_000_000
_LABELLED_HEAD = 200_000, 5_000_000
_MAX_TITLE_LINES = 20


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
    if read_whole := reader_by_path(path):
        tags = TagReader(name, options)
        return _corpus_of(read_whole(path, options, tags), tags, name, list)
    with open_lines(path, options.encoding) as source:
        rest = wanted_lines(_in_pieces(source), options)
        head = take_lines(rest, *_LABELLED_HEAD)

        def read(head: list[str], options: ReadOptions, rest: Iterable[str] = ()) -> Corpus:
            tags = TagReader(name, options)
            reading = _begin(head, rest, name, options, tags)
            return _corpus_of(
                reading, tags, name, lambda: ["gzip"] * source.compressed + [source.encoding]
            )

        with _brat_suspected(path), _titles_suspected(head, options, read):
            return read(head, options, rest)


def stream_sentences(path: StrPath, options: ReadOptions = _WORK_IT_OUT) -> Iterator[list[str]]:
    """The words of whatever `read_corpus` takes, with or without tags."""
    if read_whole := reader_by_path(path):
        yield from _words_of(read_whole(path, options, None), describe=None)
        return
    with open_lines(path, options.encoding) as lines:
        yield from sentences_from_lines(_in_pieces(lines), lines.name, options)


def sentences_from_lines(
    lines: Iterable[str],
    name: str,
    options: ReadOptions = _WORK_IT_OUT,
    describe: Callable[[list[str]], None] | None = None,
) -> Iterator[list[str]]:
    """The words of each sentence, in constant memory. Messages call the input `name`.

    `describe` gets the notes on the layout first, and at the end any on lines that were left out.
    """
    rest = wanted_lines(lines, options)
    head = take_lines(rest, *_STREAMED_HEAD)

    def read(head: list[str], options: ReadOptions) -> object:
        return list(_begin(head, (), name, options, tags=None).sentences)

    with _titles_suspected(head, options, read):
        yield from _words_of(_begin(head, rest, name, options, tags=None), describe)


def looks_like_columns(first_lines: list[str]) -> bool:
    """Whether these lines begin a column, CSV or JSON Lines file, rather than running text."""
    return is_json(first_lines) or has_columns(first_lines[:SAMPLE_LINES])


def reader_by_path(path: StrPath) -> Callable[..., Reading] | None:
    """The reader of a form that is not one file of lines."""
    if os.fspath(path) == "-":
        return None
    if brat.annotation_files(path):
        return brat.read_brat
    if Path(path).is_dir():
        raise InputError(f"{path}: is a folder without BRAT's .ann files; name a file in it")
    return read_parquet if is_parquet(path) else None


def _in_pieces(source: Lines) -> Lines:
    if source.is_json_array:
        source.cut_long_lines()
    return source


def _begin(
    head: list[str], rest: Iterable[str], name: str, options: ReadOptions, tags: TagReader | None
) -> Reading:
    """Choose a reader by the head of the input, and set it to work on the whole."""
    first_number = (options.skip_lines or 0) + 1
    if is_json(head):
        records = JsonLinesReader(name, options, tags)
        return Reading(records.sentences(enumerate(chain(head, rest), first_number)), records.notes)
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


def _corpus_of(
    reading: Reading, tag_reader: TagReader, name: str, first_notes: Callable[[], list[str]]
) -> Corpus:
    sentences = list(reading.sentences)
    if not sentences:
        left_out = "".join(f" ({note})" for note in reading.notes() if "left out: " in note)
        raise InputError(f"{name}: has no words{left_out}; check that it is the right file")
    tags, scheme = tag_reader.to_iob2([sentence.tags for sentence in sentences])
    notes = [*first_notes(), *reading.notes(), scheme]
    if len(sentences) == 1:
        notes.append("no sentence breaks")
    return Corpus([sentence.words for sentence in sentences], tags, f"{name}: {', '.join(notes)}")


def _words_of(
    reading: Reading, describe: Callable[[list[str]], None] | None
) -> Iterator[list[str]]:
    first = list(islice(reading.sentences, 1))
    layout = reading.notes()
    if describe:
        describe(layout)
    yield from (sentence.words for sentence in chain(first, reading.sentences))
    if describe and (later := [note for note in reading.notes() if note not in layout]):
        describe(later)


@contextmanager
def _brat_suspected(path: StrPath) -> Iterator[None]:
    try:
        yield
    except InputError:
        if (
            Path(path).suffix == ".txt"
            and (annotations := Path(path).with_suffix(".ann")).is_file()
        ):
            raise InputError(
                f"{path}: is a text whose entities are in BRAT's {annotations}; name that file, "
                "or its folder"
            ) from None
        raise


@contextmanager
def _titles_suspected(
    head: list[str], options: ReadOptions, read: Callable[[list[str], ReadOptions], object]
) -> Iterator[None]:
    """Add --skip_lines to a refusal, but only after trying that it cures the file's beginning."""
    sample = take_lines(iter(head), *_STREAMED_HEAD)

    def is_readable(skipped: int) -> bool:
        with suppress(InputError):
            lines = (options.skip_lines or 0) + skipped
            return bool(read(sample[skipped:], replace(options, skip_lines=lines)))
        return False

    try:
        yield
    except InputError as error:
        titles = list(takewhile(_may_be_title, sample[:_MAX_TITLE_LINES]))
        count = next(filter(is_readable, range(len(titles) + 1)), 0) if titles else 0
        if not count:
            raise
        count += options.skip_lines or 0
        raise InputError(
            f"{error}; or, if the file begins with a title or header, give --skip_lines {count}"
        ) from None


def _may_be_title(line: str) -> bool:
    is_record = line.lstrip().startswith(("{", "[", "]"))
    return not is_record and not any(map(standard_tag, re.split(r'[\s,;|"]+', line[:1000])))
