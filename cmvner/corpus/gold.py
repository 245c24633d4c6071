"""A file that predictions are compared with: another system's, or a corpus in any form."""

import io
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cmvner.corpus import field_names
from cmvner.corpus.column_layout import SAMPLE_LINES
from cmvner.corpus.column_roles import are_nested, content_of, may_predict
from cmvner.corpus.cuts import CutWords
from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.json_values import is_json
from cmvner.corpus.lines import open_lines
from cmvner.corpus.prediction_alignment import split_alike
from cmvner.corpus.predictions import (
    Dialect,
    PredictionFile,
    layout_of,
    parse_predictions,
    read_predictions,
)
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.reading import read_corpus
from cmvner.errors import InputError
from cmvner.util.files import StrPath


def read_pair(
    a: StrPath, b: StrPath, options: ReadOptions
) -> tuple[PredictionFile, PredictionFile]:
    """If `a` is a corpus, it is read as `convert` reads it, and its tags stand for a system's."""
    with open_lines(b, options.encoding) as source:
        lines = list(source)
    if is_json(lines):
        raise InputError(
            f"{source.name}: is JSON, but the second file must be predictions in columns; name "
            "the gold file first, and run predict with --format conll"
        )
    second = replace(parse_predictions(lines, source.name, Dialect()), encoding=source.encoding)
    if options != ReadOptions(encoding=options.encoding) or Path(a).is_dir():
        return _converted(a, second, options)
    if not Path(a).is_file():  # A pipe cannot be read a second time.
        return read_predictions(a, encoding=options.encoding), second
    if first := _with_gold_and_predictions(a, second, options.encoding):
        return first, second
    # One plain column of tags is the same either way, but this way keeps the lines' numbers.
    with suppress(InputError):
        file = read_predictions(a, encoding=options.encoding)
        untyped = {tag for tag in {*file.predicted} - {*second.predicted} if tag[1:] == "-"}
        if file.gold is None and file.words == second.words and not untyped:
            return file, second
    return _converted(a, second, options)


def _with_gold_and_predictions(
    path: StrPath, other: PredictionFile, encoding: str | None
) -> PredictionFile | None:
    """None for a corpus, which may end with two columns of tags too: nested entities or chunks."""
    try:
        with open_lines(path, encoding) as lines:
            layout, (gold, predicted, _) = layout_of(list(islice(lines, SAMPLE_LINES)), Dialect())
    except InputError:
        return None
    if layout.named(field_names.PREDICTED):
        return read_predictions(path, encoding=encoding)
    if gold is None or not content_of(layout.columns[predicted]):
        return None
    if may_predict(layout.columns[gold], layout.columns[predicted]):
        return read_predictions(path, encoding=encoding)
    if not other.gold:
        return None
    # This may be a poor system's file. Nested entities are rare, so only the whole can show them.
    file = read_predictions(path, encoding=encoding)
    return file if file.gold and not are_nested(file.gold, file.predicted) else None


def _converted(
    path: StrPath, other: PredictionFile, options: ReadOptions
) -> tuple[PredictionFile, PredictionFile]:
    corpus, text = read_corpus(path, options), io.StringIO()
    corpus.write(text)
    lines = text.getvalue().split("\n")
    if DOCUMENT_MARKER not in other.words:
        lines = ["# newdoc" if line == f"{DOCUMENT_MARKER}\tO" else line for line in lines]
    # The places in a report are lines of what `convert` prints.
    file = parse_predictions(lines, f"{path} (converted)", Dialect("\t", boundary="\0"))
    file = replace(file, encoding=corpus.description.removeprefix(f"{path}: "), notes=[])
    # An export's words depend on its entities, and a model's on its affixes.
    is_export = any(isinstance(words, CutWords) for words in corpus.words)
    if is_export:
        file, other = split_alike(file, other)
        if len(other.words) > len(file.words):
            raise InputError(
                f"{other.name}: has more words than {path}; predict also tags an export's skipped "
                "and repeated tasks, so if it has any, score the model with --use_ner_model"
            )
    return file, other
