"""The sizes of a BiLSTM-CRF, the tensors that they call for, and where training starts them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cmvner.taggers.bilstm.inputs import CHARACTER_WINDOW

UNITS, PROJECTION = 256, 256
WORD_WIDTH, CHARACTER_WIDTH, FILTERS = 64, 32, 128
# Of an embedding's vectors. Much longer ones saturate the gates.
FROZEN_LENGTH = 6.0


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
        """They leave the frozen embeddings as they are; `standardizing` gives other weights."""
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
    """From a sample of each embedding, the weights that give it mean 0 and a usual length."""
    shifts, scales = [], []
    for sample in samples:
        shifts += [*-sample.mean(axis=0, dtype=np.float64)]
        length, width = sample.var(axis=0, dtype=np.float64).sum() ** 0.5, sample.shape[1]
        scales += [min(FROZEN_LENGTH, width**0.5) / length if length > 1e-6 else 1] * width
    shift, scale = np.array([shifts, scales], np.float32)
    return {"frozen.shift": shift, "frozen.scale": scale}
