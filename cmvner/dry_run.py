"""What --dry_run prints."""

from collections.abc import Sequence

from cmvner.console import duration
from cmvner.corpus.counts import count_corpus
from cmvner.experiments.published import thesis_match
from cmvner.neural.checkpoints import Checkpoint
from cmvner.neural.config import Task
from cmvner.neural.schedule import Schedule
from cmvner.neural.sources import ModelSource
from cmvner.tagger import Text

WINDOWS_SHOWN, PIECES_SHOWN = 3, 48


def describe_corpus(part: str, path: str, words: Text, tags: Text) -> None:
    counts = count_corpus(words, tags)
    print(f"{part}: {path}: {counts}")
    match = thesis_match(counts)
    print(f"  matches the {match} of Table 5.4" if match else "  matches no corpus of Table 5.4")


def describe_model(source: ModelSource, task: Task) -> None:
    source.check(load_tensorflow=False)
    config = source.config
    print(
        f"model: {source.name}: {config.model_type}, {config.num_hidden_layers} layers of "
        f"{config.hidden_size}, {'uncased' if source.tokenizer.do_lower_case else 'cased'}, "
        f"length {task.max_seq_length}"
    )
    if source.weights.needs_tensorflow:
        print("  the checkpoint's files are there; its tensors are checked when the run starts")
    describe_labels(task.labels)


def describe_labels(labels: Sequence[str]) -> None:
    print(f"labels: {' '.join(labels)}")


def describe_training(combined_tokens: Text, cls_token: str, schedule: Schedule) -> None:
    count = len(combined_tokens)
    packed = len(set(schedule.epochs)) > 1
    over = f" over {len(schedule.epochs)} epochs" if packed else " in each epoch"
    print(f"training windows: {count:,}{over}")
    for index in sorted({count * nth // WINDOWS_SHOWN for nth in range(WINDOWS_SHOWN)}):
        pieces = combined_tokens[index]
        rest = f" … ({len(pieces) + 1} pieces)" if len(pieces) > PIECES_SHOWN else ""
        print(f"  {index + 1}: {cls_token} {' '.join(pieces[:PIECES_SHOWN])}{rest}")
    print(
        f"steps: {schedule.steps:,} of {schedule.batch_size} windows, "
        f"of which {schedule.warmup_steps:,} warm up"
    )


def describe_checkpoint(checkpoint: Checkpoint, schedule: Schedule) -> None:
    if checkpoint.in_use():
        print(f"a run is training in {checkpoint.path.parent} now")
    header = checkpoint.header()
    if header is None:
        print(f"checkpoint: {checkpoint.path}: none yet")
        return
    left = header.seconds / header.step * (schedule.steps - header.step)
    rest = f"about {duration(left)} of training left" if left else "only prediction is left"
    print(
        f"checkpoint: {checkpoint.path}: step {header.step:,} of {schedule.steps:,} "
        f"after {duration(header.seconds)}; {rest}"
    )
