"""The network of `network.py` as an ONNX graph, for `export` and for the inference engine.

It is written from the weights alone, so it needs neither TensorFlow nor a converter.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from cmvner import __version__
from cmvner.taggers.bert.config import MASKED
from cmvner.taggers.bert.sources import ModelSource
from common import Task

OPSET, IR_VERSION = 20, 9  # the first with Gelu
# A protocol buffer ends at 2 GiB. Above this, the weights go into a file beside the graph.
MOST_INLINE_BYTES = 2_000_000_000


class OnnxGraph:
    """Its methods add nodes, and pass tensors by their names."""

    def __init__(self, source: ModelSource, task: Task) -> None:
        source.check()
        self._source, self._task, self._config = source, task, source.config
        self._model = helper.make_model(
            helper.make_graph([], "token classifier", [], []),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="cmv-ner",
            producer_version=__version__,
        )
        self._graph, self._bytes = self._model.graph, 0
        for name, array in source.tensors(task, seed=0):
            self._constant(array, name)

    def save_for_padded_windows(self, path: Path) -> None:
        """With the inputs that other tools give: `input_ids` and `attention_mask`."""
        token_ids, mask = self._inputs(["input_ids", "attention_mask"], TensorProto.INT64)
        visible = self._node("Cast", mask, to=TensorProto.BOOL)
        self._save(path, token_ids, self._columns(token_ids), self._with_axes(visible, 1, 2))

    def save_for_shared_rows(self, path: Path) -> None:
        """With the inputs of a `Batch`."""
        names = ["token_ids", "positions", "owners"]
        token_ids, positions, owners = self._inputs(names, TensorProto.INT32)
        same = self._node("Equal", self._with_axes(owners, 1, 3), self._with_axes(owners, 1, 2))
        padding = self._node("Equal", token_ids, self._constant(np.int32(self._source.pad_id)))
        visible = self._node("And", same, self._with_axes(self._node("Not", padding), 1, 2))
        self._save(path, token_ids, self._node("Cast", positions, to=TensorProto.INT64), visible)

    def _save(self, path: Path, token_ids: str, positions: str, visible: str) -> None:
        biases = (self._constant(np.float32(value)) for value in (0, MASKED))
        bias = self._node("Where", visible, *biases)
        hidden = self._embeddings(token_ids, positions)  # [rows, width, hidden]
        for index in range(self._config.num_hidden_layers):
            hidden = self._block(f"encoder.layer.{index}", hidden, bias)
        labels = len(self._task.labels)
        self._output("logits", self._dense("classifier", hidden), ["batch", "length", labels])
        if self._task.crf:
            self._output("transitions", "crf.transitions", [labels, labels])
        beside = self._bytes > MOST_INLINE_BYTES
        onnx.save(self._model, path, save_as_external_data=beside, location=f"{path.name}.data")

    def _embeddings(self, token_ids: str, positions: str) -> str:
        if (uncounted := self._config.uncounted_id(self._source.pad_id)) is not None:
            positions = self._passing_over(uncounted, token_ids, positions)
        positions = self._node("Add", positions, self._constant(self._config.first_position))
        pieces, segment, places = (
            self._node("Gather", f"embeddings.{table}_embeddings.weight", ids)
            for table, ids in [
                ("word", token_ids),
                ("token_type", self._constant(0)),
                ("position", positions),
            ]
        )
        normed = self._add_and_norm("embeddings", self._node("Add", pieces, segment), places)
        projects = self._config.projects_embeddings
        return self._dense("embeddings_project", normed) if projects else normed

    def _passing_over(self, uncounted: int, token_ids: str, positions: str) -> str:
        """Positions that are -1 at that piece, and do not count it, [rows, width]."""
        token_ids = self._node("Cast", token_ids, to=TensorProto.INT64)
        skipped = self._node("Equal", token_ids, self._constant(uncounted))
        ones = self._node("Cast", skipped, to=TensorProto.INT64)
        in_row = self._node("CumSum", ones, self._constant(1), exclusive=1)
        starts = self._node("Sub", self._columns(token_ids), positions)
        starts = self._node("Expand", starts, self._node("Shape", token_ids))
        in_window = self._node("Sub", in_row, self._node("GatherElements", in_row, starts, axis=1))
        return self._node(
            "Where", skipped, self._constant(-1), self._node("Sub", positions, in_window)
        )

    def _columns(self, token_ids: str) -> str:
        width = self._node("Gather", self._node("Shape", token_ids), self._constant(1))
        return self._node("Range", self._constant(0), width, self._constant(1))

    def _block(self, name: str, hidden: str, bias: str) -> str:
        context = self._attention(f"{name}.attention.self", hidden, bias)
        update = self._dense(f"{name}.attention.output.dense", context)
        hidden = self._add_and_norm(f"{name}.attention.output", hidden, update)
        inner = self._activate(self._dense(f"{name}.intermediate.dense", hidden))
        update = self._dense(f"{name}.output.dense", inner)
        return self._add_and_norm(f"{name}.output", hidden, update)

    def _attention(self, name: str, hidden: str, bias: str) -> str:
        width, heads = self._config.hidden_size, self._config.num_attention_heads

        def by_head(projection: str, order: list[int]) -> str:
            shape = self._constant([0, 0, heads, width // heads])  # A 0 keeps its axis's size.
            split = self._node("Reshape", self._dense(f"{name}.{projection}", hidden), shape)
            return self._node("Transpose", split, perm=order)

        scores = self._node("MatMul", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))
        scores = self._node("Mul", scores, self._constant(np.float32((width // heads) ** -0.5)))
        weights = self._node("Softmax", self._node("Add", scores, bias), axis=-1)
        context = self._node("MatMul", weights, by_head("value", [0, 2, 1, 3]))
        joined = self._node("Transpose", context, perm=[0, 2, 1, 3])
        return self._node("Reshape", joined, self._constant([0, 0, width]))

    def _activate(self, inner: str) -> str:
        name = self._config.hidden_act
        if name == "relu":
            return self._node("Relu", inner)
        return self._node("Gelu", inner, approximate="none" if name == "gelu" else "tanh")

    def _dense(self, name: str, inputs: str) -> str:
        return self._node("Add", self._node("MatMul", inputs, f"{name}.weight"), f"{name}.bias")

    def _add_and_norm(self, name: str, residual: str, update: str) -> str:
        summed = self._node("Add", residual, update)
        weights = f"{name}.LayerNorm.weight", f"{name}.LayerNorm.bias"
        epsilon = float(self._config.layer_norm_eps)
        return self._node("LayerNormalization", summed, *weights, epsilon=epsilon)

    def _with_axes(self, tensor: str, *axes: int) -> str:
        return self._node("Unsqueeze", tensor, self._constant(axes))

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def _constant(self, value: Any, name: str = "") -> str:
        name, array = name or f"constant_{len(self._graph.initializer)}", np.asarray(value)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        self._bytes += array.nbytes
        return name

    def _inputs(self, names: list[str], kind: int) -> list[str]:
        shape = ["batch", "length"]
        self._graph.input.extend(helper.make_tensor_value_info(n, kind, shape) for n in names)
        return names

    def _output(self, name: str, tensor: str, shape: Sequence[int | str]) -> None:
        self._graph.node.append(helper.make_node("Identity", [tensor], [name], name))
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
