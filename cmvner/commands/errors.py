"""Sort the entities of a prediction file into correct ones and five kinds of error.

Shows a confusion matrix, recall by length, and the commonest errors in context.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from cmvner.corpus.predictions import read_predictions
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.reading import read_corpus
from cmvner.errors import InputError
from cmvner.scoring.error_analysis import ErrorAnalysis
from cmvner.scoring.error_report import error_page, error_text
from cmvner.util.console import notice
from cmvner.util.files import atomic_file, require_writable_folder
from cmvner.util.flags import REQUIRED, WHOLE, flag, parse_flags


@dataclass(frozen=True, kw_only=True)
class ErrorsFlags:
    file: str = flag(
        REQUIRED, "FILE", "words with gold and predicted tags; - is standard input", positional=True
    )
    against: str | None = flag(None, "FILE", "another system's file: show what is fixed and broken")
    train_data: str | None = flag(None, "FILE", "show recall on names seen and unseen in this file")
    top: int = flag(10, WHOLE, "the rows of each list")
    json: bool = flag(False, None, "print JSON instead of tables")
    html: str | None = flag(None, "FILE", "also write a page that shows each error in its document")
    reading: ReadOptions = field(default_factory=ReadOptions)


def main(arguments: list[str]) -> None:
    epilog = "--encoding is for all files, and the other reading flags are for --train_data."
    flags = parse_flags(ErrorsFlags, arguments, "ner.py errors", __doc__, epilog=epilog)
    if [flags.file, flags.against, flags.train_data].count("-") > 1:
        raise InputError("only one file can be standard input; name the others")
    paths = [path for path in (flags.file, flags.against) if path is not None]
    if flags.html is not None:
        _check_page(Path(flags.html), [*paths, flags.train_data])
    files = [read_predictions(path, encoding=flags.reading.encoding) for path in paths]
    training = None
    if flags.train_data is not None:
        training = read_corpus(flags.train_data, flags.reading)
    analysis = ErrorAnalysis(files, training)
    for role, source in zip(("this", "other"), files, strict=False):
        notice(f"{role}: {source.description}")
    if training:
        notice(f"training: {training.description}")

    summary = analysis.summary(flags.top)
    if flags.html is not None:
        with atomic_file(flags.html) as page:
            page.write(error_page(analysis, summary))
        notice(f"wrote {flags.html}")
    print(json.dumps(summary, indent=2) if flags.json else error_text(summary))


def _check_page(page: Path, inputs: list[str | None]) -> None:
    if page.is_dir() or str(page) == "-":
        raise InputError(f"{page}: is not a file; give --html a name such as errors.html")
    if page.resolve() in [Path(path).resolve() for path in inputs if path]:
        raise InputError(f"{page}: is an input, which the page would replace; give another --html")
    require_writable_folder(page.parent, "--html")
