"""A file that predictions are compared with: another system's, or a corpus in any form."""

import io
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cmvner.base.files import StrPath
from cmvner.corpus import field_names
from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.formats.columns.layout import SAMPLE_LINES
from cmvner.corpus.formats.columns.tag_column import content_of, may_predict
from cmvner.corpus.lines import open_lines
from cmvner.corpus.predictions import (
    Dialect,
    Predictions,
    layout_of,
    parse_predictions,
    read_predictions,
)
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.reading import read_corpus
from cmvner.errors import InputError


def read_gold_or_predictions(
    path: StrPath, other: Predictions, options: ReadOptions
) -> Predictions:
    """A corpus is read as `convert` reads it, and its tags stand where a system's would."""
    if options != ReadOptions(encoding=options.encoding) or Path(path).is_dir():
        return _converted(path, other, options)
    # A pipe cannot be read a second time.
    if not Path(path).is_file() or _has_gold_and_predictions(path, other, options.encoding):
        return read_predictions(path, encoding=options.encoding)
    # One plain column of tags is the same either way, but this way keeps the lines' numbers.
    with suppress(InputError):
        file = read_predictions(path, encoding=options.encoding)
        untyped = {tag for tag in {*file.predicted} - {*other.predicted} if tag[1:] == "-"}
        if file.gold is None and file.words == other.words and not untyped:
            return file
    return _converted(path, other, options)


def _has_gold_and_predictions(path: StrPath, other: Predictions, encoding: str | None) -> bool:
    """A corpus too may end with two columns of tags, if it has nested entities or chunks."""
    try:
        with open_lines(path, encoding) as lines:
            layout, (gold, predicted, _) = layout_of(list(islice(lines, SAMPLE_LINES)), Dialect())
    except InputError:
        return False
    if field_names.named(layout.header, field_names.PREDICTED):
        return True
    if gold is None or not content_of(layout.columns[predicted]):
        return False
    return bool(other.gold) or may_predict(layout.columns[gold], layout.columns[predicted])


def _converted(path: StrPath, other: Predictions, options: ReadOptions) -> Predictions:
    corpus, text = read_corpus(path, options), io.StringIO()
    corpus.write(text)
    lines = text.getvalue().split("\n")
    if DOCUMENT_MARKER not in other.words:
        lines = ["# newdoc" if line == f"{DOCUMENT_MARKER}\tO" else line for line in lines]
    # The places in a report are lines of what `convert` prints.
    file = parse_predictions(lines, f"{path} (converted)", Dialect("\t", boundary="\0"))
    return replace(file, encoding=corpus.description.removeprefix(f"{path}: "), notes=[])
