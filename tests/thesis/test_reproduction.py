"""The reproduced row of Table 6.3: its tags, its records and the docs all say the same."""

import json
import re
from dataclasses import asdict

import pytest
from support import ROOT, corpus_path

from cmvner.base.tables import percent
from cmvner.corpus.read_options import ReadOptions
from cmvner.run.command_line import parse_settings
from cmvner.run.records import read_record
from cmvner.scoring import score
from cmvner.thesis.published import published_rows
from common import read_conll

FOLDER = ROOT / "benchmarks" / "reproduction"
RECORD = read_record(FOLDER / "results-s-mbert-cmv.json")
PAGE = (ROOT / "docs" / "reproducing.md").read_text("utf-8")
MEASURES = ("precision", "recall", "f1")
[PUBLISHED] = (row for row in published_rows() if (row.model, row.method) == ("S-mBERT", "CMV"))


def predicted_tags():
    text = (FOLDER / "s-mbert-cmv.tags").read_text("ascii")
    assert re.fullmatch(r"(((O|[BI]-(PER|LOC|ORG|MISC))\n)+\n)+", text)
    return [sentence.split("\n") for sentence in text.split("\n\n")[:-1]]


def documented(heading):
    """The other cells of the page's table row that begins with `heading`."""
    rows = ([cell.strip(" *") for cell in line.split("|")[1:-1]] for line in PAGE.splitlines())
    [cells] = (row[1:] for row in rows if row[:1] == [heading])
    return cells


def test_the_tags_rescore_to_the_documented_figure():
    _, gold = read_conll(corpus_path("conll2002/esp.testb"))
    predicted = predicted_tags()
    assert list(map(len, predicted)) == list(map(len, gold))
    rescored = score(gold, predicted).as_dict()
    assert rescored == RECORD["scores"]["test"]["CMV"]
    assert documented("CMV")[:3] == [percent(rescored[measure]) for measure in MEASURES]


def test_the_tags_come_without_corpus_text():
    sentences = predicted_tags()
    assert (len(sentences), sum(map(len, sentences))) == (1517, 51533)


def test_the_documented_command_is_the_recorded_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A fetched model would take the place of the hub's.
    [flags] = re.findall(r"^cmv-ner (--recipe .*)", PAGE, re.MULTILINE)
    settings = json.loads(json.dumps(asdict(parse_settings(flags.split()))))
    reading = asdict(ReadOptions(**RECORD["settings"]["reading"]))  # with the flags it predates
    recorded = RECORD["settings"] | {"reading": reading}
    assert {name: settings[name] for name in recorded} == recorded
    assert RECORD["seed"] == 1
    assert RECORD["training"]["steps"] == 2083


@pytest.mark.parametrize(("heading", "method"), [("CMV", "CMV"), ("CMV-P", "CMVP"), ("First", "F")])
def test_the_page_has_the_recorded_scores(heading, method):
    test, dev = (RECORD["scores"][part][method] for part in ("test", "dev"))
    assert documented(heading) == [*(percent(test[m]) for m in MEASURES), percent(dev["f1"])]


@pytest.mark.parametrize("votes", [0, 1, 2, 4])
def test_the_page_has_the_recorded_scores_of_fewer_votes(votes):
    record = read_record(FOLDER / f"results-s-mbert-cmv-votes-{votes}.json") if votes else RECORD
    assert record["settings"]["votes"] == votes
    assert record["hashes"]["test_data"] == RECORD["hashes"]["test_data"]
    scores = record["scores"]["test"]
    cells = documented(str(votes or "0, every window"))
    assert cells[1:] == [percent(scores[method]["f1"]) for method in ("CMV", "CMVP")]


def test_the_page_has_the_published_scores():
    row = asdict(PUBLISHED)
    test = [f"{row[measure]:.2f} ({row[f'{measure}_sd']:.2f})" for measure in MEASURES]
    assert documented("Published CMV") == [*test, f"{PUBLISHED.dev_f1:.2f}"]


def test_the_page_has_the_gaps_to_the_published_scores():
    test, dev = (100 * RECORD["scores"][part]["CMV"]["f1"] for part in ("test", "dev"))
    assert f"{test - PUBLISHED.f1:.2f} above" in PAGE
    assert f"{PUBLISHED.dev_f1 - dev:.2f} below" in PAGE
    assert f"{PUBLISHED.f1 - 2 * PUBLISHED.f1_sd:.2f} or more" in PAGE


def test_the_page_has_the_recorded_times():
    seconds, steps = RECORD["timings"], RECORD["training"]["steps"]
    hours, minutes = divmod(round(seconds["training"] / 60), 60)
    assert f"{steps:,} steps" in PAGE
    assert f"{hours} h {minutes:02} min, or {seconds['training'] / steps:.1f} seconds" in PAGE
    assert f"| {seconds['prediction'] / 60:.0f} min |" in PAGE


def test_the_readme_leads_with_our_figure_and_the_published_one():
    opening = (ROOT / "README.md").read_text("utf-8").partition("```")[0]
    assert percent(RECORD["scores"]["test"]["CMV"]["f1"]) in opening
    assert f"{PUBLISHED.f1:.2f} (sd {PUBLISHED.f1_sd:.2f} " in opening
