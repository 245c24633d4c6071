"""Compare two prediction files or output folders, or several runs of two systems.

A B shows the share of equal labels, both scores by type, the first differences in context, and
an interval for the difference in F1. If neither file has a gold column, B is scored against A,
which may then be a corpus in any form that convert reads.

--a FILE... --b FILE... takes a file for each seed. Its interval for the difference in mean F1
draws both the text and the runs.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cmvner.corpus.annotations.brat import annotation_files
from cmvner.corpus.gold import read_pair
from cmvner.corpus.prediction_alignment import align
from cmvner.corpus.predictions import read_predictions
from cmvner.corpus.read_options import ReadOptions
from cmvner.errors import InputError
from cmvner.scoring.bootstrap import UNITS, Resampling, gain_of
from cmvner.scoring.comparison import Comparison, runs_table
from cmvner.study.pairing import pair_files, print_comparisons
from cmvner.util.console import notice, warn
from cmvner.util.flags import SEED, WHOLE, flag, number, parse_flags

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
    resampling = Resampling(flags.resample, flags.paired, flags.resamples, flags.seed)
    if flags.a:
        _compare_runs(flags, resampling)
    elif _are_folders(*flags.paths):
        _compare_folders(flags, resampling)
    else:
        a, b = flags.paths
        pair = Comparison(*read_pair(a, b, flags.reading), resampling)
        print(
            json.dumps(pair.as_dict(), indent=2) if flags.json else pair.as_text(flags.differences)
        )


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


def _are_folders(a: str, b: str) -> bool:
    a_is_folder, b_is_folder = (path != "-" and Path(path).is_dir() for path in (a, b))
    if a_is_folder == b_is_folder:
        return a_is_folder
    if a_is_folder and annotation_files(a):
        return False  # BRAT keeps one corpus in a folder.
    folder, other = (a, b) if a_is_folder else (b, a)
    problem = "is a file" if os.path.lexists(other) or other == "-" else "does not exist"
    raise InputError(f"{folder} is a folder, but {other} {problem}; give two folders or two files")


def _compare_folders(flags: CompareFlags, resampling: Resampling) -> None:
    pairs, unpaired = pair_files(*map(Path, flags.paths))
    # This is a generator, so that only one pair of files is in memory.
    comparisons = (Comparison(*read_pair(a, b, flags.reading), resampling) for a, b in pairs)
    if flags.json:
        figures = [comparison.as_dict() for comparison in comparisons]
        reasons = {str(path): reason for path, reason in unpaired.items()}
        print(json.dumps({"pairs": figures, "unpaired": reasons}, indent=2))
    else:
        print_comparisons(pairs, comparisons, unpaired, flags.differences)


def _compare_runs(flags: CompareFlags, resampling: Resampling) -> None:
    for paths in (flags.a, flags.b):
        real = list(map(os.path.realpath, paths))
        for path in paths:
            if real.count(os.path.realpath(path)) > 1:
                raise InputError(f"{path}: is given twice, but is one run; give it once")
    encoding = flags.reading.encoding
    files = [read_predictions(path, encoding=encoding) for path in (*flags.a, *flags.b)]
    for file in files:
        notice(file.description)
    gain = gain_of(align(files), len(flags.a), resampling)
    for side, paths in (("A", flags.a), ("B", flags.b)):
        if len(paths) == 1:
            warn(f"{side} has one run, so the interval says nothing of its other seeds")
    if flags.json:
        print(json.dumps(gain.as_dict(), indent=2))
    else:
        print(runs_table(gain), gain.as_text(), sep="\n\n")
