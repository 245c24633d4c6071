"""The BiLSTM's model folder. Each frozen embedding has a folder of its own inside it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmvner.errors import InputError
from cmvner.taggers.bilstm.embeddings import Embedding
from cmvner.taggers.bilstm.embeddings.table import EMBEDDINGS
from cmvner.taggers.bilstm.inputs import Vocabulary
from cmvner.taggers.bilstm.labels import Bioes
from cmvner.taggers.bilstm.shape import NetworkShape
from cmvner.util import files
from cmvner.util.files import StrPath

FORMAT_VERSION = 1
MODEL_FILES = ("config.json", "network.json", "weights.npz", "embeddings")


class Design(NamedTuple):
    """All of a tagger but its network's weights."""

    bioes: Bioes
    vocabulary: Vocabulary
    embeddings: Sequence[Embedding]
    shape: NetworkShape

    def set_precision(self, precision: str) -> None:
        for embedding in self.embeddings:
            embedding.precision = precision


class StoredModel(NamedTuple):
    design: Design
    arrays: dict[str, Any]
    trained_with: Mapping[str, Any]


def write_model(folder: StrPath, model: StoredModel) -> None:
    design, arrays, trained_with = model
    network = {
        "types": design.bioes.types,
        "shape": asdict(design.shape),
        "embeddings": [embedding.name for embedding in design.embeddings],
        "vocabulary": asdict(design.vocabulary),
    }
    with files.atomic_folder(folder) as draft:
        (draft / "network.json").write_bytes(json.dumps(network).encode())
        np.savez(draft / "weights.npz", **arrays)
        for number, embedding in enumerate(design.embeddings):
            (own := _embedding_folder(draft, number)).mkdir(parents=True)
            embedding.save(own)
        config = {"tagger": "bilstm", "format_version": FORMAT_VERSION}
        config |= {"trained_with": dict(trained_with), "sha256": files.checksums_in(draft)}
        files.write_json(draft / "config.json", config)


def read_model(folder: StrPath) -> StoredModel:
    files.recover_folder(folder)
    folder = Path(folder)
    config = files.read_json(path := folder / "config.json")
    files.require_known_format(path, config.get("format_version"), FORMAT_VERSION)
    files.require_intact(folder, config.get("sha256"), ["network.json", "weights.npz"])

    network = files.read_json(folder / "network.json")
    if unknown := set(network["embeddings"]) - set(EMBEDDINGS):
        raise InputError(f'{folder}: this release has no "{min(unknown)}"; upgrade cmv-ner')
    embeddings = [
        EMBEDDINGS[name].load(_embedding_folder(folder, number))
        for number, name in enumerate(network["embeddings"])
    ]
    vocabulary, shape = Vocabulary(**network["vocabulary"]), NetworkShape(**network["shape"])
    design = Design(Bioes(network["types"]), vocabulary, embeddings, shape)
    with np.load(folder / "weights.npz", allow_pickle=False) as arrays:
        return StoredModel(design, dict(arrays), config.get("trained_with", {}))


def _embedding_folder(folder: Path, number: int) -> Path:
    return folder / "embeddings" / str(number)
