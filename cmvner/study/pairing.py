"""Comparing two output folders: which file of one corresponds to which of the other."""

import re
from collections.abc import Iterable
from pathlib import Path

from cmvner.errors import InputError
from cmvner.scoring.bootstrap import CONFIDENCE_LEVEL
from cmvner.scoring.comparison import Comparison
from cmvner.study.scored_runs import run_of_record
from cmvner.taggers.kinds import PART_AND_METHOD
from cmvner.util.console import format_table, percent, points

_FILE_NAME = re.compile(r"[^.].*\.tsv(\.gz)?")
# NAME-METHOD. A NAME may have hyphens of its own, so the methods are spelt out.
_METHOD = re.compile(f".+?-({PART_AND_METHOD})")

Pairs = list[tuple[Path, Path]]


def pair_files(folder_a: Path, folder_b: Path) -> tuple[Pairs, dict[Path, str]]:
    """The pairs, and for each file without a partner the reason that it has none.

    Files are paired by name, and then by METHOD where each folder has just one file of it left.
    """
    sides = _prediction_files(folder_a), _prediction_files(folder_b)
    leftovers = _leftover_files(sides[0]) | _leftover_files(sides[1])
    left_a, left_b = ([path for path in files if path not in leftovers] for files in sides)
    pairs = []
    for key in (_stem, _method):
        for name in {*map(key, left_a)} - {None}:
            a, b = ([path for path in left if key(path) == name] for left in (left_a, left_b))
            if len(a) == len(b) == 1:
                pairs.append((left_a.pop(left_a.index(a[0])), left_b.pop(left_b.index(b[0]))))

    ambiguous = ({*map(_method, left_a)} & {*map(_method, left_b)}) - {None}
    unpaired = {
        path: f"several runs have the method {_method(path)}; name the two files to compare"
        if _method(path) in ambiguous
        else "the other folder has no file left with its name or method"
        for path in left_a + left_b
    }
    for path, record in leftovers.items():
        unpaired[path] = f"left by an earlier run, as {record.name} does not list it"
    if not pairs:
        path, reason = next(iter(unpaired.items()))
        raise InputError(
            f"no file in {folder_a} has a partner in {folder_b} ({path.name}: {reason}); "
            "give two files instead"
        )
    return sorted(pairs), unpaired


def print_comparisons(
    pairs: Pairs, comparisons: Iterable[Comparison], unpaired: dict[Path, str], max_differences: int
) -> None:
    summary = [
        ["A", "B", "equal labels", "F1 A", "F1 B", "B - A", f"{CONFIDENCE_LEVEL:.0%} interval"]
    ]
    for (a, b), comparison in zip(pairs, comparisons, strict=True):
        print(comparison.as_text(max_differences), "-" * 80 + "\n", sep="\n\n")
        figures = [""] * 4
        if gain := comparison.gain:
            f1_a, f1_b = (scores.f1 for scores in comparison.scores)
            figures = [percent(f1_a), percent(f1_b), points(f1_b - f1_a), str(gain.interval)]
        summary.append([a.name, b.name, comparison.equal_percent, *figures])
    print(format_table(summary, text_columns=2))
    if unpaired:
        print("\nWithout a partner:")
        for path, reason in unpaired.items():
            print(f"  {path}: {reason}")


def _leftover_files(files: list[Path]) -> dict[Path, Path]:
    """Prediction files that bear a run's name but have no score in its record, with the record."""
    named: dict[Path, Path] = {}
    listed: set[str] = set()
    output = files[0].absolute().parent
    # Either folder may be a link to scratch space, so look beside both the link and its target.
    results = {(place.parent / "results").resolve() for place in (output, output.resolve())}
    for record in sorted(path for place in results for path in place.glob("results-*.json")):
        run = run_of_record(record)
        listed |= {run.stem(flag, method) for flag in run.scores for method in run.scores[flag]}
        own = re.compile(f"{re.escape(run.name)}-{PART_AND_METHOD}")
        named |= {path: record for path in files if own.fullmatch(_stem(path))}
    return {path: record for path, record in named.items() if _stem(path) not in listed}


def _prediction_files(folder: Path) -> list[Path]:
    # Look in output/ first, because the folder that holds it may hold a corpus too.
    for candidate in (folder / "output", folder):
        try:
            paths = sorted(candidate.iterdir()) if candidate.is_dir() else []
        except OSError as error:
            raise InputError(f"{candidate}: {error.strerror}; check the path") from error
        if files := [path for path in paths if _FILE_NAME.fullmatch(path.name) and path.is_file()]:
            return files
    raise InputError(
        f"{folder}: has no .tsv files, nor an output/ that has any; "
        "give a run's output folder, or two files"
    )


def _stem(path: Path) -> str:
    return path.name.removesuffix(".gz").removesuffix(".tsv")


def _method(path: Path) -> str | None:
    match = _METHOD.fullmatch(_stem(path))
    return match[1] if match else None
