#!/usr/bin/env python3
"""The perceptron's CPU time in prediction, with 20 entity types and with 200.

Each name of a real corpus gets one of that many types, by a checksum of its first word.
"""

import argparse
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

from cmvner.corpus.reading import read_corpus
from cmvner.corpus.tags import spans_of, tags_of
from cmvner.taggers.perceptron.lexicons import Lexicons
from cmvner.taggers.perceptron.training import train_perceptron
from cmvner.taggers.tagger import Tagger, Text
from cmvner.util.console import format_table

TYPES, TEST_SENTENCES = (20, 200), 300
TRAINING_SENTENCES, EPOCHS, ROUNDS = 300, 2, 3


def trained(words: Text, tags: Text, types: int) -> Tagger:
    def retyped(sentence: Sequence[str], gold: Sequence[str]) -> list[str]:
        spans = [
            span._replace(type=f"T{zlib.crc32(sentence[span.start].encode()) % types}")
            for span in spans_of(gold)
        ]
        return tags_of(spans, len(gold))

    # One made-up name of each type, so that no label is missing.
    names = [[f"Name{number}", "Jr"] for number in range(types)]
    their_tags = [[f"B-T{number}", f"I-T{number}"] for number in range(types)]
    all_tags = [*map(retyped, words, tags), *their_tags]
    return train_perceptron([*words, *names], all_tags, Lexicons(), EPOCHS, seed=1)


def microseconds_a_word(tagger: Tagger, words: Text) -> float:
    seconds = []
    for _ in range(ROUNDS):
        began = time.process_time()
        tagger.tag_document(words)
        seconds.append(time.process_time() - began)
    return 1e6 * min(seconds) / sum(map(len, words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train_data", type=Path, default=Path("data/conll2002/esp.train"))
    parser.add_argument("--test_data", type=Path, default=Path("data/conll2002/esp.testa"))
    flags = parser.parse_args()
    train, test = read_corpus(flags.train_data), read_corpus(flags.test_data)
    text = train.words[:TRAINING_SENTENCES], train.tags[:TRAINING_SENTENCES]
    taggers = [trained(*text, types) for types in TYPES]

    table = [["µs a word", *(f"{types} types" for types in TYPES), "ratio"]]
    plain = [tagger.without_confidences() for tagger in taggers]
    for name, pair in {"tags alone": plain, "with confidences": taggers}.items():
        few, many = (microseconds_a_word(tagger, test.words[:TEST_SENTENCES]) for tagger in pair)
        table.append([name, f"{few:.0f}", f"{many:.0f}", f"{many / few:.1f}"])
    print(format_table(table, text_columns=1))


if __name__ == "__main__":
    main()
