"""Tag raw text, column files, or CSV and JSON Lines records with a trained model.

examples:
  ner.py predict --ner_model_dir ner-model --test_data unlabelled.tsv
  ner.py predict --ner_model_dir ner-model --test_data articles/ tweets.csv --format jsonl
  echo "Ada Lovelace lived in London." | ner.py predict --ner_model_dir ner-model --format jsonl
  ner.py predict --ner_model_dir ner-model --test_data texts/ --format doccano --least_confident 9
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations

from tqdm import tqdm

from cmvner.commands.model_flags import ModelFlags
from cmvner.corpus.inputs import FORMS, InputOptions, Inputs
from cmvner.corpus.lines import source_name
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import Sentence, fills_batch, passages_of
from cmvner.corpus.text import DOCUMENT_UNITS
from cmvner.errors import InputError
from cmvner.serving.printer import FORMATS, TOOLS, Printer, all_kept
from cmvner.taggers.kinds import trained_with
from cmvner.taggers.tagger import Tagger, language_of
from cmvner.util.console import notice, warn
from cmvner.util.flags import POSITIVE, flag, parse_flags
from cmvner.util.progress import progress_callback

# The forms of input that a flag is for. Giving it rules out the others.
_FORMS_OF_FLAGS = {
    "document_per": ("text",),
    "text_column": ("records",),
    **dict.fromkeys(["id_column", "separator", "quoting", "skip_lines"], ("columns", "records")),
    **dict.fromkeys(["word_column", "tag_column", "sentence_column"], ("columns",)),
    **dict.fromkeys(["tag_scheme", "label_list"], ("columns",)),
}


@dataclass(frozen=True, kw_only=True)
class PredictFlags(ModelFlags):
    test_data: Sequence[str] = flag((), "PATH", "files and folders (default: standard input)")
    input_format: str | None = flag(
        None, tuple(FORMS), "raw text, split words, or CSV and JSON records (default: worked out)"
    )
    text_column: str | None = flag(None, "COLUMN", "where a record's text is (default: by name)")
    id_column: str | None = flag(None, "COLUMN", "where a record's id is (default: by name)")
    document_per: str | None = flag(
        None, DOCUMENT_UNITS, "context never crosses a document (default: the whole text is one)"
    )
    format: str = flag(
        "conll",
        FORMATS,
        "word<TAB>tag lines, JSON for each sentence, a row for each entity, or a tool's import",
    )
    confidences: bool = flag(False, None, "add each word's confidence, in conll and jsonl")
    least_confident: int | None = flag(
        None, POSITIVE, "keep only the N documents that are most worth labelling next"
    )
    reading: ReadOptions = field(default_factory=ReadOptions)


def main(arguments: Sequence[str]) -> None:
    flags = parse_flags(PredictFlags, arguments, "ner.py predict", __doc__)
    if flags.confidences and flags.format not in ("conll", "jsonl"):
        raise InputError(
            f"--format {flags.format} has no place for each word's confidence; drop --confidences, "
            "or give --format jsonl"
        )
    paths = flags.test_data or ["-"]
    inputs = Inputs(paths, _input_options(flags))
    if "-" in paths and sys.stdin.isatty():
        notice("reading standard input; end it with Ctrl-D, or name a file with --test_data")
    waiting: list[list[Sentence]] = []

    def answer() -> None:
        if waiting:
            _tag_and_print(list(chain.from_iterable(waiting)), tagger, flags, printer, progress)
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

    keep = flags.least_confident
    if keep and not inputs.has_pipe and inputs.documents <= keep:
        warn(all_kept(inputs.documents))
        keep = None  # Then not even a huge document need be held.
    columns = list({**inputs.other_fields, **first.origin.other_fields})
    printer = Printer(flags.format, flags.confidences, columns, keep)
    tagger = flags.load()
    if flags.format == "conll" and not (flags.confidences or keep):
        tagger = tagger.without_confidences()
    has_bar = sys.stderr.isatty() and not inputs.has_pipe
    with tqdm(desc="tagging", total=total, unit=" sentences", disable=not has_bar) as progress:
        for passage in passages_of(chain([first], sentences)):
            waiting.append(passage)
            if fills_batch(waiting):
                answer()
        answer()
    printer.finish()
    if inputs.fault:
        raise inputs.fault


def _tag_and_print(
    sentences: list[Sentence], tagger: Tagger, flags: PredictFlags, printer: Printer, progress: tqdm
) -> None:
    before = progress.n

    def keep_up(share: float) -> None:
        progress.update(max(0, before + int(share * len(sentences)) - progress.n))

    with progress_callback(keep_up):
        batch = list(tagger.tag_sentences(sentences, flags.method))
    keep_up(1)
    with tqdm.external_write_mode(nolock=True):  # The bar may be on the same terminal.
        for tagged in batch:
            printer.add(tagged)


def _input_options(flags: PredictFlags) -> InputOptions:
    given = vars(flags) | vars(flags.reading)
    asked = {
        f"--{name}": forms for name, forms in _FORMS_OF_FLAGS.items() if given[name] is not None
    }
    if flags.input_format:
        asked[f"--input_format {flags.input_format}"] = (flags.input_format,)
    for one, other in combinations(asked, 2):
        if set(asked[one]).isdisjoint(asked[other]):
            uses = (f"{name} is for {FORMS[asked[name][0]]}" for name in (one, other))
            raise InputError(f"{' and '.join(uses)}; leave one out")
    return InputOptions(
        frozenset(FORMS).intersection(*asked.values()),
        flags.document_per or "text",
        flags.reading.language or language_of(trained_with(flags.ner_model_dir)),
        flags.text_column,
        flags.id_column,
        flags.reading,
        is_form_given=bool(flags.input_format),
        keeps_texts=flags.format in TOOLS,
    )
