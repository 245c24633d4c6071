"""One training step: gradients on every replica, summed, clipped, and applied by AdamW."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cmvner.errors import CommandError
from cmvner.neural import crf
from cmvner.neural.batches import Rows, cheapest_rows, round_up, standard_rows
from cmvner.neural.classifier import ROWS_SIGNATURE, Classifier
from cmvner.neural.schedule import Examples
from cmvner.neural.shares import Share, deal
from cmvner.neural.stack import AdamW, tf, tf_variable

CLIP_NORM = 1.0
# The original takes these two norms over the gathered rows, before repeated ids are summed.
CLIPPED_BY_ROW = ("embeddings.word_embeddings.weight", "embeddings.token_type_embeddings.weight")
# The settings of Keras's dynamic loss scaling.
FIRST_LOSS_SCALE, STEPS_UNTIL_SCALE_DOUBLES = 2.0**15, 2000
# XLA compiles each shape anew. With this multiple there are few, and they suit tensor cores.
XLA_WIDTH_MULTIPLE = 16

SHARE_SIGNATURE = Share(
    rows=ROWS_SIGNATURE,
    places=tf.TensorSpec([None, None], tf.int32),
    label_ids=tf.TensorSpec([None, None], tf.int32),
    weights=tf.TensorSpec([None, None], tf.float32),
    divisor=tf.TensorSpec([], tf.float32),
    seeds=tf.TensorSpec([None, 2], tf.int32),
)
SCALAR = tf.TensorSpec([], tf.float32)


class Gradients(NamedTuple):
    """Every field adds up over passes and replicas."""

    loss: tf.Tensor
    tensors: list[tf.Tensor]
    squared_row_norms: dict[str, tf.Tensor]


class TrainingStep:
    def __init__(self, classifier: Classifier, seed: int, accumulation_steps: int = 1) -> None:
        self._classifier, self._devices = classifier, classifier.devices
        self._seed, self._accumulation_steps = seed, accumulation_steps
        with self._devices.strategy.scope():
            self.adamw = AdamW(list(classifier.weights.values()))
        self.loss_scale = FIRST_LOSS_SCALE if classifier.mixed_precision else 1.0
        self.steps_at_scale = 0

        self._gradients_of = classifier.on_shares(self._differentiate, SHARE_SIGNATURE, SCALAR)
        self._add = self._on_replicas(lambda *pair: tf.nest.map_structure(tf.add, *pair))
        self._combine = self._on_replicas(self._sum_and_measure)
        self._update = self._on_replicas(self._apply)

    def state(self) -> dict[str, tf.Variable]:
        """Every variable that a step changes, by name."""
        state = dict(self._classifier.weights)
        for name, (first, second) in zip(list(state), self.adamw.moments(), strict=True):
            state |= {f"{name}.first_moment": first, f"{name}.second_moment": second}
        return {name: tf_variable(variable) for name, variable in state.items()}

    def prepare(self, step: int, batch: Examples) -> list[list[Share]]:
        """The replicas' shares in each pass. This is all of a step's work in NumPy."""
        replicas, layers = self._devices.replicas, self._classifier.config.num_hidden_layers
        shape = (self._accumulation_steps * replicas, 1 + 2 * layers, 2)
        seeds = np.random.default_rng([self._seed, step, 1]).integers(2**31, size=shape)
        shares = deal(batch, seeds.astype(np.int32), self._classifier.pad_id, self._arrange)
        starts = range(0, min(len(shares), len(batch.token_ids)), replicas)
        return [shares[start : start + replicas] for start in starts]

    def take(
        self, step: int, rate: float, passes: list[list[Share]], stop: Callable[[], bool] = bool
    ) -> tuple[float, bool]:
        """Update the weights. Returns the loss, and whether `stop()` was true on any worker."""
        while True:
            scale = tf.constant(self.loss_scale)
            summed = reduce(self._add, (self._gradients_of(shares, scale) for shares in passes))
            gradients, factors, figures = self._combine(summed, scale, tf.constant(float(stop())))
            loss, norm, stops = self._devices.first(figures).numpy().tolist()
            if math.isfinite(loss) and math.isfinite(norm):
                break
            if not math.isfinite(loss) or self.loss_scale == 1:
                raise CommandError(
                    f"step {step}: the loss is {loss} and the gradient's norm {norm}, "
                    "which is not finite, so training has stopped; lower --learning_rate"
                    + (" or drop --mixed_precision" if self._classifier.mixed_precision else "")
                )
            # float16 overflowed. Keras would skip the batch; we take it again at half the scale.
            self.loss_scale, self.steps_at_scale = self.loss_scale / 2, 0
            del summed, gradients

        self.adamw.prepare(step, rate, self._devices.first(factors))
        self._update(gradients)
        self.steps_at_scale += 1
        if self._classifier.mixed_precision and self.steps_at_scale == STEPS_UNTIL_SCALE_DOUBLES:
            self.loss_scale, self.steps_at_scale = self.loss_scale * 2, 0
        return loss, stops > 0

    def _arrange(self, lengths: Sequence[int]) -> tuple[Rows, int]:
        if self._classifier.few_shapes:
            longest = round_up(self._classifier.task.max_seq_length, XLA_WIDTH_MULTIPLE)
            return standard_rows(lengths, longest)
        return cheapest_rows(lengths, XLA_WIDTH_MULTIPLE if self._classifier.xla else 1)

    def _apply(self, tensors: list[tf.Tensor]) -> None:
        # This is traced after the first gradients, which have shown whether XLA works.
        fused = self._classifier.xla and self._devices.replicas == 1
        self.adamw.apply(dict(enumerate(tensors)), fused)

    def _on_replicas(self, function: Callable[..., Any]) -> Callable[..., Any]:
        run = self._devices.strategy.run
        return tf.function(lambda *args: run(function, args), autograph=False)

    def _differentiate(self, share: Share, scale: tf.Tensor) -> Gradients:
        weights = self._classifier.weights
        with tf.GradientTape() as tape:
            flat_logits = self._classifier.network(share.rows, seeds=share.seeds)
            loss = self._summed_loss(tf.gather(flat_logits, share.places), share) / share.divisor
            scaled_loss = loss * scale
        gradients = tape.gradient(scaled_loss, {n: tf_variable(w) for n, w in weights.items()})
        return Gradients(
            loss,
            # Dense, because the moments of all rows decay at each step.
            [
                tf.ensure_shape(tf.convert_to_tensor(gradients[n]), w.shape)
                for n, w in weights.items()
            ],
            {name: 2 * tf.nn.l2_loss(gradients[name].values) for name in CLIPPED_BY_ROW},
        )

    def _summed_loss(self, logits: tf.Tensor, share: Share) -> tf.Tensor:
        if self._classifier.task.crf:  # The chain begins after [CLS].
            transitions = tf_variable(self._classifier.weights["crf.transitions"])
            chain = logits[:, 1:], share.label_ids[:, 1:], share.weights[:, 1:]
            return -tf.reduce_sum(crf.log_likelihood(*chain, tf.convert_to_tensor(transitions)))
        gold = tf.one_hot(share.label_ids, logits.shape[-1]) * share.weights[..., None]
        return -tf.reduce_sum(gold * tf.nn.log_softmax(logits))

    def _sum_and_measure(
        self, own: Gradients, scale: tf.Tensor, stop: tf.Tensor
    ) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
        """Sum over replicas, and find the factor that unscales and clips each tensor.

        Clipping before the sum, as Keras 3 does, would make results depend on the replica count.
        """
        total, stops = own, stop
        if self._devices.replicas > 1:
            # All-reduce goes by each tensor's device, which a function's inputs do not state.
            addends = tf.nest.map_structure(tf.identity, (own, stop))
            total, stops = tf.distribute.get_replica_context().all_reduce("SUM", addends)
        squared_norms = [
            total.squared_row_norms[name] if name in CLIPPED_BY_ROW else 2 * tf.nn.l2_loss(tensor)
            for name, tensor in zip(self._classifier.weights, total.tensors, strict=True)
        ]
        norms = tf.sqrt(tf.stack(squared_norms)) / scale
        factors = CLIP_NORM / tf.maximum(norms, CLIP_NORM) / scale
        return total.tensors, factors, tf.stack([total.loss, tf.norm(norms), stops])
