"""Training a character language model: truncated back-propagation along lanes of text.

The step is the one that all networks share. The loop is not, since its text is not in memory and
the clock may end it.
"""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from cmvner.errors import CommandError
from cmvner.taggers.bilstm.lm.alphabet import Alphabet
from cmvner.taggers.bilstm.lm.network import LMNetwork
from cmvner.taggers.bilstm.lm.plan import EMBEDDING_WIDTH, LMPlan
from cmvner.taggers.bilstm.lm.stored import CharacterLM, weight_shapes
from cmvner.taggers.bilstm.lm.text import Lanes, PlainText
from cmvner.training.checkpoints import Header, Resumable
from cmvner.training.devices import one_device
from cmvner.training.model import Model
from cmvner.training.stack import cause_of, tf
from cmvner.training.step import TrainingStep
from cmvner.util.console import duration, notice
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

    def deal(self, batch: Any, parts: int, random: np.random.Generator) -> list[Any]:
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


def train_lm(
    plan: LMPlan, text: PlainText, lanes: Lanes, resumable: Resumable
) -> tuple[CharacterLM, dict[str, Any]]:
    """The trained model, and the figures of its training."""
    lm = untrained(plan, text.alphabet)
    model = NextCharacter(lm, plan)
    step, checkpoint = TrainingStep(model, plan.seed), resumable.checkpoint
    variables = step.state() | {"carried": model.carried}
    number, seconds = 0, 0.0
    if header := checkpoint.header():
        checkpoint.restore(variables)
        number, seconds = header.step, header.seconds
        step.loss_scale, step.steps_at_scale = header.loss_scale, header.steps_at_scale
        notice(f"resuming after step {number:,} and {duration(seconds)}, from {checkpoint.path}")

    total = 60 * plan.minutes if plan.minutes else plan.steps(text.length)
    done = min(seconds, total) if plan.minutes else number
    per_step, held_out = plan.batch_size * plan.sequence_length, lanes.held_out()
    saved_at = time.monotonic()
    started = saved_at - seconds
    progress = Progress("training", int(total), "seconds" if plan.minutes else "steps", int(done))
    with resumable.signals.deferred(), progress:
        while done < total:
            window, number = lanes.window(number, plan.sequence_length), number + 1
            # At the middle of the step, so that neither the first nor the last has a rate of 0.
            rate = plan.rate((done + (done / number if plan.minutes else 1) / 2) / total)
            try:
                loss, _ = step.take(number, rate, step.prepare(number, (window,)))
            except tf.errors.ResourceExhaustedError as error:
                raise CommandError(
                    f"out of memory ({cause_of(error)}); lower --batch_size or --sequence_length"
                ) from error
            seconds = time.monotonic() - started
            before, done = done, min(seconds, total) if plan.minutes else number
            for _ in range(int(before), int(done)):
                progress.advance(loss)

            stop = resumable.signals.received()
            if stop or done == total or resumable.is_due(number, time.monotonic() - saved_at):
                scaling = step.loss_scale, step.steps_at_scale
                checkpoint.save(Header(resumable.identity, number, seconds, *scaling), variables)
                saved_at = time.monotonic()
            if stop:
                raise resumable.signals.interruption(f" and saved after step {number:,}")
            if before * EVALUATIONS // total < done * EVALUATIONS // total < EVALUATIONS:
                perplexity = model.perplexity(held_out)
                progress.say(
                    f"{number * per_step:,} characters: held-out perplexity {perplexity:.3f}"
                )

    figures = {"characters": number * per_step, "seconds": round(seconds, 1)}
    figures["perplexity"] = model.perplexity(held_out)
    return replace(lm, weights=dict(model.arrays())), figures
