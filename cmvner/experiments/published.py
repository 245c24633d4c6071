"""The figures of the thesis (Luoma 2021): its Tables 6.1 and 6.3, a row for each method."""

import csv
from dataclasses import dataclass, fields
from functools import cache
from importlib import resources


@dataclass(frozen=True)
class PublishedRow:
    """Scores are percentages: means and standard deviations over the thesis's repeated runs."""

    model: str  # English, Dutch, Finnish, German, Spanish or S-mBERT
    method: str  # CMV, First or Single
    epochs: int
    batch_size: int
    learning_rate: float
    dev_f1: float
    precision: float
    precision_sd: float
    recall: float
    recall_sd: float
    f1: float
    f1_sd: float
    f1_train_dev: float
    f1_train_dev_sd: float


@cache
def published_rows() -> tuple[PublishedRow, ...]:
    """Every row, in the thesis's order."""
    text = resources.files("cmvner.experiments").joinpath("published.csv").read_text("utf-8")
    return tuple(_parse(row) for row in csv.DictReader(text.splitlines()))


def _parse(row: dict[str, str]) -> PublishedRow:
    return PublishedRow(*(field.type(row[field.name]) for field in fields(PublishedRow)))  # type: ignore[operator]
