"""Writing a table as Markdown and LaTeX, for readers, and as CSV, for programs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from cmvner.base.files import atomic_file
from cmvner.base.tables import latex_text
from cmvner.experiments.report.frame import UNUSED

# The columns that readers get. A deviation joins its mean's cell; the rest are in the CSV only.
HEADINGS = {
    "model": "Model",
    "method": "Method",
    "epochs": "Epochs",
    "batch_size": "Batch size",
    "learning_rate": "Learning rate",
    "settings_from": "Settings from",
    "settings_tried": "Settings tried",
    "runs": "Runs",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "published_f1": "Published",
    "f1_gap": "Gap",
    "runs_train_dev": "Runs train+dev",
    "f1_train_dev": "F1 train+dev",
    "published_f1_train_dev": "Published train+dev",
    "f1_train_dev_gap": "Gap train+dev",
    "cmv": "CMV",
    "first": "First",
    "difference": "CMV - First",
}
WORDS = ("model", "method", "settings_from", "split", "windows", "train_dev")
COUNTS = ("epochs", "batch_size", "settings_tried", "runs", "runs_train_dev")


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    rows: pd.DataFrame
    notes: Sequence[str] = ()


def write_table(table: Table, folder: Path) -> None:
    for suffix, text in ((".md", markdown(table)), (".tex", latex(table))):
        with atomic_file(folder / (table.name + suffix)) as file:
            file.write(text)
    write_csv(table.rows, folder / f"{table.name}.csv")


def write_csv(rows: pd.DataFrame, path: Path) -> None:
    with atomic_file(path) as file:
        printed = pd.DataFrame(_printed(rows), columns=rows.columns)
        printed.to_csv(file, index=False, lineterminator="\n")


def markdown(table: Table) -> str:
    parts = [f"## {table.title}"]
    if not table.rows.empty:
        headings, cells, alignment = _for_readers(table.rows)
        cells = [[_markdown_text(cell) for cell in row] for row in cells]
        parts.append(tabulate(cells, headings, "pipe", disable_numparse=True, colalign=alignment))
    return "\n\n".join([*parts, *map(_markdown_text, table.notes)]) + "\n"


def latex(table: Table) -> str:
    """A bare tabular, which needs no package, for the reader's own float and caption."""
    lines = [f"% {line}" for line in (table.title, *table.notes)]
    if not table.rows.empty:
        headings, cells, alignment = _for_readers(table.rows)
        cells = [[latex_text(cell) for cell in row] for row in cells]
        # A minus sign, not a hyphen.
        cells = [[re.sub(r"^-(?=[\d.]+$)", "$-$", cell) for cell in row] for row in cells]
        lines.append(
            tabulate(cells, headings, "latex_raw", disable_numparse=True, colalign=alignment)
        )
    return "\n".join(lines) + "\n"


def _markdown_text(text: str) -> str:
    # An underscore inside a word is no emphasis, and model names are full of them.
    return re.sub(r"[\\|*`<\[$~&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _for_readers(rows: pd.DataFrame) -> tuple[list[str], list[list[str]], list[str]]:
    """Headings, cells and alignments, without the columns that have nothing in them."""
    printed = _printed(rows)
    columns = [name for name in rows if name in HEADINGS and any(row[name] for row in printed)]
    return (
        [HEADINGS[name] for name in columns],
        [[_with_deviation(row, name) for name in columns] for row in printed],
        ["left" if name in WORDS else "right" for name in columns],
    )


def _with_deviation(row: Mapping[str, str], name: str) -> str:
    deviation = row.get(f"{name}_sd")
    return f"{row[name]} ({deviation})" if deviation else row[name]


def _printed(rows: pd.DataFrame) -> list[dict[str, str]]:
    records = rows.to_dict("records")
    return [{name: _cell(name, value) for name, value in row.items()} for row in records]


def _cell(column: str, value: Any) -> str:
    column = column.removeprefix("published_")
    if column in WORDS:
        return str(value)
    if pd.isna(value):
        return ""
    if column in COUNTS:
        return "" if value == UNUSED else f"{value:g}"
    if column == "learning_rate":
        return "" if value == UNUSED else np.format_float_scientific(value, trim="-", exp_digits=1)
    if column.endswith("_gap") or column == "difference":
        return f"{value:+.2f}" if round(value, 2) else "0.00"
    return f"{value:.2f}"
