"""The slides' recipes, from their flags to the report."""

import csv
import json
import shlex

import pytest

from cmvner.corpus.predictions import read_predictions
from cmvner.recipes import recipe_flags
from cmvner.recipes.slides import SLIDE_CORPORA, SLIDE_RECIPES, VOTE_RECIPES
from cmvner.run.command_line import parse_settings
from cmvner.scoring import score_file
from cmvner.taggers.kinds import kind_of

MEMBERS = VOTE_RECIPES["spanish-ensemble"].members
ENTITIES = SLIDE_CORPORA["spanish"].test_entities


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("output", "results"):
        (tmp_path / name).mkdir()
    return tmp_path


@pytest.fixture
def record(folder):
    def write(recipe, f1, *flags, method=None, gold=ENTITIES, seed=1):
        settings = vars(parse_settings(["--recipe", recipe, *flags])) | {"reading": {}}
        measures = dict.fromkeys(("precision", "recall", "f1"), f1 / 100) | {"gold": gold}
        scores = {"test": {method or SLIDE_RECIPES[recipe].method: measures}}
        content = {"format_version": 1, "seed": seed, "settings": settings, "hashes": {}}
        name = recipe if seed == 1 else f"{recipe}-{seed}"
        (folder / f"results/results-{name}.json").write_text(
            json.dumps(content | {"scores": scores})
        )

    return write


@pytest.fixture
def report(cli, folder):
    def run(columns):
        outcome = cli("report", "results", "--output_dir", "report")
        assert outcome.status == 0, outcome.err
        rows = csv.DictReader((folder / "report/slides.csv").read_text().splitlines())
        return ["|".join(row[name] for name in columns.split()) for row in rows], outcome.err

    return run


@pytest.fixture
def finished_members(folder, record):
    """Each member misses another hundred of the entities, and the last only fifty."""
    for number, (member, method) in enumerate(MEMBERS.items()):
        missed = range(100 * number, min(100 * number + 100, 350))
        rows = (f"w\tB-PER\t{'O' if n in missed else 'B-PER'}\t0.9\n\n" for n in range(ENTITIES))
        text = "".join(rows)
        for part in ("", "-dev"):
            (folder / f"output/{member}{part}-{method}.tsv").write_text(text)
        record(member, 50, method=method)
        scores = score_file(read_predictions(folder / f"output/{member}-{method}.tsv")).as_dict()
        edit_record(folder, member, scores={part: {method: scores} for part in ("dev", "test")})


def edit_record(folder, name, **changes):
    path = folder / f"results/results-{name}.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", SLIDE_RECIPES)
def test_a_recipe_is_a_whole_run_that_yields_its_method(name):
    settings = parse_settings(["--recipe", name, "--data_dir", "my {data}"])
    assert SLIDE_RECIPES[name].method in (*kind_of(settings).methods, settings.default_method)
    assert settings.output_file == name
    files = [
        *dict(settings.data_files).values(),
        *settings.word_vectors,
        *settings.word2vec_clusters,
    ]
    assert {file.partition("/")[0] for file in files} == {"my {data}"}


def test_a_fetched_model_takes_the_place_of_its_hub_name(folder):
    assert "FacebookAI/xlm-roberta-base" in recipe_flags("spanish-xlmr", "data", "models")
    (folder / "models/xlm-roberta-base").mkdir(parents=True)
    assert "models/xlm-roberta-base" in recipe_flags("spanish-xlmr", "data", "models")


def test_your_files_take_the_place_of_the_recipe_s():
    settings = parse_settings(["--recipe", "spanish-perceptron", "--word2vec_clusters", "a", "b"])
    assert list(settings.word2vec_clusters) == ["a", "b"]
    assert list(settings.brown_clusters) == ["data/spanish/es.brown"]


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("--recipe basque-mbert", "scripts/get-data.sh basque"),
        ("--recipe spanish-bilstm", "es.bin: no such file; docs/taggers.md"),
        ("--recipe spanish-perceptron", "es.brown: no such file; docs/taggers.md"),
        ("--recipe spanish-ensemble", "ner.py vote --recipe spanish-ensemble"),
        ("--recipe spanish-bilsmt", "did you mean spanish-bilstm?"),
        ("grid --output_dir runs --recipe basque-mbert", "ner.py recipes basque-mbert"),
        ("vote --recipe spanish-ensemble", "spanish-xlmr, s-mbert-single; run each with"),
        ("vote --recipe spanish-ensemble --min_agreement 4", "only --output_dir"),
        ("vote a b --output_dir out", "needs --recipe"),
    ],
)
def test_what_is_missing_is_named_with_its_cure(cli, folder, command, cure):
    (folder / "data/conll2002").mkdir(parents=True)
    for file in SLIDE_CORPORA["spanish"].files:
        (folder / "data" / file).write_text("Lima B-LOC\n")
    status, _, err = cli(*command.split())
    assert status == 2
    assert cure in err


