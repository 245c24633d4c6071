"""What the training loop asks of a network, whatever its layers are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from cmvner.errors import CommandError
from cmvner.training.devices import Devices
from cmvner.training.logit_cache import LogitCache
from cmvner.training.stack import cause_of, tf
from cmvner.util.console import warn


class Model(ABC):
    weights: dict[str, Any]  # by their names in a checkpoint
    devices: Devices
    share_signature: Any  # the tensors that `loss` takes
    precision = "float32"
    # The gradient norm of these embeddings is taken before the rows of repeated ids are summed.
    clipped_by_row: Collection[str] = ()
    # This limits the norm of all the gradients together. Without it, each is clipped by itself.
    global_clip_norm: float | None = None
    xla = xla_is_required = as_on_gpu = show_progress = False
    # A prediction that may be stopped keeps its outputs here.
    logit_cache: LogitCache | None = None

    @abstractmethod
    def split_batch(self, batch: Any, parts: int, random: np.random.Generator) -> list[Any]:
        """Divide a batch into shares, one for each replica in each pass. This is NumPy's work.

        The batch is some rows of the examples: `Examples`, or another named tuple of arrays.
        """

    @abstractmethod
    def loss(self, share: Any) -> tf.Tensor:
        """A share's part of its batch's loss."""

    def identity(self, examples: Any) -> dict[str, Any]:
        """What decides the course of training beside the flags, so that a checkpoint must agree."""
        return {}

    @property
    def trainable(self) -> dict[str, Any]:
        return self.weights

    @property
    def group_sizes(self) -> list[int]:
        """Of the runs of `trainable` that are updated together. Alike groups share a program."""
        return [len(self.trainable)]

    @property
    def compiles_all(self) -> bool:
        """Whether XLA also takes what a CPU does faster without it, to spare a GPU's host."""
        return self.xla and self.as_on_gpu

    def drop_xla(self) -> None:
        self.xla = False

    def arrays(self) -> Iterator[tuple[str, np.ndarray]]:
        return ((name, weight.numpy()) for name, weight in self.weights.items())

    def upgrade(self, read: Callable[[str], np.ndarray]) -> dict[str, np.ndarray]:
        """Convert the arrays that a checkpoint of format version 1 lays out differently."""
        return {}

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
                if self.xla_is_required:
                    raise CommandError(f"{failure}; drop --xla, or run `ner.py doctor`") from error
            warn(f"{failure}; going on without it, more slowly; `ner.py doctor` gives the cure")
            self.drop_xla()
            return call(*arguments)

        return call
