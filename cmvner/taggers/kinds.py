"""The three kinds of tagger, and loading a saved model of any of them."""

from pathlib import Path
from typing import Any

from cmvner.errors import InputError
from cmvner.settings import ENGINES, PRECISIONS, Settings
from cmvner.taggers import bert, bilstm, perceptron
from cmvner.taggers.tagger import Kind, Tagger
from cmvner.training.trainer import Trainer
from cmvner.util.console import notice
from cmvner.util.files import StrPath, read_json, recover_folder
from cmvner.util.hub import model_folder, model_name
from common import DEFAULT_VOTES

KINDS: dict[str, Kind] = {
    kind.name: kind for kind in (bert.BertKind(), perceptron.PerceptronKind(), bilstm.BiLstmKind())
}
METHOD = "|".join(kind.method_pattern for kind in KINDS.values())
# What follows NAME- in the name of a prediction file.
PART_AND_METHOD = f"(?:dev-)?(?:{METHOD})"


def kind_of(settings: Settings) -> Kind:
    if settings.use_ner_model and settings.ner_model_dir:
        return kind_in(settings.ner_model_dir)
    return KINDS[settings.tagger]


def load(
    model: StrPath,
    votes: int | None = None,
    *,
    no_repeat: bool = True,
    raw_labels: bool = False,
    name_votes: bool = False,
    precision: str = PRECISIONS[0],
    engine: str = ENGINES[0],
) -> Tagger:
    """A trained tagger from a folder or the hub. With `votes=0`, CMV uses every window.

    >>> entities = load("dslim/bert-base-NER").tag("Ada Berg left Oslo.")
    """
    for name, value, known in [("precision", precision, PRECISIONS), ("engine", engine, ENGINES)]:
        if value not in known:
            raise InputError(f'there is no {name} "{value}"; choose from {", ".join(known)}')
    kind = kind_in(model)
    if precision != PRECISIONS[0] and not kind.takes("precision"):
        notice(f"--precision means nothing for {kind.title}, and is ignored")
    if engine != ENGINES[0] and kind.name != "bert":
        notice(f"--engine means nothing for {kind.title}, and is ignored")

    settings = Settings(ner_model_dir=model_name(model), use_ner_model=True, precision=precision)
    tagger = kind.load(settings, Trainer(settings), engine)
    tagger.votes, tagger.no_repeat = DEFAULT_VOTES if votes is None else votes, no_repeat
    tagger.raw_labels, tagger.name_votes = raw_labels, name_votes
    return tagger


def trained_with(model: StrPath) -> dict[str, Any]:
    """The flags that were saved with a model, which are needed before it is loaded."""
    config = model_folder(model, weights=False) / "config.json"
    stated = read_json(config) if config.is_file() else {}
    single = {"windows": "single"} if stated.get("nocontext") else {}
    return single | stated.get("trained_with", {})


def kind_in(folder: StrPath) -> Kind:
    """Hub names and other people's folders do not say, and are of the default kind."""
    recover_folder(folder)
    config = Path(folder, "config.json")
    stated = read_json(config) if config.is_file() else {}
    name = str(stated.get("tagger", Settings.tagger))
    if name not in KINDS:
        raise InputError(f'{config}: this release has no tagger "{name}"; upgrade cmv-ner')
    return KINDS[name]
