"""A range of V100 hours from a run's arithmetic, for when no `doctor` job has measured them."""

from cmvner.settings import Settings
from cmvner.study.grid.workload import Scale, Workload

# Each pair is the quick end of the range and the slow one. A V100's data sheet gives 14e12
# operations a second in float32, and 112e12 in float16, of which memory traffic leaves less.
OPERATIONS_A_SECOND = {"float32": (12e12, 7e12), "float16": (55e12, 22e12)}
# Dispatching a step and updating the weights, however small the batch.
SECONDS_A_STEP_AND_LAYER = 0.0005, 0.003
SECONDS_TO_START = 40, 180


def v100_seconds(scale: Scale, run: Settings, load: Workload) -> list[float]:
    """The least and the most for one run, summed over its GPUs."""
    layers, hidden = scale.depth_and_width
    pieces = scale.pieces_a_window(run)
    # A block has 12 × hidden² weights, and attention takes two products over the window.
    forward = 2 * pieces * layers * (12 * hidden**2 + 2 * pieces * hidden)
    passes = 1 if run.freeze_encoder else 3  # A gradient costs two forward passes.
    operations = forward * (passes * load.steps * run.batch_size + load.predicted_windows)
    rates = OPERATIONS_A_SECOND.get(run.precision, OPERATIONS_A_SECOND["float32"])
    return [
        operations / rate + run.num_gpus * (start + load.steps * layers * fixed)
        for rate, start, fixed in zip(
            rates, SECONDS_TO_START, SECONDS_A_STEP_AND_LAYER, strict=True
        )
    ]
