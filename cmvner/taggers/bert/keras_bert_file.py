"""Writing model.hdf5 as tf.keras 2 saves a keras-bert network, without either of them.

The file has the graph of layers as JSON, and a group of arrays for each layer. Keras matches
those to the layers by their order alone.
"""

import io
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cmvner.taggers.bert.config import EncoderConfig
from cmvner.taggers.bert.weights import keras_bert_name
from common import Task

DROPOUT = 0.1  # keras-bert's, for whoever trains the file further
INPUTS = ("Input-Token", "Input-Segment")


class LayerGraph:
    """Layers in the order of their use, with our names for the tensors that each holds."""

    def __init__(self) -> None:
        self.layers: list[dict[str, Any]] = []
        self.tensors: dict[str, list[str]] = {}

    def add(self, kind: str, name: str, *inputs: str, **config: Any) -> str:
        nodes = [[[source, 0, 0, {}] for source in inputs]] if inputs else []
        config = {"name": name, "dtype": "float32", **config}
        self.layers.append(
            {"class_name": kind, "name": name, "config": config, "inbound_nodes": nodes}
        )
        return name

    def hold(self, *owners: str) -> None:
        """Give the last layer the weight and bias of each owner. A table has no bias."""
        self.tensors[self.layers[-1]["name"]] = [
            f"{owner}.{part}"
            for owner in owners
            for part in (("weight",) if owner.endswith("_embeddings") else ("weight", "bias"))
        ]


def write_hdf5(
    path: Path, config: EncoderConfig, task: Task, arrays: Mapping[str, np.ndarray]
) -> None:
    graph = LayerGraph()
    hidden = _embeddings(graph, config, task.max_seq_length)
    for index in range(config.num_hidden_layers):
        hidden = _block(graph, config, index, hidden)
    head = graph.add("Dense", "dense", hidden, units=len(task.labels), activation="softmax")
    graph.hold("classifier")
    model = {
        "name": "model",
        "layers": graph.layers,
        "input_layers": [[name, 0, 0] for name in INPUTS],
        "output_layers": [[head, 0, 0]],
    }

    # The Keras of that time decodes every attribute, so they must be bytes.
    writer = {"backend": b"tensorflow", "keras_version": b"2.3.0-tf"}
    # HDF5 cannot close a file on a full disk, and may then crash the process, so it gets memory.
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.attrs.update(writer)
        file.attrs["model_config"] = json.dumps({"class_name": "Model", "config": model}).encode()
        groups = file.create_group("model_weights")
        groups.attrs.update(writer, layer_names=np.array(list(graph.tensors), "S"))
        for layer, tensors in graph.tensors.items():
            names = [f"{layer}/{keras_bert_name(name).rpartition('/')[2]}:0" for name in tensors]
            group = groups.create_group(layer)
            group.attrs["weight_names"] = np.array(names, "S")
            for stored, name in zip(names, tensors, strict=True):
                group[stored] = arrays[name]
    path.write_bytes(content.getbuffer())


def _embeddings(graph: LayerGraph, config: EncoderConfig, length: int) -> str:
    def table(kind: str, name: str, ours: str, rows: int, source: str, **more: Any) -> str:
        graph.add(kind, name, source, input_dim=rows, output_dim=config.hidden_size, **more)
        graph.hold(f"embeddings.{ours}_embeddings")
        return name

    ids, zeros = (graph.add("InputLayer", n, batch_input_shape=[None, length]) for n in INPUTS)
    pieces = table(
        "TokenEmbedding", "Embedding-Token", "word", config.vocab_size, ids, mask_zero=True
    )
    segments = table("Embedding", "Embedding-Segment", "token_type", config.type_vocab_size, zeros)
    both = graph.add("Add", "Embedding-Token-Segment", pieces, segments)
    summed = table("PositionEmbedding", "Embedding-Position", "position", length, both, mode="add")
    dropped = graph.add("Dropout", "Embedding-Dropout", summed, rate=DROPOUT)
    norm = graph.add("LayerNormalization", "Embedding-Norm", dropped, epsilon=config.layer_norm_eps)
    graph.hold("embeddings.LayerNorm")
    return norm


def _block(graph: LayerGraph, config: EncoderConfig, index: int, hidden: str) -> str:
    ours = f"encoder.layer.{index}"

    def add_and_norm(name: str, residual: str, update: str, owner: str) -> str:
        dropped = graph.add("Dropout", f"{name}-Dropout", update, rate=DROPOUT)
        summed = graph.add("Add", f"{name}-Add", residual, dropped)
        graph.add("LayerNormalization", f"{name}-Norm", summed, epsilon=config.layer_norm_eps)
        graph.hold(f"{ours}.{owner}.LayerNorm")
        return f"{name}-Norm"

    name = f"Encoder-{index + 1}-MultiHeadSelfAttention"
    graph.add(
        "MultiHeadAttention", name, hidden, head_num=config.num_attention_heads, activation="linear"
    )
    parts = ("self.query", "self.key", "self.value", "output.dense")
    graph.hold(*(f"{ours}.attention.{part}" for part in parts))
    hidden = add_and_norm(name, hidden, name, "attention.output")

    name, inner = f"Encoder-{index + 1}-FeedForward", config.intermediate_size
    expand, contract = f"{ours}.intermediate.dense", f"{ours}.output.dense"
    if config.hidden_act == "gelu":
        expanded = graph.add("Dense", f"{name}-Expand", hidden, units=inner)
        graph.hold(expand)
        graph.add("Dense", name, _exact_gelu(graph, expanded), units=config.hidden_size)
        graph.hold(contract)
    else:
        activation = "relu" if config.hidden_act == "relu" else "gelu"
        graph.add("FeedForward", name, hidden, units=inner, activation=activation)
        graph.hold(expand, contract)
    return add_and_norm(name, hidden, name, "output")


def _exact_gelu(graph: LayerGraph, inner: str) -> str:
    """x · erfc(−x / √2) / 2. keras-bert has only the tanh form, which changes a few labels."""

    def operation(op: str, step: str, source: str, factor: float | None = None) -> str:
        name, constants = f"{inner}-{step}", {} if factor is None else {"1": factor}
        node = {
            "name": name,
            "op": op,
            "input": [source, *(f"{name}/factor" for _ in constants)],
            "attr": {"T": {"type": "DT_FLOAT"}},
        }
        return graph.add("TensorFlowOpLayer", name, source, node_def=node, constants=constants)

    scaled = operation("Mul", "Scale", inner, -math.sqrt(0.5))
    gate = operation("Mul", "Halve", operation("Erfc", "Erfc", scaled), 0.5)
    return graph.add("Multiply", f"{inner}-Gelu", inner, gate)
