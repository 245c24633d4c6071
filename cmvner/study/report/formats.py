"""Writing a table as Markdown and LaTeX, for readers, and as CSV, for programs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from cmvner.study.report.frame import UNUSED
from cmvner.util.console import latex_text, spreadsheet_text
from cmvner.util.files import atomic_file

# The columns that readers get. A deviation joins its mean's cell; the rest are in the CSV only.
HEADINGS = {
    "model": "Model",
    "recipe": "Recipe",
    "method": "Method",
    "scores": "Scores",
    "comparison": "Comparison",
    "epochs": "Epochs",
    "batch_size": "Batch size",
    "learning_rate": "Learning rate",
    "settings_from": "Settings from",
    "settings_tried": "Settings tried",
    "runs": "Runs",
    "precision": "Precision",
    "recall": "Recall",
    "dev_f1": "Development F1",
    "f1": "F1",
    "published_as": "Published as",
    "published_f1": "Published",
    "f1_gap": "Gap",
    "runs_train_dev": "Runs train+dev",
    "f1_train_dev": "F1 train+dev",
    "published_f1_train_dev": "Published train+dev",
    "f1_train_dev_gap": "Gap train+dev",
    "cmv": "CMV",
    "first": "First",
    "difference": "CMV - First",
    "runs_other": "Runs of other",
    "other": "Other",
    "gain": "Gain",
    "gain_low": "Low",
    "gain_high": "High",
    "basis": "Interval from",
}
WORDS = (
    *("model", "method", "settings_from", "split", "windows", "train_dev"),
    *("scores", "comparison", "basis", "recipe", "published_as"),
)
COUNTS = ("epochs", "batch_size", "settings_tried", "runs", "runs_train_dev", "runs_other")


@dataclass(frozen=True)
class ReportTable:
    name: str  # of its files
    title: str
    rows: pd.DataFrame
    notes: Sequence[str] = ()


def write_table(table: ReportTable, folder: Path) -> None:
    for suffix, text in ((".md", markdown(table)), (".tex", latex(table))):
        with atomic_file(folder / (table.name + suffix)) as file:
            file.write(text)
    write_csv(table.rows, folder / f"{table.name}.csv")


def write_csv(rows: pd.DataFrame, path: Path) -> None:
    with atomic_file(path) as file:
        printed = _printed(rows)
        for name in printed.columns.intersection(WORDS):
            printed[name] = [spreadsheet_text(text) for text in printed[name]]
        printed.to_csv(file, index=False, lineterminator="\n")


def markdown(table: ReportTable) -> str:
    body = _for_readers(table.rows, "pipe", _markdown_text)
    return "\n\n".join([f"## {table.title}", *body, *map(_markdown_text, table.notes)]) + "\n"


def latex(table: ReportTable) -> str:
    """A bare tabular, which needs no package, for the reader's own float and caption."""
    comments = [f"% {_one_line(line)}" for line in (table.title, *table.notes)]
    return "\n".join([*comments, *_for_readers(table.rows, "latex_raw", _latex_cell)]) + "\n"


def _latex_cell(text: str) -> str:
    # TeX would join -- or ,, into one sign, and turn ` and " into other quotes.
    text = re.sub(r"([-,'])(?=\1)", r"\1{}", latex_text(_one_line(text)))
    text = text.replace("`", r"\textasciigrave{}").replace('"', r"\texttt{\char34}")
    # A minus sign, not a hyphen.
    return re.sub(r"^-(?=[\d.]+$)", "$-$", text)


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text)


def _markdown_text(text: str) -> str:
    # An underscore inside a word is no emphasis, and model names are full of them.
    marks = r"[\\|*`<\[$~&]|(?<![^\W_])_|_(?![^\W_])|^[#>]|^[-+](?= )"
    return re.sub(marks, r"\\\g<0>", _one_line(text))


def _for_readers(rows: pd.DataFrame, form: str, escape: Callable[[str], str]) -> list[str]:
    """The table in one of tabulate's forms, without empty columns; nothing if it has no rows."""
    printed = _printed(rows)
    columns = [name for name in rows if name in HEADINGS and any(printed[name])]
    for name in columns:
        if f"{name}_sd" in rows:
            printed[name] += [sd and f" ({sd})" for sd in printed[f"{name}_sd"]]
    cells = {HEADINGS[name]: list(map(escape, printed[name])) for name in columns}
    sides = ["left" if name in WORDS else "right" for name in columns]
    return [tabulate(cells, "keys", form, disable_numparse=True, colalign=sides)] if cells else []


def _printed(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({name: [cell_text(name, value) for value in rows[name]] for name in rows})


def cell_text(column: str, value: Any) -> str:
    if column in WORDS:
        return str(value)
    column = column.removeprefix("published_").removeprefix("other_")
    if pd.isna(value):
        return ""
    if column in COUNTS:
        return "" if value == UNUSED else f"{value:g}"
    if column == "learning_rate":
        return "" if value == UNUSED else np.format_float_scientific(value, trim="-", exp_digits=1)
    if column.endswith("_gap") or column.startswith(("difference", "gain")):
        return f"{value:+.2f}" if round(value, 2) else "0.00"
    return f"{value:.2f}"
