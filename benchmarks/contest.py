"""The work that `speed.py` times, and the processes that do it."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import common
from cmvner.taggers.bert.saving import save_model
from cmvner.taggers.bert.sources import open_model
from cmvner.training.hardware import gpus_expected
from common import Task

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benchmarks" / "peers"
# Windows in a round of training and of prediction. Single's vary in length, so it takes more.
ROUND_SIZES = {"context": (4, 8), "single": (16, 128)}


class Entrant(NamedTuple):
    program: str  # peers/with_PROGRAM.py
    precision: str = "float32"
    variant: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


def add_environment_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python37", default="python3.7", help="the interpreter for keras-bert")
    parser.add_argument("--environments", type=Path, default=ROOT / ".venv-peers")


def peer_python(peer: str, flags: argparse.Namespace) -> Path:
    if peer.startswith("cmv_ner"):
        return Path(sys.executable)
    folder = flags.environments / peer
    python = flags.python37 if peer == "keras_bert" else sys.executable
    if not (folder / "bin" / "pip").exists() and (
        not shutil.which(python) or subprocess.run([python, "-m", "venv", folder]).returncode
    ):
        sys.exit(
            f"{python} could not make {folder}; see --python37, or leave {peer} out of --peers"
        )
    # keras-bert's own build needs wheel to be there already, in a version for Python 3.7.
    for wanted in (["wheel<0.43"], ["--requirement", str(PEERS / f"{peer}.txt")]):
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *wanted], check=True)
    return folder / "bin" / "python"


def make_work(flags: argparse.Namespace, folder: Path) -> str:
    """Write a seeded sample of windows, and a model with a new head, whose folder it returns."""
    source, length = open_model(flags.bert_model), flags.max_seq_length
    words, tags = common.read_conll(flags.train_data)
    work: dict[str, Any] = {
        "model": str(folder / "model"),
        "config": json.dumps(asdict(source.config)),
        "batch_size": flags.batch_size,
        "length": length,
        "pad_id": source.pad_id,
    }
    more = 16 if gpus_expected() else 1  # A GPU would end a round in milliseconds.
    for mode, sizes in ROUND_SIZES.items():
        single = mode == "single"
        data = common.process_sentences(words, tags, source.tokenizer, length, nocontext=single)
        tag_map = {label: index for index, label in enumerate(common.get_labels(data.labels))}
        token_ids, _ = common.encode(data, source.tokenizer, length)
        label_ids, weights = common.label_encode(data, tag_map, length)
        # Distinct windows only, so that nobody gains from repeated sentences.
        distinct = np.unique(token_ids, axis=0, return_index=True)[1]
        order = np.random.default_rng(1).permutation(distinct)
        train, test = (order[: size * more * flags.batch_size // 4] for size in sizes)
        work |= {
            f"{mode}/token_ids": token_ids[train],
            f"{mode}/label_ids": label_ids[train],
            f"{mode}/weights": weights[train],
            f"{mode}/test_ids": token_ids[test],
        }
    work |= {"labels": len(tag_map), "sentence/test_ids": work["single/test_ids"][:1]}
    work["corpus_ids"] = np.union1d(token_ids, source.tokenizer.vocab[source.tokenizer.sep_token])
    task = Task(tuple(tag_map), length)
    save_model(work["model"], source.config, task, source.tokenizer, source.tensors(task, seed=1))
    np.savez(folder / "work.npz", **work)
    return work["model"]


class Contender:
    """A process that does one round of a task when asked, and otherwise waits."""

    def __init__(self, entrant: Entrant, python: Path, folder: Path, first_task: str) -> None:
        print(f"starting {entrant}", file=sys.stderr)
        self._log, started = folder / f"{entrant}.log", time.perf_counter()
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [python, PEERS / f"with_{entrant.program}.py", folder / "work.npz", *entrant[1:]],
                env=os.environ | {"TF_KERAS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self._warmed: set[str] = set()
        self._round(first_task)
        self.seconds_to_start = time.perf_counter() - started

    def seconds_for(self, task: str) -> float:
        if task not in self._warmed:  # Tracing and compiling are over after one round.
            self._round(task)
        return self._round(task)

    def close(self) -> None:
        self._process.communicate()

    def _round(self, task: str) -> float:
        assert self._process.stdin and self._process.stdout
        print(task, file=self._process.stdin, flush=True)
        answer = next((line for line in self._process.stdout if line.startswith("{")), None)
        if answer is None:
            sys.exit(f"{self._log.stem} failed:\n{self._log.read_text()}")
        figures = json.loads(answer)
        self._warmed.add(task)
        self.peak_gb: float = figures["peak_gb"]
        return figures["seconds"]
