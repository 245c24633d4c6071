"""What defines a BiLSTM-CRF: its sizes, its initial weights, and the folder that stores it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmvner.errors import InputError
from cmvner.taggers.bilstm.embeddings import Embedding
from cmvner.taggers.bilstm.embeddings.frozen_bert import FrozenBert
from cmvner.taggers.bilstm.embeddings.strings import ContextualStrings, PooledStrings
from cmvner.taggers.bilstm.embeddings.vectors import WordVectors
from cmvner.taggers.bilstm.vocab import CHARACTER_WINDOW, Bioes, Vocabulary
from cmvner.taggers.storage import CONFIG, check_model, saving_model
from cmvner.util.files import StrPath, read_json

FORMAT_VERSION = 1
NETWORK_FILE, WEIGHTS_FILE, EMBEDDINGS_FOLDER = "network.json", "weights.npz", "embeddings"
MODEL_FILES = (CONFIG, NETWORK_FILE, WEIGHTS_FILE, EMBEDDINGS_FOLDER)
# The frozen embeddings, in the order in which their vectors are concatenated.
EMBEDDINGS: dict[str, type[Embedding]] = {
    each.name: each for each in (WordVectors, ContextualStrings, PooledStrings, FrozenBert)
}

UNITS, PROJECTION = 256, 256
WORD_WIDTH, CHARACTER_WIDTH, FILTERS = 64, 32, 128
# Each frozen embedding is scaled to this norm, since much longer vectors saturate the gates.
FROZEN_NORM = 6.0


@dataclass(frozen=True)
class NetworkShape:
    labels: int
    frozen_width: int
    # The rows of the two learned tables. A table without rows is left out.
    words: int = 0
    characters: int = 0
    projection: int | None = PROJECTION  # None is as wide as the input, as in Flair.
    units: int = UNITS  # in each direction

    @property
    def input_width(self) -> int:
        return self.frozen_width + WORD_WIDTH * bool(self.words) + FILTERS * bool(self.characters)

    def tensors(self) -> dict[str, tuple[int, ...]]:
        """Kernels are [inputs, outputs], and `crf.transitions` is [from, to]."""
        projection, gates = self.projection or self.input_width, 4 * self.units
        spelling = {
            "characters": (self.characters, CHARACTER_WIDTH),
            "filters.kernel": (CHARACTER_WINDOW * CHARACTER_WIDTH, FILTERS),
            "filters.bias": (FILTERS,),
        }
        lstm = {"kernel": (projection, gates), "recurrent": (self.units, gates), "bias": (gates,)}
        return {
            "frozen.shift": (self.frozen_width,),
            "frozen.scale": (self.frozen_width,),
            **({"words": (self.words, WORD_WIDTH)} if self.words else {}),
            **(spelling if self.characters else {}),
            "projection.kernel": (self.input_width, projection),
            "projection.bias": (projection,),
            **{f"{way}.{name}": lstm[name] for way in ("forward", "backward") for name in lstm},
            "output.kernel": (2 * self.units, self.labels),
            "output.bias": (self.labels,),
            "crf.transitions": (self.labels, self.labels),
            "crf.start": (self.labels,),
            "crf.stop": (self.labels,),
        }

    def first_weights(self, seed: int, as_flair: bool = False) -> dict[str, np.ndarray]:
        """Random initial weights. Their shift and scale leave the frozen embeddings unchanged."""
        random, weights = np.random.default_rng(seed), {}
        for name, shape in self.tensors().items():
            if name in ("words", "characters"):
                weights[name] = random.normal(0, 0.1 if name == "words" else 0.3, shape)
            elif name.startswith("crf."):
                weights[name] = random.normal(0, float(as_flair), shape)
            elif len(shape) == 2:
                # PyTorch's limit goes by an LSTM's units, and by a dense layer's inputs.
                inputs = self.units if name.startswith(("forward", "backward")) else shape[0]
                limit = inputs**-0.5 if as_flair else (6 / sum(shape)) ** 0.5
                weights[name] = random.uniform(-limit, limit, shape)
            else:
                weights[name] = np.full(shape, name == "frozen.scale")
        return {name: array.astype(np.float32) for name, array in weights.items()}


def standardizing(samples: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The shift and scale that centre and normalize each embedding, from a sample of it."""
    shifts, scales = [], []
    for sample in samples:
        shifts += [*-sample.mean(axis=0, dtype=np.float64)]
        length, width = sample.var(axis=0, dtype=np.float64).sum() ** 0.5, sample.shape[1]
        scales += [min(FROZEN_NORM, width**0.5) / length if length > 1e-6 else 1] * width
    shift, scale = np.array([shifts, scales], np.float32)
    return {"frozen.shift": shift, "frozen.scale": scale}


class BiLstmConfig(NamedTuple):
    """Everything that makes up a tagger, except the weights of its network."""

    bioes: Bioes
    vocabulary: Vocabulary
    embeddings: Sequence[Embedding]
    shape: NetworkShape

    def set_precision(self, precision: str) -> None:
        for embedding in self.embeddings:
            embedding.precision = precision


def save_bilstm(
    folder: StrPath, config: BiLstmConfig, weights: dict[str, Any], trained_with: Mapping[str, Any]
) -> None:
    """Each frozen embedding gets a numbered folder of its own inside the model's."""
    network = {
        "types": config.bioes.types,
        "shape": asdict(config.shape),
        "embeddings": [embedding.name for embedding in config.embeddings],
        "vocabulary": asdict(config.vocabulary),
    }
    header = {"trained_with": dict(trained_with)}
    with saving_model(folder, "bilstm", FORMAT_VERSION, config.bioes.tags, **header) as draft:
        (draft / NETWORK_FILE).write_bytes(json.dumps(network).encode())
        np.savez(draft / WEIGHTS_FILE, **weights)
        for number, embedding in enumerate(config.embeddings):
            (own := draft / EMBEDDINGS_FOLDER / str(number)).mkdir(parents=True)
            embedding.save(own)


def read_bilstm(folder: Path) -> tuple[BiLstmConfig, dict[str, np.ndarray], dict[str, Any]]:
    """The configuration, the weights and the training flags that `save_bilstm` wrote."""
    header = check_model(folder, "bilstm", FORMAT_VERSION, [NETWORK_FILE, WEIGHTS_FILE])
    network = read_json(folder / NETWORK_FILE)
    if unknown := set(network["embeddings"]) - set(EMBEDDINGS):
        raise InputError(f'{folder}: this release has no "{min(unknown)}"; upgrade cmv-ner')
    embeddings = [
        EMBEDDINGS[name].load(folder / EMBEDDINGS_FOLDER / str(number))
        for number, name in enumerate(network["embeddings"])
    ]
    vocabulary, shape = Vocabulary(**network["vocabulary"]), NetworkShape(**network["shape"])
    config = BiLstmConfig(Bioes(network["types"]), vocabulary, embeddings, shape)
    with np.load(folder / WEIGHTS_FILE, allow_pickle=False) as weights:
        return config, dict(weights), header.get("trained_with", {})
