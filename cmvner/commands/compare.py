"""Compare two prediction files, or two output folders, for the same text.

Shows the share of equal labels, both scores by type, the first differences in context, and a
paired bootstrap interval for the difference in F1.
"""

import argparse
import os
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from cmvner.base.console import Parser
from cmvner.base.files import StrPath
from cmvner.base.tables import format_table, percent, points
from cmvner.corpus.predictions import Predictions, read_predictions
from cmvner.errors import InputError
from cmvner.experiments.pairing import pair_files
from cmvner.scoring import Average, Counts
from cmvner.scoring.comparison import CONFIDENCE_LEVEL, Comparison, ScoreComparison, compare

_CONTEXT_WORDS = 4
_INTERVAL = f"{CONFIDENCE_LEVEL:.0%} interval"


def main(arguments: list[str]) -> None:
    flags = _parse(arguments)
    folders = [path for path in (flags.a, flags.b) if path != "-" and Path(path).is_dir()]
    if len(folders) == 2:
        _compare_folders(Path(flags.a), Path(flags.b), flags)
    elif folders:
        other = flags.b if folders == [flags.a] else flags.a
        problem = "is a file" if os.path.lexists(other) or other == "-" else "does not exist"
        raise InputError(
            f"{folders[0]} is a folder, but {other} {problem}; give two folders or two files"
        )
    else:
        _compare_files(flags.a, flags.b, flags)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(prog="ner.py compare", description=__doc__)
    add = parser.add_argument
    add("a", metavar="A", help="a prediction file, an output folder, or the folder that holds one")
    add("b", metavar="B", help="the same for the other system; differences are B minus A")
    add("--differences", type=int, default=10, metavar="N", help="how many to show (default: 10)")
    add("--resamples", type=int, default=10_000, metavar="N", help="default: 10000")
    add("--seed", type=int, default=1, metavar="N", help="of the bootstrap (default: 1)")
    add("--encoding", metavar="NAME", help="of all files (default: worked out for each)")
    flags = parser.parse_args(arguments)
    if flags.a == flags.b == "-":
        parser.error("only one of A and B can be standard input")
    if flags.differences < 0:
        parser.error("--differences cannot be negative")
    if not 100 <= flags.resamples <= 10_000_000:
        parser.error("--resamples must be from 100 to 10000000")
    if not 0 <= flags.seed < 2**32:
        parser.error(f"--seed must be from 0 to {2**32 - 1}")
    return flags


def _compare_folders(folder_a: Path, folder_b: Path, flags: argparse.Namespace) -> None:
    pairs, unpaired = pair_files(folder_a, folder_b)
    if not pairs:
        path, reason = next(iter(unpaired.items()))
        raise InputError(
            f"no file in {folder_a} has a partner in {folder_b} ({path.name}: {reason}); "
            "give two files instead"
        )
    summary = [["A", "B", "equal labels", "F1 A", "F1 B", "B - A", _INTERVAL]]
    for a, b in pairs:
        comparison, figures = _compare_files(a, b, flags), [""] * 4
        if scores := comparison.scores:
            figures = [*map(percent, (scores.a.f1, scores.b.f1)), points(scores.difference)]
            figures.append(_bounds(scores))
        summary.append([a.name, b.name, _equal_share(comparison), *figures])
        print("\n" + "-" * 80 + "\n")
    print(format_table(summary, text_columns=2))
    if unpaired:
        print("\nWithout a partner:")
        for path, reason in unpaired.items():
            print(f"  {path}: {reason}")


def _compare_files(a: StrPath, b: StrPath, flags: argparse.Namespace) -> Comparison:
    first, second = (read_predictions(path, encoding=flags.encoding) for path in (a, b))
    comparison = compare(first, second, flags.resamples, flags.seed)
    print(*_paragraphs(comparison, flags), sep="\n\n")
    return comparison


def _paragraphs(comparison: Comparison, flags: argparse.Namespace) -> Iterator[str]:
    words, differing = len(comparison.a.words), len(comparison.differences)
    yield (
        f"A: {comparison.a.description}\nB: {comparison.b.description}\n"
        f"Equal labels: {words - differing} of {words} ({_equal_share(comparison)})"
        + ("" if comparison.as_written else ", after conversion to IOB2")
    )
    if scores := comparison.scores:
        yield _score_table(scores)
        verdict = "includes" if scores.interval.low <= 0 <= scores.interval.high else "excludes"
        yield (
            f"F1, B - A: {points(scores.difference)}; {_INTERVAL} {_bounds(scores)}, "
            f"which {verdict} 0\n(paired bootstrap over {len(comparison.a.sentence_starts)} "
            f"sentences, {flags.resamples} resamples, seed {flags.seed})"
        )
    else:
        yield "Neither file has gold tags, so there are no scores."
    if shown := comparison.differences[: flags.differences]:
        table = _difference_table(comparison.a, comparison.b, shown)
        yield f"First {len(shown)} of {differing} differences:\n{table}"


def _score_table(scores: ScoreComparison) -> str:
    def row(name: str, gold: int | str, a: Counts | Average, b: Counts | Average) -> list[str]:
        figures = (a.precision, a.recall, a.f1, b.precision, b.recall, b.f1)
        return [name, str(gold), *map(percent, figures), points(b.f1 - a.f1)]

    rows = [["type", "gold", "P A", "R A", "F1 A", "P B", "R B", "F1 B", "B - A"]]
    for kind in sorted({*scores.a.by_type, *scores.b.by_type}):
        a, b = (side.by_type.get(kind, Counts(0, 0, 0)) for side in (scores.a, scores.b))
        rows.append(row(kind, a.gold, a, b))
    rows.append(row("micro", scores.a.gold, scores.a, scores.b))
    rows.append(row("macro", "", scores.a.macro, scores.b.macro))
    return format_table(rows)


def _difference_table(a: Predictions, b: Predictions, indices: list[int]) -> str:
    columns = {"gold": a.gold} if a.gold else {}
    columns |= {"A": a.predicted, "B": b.predicted}
    rows = [["line of A", *columns, "context"]]
    for index in indices:
        tags = [column[index] for column in columns.values()]
        rows.append([str(a.line_numbers[index]), *tags, _in_context(a, index)])
    return format_table(rows, text_columns=len(rows[0]))


def _in_context(file: Predictions, index: int) -> str:
    bounds = [*file.sentence_starts, len(file.words)]
    following = bisect_right(bounds, index)
    before = file.words[max(bounds[following - 1], index - _CONTEXT_WORDS) : index]
    after = file.words[index + 1 : min(bounds[following], index + 1 + _CONTEXT_WORDS)]
    return " ".join([*before, f"[{file.words[index]}]", *after])


def _equal_share(comparison: Comparison) -> str:
    share = 1 - len(comparison.differences) / len(comparison.a.words)
    # Rounding must not make files that differ look the same.
    return percent(min(share, 0.9999) if comparison.differences else share) + "%"


def _bounds(scores: ScoreComparison) -> str:
    return f"{points(scores.interval.low)} to {points(scores.interval.high)}"
