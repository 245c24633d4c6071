"""All scores as one data frame, with a row for each run, scored file and method.

run, flag        the run's place in the list of runs, and the flag that named the scored file
model, split     the label under which repetitions are averaged, and "dev" or "test"
system           the same label without the scored file; it links a test score to its search
published        the thesis's name for the model and corpus, or ""
data             what tells the scored file from others
windows          those of training: "context", "documentwise" or "single"
method           as the run names it: CMV, D-F, NC, a position ...
is_trial         whether the hyperparameters were being tried, and not just taken from a recipe
train_dev        whether the development data was trained on
epochs, batch_size, learning_rate    UNUSED where they play no part
precision, recall, f1                in percent
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from cmvner.errors import InputError
from cmvner.recipes import RECIPES
from cmvner.study.grid.plan import FINAL, SEARCH
from cmvner.study.report import thesis
from cmvner.study.report.roles import DEV, TEST, Roles, grid_stage
from cmvner.study.report.runs import ScoredRun
from cmvner.study.report.systems import distinct_names, systems_of
from cmvner.util.console import notice, warn

HYPERPARAMETERS = ["epochs", "batch_size", "learning_rate"]
MEASURES = ["precision", "recall", "f1"]
# Not NaN, which is unequal to itself and so makes a poor key.
UNUSED = -1


def score_frame(runs: Sequence[ScoredRun], roles: Roles) -> pd.DataFrame:
    roles.check(runs)
    systems = zip(runs, systems_of(runs, roles), strict=True)
    frame = pd.DataFrame(
        {"run": number, **row}
        for number, (run, system) in enumerate(systems)
        for row in _rows(run, *system, roles)
    )
    if frame.empty:
        raise InputError(f"{runs[0].path}: no run has scores; give runs labelled --test_data")
    for run in runs:
        if not any(run.scores.values()):
            warn(f"{run.path}: has no scores, so the report leaves it out")
    for split, name in ((DEV, "development"), (TEST, "test")):
        files = frame.loc[frame["split"] == split, "file"].unique()
        notice(f"{name} scores: {', '.join(sorted(files)) or 'none'}")
    frame = _without_dev_scores_of_final_runs(_without_scores_on_training_data(frame))
    frame = _unpublished_if_counts_differ(_without_repeats(frame))
    return frame.assign(model=_model_labels(frame))


def _rows(run: ScoredRun, system: str, row: str | None, roles: Roles) -> Iterator[dict[str, Any]]:
    if run.settings.get("train_on_dev"):
        added = "dev_data"
    else:
        added = "train_data" if roles.joins_train_and_dev(run.file("train_data")) else ""
    stage, hyperparameters = grid_stage(run), _hyperparameters(run)
    recipe = RECIPES.get(str(run.settings.get("recipe")))
    of_recipe = recipe and [recipe.epochs, recipe.batch_size, recipe.learning_rate]
    of_run = {
        "system": system,
        "is_thesis_system": row is not None,
        "windows": _windows(run),
        "seed": run.seed,
        "stage": stage,
        "is_trial": stage == SEARCH or hyperparameters != of_recipe,
        "train_dev": bool(added),
        "added": run.identity(added),
        "added_file": run.file(added),
        **dict(zip(HYPERPARAMETERS, hyperparameters, strict=True)),
    }
    # If both flags name one file, its scores count once.
    for data, flag in {run.identity(flag): flag for flag in sorted(run.scores)}.items():
        split, file = roles.split(run, flag), run.file(flag)
        published = row if row and thesis.is_published_file(row, file, split) else ""
        of_file = {"flag": flag, "split": split, "data": data, "file": file, "published": published}
        for method, score in run.scores[flag].items():
            percentages = {name: 100 * getattr(score, name) for name in MEASURES}
            yield {**of_run, **of_file, "method": method, "gold": score.gold, **percentages}


def _windows(run: ScoredRun) -> str:
    methods = {method for of_file in run.scores.values() for method in of_file}
    if "NC" in methods:
        return "single"
    return "documentwise" if any(method.startswith("D-") for method in methods) else "context"


def _hyperparameters(run: ScoredRun) -> list[float]:
    flags = ("num_train_epochs", "batch_size", "learning_rate")
    loaded = run.settings.get("use_ner_model")
    values = [run.settings.get(f) if run.kind.takes(f) and not loaded else None for f in flags]
    return [UNUSED if value is None else value for value in values]


def _without_scores_on_training_data(frame: pd.DataFrame) -> pd.DataFrame:
    leaks = frame["train_dev"] & (frame["split"] == DEV)
    if leaks.all():
        raise InputError(
            "every run was trained on development data and scored on it; "
            "if the scored file is test data, name it with --test_files"
        )
    if leaks.any():
        runs = frame.loc[leaks, "run"].nunique()
        warn(f"left out the development scores of runs that trained on that data: {runs}")
    return frame[~leaks]


def _without_dev_scores_of_final_runs(frame: pd.DataFrame) -> pd.DataFrame:
    """A grid's final runs score the development data again, which must not alter its search."""
    in_search = frame["stage"] == SEARCH
    searched = in_search.groupby([frame[key] for key in ("system", "windows", "data")])
    is_final_dev = (frame["stage"] == FINAL) & (frame["split"] == DEV)
    is_again = is_final_dev & searched.transform("any")
    if runs := frame.loc[is_again, "run"].nunique():
        notice(f"left out the development scores of final runs, as the search has its own: {runs}")
    return frame[~is_again]


