"""The reproduced rows of Table 6.3: their tags, their records and the docs all say the same."""

import json
import re
from dataclasses import asdict

import pytest
from reproduced import MEASURES, SPANISH, Page, differences, record_of, stored
from support import corpus_path

from cmvner.recipes.published import published_rows
from cmvner.scoring import score
from cmvner.util.console import percent
from common import read_conll

PAGE = Page("docs/reproducing.md")
PUBLISHED = {row.method: row for row in published_rows() if row.model == "S-mBERT"}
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


@pytest.mark.parametrize(("row", "steps"), [("CMV", 2083), ("Single", 8332)])
def test_the_documented_command_is_the_recorded_run(row, steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A fetched model would take the place of the hub's.
    record = RECORDS[row]
    pattern = rf"^cmv-ner (--recipe {record['name']} .*)"
    [flags] = re.findall(pattern, PAGE.replace("\\\n", ""), re.MULTILINE)
    assert differences(flags.split(), record) == {}
    assert (record["seed"], record["training"]["steps"]) == (1, steps)


@pytest.mark.parametrize(
    ("heading", "row", "method"),
    [
        ("CMV", "CMV", "CMV"),
        ("CMV-P", "CMV", "CMVP"),
        ("First", "CMV", "F"),
        ("Single", "Single", "NC"),
    ],
)
def test_the_page_has_the_recorded_scores(heading, row, method):
    test, dev = (RECORDS[row]["scores"][part][method] for part in ("test", "dev"))
    assert PAGE.row(heading) == [*(percent(test[m]) for m in MEASURES), percent(dev["f1"])]


@pytest.mark.parametrize("votes", [0, 1, 2, 4])
def test_the_page_has_the_recorded_scores_of_fewer_votes(votes):
    record = record_of(f"s-mbert-cmv-votes-{votes}") if votes else RECORDS["CMV"]
    assert record["settings"]["votes"] == votes
    assert record["hashes"]["test_data"] == RECORDS["CMV"]["hashes"]["test_data"]
    scores = record["scores"]["test"]
    cells = PAGE.row(str(votes or "0, every window"))
    assert cells[1:] == [percent(scores[method]["f1"]) for method in ("CMV", "CMVP")]


@pytest.mark.parametrize("row", RECORDS)
def test_the_page_has_the_published_scores(row):
    of = asdict(PUBLISHED[row])
    test = [f"{of[measure]:.2f} ({of[f'{measure}_sd']:.2f})" for measure in MEASURES]
    assert PAGE.row(f"Published {row}") == [*test, f"{of['dev_f1']:.2f}"]


@pytest.mark.parametrize("row", RECORDS)
def test_the_page_has_the_gaps_to_the_published_scores(row):
    test, dev = (100 * RECORDS[row]["scores"][part][METHODS[row]]["f1"] for part in ("test", "dev"))
    published = PUBLISHED[row]
    for gap in (test - published.f1, dev - published.dev_f1):
        assert PAGE.says(f"{abs(gap):.2f} {'above' if gap > 0 else 'below'}")
    assert PAGE.says(f"{published.f1 - 2 * published.f1_sd:.2f} for {row}")


def test_the_page_has_the_recorded_times():
    training, prediction = [], []
    for record in RECORDS.values():
        seconds, steps = record["timings"], record["training"]["steps"]
        hours, minutes = divmod(round(seconds["training"] / 60), 60)
        assert PAGE.says(f"{steps:,} steps")
        training.append(
            f"{hours} h {minutes:02} min, or {seconds['training'] / steps:.1f} s a step"
        )
        prediction.append(f"{seconds['prediction'] / 60:.0f} min")
    assert PAGE.row("Training") == training
    assert PAGE.row("Predicting the development and test sets") == prediction


def test_the_page_has_what_context_changed(cli, tmp_path):
    words, gold = read_conll(corpus_path(SPANISH["test"]))
    for row, record in RECORDS.items():
        sentences = zip(words, gold, stored(record["name"]), strict=True)
        lines = ("".join(map("{}\t{}\t{}\n".format, *sentence)) for sentence in sentences)
        (tmp_path / row).write_text("\n".join(lines), "utf-8")
    gain = json.loads(cli("compare", tmp_path / "Single", tmp_path / "CMV", "--json").out)
    low, high = gain["interval"]
    assert PAGE.says(f"{gain['difference']:+.2f}, with a 95% interval of {low:+.2f} to {high:+.2f}")

    train = ["--train_data", corpus_path("conll2002/esp.train"), "--json"]
    cmv = json.loads(cli("errors", tmp_path / "CMV", "--against", tmp_path / "Single", *train).out)
    both = cmv, cmv["against"]
    assert PAGE.row("Right in this system alone") == [str(cmv["fixed"]), str(cmv["broken"])]
    boundaries = [str(of["wrong_boundary"] + of["wrong_both"]) for of in both]
    assert PAGE.row("With a wrong boundary, whatever the type") == boundaries
    assert PAGE.row("Of the wrong type") == [str(of["wrong_type"]) for of in both]
    for heading, key in (
        ("Recall of names seen in training", "seen"),
        ("Recall of the others", "unseen"),
    ):
        assert PAGE.row(heading) == [percent(of[key]["correct"] / of[key]["gold"]) for of in both]


@pytest.mark.parametrize("row", RECORDS)
def test_the_readme_leads_with_our_figure_and_the_published_one(row):
    ours = percent(RECORDS[row]["scores"]["test"][METHODS[row]]["f1"])
    published = f"{PUBLISHED[row].f1:.2f} (sd {PUBLISHED[row].f1_sd:.2f})"
    readme = Page("README.md")
    assert readme.row(f"Multilingual BERT, {row}") == [ours, published]
    assert published in readme.partition("```")[0]
