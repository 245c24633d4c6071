"""List the recipes of the thesis and the slides, each with the flags that it stands for."""

import shlex
from collections.abc import Sequence

from cmvner.recipes import RECIPES, recipe_flags
from cmvner.recipes.slides import SLIDE_RECIPES, VOTE_RECIPES
from cmvner.run.records import prediction_path
from cmvner.util.console import Parser


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="ner.py recipes", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="list only these recipes")
    parser.add_argument("--data_dir", default="data", help="the corpora (default: %(default)s)")
    parser.add_argument("--models_dir", default="models", help="the models (default: %(default)s)")
    options = parser.parse_args(arguments)
    for name in options.names or [*RECIPES, *SLIDE_RECIPES, *VOTE_RECIPES]:
        if vote := VOTE_RECIPES.get(name):
            files = (prediction_path(".", m, "test", of) for m, of in vote.members.items())
            rule = ["--min_agreement", str(vote.min_agreement), "--backoff", vote.backoff]
            flags = ["vote", *map(str, files), *rule]
        else:
            flags = recipe_flags(name, options.data_dir, options.models_dir)
        print(f"{name}\t{shlex.join(flags)}")
