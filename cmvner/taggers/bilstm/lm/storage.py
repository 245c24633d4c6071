"""The files of a character LM: our folder, and the file that Flair saves."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from cmvner.errors import InputError
from cmvner.taggers.bilstm.lm import Alphabet, CharacterLM, composed
from cmvner.taggers.storage import CONFIG, DAMAGED_MODEL_CURE, require_checksum
from cmvner.taggers.tagger import Text
from cmvner.taggers.torch_file import read_torch_file
from cmvner.taggers.vector_files import report_coverage
from cmvner.util import files
from cmvner.util.files import StrPath

FORMAT_VERSION = 1
KIND = "character LM"
WEIGHTS = "model.safetensors"


def read_lm(path: str, training_words: Text) -> CharacterLM:
    """Read what --char_lm names, and say how much of the training text its alphabet covers."""
    if Path(path).is_dir():
        lm = read_folder(Path(path))
    elif Path(path).name in (CONFIG, WEIGHTS):
        raise InputError(f"{path}: is a part of a model; give --char_lm its folder")
    else:
        files.require_file(path, "--char_lm, which takes a folder or a downloaded file of Flair's")
        lm = read_flair_file(path)
    letters = set(lm.alphabet.entries)
    report_coverage(path, training_words, lambda word: letters.issuperset(composed(word)))
    return lm


def save_lm(lm: CharacterLM, folder: Path, **record: Any) -> None:
    """Write the configuration last, so that a folder which has one is complete.

    The folder cannot be replaced as a whole, since it holds the checkpoint and the run's lock.
    """
    with files.atomic_file(folder / WEIGHTS, binary=True) as file:
        file.write(safetensors.numpy.save(lm.weights))
    checksum = files.sha256_of(folder / WEIGHTS)
    header = {"kind": KIND, "format_version": FORMAT_VERSION, "sha256": checksum}
    files.write_json(folder / CONFIG, header | record | lm.description())


def read_config(folder: Path) -> dict[str, Any] | None:
    """Returns None for a folder that holds no language model."""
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
    require_checksum(folder / WEIGHTS, config.get("sha256"))
    try:
        weights = safetensors.numpy.load_file(folder / WEIGHTS)
        alphabet = Alphabet(config["alphabet"])
        return CharacterLM(config["direction"], alphabet, weights, config["delimiter"])
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: damaged ({error}); {DAMAGED_MODEL_CURE}") from error


def read_flair_file(path: StrPath) -> CharacterLM:
    """The decoder is left out, since embeddings do not use it."""
    saved = read_torch_file(path)
    if not isinstance(saved, dict) or not {"dictionary", "is_forward_lm"} <= saved.keys():
        raise InputError(
            f"{path}: is not a language model of Flair's; give one such as best-lm.pt, "
            "or a folder that `ner.py lm` wrote"
        )
    kind = saved.get("recurrent_type", "LSTM")
    if isinstance(kind, str) and kind.upper() != "LSTM":
        raise InputError(
            f"{path}: is a {kind[:20]}, and only an LSTM can be run here; "
            "give another, or train one with `ner.py lm`"
        )
    try:
        entries = [item.decode(errors="backslashreplace") for item in saved["dictionary"].idx2item]
        return CharacterLM(
            "forward" if saved["is_forward_lm"] else "backward",
            Alphabet(entries),
            _flair_weights(saved["state_dict"], saved["nlayers"]),
            saved.get("document_delimiter", "\n"),
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged ({error!s:.100}); fetch or copy it again") from error


def _flair_weights(tensors: dict[str, Any], layers: int) -> dict[str, np.ndarray]:
    def tensor(name: str) -> np.ndarray:
        return tensors[name].astype(np.float32)

    weights = {"embedding": tensor("encoder.weight")}
    for n in range(layers):
        weights[f"lstm.{n}.kernel"] = tensor(f"rnn.weight_ih_l{n}").T
        weights[f"lstm.{n}.recurrent_kernel"] = tensor(f"rnn.weight_hh_l{n}").T
        weights[f"lstm.{n}.bias"] = tensor(f"rnn.bias_ih_l{n}") + tensor(f"rnn.bias_hh_l{n}")
    if "proj.weight" in tensors:
        weights["projection.kernel"] = tensor("proj.weight").T
        weights["projection.bias"] = tensor("proj.bias")
    return {name: np.ascontiguousarray(array) for name, array in weights.items()}
