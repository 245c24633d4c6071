"""Read a corpus in whatever form it comes. docs/data.md describes the forms.

>>> corpus = read_corpus("train.tsv")
>>> corpus.words[0], corpus.tags[0]
(['Ada', 'sang'], ['B-PER', 'O'])
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO

from cmvner import released
from cmvner.base.files import StrPath
from cmvner.corpus.formats.columns.cells import has_columns
from cmvner.corpus.formats.columns.layout import SAMPLE_LINES
from cmvner.corpus.formats.columns.reader import ColumnCorpusReader
from cmvner.corpus.formats.jsonl import JsonLinesReader, is_json
from cmvner.corpus.lines import LineError, open_lines, source_name, take_lines
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.schemes import TagReader
from cmvner.corpus.sentences import TaggedWords
from cmvner.errors import InputError

__getattr__ = released.moved_from("corpus.reading")
_WORK_IT_OUT = ReadOptions()
_SAMPLE_CHARACTERS = 1_000_000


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
    """Read a labelled file, or standard input for "-"."""
    name = source_name(path)
    tag_reader = TagReader(name, options)
    with open_lines(path, options.encoding) as source:
        lines = list(wanted_lines(source, options))
    reader, stream = _begin(lines, [], name, options, tag_reader)
    sentences = list(stream)
    if not sentences:
        raise InputError(f"{name}: has no words; check that it is the right file")
    tags, scheme = tag_reader.to_iob2([sentence.tags for sentence in sentences])
    notes = ["gzip"] if source.compressed else []
    notes += [source.encoding, *reader.notes(), scheme]
    if len(sentences) == 1:
        notes.append("no sentence breaks")
    return Corpus([sentence.words for sentence in sentences], tags, f"{name}: {', '.join(notes)}")


def stream_sentences(path: StrPath, options: ReadOptions = _WORK_IT_OUT) -> Iterator[list[str]]:
    """The words of a file, or of standard input for "-", with or without tags."""
    with open_lines(path, options.encoding) as lines:
        yield from sentences_from_lines(lines, lines.name, options)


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
    head = take_lines(rest, SAMPLE_LINES, _SAMPLE_CHARACTERS)
    reader, stream = _begin(head, rest, name, options, tags=None)
    first = list(islice(stream, 1))
    layout = reader.notes()
    if describe:
        describe(layout)
    yield from (sentence.words for sentence in chain(first, stream))
    if describe and (later := [note for note in reader.notes() if note not in layout]):
        describe(later)


def looks_like_columns(first_lines: list[str]) -> bool:
    """Whether these lines begin a column, CSV or JSON Lines file, rather than running text."""
    return is_json(first_lines) or has_columns(first_lines[:SAMPLE_LINES])


def wanted_lines(lines: Iterable[str], options: ReadOptions = _WORK_IT_OUT) -> Iterator[str]:
    """The lines after --skip_lines, with doubled line ends mended."""
    lines = iter(lines)
    first_two = list(islice(lines, 2))
    lines = chain(first_two, lines)
    # CRLF written in text mode on Windows becomes CR CR LF, which would end every sentence.
    if first_two[1:] == ["\r\n"] and first_two[0].endswith("\r"):
        lines = (line for line in lines if line != "\r\n")
    return islice(lines, options.skip_lines, None)


def _begin(
    head: list[str], rest: Iterable[str], name: str, options: ReadOptions, tags: TagReader | None
) -> tuple[ColumnCorpusReader | JsonLinesReader, Iterator[TaggedWords]]:
    """Choose a reader by the head of the input, and set it to work on the whole."""
    reader: ColumnCorpusReader | JsonLinesReader
    if is_json(head):
        reader = JsonLinesReader(name, options, tags)
    else:
        try:
            reader = ColumnCorpusReader(head, name, options, tags)
        except LineError as error:
            raise InputError(f"{name}: {error}") from None
        head = reader.layout.without_titles(head)
    first_number = (options.skip_lines or 0) + 1
    return reader, reader.sentences(enumerate(chain(head, rest), first_number))
