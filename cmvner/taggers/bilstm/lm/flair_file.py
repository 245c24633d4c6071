"""The language models that Flair saves."""

from typing import Any

import numpy as np

from cmvner.errors import InputError
from cmvner.taggers.bilstm.lm.alphabet import Alphabet
from cmvner.taggers.bilstm.lm.stored import CharacterLM
from cmvner.taggers.torch_file import read_torch_file
from cmvner.util.files import StrPath


def read_flair_file(path: StrPath) -> CharacterLM:
    """All but the decoder, which gives no word its vector."""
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
            _weights(saved["state_dict"], saved["nlayers"]),
            saved.get("document_delimiter", "\n"),
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged ({error!s:.100}); fetch or copy it again") from error


def _weights(tensors: dict[str, Any], layers: int) -> dict[str, np.ndarray]:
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
