"""The table of tagger kinds. A new kind is a folder beside this file, and a line here."""

from pathlib import Path
from typing import Any

from cmvner.errors import InputError
from cmvner.settings import ENGINES, PRECISIONS, Settings
from cmvner.taggers import bert, bilstm, perceptron
from cmvner.taggers.kind import Kind
from cmvner.taggers.tagger import Tagger
from cmvner.util.files import StrPath, read_json, recover_folder
from cmvner.util.hub import model_folder

KINDS: dict[str, Kind] = {
    "bert": bert.BertKind(),  # ner.py completes it with the thesis's method.
    "perceptron": perceptron.PerceptronKind(),
    "bilstm": bilstm.BiLstmKind(),
}
METHOD = "|".join(kind.method_pattern for kind in KINDS.values())
# What follows NAME- in the name of a prediction file.
PART_AND_METHOD = f"(?:dev-)?(?:{METHOD})"


def kind_of(settings: Settings) -> Kind:
    if settings.use_ner_model and settings.ner_model_dir:
        return kind_in(settings.ner_model_dir)
    return KINDS[settings.tagger]


def load_model(model: StrPath, votes: int, precision: str, engine: str) -> Tagger:
    for name, value, known in [("precision", precision, PRECISIONS), ("engine", engine, ENGINES)]:
        if value not in known:
            raise InputError(f'there is no {name} "{value}"; choose from {", ".join(known)}')
    return kind_in(model).load_with(model, votes, precision, engine)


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
