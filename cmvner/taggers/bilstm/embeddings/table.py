"""The table of frozen embeddings, in the order in which their vectors stand side by side."""

from cmvner.taggers.bilstm.embeddings import Embedding
from cmvner.taggers.bilstm.embeddings.frozen_bert import FrozenBert
from cmvner.taggers.bilstm.embeddings.strings import ContextualStrings, PooledStrings
from cmvner.taggers.bilstm.embeddings.vectors import WordVectors

_CLASSES: list[type[Embedding]] = [
    WordVectors,
    ContextualStrings,
    PooledStrings,
    FrozenBert,
]
EMBEDDINGS = {each.name: each for each in _CLASSES}
