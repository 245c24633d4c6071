"""From the main command's arguments to validated, frozen settings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from cmvner.errors import InputError
from cmvner.recipes import RECIPES, recipe_flags
from cmvner.run.label_map import parse_label_map
from cmvner.run.slurm import checkpoints_by_default
from cmvner.settings import CONFLICTS, FLAGS, Effect, Settings, flags_with
from cmvner.taggers.kinds import KINDS, kind_of, trained_with
from cmvner.taggers.tagger import Kind
from cmvner.util.console import notice
from cmvner.util.flags import Parser, flag, instance_of

COMMANDS = {
    "doctor": "check that this machine can train, and measure its pace",
    "convert": "print a corpus as word<TAB>tag in IOB2",
    "predict": "tag text with a trained model",
    "serve": "serve a trained model, with a demo page",
    "export": "write a trained model in the original's format, or as ONNX",
    "compare": "compare two prediction files or output folders",
    "errors": "sort a prediction file's errors, and browse them in a page",
    "vote": "combine the predictions of several systems",
    "clusters": "make word2vec classes for the perceptron",
    "lm": "train a character language model for the BiLSTM",
    "recipes": "list the named runs of the thesis and the slides",
    "fetch": "download the thesis's models and open corpora",
    "grid": "run a hyperparameter search, locally or on Slurm",
    "report": "make the thesis's tables and plots from results",
}
_FOR_TRAINING = (
    "packed",
    "freeze_encoder",
    "train_share",
    "dev_each_epoch",
    "keep_best",
    "tensorboard",
)


@dataclass(frozen=True)
class Shorthands:
    """Flags that stand for a value of another."""

    mixed_precision: bool = flag(False, None, "the same as --precision float16", group="devices")


def build_parser() -> Parser:
    commands = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    return Parser(
        Settings,
        Shorthands,
        prog="ner.py",
        usage="%(prog)s --bert_model MODEL --train_data FILE... --test_data FILE [flags]\n"
        "       %(prog)s COMMAND [flags]",
        description="Fine-tune BERT for cross-sentence NER, predict, and score.\n\n"
        f"other commands, each with its own --help:\n{commands}",
    )


def parse_settings(
    arguments: Sequence[str], for_a_run: bool = True, needs_outcome: bool = True
) -> Settings:
    """Only a run needs its data and its model named, and only a command a use for its tagger."""
    if arguments and not arguments[0].startswith("-"):
        guess = "".join(f"did you mean {c}? " for c in get_close_matches(arguments[0], COMMANDS, 1))
        raise InputError(
            f'"{arguments[0]}" is not a command; {guess}'
            "`ner.py --help` lists them, and training needs none"
        )
    given = _given(arguments)
    if for_a_run and given.get("use_ner_model") and given.get("ner_model_dir"):
        habits = trained_with(given["ner_model_dir"])
        remembered = {name: habits.get(name) for name in ("language", "label_map")}
        given = remembered | _windows_of(habits, given) | given
    defaults = KINDS[given.get("tagger", Settings.tagger)].defaults_for(given)
    settings = instance_of(Settings, {**defaults, **given})

    kind = kind_of(settings)
    chosen = {name for name in FLAGS if given.get(name) and kind.takes(name)}
    _check_combination(chosen | ({"checkpoint_dir"} if checkpoints_by_default(settings) else set()))
    _check_values(settings, kind)
    if for_a_run:
        _require_inputs(settings, needs_outcome)
    return settings


def _given(arguments: Sequence[str]) -> dict[str, Any]:
    """The flags that are given, over those of the recipe that they name."""
    parser = build_parser()
    given = own = vars(parser.parse_args(arguments))
    if recipe := own.get("recipe"):
        folders = (own.get(name, getattr(Settings, name)) for name in ("data_dir", "models_dir"))
        given = vars(parser.parse_args(recipe_flags(recipe, *folders))) | own
        if "init_checkpoint" in own and "bert_model" not in own:
            given.pop("bert_model", None)
        elif "bert_model" not in own and recipe in RECIPES:
            RECIPES[recipe].setup.require_revision(Path(given["bert_model"]))
    by_file = {os.path.realpath(name): name for name in given.get("train_data", ())}
    if files := list(by_file.values()):
        given["train_data"] = files if len(files) > 1 else files[0]
    if given.get("mixed_precision") and given.setdefault("precision", "float16") != "float16":
        raise InputError("--mixed_precision means float16, and contradicts --precision; drop one")
    return given


def in_effect(settings: Settings) -> Settings:
    """The settings less those that mean nothing here, which the original's scripts may hold."""
    kind = kind_of(settings)
    idle = {name: getattr(Settings, name) for name in FLAGS if not kind.takes(name)}
    for name, default in idle.items():
        if getattr(settings, name) != default:
            notice(f"--{name} means nothing for {kind.title}, and is ignored")
    settings = replace(settings, tagger=kind.name, **idle)
    if settings.nocontext and settings.documentwise:
        notice("--nocontext wins over --documentwise")
    if settings.predict_position and "context" not in settings.window_kinds:
        notice("--predict_position applies to context windows only, and this run has none")
    for name in ("dev_each_epoch", "keep_best"):
        if getattr(settings, name) and settings.train_on_dev:
            notice(f"--{name} is ignored, since --train_on_dev leaves nothing to score")
    for name in _FOR_TRAINING:
        if settings.use_ner_model and getattr(settings, name) != getattr(Settings, name):
            notice(f"--{name} applies to training only, and a loaded model is not trained")
    return settings


