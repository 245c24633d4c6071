"""Training a character language model: truncated back-propagation along lanes of text."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from cmvner.taggers.bilstm.lm.alphabet import Alphabet
from cmvner.taggers.bilstm.lm.network import LMNetwork
from cmvner.taggers.bilstm.lm.plan import EMBEDDING_WIDTH, LMPlan
from cmvner.taggers.bilstm.lm.stored import CharacterLM, weight_shapes
from cmvner.taggers.bilstm.lm.text import Lanes, PlainText
from cmvner.training.checkpoints import Checkpointing
from cmvner.training.devices import one_device
from cmvner.training.loop import Passes, TrainingLoop
from cmvner.training.model import Model
from cmvner.training.stack import tf
from cmvner.training.step import TrainingStep
from cmvner.util.progress import Progress

# Of the windows, for each of lower and upper case, so that headlines are not strange to the model.
RECASED_SHARE = 0.01
EVALUATIONS = 10


def untrained(plan: LMPlan, alphabet: Alphabet) -> CharacterLM:
    random, weights = np.random.default_rng(plan.seed), {}
    shapes = weight_shapes(len(alphabet), EMBEDDING_WIDTH, plan.hidden_size, plan.layers)
    for name, shape in shapes.items():
        limit = 0 if name.endswith("bias") else 1 if name == "embedding" else shape[0] ** -0.5
        weights[name] = random.uniform(-limit, limit, shape).astype(np.float32)
    return CharacterLM(plan.direction, alphabet, weights)


class NextCharacter(Model):
    """Predicts each character of a window, from the state in which the last window ended."""

    def __init__(self, lm: CharacterLM, plan: LMPlan) -> None:
        self.devices, self.precision, self._plan = one_device(), plan.precision, plan
        self.devices.require(plan.precision)
        self._network = LMNetwork(lm, plan.precision)
        self.weights = self._network.named_weights()
        self.carried = tf.Variable(self._network.zero_state(plan.batch_size), trainable=False)
        window, state = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec(self.carried.shape)
        self.share_signature = window, state, tf.TensorSpec([plan.layers, 2], tf.int64)
        self._test = tf.function(self._surprise, input_signature=[window, state], autograph=False)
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
        return [(ids.T, self.carried.numpy(), random.integers(2**31, size=(self._plan.layers, 2)))]

    def loss(self, share: Any) -> tf.Tensor:
        ids, state, seeds = share

        def drop(hidden: tf.Tensor, layer: int) -> tf.Tensor:
            # One mask for all the steps of a row.
            rate, shape = self._plan.dropout, [self._plan.batch_size, self._plan.hidden_size]
            kept = tf.random.stateless_uniform(shape, seeds[layer]) >= rate
            factors = tf.cast(tf.cast(kept, tf.float32) / (1 - rate), hidden.dtype)
            return tf.reshape(tf.reshape(hidden, [-1, *shape]) * factors, [-1, shape[1]])

        loss, state = self._surprise(ids, state, drop)
        self.carried.assign(state)
        return loss

    def perplexity(self, ids: np.ndarray) -> float:
        """For each character of [rows, length] but the first."""
        state, total, length = self._network.zero_state(len(ids)), 0.0, self._plan.sequence_length
        for start in range(0, ids.shape[1] - 1, length):
            window = ids[:, start : start + length + 1]
            loss, state = self._test(window.T, state)
            total += float(loss) * (window.shape[1] - 1)
        return float(np.exp(total / (ids.shape[1] - 1)))

    def _surprise(self, ids: tf.Tensor, state: tf.Tensor, drop: Any = None) -> Any:
        """The mean loss over ids [steps + 1, rows], and the state after them."""
        bounds = tf.range(tf.shape(ids)[0]) * self._plan.batch_size
        outputs, state = self._network.read(tf.reshape(ids[:-1], [-1]), bounds, state, drop)
        return self._network.surprise(outputs, tf.reshape(ids[1:], [-1])), state


class LanguageModelLoop(TrainingLoop):
    """Its text is not in memory, and with --minutes the clock ends it."""

    memory_cure = "lower --batch_size or --sequence_length"

    def __init__(
        self, model: NextCharacter, plan: LMPlan, lanes: Lanes, steps: int, saving: Checkpointing
    ) -> None:
        super().__init__(TrainingStep(model, plan.seed), saving)
        self._model, self._plan, self._lanes = model, plan, lanes
        self.state["carried"] = model.carried
        self.total, self._evaluations = steps, 0
        if plan.minutes:
            self.total, self.unit = math.ceil(60 * plan.minutes), "seconds"

    @property
    def done(self) -> int:
        return min(int(self.seconds), self.total) if self._plan.minutes else self.number

    @property
    def characters(self) -> int:
        return self.number * self._plan.batch_size * self._plan.sequence_length

    def batches(self) -> Iterator[Passes]:
        """None is prepared ahead, since it takes the state in which the step before it ended."""
        for number in count(self.number):
            window = self._lanes.window(number, self._plan.sequence_length)
            yield self.step.prepare(number + 1, (window,))

    def rate(self, number: int) -> float:
        """At the middle of the step, so that neither the first nor the last has a rate of 0."""
        middle = self.seconds + self.seconds / number / 2 if self._plan.minutes else number - 0.5
        return self._plan.rate(middle / self.total)

    def review(self, loss: float | None, stopping: bool, progress: Progress) -> None:
        before, self._evaluations = self._evaluations, self.done * EVALUATIONS // self.total
        if loss is not None and not stopping and before < self._evaluations < EVALUATIONS:
            perplexity = self._model.perplexity(self._lanes.held_out())
            progress.say(f"{self.characters:,} characters: held-out perplexity {perplexity:.3f}")


def train_lm(
    plan: LMPlan, text: PlainText, lanes: Lanes, saving: Checkpointing
) -> tuple[CharacterLM, dict[str, Any]]:
    """The trained model, and the figures of its training."""
    lm = untrained(plan, text.alphabet)
    model = NextCharacter(lm, plan)
    loop = LanguageModelLoop(model, plan, lanes, plan.steps(text.length), saving)
    loop.run()
    figures = {"characters": loop.characters, "seconds": round(loop.seconds, 1)}
    figures["perplexity"] = model.perplexity(lanes.held_out())
    return replace(lm, weights=dict(model.arrays())), figures
