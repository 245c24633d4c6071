#!/usr/bin/env python3
"""Score a prediction file as the CoNLL shared tasks' Perl script does.

Each line ends with a gold and a predicted tag, and a blank line ends a sentence.
A last column of confidences is ignored.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import IO, NamedTuple

from cmvner.corpus.predictions import Dialect, PredictionFile, parse_predictions, read_predictions
from cmvner.corpus.tags import scheme_of, spans_of
from cmvner.errors import InputError
from cmvner.scoring import Counts, Scores, latex_lines, score, strict_spans_of, text_lines
from cmvner.util.console import exit_status, notice, warn
from cmvner.util.flags import flag, instance_of, parse_flags

# The original's name for "no delimiter given".
ANY_SPACE = "<SPACE>"


@dataclass
class Options:
    file: str = flag("-", "FILE", "default: standard input", positional=True)
    delimiter: str = flag(ANY_SPACE, "TEXT", "default: tabs, else spaces", alias="-d")
    boundary: str = flag("-X-", "WORD", "the word that ends a sentence", alias="-b")
    otag: str = flag("O", "TAG", "the outside tag", alias="-o")
    raw: bool = flag(False, None, "tags have no prefix; each word is an entity", alias="-r")
    strict: bool = flag(False, None, "count only well-formed entities")
    macro: bool = flag(False, None, "add the unweighted means over the types")
    encoding: str | None = flag(None, "NAME", "default: worked out from the file")
    latex: bool = flag(False, None, "print the rows of a LaTeX table", alias="-l", one_of="form")
    json: bool = flag(False, None, "print every figure, unrounded, as JSON", one_of="form")


class Metrics(NamedTuple):
    tp: int
    fp: int
    fn: int
    prec: float
    rec: float
    fscore: float


def evaluate(iterable: Iterable[str], options: Options | None = None) -> Scores:
    """Count the entities in the lines of a prediction file. `options` are from `parse_args`.

    >>> overall, by_type = metrics(evaluate(["Oslo B-LOC B-LOC", "Ada B-PER O"]))
    >>> overall.rec, by_type["LOC"].fscore
    (0.5, 1.0)
    """
    # A namespace made for the original has only the original's three options.
    options = instance_of(Options, vars(options) if options else {})
    name = str(getattr(iterable, "name", "input"))
    return _score(parse_predictions(iterable, name, _dialect(options)), options.strict)


def metrics(counts: Scores) -> tuple[Metrics, dict[str, Metrics]]:
    """The figures of all entities together, and those of each type."""

    def of(c: Counts) -> Metrics:
        spurious, missed = c.found - c.correct, c.gold - c.correct
        return Metrics(c.correct, spurious, missed, c.precision, c.recall, c.f1)

    return of(counts), {kind: of(each) for kind, each in counts.by_type.items()}


def report(
    counts: Scores, out: IO[str] | None = None, latex: bool = False, macro: bool = False
) -> None:
    """Write the Perl script's report to `out`, or to standard output."""
    lines = latex_lines(counts, macro) if latex else text_lines(counts, macro)
    print(*lines, sep="\n", file=out)


def _score(file: PredictionFile, strict: bool) -> Scores:
    gold, predicted = file.sentences(file.gold or []), file.sentences(file.predicted)
    if not strict:
        return score(gold, predicted)
    marks_ends = scheme_of(gold + predicted).name not in ("iob1", "iob2")
    scores = score(gold, predicted, partial(strict_spans_of, marks_ends=marks_ends))
    if ill_formed := sum(len(spans_of(tags)) for tags in gold) - scores.gold:
        warn(
            f"{file.name}: --strict leaves out {ill_formed} of the gold entities, which are not "
            f"well-formed {'IOBES or BILOU' if marks_ends else 'IOB2'}"
        )
    return scores


def _dialect(options: Options) -> Dialect:
    delimiter = None if options.delimiter == ANY_SPACE else options.delimiter
    return Dialect(delimiter, options.boundary, options.otag, options.raw, gold_required=True)


def parse_args(arguments: Sequence[str]) -> Options:
    attached = list(_with_values_attached(arguments))
    return parse_flags(Options, attached, "conlleval.py", __doc__)


def _with_values_attached(arguments: Iterable[str]) -> Iterator[str]:
    """Let `-b -DOCSTART-` through, whose value argparse would take for another option."""
    long_names = {"-b": "--boundary", "-d": "--delimiter", "-o": "--otag"}
    remaining = iter(arguments)
    for argument in remaining:
        name = long_names.get(argument, argument)
        value = next(remaining, None) if name in long_names.values() else None
        yield argument if value is None else f"{name}={value}"


def _run(arguments: Sequence[str]) -> None:
    options = parse_args(arguments)
    # The scorer also runs from a bare checkout, where nothing is installed.
    encoding = options.encoding or (None if find_spec("chardet") else "UTF-8")
    file = read_predictions(options.file, _dialect(options), encoding)
    if not file.words:
        raise InputError(f"{file.name}: has no words to score; check the step that wrote it")
    # Like the Perl script, it has nothing to say of a plain file.
    if {file.encoding, *file.notes} - {"UTF-8", "spaces", "tabs"}:
        notice(file.description)
    scores = _score(file, options.strict)
    if options.json:
        totals = {"tokens": scores.words, "accuracy": scores.accuracy}
        figures = {**totals, **scores.as_dict(), "macro": scores.macro._asdict()}
        print(json.dumps(figures, indent=2, ensure_ascii=False))
    else:
        report(scores, latex=options.latex, macro=options.macro)


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(sys.argv[1:] if arguments is None else arguments))


if __name__ == "__main__":
    sys.exit(main())
