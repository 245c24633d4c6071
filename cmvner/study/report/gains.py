"""CMV less Single and CMV less First, for the settings that the tables show."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from cmvner.corpus.prediction_alignment import align
from cmvner.corpus.predictions import read_predictions
from cmvner.errors import InputError
from cmvner.scoring.bootstrap import CONFIDENCE_LEVEL, Interval, Resampling, gain_of, t_interval
from cmvner.study.report.formats import ReportTable
from cmvner.study.report.frame import HYPERPARAMETERS
from cmvner.study.report.names import DEV
from cmvner.study.report.tables import reported_settings
from cmvner.study.scored_runs import ScoredRun
from cmvner.util.console import warn

ONE_RUN = "one run"
_SAME_DATA = ["model", "split", "train_dev"]
# How far a file's F1, in percent, may be from the score that its run reported. The original's
# scores ignore sentence breaks, and ours are the same to the last digits.
_RECORD_TOLERANCE, _CSV_TOLERANCE = 1e-6, 0.5
_COLUMNS = [
    *("model", "scores", "comparison", *HYPERPARAMETERS, "runs", "cmv", "runs_other", "other"),
    *("gain", "gain_low", "gain_high", "basis"),
    *(f"other_{name}" for name in HYPERPARAMETERS),
]


def gains_table(
    frame: pd.DataFrame, summary: pd.DataFrame, runs: Sequence[ScoredRun], unit: str
) -> ReportTable:
    keys = [*_SAME_DATA, "windows", *HYPERPARAMETERS]
    repetitions = frame.sort_values("run").groupby([*keys, "method"])
    table = []
    for cmv, other in _rivals(reported_settings(summary)):
        a, b = (repetitions.get_group((*row[keys], row["key"])) for row in (other, cmv))
        interval, basis = _interval(a, b, runs, unit)
        table.append(
            {
                "model": cmv["model"],
                "scores": cmv["split"] + ", train+dev" * int(cmv["train_dev"]),
                "comparison": f"{cmv['method']} - {other['name']}",
                **cmv[HYPERPARAMETERS],
                **other[HYPERPARAMETERS].add_prefix("other_"),
                "runs": len(b),
                "cmv": cmv["f1"],
                "runs_other": len(a),
                "other": other["f1"],
                "gain": cmv["f1"] - other["f1"],
                "gain_low": interval.low if interval else None,
                "gain_high": interval.high if interval else None,
                "basis": basis,
            }
        )
    rows = pd.DataFrame(table, columns=_COLUMNS)
    return ReportTable("gains", "The gain of CMV over Single and First", rows, _notes(rows))


def _notes(rows: pd.DataFrame) -> list[str]:
    if rows.empty:
        return ["No model has scores of CMV and of Single or First."]
    notes = [f"F1 points. Low and High bound a {CONFIDENCE_LEVEL:.0%} interval for the gain."]
    if rows["basis"].str.contains("t-test").any():
        notes.append("A t-test has only the scores, and so says nothing of other text.")
    if rows["basis"].str.contains(ONE_RUN).any():
        notes.append(
            "One run says nothing of other seeds, and allows no t-test. With its prediction file, "
            "the interval holds for that trained model on other text."
        )
    if rows["scores"].str.contains(DEV).any():
        notes.append("Development scores are too high wherever they chose the settings.")
    return notes


def _rivals(shown: pd.DataFrame) -> Iterator[tuple[pd.Series, pd.Series]]:
    """Each row of CMV with those of Single and First; of several, the one with its setting."""
    for _, rows in shown.groupby(_SAME_DATA, sort=False):
        for _, cmv in rows[rows["name"] == "CMV"].iterrows():
            is_first = (rows["name"] == "First") & (rows["variant"] == cmv["variant"])
            for others in (rows[rows["name"] == "Single"], rows[is_first]):
                alike = others[(others[HYPERPARAMETERS] == cmv[HYPERPARAMETERS]).all(axis=1)]
                for _, other in (others if alike.empty else alike).iterrows():
                    yield cmv, other


def _interval(
    a: pd.DataFrame, b: pd.DataFrame, runs: Sequence[ScoredRun], unit: str
) -> tuple[Interval | None, str]:
    """The interval in F1 points from the rows of two methods' runs, and what it rests on."""
    paired = list(a["run"]) == list(b["run"])
    # A report may span corpora with documents and without, so it never insists on them.
    how = Resampling(None if unit == "documents" else unit, paired)
    try:
        if from_files := _from_files(a, b, runs, how):
            return from_files
    except InputError as error:
        warn(f"{a['model'].iloc[0]}: an interval is from the scores alone, because {error}")
    if interval := t_interval(list(a["f1"]), list(b["f1"]), paired):
        return interval, "paired t-test" if paired else "Welch's t-test"
    return None, f"none: {ONE_RUN}"


def _from_files(
    a: pd.DataFrame, b: pd.DataFrame, runs: Sequence[ScoredRun], how: Resampling
) -> tuple[Interval, str] | None:
    rows: list[Any] = [*a.itertuples(), *b.itertuples()]
    paths = [runs[row.run].prediction_file(row.flag, row.method) for row in rows]
    if not any(paths):
        return None
    if None in paths:
        row = rows[paths.index(None)]
        raise InputError(f"output/{runs[row.run].stem(row.flag, row.method)}.tsv is missing")
    if shared := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"several runs wrote {shared[0]}")
    files = align([read_predictions(path) for path in paths if path])
    gain = gain_of(files, len(a), how)
    for row, path, f1 in zip(rows, paths, [*gain.f1_a, *gain.f1_b], strict=True):
        run = runs[row.run]
        if abs(100 * f1 - row.f1) > (_RECORD_TOLERANCE if run.is_record else _CSV_TOLERANCE):
            raise InputError(f"{path} has F1 {100 * f1:.2f}, and {run.path} says {row.f1:.2f}")
    # Around the difference that the table shows.
    shift = b["f1"].mean() - a["f1"].mean() - 100 * gain.difference
    interval = Interval(*(100 * bound + shift for bound in gain.interval))
    if min(len(a), len(b)) == 1:
        return interval, f"{gain.resampling.unit}; {ONE_RUN}"
    return interval, f"{gain.resampling.unit} and {'paired ' * how.paired}runs"
