"""F1 by the position at which a sentence starts in its window: the thesis's Figures 6.1 to 6.8."""

import itertools
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from cmvner.base.files import atomic_file
from cmvner.experiments.report.frame import HYPERPARAMETERS
from cmvner.experiments.report.roles import DEV
from cmvner.experiments.report.tables import SCORED, means

TRAINING = {"context": "", "documentwise": ", documentwise", "single": ", Single"}
LONGEST_FILE_STEM = 120


@dataclass(frozen=True)
class Curves:
    label: str
    split: str
    data: tuple[str, str]  # the scored file's identity and name
    settings: int
    runs: int
    mean: pd.Series  # by position, over all runs
    # By position, the best mean of one setting's repetitions. None if there is one setting, and
    # for test scores, which choose nothing.
    best: pd.Series | None
    # The best setting's mean where there is a `best`, else the mean of all runs. None for Single.
    cmv: float | None


def position_curves(frame: pd.DataFrame) -> list[Curves]:
    """The curves of each model and scored file that had runs with --sentence_in_context."""
    at_position = frame["method"].str.isdigit()
    with_positions = frame[at_position.groupby([frame["run"], frame["data"]]).transform("any")]
    return [_curves(rows) for _, rows in with_positions.groupby([*SCORED, "train_dev"])]


def _curves(rows: pd.DataFrame) -> Curves:
    first = rows.iloc[0]
    settings = len(rows[HYPERPARAMETERS].drop_duplicates())
    chooses = first["split"] == DEV and settings > 1
    mean, best = rows.groupby("method")["f1"].mean(), means(rows).groupby("method")["f1"].max()
    return Curves(
        label=first["model"] + TRAINING[first["windows"]] + ", train+dev" * int(first["train_dev"]),
        split=first["split"],
        data=(first["data"], Path(first["file"]).name),
        settings=settings,
        runs=rows["run"].nunique(),
        mean=_by_position(mean),
        best=_by_position(best) if chooses else None,
        cmv=(best if chooses else mean).get("D-CMV" if "D-CMV" in mean else "CMV"),
    )


def _by_position(by_method: pd.Series) -> pd.Series:
    return by_method[by_method.index.str.isdigit()].rename(int).sort_index()


def write_plots(curves: Sequence[Curves], folder: Path) -> list[Path]:
    """A plot for each model, and one for each file that several were scored on (Figure 6.7)."""
    groups = [[one] for one in curves]
    for data in dict.fromkeys((one.split, one.data[0]) for one in curves):
        rivals = [one for one in curves if (one.split, one.data[0]) == data]
        groups += [rivals] if len(rivals) > 1 else []
    stems: list[str] = []
    written = []
    for group in groups:
        stems.append(_unused_stem(f"positions {_subject(group)} {group[0].split}", stems))
        figure = draw(group)
        for kind in ("png", "pdf"):
            written.append(folder / f"{stems[-1]}.{kind}")
            with atomic_file(written[-1], binary=True) as file:
                # Without a date, the same results give the same bytes.
                metadata = {"CreationDate": None} if kind == "pdf" else None
                figure.savefig(file, format=kind, dpi=130, metadata=metadata)
    return written


@rc_context({"text.parse_math": False})  # A $ in a name begins no formula.
def draw(group: Sequence[Curves]) -> Figure:
    alone = len(group) == 1
    # A Figure of its own, not pyplot's, needs no display.
    figure = Figure(figsize=(8, 4.5 + (0 if alone else 0.4 * len(group))), layout="constrained")
    axes = figure.subplots()
    for number, one in enumerate(group):
        colours = ["C0", "C1", "C2"] if alone else [f"C{number}"] * 3
        prefix = "" if alone else f"{one.label}: "
        axes.plot(one.mean, "o-", color=colours[0], markersize=4, label=f"{prefix}Context, mean")
        if one.best is not None:
            label = f"{prefix}Context, best"
            axes.plot(one.best, "^:", color=colours[1], markersize=5, label=label)
        if one.cmv is not None:
            label = f"{prefix}CMV, {'mean' if one.best is None else 'best'} ({one.cmv:.2f})"
            axes.axhline(one.cmv, linestyle="--", color=colours[2], label=label)
    axes.set_xticks(sorted({position for one in group for position in one.mean.index}))
    axes.set_xlabel("Start position of the sentence in the window (pieces)")
    axes.set_ylabel("F1 (%)")
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.3)
    axes.set_title(_title(group), fontsize="medium")
    columns, size = (3, "medium") if alone else (1, "small")
    figure.legend(loc="outside lower center", ncols=columns, fontsize=size, frameon=False)
    return figure


def _subject(group: Sequence[Curves]) -> str:
    return group[0].label if len(group) == 1 else f"All models on {group[0].data[1]}"


def _title(group: Sequence[Curves]) -> str:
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
