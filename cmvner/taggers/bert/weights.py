"""Reading tensors from each kind of file. Only arrays are read, and no code is ever run."""

import hashlib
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

from cmvner.errors import InputError
from cmvner.taggers.bert.config import (
    ARCHITECTURES,
    PIECES,
    POSITIONS,
    SEGMENTS,
    TANH_GELU,
    Architecture,
    Renames,
    Shapes,
    is_kernel,
    renamed,
)
from cmvner.taggers.torch_file import dtype_named, read_torch_file
from cmvner.util.files import sha256_of
from cmvner.util.hub import shards_of

TO_TENSORFLOW: Renames = [
    (r"(?<=[Nn]orm)\.weight", ".gamma"),
    (r"(?<=[Nn]orm)\.bias", ".beta"),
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


def keras_bert_name(name: str) -> str:
    name = re.sub(r"encoder\.layer\.(\d+)\.", lambda m: f"Encoder-{int(m[1]) + 1}-", name)
    return renamed(name, TO_KERAS_BERT)


class WeightFile(ABC):
    """A file of tensors, asked for by our names and in our layout."""

    needs_tensorflow = False

    def __init__(self, path: Path, architecture: Architecture = ARCHITECTURES["bert"]) -> None:
        self.path, self._architecture = path, architecture

    def has(self, name: str) -> bool:
        return self._stands_in(name) or self._stored_name(name) in self._stored_shapes

    def shape(self, name: str) -> tuple[int, ...]:
        if self._stands_in(name):
            return 1, *self.shape(PIECES)[1:]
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
        if self._stands_in(name):
            return np.zeros(self.shape(name), np.float32)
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
        except InputError:
            raise
        except Exception as error:  # Each library has its own errors for a damaged file.
            raise InputError(
                f"{self.path}: damaged or incomplete ({error}); fetch or copy it again"
            ) from error

    def _stands_in(self, name: str) -> bool:
        return name == SEGMENTS and not self._architecture.has_segments

    def _transposed(self, name: str) -> bool:
        return False

    @abstractmethod
    def _stored_name(self, name: str) -> str: ...

    @abstractmethod
    def _list(self) -> Shapes: ...

    @abstractmethod
    def _read(self, stored: str) -> np.ndarray: ...


class PyTorchLayout(WeightFile):
    """Tensors as the PyTorch models of transformers name them and lay them out."""

    def _stored_name(self, name: str) -> str:
        if not name.startswith(("classifier.", "crf.")):
            name = self._prefix + renamed(name, self._architecture.tensor_names)
        older = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        return older if older in self._stored_shapes else name

    @cached_property
    def _prefix(self) -> str:
        roots = {name.partition(".")[0] for name in self._stored_shapes}
        return next((f"{a.root}." for a in ARCHITECTURES.values() if a.root in roots), "")

    def _transposed(self, name: str) -> bool:
        return is_kernel(name)


class Safetensors(PyTorchLayout):
    """model.safetensors."""

    def _list(self) -> Shapes:
        with safe_open(self.path, "numpy") as file:
            return {name: tuple(file.get_slice(name).get_shape()) for name in list(file.keys())}

    def _read(self, stored: str) -> np.ndarray:
        with safe_open(self.path, "numpy") as file:
            if file.get_slice(stored).get_dtype() == "BF16":
                dtype_named("bfloat16")  # safetensors asks NumPy for it by that name.
            return file.get_tensor(stored)


class ShardedSafetensors(PyTorchLayout):
    """model.safetensors.index.json, and the files beside it that it names."""

    def digest(self) -> str:
        return hashlib.sha256("".join(s.digest() for s in self._shards).encode()).hexdigest()

    @cached_property
    def _shards(self) -> list[Safetensors]:
        for file in (files := shards_of(self.path)):
            if not file.is_file():
                raise InputError(f"{file}: this shard is missing; fetch or copy the model again")
        return list(map(Safetensors, files))

    def _list(self) -> Shapes:
        return {name: shape for s in self._shards for name, shape in s._stored_shapes.items()}

    def _read(self, stored: str) -> np.ndarray:
        return next(s for s in self._shards[::-1] if stored in s._stored_shapes)._read(stored)


class PyTorchModel(PyTorchLayout):
    """pytorch_model.bin."""

    @cached_property
    def _tensors(self) -> dict[str, np.ndarray]:
        saved = read_torch_file(self.path)
        if not isinstance(saved, dict):
            raise InputError(f"{self.path}: holds no named tensors; save the model's state_dict()")
        return {
            name: tensor
            for name, tensor in saved.items()
            if isinstance(name, str) and isinstance(tensor, np.ndarray)
        }

    def _list(self) -> Shapes:
        return {name: tensor.shape for name, tensor in self._tensors.items()}

    def _read(self, stored: str) -> np.ndarray:
        return self._tensors[stored].astype(np.float32)


class GoogleCheckpoint(WeightFile):
    """bert_model.ckpt, where `path` is the prefix of the index and data files."""

    needs_tensorflow = True

    def digest(self) -> str:
        return sha256_of(f"{self.path}.index")  # It holds a checksum of every tensor.

    def _stored_name(self, name: str) -> str:
        return renamed(name, TO_GOOGLE)

    def _list(self) -> Shapes:
        from cmvner.training.stack import tf

        return {name: tuple(shape) for name, shape in tf.train.list_variables(str(self.path))}

    def _read(self, stored: str) -> np.ndarray:
        from cmvner.training.stack import tf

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
        name = renamed(name, [*self._architecture.tensor_names, *TO_TF_MODEL])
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
        vocab_size, hidden_size = self.shape(PIECES)
        return {
            "vocab_size": vocab_size,
            "hidden_size": hidden_size,
            "num_hidden_layers": len(heads),
            "num_attention_heads": head_count,
            "intermediate_size": self.shape("encoder.layer.0.intermediate.dense.bias")[0],
            "max_position_embeddings": self.shape(POSITIONS)[0],
            "type_vocab_size": self.shape(SEGMENTS)[0],
            "hidden_act": activation,
            "layer_norm_eps": epsilon,
        }

    def _stored_name(self, name: str) -> str:
        return self._ending_in(keras_bert_name(name))
