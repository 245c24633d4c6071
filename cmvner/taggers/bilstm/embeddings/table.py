"""The table of frozen embeddings, in the order in which their vectors stand side by side."""

from cmvner.taggers.bilstm.embeddings import Embedding

_CLASSES: list[type[Embedding]] = []
EMBEDDINGS = {each.name: each for each in _CLASSES}
