"""Plots of the scores in Tables 6.1 and 6.3: the methods side by side, and F1 by --train_share."""

import textwrap
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cmvner.study.report.frame import HYPERPARAMETERS
from cmvner.study.report.names import DEV
from cmvner.study.report.plots import PLAIN_TEXT, setting_label, write_figures
from cmvner.study.report.tables import SCORED, reported_settings


def plotted_scores(frame: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """The tables' rows. Their `model` and `series` also say whatever else tells them apart."""
    keys = ["model", "split"]
    more = frame.drop_duplicates(keys)[[*keys, "series", "share", "data", "file"]]
    rows = _with_valid_paths(reported_settings(summary), summary).merge(more, "left", keys)
    suffix = rows["train_dev"].map({True: ", train+dev", False: ""}).astype(str)
    # Where development data chose none of the settings tested, the tables list them all.
    listed = rows.duplicated([*keys, "method", "train_dev"], keep=False)
    for index, row in rows[listed].iterrows():
        suffix[index] += f", {setting_label(row)}"
    return rows.assign(model=rows["model"] + suffix, series=rows["series"] + suffix)


def _with_valid_paths(rows: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """`predict`'s default is not in the thesis's tables. It takes the settings of CMV or Single."""
    setting = [*SCORED, "train_dev", *HYPERPARAMETERS]
    valid = rows[[*setting, "variant"]].assign(method=rows["key"] + "V", place=rows.index)
    valid = valid.merge(summary, on=[*setting, "method"]).set_index("place")
    valid["method"] = valid["method"].str.removeprefix("D-") + valid["variant"]
    return pd.concat([rows, valid]).sort_index(kind="stable") if len(valid) else rows


def write_score_plots(scores: pd.DataFrame, folder: Path) -> list[Path]:
    """A plot is made only where there is something to compare."""
    named = [
        (f"methods {split}", draw_methods(rows))
        for split, rows in scores.groupby("split")
        if rows["method"].nunique() > 1
    ]
    for (split, _), rows in scores.groupby(["split", "data"]):
        varied = rows[rows.groupby(["series", "method"])["share"].transform("nunique") > 1]
        if not varied.empty:
            name = Path(varied["file"].iloc[0]).name
            named.append((f"shares {name} {split}", draw_shares(varied, name)))
    return write_figures(named, folder)


@rc_context(PLAIN_TEXT)
def draw_methods(scores: pd.DataFrame) -> Figure:
    """A group of points for each model. Bars would have to start at 0, and hide the differences."""
    groups = scores.groupby("model", sort=False).ngroup().sort_values(kind="stable")
    scores = scores.assign(place=groups + np.arange(len(scores)))  # A gap follows each group.
    middles, height = scores.groupby("model")["place"].mean(), scores["place"].max() + 1
    width = 6 + 0.07 * scores["model"].str.len().max()
    figure = Figure(figsize=(width, 2 + 0.2 * height), layout="constrained")
    axes = figure.subplots()
    for (method, rows), marker in zip(scores.groupby("method"), cycle("os^vDP")):
        axes.errorbar(rows["f1"], rows["place"], xerr=rows["f1_sd"], fmt=marker, label=method)
    axes.set_yticks(middles, middles.index, fontsize="small")
    axes.set(xlabel="F1 (%)", ylim=(height, -1))
    figures = scores["f1"].map("{:.2f}".format)
    axes.secondary_yaxis("right").set_yticks(scores["place"], figures, fontsize="small")
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.grid(axis="x", alpha=0.3)
    axes.set_title(_title("The methods", scores), fontsize="medium")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


@rc_context(PLAIN_TEXT)
def draw_shares(scores: pd.DataFrame, file: str) -> Figure:
    lines = scores.sort_values("share", kind="stable").groupby(["series", "method"], sort=False)
    figure = Figure(figsize=(8, 4.5 + 0.2 * lines.ngroups), layout="constrained")
    axes = figure.subplots()
    for ((series, method), rows), style in zip(lines, cycle(["o-", "s--", "^:", "v-."])):
        label = textwrap.fill(f"{method}: {series}", 110)
        axes.errorbar(rows["share"], rows["f1"], rows["f1_sd"], fmt=style, capsize=3, label=label)
    axes.set(xlabel="Share of the training sentences", ylabel="F1 (%)", xlim=(0, None))
    axes.xaxis.set_major_formatter(PercentFormatter(xmax=1))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.3)
    axes.set_title(_title(f"F1 on {file} by --train_share", scores), fontsize="medium")
    figure.legend(loc="outside lower center", fontsize="small", frameon=False)
    return figure


def _title(subject: str, scores: pd.DataFrame) -> str:
    data = "development data" if scores["split"].iloc[0] == DEV else "test data"
    return f"{subject}\n{data}" + ", mean ± 1 s.d. of the runs" * bool(scores["runs"].max() > 1)
