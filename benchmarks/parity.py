#!/usr/bin/env python3
"""Train cmv-ner and keras-bert from the same weights, in the same order, and compare them.

Neither has dropout. Both get our windows. keras-bert's environment is made on first use.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from contest import PEERS, add_environment_flags, peer_python

import common
import ner
from cmvner.errors import CommandError, InputError
from cmvner.scoring import score
from cmvner.settings import FLAGS, GOOGLE_FLAGS, Settings
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.export import save_original
from cmvner.taggers.bert.sources import open_model, open_pretrained
from cmvner.taggers.bert.training_set import TrainingSet
from cmvner.taggers.bert.weights import GoogleCheckpoint, KerasBertModel
from cmvner.training.schedule import Examples
from cmvner.training.step import TrainingStep
from cmvner.util.console import exit_status, format_table, notice
from cmvner.util.progress import Progress

REQUIRED = ("train_data", "test_data", *GOOGLE_FLAGS)
NUMBERS = ("max_seq_length", "learning_rate", "num_train_epochs", "batch_size", "warmup_proportion")
SWITCHES = ("do_lower_case", "nocontext", "documentwise")


def parse_flags() -> tuple[argparse.Namespace, Settings]:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in REQUIRED:
        parser.add_argument(f"--{name}", required=True, help=FLAGS[name].help)
    for name in (*NUMBERS, "seed"):
        default = getattr(Settings, name) or 1
        parser.add_argument(f"--{name}", type=FLAGS[name].value, default=default, metavar="N")
    for name in SWITCHES:
        spellings = filter(None, [f"--{name}", FLAGS[name].alias])
        parser.add_argument(*spellings, action="store_true", help=FLAGS[name].help)
    add_environment_flags(parser)
    flags = parser.parse_args()
    given = {name: value for name, value in vars(flags).items() if name in FLAGS}
    return flags, Settings(**given, dropout=0.0)


def run_peer(python: Path, script: str, *arguments: Path) -> None:
    notice(f"running {script}")
    done = subprocess.run(
        [python, PEERS / script, *arguments],
        env=os.environ | {"TF_KERAS": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise CommandError(f"{script} failed:\n{done.stderr}")


def train_theirs(
    python: Path,
    folder: Path,
    training: TrainingSet,
    settings: Settings,
    start: TokenClassifier,
    seed: int,
) -> np.ndarray:
    """Each step's loss. `start` has the head to begin with."""
    batches = list(training.schedule.batches(seed))
    np.savez(
        folder / "work.npz",
        **training.examples._asdict(),
        order=np.concatenate(batches),
        batch_ends=np.cumsum(list(map(len, batches))),
        kernel=start.weights["classifier.weight"].numpy(),
        bias=start.weights["classifier.bias"].numpy(),
        config=str(settings.bert_config_file),
        checkpoint=str(settings.init_checkpoint),
        batch_size=settings.batch_size,
        epochs=settings.num_train_epochs,
        warmup=settings.warmup_proportion,
        rate=settings.learning_rate,
    )
    run_peer(python, "train_keras_bert.py", folder / "work.npz", folder)
    return np.load(folder / "losses.npy")


def train_ours(model: TokenClassifier, training: TrainingSet, seed: int) -> np.ndarray:
    _, _, examples, schedule = training
    step, losses = TrainingStep(model, seed), []
    with Progress("training", schedule.steps, "steps") as progress:
        for number, windows in enumerate(schedule.batches(seed), 1):
            passes = step.prepare(number, Examples(*(array[windows] for array in examples)))
            losses.append(step.take(number, schedule.rate(number), passes)[0])
            progress.advance(losses[-1])
    return np.array(losses)


def their_probabilities(python: Path, model: Path, token_ids: np.ndarray) -> np.ndarray:
    """[windows, length, labels], from keras-bert."""
    files = model / "token_ids.npy", model / "probabilities.npy"
    np.save(files[0], token_ids)
    run_peer(python, "predict_keras_bert.py", model, *files)
    return np.load(files[1])


def voted_tags(
    data: common.Sentences, probabilities: np.ndarray, labels: Sequence[str]
) -> list[list[str]]:
    ballots = common.Ballots(data, len(labels))
    for window, row in zip(data.windows, probabilities, strict=True):
        ballots.count(window, row.argmax(axis=1), row)
    predictions = common.get_predictions(data, ballots.majority(), labels)
    return [[word.tag for word in sentence] for sentence in predictions]


def share(equal: np.ndarray) -> str:
    percent = 100_000 * int(equal.sum()) // equal.size / 1000  # Only all of them make 100.
    return f"{equal.sum():,} of {equal.size:,} ({percent:.3f}%)"


def main() -> None:
    flags, settings = parse_flags()
    bert = open_pretrained(settings)
    training = ner.preprocess(settings, *common.read_conll(flags.train_data), bert, flags.seed)
    if not isinstance(bert.weights, GoogleCheckpoint):
        raise InputError(f"{bert.name}: keras-bert reads only Google checkpoints; give one")
    if bert.pad_id:
        notice("[PAD] is not id 0, which keras-bert masks in its place, so the two will differ")
    words, gold = common.read_conll(flags.test_data)
    tokenizer, length = bert.tokenizer, settings.max_seq_length
    kinds = settings.documentwise, settings.nocontext
    data = common.process_sentences(words, None, tokenizer, length, 0, *kinds)
    python = peer_python("keras_bert", flags)
    model = TokenClassifier(bert, training.task, None, settings, seed=flags.seed)
    token_ids, _ = common.encode(data, tokenizer, length)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        their_losses = train_theirs(python, folder, training, settings, model, flags.seed)
        losses = train_ours(model, training, flags.seed)
        trained = KerasBertModel(folder / "model.hdf5")
        weight_gap, tensor = max(
            # keras-bert keeps only the positions that it uses.
            (np.abs(array[: trained.shape(name)[0]] - trained.read(name)).max(), name)
            for name, array in model.arrays()
        )
        theirs = their_probabilities(python, folder, token_ids)

        common.BertTagger(model).save(folder / "ours")
        save_original(folder / "export", open_model(folder / "ours"))
        export_ids, _ = common.encode(data, common.load_tokenizer(folder / "export"), length)
        exported = their_probabilities(python, folder / "export", export_ids)

    ours, real = np.zeros_like(theirs), token_ids != bert.pad_id
    for index, _, probabilities in model.predict(token_ids):
        ours[index, : len(probabilities)] = probabilities
    our_tags = voted_tags(data, ours, training.task.labels)

    def column(other: np.ndarray) -> list[str]:
        tags = voted_tags(data, other, training.task.labels)
        return [
            f"{np.abs(ours - other)[real].max():.1e}",
            share((ours.argmax(axis=2) == other.argmax(axis=2))[real]),
            share(np.concatenate(our_tags) == np.concatenate(tags)),
            f"{100 * score(gold, tags).f1:.2f}",
        ]

    print(f"{len(losses)} steps; our loss goes from {losses[0]:.4f} to {losses[-1]:.4f}")
    print(f"largest difference in loss: {np.abs(losses - their_losses).max():.1e}")
    print(f"largest difference in weights: {weight_gap:.1e}, in {tensor}")
    print(f"our F1: {100 * score(gold, our_tags).f1:.2f}\n")
    titles = ["largest difference in probability", "equal labels of pieces", "and of words", "F1"]
    rows = map(list, zip(titles, column(theirs), column(exported), strict=True))
    print(format_table([["keras-bert, against us", "trained by itself", "on our export"], *rows]))


if __name__ == "__main__":
    sys.exit(exit_status(main))
