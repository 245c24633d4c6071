"""List the recipes of the thesis's runs, each with the flags that it stands for."""

import shlex
from collections.abc import Sequence

from cmvner.base.console import Parser
from cmvner.thesis.recipes import RECIPES, recipe_flags


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="ner.py recipes", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="list only these recipes")
    parser.add_argument("--data_dir", default="data", help="the corpora (default: %(default)s)")
    parser.add_argument("--models_dir", default="models", help="the models (default: %(default)s)")
    options = parser.parse_args(arguments)
    for name in options.names or RECIPES:
        print(f"{name}\t{shlex.join(recipe_flags(name, options.data_dir, options.models_dir))}")
