"""Turn a folder of results into tables, and plots of the scores and of training.

Reads our records and the original's CSV files, at any depth. Prints the best settings on
development data, the results on test data and the gains of CMV with their intervals, and writes
them as Markdown, CSV and LaTeX. The plots are PNG and PDF.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cmvner.errors import import_extra
from cmvner.scoring.bootstrap import UNITS
from cmvner.study.scored_runs import find_runs
from cmvner.util.files import require_writable_folder
from cmvner.util.flags import REQUIRED, flag, parse_flags

_ROLES = """what a data file is, if its name does not tell
A PATTERN is a file's name or the end of its path, and may hold * and ?."""
_role = partial(flag, (), "PATTERN", group=_ROLES)


@dataclass(frozen=True, kw_only=True)
class ReportFlags:
    results_dir: str = flag(REQUIRED, "RESULTS_DIR", "the folder to search", positional=True)
    output_dir: str = flag(REQUIRED, "DIR", "where to write")
    resample: str = flag(
        "documents", UNITS, "what the intervals draw (default: documents, if there are two or more)"
    )
    title: str | None = flag(None, "TEXT", "of the position plots; {model} is the model's name")
    dev_files: Sequence[str] = _role("scores on these files are development scores")
    test_files: Sequence[str] = _role("scores on these files are test scores, and choose nothing")
    train_dev_files: Sequence[str] = _role("these training files hold the development data too")


def main(arguments: Sequence[str]) -> None:
    flags = parse_flags(ReportFlags, arguments, "ner.py report", __doc__)
    require_writable_folder(flags.output_dir, "--output_dir")
    runs = find_runs(flags.results_dir)

    # Late, so that --help and bad input need neither the extra nor its seconds of importing.
    for library in ("pandas", "matplotlib", "scipy"):
        import_extra(library, "report")
    from cmvner.study.report import write_report
    from cmvner.study.report.names import Roles

    roles = Roles(flags.dev_files, flags.test_files, flags.train_dev_files)
    write_report(runs, roles, Path(flags.output_dir), flags.resample, flags.title)
