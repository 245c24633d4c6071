"""List the recipes of the thesis and the slides, each with the flags that it stands for."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from cmvner.recipes import RECIPES, recipe_flags
from cmvner.recipes.slides import SLIDE_RECIPES, VOTE_RECIPES
from cmvner.run.records import prediction_path
from cmvner.util.flags import (
    flag,
    parse_flags,
)


@dataclass(frozen=True, kw_only=True)
class RecipesFlags:
    names: Sequence[str] = flag((), "NAME", "list only these recipes", positional=True)
    data_dir: str = flag("data", "DIR", "where the corpora are")
    models_dir: str = flag("models", "DIR", "where the models are")


def main(arguments: Sequence[str]) -> None:
    options = parse_flags(RecipesFlags, arguments, "ner.py recipes", __doc__)
    for name in options.names or [*RECIPES, *SLIDE_RECIPES, *VOTE_RECIPES]:
        if vote := VOTE_RECIPES.get(name):
            files = (prediction_path(".", m, "test", of) for m, of in vote.members.items())
            rule = ["--min_agreement", str(vote.min_agreement), "--backoff", vote.backoff]
            flags = ["vote", *map(str, files), *rule]
        else:
            flags = recipe_flags(name, options.data_dir, options.models_dir)
        print(f"{name}\t{shlex.join(flags)}")
