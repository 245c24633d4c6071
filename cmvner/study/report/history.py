"""The course of training: the loss by step, and development F1 by epoch."""

import itertools
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cmvner.study.report.formats import cell_text
from cmvner.study.report.frame import HYPERPARAMETERS
from cmvner.study.report.plots import PLAIN_TEXT, training_label, write_figures
from cmvner.study.report.runs import LearningCurves, ScoredRun
from cmvner.study.report.tables import METHODS

_STYLES: list[dict[str, Any]] = [
    {"marker": marker, "linestyle": line, "linewidth": 1, "markersize": 4}
    for marker, line in zip("os^v", ("-", "--", ":", "-."), strict=True)
]


def write_histories(frame: pd.DataFrame, runs: Sequence[ScoredRun], folder: Path) -> list[Path]:
    """A plot for each system, of those of its runs whose records have a history."""
    systems: dict[str, dict[str, list[LearningCurves]]] = {}
    for _, row in frame.drop_duplicates("run").sort_values(["system", *HYPERPARAMETERS]).iterrows():
        if history := runs[row["run"]].history:
            of_system = systems.setdefault(training_label(row, "system"), {})
            of_system.setdefault(_setting_label(row), []).append(history)
    named = ((f"training {name}", draw_history(name, of)) for name, of in systems.items())
    return write_figures(named, folder)


@rc_context(PLAIN_TEXT)
def draw_history(title: str, by_setting: dict[str, list[LearningCurves]]) -> Figure:
    """A line for each run, in the colour of its setting."""
    histories = list(itertools.chain(*by_setting.values()))
    methods = {
        method: METHODS[plain] + " (documentwise)" * (method != plain)
        for history in histories
        for method in history.dev_f1
        if (plain := method.removeprefix("D-")) in METHODS
    }
    styles = dict(zip(methods, itertools.cycle(_STYLES)))
    figure = Figure(figsize=(10, 4.5 + 0.07 * len(by_setting)), layout="constrained")
    loss, *dev = figure.subplots(1, 2 if methods else 1, squeeze=False)[0]
    palette = (
        colormaps["tab10"]
        if len(by_setting) <= 10
        else colormaps["turbo"].resampled(len(by_setting))
    )
    handles = []
    for number, (setting, repetitions) in enumerate(by_setting.items()):
        colour = palette(number)
        handles.append(Line2D([], [], color=colour, label=setting))
        for history in repetitions:
            # A line of one point would not show.
            style = "o" if len(history.loss) == 1 else "-"
            loss.plot(
                pd.Series(history.loss, dtype=float), style, color=colour, linewidth=1, alpha=0.7
            )
            for method in filter(history.dev_f1.__contains__, methods):
                dev[0].plot(100 * pd.Series(history.dev_f1[method]), color=colour, **styles[method])
    handles += [Line2D([], [], color="grey", label=methods[m], **styles[m]) for m in methods]
    for axes, across, up in zip(
        [loss, *dev], ("Step", "Epoch"), ("Training loss", "Development F1 (%)"), strict=False
    ):
        axes.set(xlabel=across, ylabel=up)
        axes.xaxis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )
        axes.grid(alpha=0.3)
    figure.suptitle(textwrap.fill(title, 105), fontsize="medium")
    figure.legend(
        handles=handles, loc="outside lower center", ncols=3, fontsize="small", frameon=False
    )
    return figure


def _setting_label(row: pd.Series) -> str:
    values = {name.replace("_", " "): cell_text(name, row[name]) for name in HYPERPARAMETERS}
    return ", ".join(f"{name} {value}" for name, value in values.items() if value) or "all runs"
