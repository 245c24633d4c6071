import pytest
from support import DATA

from cmvner.taggers.name_votes import with_one_type
from cmvner.taggers.tagger import Prediction


def voted(*sentences):
    """Each word is written as WORD/TAG/CONFIDENCE."""
    rows = [[word.split("/") for word in sentence.split()] for sentence in sentences]
    words = [[word for word, _, _ in sentence] for sentence in rows]
    found = [[Prediction(tag, float(p), {tag: 1}) for _, tag, p in sentence] for sentence in rows]
    return [[word[:2] for word in sentence] for sentence in with_one_type(words, found)]


def test_confidences_outweigh_numbers_and_only_whole_names_vote():
    assert voted(
        "San/B-PER/.3 Juan/I-PER/.9 Juan/B-PER/1",
        "San/B-LOC/.9 Juan/I-LOC/1",
        "San/B-PER/.5 Juan/I-PER/.5 San/O/1",
    ) == [
        [("B-LOC", pytest.approx(0.3)), ("I-LOC", pytest.approx(0.3)), ("B-PER", 1)],
        [("B-LOC", 0.9), ("I-LOC", 1)],
        [("B-LOC", pytest.approx(0.3)), ("I-LOC", pytest.approx(0.3)), ("O", 1)],
    ]


def test_a_new_type_does_not_join_a_name_to_its_neighbour():
    [tags, _] = voted("Ana/I-PER/.4 Sur/I-ORG/1", "Ana/I-ORG/.9")
    assert [tag for tag, _ in tags] == ["B-ORG", "B-ORG"]


def test_predict_lets_a_name_vote_within_its_document_alone(cli, tmp_path):
    (tmp_path / "text.txt").write_text("Ana joined Radio Sur.\nLuis left Radio Sur in Ana.\n")

    def types_of_ana(*flags):
        model = "--ner_model_dir", DATA / "formats/perceptron-2"
        out = cli("predict", *model, "--test_data", tmp_path / "text.txt", *flags).out
        return {row.split("\t")[1] for row in out.splitlines() if row.startswith("Ana")}

    assert types_of_ana() == types_of_ana("--name_votes", "--document_per", "line")
    assert (len(types_of_ana()), len(types_of_ana("--name_votes"))) == (2, 1)
