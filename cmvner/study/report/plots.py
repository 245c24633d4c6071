"""F1 by the position at which a sentence starts in its window: the thesis's Figures 6.1 to 6.8."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cmvner.study.report.frame import HYPERPARAMETERS
from cmvner.study.report.roles import DEV
from cmvner.study.report.tables import SCORED, best_on_dev, means
from cmvner.util.files import atomic_file

TRAINING = {"context": "", "documentwise": ", documentwise", "single": ", Single"}
LONGEST_FILE_STEM = 120
LEVELS: dict[str, Any] = {"CMV": "--", "First": "-.", "Single": (0, (1, 3))}
BAND: dict[str, Any] = {"alpha": 0.15, "linewidth": 0}
PLAIN_TEXT: dict[Any, Any] = {"text.parse_math": False}  # A $ in a name begins no formula.


@dataclass(frozen=True)
class Curves:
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

    @property
    def mean(self) -> pd.Series:
        return self.overall["f1"]

    @property
    def cmv(self) -> float | None:
        return self.levels["f1"].get("CMV")


def position_curves(frame: pd.DataFrame) -> list[Curves]:
    """The curves of each model and scored file that had runs with --sentence_in_context."""
    at_position = frame["method"].str.isdigit()
    with_positions = frame[at_position.groupby([frame["run"], frame["data"]]).transform("any")]
    single = frame[frame["method"] == "NC"]
    return [_curves(rows, single) for _, rows in with_positions.groupby([*SCORED, "train_dev"])]


def _curves(rows: pd.DataFrame, single: pd.DataFrame) -> Curves:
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
    return Curves(
        label=training_label(first),
        split=first["split"],
        data=(first["data"], Path(first["file"]).name),
        settings=len(rows[HYPERPARAMETERS].drop_duplicates()),
        runs=rows["run"].nunique(),
        overall=_by_position(_by_method(rows, may_choose=False)),
        best=_by_position(shown) if (shown["kind"] == "best").all() else None,
        levels=levels,
    )


def training_label(row: pd.Series, name: str = "model") -> str:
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


def write_plots(curves: Sequence[Curves], folder: Path, title: str | None = None) -> list[Path]:
    """A plot for each model, and one for each file that several were scored on (Figure 6.7)."""
    groups = [[one] for one in curves]
    for data in dict.fromkeys((one.split, one.data[0]) for one in curves):
        rivals = [one for one in curves if (one.split, one.data[0]) == data]
        groups += [rivals] if len(rivals) > 1 else []
    named = ((f"positions {_subject(g)} {g[0].split}", draw(g, title)) for g in groups)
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
def draw(group: Sequence[Curves], title: str | None = None) -> Figure:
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
                    axes.axhspan(
                        f1 - spread,
                        f1 + spread,
                        left,
                        left + 0.015,
                        color=colour,
                        alpha=0.5,
                        linewidth=0,
                        clip_on=False,
                    )
    handles: list[Any] = list(axes.get_lines())
    if any(one.runs > 1 for one in group):
        handles.append(Patch(color="grey", label="± 1 s.d. of the runs", **BAND))
    axes.set_xticks(sorted({position for one in group for position in one.mean.index}))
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


def _subject(group: Sequence[Curves]) -> str:
    return group[0].label if len(group) == 1 else f"All models on {group[0].data[1]}"


def _title(group: Sequence[Curves], given: str | None) -> str:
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
