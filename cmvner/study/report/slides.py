"""The runs of the slides' recipes, each beside its published figure."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cmvner.recipes import slides
from cmvner.study.recipe_changes import changed_flags, sources_among
from cmvner.study.report.roles import DEV, TEST
from cmvner.study.report.runs import ScoredRun
from cmvner.study.report.systems import extended_label
from cmvner.study.report.tables import gap
from cmvner.util.console import warn

_ORDER = [*slides.SLIDE_RECIPES, *slides.VOTE_RECIPES]


def slides_table(frame: pd.DataFrame, runs: Sequence[ScoredRun]) -> pd.DataFrame:
    rows = []
    for number, scores in frame.groupby("run"):
        run = runs[int(str(number))]
        if (name := run.settings.get("recipe")) in _ORDER and (row := _row(name, run, scores)):
            rows.append({"order": _ORDER.index(name), **row})
    if not rows:
        return pd.DataFrame()
    groups = pd.DataFrame(rows).groupby(["order", "recipe", "published_as"], as_index=False)
    table = groups.agg(
        runs=("f1", "size"),
        dev_f1=("dev_f1", "mean"),
        f1=("f1", "mean"),
        f1_sd=("f1", "std"),
        published_f1=("published_f1", "mean"),
    )
    table = table[["recipe", "runs", "dev_f1", "f1", "f1_sd", "published_as", "published_f1"]]
    return table.assign(f1_gap=gap(table, "f1"))


def _row(name: str, run: ScoredRun, scores: pd.DataFrame) -> dict[str, Any] | None:
    f1 = scores.set_index(["split", "method"])["f1"]
    if vote := slides.VOTE_RECIPES.get(name):
        method, sources = slides.VOTE, []
        label = extended_label(name, run.settings.get("changes", {}))
        published_as = f"Best member + {vote.published_gain}"
        published = round(f1.get((TEST, slides.BEST_MEMBER), float("nan")), 2) + vote.published_gain
    else:
        _, method, published, published_as = slides.SLIDE_RECIPES[name]
        changed = changed_flags(name, run.settings)
        label = extended_label(name, changed)
        sources = sources_among(changed)
    entities = scores.loc[scores["split"] == TEST, "gold"]
    if (TEST, method) not in f1:
        return None
    if sources or (entities != slides.corpus_of(name).test_entities).any():
        warn(f"{run.path}: has not the model or data of {name}, so it gets no published figure")
        return None
    own = {"dev_f1": f1.get((DEV, method), float("nan")), "f1": f1[TEST, method]}
    return {"recipe": label, **own, "published_as": published_as, "published_f1": published}
