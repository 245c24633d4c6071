"""The calls that the original's users have in their own programs."""

import pytest
from support import REFERENCE, TEST

import common
import conlleval

# "Oslo" is cut between two segments.
WORDS, LENGTHS = [["Ada", "left", "Oslo"], ["Bye"]], [2, 1, 3, 1]
PIECES = [["A", "##da", "left", "O"], ["##s", "##lo"], ["Bye"]]
GOLD = [["B-PER", "I-PER", "O", "B-LOC"], ["I-LOC", "I-LOC"], ["O"]]
PREDICTED = [["B-PER", "O", "O", "B-ORG"], ["O", "I-LOC"], ["B-PER"]]


@pytest.mark.parametrize("text", ["Ada\tB-PER\nsang\tO\n", "Ada\t_\nsang\t_\n", "Ada\nsang\n"])
def test_test_mode_needs_no_tags_and_gives_o(tmp_path, text):
    (tmp_path / "in.tsv").write_text(text)
    assert common.read_conll(tmp_path / "in.tsv", mode="test") == ([["Ada", "sang"]], [["O", "O"]])


def test_the_mode_may_stand_in_second_place():
    words, tags = common.read_conll(TEST)
    assert common.read_conll(TEST, "train") == (words, tags)
    assert common.read_conll(TEST, "test") == (words, [["O"] * len(s) for s in words])


def test_a_word_is_written_with_its_first_piece_s_labels(tmp_path):
    file = tmp_path / "out.tsv"
    lines, tags = common.write_result(file, WORDS, LENGTHS, PIECES, GOLD, PREDICTED)
    assert lines == [
        "Ada\tB-PER\tB-PER\n",
        "left\tO\tO\n",
        "Oslo\tB-LOC\tB-ORG\n",
        "Bye\tO\tB-PER\n",
    ]
    assert tags == [["B-PER", "O", "B-ORG"], ["B-PER"]]
    assert file.read_text() == "".join([*lines[:3], "\n", lines[3], "\n"])
    assert conlleval.metrics(conlleval.evaluate(lines))[0].rec == 0.5

    named = {"original": WORDS, "token_lengths": LENGTHS, "tokens": PIECES, "labels": GOLD}
    common.write_result(fname=file, **named, predictions=PREDICTED, mode="predict")
    assert file.read_text() == "Ada\tB-PER\nleft\tO\nOslo\tB-ORG\n\nBye\tB-PER\n\n"


def test_the_original_s_call_writes_the_original_s_file(tmp_path, tiny_bert):
    expected, file = REFERENCE / "output" / "context-CMV.tsv", tmp_path / "out.tsv"
    words, gold = common.read_conll(TEST)
    _, tags = common.read_conll(expected, common.ReadOptions(tag_column="3", tag_scheme="iob2"))
    data, predicted = (
        common.process_sentences(words, t, tiny_bert.tokenizer, 64) for t in (gold, tags)
    )
    common.write_result(file, data.words, data.lengths, data.tokens, data.labels, predicted.labels)
    assert file.read_bytes() == expected.read_bytes()
