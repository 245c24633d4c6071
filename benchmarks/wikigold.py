#!/usr/bin/env python3
"""The WikiGold measurements in the docs, of fewer windows in prediction and in training.

Every system trains on the first 115 documents and tags the other 30. Settings are chosen on the
first 15 of those, and reported on the last 15. Finished runs are kept, so this can be restarted.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, stdev

import common
from cmvner.corpus.predictions import read_predictions
from cmvner.run.command_line import parse_settings
from cmvner.scoring import Scores, score
from cmvner.taggers.bert.training_set import plan_epochs
from cmvner.util.console import format_table

NER = Path(__file__).resolve().parent.parent / "ner.py"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DATA = "--train_data train.txt --test_data held-out.txt"
SEEDS, VOTES = (1, 2, 3), (0, 4, 3, 2, 1)
# The last line of the training documents, and of the development ones.
TRAIN_LINES, DEV_LINES = 32323, 37855

USUAL = (
    f"--bert_model {MINILM} --documentwise --num_train_epochs 2 --batch_size 8 --learning_rate 2e-4"
)
PACKED = {
    "batch-2": "--num_train_epochs 3 --batch_size 2",
    "rate-4e-4": "--num_train_epochs 3 --batch_size 4 --learning_rate 4e-4",
    "overlap": "--packed_overlap 0.33 --batch_size 4",
    "epochs-4": "--num_train_epochs 4 --batch_size 2",
    "epochs-4-batch-1": "--num_train_epochs 4 --batch_size 1",
    "epochs-4-rate-3e-4": "--num_train_epochs 4 --batch_size 2 --learning_rate 3e-4",
    "overlap-half": "--packed_overlap 0.5 --batch_size 2",
}
LONG = f"{USUAL} --packed --max_seq_length 512 --batch_size 1"


def run_all(runs: Sequence[tuple[str, str, int]]) -> None:
    """Run each (name, flags, seed), one on each core."""

    def run(name: str, flags: str, seed: int) -> None:
        if Path(f"results/results-{name}-{seed}.json").exists():
            return
        arguments = f"{DATA} {flags} --seed {seed} --output_file {name}-{seed}".split()
        threads = {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
        with Path(f"{name}-{seed}.log").open("w") as log:
            command = [sys.executable, str(NER), *arguments]
            subprocess.run(command, env=os.environ | threads, stdout=log, stderr=log, check=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, *zip(*runs, strict=True)))


def half(run: str, part: str) -> str:
    """The file of one part of a run's predictions: "dev", "test" or "all"."""
    lines = Path(f"output/{run}.tsv").read_bytes().splitlines(keepends=True)
    cut = DEV_LINES - TRAIN_LINES
    path = Path(part, f"{run}.tsv")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join({"dev": lines[:cut], "test": lines[cut:], "all": lines}[part]))
    return str(path)


def scores_of(path: str) -> Scores:
    file = read_predictions(path)
    assert file.gold is not None
    return score(file.sentences(file.gold), file.sentences(file.predicted))


def f1(name: str, method: str, part: str, seeds: Sequence[int] = SEEDS) -> list[float]:
    return [100 * scores_of(half(f"{name}-{seed}-{method}", part)).f1 for seed in seeds]


def spread(values: list[float]) -> str:
    return f"{mean(values):.2f}" + (f" ({stdev(values):.2f})" if len(values) > 1 else "")


def votes() -> None:
    run_all([("votes-0", f"{LONG} --ner_model_dir long-{seed}", seed) for seed in SEEDS])
    loaded = "--documentwise --use_ner_model --ner_model_dir long-{} --votes {}"
    run_all([(f"votes-{k}", loaded.format(seed, k), seed) for k in VOTES[1:] for seed in SEEDS])
    words, tags = common.read_conll("held-out.txt")
    data = common.process_sentences(words, tags, common.load_tokenizer(MINILM), 512, 0, True)
    table = [["--votes", "windows", "CMV", "CMV-P"]]
    for k in VOTES:
        count = len(common.thin_windows(data.windows, k) if k else data.windows)
        scores = (spread(f1(f"votes-{k}", method, "all")) for method in ("D-CMV", "D-CMVP"))
        table.append([str(k), str(count), *scores])
    print(format_table(table), "\nFirst:", spread(f1("votes-0", "D-F", "all")))


def packed() -> None:
    schedules = {name: f"{USUAL} --packed {flags}" for name, flags in PACKED.items()}
    run_all([("usual", USUAL, s) for s in SEEDS] + [(*item, 1) for item in schedules.items()])
    best = max(PACKED, key=lambda name: f1(name, "D-CMV", "dev", [1]))
    run_all([(best, schedules[best], seed) for seed in SEEDS])

    words, tags = common.read_conll("train.txt")
    data = common.process_sentences(words, tags, common.load_tokenizer(MINILM), 128, 0, True)
    table = [["", "pieces", "dev F1, seed 1", "dev F1", "test F1"]]
    for name, flags in {"usual": USUAL, **schedules}.items():
        settings = parse_settings(f"{DATA} {flags}".split())
        planned, epochs = plan_epochs(data, settings, 1)
        pieces = sum(planned.windows[index].length + 1 for epoch in epochs for index in epoch)
        repeated = name in ("usual", best)
        means = [spread(f1(name, "D-CMV", part)) if repeated else "" for part in ("dev", "test")]
        table.append([name, f"{pieces:,}", spread(f1(name, "D-CMV", "dev", [1])), *means])
    print(format_table(table))


def main() -> None:
    studies = {study.__name__: study for study in (votes, packed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="wikigold.conll.txt")
    parser.add_argument("studies", nargs="+", choices=list(studies))
    parser.add_argument("--output_dir", type=Path, default=Path("runs/wikigold-benchmark"))
    flags = parser.parse_args()

    lines = flags.corpus.read_bytes().splitlines(keepends=True)
    flags.output_dir.mkdir(parents=True, exist_ok=True)
    os.chdir(flags.output_dir)
    Path("train.txt").write_bytes(b"".join(lines[:TRAIN_LINES]))
    Path("held-out.txt").write_bytes(b"".join(lines[TRAIN_LINES:]))
    for name in flags.studies:
        studies[name]()


if __name__ == "__main__":
    main()
