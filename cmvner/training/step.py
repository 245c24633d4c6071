"""One training step: gradients on every replica, summed, clipped, and applied."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from cmvner.errors import CommandError
from cmvner.training.compiling import compiled, in_groups, traced_once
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

        scalar, weights = tf.TensorSpec([], tf.float32), model.trainable
        self._layout = Gradients(
            scalar,
            [tf.TensorSpec(weight.shape, tf.float32) for weight in weights.values()],
            {name: scalar for name in model.clipped_by_row if name in weights},
        )
        self._gradients_of = model.on_shares(self._compute_gradients, model.share_signature, scalar)
        self._add = traced_once(self._on_replicas(self._sum))
        self._descend = traced_once(self._clip_and_update)
        self._compiled_norms = compiled(_squared_norms)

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
        self.optimizer.prepare(step, rate)
        while True:
            scale = tf.constant(self.loss_scale)
            summed = reduce(self._add, (self._gradients_of(shares, scale) for shares in passes))
            figures = self._descend(summed, scale, tf.constant(float(bool(stop and stop()))))
            loss, norm, stops = figures.numpy().tolist()  # The step's one wait for the device.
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
            del summed

        self.steps_at_scale += 1
        if self._scales_loss and self.steps_at_scale == STEPS_UNTIL_SCALE_DOUBLES:
            self.loss_scale, self.steps_at_scale = self.loss_scale * 2, 0
        return loss, stops > 0

    def _on_replicas(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: self._devices.strategy.run(function, arguments)

    def _compute_gradients(self, share: Any, scale: tf.Tensor) -> tf.Tensor:
        weights = self.model.trainable
        with tf.GradientTape() as tape:
            loss = self.model.loss(share)
            scaled_loss = loss * scale
        gradients = tape.gradient(scaled_loss, {n: tf_variable(w) for n, w in weights.items()})
        # Dense, because the moments of all rows decay at each step.
        dense = [tf.convert_to_tensor(gradients[name]) for name in weights]
        by_row = {n: 2 * tf.nn.l2_loss(gradients[n].values) for n in self._layout.squared_row_norms}
        return _packed(Gradients(loss, dense, by_row))

    def _sum(self, *packed: tf.Tensor) -> tf.Tensor:
        return _packed(tf.nest.map_structure(tf.add, *map(self._unpacked, packed)))

    def _unpacked(self, packed: tf.Tensor) -> Gradients:
        specs = tf.nest.flatten(self._layout)
        tensors = tf.raw_ops.OptionalGetValue(
            optional=packed,
            output_types=[spec.dtype for spec in specs],
            output_shapes=[spec.shape for spec in specs],
        )
        return tf.nest.pack_sequence_as(self._layout, tensors)

    def _clip_and_update(self, summed: Any, scale: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        """Gives the loss, the gradient's norm and the workers that were told to stop.

        This is traced after the first gradients, which have shown whether XLA works.
        """
        gradients, factors, figures = self._on_replicas(self._all_reduce)(summed, scale, stop)
        apply = partial(self._on_replicas(self.optimizer.apply), gradients, factors)
        if self.model.xla and isinstance(self.optimizer, AdamW):
            apply_compiled = self._on_replicas(self.optimizer.apply_compiled)
            apply_compiled(gradients, factors, self.model.group_sizes)
        elif self._scales_loss:
            tf.cond(self._devices.first(factors)[0] > 0, apply, lambda: None)
        else:
            apply()
        return self._devices.first(figures)

    def _all_reduce(
        self, packed: tf.Tensor, scale: tf.Tensor, stop: tf.Tensor
    ) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
        """Sum over replicas, and find the factor that unscales and clips each tensor.

        Clipping before the sum, as Keras 3 does, would make results depend on the replica count.
        After an overflow, the factors are 0.
        """
        model, total, stops = self.model, self._unpacked(packed), stop
        if self._devices.replicas > 1:
            # All-reduce goes by each tensor's device, which a function's input does not state.
            addends = total, tf.identity(stop)
            total, stops = tf.distribute.get_replica_context().all_reduce("SUM", addends)
        # A scalar's norm is itself, so a norm that was taken by rows can stand for its tensor.
        by_row = {name: tf.sqrt(squared) for name, squared in total.squared_row_norms.items()}
        measured = map(by_row.get, model.trainable, total.tensors)
        squared_norms = self._compiled_norms if model.compiles_all else _squared_norms
        squares = [squared_norms(group) for group in in_groups(measured, model.group_sizes)]
        norms = tf.sqrt(tf.concat(squares, 0)) / scale
        norm = tf.norm(norms)
        factors = CLIP_NORM / tf.maximum(norms, CLIP_NORM) / scale
        if limit := model.global_clip_norm:
            factors = tf.ones_like(norms) * limit / tf.maximum(norm, limit) / scale
        factors = tf.where(tf.math.is_finite(norm + total.loss), factors, 0.0)
        return total.tensors, factors, tf.stack([total.loss, norm, stops])


def _packed(gradients: Gradients) -> tf.Tensor:
    """One tensor that refers to them all. Python takes milliseconds to hand over hundreds."""
    return tf.raw_ops.OptionalFromValue(components=tf.nest.flatten(gradients))


def _squared_norms(tensors: list[tf.Tensor]) -> tf.Tensor:
    return 2 * tf.stack([tf.nn.l2_loss(tensor) for tensor in tensors])
