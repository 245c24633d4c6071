#!/usr/bin/env python3
"""Time the BiLSTM-CRF and Flair's in turn, on the same sentences, vectors, sizes and threads.

Flair gets an environment of its own, made on first use.
"""

import argparse
import json
import os
import random
import tempfile
from functools import partial
from itertools import chain
from pathlib import Path

from contest import Contender, Entrant, add_environment_flags, peer_python
from speed import in_turns, row

import common
from cmvner.corpus.tags import spans_of
from cmvner.taggers.bilstm.embeddings.vectors import WordVectors
from cmvner.util.console import format_table

THREAD_LIMITS = ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
INPUTS = {"vectors": "vectors", "lms": "vectors and two LMs"}


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--word_vectors", required=True)
    parser.add_argument("--train_data", default="data/conll2002/esp.train")
    parser.add_argument("--sentences", type=int, default=320, help="to train on, and to predict")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--lm_units", type=int, default=384)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds of each task")
    add_environment_flags(parser)
    return parser.parse_args()


def write_work(flags: argparse.Namespace, folder: Path) -> None:
    """A seeded sample of the corpus, and the vectors of its words."""
    corpus = list(zip(*common.read_conll(flags.train_data), strict=True))
    words, tags = zip(*random.Random(1).sample(corpus, 2 * flags.sentences), strict=True)
    work = {
        "words": words[::2],
        "tags": tags[::2],
        "spans": [list(spans_of(sentence)) for sentence in tags[::2]],
        "test": words[1::2],
        "lm_units": flags.lm_units,
    }
    (folder / "work.json").write_text(json.dumps(work))

    vectors = WordVectors.read(flags.word_vectors)
    known = sorted(word for word in set(chain(*words)) if vectors.covers(word) and " " not in word)
    with (folder / "vectors.txt").open("w", encoding="utf-8") as file:
        print(len(known), vectors.width, file=file)
        for word, vector in zip(known, vectors.embed([[known]]), strict=True):
            print(word, *vector, file=file)


def main() -> None:
    flags = parse_flags()
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(flags.threads)), CUDA_VISIBLE_DEVICES="")
    pythons = {program: peer_python(program, flags) for program in ("flair", "cmv_ner_bilstm")}
    print(f"{flags.sentences} sentences, {flags.threads} threads; medians of {flags.rounds} rounds")
    with tempfile.TemporaryDirectory() as folder:
        write_work(flags, Path(folder))
        for inputs in flags.inputs:
            theirs, ours = (
                Contender(Entrant(program, variant=inputs), python, Path(folder), "epoch")
                for program, python in pythons.items()
            )
            table = [[f"CPU seconds, {INPUTS[inputs]}", "cmv-ner", "Flair", "ratio"]]
            for task in ("epoch", "prediction"):
                timers = (partial(side.seconds_for, task) for side in (ours, theirs))
                table.append(row(task, *in_turns(flags.rounds, *timers)))
            table.append(row("peak memory, GB", ours.peak_gb, theirs.peak_gb))
            print(f"\n{format_table(table)}", flush=True)
            ours.close()
            theirs.close()


if __name__ == "__main__":
    main()
