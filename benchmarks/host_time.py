#!/usr/bin/env python3
"""Time the host's share of a step on a GPU's path, side by side with another checkout.

A GPU waits while the host dispatches its work. The network here has BERT Base's depth and a width
of 8, so its arithmetic is nearly free on a CPU, as that of BERT Base nearly is on a GPU.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from contest import PEERS, ROOT
from speed import in_turns

from cmvner.doctor import LABELS, PIECES, random_model
from cmvner.taggers.bert.config import EncoderConfig
from cmvner.util.console import format_table
from common import Task

TASKS = ("training step", "prediction batch", "training step with --crf")
LENGTH = 16
NARROW_BERT = EncoderConfig(len(PIECES), 8, 12, 2, 16, LENGTH)


def milliseconds(process: subprocess.Popen, task: str) -> float:
    assert process.stdin and process.stdout
    print(task, file=process.stdin, flush=True)
    return 1000 * float(process.stdout.readline() or sys.exit("a checkout failed"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default="39af520", help="a commit of this repository")
    parser.add_argument("--rounds", type=int, default=5, help="timed rounds of each task")
    flags = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, ExitStack() as running:
        folder = Path(name)
        random_model(folder, NARROW_BERT, Task(LABELS, LENGTH))
        archive = folder / "other.zip"
        subprocess.run(["git", "archive", "--output", archive, flags.against], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, folder / "other")
        sides = [
            running.enter_context(
                subprocess.Popen(
                    [sys.executable, PEERS / "dispatching.py", folder / "model"],
                    env=os.environ | {"PYTHONPATH": str(checkout), "CUDA_VISIBLE_DEVICES": ""},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
            )
            for checkout in (ROOT, folder / "other")
        ]
        times = [
            in_turns(flags.rounds, *(partial(milliseconds, side, task) for side in sides))
            for task in TASKS
        ]

    rows = [
        [task, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}"]
        for task, (ours, theirs) in zip(TASKS, times, strict=True)
    ]
    print(format_table([["processor time, ms", "now", flags.against, "ratio"], *rows]))
    print(f"speed-up of a training step: {rows[0][-1]}")


if __name__ == "__main__":
    main()
