"""Compare two prediction files or output folders, or several runs of two systems.

A B shows the share of equal labels, both scores by type, the first differences in context, and
an interval for the difference in F1. If neither file has a gold column, B is scored against A,
which may then be a corpus in any form that convert reads.

--a FILE... --b FILE... takes a file for each seed. Its interval for the difference in mean F1
draws both the text and the runs.
"""

import json
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from cmvner.corpus.formats.offsets.brat import annotation_files
from cmvner.corpus.gold import read_pair
from cmvner.corpus.prediction_alignment import align
from cmvner.corpus.predictions import Predictions, read_predictions
from cmvner.corpus.read_options import ReadOptions
from cmvner.errors import InputError
from cmvner.scoring import Average, Counts
from cmvner.scoring.comparison import Comparison, ScoreComparison, compare
from cmvner.scoring.conll_report import text_lines
from cmvner.scoring.gain import CONFIDENCE_LEVEL, UNITS, Gain, Resampling, gain_of
from cmvner.study.pairing import pair_files
from cmvner.util.console import format_table, notice, percent, points, warn
from cmvner.util.files import StrPath
from cmvner.util.flags import (
    SEED,
    WHOLE,
    flag,
    number,
    parse_flags,
)

_CONTEXT_WORDS = 4
_INTERVAL = f"{CONFIDENCE_LEVEL:.0%} interval"
_RESAMPLES = number(int, 100, 10_000_000, "a number from 100 to 10000000")


@dataclass(frozen=True, kw_only=True)
class CompareFlags:
    paths: Sequence[str] = flag(
        (), "A B", "files, output folders, or folders that hold one", positional=True
    )
    a: Sequence[str] = flag((), "FILE", "one system's runs")
    b: Sequence[str] = flag((), "FILE", "the other's; the gain is B - A")
    paired: bool = flag(False, None, "--a and --b are of the same models, in one order")
    resample: str | None = flag(None, UNITS, "what is drawn (default: documents, if two or more)")
    json: bool = flag(False, None, "print the figures as JSON, unrounded")
    differences: int = flag(10, WHOLE, "how many differences to show")
    resamples: int = flag(10_000, _RESAMPLES, "how many times the bootstrap draws")
    seed: int = flag(1, SEED, "the bootstrap's seed")
    reading: ReadOptions = field(default_factory=ReadOptions)


def main(arguments: list[str]) -> None:
    flags = _parse(arguments)
    folders = [path for path in flags.paths if path != "-" and Path(path).is_dir()]
    if folders == list(flags.paths[:1]) and any(map(annotation_files, folders)):
        folders = []  # BRAT's gold tags
    if flags.a:
        _compare_runs(flags)
    elif len(folders) == 2:
        _compare_folders(Path(folders[0]), Path(folders[1]), flags)
    elif folders:
        [other] = [path for path in flags.paths if path not in folders]
        problem = "is a file" if os.path.lexists(other) or other == "-" else "does not exist"
        raise InputError(
            f"{folders[0]} is a folder, but {other} {problem}; give two folders or two files"
        )
    else:
        comparison = _compare_files(flags.paths[0], flags.paths[1], flags)
        if flags.json:
            _print_json(_pair_figures(comparison, flags))
        else:
            print(*_paragraphs(comparison, flags), sep="\n\n")


def _parse(arguments: list[str]) -> CompareFlags:
    usage = "%(prog)s (A B | --a FILE... --b FILE...) [options]"
    epilog = "--encoding is for all files, and the other reading flags are for A as a gold file."
    flags = parse_flags(
        CompareFlags, arguments, "ner.py compare", __doc__, usage=usage, epilog=epilog
    )
    if (len(flags.paths), bool(flags.a), bool(flags.b)) not in ((2, False, False), (0, True, True)):
        raise InputError("give either A and B, or both --a FILE... and --b FILE...")
    if [*flags.paths, *flags.a, *flags.b].count("-") > 1:
        raise InputError("only one of A and B can be standard input")
    if flags.paired and len(flags.a) != len(flags.b):
        raise InputError(f"--paired needs as many files in --b as in --a, which has {len(flags.a)}")
    return flags


def _compare_runs(flags: CompareFlags) -> None:
    for paths in (flags.a, flags.b):
        real = list(map(os.path.realpath, paths))
        for path in paths:
            if real.count(os.path.realpath(path)) > 1:
                raise InputError(f"{path}: is given twice, but is one run; give it once")
    files = [
        read_predictions(path, encoding=flags.reading.encoding) for path in (*flags.a, *flags.b)
    ]
    for file in files:
        notice(file.description)
    how = Resampling(flags.resample, flags.paired, flags.resamples, flags.seed)
    gain = gain_of(align(files), len(flags.a), how)
    rows = [["system", "runs", "mean F1", "deviation", "lowest", "highest"]]
    for side, f1 in (("A", gain.f1_a), ("B", gain.f1_b)):
        if len(f1) == 1:
            warn(f"{side} has one run, so the interval says nothing of its other seeds")
        deviation, extremes = percent(stdev(f1)) if f1[1:] else "", (min(f1), max(f1))
        rows.append([side, str(len(f1)), percent(fmean(f1)), deviation, *map(percent, extremes)])
    if flags.json:
        _print_json(_gain_figures(gain, flags))
    else:
        print(format_table(rows), _verdict(gain, flags), sep="\n\n")


