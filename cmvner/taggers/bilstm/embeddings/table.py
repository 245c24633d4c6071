"""The table of frozen embeddings, in the order in which their vectors stand side by side."""

from cmvner.taggers.bilstm.embeddings import Embedding
from cmvner.taggers.bilstm.embeddings.strings import ContextualStrings, PooledStrings

_CLASSES: list[type[Embedding]] = [
    ContextualStrings,
    PooledStrings,
]
EMBEDDINGS = {each.name: each for each in _CLASSES}
