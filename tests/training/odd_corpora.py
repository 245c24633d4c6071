"""Train and predict on tiny odd corpora, drawn from a seed: python odd_corpora.py REPLICAS SEED

It is a program because a process can divide its CPU into replicas only once.
"""

import random
import sys
from itertools import product

import numpy as np
from support import REFERENCE

import common
import ner
from cmvner.settings import Settings
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.sources import open_model
from cmvner.training.devices import start_devices
from cmvner.training.schedule import Examples
from cmvner.training.step import TrainingStep
from common import Task

WORDS = [".", "a", "-DOCSTART-", "\xad", "[SEP]", "[PAD]", "New York", "Unpronounceable" * 3]
LABELS = ("O", "I-X", "B-X")
KINDS = ("single", "documentwise", "context")
CORPORA_OF_EACH_KIND = 8


def draw(chance):
    words = [
        chance.choices(WORDS, k=chance.choice([1, 1, 2, 9])) for _ in range(chance.randint(1, 4))
    ]
    return words, [chance.choices(LABELS, k=len(sentence)) for sentence in words]


def main(replicas, seed):
    chance, devices = random.Random(seed), start_devices(0, replicas)
    bert = open_model(bert_folder := str(REFERENCE / "tiny-bert"))
    for crf in (False, True):
        # A trace serves every shape, so one network takes all the corpora.
        classifier = TokenClassifier(bert, Task(LABELS, 16, crf=crf), devices)
        step, tagger = TrainingStep(classifier, seed, 2), common.BertTagger(classifier)
        for kind, number in product(KINDS, range(CORPORA_OF_EACH_KIND)):
            words, tags = draw(chance) if number else ([["."]], [["O"]])
            packed = kind != "single" and chance.random() < 0.3
            settings = Settings(
                bert_model=bert_folder,
                max_seq_length=chance.choice([3, 4, 16]),
                nocontext=kind == "single",
                documentwise=kind == "documentwise",
                predict_position=0 if packed else chance.choice([0, 2, 99]),
                packed=packed,
                batch_size=chance.choice([1, 2, 5]),
                num_train_epochs=1,
            )
            print(crf, settings, words, tags)
            *_, examples, schedule = ner.preprocess(settings, words, tags, bert, seed)
            for windows in schedule.batches(seed):
                batch = Examples(*(array[windows] for array in examples))
                assert np.isfinite(step.take(1, 1e-3, step.prepare(1, batch))[0])
            tagger.max_seq_len = settings.max_seq_length
            for _, predicted in tagger.evaluate(words, settings):
                assert list(map(len, predicted)) == list(map(len, words))
                assert all(0 <= word.confidence <= 1.00001 for row in predicted for word in row)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
