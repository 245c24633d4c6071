"""Training a character language model: truncated back-propagation through time."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from cmvner.taggers.bilstm.lm import Alphabet, CharacterLM, weight_shapes
from cmvner.taggers.bilstm.lm.config import EMBEDDING_WIDTH, LMConfig
from cmvner.taggers.bilstm.lm.network import LMNetwork
from cmvner.taggers.bilstm.lm.text import PlainText, Streams
from cmvner.training.checkpoints import Checkpointing
from cmvner.training.devices import one_device
from cmvner.training.loop import PreparedBatch, TrainingLoop
from cmvner.training.model import Model
from cmvner.training.stack import tf
from cmvner.training.step import TrainingStep
from cmvner.util.progress import Progress

# This share of the windows is read in lower case, and as many in upper case, as headlines are.
RECASED_SHARE = 0.01
EVALUATIONS = 10


def initial_lm(config: LMConfig, alphabet: Alphabet) -> CharacterLM:
    random, weights = np.random.default_rng(config.seed), {}
    shapes = weight_shapes(len(alphabet), EMBEDDING_WIDTH, config.hidden_size, config.layers)
    for name, shape in shapes.items():
        limit = 0 if name.endswith("bias") else 1 if name == "embedding" else shape[0] ** -0.5
        weights[name] = random.uniform(-limit, limit, shape).astype(np.float32)
    return CharacterLM(config.direction, alphabet, weights)


class LanguageModel(Model):
    """Predicts each character of a window, from the state in which the last window ended."""

    def __init__(self, lm: CharacterLM, config: LMConfig) -> None:
        self.devices, self.precision, self._config = one_device(), config.precision, config
        self.devices.require(config.precision)
        self._network = LMNetwork(lm, config.precision)
        self.weights = self._network.named_weights()
        self.hidden_state = tf.Variable(
            self._network.zero_state(config.batch_size), trainable=False
        )
        window, state = (
            tf.TensorSpec([None, None], tf.int32),
            tf.TensorSpec(self.hidden_state.shape),
        )
        self.share_signature = window, state, tf.TensorSpec([config.layers, 2], tf.int64)
        self._test = tf.function(
            self._loss_and_state, input_signature=[window, state], autograph=False
        )
        self._recasings = [
            np.array([lm.alphabet.encode(recase(entry))[0] for entry in lm.alphabet.entries])
            for recase in (str.lower, str.upper)
        ]

    def split_batch(self, batch: Any, parts: int, random: np.random.Generator) -> list[Any]:
        ids = batch[0].copy()
        draws = random.random(len(ids)) // RECASED_SHARE
        for draw, recased in enumerate(self._recasings):
            rows = ids[draws == draw]
            ids[draws == draw] = np.where((rows > 0) & (recased[rows] > 0), recased[rows], rows)
        # The state goes in by value, so that a step which is taken again starts as it did.
        return [
            (
                ids.T,
                self.hidden_state.numpy(),
                random.integers(2**31, size=(self._config.layers, 2)),
            )
        ]

    def loss(self, share: Any) -> tf.Tensor:
        ids, state, seeds = share

        def dropout(hidden: tf.Tensor, layer: int) -> tf.Tensor:
            # All the steps of a row have the same mask.
            rate, shape = self._config.dropout, [self._config.batch_size, self._config.hidden_size]
            kept = tf.random.stateless_uniform(shape, seeds[layer]) >= rate
            mask = tf.cast(tf.cast(kept, tf.float32) / (1 - rate), hidden.dtype)
            return tf.reshape(tf.reshape(hidden, [-1, *shape]) * mask, [-1, shape[1]])

        loss, state = self._loss_and_state(ids, state, dropout)
        self.hidden_state.assign(state)
        return loss

    def perplexity(self, ids: np.ndarray) -> float:
        """The perplexity per character of `ids` [rows, length]. The first column is only input."""
        state, total, length = self._network.zero_state(len(ids)), 0.0, self._config.sequence_length
        for start in range(0, ids.shape[1] - 1, length):
            window = ids[:, start : start + length + 1]
            loss, state = self._test(window.T, state)
            total += float(loss) * (window.shape[1] - 1)
        return float(np.exp(total / (ids.shape[1] - 1)))

    def _loss_and_state(self, ids: tf.Tensor, state: tf.Tensor, dropout: Any = None) -> Any:
        """The mean loss over ids [steps + 1, rows], and the state after them."""
        bounds = tf.range(tf.shape(ids)[0]) * self._config.batch_size
        outputs, state = self._network.read(tf.reshape(ids[:-1], [-1]), bounds, state, dropout)
        return self._network.cross_entropy(outputs, tf.reshape(ids[1:], [-1])), state


class LanguageModelLoop(TrainingLoop):
    """It reads its batches from disk, and with --minutes it counts seconds instead of steps."""

    memory_cure = "lower --batch_size or --sequence_length"

    def __init__(
        self,
        model: LanguageModel,
        config: LMConfig,
        streams: Streams,
        steps: int,
        saving: Checkpointing,
    ) -> None:
        super().__init__(TrainingStep(model, config.seed), saving)
        self._model, self._config, self._streams = model, config, streams
        self.state["carried"] = model.hidden_state
        self.total, self._evaluations = steps, 0
        if config.minutes:
            self.total, self.unit = math.ceil(60 * config.minutes), "seconds"

    @property
    def done(self) -> int:
        return min(int(self.seconds), self.total) if self._config.minutes else self.number

    @property
    def characters(self) -> int:
        return self.number * self._config.batch_size * self._config.sequence_length

    def batches(self) -> Iterator[PreparedBatch]:
        """No batch is prepared ahead, since each takes the state in which the last step ended."""
        for number in count(self.number):
            window = self._streams.window(number, self._config.sequence_length)
            yield self.step.prepare(number + 1, (window,))

    def rate(self, number: int) -> float:
        """The rate at the middle of the step, so that the first and last steps get more than 0."""
        middle = self.seconds + self.seconds / number / 2 if self._config.minutes else number - 0.5
        return self._config.rate(middle / self.total)

    def after_step(self, loss: float | None, stopping: bool, progress: Progress) -> None:
        before, self._evaluations = self._evaluations, self.done * EVALUATIONS // self.total
        if loss is not None and not stopping and before < self._evaluations < EVALUATIONS:
            perplexity = self._model.perplexity(self._streams.held_out())
            progress.say(f"{self.characters:,} characters: held-out perplexity {perplexity:.3f}")


def train_lm(
    config: LMConfig, text: PlainText, streams: Streams, saving: Checkpointing
) -> tuple[CharacterLM, dict[str, Any]]:
    """The trained model, and the figures of its training."""
    lm = initial_lm(config, text.alphabet)
    model = LanguageModel(lm, config)
    loop = LanguageModelLoop(model, config, streams, config.steps(text.length), saving)
    loop.run()
    figures = {"characters": loop.characters, "seconds": round(loop.seconds, 1)}
    figures["perplexity"] = model.perplexity(streams.held_out())
    return replace(lm, weights=dict(model.arrays())), figures
