"""From flags to validated, frozen settings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path

from cmvner.console import notice
from cmvner.corpus.reading import ReadOptions, read_options
from cmvner.errors import InputError
from cmvner.experiments.recipes import find_recipe, recipe_flags
from cmvner.flags import COMMANDS, build_parser
from cmvner.neural.checkpoints import DEFAULT_MINUTES
from cmvner.neural.config import DEFAULT_LENGTH

GOOGLE_FLAGS = ("vocab_file", "bert_config_file", "init_checkpoint")
LEXICON_FLAGS = ("brown_clusters", "clark_clusters", "word2vec_clusters", "gazetteers")
BERT_FLAGS = (
    *("bert_model", *GOOGLE_FLAGS, "do_lower_case", "crf", "documentwise", "sentence_in_context"),
    *("predict_position", "votes", "packed", "exclude_sep_from_loss", "mixed_precision"),
    "checkpoint_dir",
)
# A flag, and the flag without which it means nothing.
NEEDS = [
    ("use_ner_model", "ner_model_dir"),
    ("train_on_dev", "dev_data"),
    ("also_context", "documentwise"),
    ("packed_overlap", "packed"),
    ("checkpoint_steps", "checkpoint_dir"),
    ("checkpoint_minutes", "checkpoint_dir"),
]
# Two flags, and why they cannot stand together.
CONFLICTS = [
    *(("bert_model", flag, "each names the model to start from") for flag in GOOGLE_FLAGS),
    ("nocontext", "votes", "Single has one window for each sentence"),
    ("nocontext", "packed", "Single already takes each sentence once an epoch"),
    ("nocontext", "also_context", "Single is not trained on documentwise windows"),
    ("packed", "predict_position", "a packed window has no focus to place"),
    ("votes", "sentence_in_context", "Sentence in context needs every window"),
    ("crf", "exclude_sep_from_loss", "the CRF's chain runs through the separators"),
    ("use_ner_model", "checkpoint_dir", "a loaded model is not trained"),
]


@dataclass(frozen=True)
class Settings:
    """One field for each flag of the main command; `ner.py --help` says what each means."""

    train_data: str | None = None
    dev_data: str | None = None
    test_data: str | None = None
    train_on_dev: bool = False
    recipe: str | None = None
    data_dir: str = "data"
    models_dir: str = "models"
    reading: ReadOptions = field(default_factory=ReadOptions)

    bert_model: str | None = None
    vocab_file: str | None = None
    bert_config_file: str | None = None
    init_checkpoint: str | None = None
    do_lower_case: bool = False
    crf: bool = False
    ner_model_dir: str | None = None
    use_ner_model: bool = False

    max_seq_length: int = DEFAULT_LENGTH
    nocontext: bool = False
    documentwise: bool = False
    also_context: bool = False
    sentence_in_context: bool = False
    predict_position: int = 0
    votes: int = 0
    packed: bool = False
    packed_overlap: float = 0.0

    learning_rate: float = 5e-5
    num_train_epochs: int = 4
    batch_size: int = 64
    warmup_proportion: float = 0.1
    dropout: float = 0.1
    exclude_sep_from_loss: bool = False
    seed: int | None = None
    checkpoint_dir: str | None = None
    checkpoint_steps: int = 500

    num_gpus: int = 1
    cpu_replicas: int = 1
    accumulation_steps: int = 1
    mixed_precision: bool = False
    xla: bool | None = None

    output_file: str = "output"
    output_dir: str = "."
    confidences: bool = False
    log_steps: int = 0
    dry_run: bool = False

    tagger: str = "bert"
    brown_clusters: Sequence[str] = ()
    clark_clusters: Sequence[str] = ()
    word2vec_clusters: Sequence[str] = ()
    gazetteers: Sequence[str] = ()

    # Newer fields come last, so that the others keep their positions.
    checkpoint_minutes: float = DEFAULT_MINUTES
    join_seconds: int = 300

    @property
    def window_kinds(self) -> list[str]:
        """The kinds of window to test on. The first is also the one to train on."""
        if self.nocontext:
            return ["single"]
        if self.documentwise:
            return ["documentwise", "context"] if self.also_context else ["documentwise"]
        return ["context"]

    @property
    def lexicon_files(self) -> list[Sequence[str]]:
        return [getattr(self, flag) for flag in LEXICON_FLAGS]


def parse_settings(arguments: Sequence[str], for_a_run: bool = True) -> Settings:
    """Only a run needs its data and its model named."""
    if arguments and not arguments[0].startswith("-"):
        guess = "".join(
            f"did you mean {name}? " for name in get_close_matches(arguments[0], COMMANDS, 1)
        )
        raise InputError(
            f'"{arguments[0]}" is not a command; {guess}'
            "`ner.py --help` lists them, and training needs none"
        )
    parser = build_parser()
    flags = own_flags = parser.parse_args(arguments)
    if "recipe" in flags:
        folders = (getattr(flags, n, getattr(Settings, n)) for n in ("data_dir", "models_dir"))
        flags = parser.parse_args([*recipe_flags(flags.recipe, *folders), *arguments])
        if "init_checkpoint" in own_flags and "bert_model" not in own_flags:
            del flags.bert_model
        elif "bert_model" not in own_flags:
            find_recipe(flags.recipe).setup.require_revision(Path(flags.bert_model))
    given = {f.name: getattr(flags, f.name) for f in fields(Settings) if f.name in flags}
    named = {name for name, value in given.items() if value}
    _check_flags(named, given.get("tagger"))
    if for_a_run:
        _require_inputs(named, given.get("tagger"))

    settings = Settings(**given, reading=read_options(flags))
    if settings.tagger == "perceptron" and "num_train_epochs" not in given:
        from cmvner.perceptron.tagger import DEFAULT_EPOCHS

        settings = replace(settings, num_train_epochs=DEFAULT_EPOCHS)
    _check_values(settings)
    return settings


def explain_overrides(settings: Settings) -> None:
    """Flags without effect are no error, since the original's scripts may hold them."""
    if settings.nocontext and settings.documentwise:
        notice("--nocontext wins over --documentwise")
    if settings.predict_position and "context" not in settings.window_kinds:
        notice("--predict_position applies to context windows only, and this run has none")
    if settings.packed and settings.use_ner_model:
        notice("--packed applies to training only, and a loaded model is not trained")


