#!/usr/bin/env python3
"""Time cmv-ner and its peers in turn on the same work, and print the ratios.

Each peer gets an environment of its own, made on first use. Run this on an idle machine.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from contest import ROOT, Contender, Entrant, add_environment_flags, make_work, peer_python

import common
import ner
from cmvner.training.hardware import gpus_expected
from cmvner.util.console import format_table

TASKS = ("context training", "context prediction", "single training", "single prediction")
OURS, OURS_IN_BFLOAT16 = Entrant("cmv_ner"), Entrant("cmv_ner", "bfloat16")
OURS_IN_FLOAT16 = Entrant("cmv_ner", "float16")
# By each peer's name: our side, its side, and their tasks.
MATCHES = {
    "keras_bert": (OURS, Entrant("keras_bert"), TASKS),
    "pytorch": (OURS, Entrant("pytorch"), TASKS),
    "torch_compile": (OURS, Entrant("pytorch", variant="compiled"), TASKS),
    "pytorch_float16": (OURS_IN_FLOAT16, Entrant("pytorch", "float16"), TASKS),
    "torch_compile_float16": (OURS_IN_FLOAT16, Entrant("pytorch", "float16", "compiled"), TASKS),
    "whole_table": (OURS, Entrant("cmv_ner", variant="whole_table"), TASKS[2:3]),
    "float32": (OURS_IN_BFLOAT16, OURS, TASKS),
    "pytorch_bfloat16": (OURS_IN_BFLOAT16, Entrant("pytorch", "bfloat16"), TASKS),
    "openvino": (
        Entrant("cmv_ner_engine", "bfloat16"),
        Entrant("openvino", "bfloat16"),
        TASKS[1::2],
    ),
}
GPU_PEERS = ["pytorch", "torch_compile", "pytorch_float16", "torch_compile_float16"]
CPU_PEERS = ["keras_bert", "pytorch", "whole_table", "float32", "pytorch_bfloat16", "openvino"]
PARTS = ("batches", "start", "documents")
SHORT_DOCUMENTS = 200

Start = Callable[[Entrant, str], Contender]


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train_data", default="data/conll2002/esp.train")
    parser.add_argument("--bert_model", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--max_seq_length", type=int, default=512)
    parser.add_argument("--batch_size", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds of each task")
    peers, parts = (GPU_PEERS, PARTS[:1]) if gpus_expected() else (CPU_PEERS, PARTS)
    parser.add_argument("--peers", nargs="+", choices=MATCHES, default=peers)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=parts)
    add_environment_flags(parser)
    return parser.parse_args()


def in_turns(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """Each one's median. They alternate, so that a machine whose speed drifts is fair to all."""
    timed = [[timer() for timer in timers] for _ in range(rounds)]
    return list(map(median, zip(*timed, strict=True)))


def seconds_of(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    started = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - started


def row(title: str, ours: float, theirs: float) -> list[str]:
    return [title, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.2f}"]


def batches(flags: argparse.Namespace, start: Start) -> None:
    print(f"seconds for a batch of {flags.batch_size} at length {flags.max_seq_length}")
    running: dict[Entrant, Contender] = {}
    for *entrants, tasks in map(MATCHES.__getitem__, flags.peers):
        for entrant in running.keys() - entrants:  # More than two would not fit in memory.
            running.pop(entrant).close()
        running |= {each: start(each, tasks[0]) for each in entrants if each not in running}
        ours, theirs = (running[entrant] for entrant in entrants)
        table = [["", *map(str, entrants), "ratio"]]
        for task in tasks:
            timers = partial(ours.seconds_for, task), partial(theirs.seconds_for, task)
            table.append(row(task, *in_turns(flags.rounds, *timers)))
        if tasks == TASKS:
            table.append(row("start to first step", ours.seconds_to_start, theirs.seconds_to_start))
            table.append(row("peak memory, GB", ours.peak_gb, theirs.peak_gb))
        print(f"\n{format_table(table)}", flush=True)
    for contender in running.values():
        contender.close()


def first_answers(flags: argparse.Namespace, model: str, start: Start) -> None:
    """Our side is the whole command. A peer gets its sentence already tokenized."""

    def ours(*options: str) -> float:
        command = [sys.executable, ROOT / "ner.py", "predict", "--ner_model_dir", model, *options]
        text = b"Ada Berg vive en Oslo."
        return seconds_of(subprocess.run, command, input=text, capture_output=True, check=True)

    def theirs(entrant: Entrant) -> float:
        contender = start(entrant, "sentence prediction")
        contender.close()
        return contender.seconds_to_start

    engine = "--engine openvino"
    ways = ["--engine tensorflow", engine, f"{engine} --precision bfloat16"]
    timers: dict[str, Any] = {f"predict {way}": partial(ours, *way.split()) for way in ways}
    for peer in [peer for peer in flags.peers if peer in ("pytorch", "openvino")]:
        timers[str(MATCHES[peer][1])] = partial(theirs, MATCHES[peer][1])
    in_turns(1, *timers.values())  # A first use converts the model.
    seconds = in_turns(flags.rounds, *timers.values())
    rows = [[name, f"{taken:.1f}"] for name, taken in zip(timers, seconds, strict=True)]
    print(f"\n{format_table([['start to first answer', 'seconds'], *rows])}", flush=True)


def short_documents(flags: argparse.Namespace, model: str) -> None:
    sentences = common.read_conll(flags.train_data)[0][:SHORT_DOCUMENTS]
    tag = partial(seconds_of, ner.load(model).tag_documents, method="Single")
    timers = partial(tag, [sentences]), partial(tag, [[sentence] for sentence in sentences])
    timers[0]()
    header = ["seconds", "one document", f"{len(sentences)} documents", "ratio"]
    print(f"\n{format_table([header, row('Single', *in_turns(flags.rounds, *timers))])}")


def main() -> None:
    flags = parse_flags()
    programs = {entrant.program for peer in flags.peers for entrant in MATCHES[peer][:2]}
    pythons = {program: peer_python(program, flags) for program in programs}
    print(f"{platform.machine()}, {os.cpu_count()} cores; medians of {flags.rounds} rounds")
    with tempfile.TemporaryDirectory() as folder:

        def start(entrant: Entrant, task: str) -> Contender:
            return Contender(entrant, pythons[entrant.program], Path(folder), task)

        model = make_work(flags, Path(folder))
        os.environ["XDG_CACHE_HOME"] = folder  # The engine's conversion is of no later use.
        if "batches" in flags.parts:
            batches(flags, start)
        if "start" in flags.parts:
            first_answers(flags, model, start)
        if "documents" in flags.parts:
            short_documents(flags, model)


if __name__ == "__main__":
    main()
