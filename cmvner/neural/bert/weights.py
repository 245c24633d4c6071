"""Reading tensors from four kinds of file. Only arrays are read, and no code is ever run."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
from safetensors import safe_open

from cmvner.base.files import sha256_of
from cmvner.errors import InputError
from cmvner.neural.bert.config import TANH_GELU, Shapes, is_kernel

# From our names, which are those of transformers, to each file's. Rules apply in order.
Renames = list[tuple[str, str]]
TO_TENSORFLOW: Renames = [
    (r"LayerNorm\.weight", "LayerNorm.gamma"),
    (r"LayerNorm\.bias", "LayerNorm.beta"),
    (r"(?<!embeddings)\.weight", ".kernel"),
    (r"\.", "/"),
]
TO_GOOGLE: Renames = [*TO_TENSORFLOW, (r"/weight", ""), (r"layer/", "layer_"), (r"^", "bert/")]
TO_TF_MODEL: Renames = [*TO_TENSORFLOW, (r"layer/", "layer_._")]
TO_KERAS_BERT: Renames = [
    (r"embeddings\.word_embeddings\.weight", "Embedding-Token/embeddings"),
    (r"embeddings\.token_type_embeddings\.weight", "Embedding-Segment/embeddings"),
    (r"embeddings\.position_embeddings\.weight", "Embedding-Position/embeddings"),
    (r"embeddings\.LayerNorm", "Embedding-Norm"),
    (r"attention\.self\.(.)\w+", r"MultiHeadSelfAttention_\1"),
    (r"attention\.output\.dense", "MultiHeadSelfAttention_o"),
    (r"attention\.output\.LayerNorm", "MultiHeadSelfAttention-Norm"),
    (r"intermediate\.dense", "FeedForward_1"),
    (r"output\.dense", "FeedForward_2"),
    (r"output\.LayerNorm", "FeedForward-Norm"),
    (r"Norm\.weight", "Norm/gamma"),
    (r"Norm\.bias", "Norm/beta"),
    (r"_(.)\.weight", r"_W\1"),
    (r"_(.)\.bias", r"_b\1"),
    (r"classifier\.weight", "kernel"),
    (r"classifier\.bias", "bias"),
]


def _renamed(name: str, renames: Renames) -> str:
    for pattern, replacement in renames:
        name = re.sub(pattern, replacement, name)
    return name


def keras_bert_name(name: str) -> str:
    name = re.sub(r"encoder\.layer\.(\d+)\.", lambda m: f"Encoder-{int(m[1]) + 1}-", name)
    return _renamed(name, TO_KERAS_BERT)


class WeightFile(ABC):
    """A file of tensors, asked for by our names and in our layout."""

    needs_tensorflow = False

    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, name: str) -> bool:
        return self._stored_name(name) in self._stored_shapes

    def shape(self, name: str) -> tuple[int, ...]:
        stored = self._stored_name(name)
        if stored not in self._stored_shapes:
            raise InputError(
                f"{self.path}: the tensor {stored} is missing; "
                "check that the weights and the configuration are of the same model"
            )
        return self._stored_shapes[stored][:: -1 if self._transposed(name) else 1]

    def check(self, expected: Shapes) -> None:
        for name, shape in expected.items():
            if self.shape(name) != shape:
                order = -1 if self._transposed(name) else 1
                raise InputError(
                    f"{self.path}: the tensor {self._stored_name(name)} has the shape "
                    f"{self.shape(name)[::order]}, where the configuration and labels call for "
                    f"{shape[::order]}; check that they are of the same model"
                )

    def read(self, name: str) -> np.ndarray:
        with self._readable():
            array = np.asarray(self._read(self._stored_name(name)), np.float32)
        return array.T if self._transposed(name) else array

    def digest(self) -> str:
        return sha256_of(self.path)

    @cached_property
    def _stored_shapes(self) -> Shapes:
        with self._readable():
            return self._list()

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each library has its own errors for a damaged file.
            raise InputError(
                f"{self.path}: damaged or incomplete ({error}); fetch or copy it again"
            ) from error

    def _transposed(self, name: str) -> bool:
        return False

    @abstractmethod
    def _stored_name(self, name: str) -> str: ...

    @abstractmethod
    def _list(self) -> Shapes: ...

    @abstractmethod
    def _read(self, stored: str) -> np.ndarray: ...


class Safetensors(WeightFile):
    """model.safetensors, as PyTorch lays it out."""

    def _stored_name(self, name: str) -> str:
        if name.startswith(("embeddings.", "encoder.")):
            name = self._prefix + name
        older = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        return older if older in self._stored_shapes else name

    @cached_property
    def _prefix(self) -> str:
        roots = {name.partition(".")[0] for name in self._stored_shapes}
        return next((f"{root}." for root in ("bert", "roberta") if root in roots), "")

    def _transposed(self, name: str) -> bool:
        return is_kernel(name)

    def _list(self) -> Shapes:
        with safe_open(self.path, "numpy") as file:
            return {name: tuple(file.get_slice(name).get_shape()) for name in list(file.keys())}

    def _read(self, stored: str) -> np.ndarray:
        with safe_open(self.path, "numpy") as file:
            return file.get_tensor(stored)


class GoogleCheckpoint(WeightFile):
    """bert_model.ckpt, where `path` is the prefix of the index and data files."""

    needs_tensorflow = True

    def digest(self) -> str:
        return sha256_of(f"{self.path}.index")  # It holds a checksum of every tensor.

    def _stored_name(self, name: str) -> str:
        return _renamed(name, TO_GOOGLE)

    def _list(self) -> Shapes:
        from cmvner.neural.stack import tf

        return {name: tuple(shape) for name, shape in tf.train.list_variables(str(self.path))}

    def _read(self, stored: str) -> np.ndarray:
        from cmvner.neural.stack import tf

        return tf.train.load_variable(str(self.path), stored)


class Hdf5File(WeightFile):
    """Keras nests each array under scopes that vary, so names are matched by their ends."""

    def _list(self) -> Shapes:
        shapes = {}

        def note(path: str, item: h5py.HLObject) -> None:
            if isinstance(item, h5py.Dataset) and not path.startswith("optimizer_weights/"):
                shapes[path] = item.shape

        with h5py.File(self.path, locking=False) as file:
            file.visititems(note)
        return shapes

    def _read(self, stored: str) -> np.ndarray:
        with h5py.File(self.path, locking=False) as file:
            return file[stored][()]

    def _ending_in(self, *names: str) -> str:
        ends = tuple(f"/{name}:0" for name in names)
        return next((path for path in self._stored_shapes if path.endswith(ends)), names[0])


class TfModel(Hdf5File):
    """tf_model.h5, as the TensorFlow models of transformers 4 wrote it."""

    def _stored_name(self, name: str) -> str:
        name = _renamed(name, TO_TF_MODEL)
        return self._ending_in(name, name.replace("/weight", "/embeddings"))


class KerasBertModel(Hdf5File):
    """model.hdf5, as the original, keras-bert-ner and our export write it."""

    def describe(self) -> dict[str, object]:
        """The encoder's configuration, which this kind of folder has nowhere else."""
        with self._readable(), h5py.File(self.path, locking=False) as file:
            layers = json.loads(file.attrs["model_config"])["config"]["layers"]
            heads = [
                layer["config"]["head_num"] for layer in layers if "head_num" in layer["config"]
            ]
            head_count = heads[0]
            kinds = {layer["class_name"]: layer["config"] for layer in layers}
            epsilon = kinds["LayerNormalization"]["epsilon"]
            activation = "gelu"  # An export spells the erf form out, in place of this layer.
            if "FeedForward" in kinds:
                activation = "relu" if kinds["FeedForward"]["activation"] == "relu" else TANH_GELU
        vocab_size, hidden_size = self.shape("embeddings.word_embeddings.weight")
        return {
            "vocab_size": vocab_size,
            "hidden_size": hidden_size,
            "num_hidden_layers": len(heads),
            "num_attention_heads": head_count,
            "intermediate_size": self.shape("encoder.layer.0.intermediate.dense.bias")[0],
            "max_position_embeddings": self.shape("embeddings.position_embeddings.weight")[0],
            "type_vocab_size": self.shape("embeddings.token_type_embeddings.weight")[0],
            "hidden_act": activation,
            "layer_norm_eps": epsilon,
        }

    def _stored_name(self, name: str) -> str:
        return self._ending_in(keras_bert_name(name))
