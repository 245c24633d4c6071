"""A character language model (Akbik et al. 2018), as its alphabet and its NumPy weights.

In this package, only `network` and `training` import TensorFlow.
"""

import hashlib
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

UNKNOWN = "<unk>"
DIRECTIONS = ("forward", "backward")


def composed(text: str) -> str:
    """Some programs store an accent apart from its letter, which a model would not recognize."""
    return unicodedata.normalize("NFC", text)


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


class Alphabet:
    """A character's id is its place among the entries. Any other character gets 0."""

    def __init__(self, entries: Sequence[str]) -> None:
        self.entries = list(entries)
        known = {ord(entry): index for index, entry in enumerate(entries) if len(entry) == 1}
        # The table is indexed by code point, and its last entry stands for all higher ones.
        self._ids = np.zeros(max(known, default=0) + 2, np.min_scalar_type(len(entries)))
        self._ids[list(known)] = list(known.values())

    def __len__(self) -> int:
        return len(self.entries)

    def encode(self, text: str) -> np.ndarray:
        return self._ids.take(code_points(text), mode="clip")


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
    """The decoder's weights are optional. Parts that do not fit each other raise ValueError."""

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
        """The width of the LM's output, and so of a word's vector."""
        return len(self.weights.get("projection.bias", ())) or self.units

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps(self.description()).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return digest.hexdigest()

    def description(self) -> dict[str, Any]:
        entries = self.alphabet.entries
        return {"direction": self.direction, "delimiter": self.delimiter, "alphabet": entries}
