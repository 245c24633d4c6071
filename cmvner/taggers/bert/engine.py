"""Prediction in OpenVINO, which starts sooner than TensorFlow and is faster on a CPU."""

import functools
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cmvner import __version__
from cmvner.errors import InputError, import_extra
from cmvner.taggers.bert.batches import CPU_BATCH_PIECES, Batch, prediction_batches
from cmvner.taggers.bert.predictor import Predictor
from cmvner.taggers.bert.sources import ModelSource
from cmvner.training.hardware import warn_if_emulated
from cmvner.util.console import notice
from cmvner.util.files import atomic_folder, remove_abandoned_drafts, require_writable_folder
from cmvner.util.locks import Claim, lock_file
from common import Task

ELEMENT_TYPES = {"float32": "f32", "bfloat16": "bf16"}
PRIVATE = 0o700


class OpenVinoClassifier(Predictor):
    def __init__(self, source: ModelSource, task: Task, precision: str) -> None:
        super().__init__(source, task)
        if precision not in ELEMENT_TYPES:  # On most CPUs it would silently take another.
            nearest = "float32" if precision == "tf32" else "bfloat16"
            raise InputError(f"--engine openvino has no {precision}; give --precision {nearest}")
        self._source, openvino = source, import_openvino()
        warn_if_emulated(precision)
        folder = _cache_folder(source, task, openvino.__version__)
        _tidy_cache()
        if not folder.is_dir():
            _convert(source, task, folder, openvino)
        # Pinned threads would put two processes on the same cores, and leave the others idle.
        options = {"INFERENCE_PRECISION_HINT": ELEMENT_TYPES[precision], "ENABLE_CPU_PINNING": "NO"}
        try:
            compiled = _core().compile_model(folder / "model.xml", "CPU", options)
        except RuntimeError as error:
            raise InputError(
                f"{folder}: OpenVINO cannot run it ({str(error).strip().splitlines()[-1]}); "
                "remove that folder, and the model is converted again"
            ) from error
        self._request = compiled.create_infer_request()
        self._head = source.head_tensors(task, seed=0)

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        return self._source.tensors(self.task, seed=0)

    def _transitions(self) -> np.ndarray:
        return self._head["crf.transitions"]

    def _batches(self, windows: list[np.ndarray], width: int) -> Iterator[tuple[list[int], Batch]]:
        return prediction_batches(windows, width, CPU_BATCH_PIECES, 1, self.pad_id)

    def _compute(self, batch: Batch) -> np.ndarray:
        return self._request.infer(list(batch[:3]))["logits"].reshape(-1, len(self.task.labels))


def import_openvino() -> Any:
    """Importing it reports to Google Analytics, unless its telemetry package fails to import."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return import_extra("openvino", "engine")


@functools.cache
def _core() -> Any:
    """One for the whole process. Each gives signal handlers a stack of its own, and when several
    end in another order than they began, a freed one stays in use: the next Ctrl-C would crash.
    """
    return import_openvino().Core()


def _cache_folder(source: ModelSource, task: Task, engine_version: str) -> Path:
    network = source.weights.digest(), source.config, source.head_labels, source.pad_id, task.crf
    key = hashlib.sha256(repr((network, __version__, engine_version)).encode()).hexdigest()
    return cache_location() / key[:32]


def _convert(source: ModelSource, task: Task, folder: Path, openvino: Any) -> None:
    _create_cache()
    notice(f"{source.name}: converting it for OpenVINO, once, into {folder}")
    onnx_graph = import_extra("cmvner.taggers.bert.onnx_graph", "engine")
    with atomic_folder(folder) as draft:
        onnx_graph.OnnxGraph(source, task).save_for_shared_rows(draft / "model.onnx")
        try:
            model = _core().read_model(draft / "model.onnx")
            openvino.save_model(model, draft / "model.xml", compress_to_fp16=False)
        except RuntimeError as error:  # A full disk is only an "iostream error" there.
            reason = str(error).strip().splitlines()[-1]
            raise OSError(f"{reason}; the disk may be full") from error
        for file in draft.glob("model.onnx*"):
            file.unlink()


def cache_location() -> Path:
    """The folder of converted models. It is private, since each entry holds a model's weights."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cmv-ner")


def _create_cache() -> None:
    """Make sure that a model can be written there, and that nobody else can then read it."""
    cache = cache_location()
    require_writable_folder(cache, "XDG_CACHE_HOME")
    try:
        cache.mkdir(PRIVATE, parents=True, exist_ok=True)
        cache.chmod(PRIVATE)
    except OSError as error:
        raise InputError(
            f"{cache}: cannot be made private ({error.strerror}); choose another XDG_CACHE_HOME"
        ) from error


def _tidy_cache() -> None:
    """Close an existing cache to others, and remove what stopped conversions left in it."""
    cache = cache_location()
    with suppress(OSError):  # There may be none yet, and a read-only one still serves its models.
        cache.chmod(PRIVATE)
        for draft in cache.glob(".*.partial"):
            with lock_file(draft.with_name(f"{draft.name}.lock")) as claim:
                if claim is Claim.OURS:  # Its writer has ended.
                    shutil.rmtree(draft, ignore_errors=True)
        # Where no lock speaks for a draft, only its age tells that it was abandoned.
        remove_abandoned_drafts(cache / "*")
        # Of two conversions of one model at once, the later moves the earlier's result there.
        for replaced in cache.glob(".*.previous"):
            shutil.rmtree(replaced, ignore_errors=True)
