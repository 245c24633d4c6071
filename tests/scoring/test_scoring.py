import csv
from functools import partial

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from seqeval.metrics import accuracy_score, classification_report
from seqeval.scheme import BILOU, IOB2, IOBES
from support import REFERENCE

from cmvner.scoring import score, strict_spans_of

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


def tag_pairs(prefixes):
    """Sentences of (gold, predicted) tags, as ill-formed as chance makes them."""
    kinds = ("PER", "LOC", "WORK-OF-ART")
    tag = st.sampled_from(["O", "O", *(f"{p}-{kind}" for p in prefixes for kind in kinds)])
    word = st.tuples(tag, tag) | tag.map(lambda same: (same, same))
    return st.lists(st.lists(word, min_size=1, max_size=8), min_size=1, max_size=5)


def columns(sentences):
    return [[[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1)]


def assert_as_seqeval(scores, gold, predicted, **mode):
    assume(scores.by_type)
    expected = classification_report(gold, predicted, output_dict=True, zero_division=0, **mode)
    del expected["weighted avg"]
    ours = {**scores.by_type, "micro avg": scores, "macro avg": scores.macro}
    assert ours.keys() == expected.keys()
    for name, row in expected.items():
        figures = [ours[name].precision, ours[name].recall, ours[name].f1]
        assert figures == pytest.approx([row["precision"], row["recall"], row["f1-score"]])
    assert scores.gold == expected["micro avg"]["support"]
    assert scores.accuracy == pytest.approx(accuracy_score(gold, predicted))


@given(tag_pairs("BI") | tag_pairs("BIES"))
def test_lenient_scores_equal_seqevals(sentences):
    gold, predicted = columns(sentences)
    assert_as_seqeval(score(gold, predicted), gold, predicted)


@pytest.mark.parametrize(("scheme", "prefixes"), [(IOB2, "BI"), (IOBES, "BIES"), (BILOU, "BILU")])
@given(data=st.data())
def test_strict_scores_equal_seqevals(scheme, prefixes, data):
    gold, predicted = columns(data.draw(tag_pairs(prefixes)))
    scores = score(gold, predicted, partial(strict_spans_of, marks_ends=scheme is not IOB2))
    assert_as_seqeval(scores, gold, predicted, mode="strict", scheme=scheme)


def test_undefined_scores_are_zero():
    for scores in (score([], []), score([["O"]], [["O"]]), score([["B-PER"]], [["O"]])):
        assert (scores.precision, scores.recall, scores.f1) == scores.macro == (0, 0, 0)


def test_a_type_that_is_never_predicted_is_a_miss():
    scores = score([["B-EVENT", "B-PER"]], [["O", "B-PER"]]).as_dict()
    assert (scores["precision"], scores["recall"]) == (1, 0.5)
    assert scores["by_type"]["EVENT"] == {
        **{"precision": 0, "recall": 0, "f1": 0},
        **{"gold": 1, "found": 0, "correct": 0},
    }


@pytest.mark.parametrize("predicted", [[["O"]], [["O", "O"], ["O"]]])
def test_tags_that_do_not_line_up_are_never_scored(predicted):
    with pytest.raises(ValueError, match="zip"):
        score([["O", "O"]], predicted)
