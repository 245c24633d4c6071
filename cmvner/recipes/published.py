"""The figures of the thesis (Luoma 2021): its corpora's sizes, and its scores for each method."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import get_type_hints

from cmvner.corpus.documents import CorpusSize

# Table 5.4: the tokens and entities of each part.
CORPUS_PARTS = ("training", "development", "test")
CORPUS_SIZES = {
    "English CoNLL-2003": ((203_621, 23_499), (51_362, 5_942), (46_435, 5_648)),
    "German CoNLL-2003": ((206_931, 11_851), (51_444, 4_833), (51_943, 3_673)),
    "Spanish CoNLL-2002": ((264_715, 18_798), (52_923, 4_352), (51_533, 3_559)),
    "Dutch CoNLL-2002": ((202_644, 13_344), (37_687, 2_616), (68_875, 3_941)),
    "Finnish FiNER and Turku NER": ((342_924, 27_026), (31_872, 2_286), (67_425, 5_129)),
}


def thesis_match(counts: CorpusSize) -> str | None:
    """The part of Table 5.4 with these tokens and entities, such as "Dutch CoNLL-2002 test set"."""
    for corpus, sizes in CORPUS_SIZES.items():
        for part, size in zip(CORPUS_PARTS, sizes, strict=True):
            if size == (counts.tokens, counts.entities):
                return f"{corpus} {part} set"
    return None


@dataclass(frozen=True)
class PublishedRow:
    """Tables 6.1 and 6.3, in percent: means and standard deviations over repeated runs."""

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
    text = resources.files("cmvner.recipes").joinpath("published.csv").read_text("utf-8")
    types, rows = get_type_hints(PublishedRow).items(), csv.DictReader(text.splitlines())
    return tuple(PublishedRow(*(kind(row[name]) for name, kind in types)) for row in rows)
