"""Tag raw text, column files, or CSV and JSON Lines records with a trained model.

examples:
  ner.py predict --ner_model_dir ner-model --test_data unlabelled.tsv
  ner.py predict --ner_model_dir ner-model --test_data articles/ tweets.csv --format jsonl
  echo "Ada Lovelace lived in London." | ner.py predict --ner_model_dir ner-model --format jsonl
"""

import argparse
import sys
from collections.abc import Sequence
from itertools import chain, combinations

from tqdm import tqdm

from cmvner.corpus.collection.inputs import Inputs
from cmvner.corpus.collection.reader import FORMS, InputOptions
from cmvner.corpus.lines import source_name
from cmvner.corpus.passages import Sentence, fills_batch, passages_of
from cmvner.corpus.read_options import add_read_flags, read_options
from cmvner.corpus.text import DOCUMENT_UNITS
from cmvner.errors import InputError
from cmvner.serving.flags import Load, add_tagging_flags, load_tagger
from cmvner.serving.formats import as_block, as_json_line
from cmvner.taggers.kinds import trained_with
from cmvner.taggers.tagger import Tagger, language_of
from cmvner.util.console import Parser, flag_adder, notice, warn
from cmvner.util.progress import Progress

_FORMATS = {"conll": as_block, "jsonl": as_json_line}
# The forms of input that a flag is for. Giving it rules out the others.
_FORMS_OF_FLAGS = {
    "document_per": ("text",),
    "text_column": ("records",),
    **dict.fromkeys(["id_column", "separator", "quoting", "skip_lines"], ("columns", "records")),
    **dict.fromkeys(["word_column", "tag_column", "sentence_column"], ("columns",)),
    **dict.fromkeys(["tag_scheme", "label_list"], ("columns",)),
}


def main(arguments: Sequence[str], load: Load) -> None:
    flags = _parser().parse_args(arguments)
    paths = flags.test_data or ["-"]
    inputs = Inputs(paths, _input_options(flags))
    if "-" in paths and sys.stdin.isatty():
        notice("reading standard input; end it with Ctrl-D, or name a file with --test_data")
    waiting: list[list[Sentence]] = []

    def answer() -> None:
        if waiting:
            _tag_and_print(list(chain.from_iterable(waiting)), tagger, flags, progress)
            waiting.clear()

    # Loading takes seconds and tagging may take hours, so faults in the input come first. A file
    # is checked to its end; a pipe can be read only once, so only its beginning is.
    total = inputs.check()
    sentences = inputs.sentences(before_waiting=answer)
    if (first := next(sentences, None)) is None:
        if inputs.fault:
            raise inputs.fault
        warn(f"{source_name(paths[0])}: there are no words to tag")
        return

    tagger = load_tagger(flags, load)
    if flags.format == "conll" and not flags.confidences:
        tagger = tagger.without_confidences()
    has_bar = sys.stderr.isatty() and not inputs.has_pipe
    with Progress("tagging", total, "sentences", shown=has_bar) as progress:
        for passage in passages_of(chain([first], sentences)):
            waiting.append(passage)
            if fills_batch(waiting):
                answer()
        answer()
    if inputs.fault:
        raise inputs.fault


def _tag_and_print(
    sentences: list[Sentence], tagger: Tagger, flags: argparse.Namespace, progress: Progress
) -> None:
    counted = 0

    def keep_up(share: float) -> None:
        nonlocal counted
        while counted < int(share * len(sentences)):
            progress.advance()
            counted += 1

    tagger.on_progress = keep_up
    batch = list(tagger.tag_sentences(sentences, flags.method))
    keep_up(1)
    with tqdm.external_write_mode(nolock=True):  # The bar may be on the same terminal.
        for tagged in batch:
            print(_FORMATS[flags.format](tagged, flags.confidences), end="", flush=True)


def _parser() -> Parser:
    parser = Parser(prog="ner.py predict", description=__doc__)
    add_tagging_flags(parser)
    add = flag_adder(parser)
    paths = "files and folders to tag (default: standard input)"
    add("--test_data PATH", paths, nargs="+", action="extend")
    inputs = "raw text, words already split, or texts in CSV or JSON Lines (default: worked out)"
    add("--input_format", inputs, choices=list(FORMS))
    add("--text_column COLUMN", "where a record's text is (default: by a name such as text)")
    add("--id_column COLUMN", "where a record's id is (default: by a name such as id)")
    units = "what a document is in raw text; context never crosses one (default: the whole text)"
    add("--document_per", units, choices=DOCUMENT_UNITS)
    outputs = "word<TAB>tag lines, or a JSON object with entities for each sentence"
    add("--format", outputs, "conll", choices=list(_FORMATS))
    add("--confidences", "add each word's confidence", action="store_true")
    add_read_flags(parser)
    return parser


def _input_options(flags: argparse.Namespace) -> InputOptions:
    asked = {
        f"--{flag}": forms
        for flag, forms in _FORMS_OF_FLAGS.items()
        if getattr(flags, flag) is not None
    }
    if flags.input_format:
        asked[f"--input_format {flags.input_format}"] = (flags.input_format,)
    for one, other in combinations(asked, 2):
        if set(asked[one]).isdisjoint(asked[other]):
            uses = (f"{flag} is for {FORMS[asked[flag][0]]}" for flag in (one, other))
            raise InputError(f"{' and '.join(uses)}; leave one out")
    return InputOptions(
        frozenset(FORMS).intersection(*asked.values()),
        flags.document_per or "text",
        flags.language or language_of(trained_with(flags.ner_model_dir)),
        flags.text_column,
        flags.id_column,
        read_options(flags),
        is_form_given=bool(flags.input_format),
    )
