"""List the recipes of the thesis and the slides, each with the flags that it stands for."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from cmvner.recipes import RECIPES, recipe_flags
from cmvner.recipes.slides import SLIDE_RECIPES, VOTE_RECIPES
from cmvner.study.voting import vote_arguments
from cmvner.util.flags import flag, parse_flags


@dataclass(frozen=True, kw_only=True)
class RecipesFlags:
    names: Sequence[str] = flag((), "NAME", "list only these recipes", positional=True)
    data_dir: str = flag("data", "DIR", "where the corpora are")
    models_dir: str = flag("models", "DIR", "where the models are")


def main(arguments: Sequence[str]) -> None:
    flags = parse_flags(RecipesFlags, arguments, "ner.py recipes", __doc__)
    for name in flags.names or [*RECIPES, *SLIDE_RECIPES, *VOTE_RECIPES]:
        if name in VOTE_RECIPES:
            meaning = vote_arguments(name)
        else:
            meaning = recipe_flags(name, flags.data_dir, flags.models_dir)
        print(f"{name}\t{shlex.join(meaning)}")