def _compare_folders(folder_a: Path, folder_b: Path, flags: CompareFlags) -> None:
    pairs, unpaired = pair_files(folder_a, folder_b)
    if not pairs:
        path, reason = next(iter(unpaired.items()))
        raise InputError(
            f"no file in {folder_a} has a partner in {folder_b} ({path.name}: {reason}); "
            "give two files instead"
        )
    # Lazily, so that only one pair is in memory.
    compared = (_compare_files(a, b, flags) for a, b in pairs)
    if flags.json:
        reasons = {str(path): reason for path, reason in unpaired.items()}
        _print_json({"pairs": [_pair_figures(one, flags) for one in compared], "unpaired": reasons})
        return
    summary = [["A", "B", "equal labels", "F1 A", "F1 B", "B - A", _INTERVAL]]
    for (a, b), comparison in zip(pairs, compared, strict=True):
        print(*_paragraphs(comparison, flags), sep="\n\n")
        figures = [""] * 4
        if scores := comparison.scores:
            figures = [*map(percent, (scores.a.f1, scores.b.f1)), points(scores.difference)]
            figures.append(_bounds(scores.gain))
        summary.append([a.name, b.name, _equal_share(comparison), *figures])
        print("\n" + "-" * 80 + "\n")
    print(format_table(summary, text_columns=2))
    if unpaired:
        print("\nWithout a partner:")
        for path, reason in unpaired.items():
            print(f"  {path}: {reason}")


def _compare_files(a: StrPath, b: StrPath, flags: CompareFlags) -> Comparison:
    first, second = read_pair(a, b, flags.reading)
    return compare(first, second, flags.resamples, flags.seed, flags.resample)


def _print_json(figures: dict[str, Any]) -> None:
    print(json.dumps(figures, indent=2))


def _pair_figures(comparison: Comparison, flags: CompareFlags) -> dict[str, Any]:
    files = {"a": comparison.a.name, "b": comparison.b.name, "equal_labels": comparison.equal_share}
    if comparison.scores:
        return files | _gain_figures(comparison.scores.gain, flags)
    no_gain = {"difference": None, "interval": None, "runs": [1, 1]}
    return files | no_gain | {"b_against_a": comparison.b_against_a().as_dict()}


def _gain_figures(gain: Gain, flags: CompareFlags) -> dict[str, Any]:
    return {
        "difference": 100 * gain.difference,
        "interval": [100 * bound for bound in gain.interval],
        "runs": [len(gain.f1_a), len(gain.f1_b)],
        "f1": [[100 * f1 for f1 in side] for side in (gain.f1_a, gain.f1_b)],
        "confidence": CONFIDENCE_LEVEL,
        "units": gain.units,
        "resample": gain.unit,
        **{flag: getattr(flags, flag) for flag in ("paired", "resamples", "seed")},
    }


def _verdict(gain: Gain, flags: CompareFlags) -> str:
    verdict = "includes" if gain.interval.low <= 0 <= gain.interval.high else "excludes"
    drawn = f"{gain.units} {gain.unit}"
    if gain.f1_a[1:] or gain.f1_b[1:]:
        drawn += f", and the runs {'in pairs' if flags.paired else 'of each side'}"
    return (
        f"F1, B - A: {points(gain.difference)}; {_INTERVAL} {_bounds(gain)}, which {verdict} 0\n"
        f"(paired bootstrap over {drawn}, {flags.resamples} resamples, seed {flags.seed})"
    )


def _paragraphs(comparison: Comparison, flags: CompareFlags) -> Iterator[str]:
    words, differing = len(comparison.a.words), len(comparison.differences)
    yield (
        f"A: {comparison.a.description}\nB: {comparison.b.description}\n"
        f"Equal labels: {words - differing} of {words} ({_equal_share(comparison)})"
        + ("" if comparison.as_written else ", after conversion to IOB2")
    )
    if scores := comparison.scores:
        yield _score_table(scores)
        yield _verdict(scores.gain, flags)
    else:
        heading = "Neither file has a gold column, so A has no scores, and B is scored against it:"
        yield "\n".join([heading, *text_lines(comparison.b_against_a())])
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
    share = comparison.equal_share
    # Rounding must not make files that differ look the same.
    return percent(min(share, 0.9999) if comparison.differences else share) + "%"


def _bounds(gain: Gain) -> str:
    return " to ".join(map(points, gain.interval))
