#!/usr/bin/env python3
"""Time cmv-ner, keras-bert and PyTorch in turn on the same batches, and print the ratios.

Each peer gets an environment of its own, made on first use. Run this on an idle machine.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import common
from cmvner.base.tables import format_table
from cmvner.neural.bert.config import EncoderConfig
from cmvner.neural.bert.sources import open_model

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benchmarks" / "peers"
TASKS = ("context training", "context prediction", "single training", "single prediction")
# Windows in a round of training and of prediction. Single's vary in length, so it takes more.
ROUND_SIZES = {"context": (4, 8), "single": (16, 128)}


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train_data", default="data/conll2002/esp.train")
    parser.add_argument("--bert_model", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--max_seq_length", type=int, default=512)
    parser.add_argument("--batch_size", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds of each task")
    parser.add_argument(
        "--peers", nargs="+", choices=("keras_bert", "pytorch"), default=["keras_bert", "pytorch"]
    )
    add_environment_flags(parser)
    return parser.parse_args()


def add_environment_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python37", default="python3.7", help="the interpreter for keras-bert")
    parser.add_argument("--environments", type=Path, default=ROOT / ".venv-peers")


def make_work(flags: argparse.Namespace) -> tuple[dict[str, Any], EncoderConfig]:
    """The batches that every contender gets: a seeded sample of the corpus's windows."""
    source, length = open_model(flags.bert_model), flags.max_seq_length
    words, tags = common.read_conll(flags.train_data)
    pad_id = source.tokenizer.vocab[source.tokenizer.pad_token]
    work: dict[str, Any] = {
        "model": flags.bert_model,
        "config": json.dumps(asdict(source.config)),
        "batch_size": flags.batch_size,
        "length": length,
    }
    for mode, sizes in ROUND_SIZES.items():
        single = mode == "single"
        data = common.process_sentences(words, tags, source.tokenizer, length, nocontext=single)
        tag_map = {label: index for index, label in enumerate(common.get_labels(data.labels))}
        token_ids, _ = common.encode(data, source.tokenizer, length)
        label_ids, weights = common.label_encode(data, tag_map, length)
        # Distinct windows only, so that nobody gains from repeated sentences.
        distinct = np.unique(token_ids, axis=0, return_index=True)[1]
        order = np.random.default_rng(1).permutation(distinct)
        train, test = (order[: size * flags.batch_size // 4] for size in sizes)
        work |= {
            "labels": len(tag_map),
            f"{mode}/token_ids": token_ids[train],
            f"{mode}/label_ids": label_ids[train],
            f"{mode}/weights": weights[train],
            f"{mode}/test_ids": token_ids[test],
            f"{mode} training": (token_ids[train] != pad_id).sum(axis=1),
            f"{mode} prediction": (token_ids[test] != pad_id).sum(axis=1),
        }
    return work, source.config


def peer_python(peer: str, flags: argparse.Namespace) -> Path:
    folder = flags.environments / peer
    python = flags.python37 if peer == "keras_bert" else sys.executable
    if not (folder / "bin" / "pip").exists() and (
        not shutil.which(python) or subprocess.run([python, "-m", "venv", folder]).returncode
    ):
        sys.exit(
            f"{python} could not make {folder}; see --python37, or leave {peer} out of --peers"
        )
    # keras-bert's own build needs wheel to be there already.
    for requirements in (["wheel"], ["--requirement", str(PEERS / f"{peer}.txt")]):
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *requirements], check=True)
    return folder / "bin" / "python"


class Contender:
    """A process that does one round of a task when asked, and otherwise waits."""

    def __init__(self, name: str, python: Path, work_file: Path) -> None:
        print(f"starting {name}", file=sys.stderr)
        self._name, self._log = name, work_file.with_name(f"{name}.log")
        started = time.perf_counter()
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [python, PEERS / f"with_{name}.py", work_file],
                env=os.environ | {"TF_KERAS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.seconds_for(TASKS[0])
        self.first_step = time.perf_counter() - started
        for task in TASKS[1:]:  # Tracing and compiling are over after one round.
            self.seconds_for(task)

    def seconds_for(self, task: str) -> float:
        assert self._process.stdin and self._process.stdout
        print(task, file=self._process.stdin, flush=True)
        answer = next((line for line in self._process.stdout if line.startswith("{")), None)
        if answer is None:
            sys.exit(f"{self._name} failed:\n{self._log.read_text()}")
        figures = json.loads(answer)
        self.peak_gb: float = figures["peak_gb"]
        return figures["seconds"]

    def close(self) -> None:
        self._process.communicate()


def product_rate(config: EncoderConfig, pieces: int) -> float:
    """The CPU's best float32 operations a second, on the model's largest product."""
    left = np.ones((pieces, config.hidden_size), np.float32)
    right = np.ones((config.hidden_size, config.intermediate_size), np.float32)
    product, seconds = left @ right, []
    for _ in range(8):
        started = time.perf_counter()
        np.matmul(left, right, out=product)
        seconds.append(time.perf_counter() - started)
    time.sleep(0.2)  # NumPy's threads spin for a moment, which would slow the next round.
    return 2 * left.size * config.intermediate_size / min(seconds)


def operations(config: EncoderConfig, lengths: np.ndarray, training: bool) -> float:
    """In the matrix products of a mean window. The backward pass has twice the forward's."""
    hidden, pieces = config.hidden_size, lengths.astype(float)
    dense = 2 * pieces * hidden * (4 * hidden + 2 * config.intermediate_size)
    attention = 4 * pieces**2 * hidden
    return (3 if training else 1) * config.num_hidden_layers * float(np.mean(dense + attention))


def main() -> None:
    flags = parse_flags()
    pythons = {peer: peer_python(peer, flags) for peer in flags.peers}
    work, config = make_work(flags)
    pieces = flags.batch_size * flags.max_seq_length
    print(f"{platform.machine()}, {os.cpu_count()} cores; medians of {flags.rounds} rounds")
    print(f"seconds for a batch of {flags.batch_size} at length {flags.max_seq_length}")

    with tempfile.TemporaryDirectory() as folder:
        work_file = Path(folder, "work.npz")
        np.savez(work_file, **work)
        ours = Contender("cmv_ner", Path(sys.executable), work_file)
        for name, python in pythons.items():
            theirs = Contender(name, python, work_file)
            table = [["", "cmv-ner", name, "ratio", "CPU limit", "at GFLOP/s"]]
            for task in TASKS:
                # Rounds alternate, so that a machine whose speed drifts is fair to both.
                rounds = [
                    (ours.seconds_for(task), theirs.seconds_for(task), product_rate(config, pieces))
                    for _ in range(flags.rounds)
                ]
                our_time, their_time, rate = map(median, zip(*rounds, strict=True))
                limit = flags.batch_size * operations(config, work[task], "training" in task) / rate
                table.append(
                    [*row(task, our_time, their_time), f"{limit:.3g}", f"{rate / 1e9:.0f}"]
                )
            table.append([*row("start to first step", ours.first_step, theirs.first_step), "", ""])
            table.append([*row("peak memory, GB", ours.peak_gb, theirs.peak_gb), "", ""])
            print(f"\n{format_table(table)}", flush=True)
            theirs.close()
        ours.close()


def row(title: str, ours: float, theirs: float) -> list[str]:
    return [title, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.2f}"]


if __name__ == "__main__":
    main()
