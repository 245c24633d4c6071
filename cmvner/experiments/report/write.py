"""The report as a whole: which files it has, and what its tables say in words."""

from pathlib import Path

import pandas as pd

from cmvner.base.console import warn
from cmvner.experiments.report import plots, tables
from cmvner.experiments.report.formats import Table, markdown, write_csv, write_table
from cmvner.experiments.report.roles import DEV

NO_DEV_SCORES = "No development scores. If --test_data was a development file, see --dev_files."
LEGEND = "Percent: the mean of the runs, and in parentheses their sample standard deviation."
GAP = (
    "Gap is our mean less the published one, for which the thesis used length 512 and, "
    "except for Spanish, documentwise windows."
)


def write_report(frame: pd.DataFrame, folder: Path) -> str:
    """Write every table and plot, and return the tables as Markdown."""
    summary = tables.means(frame)
    _warn_of_uneven_search(summary)
    report = [_best_settings(summary), _first_against_cmv(frame), _final_scores(summary)]
    for table in report:
        write_table(table, folder)
    write_csv(tables.all_means_table(summary), folder / "means.csv")
    plots.write_plots(plots.position_curves(frame), folder)
    return "\n".join(map(markdown, report))


def _best_settings(summary: pd.DataFrame) -> Table:
    rows = tables.best_settings_table(summary)
    notes = [NO_DEV_SCORES] if rows.empty else [_legend(rows)]
    return Table("table-6.1", "Table 6.1: the best settings on development data", rows, notes)


def _first_against_cmv(frame: pd.DataFrame) -> Table:
    rows = tables.cmv_against_first(frame)
    wins = rows["difference"] < 0
    notes = [
        f"{model}: First beats CMV in {of_model.sum()} of {len(of_model)} settings."
        for model, of_model in wins.groupby(rows["model"])
    ]
    return Table(
        "table-6.2",
        "Table 6.2: settings in which First beats CMV on development data",
        rows[wins],
        notes or ["No development scores of CMV and First."],
    )


def _final_scores(summary: pd.DataFrame) -> Table:
    rows = tables.final_scores_table(summary)
    notes = ["No test scores."] if rows.empty else [_legend(rows)]
    if rows.duplicated(["model", "method"]).any():
        notes.append("Where development data chose none of the settings tested, all are listed.")
    return Table("table-6.3", "Table 6.3: results on test data", rows, notes)


def _legend(rows: pd.DataFrame) -> str:
    return f"{LEGEND} {GAP}" if rows["published_f1"].notna().any() else LEGEND


def _warn_of_uneven_search(summary: pd.DataFrame) -> None:
    """A mean of fewer runs is noisier, and so wins a search more often than it should."""
    dev = summary[summary["split"] == DEV]
    counts = dev.groupby(tables.ROW)["runs"].agg(["min", "max"]).reset_index()
    for row in counts[counts["min"] < counts["max"]].drop_duplicates("model").itertuples():
        warn(f"{row.model}: the settings compared have from {row.min} to {row.max} runs each")
