"""Plots of F1 by a sentence's start position (Figures 6.1 to 6.8), and of learning curves."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from cmvner.study.report.formats import cell_text
from cmvner.study.report.frame import HYPERPARAMETERS
from cmvner.study.report.names import DEV
from cmvner.study.report.tables import METHODS, SCORED, best_on_dev, means
from cmvner.study.scored_runs import LearningCurves, ScoredRun
from cmvner.util.files import atomic_file

TRAINING = {"context": "", "documentwise": ", documentwise", "single": ", Single"}
LONGEST_FILE_STEM = 120
LEVELS: dict[str, Any] = {"CMV": "--", "First": "-.", "Single": (0, (1, 3))}
BAND: dict[str, Any] = {"alpha": 0.15, "linewidth": 0}
PLAIN_TEXT: dict[Any, Any] = {"text.parse_math": False}  # A $ in a name begins no formula.
METHOD_STYLES: list[dict[str, Any]] = [
    {"marker": marker, "linestyle": line, "linewidth": 1, "markersize": 4}
    for marker, line in zip("os^v", ("-", "--", ":", "-."), strict=True)
]


@dataclass(frozen=True)
class PositionCurves:
    label: str
    split: str
    data: tuple[str, str]  # the scored file's identity and name
    settings: int
    runs: int
    # Each frame has the columns f1 and f1_sd. By position, over all runs:
    overall: pd.DataFrame
    # By position, the best mean of one setting's repetitions. None if there is one setting, and
    # for test scores, which choose nothing.
    best: pd.DataFrame | None
    # CMV, First and Single, where they were run; `kind` says whether each is a best or a mean.
    levels: pd.DataFrame


def position_curves(frame: pd.DataFrame) -> list[PositionCurves]:
    """The curves of each model and scored file that had runs with --sentence_in_context."""
    at_position = frame["method"].str.isdigit()
    with_positions = frame[at_position.groupby([frame["run"], frame["data"]]).transform("any")]
    single = frame[frame["method"] == "NC"]
    return [_curves(rows, single) for _, rows in with_positions.groupby([*SCORED, "train_dev"])]


def _curves(rows: pd.DataFrame, single: pd.DataFrame) -> PositionCurves:
    first = rows.iloc[0]
    # Single is trained apart, and needs no positions of its own.
    keys = ["model", "split", "train_dev"]
    single = single[(single[keys] == first[keys]).all(axis=1)]
    shown = _by_method(rows, may_choose=True)
    prefix = "D-" if "D-CMV" in shown.index else ""
    names = {f"{prefix}CMV": "CMV", f"{prefix}F": "First"}
    levels = shown.loc[[method for method in names if method in shown.index]].rename(names)
    if not single.empty:
        levels.loc["Single"] = _by_method(single, may_choose=True).loc["NC"]
    return PositionCurves(
        label=_training_label(first),
        split=first["split"],
        data=(first["data"], Path(first["file"]).name),
        settings=len(rows[HYPERPARAMETERS].drop_duplicates()),
        runs=rows["run"].nunique(),
        overall=_by_position(_by_method(rows, may_choose=False)),
        best=_by_position(shown) if (shown["kind"] == "best").all() else None,
        levels=levels,
    )


def _training_label(row: pd.Series, name: str = "model") -> str:
    return row[name] + TRAINING[row["windows"]] + ", train+dev" * int(row["train_dev"])


def _by_method(rows: pd.DataFrame, may_choose: bool) -> pd.DataFrame:
    """Mean and deviation: of the best setting's runs in a search, else of all runs."""
    is_search = rows["split"].iloc[0] == DEV and len(rows[HYPERPARAMETERS].drop_duplicates()) > 1
    if may_choose and is_search:
        best = best_on_dev(means(rows)).set_index("method")
        return best[["f1", "f1_sd"]].assign(kind="best")
    return rows.groupby("method")["f1"].agg(f1="mean", f1_sd="std").assign(kind="mean")


def _by_position(by_method: pd.DataFrame) -> pd.DataFrame:
    return by_method[by_method.index.str.isdigit()].rename(int).sort_index()


def write_positions(
    curves: Sequence[PositionCurves], folder: Path, title: str | None = None
) -> list[Path]:
    """A plot for each model, and one for each file that several were scored on (Figure 6.7)."""
    groups = [[one] for one in curves]
    for data in dict.fromkeys((one.split, one.data[0]) for one in curves):
        rivals = [one for one in curves if (one.split, one.data[0]) == data]
        groups += [rivals] if len(rivals) > 1 else []
    named = ((f"positions {_subject(g)} {g[0].split}", draw_positions(g, title)) for g in groups)
    return write_figures(named, folder)


