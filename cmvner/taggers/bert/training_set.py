"""What BERT is trained on: the encoded windows, and which of them each epoch takes."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cmvner.settings import Settings
from cmvner.taggers.bert.sources import DEFAULT_LENGTH, ModelSource
from cmvner.training.schedule import Examples, Schedule
from cmvner.training.trainer import Trainer
from cmvner.util.console import warn
from common import Sentences, Task, Window

WINDOWS_SHOWN, PIECES_SHOWN = 3, 48
# Under the first number of updates, a new head learns little. The advice aims at the second.
FEW_STEPS, ADVISED_STEPS, ADVISED_BATCH = 100, 300, 8
# The default rate suits BERT Base. Encoders up to these widths need more in so short a run.
ADVISED_RATES = {256: 1e-3, 512: 2e-4}
ADVISED_RATE_OF_HEAD = 2e-2  # for --freeze_encoder


class TrainingSet(NamedTuple):
    sentences: Sentences
    task: Task
    examples: Examples
    schedule: Schedule


def describe_training(bert: ModelSource, training: TrainingSet, trainer: Trainer) -> None:
    """Print the lines of --dry_run."""
    sentences, task, examples, schedule = training
    print(*bert.describe(task), sep="\n")
    windows, epochs = sentences.combined_tokens, schedule.epochs
    over = f"over {len(epochs)} epochs" if len(set(epochs)) > 1 else "in each epoch"
    print(f"training windows: {len(windows):,} {over}")
    for index in sorted({len(windows) * nth // WINDOWS_SHOWN for nth in range(WINDOWS_SHOWN)}):
        pieces = windows[index]
        rest = f" … ({len(pieces) + 1} pieces)" if len(pieces) > PIECES_SHOWN else ""
        print(f"  {index + 1}: {bert.tokenizer.cls_token} {' '.join(pieces[:PIECES_SHOWN])}{rest}")
    trainer.describe(schedule, lambda: bert.identity(task, examples))


def warn_if_short(bert: ModelSource, training: TrainingSet, settings: Settings) -> None:
    """The original's defaults are for 10,000 sentences. A trained head may need only few steps."""
    schedule = training.schedule
    has_new_labels = len(bert.kept_labels(training.task)) < len(training.task.labels)
    if schedule.steps >= FEW_STEPS or not has_new_labels:
        return
    batch_size = min(schedule.batch_size, max(ADVISED_BATCH, settings.accumulation_steps))
    epochs = math.ceil(ADVISED_STEPS / math.ceil(len(schedule.epochs[0]) / batch_size))
    flags = f"--batch_size {batch_size} --num_train_epochs {epochs}"
    rates = [rate for width, rate in ADVISED_RATES.items() if bert.config.hidden_size <= width]
    if settings.freeze_encoder:
        rates = [ADVISED_RATE_OF_HEAD]
    if rates and rates[0] > schedule.learning_rate:
        flags += f" --learning_rate {rates[0]}"
    warn(
        f"this run updates the weights only {schedule.steps} times, which is seldom enough to "
        f"learn new labels; for about {ADVISED_STEPS} updates, give {flags}"
    )


def warn_of_other_windows(bert: ModelSource, settings: Settings) -> None:
    """A flag that is left out has the original's default, and not the trained model's value."""
    flags = []
    if settings.max_seq_length == DEFAULT_LENGTH != (bert.max_seq_length or DEFAULT_LENGTH):
        flags.append(f"--max_seq_length {bert.max_seq_length}")
    if settings.window_kinds[0] == "context":
        flags += ["--nocontext"] * bert.nocontext
        flags += ["--documentwise"] * (bert.trained_with.get("windows") == "documentwise")
    if flags:
        warn(f"{bert.name}: was trained on other windows; to keep them, give {' '.join(flags)}")


def plan_epochs(data: Sentences, settings: Settings, seed: int) -> tuple[Sentences, list[range]]:
    """The windows to train on, and those of each epoch: all of them, unless they are --packed."""
    everything = range(len(data.windows))
    if not settings.packed:
        return data, [everything] * settings.num_train_epochs
    loops = data.documents if settings.documentwise else [everything]
    chance = random.Random(seed)
    packed: list[Window] = []
    epochs = []
    for _ in range(settings.num_train_epochs):
        start = len(packed)
        packed += pack_windows(data.windows, loops, settings.packed_overlap, chance)
        epochs.append(range(start, len(packed)))
    return replace(data, windows=packed), epochs


def pack_windows(
    windows: Sequence[Window], loops: Sequence[range], overlap: float, chance: random.Random
) -> list[Window]:
    """One epoch's windows, which without `overlap` hold each segment exactly once.

    `windows[i]` begins with segment i, and `loops` are the ranges within which windows wrap
    around. Each loop is entered at a random segment.
    """
    packed = []
    for loop in loops:
        entry, done = chance.randrange(len(loop)), 0
        while done < len(loop):
            window = windows[loop[(entry + done) % len(loop)]]
            count = min(len(window.placements), len(loop) - done)
            # Full windows from different entries soon fall into step. A short one now and then
            # keeps the boundaries of different epochs apart.
            if chance.random() < 0.25 and count < len(loop) - done:
                count = chance.randint((count + 1) // 2, count)
            packed.append(_first_segments(window, count))
            done += count if done + count == len(loop) else max(1, round(count * (1 - overlap)))
    return packed


def _first_segments(window: Window, count: int) -> Window:
    beyond = (*window.placements[count:], *window.fringe)
    length = beyond[0].offset - 1 if beyond else window.length
    return Window(window.focus, window.placements[:count], length)
