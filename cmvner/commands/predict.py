"""Tag raw text or a column file with a trained model.

examples:
  ner.py predict --ner_model_dir ner-model --test_data unlabelled.tsv
  echo "Ada Lovelace lived in London." | ner.py predict --ner_model_dir ner-model --format jsonl
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from cmvner.base.console import Parser, flag_adder, notice, warn
from cmvner.base.progress import Progress
from cmvner.corpus.lines import open_lines, source_name, take_lines
from cmvner.corpus.passages import Sentence, fills_batch, passages_of, sentences_of_words
from cmvner.corpus.read_options import ReadOptions, add_read_flags, read_options
from cmvner.corpus.reading import looks_like_columns, sentences_from_lines
from cmvner.corpus.text import DOCUMENT_UNITS, sentences_of_lines
from cmvner.errors import InputError
from cmvner.serving.flags import Load, add_tagging_flags, load_tagger
from cmvner.serving.formats import as_columns, as_json_line
from cmvner.taggers.tagger import TaggedSentence

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 100_000


def main(arguments: Sequence[str], load: Load) -> None:
    flags = _parser().parse_args(arguments)
    if flags.test_data == "-" and sys.stdin.isatty():
        notice("reading standard input; end it with Ctrl-D, or name a file with --test_data")

    # Loading takes seconds and tagging may take hours, so faults in the input come first. A file
    # is checked to its end; a pipe can be read only once, so only its beginning is.
    is_file = flags.test_data != "-" and Path(flags.test_data).is_file()
    total = sum(1 for _ in _read(flags, announce=False)) if is_file else 0
    waiting: list[list[Sentence]] = []

    def answer() -> None:
        if waiting:
            tagged = tagger.tag_sentences(chain.from_iterable(waiting), flags.method)
            _print(list(tagged), flags, progress)
            waiting.clear()

    # What has come down a pipe is answered before we wait for more.
    sentences = _read(flags, announce=True, before_waiting=None if is_file else answer)
    if (first := next(sentences, None)) is None:
        warn(f"{source_name(flags.test_data)}: there are no words to tag")
        return

    tagger = load_tagger(flags, load)
    if flags.format == "conll" and not flags.confidences:
        tagger = tagger.without_confidences()
    with Progress("tagging", total, "sentences", shown=is_file and sys.stderr.isatty()) as progress:
        for passage in passages_of(chain([first], sentences)):
            waiting.append(passage)
            if fills_batch(waiting):
                answer()
        answer()


def _print(batch: list[TaggedSentence], flags: argparse.Namespace, progress: Progress) -> None:
    with tqdm.external_write_mode(nolock=True):  # The bar may be on the same terminal.
        for tagged in batch:
            if flags.format == "jsonl":
                print(as_json_line(tagged, flags.confidences), end="", flush=True)
            else:
                print(as_columns(tagged, flags.confidences), flush=True)
    for _ in batch:
        progress.advance()


def _parser() -> Parser:
    parser = Parser(prog="ner.py predict", description=__doc__)
    add_tagging_flags(parser)
    add = flag_adder(parser)
    add("--test_data FILE", "what to tag (default: standard input)", "-")
    inputs = "raw text, or words already split: columns, CSV or JSON Lines (default: worked out)"
    add("--input_format", inputs, choices=["text", "columns"])
    units = "what a document is in raw text; context never crosses one (default: the whole text)"
    add("--document_per", units, choices=DOCUMENT_UNITS)
    outputs = "word<TAB>tag lines, or a JSON object with entities for each sentence"
    add("--format", outputs, "conll", choices=["conll", "jsonl"])
    add("--confidences", "add each word's confidence", action="store_true")
    add_read_flags(parser)
    return parser


def _read(
    flags: argparse.Namespace, announce: bool, before_waiting: Callable[[], None] | None = None
) -> Iterator[Sentence]:
    name, options = source_name(flags.test_data), read_options(flags)
    stated_format = _stated_format(flags, options)

    def describe(notes: list[str]) -> None:
        notice(f"{name}: {', '.join(notes)}")

    def watched() -> Iterator[str]:
        for line in opened.announced() if announce else opened:
            yield line
            if before_waiting and opened.may_wait:
                before_waiting()

    with open_lines(flags.test_data, options.encoding) as opened:
        rest = watched()
        sample = [] if stated_format else take_lines(rest, _SAMPLE_LINES, _SAMPLE_CHARACTERS)
        is_columns = stated_format == "columns" if stated_format else looks_like_columns(sample)
        if announce and sample:
            found, other = ("columns", "text") if is_columns else ("raw text", "columns")
            notice(f"{name}: read as {found}; if that is wrong, give --input_format {other}")
        lines = chain(sample, rest)
        if is_columns:
            words = sentences_from_lines(lines, name, options, describe if announce else None)
            yield from sentences_of_words(words)
        else:
            yield from sentences_of_lines(lines, name, flags.language, flags.document_per or "text")


def _stated_format(flags: argparse.Namespace, options: ReadOptions) -> str | None:
    """The input format that the flags name or imply."""
    given = [name for name, value in vars(options).items() if value is not None]
    given = [name for name in given if name != "language"]
    asked_by = {"columns": f"--{given[-1]}"} if set(given) - {"encoding"} else {}
    if flags.document_per:
        asked_by["text"] = "--document_per"
    if flags.input_format:
        asked_by[flags.input_format] = f"--input_format {flags.input_format}"
    if len(asked_by) > 1:
        raise InputError(
            f"{asked_by['text']} is for raw text and {asked_by['columns']} is for columns; "
            "leave one out"
        )
    return next(iter(asked_by), None)