def _windows_of(habits: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The flags for the windows that a saved model was trained on, unless others are asked for."""
    if given.keys() & {"nocontext", "documentwise", "context", "recipe"}:
        return {}
    match habits.get("windows"):
        case "single" if not any(map(given.get, ("votes", "predict_position", "packed"))):
            return {"nocontext": True}
        case "documentwise":
            return {"documentwise": True}
        case "context":
            return {"predict_position": habits.get("predict_position", 0)}
    return {}


def _check_combination(given: set[str]) -> None:
    for name in filter(given.__contains__, FLAGS):
        if (needed := FLAGS[name].needs) and needed not in given:
            raise InputError(f"--{name} needs --{needed}; add it, or drop --{name}")
    for one, other, reason in CONFLICTS:
        if {one, other} <= given:
            raise InputError(f"--{one} contradicts --{other}: {reason}; drop one of them")


def _require_inputs(settings: Settings, needs_outcome: bool) -> None:
    if not settings.use_ner_model and not settings.train_data:
        to_load = "or, to test a saved model, --use_ner_model"
        cure = to_load if settings.ner_model_dir else "see `ner.py --help`"
        raise InputError(f"--train_data is required; {cure}")
    if needs_outcome and not (settings.test_data or settings.saves_model):
        cure = (
            "see `ner.py --help`"
            if settings.use_ner_model
            else "or, to save the model, --ner_model_dir"
        )
        raise InputError(f"--test_data is required; {cure}")
    if not settings.use_ner_model:
        kind_of(settings).require_flags(settings)


def _check_values(settings: Settings, kind: Kind) -> None:
    for name in flags_with(Effect.SOURCE):  # Another kind's files show that it was the one meant.
        if getattr(settings, name) and not kind.takes(name):
            meant = next(other for other in KINDS.values() if other.takes(name))
            cure = f"--{name} needs --tagger {meant.name}, so add that or drop it"
            if name == "bert_model" and kind.takes("frozen_bert"):
                cure = "give it as --frozen_bert, or fine-tune it with --tagger bert"
            cure = "drop it" if settings.use_ner_model else cure
            raise InputError(f"--{name} is for {meant.title}, not for {kind.title}; {cure}")
    parse_label_map(settings.label_map)
    name = settings.output_file
    if not name or os.sep in name or len(os.fsencode(name)) > 200:
        raise InputError(
            f'--output_file "{name}" must be a short name without a {os.sep}; '
            "choose the folder with --output_dir"
        )
    if kind.takes("batch_size") and settings.accumulation_steps > settings.batch_size:
        raise InputError(
            f"--accumulation_steps {settings.accumulation_steps} is above --batch_size "
            f"{settings.batch_size}, which is the whole batch that the passes divide; lower it"
        )
    if kind.takes("num_gpus") and settings.cpu_replicas > 1 and settings.num_gpus > 1:
        raise InputError("--cpu_replicas contradicts --num_gpus; drop one of them")
