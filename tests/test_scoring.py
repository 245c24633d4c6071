import csv

import pytest
from support import REFERENCE

from cmvner.scoring import score

# The original names its position rows wrongly, so the rows are known by their order.
METHODS = {
    "single": ["NC"],
    "context": ["CMV", "CMVP", "F", "FP", "1", "32", "64"],
    "documentwise": ["D-CMV", "D-CMVP", "D-F", "D-FP"],
}


def tag_columns(path):
    blocks = path.read_text(encoding="utf-8").strip().split("\n\n")
    rows = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    return [[[row[column] for row in sentence] for sentence in rows] for column in (1, 2)]


@pytest.mark.parametrize("name", METHODS)
def test_scores_equal_the_originals_to_the_last_bit(name):
    with (REFERENCE / "results" / f"results-{name}.csv").open() as file:
        rows = list(csv.reader(file))
    for method, row in zip(METHODS[name], rows, strict=True):
        scores = score(*tag_columns(REFERENCE / "output" / f"{name}-{method}.tsv"))
        assert [scores.precision, scores.recall, scores.f1] == list(map(float, row[-3:]))