def refuse_bert_flags(settings: Settings) -> None:
    for flag in BERT_FLAGS:
        if getattr(settings, flag):
            raise InputError(f"--{flag} is for BERT, and this tagger is a perceptron; drop it")


def _check_flags(given: set[str], tagger: str | None) -> None:
    for flag, needed in NEEDS:
        if flag in given and needed not in given:
            raise InputError(f"--{flag} needs --{needed}; add it, or drop --{flag}")
    for one, other, reason in CONFLICTS:
        if {one, other} <= given:
            raise InputError(f"--{one} contradicts --{other}: {reason}; drop one of them")
    for flag in LEXICON_FLAGS:
        if flag in given and tagger != "perceptron":
            raise InputError(f"--{flag} needs --tagger perceptron; add it, or drop --{flag}")


def _require_inputs(given: set[str], tagger: str | None) -> None:
    training = "use_ner_model" not in given
    for flag in ("train_data", "test_data") if training else ("test_data",):
        if flag not in given:
            to_load = training and "ner_model_dir" in given and flag == "train_data"
            cure = (
                "or, to test a saved model, --use_ner_model" if to_load else "see `ner.py --help`"
            )
            raise InputError(f"--{flag} is required; {cure}")
    missing = [f"--{flag}" for flag in GOOGLE_FLAGS if flag not in given]
    if training and tagger != "perceptron" and "bert_model" not in given and missing:
        raise InputError(f"no model to start from; give --bert_model, or {' and '.join(missing)}")


def _check_values(settings: Settings) -> None:
    if settings.tagger == "perceptron":
        refuse_bert_flags(settings)
    name = settings.output_file
    if not name or os.sep in name or len(os.fsencode(name)) > 200:
        raise InputError(
            f'--output_file "{name}" must be a short name without a {os.sep}; '
            "choose the folder with --output_dir"
        )
    if settings.accumulation_steps > settings.batch_size:
        raise InputError(
            f"--accumulation_steps {settings.accumulation_steps} is above --batch_size "
            f"{settings.batch_size}, which is the whole batch that the passes divide; lower it"
        )
    if settings.cpu_replicas > 1 and settings.num_gpus > 1:
        raise InputError("--cpu_replicas contradicts --num_gpus; drop one of them")