def _without_repeats(frame: pd.DataFrame) -> pd.DataFrame:
    """Count a run once that was made twice, as two recipes with the same settings make it.

    The same seed and the same scores are no new sample, and would shrink the deviation.
    """
    same = ["system", "split", "data", "windows", "added", *HYPERPARAMETERS, "method", "seed"]
    # The twin with more methods stays whole, so that its positions keep their CMV score.
    sizes = frame.groupby("run")["method"].transform("size")
    fullest_first = frame.loc[(-sizes).sort_values(kind="stable").index]
    is_repeat = fullest_first.duplicated([*same, *MEASURES]).sort_index()
    is_repeat &= frame["seed"].notna()
    if runs := frame.loc[is_repeat, "run"].nunique():
        notice(f"counted once, as another run has their settings, seed and scores: {runs}")
    frame = frame[~is_repeat]
    for system in frame.loc[frame["seed"].notna() & frame.duplicated(same), "system"].unique():
        warn(f"{system}: runs with the same seed and settings differ in score; each is counted")
    return frame


def _unpublished_if_counts_differ(frame: pd.DataFrame) -> pd.DataFrame:
    """Withhold the published figure where the count of entities belies a file's name."""
    frame = frame.copy()
    counted = frame[(frame["published"] != "") & frame["gold"].notna()]
    for first in counted.drop_duplicates(["data", "split"]).itertuples():
        expected = thesis.published_entities(first.published, first.split)
        if first.gold != expected:
            warn(
                f"{first.file} has {first.gold:.0f} entities and the thesis's file {expected}, "
                "so its scores get no published figure"
            )
            frame.loc[frame["data"] == first.data, "published"] = ""
    # Copies of one file under several names are the same data, and share a row.
    groups = frame.groupby(["system", "split", "data"])["published"]
    return frame.assign(published=groups.transform("max"))


def _model_labels(frame: pd.DataFrame) -> pd.Series:
    """A system's label, extended where its runs differ in the file scored or the file added."""
    labels = frame["system"].copy()
    # Nor may a row bear the thesis's bare name if it was scored on other data.
    is_foreign = frame["is_thesis_system"] & (frame["published"] == "")
    for rows, identity, file, phrase in (
        (frame, "data", "file", "scored on"),
        (frame[frame["train_dev"]], "added", "added_file", "trained with"),
    ):
        for _, group in rows.groupby(["system", "split"]):
            files = dict(zip(group[identity], group[file], strict=True))
            if len(files) > 1 or (identity == "data" and is_foreign[group.index].any()):
                labels[group.index] += f", {phrase} " + group[identity].map(distinct_names(files))
    return labels
