"""The reproduced rows of Table 6.3: their tags and their records say the same."""

import json

import pytest
from reproduced import SPANISH, differences, record_of, stored
from support import corpus_path

from cmvner.scoring import score
from cmvner.util.console import percent
from common import read_conll

RECORDS = {"CMV": record_of("s-mbert-cmv"), "Single": record_of("s-mbert-single")}
METHODS = {"CMV": "CMV", "Single": "NC"}


@pytest.mark.parametrize(("row", "part"), [("CMV", "test"), ("Single", "test"), ("Single", "dev")])
def test_the_tags_rescore_to_the_record(row, part):
    _, gold = read_conll(corpus_path(SPANISH[part]))
    predicted = stored(RECORDS[row]["name"], part)
    assert list(map(len, predicted)) == list(map(len, gold))
    assert score(gold, predicted).as_dict() == RECORDS[row]["scores"][part][METHODS[row]]


@pytest.mark.parametrize("row", RECORDS)
def test_the_tags_come_without_corpus_text(row):
    sentences = stored(RECORDS[row]["name"])
    assert (len(sentences), sum(map(len, sentences))) == (1517, 51533)


@pytest.mark.parametrize(
    ("row", "flags", "steps"),
    [
        ("CMV", "--checkpoint_dir checkpoints --ner_model_dir model", 2083),
        (
            "Single",
            "--confidences --checkpoint_dir single-checkpoints --ner_model_dir single-model",
            8332,
        ),
    ],
)
def test_the_record_is_of_the_recipe_with_seed_1(row, flags, steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A fetched model would take the place of the hub's.
    record = RECORDS[row]
    assert differences(["--recipe", record["name"], "--seed", "1", *flags.split()], record) == {}
    assert (record["seed"], record["training"]["steps"]) == (1, steps)


@pytest.mark.parametrize("votes", [1, 2, 4])
def test_the_runs_with_fewer_votes_scored_the_same_file(votes):
    record = record_of(f"s-mbert-cmv-votes-{votes}")
    assert record["settings"]["votes"] == votes
    assert record["hashes"]["test_data"] == RECORDS["CMV"]["hashes"]["test_data"]


def test_what_context_changed_follows_from_the_tags(cli, tmp_path):
    words, gold = read_conll(corpus_path(SPANISH["test"]))
    for row, record in RECORDS.items():
        sentences = zip(words, gold, stored(record["name"]), strict=True)
        lines = ("".join(map("{}\t{}\t{}\n".format, *sentence)) for sentence in sentences)
        (tmp_path / row).write_text("\n".join(lines), "utf-8")
    gain = json.loads(cli("compare", tmp_path / "Single", tmp_path / "CMV", "--json").out)
    figures = [f"{points:+.2f}" for points in (gain["difference"], *gain["interval"])]
    assert figures == ["+0.80", "-0.19", "+1.77"]

    train = ["--train_data", corpus_path("conll2002/esp.train"), "--json"]
    cmv = json.loads(cli("errors", tmp_path / "CMV", "--against", tmp_path / "Single", *train).out)
    both = cmv, cmv["against"]
    assert (cmv["fixed"], cmv["broken"]) == (114, 92)
    assert [of["wrong_boundary"] + of["wrong_both"] for of in both] == [166, 199]
    assert [of["wrong_type"] for of in both] == [219, 207]
    for names, recalls in (("seen", ["91.10", "91.19"]), ("unseen", ["85.06", "83.27"])):
        assert [percent(of[names]["correct"] / of[names]["gold"]) for of in both] == recalls
