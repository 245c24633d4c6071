#!/usr/bin/env python3
"""What a lower precision and the engine do to a trained model's tags and F1."""

import argparse
from itertools import chain

import common
import ner
from cmvner.corpus.documents import document_ranges
from cmvner.scoring import score
from cmvner.settings import ENGINES
from cmvner.util.console import format_table

WAYS = [("openvino", "float32"), *((engine, "bfloat16") for engine in ENGINES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--ner_model_dir", default="dslim/bert-base-NER")
    flags = parser.parse_args()
    words, gold = common.read_conll(flags.corpus)
    documents = [words[part.start : part.stop] for part in document_ranges(words)]

    table, reference = [["engine", "precision", "equal tags, %", "F1"]], None
    for engine, precision in [("tensorflow", "float32"), *WAYS]:
        tagger = ner.load(flags.ner_model_dir, 0, engine=engine, precision=precision)
        # One vote for each word, so that no majority hides a change.
        sentences = chain.from_iterable(tagger.tag_documents(documents, "Single"))
        tags = [[word.tag for word in sentence] for sentence in sentences]
        reference = reference or tags
        equal = [a == b for a, b in zip(chain(*tags), chain(*reference), strict=True)]
        figures = sum(equal) / len(equal), score(gold, tags).f1
        table.append([engine, precision, *(f"{100 * figure:.2f}" for figure in figures)])
    print(format_table(table))


if __name__ == "__main__":
    main()
