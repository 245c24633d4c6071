#!/usr/bin/env python3
"""Time and memory of all that comes before the network, at a corpus's size and ten times it."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import common
from cmvner.util.hub import model_folder

ROOT = Path(__file__).resolve().parent.parent
LENGTH = 512
PHASES = ("vocabulary", "reading", "windows", "encoding")


def prepare(corpus: Path, model: Path) -> dict[str, float]:
    """The seconds of each phase from the file to the encoded windows, and the peak memory."""
    clock = [time.perf_counter()]
    tokenizer = common.load_tokenizer(model)
    clock.append(time.perf_counter())
    words, tags = common.read_conll(corpus)
    clock.append(time.perf_counter())
    data = common.process_sentences(words, tags, tokenizer, LENGTH)
    clock.append(time.perf_counter())
    tag_map = {label: index for index, label in enumerate(common.get_labels(data.labels))}
    token_ids, _ = common.encode(data, tokenizer, LENGTH)
    label_ids, _ = common.label_encode(data, tag_map, LENGTH)
    clock.append(time.perf_counter())
    assert token_ids.shape == label_ids.shape
    return {
        "seconds": clock[-1] - clock[0],
        **{phase: end - start for phase, (start, end) in zip(PHASES, pairwise(clock), strict=True)},
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train_data", type=Path, default=Path("data/conll2002/esp.train"))
    parser.add_argument("--bert_model", default="google-bert/bert-base-multilingual-cased")
    flags = parser.parse_args()
    model = model_folder(flags.bert_model, weights=False)

    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus")
        for copies, rounds in ((1, 9), (10, 1)):
            corpus.write_bytes((flags.train_data.read_bytes() + b"\n") * copies)
            samples = []
            for _ in range(rounds):
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
                    samples.append(fresh_process.submit(prepare, corpus, model).result())
            medians = (f"{name} {median(s[name] for s in samples):.2f}" for name in samples[0])
            print(f"preparing {copies} x the corpus:", ", ".join(medians))

    for command in (
        "ner.py --help",
        "ner.py convert examples/corpus/test.tsv",
        "conlleval.py tests/data/reference/output/context-CMV.tsv",
    ):
        times = []
        for _ in range(5):
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, *command.split()], cwd=ROOT, capture_output=True, check=True
            )
            times.append(time.perf_counter() - started)
        print(f"{command}: {median(times):.2f} s")


if __name__ == "__main__":
    main()
