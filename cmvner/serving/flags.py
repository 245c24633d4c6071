"""The flags that `predict` and `serve` share."""

import argparse
import math
from collections.abc import Callable

from cmvner.corpus.languages import known_language
from cmvner.settings import ENGINES, PRECISIONS
from cmvner.taggers.tagger import Tagger
from cmvner.util.console import flag_adder, number_parser
from cmvner.windows import DEFAULT_VOTES

# The signature of ner.load: a folder or hub name, a number of votes, and keywords.
Load = Callable[..., Tagger]
# Flags that go to `load` as keywords, but only when given: a user's own `load` may take none.
_LOAD_KEYWORDS = ("no_repeat", "precision", "engine")

_whole_number = number_parser(int, 0, math.inf, "a whole number from 0 up")


def add_tagging_flags(parser: argparse.ArgumentParser) -> None:
    add = flag_adder(parser)
    model = "a model folder, or a hub name such as dslim/bert-base-NER"
    add("--ner_model_dir MODEL", model, required=True)
    add("--method", "CMV, CMVP, First or Single (default: the model's own, usually CMV)")
    votes = "about how many windows vote on a word (default: %(default)s); 0 means all of them"
    add("--votes K", votes, DEFAULT_VOTES, type=_whole_number)
    once = "read a short document once (the default)"
    add("--no_repeat", once, action="store_const", const=True)
    again = "repeat it until it fills a window, as the thesis does"
    add("--repeat", again, action="store_const", const=False, dest="no_repeat")
    add("--precision", "of hidden states (default: float32)", choices=PRECISIONS)
    engines = "openvino starts sooner and is faster on a CPU (default: tensorflow)"
    add("--engine", engines, choices=ENGINES)
    language = "whose rules split raw text, such as fi or fr (default: the model's own, or en)"
    add("--language CODE", language, type=known_language)


def load_tagger(flags: argparse.Namespace, load: Load) -> Tagger:
    given = {name: value for name in _LOAD_KEYWORDS if (value := getattr(flags, name)) is not None}
    return load(flags.ner_model_dir, flags.votes, **given)
