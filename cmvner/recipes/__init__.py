"""Runs by name: one for each row and training set of the thesis's Table 6.3, and the slides'."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from cmvner.errors import InputError
from cmvner.recipes.published import published_rows
from cmvner.recipes.slides import SLIDE_MODELS, SLIDE_RECIPES, VOTE_RECIPES, corpus_of
from cmvner.util.files import StrPath
from cmvner.util.hub import split_revision

MAX_SEQ_LENGTH = 512


@dataclass(frozen=True)
class Setup:
    """A pretrained model of Table 5.5 and the corpus that the thesis fine-tuned it on."""

    hub_name: str
    files: tuple[str, str, str]  # train, development and test, under --data_dir
    documentwise: bool
    # The most windows of 512 pieces that one V100 of 32 GB held in training (section 5.3.1).
    windows_per_gpu: int = 16
    revision: str | None = None  # where the hub's main branch is no longer the thesis's model

    @property
    def versioned_name(self) -> str:
        return f"{self.hub_name}@{self.revision}" if self.revision else self.hub_name

    def require_revision(self, folder: Path) -> None:
        """Refuse a folder that `fetch` filled from the main branch, if that is another model."""
        source = folder / "SOURCE"
        lines = source.read_text("utf-8").splitlines() if source.is_file() else None
        if self.revision and lines and f"revision {self.revision}" not in lines:
            raise InputError(
                f"{folder}: was fetched from the main branch, and the thesis used revision "
                f"{self.revision}; remove the folder, and run scripts/get-models.sh"
            )


def fetched_folder(hub_name: str, models_dir: StrPath) -> Path:
    return Path(models_dir, split_revision(hub_name)[0].rpartition("/")[2])


def _conll(prefix: str) -> tuple[str, str, str]:
    return f"{prefix}.train", f"{prefix}.testa", f"{prefix}.testb"


SETUPS = {
    "English": Setup(
        "google-bert/bert-large-cased-whole-word-masking",
        _conll("conll2003/eng"),
        documentwise=True,
        windows_per_gpu=4,
    ),
    # BERTje's vocabulary changed in 2021.
    "Dutch": Setup(
        "GroNLP/bert-base-dutch-cased", _conll("conll2002/ned"), documentwise=True, revision="v1"
    ),
    "Finnish": Setup(
        "TurkuNLP/bert-base-finnish-cased-v1",
        ("finnish/train.tsv", "finnish/dev.tsv", "finnish/test.tsv"),
        documentwise=True,
    ),
    "German": Setup(
        "google-bert/bert-base-german-cased", _conll("conll2003/deu"), documentwise=True
    ),
    # The Spanish corpus marks no documents.
    "Spanish": Setup(
        "dccuchile/bert-base-spanish-wwm-cased", _conll("conll2002/esp"), documentwise=False
    ),
    "S-mBERT": Setup(
        "google-bert/bert-base-multilingual-cased", _conll("conll2002/esp"), documentwise=False
    ),
}


@dataclass(frozen=True)
class Recipe:
    model: str  # as published.csv spells it, and a key of SETUPS
    method: str  # CMV, First or Single
    train_on_dev: bool
    epochs: int
    batch_size: int
    learning_rate: float

    @property
    def name(self) -> str:
        return recipe_name(self.model, self.method, self.train_on_dev)

    @property
    def setup(self) -> Setup:
        return SETUPS[self.model]


def recipe_name(model: str, method: str, train_on_dev: bool = False) -> str:
    return f"{model}-{method}{'-train-dev' if train_on_dev else ''}".lower()


RECIPES: dict[str, Recipe] = {
    recipe_name(row.model, row.method, train_on_dev): Recipe(
        row.model, row.method, train_on_dev, row.epochs, row.batch_size, row.learning_rate
    )
    for row in published_rows()
    for train_on_dev in (False, True)
}


def find_recipe(name: str) -> Recipe:
    """One of the thesis's."""
    if name in VOTE_RECIPES:
        raise InputError(
            f"{name} votes on finished runs, and trains nothing; run `ner.py vote --recipe {name}`"
        )
    if name in SLIDE_RECIPES:
        raise InputError(
            f"{name} is not one of the thesis's recipes, which alone a grid knows; "
            f"give the flags that `ner.py recipes {name}` prints"
        )
    if name not in RECIPES:
        guesses = difflib.get_close_matches(name.lower(), [*RECIPES, *SLIDE_RECIPES], n=1)
        guess = f" (did you mean {guesses[0]}?)" if guesses else ""
        names = ", ".join(recipe.name for recipe in RECIPES.values() if not recipe.train_on_dev)
        raise InputError(
            f'"{name}" is not a recipe{guess}; choose one of {names}, '
            f"or one of those followed by -train-dev, or one of {', '.join(SLIDE_RECIPES)}"
        )
    return RECIPES[name]


def recipe_flags(name: str, data_dir: StrPath, models_dir: StrPath) -> list[str]:
    """The main command's flags that the recipe stands for."""
    if name in SLIDE_RECIPES:
        models = {key: _model(hub_name, models_dir) for key, hub_name in SLIDE_MODELS.items()}
        templates = SLIDE_RECIPES[name].flags.split()
        flags = [template.format(data=Path(data_dir), **models) for template in templates]
        flags += _files(corpus_of(name).files, data_dir)
        return [*flags, "--output_file", name, "--confidences"]
    recipe = find_recipe(name)
    flags = [
        *("--bert_model", _model(recipe.setup.versioned_name, models_dir)),
        *_files(recipe.setup.files, data_dir),
        *("--max_seq_length", str(MAX_SEQ_LENGTH), "--num_train_epochs", str(recipe.epochs)),
        *("--batch_size", str(recipe.batch_size), "--learning_rate", str(recipe.learning_rate)),
        *("--output_file", name),
    ]
    if recipe.method == "Single":
        flags.append("--nocontext")
    elif recipe.setup.documentwise:
        flags.append("--documentwise")
    if recipe.train_on_dev:
        flags.append("--train_on_dev")
    return flags


def _model(versioned_name: str, models_dir: StrPath) -> str:
    fetched = fetched_folder(versioned_name, models_dir)
    return str(fetched) if fetched.is_dir() else versioned_name


def _files(corpus: tuple[str, str, str], data_dir: StrPath) -> list[str]:
    train, dev, test = (str(Path(data_dir, file)) for file in corpus)
    return ["--train_data", train, "--dev_data", dev, "--test_data", test]
