"""Turn a folder of results into the thesis's tables and its plots of F1 by start position.

Reads our records and the original's CSV files, at any depth. Prints Tables 6.1, 6.2 and 6.3 and
the gains of CMV with their intervals, and writes them as Markdown, CSV and LaTeX. The plots, with
those of the course of training, are PNG and PDF.
"""

from collections.abc import Sequence
from pathlib import Path

from cmvner.errors import import_extra
from cmvner.scoring.gain import UNITS
from cmvner.study.report.roles import Roles
from cmvner.study.report.runs import find_runs
from cmvner.util.console import Parser, notice
from cmvner.util.files import require_writable_folder


def build_parser() -> Parser:
    parser = Parser(prog="ner.py report", description=__doc__)
    parser.add_argument("results_dir", metavar="RESULTS_DIR", help="the folder to search")
    parser.add_argument("--output_dir", metavar="DIR", required=True, help="where to write")
    parser.add_argument(
        "--resample",
        choices=UNITS,
        default="documents",
        help="what the intervals draw (default: documents, where a file has two or more)",
    )
    parser.add_argument(
        "--title", metavar="TEXT", help="of the position plots; {model} stands for the model's name"
    )
    roles = parser.add_argument_group(
        "what a data file is, if its name does not tell",
        "A PATTERN is a file's name or the end of its path, and may hold * and ?.",
    )
    for flag, meaning in (
        ("--dev_files", "scores on these files are development scores"),
        ("--test_files", "scores on these files are test scores, and choose no settings"),
        ("--train_dev_files", "these training files hold the development data too"),
    ):
        roles.add_argument(
            flag, metavar="PATTERN", nargs="+", action="extend", default=[], help=meaning
        )
    return parser


def main(arguments: Sequence[str]) -> None:
    flags = build_parser().parse_args(arguments)
    require_writable_folder(flags.output_dir, "--output_dir")
    runs = find_runs(flags.results_dir)

    # Late, so that --help and bad input need neither the extra nor its seconds of importing.
    for library in ("pandas", "matplotlib", "scipy"):
        import_extra(library, "report")
    from cmvner.study.report.frame import score_frame
    from cmvner.study.report.write import write_report

    notice(f"runs found: {len(runs)}")
    frame = score_frame(runs, Roles(flags.dev_files, flags.test_files, flags.train_dev_files))
    print(write_report(frame, runs, Path(flags.output_dir), flags.resample, flags.title), end="")
    notice(f"wrote the report to {flags.output_dir}")
