"""Training one small network in every way that a run can, and comparing the outcomes."""

import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cmvner.corpus.tokenizers import load_tokenizer
from cmvner.doctor import Finding
from cmvner.errors import CommandError
from cmvner.settings import Settings
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.config import EncoderConfig, encoder_shapes, head_shapes
from cmvner.taggers.bert.saving import save_model
from cmvner.taggers.bert.sources import ModelSource, open_model
from cmvner.training.devices import Devices
from cmvner.training.hardware import V100_INSTALL
from cmvner.training.schedule import Examples
from cmvner.training.stack import cause_of, tf
from cmvner.training.step import TrainingStep
from common import Task

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *"abcdefghijkl"]
LABELS = ("O", "I-X", "B-X")
WINDOWS, LENGTH, STEPS, RATE = 8, 32, 12, 1e-3
# How far a probability may be from the reference's. Training moves it by a hundred times as much,
# and newer GPUs multiply float32 with the ten-bit fractions of float16. Those of bfloat16 have
# three bits fewer.
TOLERANCE = 5e-3


class Outcome(NamedTuple):
    losses: list[float]
    probabilities: np.ndarray  # [pieces, labels]


def trials(devices: Devices, crf: bool, asked: str) -> Iterator[Finding]:
    """The first way, float32 on the CPU without XLA, is the reference for the others."""
    places = {"CPU": Devices(tf.distribute.get_strategy())}
    if devices.on_gpu or devices.replicas > 1:
        places[f"{devices.replicas} × {'GPU' if devices.on_gpu else 'CPU'}"] = devices
    task, reference = Task(LABELS, LENGTH, crf=crf), None
    with tempfile.TemporaryDirectory() as folder:
        model = _small_model(Path(folder), task)
        wide = "tf32" if asked == "tf32" else "float32"  # A process can have only one of these.
        precisions = dict.fromkeys([wide, "float16", asked])  # Every GPU has float16.
        for place, precision, xla in product(places, precisions, (False, True)):
            way = f"{place}, {precision}, {'XLA' if xla else 'no XLA'}"
            cure = _cure(places[place], precision, xla)
            try:
                with tf.device("CPU:0") if place == "CPU" else nullcontext():
                    outcome = _train_and_predict(model, task, places[place], precision, xla)
            except (tf.errors.OpError, CommandError) as error:
                yield Finding(way, cause_of(error.__cause__ or error), cure)
                continue
            reference = reference or outcome
            gap = np.abs(outcome.probabilities - reference.probabilities).max()
            first, *_, last = outcome.losses
            agreement = (
                "the reference" if outcome is reference else f"probabilities off by {gap:.0e}"
            )
            holds = last < first and gap <= TOLERANCE * (8 if precision == "bfloat16" else 1)
            yield Finding(
                way, f"loss {first:.3f} to {last:.3f}, {agreement}", None if holds else cure
            )


def _cure(devices: Devices, precision: str, xla: bool) -> str:
    avoidable = ["add --no-xla"] * xla + ["give --precision float32"] * (precision != "float32")
    cures = [f"where the line without it is ok, {' or '.join(avoidable)}"] if avoidable else []
    if devices.on_gpu and xla:
        cures.append("if ptxas is ok, try XLA_FLAGS=--xla_gpu_autotune_level=0")
    if devices.on_gpu and devices.replicas > 1:
        cures.append("if one GPU works, set NCCL_DEBUG=INFO to see why several do not")
    reinstall = V100_INSTALL if devices.on_gpu else "pip install ."
    return "; ".join([*cures, f"unload other modules, and in a new environment run: {reinstall}"])


def _small_model(folder: Path, task: Task) -> ModelSource:
    """It passes through a saved folder, since saving is the last thing that a run could die of."""
    (folder / "vocab.txt").write_text("\n".join(PIECES))
    config = EncoderConfig(len(PIECES), 64, 2, 2, 128, LENGTH)
    shapes = encoder_shapes(config) | head_shapes(config, len(LABELS), task.crf)
    random = np.random.default_rng(0)
    arrays = (
        (name, random.normal(name.endswith("Norm.weight"), 0.05, shape).astype(np.float32))
        for name, shape in shapes.items()
    )
    save_model(folder / "model", config, task, load_tokenizer(folder / "vocab.txt"), arrays)
    return open_model(folder / "model")


def _train_and_predict(
    model: ModelSource, task: Task, devices: Devices, precision: str, xla: bool
) -> Outcome:
    token_ids = np.random.default_rng(0).integers(4, len(PIECES), (WINDOWS, LENGTH), np.int32)
    token_ids[::2, LENGTH // 2 :] = PIECES.index("[PAD]")
    batch = Examples(token_ids, token_ids % len(LABELS), (token_ids > 0).astype(np.float32))
    # Without dropout, whose pattern follows the layout of a batch and so differs between devices.
    settings = Settings(dropout=0, precision=precision, xla=xla)
    classifier = TokenClassifier(model, task, devices, settings, token_ids)
    step = TrainingStep(classifier, seed=0)
    losses = [step.take(n, RATE, step.prepare(n, batch))[0] for n in range(1, STEPS + 1)]
    predicted = {index: probabilities for index, _, probabilities in classifier.predict(token_ids)}
    return Outcome(losses, np.concatenate([predicted[index] for index in range(WINDOWS)]))
