"""One training step: gradients on every replica, summed, clipped, and applied."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cmvner.errors import CommandError
from cmvner.training.model import Model
from cmvner.training.optimizers import SGD, AdamW
from cmvner.training.stack import tf, tf_variable

CLIP_NORM = 1.0
# The settings of Keras's dynamic loss scaling.
FIRST_LOSS_SCALE, STEPS_UNTIL_SCALE_DOUBLES = 2.0**15, 2000


class Gradients(NamedTuple):
    """Every field adds up over passes and replicas."""

    loss: tf.Tensor
    tensors: list[tf.Tensor]
    squared_row_norms: dict[str, tf.Tensor]


class TrainingStep:
    def __init__(
        self,
        model: Model,
        seed: int,
        accumulation_steps: int = 1,
        optimizer: AdamW | SGD | None = None,
    ) -> None:
        self.model, self._devices = model, model.devices
        self.seed, self._accumulation_steps = seed, accumulation_steps
        with self._devices.strategy.scope():
            self.optimizer = optimizer or AdamW(model.trainable.values())
        self._scales_loss = model.precision == "float16"  # Small gradients would vanish in it.
        self.loss_scale, self.steps_at_scale = FIRST_LOSS_SCALE if self._scales_loss else 1.0, 0

        signatures = model.share_signature, tf.TensorSpec([], tf.float32)
        self._gradients_of = model.on_shares(self._compute_gradients, *signatures)
        self._add = self._on_replicas(lambda *pair: tf.nest.map_structure(tf.add, *pair))
        self._combine = self._on_replicas(self._all_reduce)
        self._update = self._on_replicas(self._apply)

    def state(self) -> dict[str, tf.Variable]:
        """Every variable that a step changes, by name."""
        state = dict(self.model.trainable)
        for name, (first, second) in zip(list(state), self.optimizer.moments(), strict=False):
            state |= {f"{name}.first_moment": first, f"{name}.second_moment": second}
        return {name: tf_variable(variable) for name, variable in state.items()}

    def prepare(self, step: int, batch: Any) -> list[list[Any]]:
        """The replicas' shares in each pass. This is all of a step's work in NumPy."""
        replicas, random = self._devices.replicas, np.random.default_rng([self.seed, step, 1])
        shares = self.model.split_batch(batch, self._accumulation_steps * replicas, random)
        starts = range(0, min(len(shares), len(batch[0])), replicas)
        return [shares[start : start + replicas] for start in starts]

    def take(
        self,
        step: int,
        rate: float,
        passes: list[list[Any]],
        stop: Callable[[], bool] | None = None,
    ) -> tuple[float, bool]:
        """Update the weights. Returns the loss, and whether `stop()` was true on any worker."""
        while True:
            scale = tf.constant(self.loss_scale)
            summed = reduce(self._add, (self._gradients_of(shares, scale) for shares in passes))
            stopping = tf.constant(float(bool(stop and stop())))
            gradients, factors, figures = self._combine(summed, scale, stopping)
            loss, norm, stops = self._devices.first(figures).numpy().tolist()
            if math.isfinite(loss) and math.isfinite(norm):
                break
            if not math.isfinite(loss) or self.loss_scale == 1:
                raise CommandError(
                    f"step {step}: the loss is {loss} and the gradient's norm {norm}, "
                    "which is not finite, so training has stopped; lower --learning_rate"
                    + (" or give --precision float32" if self._scales_loss else "")
                )
            # float16 overflowed. Keras would skip the batch; we take it again at half the scale.
            self.loss_scale, self.steps_at_scale = self.loss_scale / 2, 0
            del summed, gradients

        self.optimizer.prepare(step, rate, self._devices.first(factors))
        self._update(gradients)
        self.steps_at_scale += 1
        if self._scales_loss and self.steps_at_scale == STEPS_UNTIL_SCALE_DOUBLES:
            self.loss_scale, self.steps_at_scale = self.loss_scale * 2, 0
        return loss, stops > 0

    def _apply(self, tensors: list[tf.Tensor]) -> None:
        # This is traced after the first gradients, which have shown whether XLA works.
        fused = self.model.xla and self._devices.replicas == 1
        self.optimizer.apply(tensors, fused)

    def _on_replicas(self, function: Callable[..., Any]) -> Callable[..., Any]:
        run = self._devices.strategy.run
        return tf.function(lambda *args: run(function, args), autograph=False)

    def _compute_gradients(self, share: Any, scale: tf.Tensor) -> Gradients:
        weights = self.model.trainable
        with tf.GradientTape() as tape:
            loss = self.model.loss(share)
            scaled_loss = loss * scale
        gradients = tape.gradient(scaled_loss, {n: tf_variable(w) for n, w in weights.items()})
        return Gradients(
            loss,
            # Dense, because the moments of all rows decay at each step.
            [
                tf.ensure_shape(tf.convert_to_tensor(gradients[n]), w.shape)
                for n, w in weights.items()
            ],
            {
                name: 2 * tf.nn.l2_loss(gradients[name].values)
                for name in self.model.clipped_by_row
                if name in weights
            },
        )

    def _all_reduce(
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
        by_row = total.squared_row_norms
        squared_norms = [
            by_row[name] if name in by_row else 2 * tf.nn.l2_loss(tensor)
            for name, tensor in zip(self.model.trainable, total.tensors, strict=True)
        ]
        norms = tf.sqrt(tf.stack(squared_norms)) / scale
        factors = CLIP_NORM / tf.maximum(norms, CLIP_NORM) / scale
        if limit := self.model.global_clip_norm:
            factors = tf.ones_like(norms) * limit / tf.maximum(tf.norm(norms), limit) / scale
        return total.tensors, factors, tf.stack([total.loss, tf.norm(norms), stops])
