#!/usr/bin/env python3
"""Where the time of a training step and of prediction goes, by TensorFlow's profiler."""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cmvner.settings import PRECISIONS, Settings
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.sources import open_model
from cmvner.training.devices import start_devices
from cmvner.training.schedule import Examples
from cmvner.training.stack import tf
from cmvner.training.step import TrainingStep
from common import Task

LENGTH, SINGLE_LENGTH, BATCH_SIZE, USED_PIECES = 512, 44, 4, 12_000


def profile(title: str, work: Callable[[], object]) -> None:
    from tensorflow.tsl.profiler.protobuf import xplane_pb2

    trace = xplane_pb2.XSpace()
    with tempfile.TemporaryDirectory() as folder:
        with tf.profiler.experimental.Profile(folder):
            started = time.perf_counter()
            work()
            elapsed = time.perf_counter() - started
        trace.ParseFromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())

    seconds: dict[str, float] = defaultdict(float)
    for plane in trace.planes:
        for event in (event for line in plane.lines for event in line.events):
            _, is_operation, kind = plane.event_metadata[event.metadata_id].name.partition(":")
            if is_operation and kind.isidentifier():
                seconds[kind] += event.duration_ps / 1e12
    largest = sorted(seconds, key=seconds.__getitem__, reverse=True)[:3]
    # The profiler does not report XLA's kernels as operations.
    shown = {kind: seconds[kind] for kind in largest}
    shown["XLA and the rest"] = elapsed - sum(shown.values())
    shares = ", ".join(f"{kind} {spent:.2f}" for kind, spent in shown.items())
    print(f"{title}, {elapsed:.2f} s: {shares}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bert_model", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--precision", choices=PRECISIONS, default="float32")
    flags = parser.parse_args()
    # One operation at a time, so that their durations add up.
    tf.config.threading.set_inter_op_parallelism_threads(1)
    model = open_model(flags.bert_model), Task(("O", "B-X"), LENGTH), start_devices(num_gpus=0)
    classifier = TokenClassifier(
        *model, Settings(precision=flags.precision), np.arange(USED_PIECES)
    )
    step = TrainingStep(classifier, seed=1)

    def windows(count: int, length: int) -> Examples:
        present = np.tile(np.arange(LENGTH) < length, (count, 1))
        pieces = np.random.default_rng(1).integers(1000, USED_PIECES, present.shape, np.int32)
        token_ids = np.where(present, pieces, classifier.pad_id)
        return Examples(token_ids, pieces % 2, present.astype(np.float32))

    def training(length: int) -> Callable[[], object]:
        return lambda: step.take(1, 3e-5, step.prepare(1, windows(BATCH_SIZE, length)))

    def prediction(count: int, length: int) -> Callable[[], object]:
        return lambda: list(classifier.predict(windows(count, length).token_ids))

    for title, work in {
        "context training": training(LENGTH),
        "context prediction": prediction(BATCH_SIZE, LENGTH),
        "single training": training(SINGLE_LENGTH),
        "single prediction of 48 windows": prediction(48, 42),
    }.items():
        work()
        profile(title, work)


if __name__ == "__main__":
    main()
