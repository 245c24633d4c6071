"""From encoded windows to their labels, whatever computes the logits: TensorFlow or an engine."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cmvner.taggers.bert import batches
from cmvner.taggers.bert.batches import Batch, round_up
from cmvner.taggers.bert.saving import save_model
from cmvner.taggers.bert.sources import ModelSource
from cmvner.training import crf
from cmvner.training.logit_cache import LogitCache
from cmvner.util.files import StrPath
from cmvner.util.progress import Progress, report_progress
from common import Task


class Predictor(ABC):
    show_progress = False
    # A prediction that may be stopped keeps its outputs here.
    logit_cache: LogitCache | None = None

    def __init__(self, source: ModelSource, task: Task) -> None:
        self.task, self.trained_with = task, source.trained_with
        self.config, self.tokenizer, self.pad_id = source.config, source.tokenizer, source.pad_id
        # One batch already uses the whole device; the lock also keeps tracing to one thread.
        self._lock = threading.Lock()

    @abstractmethod
    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        """Every weight, by its name."""

    @abstractmethod
    def _transitions(self) -> np.ndarray:
        """Those of the CRF, [labels, labels]."""

    @abstractmethod
    def _batches(self, windows: list[np.ndarray], width: int) -> Iterator[tuple[list[int], Batch]]:
        """The windows in batches that suit the device, with the numbers of those in each."""

    @abstractmethod
    def _compute(self, batch: Batch) -> ArrayLike:
        """The logits, [rows × width, labels]. A GPU may still be computing them."""

    def save(self, folder: StrPath, trained_with: Mapping[str, Any]) -> None:
        save_model(folder, self.config, self.task, self.tokenizer, self.arrays(), trained_with)

    def predict(
        self, token_ids: np.ndarray, marginals: bool = True
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each window's number, label ids [length] and probabilities [length, labels].

        The order is that of the batches, and the outputs end where the window's padding begins.
        Without `marginals`, a CRF's probabilities are NaN.
        """
        windows = batches.without_padding(token_ids, self.pad_id)
        alike: dict[bytes, list[int]] = {}
        for index, window in enumerate(windows):
            alike.setdefault(window.tobytes(), []).append(index)
        groups = list(alike.values())
        distinct = [windows[group[0]] for group in groups]

        transitions = self._transitions() if self.task.crf else None
        with Progress("predicting", len(distinct), "windows", shown=self.show_progress) as progress:
            for members, logits in self._outputs(distinct, round_up(token_ids.shape[1], 8)):
                for member, decoded in zip(
                    members, _decode(logits, transitions, marginals), strict=True
                ):
                    for index in groups[member]:
                        yield index, *decoded
                    progress.advance()

    def _outputs(
        self, windows: list[np.ndarray], width: int
    ) -> Iterator[tuple[list[int], list[np.ndarray]]]:
        """The numbers of each batch's windows, and their logits.

        A batch is handed over once the next has started, so a GPU works while votes are counted.
        """
        cache = self.logit_cache
        finished: list[tuple[list[int], list[np.ndarray]]] = []
        for members, batch in self._batches(windows, width):
            with self._lock:
                report_progress()
                started, recalled = time.monotonic(), cache.recall(batch) if cache else None
                coming = self._compute(batch) if recalled is None else recalled
            yield from finished
            logits = np.asarray(coming)
            if cache and recalled is None:
                cache.keep(batch, logits, time.monotonic() - started)
            placed = zip(members, batch.starts, strict=True)
            own = [logits[start : start + len(windows[member])] for member, start in placed]
            finished = [(members, own)]
        yield from finished


def _decode(
    windows: list[np.ndarray], transitions: np.ndarray | None, marginals: bool
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The label ids and the probabilities of each window, from its logits."""
    decoded = []
    for logits in windows:
        probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        decoded.append((probabilities.argmax(axis=1), probabilities))
    if transitions is not None:
        chains = [logits[1:] for logits in windows]  # Each begins after [CLS].
        paths = crf.best_paths(chains, transitions)
        chances = crf.all_marginals(chains, transitions) if marginals else [np.nan] * len(chains)
        for (label_ids, probabilities), path, chance in zip(decoded, paths, chances, strict=True):
            label_ids[1:], probabilities[1:] = path, chance
    return decoded
