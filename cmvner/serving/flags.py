"""The flags that `predict` and `serve` share."""

import argparse
import math
from collections.abc import Callable

from cmvner.base.console import number_parser
from cmvner.corpus.text import DEFAULT_LANGUAGE
from cmvner.taggers.tagger import Tagger

# The signature of ner.load: a folder or hub name, and a number of votes.
Load = Callable[[str, int | None], Tagger]

# The most that take under a fifth of the windows; docs/speed.md has what they cost in F1.
DEFAULT_VOTES = 3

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
        default=DEFAULT_VOTES,
        metavar="K",
        help="about how many windows vote on a word (default: %(default)s); 0 means all of them",
    )
    parser.add_argument(
        "--language",
        default=DEFAULT_LANGUAGE,
        metavar="CODE",
        help="whose rules split raw text into sentences, such as de or fi (default: %(default)s)",
    )
