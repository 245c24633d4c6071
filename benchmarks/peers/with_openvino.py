"""OpenVINO on its own conversion of the PyTorch model, in sorted batches with dynamic padding."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from timing import BATCH_SIZE, MODEL, PAD_ID, PRECISION, serve

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
openvino = import_module("openvino")  # Only now, since importing it would report to its makers.

converted = Path(MODEL).with_name("openvino.xml")
if not converted.exists():
    import torch
    from transformers import AutoModelForTokenClassification

    ids = torch.tensor([[1] * 8, [1] * 7 + [0]])
    example = {"input_ids": ids, "attention_mask": ids.clone()}
    model = AutoModelForTokenClassification.from_pretrained(MODEL).eval()
    openvino.save_model(openvino.convert_model(model, example_input=example), converted, False)

options = {"INFERENCE_PRECISION_HINT": {"float32": "f32", "bfloat16": "bf16"}[PRECISION]}
request = openvino.Core().compile_model(converted, "CPU", options).create_infer_request()


def predict(token_ids: np.ndarray) -> None:
    lengths = (token_ids != PAD_ID).sum(axis=1)
    for batch in np.split(np.argsort(lengths), range(BATCH_SIZE, len(lengths), BATCH_SIZE)):
        ids = token_ids[batch, : lengths[batch].max()].astype(np.int64)
        request.infer([ids, (ids != PAD_ID).astype(np.int64)])


serve(None, predict)
