"""The labels of a trained head, which other programs spell in their own ways or leave unnamed."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cmvner.corpus.lines import open_lines, shown
from cmvner.corpus.tags import is_bare_type, standard_tag
from cmvner.errors import InputError
from cmvner.taggers.bert.weights import WeightFile
from cmvner.util.console import notice, warn

# keras-bert-ner trains these two as labels. They are no tags, so their outputs are dropped.
NOT_TAGS = ("[SEP]", "[PAD]")
UNNAMED = re.compile(r"(LABEL_)?[0-9]+")


def head_labels(folder: Path, stated: dict[str, Any], weights: WeightFile) -> tuple[str, ...]:
    """A label for each output, spelt as a corpus's tags are once read. Empty without a head."""
    labels = _stated_labels(folder, stated, weights)
    tags = [label for label in labels if label not in NOT_TAGS]
    spellings = {label: standard_tag(label) or label for label in tags}
    types = [label for label in tags if spellings[label] != "O"]
    if types != tags and all(map(_is_type_alone, types)):  # the IO scheme
        spellings |= {label: f"I-{label}" for label in types}
    if changed := [label for label in tags if spellings[label] != label]:
        notice(f"{folder}: labels such as {shown(changed[0])} read as {spellings[changed[0]]}")
    return tuple(spellings.get(label, label) for label in labels)


def require_named(labels: Sequence[str], name: str, folder: Path) -> None:
    """Refuse numbered labels that would make every word an entity, and announce other oddities."""
    odd = [label for label in labels if label not in NOT_TAGS and not standard_tag(label)]
    if not odd:
        return
    copy, file = "", str(folder / "labels.txt")
    if not Path(name).is_dir():  # The hub's cache is not for editing.
        copy = f"copy the model with `cp -rL {shlex.quote(str(folder))} FOLDER`, use that, and "
        file = "FOLDER/labels.txt"
    cure = (
        f"{copy}name all {len(labels)} labels in {file}, one on each line and in the model's "
        "order, as O, B-TYPE or I-TYPE"
    )
    if "O" not in labels and (unnamed := next(filter(UNNAMED.fullmatch, odd), None)):
        raise InputError(
            f"{name}: its label {shown(unnamed)} is not a tag, and none is the letter O, so every "
            f"word would be an entity; {cure}"
        )
    warn(f"{name}: its label {shown(odd[0])} is not a tag, and counts as an entity type; or {cure}")


def _stated_labels(folder: Path, stated: dict[str, Any], weights: WeightFile) -> list[str]:
    if (folder / "labels.txt").is_file():
        with open_lines(folder / "labels.txt") as lines:
            if listed := list(filter(None, map(str.strip, lines))):
                return listed
    if not any("TokenClassification" in kind for kind in stated.get("architectures") or ()):
        return []
    if id2label := stated.get("id2label"):
        return [str(id2label[key]) for key in sorted(id2label, key=int)]
    # transformers may leave its default names out of the file.
    outputs = weights.shape("classifier.bias")[0] if weights.has("classifier.bias") else 0
    return [f"LABEL_{index}" for index in range(outputs)]


def _is_type_alone(label: str) -> bool:
    return is_bare_type(label) and not standard_tag(label) and not UNNAMED.fullmatch(label)