def write_figures(named: Iterable[tuple[str, Figure]], folder: Path) -> list[Path]:
    stems: list[str] = []
    written = []
    for name, figure in named:
        stems.append(_unused_stem(name, stems))
        for kind in ("png", "pdf"):
            written.append(folder / f"{stems[-1]}.{kind}")
            with atomic_file(written[-1], binary=True) as file:
                # Without a date, the same results give the same bytes.
                metadata = {"CreationDate": None} if kind == "pdf" else None
                figure.savefig(file, format=kind, dpi=130, metadata=metadata)
    return written


@rc_context(PLAIN_TEXT)
def draw_positions(group: Sequence[PositionCurves], title: str | None = None) -> Figure:
    alone = len(group) == 1
    # A Figure of its own, not pyplot's, needs no display.
    figure = Figure(figsize=(8, 5 + (0 if alone else 0.9 * len(group))), layout="constrained")
    axes = figure.subplots()
    for number, one in enumerate(group):
        prefix = "" if alone else f"{one.label}: "
        colours = (f"C{line if alone else number}" for line in itertools.count())
        for points, style, name in ((one.overall, "o-", "mean"), (one.best, "^:", "best")):
            colour = next(colours)
            if points is not None:
                f1, spread, label = points["f1"], points["f1_sd"], f"{prefix}Context, {name}"
                axes.plot(f1, style, color=colour, markersize=4, label=label)
                axes.fill_between(f1.index, f1 - spread, f1 + spread, color=colour, **BAND)
        for (name, style), colour in zip(LEVELS.items(), colours, strict=False):
            if name in one.levels.index:
                f1, spread, kind = one.levels.loc[name]
                label = f"{prefix}{name}, {kind} ({f1:.2f})"
                axes.axhline(f1, linestyle=style, color=colour, label=label)
                # Bands across the whole plot would hide each other, so these stand in the margin.
                if alone and spread > 0:
                    left = 1.01 + 0.02 * list(LEVELS).index(name)
                    bounds = f1 - spread, f1 + spread, left, left + 0.015
                    axes.axhspan(*bounds, color=colour, alpha=0.5, linewidth=0, clip_on=False)
    handles: list[Any] = list(axes.get_lines())
    if any(one.runs > 1 for one in group):
        handles.append(Patch(color="grey", label="± 1 s.d. of the runs", **BAND))
    axes.set_xticks(sorted({position for one in group for position in one.overall.index}))
    axes.set_xlabel("Start position of the sentence in the window (pieces)")
    axes.set_ylabel("F1 (%)")
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.3)
    axes.set_title(_title(group, title), fontsize="medium")
    columns, size = (3, "medium") if alone else (1, "small")
    figure.legend(
        handles=handles, loc="outside lower center", ncols=columns, fontsize=size, frameon=False
    )
    return figure


def _subject(group: Sequence[PositionCurves]) -> str:
    return group[0].label if len(group) == 1 else f"All models on {group[0].data[1]}"


def _title(group: Sequence[PositionCurves], given: str | None) -> str:
    if given is not None:
        lines = given.replace("{model}", _subject(group)).splitlines()
        return "\n".join(textwrap.fill(line, 85) for line in lines)
    first = group[0]
    details = ["development data" if first.split == DEV else "test data"]
    if len(group) == 1:
        counts = {"setting": first.settings, "run": first.runs}
        details += [f"{number} {noun}{'s' * (number != 1)}" for noun, number in counts.items()]
    return f"{textwrap.fill(_subject(group), 85)}\n{', '.join(details)}"


def _unused_stem(text: str, taken: Sequence[str]) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", text.lower())[:LONGEST_FILE_STEM].strip("-")
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def write_histories(frame: pd.DataFrame, runs: Sequence[ScoredRun], folder: Path) -> list[Path]:
    """A plot for each system, of those of its runs whose records have a history."""
    systems: dict[str, dict[str, list[LearningCurves]]] = {}
    for _, row in frame.drop_duplicates("run").sort_values(["system", *HYPERPARAMETERS]).iterrows():
        if history := runs[row["run"]].history:
            of_system = systems.setdefault(_training_label(row, "system"), {})
            of_system.setdefault(setting_label(row), []).append(history)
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
    styles = dict(zip(methods, itertools.cycle(METHOD_STYLES)))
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


def setting_label(row: pd.Series) -> str:
    values = {name.replace("_", " "): cell_text(name, row[name]) for name in HYPERPARAMETERS}
    return ", ".join(f"{name} {value}" for name, value in values.items() if value) or "all runs"