def test_seeds_are_averaged_and_other_options_named(record, report):
    record("spanish-bilstm", 85)
    record("spanish-bilstm", 87, "--data_dir", "elsewhere", seed=2)
    record("spanish-bilstm", 80, "--num_train_epochs", "2", seed=3)
    record("spanish-xlmr", 86)
    assert report("recipe runs f1 f1_sd published_f1 f1_gap")[0] == [
        "spanish-bilstm|2|86.00|1.41|85.75|+0.25",
        "spanish-bilstm, num_train_epochs 2|1|80.00||85.75|-5.75",
        "spanish-xlmr|1|86.00|||",
    ]


@pytest.mark.parametrize(
    ("flags", "gold"),
    [(["--word_vectors", "mine"], ENTITIES), (["--train_data", "mine"], ENTITIES), ([], 7)],
)
def test_another_model_or_corpus_gets_no_published_figure(record, report, flags, gold):
    record("spanish-xlmr", 86)
    record("spanish-bilstm", 85, *flags, gold=gold)
    rows, err = report("recipe")
    assert rows == ["spanish-xlmr"]
    assert "has not the model or data of spanish-bilstm" in err


@pytest.mark.usefixtures("finished_members")
@pytest.mark.slow
def test_the_vote_is_recorded_with_its_best_member(cli, folder, report):
    assert cli("vote", "--recipe", "spanish-ensemble").status == 0
    scores = json.loads((folder / "results/results-spanish-ensemble.json").read_text())["scores"]
    assert scores["test"]["Best"]["f1"] == pytest.approx(2 * (ENTITIES - 50) / (2 * ENTITIES - 50))
    assert report("recipe f1 published_f1")[0][-1] == "spanish-ensemble|100.00|"

    listed = cli("recipes", "spanish-ensemble").out.partition("\t")[2]
    assert (
        cli(*shlex.split(listed)).out == (folder / "output/spanish-ensemble-Vote.tsv").read_text()
    )


@pytest.mark.usefixtures("finished_members")
def test_a_vote_that_fails_on_the_test_files_writes_nothing(cli, folder):
    (folder / "output/s-mbert-single-NC.tsv").write_text("other\tB-PER\tO\n\n" * ENTITIES)
    status, _, err = cli("vote", "--recipe", "spanish-ensemble")
    assert (status, "s-mbert-single-NC.tsv: does not score as" in err) == (2, True)
    assert list(folder.rglob("*spanish-ensemble*")) == []


@pytest.mark.usefixtures("finished_members")
@pytest.mark.parametrize(
    ("flags", "hashes", "cause"),
    [
        (["--recipe", "spanish-bilstm"], {}, "is not of the recipe spanish-xlmr"),
        (["--recipe", "spanish-xlmr", "--bert_model", "mine"], {}, "another --bert_model"),
        (["--recipe", "spanish-xlmr"], {"train_data": "0"}, "another --train_data"),
    ],
)
def test_a_member_that_is_not_the_recipes_is_refused(cli, folder, flags, hashes, cause):
    settings = vars(parse_settings(flags)) | {"reading": {}}
    edit_record(folder, "spanish-xlmr", settings=settings, hashes=hashes)
    status, _, err = cli("vote", "--recipe", "spanish-ensemble")
    assert (status, cause in err) == (2, True)


@pytest.mark.usefixtures("finished_members")
def test_copies_of_one_file_are_no_ensemble(cli, folder):
    text = (folder / "output/s-mbert-single-NC.tsv").read_text()
    for file in folder.glob("output/*"):
        file.write_text(text)
    status, _, err = cli("vote", "--recipe", "spanish-ensemble")
    assert (status, "spanish-bilstm-dev-BiLSTM.tsv: does not score as" in err) == (2, True)


@pytest.mark.usefixtures("finished_members")
@pytest.mark.slow
def test_a_members_other_settings_are_named_and_the_earlier_vote_kept(cli, folder, report):
    for _ in range(2):
        assert cli("vote", "--recipe", "spanish-ensemble").status == 0
    settings = vars(parse_settings(["--recipe", "spanish-xlmr", "--precision", "float32"]))
    edit_record(folder, "spanish-xlmr", settings=settings | {"reading": {}})
    assert cli("vote", "--recipe", "spanish-ensemble").status == 0
    assert report("recipe")[0][-1] == "spanish-ensemble, spanish-xlmr precision float32"
    assert len(list(folder.glob("replaced/*/output/*-Vote.tsv"))) == 2
