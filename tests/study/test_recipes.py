import shlex

import pytest

from cmvner.errors import InputError
from cmvner.recipes import RECIPES, recipe_flags
from cmvner.recipes.published import published_rows
from cmvner.recipes.slides import SLIDE_RECIPES, VOTE_RECIPES
from cmvner.run.command_line import parse_settings


def test_every_published_row_has_a_recipe_with_and_without_the_development_data():
    rows = {(r.model, r.method, dev) for r in published_rows() for dev in (False, True)}
    assert {(r.model, r.method, r.train_on_dev) for r in RECIPES.values()} == rows
    assert len(RECIPES) == 36


@pytest.mark.parametrize("row", published_rows(), ids=lambda row: f"{row.model}-{row.method}")
def test_a_recipe_gives_the_settings_of_its_row(row, tmp_path):
    name = f"{row.model}-{row.method}".lower()
    for file in RECIPES[name].setup.files:
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    for variant in (name, f"{name}-train-dev"):
        settings = parse_settings(["--recipe", variant, "--data_dir", str(tmp_path)])
        assert settings.num_train_epochs == row.epochs
        assert settings.batch_size == row.batch_size
        assert settings.learning_rate == row.learning_rate
        assert settings.max_seq_length == 512
        assert settings.nocontext == (row.method == "Single")
        assert settings.documentwise == (
            row.method != "Single" and row.model not in ("Spanish", "S-mBERT")
        )
        assert settings.train_on_dev == (variant != name)
        assert settings.output_file == variant


def test_a_fetched_model_takes_the_place_of_its_hub_name(tmp_path):
    assert recipe_flags("dutch-cmv", "data", tmp_path)[1] == "GroNLP/bert-base-dutch-cased@v1"
    (tmp_path / "bert-base-dutch-cased").mkdir()
    assert recipe_flags("dutch-cmv", "data", tmp_path)[1] == str(tmp_path / "bert-base-dutch-cased")


def test_an_unknown_name_is_refused_with_the_names():
    with pytest.raises(InputError, match=r"did you mean dutch-cmv\?.*s-mbert-single.*-train-dev"):
        recipe_flags("Dutch-CVM", "data", "models")


def test_the_listing_can_be_pasted_into_a_shell(cli):
    status, out, _ = cli("recipes", "--data_dir", "my data")
    listed = dict(line.split("\t") for line in out.splitlines())
    assert status == 0
    assert list(listed) == [*RECIPES, *SLIDE_RECIPES, *VOTE_RECIPES]
    assert "my data/conll2002/esp.testb" in shlex.split(listed["s-mbert-cmv"])


@pytest.mark.parametrize(
    ("more", "cure"),
    [([], "--data_dir, and run scripts/get-data.sh"), (["--train_data", "mine"], "--train_data")],
)
def test_a_missing_corpus_names_the_flag_that_chose_it(cli, tmp_path, more, cure):
    outcome = cli("--recipe", "s-mbert-cmv", "--data_dir", tmp_path, *more)
    assert outcome.status == 2
    assert outcome.err.endswith(f"no such file; check {cure}\n")


@pytest.mark.parametrize("recipe", ["english-cmv", "german-single"])
def test_a_licensed_corpus_is_not_said_to_be_fetchable(cli, tmp_path, recipe):
    outcome = cli("--recipe", recipe, "--data_dir", tmp_path)
    assert outcome.status == 2
    assert "CoNLL-2003 needs a signed agreement" in outcome.err
    assert "get-data.sh" not in outcome.err
