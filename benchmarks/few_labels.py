#!/usr/bin/env python3
"""What a user with 300 labelled sentences of WikiGold gains from the rest of its text.

`picking` labels ten more documents. `two_voters` adds sentences that are model-labelled by a vote
of the perceptron and a small BERT, and `three_voters` has a second such BERT.

Each seed draws its own 300 sentences from documents 31 to 115, and the rest of those are its
unlabelled text. Scores are on documents 1 to 30 and 131 to 145. The ranking of --least_confident
was chosen by the scores on 116 to 130. Finished runs are kept, so this can be restarted.
"""

import argparse
import io
import json
import os
import random
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import accumulate
from pathlib import Path
from statistics import mean

import ner
from cmvner.corpus.documents import DOCUMENT_MARKER, document_ranges, starts_document
from cmvner.corpus.prediction_alignment import align
from cmvner.corpus.predictions import read_predictions
from cmvner.corpus.reading import read_corpus
from cmvner.scoring.bootstrap import Resampling, gain_of
from cmvner.util.console import format_table, percent, points

SEEDS, SENTENCES, PICKED = (1, 2, 3), 300, 10
# Each tagger's flags, and the method that is scored.
TAGGERS = {
    "perceptron": ("--tagger perceptron", "AP"),
    "bert": (
        "--bert_model google/bert_uncased_L-2_H-128_A-2 --documentwise --packed --votes 2 "
        "--max_seq_length 64 --batch_size 8 --learning_rate 1e-3 --num_train_epochs 8",
        "D-CMVV",
    ),
}
Document = list[str]  # each sentence's lines


def run(command: str) -> str:
    with redirect_stdout(io.StringIO()) as output:
        if ner.main(command.split()):
            raise SystemExit(f"failed: ner.py {command}")
    return output.getvalue()


def as_columns(documents: Sequence[Document]) -> str:
    return "".join(f"{DOCUMENT_MARKER}\tO\n\n" + "\n".join(each) + "\n" for each in documents)


def count_words(columns: str) -> int:
    return columns.count("\t") - columns.count(DOCUMENT_MARKER)


class Trial:
    """One seed's labelled sentences and unlabelled documents."""

    def __init__(self, pool: Sequence[Document], seed: int) -> None:
        self.seed, self.rest = seed, random.Random(seed).sample(pool, len(pool))
        labelled: list[Document] = []
        while missing := SENTENCES - sum(map(len, labelled)):
            labelled.append(self.rest.pop()[:missing])
        self._labelled = as_columns(labelled)
        Path(f"rest-{seed}.tsv").write_text(as_columns(self.rest), encoding="utf-8")

    def train(self, tagger: str, arm: str, added: str = "", seed_offset: int = 0) -> str:
        """The name of the run, which is also its model's folder."""
        name = f"{tagger}-{arm.replace(' ', '-')}-{self.seed}"
        if not Path(f"results/results-{name}.json").exists():
            Path(f"{name}.tsv").write_text(self._labelled + added, encoding="utf-8")
            run(
                f"{TAGGERS[tagger][0]} --train_data {name}.tsv --test_data test.tsv "
                f"--seed {self.seed + seed_offset} --output_file {name} --ner_model_dir {name}"
            )
        return name

    def predict(self, model: str, flags: str = "") -> str:
        return run(
            f"predict --ner_model_dir {model} --test_data rest-{self.seed}.tsv "
            f"--format jsonl {flags}"
        )


def picking(trial: Trial) -> dict[str, str]:
    """The corpus's own labels stand in for the user's corrections."""
    picked = trial.predict(trial.train("perceptron", "nothing"), f"--least_confident {PICKED}")
    numbers = sorted({json.loads(line)["document"] for line in picked.splitlines()})
    chosen = as_columns([trial.rest[number] for number in numbers])
    # The documents are in random order already.
    sizes = [count_words(as_columns([document])) for document in trial.rest]
    gaps = [abs(total - count_words(chosen)) for total in accumulate(sizes)]
    return {
        "random documents": as_columns(trial.rest[:PICKED]),
        "random with as many words": as_columns(trial.rest[: gaps.index(min(gaps)) + 1]),
        "least confident": chosen,
    }


def two_voters(trial: Trial) -> dict[str, str]:
    return silver(trial, [trial.train(tagger, "nothing") for tagger in TAGGERS])


def three_voters(trial: Trial) -> dict[str, str]:
    voters = [trial.train(tagger, "nothing") for tagger in TAGGERS]
    return silver(trial, [*voters, trial.train("bert", "other seed", seed_offset=100)])


def silver(trial: Trial, voters: Sequence[str]) -> dict[str, str]:
    files = [Path(f"{voter}.jsonl") for voter in voters]
    for voter, file in zip(voters, files, strict=True):
        if not file.exists():
            file.write_text(trial.predict(voter), encoding="utf-8")
    vote = f"vote {' '.join(map(str, files))}"
    return {
        f"plain vote of {len(voters)}": run(vote),
        f"agreed by {len(voters)}": run(f"{vote} --agreed_only"),
    }


def report(tagger: str, trials: Sequence[Trial], additions: Sequence[dict[str, str]]) -> None:
    """Each arm's F1, and how much the last arm gains over it."""
    files, words = defaultdict(list), defaultdict(list)
    for trial, arms in zip(trials, additions, strict=True):
        for arm, added in {"nothing": "", **arms}.items():
            name = trial.train(tagger, arm, added)
            files[arm].append(read_predictions(f"output/{name}-{TAGGERS[tagger][1]}.tsv"))
            words[arm].append(count_words(added))
    *_, last = files
    table = [[f"added for {tagger}", "words", "F1", "by seed", f"gain of {last}", "95% interval"]]
    for arm, own in files.items():
        gain = gain_of(align(own + files[last]), len(own), Resampling(paired=True))
        scores = [percent(mean(gain.f1_a)), " ".join(map(percent, gain.f1_a))]
        gains = [points(gain.difference), str(gain.interval)] if arm != last else ["", ""]
        table.append([arm, f"{mean(words[arm]):,.0f}", *scores, *gains])
    print(format_table(table), flush=True)


def main() -> None:
    studies = {study.__name__: study for study in (picking, two_voters, three_voters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="wikigold.conll.txt")
    parser.add_argument("study", choices=list(studies))
    parser.add_argument("--tagger", choices=list(TAGGERS), default="perceptron", help="to train")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/few-labels"))
    flags = parser.parse_args()

    corpus = read_corpus(flags.corpus)
    documents = [
        [
            "".join(map("{}\t{}\n".format, corpus.words[i], corpus.tags[i]))
            for i in numbers
            if not starts_document(corpus.words[i])
        ]
        for numbers in document_ranges(corpus.words)
    ]
    flags.output_dir.mkdir(parents=True, exist_ok=True)
    os.chdir(flags.output_dir)
    test = as_columns(documents[:30] + documents[130:145])
    Path("test.tsv").write_text(test, encoding="utf-8")
    trials = [Trial(documents[30:115], seed) for seed in SEEDS]
    report(flags.tagger, trials, list(map(studies[flags.study], trials)))


if __name__ == "__main__":
    main()
