"""The runs of the slides' recipes: their tags and their records say the same."""

import json
import shutil

import pytest
from reproduced import FOLDER, SPANISH, differences, record_of, stored
from support import corpus_path

from cmvner.corpus.prediction_alignment import align
from cmvner.corpus.predictions import read_predictions
from cmvner.recipes.slides import BEST_MEMBER, SLIDE_RECIPES, VOTE, VOTE_RECIPES
from cmvner.run.records import prediction_path
from cmvner.scoring import ensemble, score, score_file
from cmvner.util.console import percent
from common import read_conll

NOT_RUN = ("basque-vectors", "basque-berteus")
RUN = [name for name in SLIDE_RECIPES if name not in NOT_RUN]
ENSEMBLE = VOTE_RECIPES["spanish-ensemble"]
METHODS = {name: SLIDE_RECIPES[name].method for name in RUN} | {"spanish-ensemble": VOTE}


def f1_of(name, part, method=None):
    return record_of(name)["scores"][part][method or METHODS[name]]["f1"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The members' folder, as their runs left it."""
    folder = tmp_path_factory.mktemp("runs")
    (folder / "output").mkdir()
    (folder / "results").mkdir()
    for part, file in SPANISH.items():
        words, gold = read_conll(corpus_path(file))
        for name, method in ENSEMBLE.members.items():
            shutil.copy(FOLDER / f"results-{name}.json", folder / "results")
            columns = words, gold, stored(name, part), stored(name, part, "confidences")
            with prediction_path(folder, name, part, method).open("w", encoding="utf-8") as output:
                for sentence in zip(*columns, strict=True):
                    print(*map("\t".join, zip(*sentence, strict=True)), "", sep="\n", file=output)
    return folder


@pytest.mark.parametrize("name", METHODS)
def test_the_tags_rescore_to_the_record(name):
    files = SPANISH if name.startswith("spanish") else {"test": "basque/test.jsonl"}
    for part, file in files.items():
        _, gold = read_conll(corpus_path(file))
        rescored = score(gold, stored(name, part)).as_dict()
        assert rescored == record_of(name)["scores"][part][METHODS[name]]


@pytest.mark.parametrize("name", [name for name in RUN if name != "basque-mbert"])
def test_the_record_is_of_the_recipe_with_seed_1(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A fetched model would take the place of the hub's.
    assert differences(["--recipe", name, "--seed", "1"], record_of(name)) == {}


def test_the_basque_bert_was_trained_by_its_recipe_and_scored_once_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = record_of("basque-mbert")
    assert differences(["--recipe", "basque-mbert", "--seed", "1"], record) == {
        "use_ner_model": True,
        "ner_model_dir": "basque-model",
        # A saved BERT says nothing of the BiLSTM's flags.
        "frozen_only": None,
        "flair_recipe": None,
    }


@pytest.mark.slow
def test_the_report_sets_each_run_beside_its_published_figure(cli, tmp_path):
    assert cli("report", FOLDER, "--output_dir", tmp_path).status == 0
    lines = (tmp_path / "slides.md").read_text("utf-8").splitlines()
    for name in METHODS:
        [line] = (line for line in lines if line.startswith(f"| {name}"))
        assert percent(f1_of(name, "test")) in line


@pytest.mark.slow
def test_the_vote_follows_from_its_members_tags(cli, runs):
    assert cli("vote", "--recipe", "spanish-ensemble", "--output_dir", runs).status == 0
    for part in SPANISH:
        voted = read_predictions(prediction_path(runs, "spanish-ensemble", part, VOTE))
        assert voted.sentences(voted.predicted) == stored("spanish-ensemble", part)
    record = json.loads((runs / "results/results-spanish-ensemble.json").read_text())
    assert record["scores"] == record_of("spanish-ensemble")["scores"]


@pytest.mark.slow
def test_the_rule_is_the_best_on_development_data(runs):
    files = (prediction_path(runs, name, "dev", of) for name, of in ENSEMBLE.members.items())
    members = align(list(map(read_predictions, files)))
    best = max(range(len(members)), key=lambda index: score_file(members[index]).f1)
    ways = [("entities", "none"), *(("words", backoff) for backoff in ensemble.BACKOFFS)]
    f1 = {
        (by, agreement, backoff): score_file(
            ensemble.vote(members, ensemble.Rule(by, agreement, backoff, best)).predictions
        ).f1
        for agreement in (2, 3, 4)
        for by, backoff in ways
    }
    assert f1[ENSEMBLE.by, ENSEMBLE.min_agreement, "none"] == max(f1.values())


@pytest.mark.slow
def test_the_vote_s_gain_and_its_interval_follow_from_the_tags(cli, runs, tmp_path):
    assert cli("vote", "--recipe", "spanish-ensemble", "--output_dir", runs).status == 0
    best = max(ENSEMBLE.members.items(), key=lambda item: f1_of(item[0], "test", item[1]))
    assert f1_of(best[0], "test", best[1]) == f1_of("spanish-ensemble", "test", BEST_MEMBER)
    files = (prediction_path(runs, n, "test", of) for n, of in (best, ("spanish-ensemble", VOTE)))
    gain = json.loads(cli("compare", *files, "--json").out)
    figures = [f"{points:+.2f}" for points in (gain["difference"], *gain["interval"])]
    assert (best[0], figures) == ("spanish-frozen-bert", ["+0.56", "-0.22", "+1.34"])
