"""A character language model as arrays, and the folder that keeps it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from cmvner.errors import InputError
from cmvner.taggers.bilstm.lm.alphabet import Alphabet
from cmvner.util import files

FORMAT_VERSION = 1
KIND = "character LM"
CONFIG, WEIGHTS = "config.json", "model.safetensors"
DIRECTIONS = ("forward", "backward")
CURE = "copy the folder again, or train it again"


def weight_shapes(
    characters: int, embedding: int, units: int, layers: int, projection: int = 0
) -> dict[str, tuple[int, ...]]:
    """Each weight by name. Kernels are [inputs, outputs], as in Keras."""
    shapes: dict[str, tuple[int, ...]] = {"embedding": (characters, embedding)}
    for layer in range(layers):
        shapes[f"lstm.{layer}.kernel"] = (units if layer else embedding, 4 * units)
        shapes[f"lstm.{layer}.recurrent_kernel"] = (units, 4 * units)
        shapes[f"lstm.{layer}.bias"] = (4 * units,)
    if projection:
        shapes |= {"projection.kernel": (units, projection), "projection.bias": (projection,)}
    return shapes | {
        "decoder.kernel": (projection or units, characters),
        "decoder.bias": (characters,),
    }


@dataclass(frozen=True)
class CharacterLM:
    """Raises ValueError if its parts do not fit each other. It may lack the decoder."""

    direction: str
    alphabet: Alphabet
    weights: dict[str, np.ndarray]
    delimiter: str = "\n"  # what came before each passage of its training text

    def __post_init__(self) -> None:
        if self.direction not in DIRECTIONS or not isinstance(self.delimiter, str):
            raise ValueError("its direction or its delimiter is not valid")
        embedding = self.weights["embedding"].shape[-1]
        projection = len(self.weights.get("projection.bias", ()))
        shapes = weight_shapes(len(self.alphabet), embedding, self.units, self.layers, projection)
        for name, shape in shapes.items():
            if name.startswith("decoder") and name not in self.weights:
                continue
            if self.weights[name].shape != shape or 0 in shape:
                raise ValueError(f"{name} has the shape {self.weights[name].shape}, not {shape}")
            if not np.isfinite(self.weights[name]).all():
                raise ValueError(f"{name} is not finite")

    @property
    def units(self) -> int:
        return len(self.weights["lstm.0.recurrent_kernel"])

    @property
    def layers(self) -> int:
        return sum(name.endswith("recurrent_kernel") for name in self.weights)

    @property
    def width(self) -> int:
        """That of an output."""
        return len(self.weights.get("projection.bias", ())) or self.units

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(self._description()).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return digest.hexdigest()

    def save(self, folder: Path, **record: Any) -> None:
        """The configuration comes last, so a folder that has one is whole."""
        with files.atomic_file(folder / WEIGHTS, binary=True) as file:
            file.write(safetensors.numpy.save(self.weights))
        header = {"kind": KIND, "format_version": FORMAT_VERSION}
        checksum = {"sha256": files.sha256_of(folder / WEIGHTS)}
        files.write_json(folder / CONFIG, header | checksum | record | self._description())

    def _description(self) -> dict[str, Any]:
        entries = self.alphabet.entries
        return {"direction": self.direction, "delimiter": self.delimiter, "alphabet": entries}


def read_config(folder: Path) -> dict[str, Any] | None:
    """None for a folder that holds no language model."""
    config = files.read_json(folder / CONFIG) if (folder / CONFIG).exists() else {}
    if config.get("kind") != KIND:
        return None
    files.require_known_format(folder / CONFIG, config.get("format_version"), FORMAT_VERSION)
    return config


def read_folder(folder: Path) -> CharacterLM:
    config = read_config(folder)
    if config is None:
        if (folder / "checkpoint.npz").exists():
            raise InputError(
                f"{folder}: its training has not ended; repeat the `ner.py lm` command"
            )
        raise InputError(
            f"{folder}: is not a character LM; give a folder that `ner.py lm` wrote, "
            "or a file of Flair's"
        )
    try:
        if files.sha256_of(folder / WEIGHTS) != config["sha256"]:
            raise ValueError(f"the checksum of {WEIGHTS} is not the one in {CONFIG}")
        weights = safetensors.numpy.load_file(folder / WEIGHTS)
        alphabet = Alphabet(config["alphabet"])
        return CharacterLM(config["direction"], alphabet, weights, config["delimiter"])
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: damaged ({error}); {CURE}") from error
