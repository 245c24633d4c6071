"""The report as a whole: which files it has, and what its tables say in words."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cmvner.scoring.bootstrap import CONFIDENCE_LEVEL
from cmvner.study.report import gains, history, plots, slides, tables
from cmvner.study.report.formats import Table, markdown, write_csv, write_table
from cmvner.study.report.roles import DEV
from cmvner.study.report.runs import ScoredRun
from cmvner.util.console import warn

NO_DEV_SCORES = "No development scores. If --test_data was a development file, see --dev_files."
LEGEND = "Percent: the mean of the runs, and in parentheses their sample standard deviation."
GAP = (
    "Gap is our mean less the published one, for which the thesis used length 512 and, "
    "except for Spanish, documentwise windows."
)
ONE_RUN_NOTE = (
    "One run says nothing of other seeds, and allows no t-test. With its prediction file, "
    "the interval holds for that trained model on other text."
)


def write_report(
    frame: pd.DataFrame, runs: Sequence[ScoredRun], folder: Path, unit: str, title: str | None
) -> str:
    """Write every table and plot, and return the tables as Markdown."""
    summary = tables.means(frame)
    _warn_of_uneven_search(summary)
    report = [_best_settings(summary), _first_against_cmv(frame), _final_scores(summary)]
    report.append(_gains(gains.gains_table(frame, summary, runs, unit)))
    if not (rows := slides.slides_table(frame, runs)).empty:
        report.append(Table("slides", "The slides' systems on test data", rows, [LEGEND]))
    for table in report:
        write_table(table, folder)
    write_csv(tables.all_means_table(summary), folder / "means.csv")
    plots.write_plots(plots.position_curves(frame), folder, title)
    history.write_histories(frame, runs, folder)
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


def _gains(rows: pd.DataFrame) -> Table:
    notes = [f"F1 points. Low and High bound a {CONFIDENCE_LEVEL:.0%} interval for the gain."]
    for column, words, note in (
        ("basis", "t-test", "A t-test has only the scores, and so says nothing of other text."),
        ("basis", gains.ONE_RUN, ONE_RUN_NOTE),
        ("scores", DEV, "Development scores are too high wherever they chose the settings."),
    ):
        notes += [note] if any(words in cell for cell in rows[column]) else []
    notes = ["No model has scores of CMV and of Single or First."] if rows.empty else notes
    return Table("gains", "The gain of CMV over Single and First", rows, notes)


def _legend(rows: pd.DataFrame) -> str:
    return f"{LEGEND} {GAP}" if rows["published_f1"].notna().any() else LEGEND


def _warn_of_uneven_search(summary: pd.DataFrame) -> None:
    """A mean of fewer runs is noisier, and so wins a search more often than it should."""
    dev = summary[summary["split"] == DEV]
    counts = dev.groupby(tables.ROW)["runs"].agg(["min", "max"]).reset_index()
    for row in counts[counts["min"] < counts["max"]].drop_duplicates("model").itertuples():
        warn(f"{row.model}: the settings compared have from {row.min} to {row.max} runs each")
