"""The perceptron's model folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from cmvner.errors import InputError
from cmvner.taggers.perceptron.chain import Chain
from cmvner.taggers.perceptron.lexicons import Clusters, Gazetteer, Lexicons
from cmvner.util import files
from cmvner.util.files import DAMAGED_MODEL_CURE, StrPath, read_json

FORMAT_VERSION = 1
PARTS = ("labels.txt", "features.json", "weights.npz", "lexicons.json")


def write_model(folder: StrPath, chain: Chain, lexicons: Lexicons, config: dict[str, Any]) -> None:
    stored = {
        "clusters": [vars(each) for each in lexicons.clusters],
        "gazetteers": [each.types_by_name for each in lexicons.gazetteers],
    }
    with files.atomic_folder(folder) as draft:
        (draft / "labels.txt").write_bytes("".join(f"{tag}\n" for tag in chain.labels).encode())
        (draft / "features.json").write_bytes(json.dumps(list(chain.rows)).encode())
        (draft / "lexicons.json").write_bytes(json.dumps(stored).encode())
        np.savez_compressed(
            draft / "weights.npz", weights=chain.weights, transitions=chain.transitions
        )
        header = {"tagger": "perceptron", "format_version": FORMAT_VERSION}
        digests = files.checksums_in(draft)
        files.write_json(draft / "config.json", header | config | {"sha256": digests})


def read_model(folder: StrPath) -> tuple[Chain, Lexicons, dict[str, Any]]:
    files.recover_folder(folder)
    folder = Path(folder)
    config = _read_config(folder / "config.json")
    files.require_intact(folder, config.get("sha256"), PARTS)
    labels = (folder / "labels.txt").read_bytes().decode().split("\n")[:-1]
    features = json.loads((folder / "features.json").read_bytes())
    rows = {feature: row for row, feature in enumerate(features)}
    with np.load(folder / "weights.npz", allow_pickle=False) as arrays:
        chain = Chain(labels, rows, arrays["weights"], arrays["transitions"])
    stored = read_json(folder / "lexicons.json")
    clusters = tuple(Clusters(**each) for each in stored["clusters"])
    return chain, Lexicons(clusters, tuple(map(Gazetteer, stored["gazetteers"]))), config


def _read_config(path: Path) -> dict[str, Any]:
    config = read_json(path)
    if config.get("tagger") != "perceptron":
        raise InputError(f"{path}: not a perceptron model; train one with --tagger perceptron")
    files.require_known_format(path, config.get("format_version"), FORMAT_VERSION)
    temperature = config.get("temperature")
    if not isinstance(temperature, int | float) or not 0 < temperature < np.inf:
        raise InputError(f'{path}: "temperature" is not a positive number; {DAMAGED_MODEL_CURE}')
    return config
