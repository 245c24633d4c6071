"""The flags that `predict` and `serve` share."""

import argparse
import math
from collections.abc import Callable

from cmvner.base.console import flag_adder, number_parser
from cmvner.corpus.text import DEFAULT_LANGUAGE
from cmvner.settings import ENGINES, PRECISIONS
from cmvner.taggers.tagger import Tagger

# The signature of ner.load: a folder or hub name, a number of votes, and keywords.
Load = Callable[..., Tagger]
# Flags that go to `load` as keywords, but only when given: a user's own `load` may take none.
_LOAD_KEYWORDS = ("no_repeat", "precision", "engine")

# The most that take under a fifth of the windows; docs/speed.md has what they cost in F1.
DEFAULT_VOTES = 3
_whole_number = number_parser(int, 0, math.inf, "a whole number from 0 up")


def add_tagging_flags(parser: argparse.ArgumentParser) -> None:
    add = flag_adder(parser)
    model = "a model folder, or a hub name such as dslim/bert-base-NER"
    add("--ner_model_dir MODEL", model, required=True)
    add("--method", "CMV, CMVP, First or Single (default: the model's own, usually CMV)")
    votes = "about how many windows vote on a word (default: %(default)s); 0 means all of them"
    add("--votes K", votes, DEFAULT_VOTES, type=_whole_number)
    once = "read a short document once, instead of repeating it until it fills a window"
    add("--no_repeat", once, action="store_true")
    add("--precision", "of hidden states (default: float32)", choices=PRECISIONS)
    engines = "openvino starts sooner and is faster on a CPU (default: tensorflow)"
    add("--engine", engines, choices=ENGINES)
    language = "whose rules split raw text into sentences and words, such as fi or fr"
    add("--language CODE", language, DEFAULT_LANGUAGE)


def load_tagger(flags: argparse.Namespace, load: Load) -> Tagger:
    given = {name: getattr(flags, name) for name in _LOAD_KEYWORDS if getattr(flags, name)}
    return load(flags.ner_model_dir, flags.votes, **given)
