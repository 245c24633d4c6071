"""The flags that `predict` and `serve` share."""

import argparse
import math
from collections.abc import Callable

from cmvner.console import number_parser
from cmvner.corpus.text import DEFAULT_LANGUAGE
from cmvner.tagger import Tagger

# The signature of ner.load: a folder or hub name, and a number of votes.
Load = Callable[[str, int | None], Tagger]

whole_number = number_parser(int, 0, math.inf, "a whole number from 0 up")


def add_tagging_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ner_model_dir",
        required=True,
        metavar="MODEL",
        help="a model folder, or a hub name such as dslim/bert-base-NER",
    )
    parser.add_argument(
        "--method", help="CMV, CMVP, First or Single (default: the model's own, usually CMV)"
    )
    parser.add_argument(
        "--votes",
        type=whole_number,
        metavar="N",
        help="how many windows vote on a word; fewer is faster, and 0 means every window",
    )
    parser.add_argument(
        "--language",
        default=DEFAULT_LANGUAGE,
        metavar="CODE",
        help="whose rules split raw text into sentences, such as de or fi (default: %(default)s)",
    )
