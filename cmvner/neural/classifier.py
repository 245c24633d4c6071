"""A network with its weights, on its devices, ready to label the pieces of windows."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cmvner.console import warn
from cmvner.errors import CommandError
from cmvner.neural import crf
from cmvner.neural.batches import Batch, prediction_batches, round_up, without_padding
from cmvner.neural.config import Task
from cmvner.neural.devices import Devices, one_device
from cmvner.neural.journal import Journal
from cmvner.neural.kernels import Kernels
from cmvner.neural.network import Network
from cmvner.neural.sources import ModelSource
from cmvner.neural.stack import cause_of, tf, tf_variable
from cmvner.progress import Progress

# Pieces in one prediction batch: enough for matrix products to run at full speed.
CPU_BATCH_PIECES, GPU_BATCH_PIECES = 2048, 8192
# Below this many weights in the blocks, XLA takes longer to compile than it saves on a CPU.
XLA_WORTHWHILE_WEIGHTS = 5_000_000

ROWS_SIGNATURE = (tf.TensorSpec([None, None], tf.int32),) * 3


class Classifier:
    def __init__(
        self,
        source: ModelSource,
        task: Task,
        devices: Devices | None = None,
        *,
        seed: int = 0,
        dropout: float = 0.1,
        mixed_precision: bool = False,
        xla: bool | None = None,
    ) -> None:
        """Load `source`. If it has no head for the task's labels, `seed` draws a new one."""
        source.check()
        self.config, self.tokenizer, self.task = source.config, source.tokenizer, task
        self.devices, self.mixed_precision = devices or one_device(), mixed_precision
        self.trained_with = source.trained_with
        self.pad_id = self.tokenizer.vocab[self.tokenizer.pad_token]
        block_weights = 12 * self.config.hidden_size**2 * self.config.num_hidden_layers
        worthwhile = self.devices.on_gpu or block_weights > XLA_WORTHWHILE_WEIGHTS
        self.xla = worthwhile if xla is None else xla
        self._xla_is_required = bool(xla)
        self.show_progress = False
        self.journal: Journal | None = None

        self._kernels = kernels = Kernels(self.config, dropout, self.xla, self.devices.on_gpu)
        with self.devices.strategy.scope():
            self.network = Network(self.config, task, self.pad_id, kernels, mixed_precision)
        self.weights = dict(self.network.named_weights())
        for name, array in source.tensors(task, seed):
            tf_variable(self.weights[name]).assign(_as_tensor(array))

        self._logits = self.on_shares(lambda rows: self.network(rows), ROWS_SIGNATURE)
        # One batch already uses the whole device; the lock also keeps tracing to one thread.
        self._turn = threading.Lock()

    def on_shares(self, function: Callable[..., Any], *signatures: Any) -> Callable[..., Any]:
        """As `Devices.on_shares`, but traced anew without XLA if that was our idea and fails.

        `function` must change no state and wait for no other worker, since it may run twice.
        """
        traces = {xla: self.devices.on_shares(function, *signatures) for xla in (False, True)}

        def call(*arguments: Any) -> Any:
            try:
                return traces[self.xla](*arguments)
            except tf.errors.ResourceExhaustedError:
                raise
            except tf.errors.OpError as error:
                if not self.xla:
                    raise
                failure = f"XLA failed ({cause_of(error)})"
                if self._xla_is_required:
                    raise CommandError(f"{failure}; drop --xla, or run `ner.py doctor`") from error
            warn(f"{failure}; going on without it, more slowly; `ner.py doctor` gives the cure")
            self.xla = False
            self._kernels.define(xla=False)
            return call(*arguments)

        return call

    @property
    def few_shapes(self) -> bool:
        """XLA compiles each shape anew, which on a GPU takes as long as dozens of steps."""
        return self.xla and self.devices.on_gpu

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        return ((name, weight.numpy()) for name, weight in self.weights.items())

    def predict(self, token_ids: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each window's number, label ids [length] and probabilities [length, labels].

        The order is that of the batches, and the outputs end where the window's padding begins.
        """
        windows = without_padding(token_ids, self.pad_id)
        alike: dict[bytes, list[int]] = {}
        for index, window in enumerate(windows):
            alike.setdefault(window.tobytes(), []).append(index)
        groups = list(alike.values())
        distinct = [windows[group[0]] for group in groups]

        transitions = self.weights["crf.transitions"].numpy() if self.task.crf else None
        with Progress("predicting", len(distinct), "windows", shown=self.show_progress) as progress:
            for number, logits in self._all_logits(distinct, round_up(token_ids.shape[1], 8)):
                label_ids, probabilities = _decode(logits, transitions)
                for index in groups[number]:
                    yield index, label_ids, probabilities
                progress.advance()

    def _all_logits(
        self, windows: list[np.ndarray], width: int
    ) -> Iterator[tuple[int, np.ndarray]]:
        replicas = self.devices.replicas
        pieces = GPU_BATCH_PIECES if self.devices.on_gpu else CPU_BATCH_PIECES
        batches = prediction_batches(windows, width, pieces, replicas, self.pad_id, self.few_shapes)
        for members, batch in batches:
            with self._turn:
                journal = self.journal
                logits = journal.logits(batch, self._compute) if journal else self._compute(batch)
            for member, start in zip(members, batch.starts, strict=True):
                yield member, logits[start : start + len(windows[member])]

    def _compute(self, batch: Batch) -> np.ndarray:
        parts = (np.split(array, self.devices.replicas) for array in batch[:3])
        logits = self._logits(list(zip(*parts, strict=True)))
        return self.devices.strategy.gather(logits, axis=0).numpy()


def _as_tensor(array: np.ndarray) -> tf.Tensor:
    # Files hold dense layers transposed, and NumPy is slow at turning them back.
    return tf.constant(array) if array.flags.c_contiguous else tf.transpose(array.T)


def _decode(logits: np.ndarray, transitions: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    label_ids = probabilities.argmax(axis=1)
    if transitions is not None:  # The chain begins after [CLS].
        label_ids[1:] = crf.viterbi(logits[1:], transitions)
        probabilities[1:] = crf.marginals(logits[1:], transitions)
    return label_ids, probabilities
