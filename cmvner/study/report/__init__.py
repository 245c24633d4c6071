"""From finished runs to tables and plots.

`frame` puts all scores into one data frame, with what `names` can tell of each run's files.
`tables`, `gains`, `plots` and `score_plots` summarise that, and `formats` writes the tables.
"""

from collections.abc import Sequence
from pathlib import Path

from cmvner.study.report import gains, plots, score_plots, tables
from cmvner.study.report.formats import markdown, write_csv, write_table
from cmvner.study.report.frame import score_frame
from cmvner.study.report.names import Roles
from cmvner.study.scored_runs import ScoredRun
from cmvner.util.console import notice


def write_report(
    runs: Sequence[ScoredRun], roles: Roles, folder: Path, resample: str, plot_title: str | None
) -> None:
    """Write every table and plot, and print the tables as Markdown."""
    notice(f"runs found: {len(runs)}")
    frame = score_frame(runs, roles)
    summary = tables.means(frame)
    report = tables.score_tables(frame, summary)
    report.append(gains.gains_table(frame, summary, runs, resample))
    if slides := tables.slides_table(frame, runs):
        report.append(slides)

    for table in report:
        write_table(table, folder)
    write_csv(tables.all_means_table(summary), folder / "means.csv")
    plots.write_positions(plots.position_curves(frame), folder, plot_title)
    plots.write_histories(frame, runs, folder)
    score_plots.write_score_plots(score_plots.plotted_scores(frame, summary), folder)
    print(*map(markdown, report), sep="\n", end="")
    notice(f"wrote the report to {folder}")
