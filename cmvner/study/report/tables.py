"""The report's tables of scores: the thesis's Tables 6.1, 6.2 and 6.3, and that of the slides."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from cmvner.recipes import slides
from cmvner.recipes.published import published_rows
from cmvner.study.report.formats import ReportTable
from cmvner.study.report.frame import HYPERPARAMETERS, MEASURES, extended_label
from cmvner.study.report.names import DEV, TEST
from cmvner.study.scored_runs import ScoredRun, sources_among
from cmvner.taggers.kinds import KINDS
from cmvner.util.console import warn

METHODS = {name: title for kind in KINDS.values() for name, title in kind.methods.items()}
SCORED = ["system", "model", "published", "split", "windows"]
ROW = ["system", "model", "published", "windows", "method"]
NO_DEV_SCORES = "No development scores. If --test_data was a development file, see --dev_files."
LEGEND = "Percent: the mean of the runs, and in parentheses their sample standard deviation."
GAP = (
    "Gap is our mean less the published one, for which the thesis used length 512 and, "
    "except for Spanish, documentwise windows."
)
_SLIDE_ORDER = [*slides.SLIDE_RECIPES, *slides.VOTE_RECIPES]


def means(frame: pd.DataFrame) -> pd.DataFrame:
    """The count, mean and sample deviation of the repetitions of each setting and method."""
    measures = {
        name + suffix: (name, statistic)
        for name in MEASURES
        for suffix, statistic in (("", "mean"), ("_sd", "std"))
    }
    groups = frame.groupby([*SCORED, "train_dev", *HYPERPARAMETERS, "method"], as_index=False)
    return groups.agg(runs=("f1", "size"), is_trial=("is_trial", "any"), **measures)


def best_on_dev(summary: pd.DataFrame) -> pd.DataFrame:
    """For each model and method, the setting with the highest mean F1 on development data."""
    dev = summary[summary["split"] == DEV]
    dev = dev.assign(settings_tried=dev.groupby(ROW)["f1"].transform("size"))
    order = dev.assign(order=-dev["f1"].round(9)).sort_values(["order", *HYPERPARAMETERS])
    return order.drop_duplicates(ROW).drop(columns="order")


def score_tables(frame: pd.DataFrame, summary: pd.DataFrame) -> list[ReportTable]:
    """Their titles have the thesis's numbers only if some run has its model and corpus."""
    _warn_of_uneven_search(summary)
    tables = [_best_settings(summary), _first_against_cmv(frame), _final_scores(summary)]
    if (frame["published"] == "").all():
        return tables
    return [
        replace(table, title=f"Table {table.name.removeprefix('table-')}: {table.title}")
        for table in tables
    ]


def _warn_of_uneven_search(summary: pd.DataFrame) -> None:
    """A mean of fewer runs is noisier, and so wins a search more often than it should."""
    dev = summary[summary["split"] == DEV]
    counts = dev.groupby(ROW)["runs"].agg(["min", "max"]).reset_index()
    for row in counts[counts["min"] < counts["max"]].drop_duplicates("model").itertuples():
        warn(f"{row.model}: the settings compared have from {row.min} to {row.max} runs each")


def _best_settings(summary: pd.DataFrame) -> ReportTable:
    table = _with_published(_thesis_methods(best_on_dev(summary)))
    table["published_f1"] = table["published_dev_f1"]
    table["f1_gap"] = _gap(table, "f1")
    columns = ["settings_tried", "runs", "f1", "f1_sd", "published_f1", "f1_gap"]
    published = [f"published_{name}" for name in HYPERPARAMETERS]
    table = _in_thesis_order(table)[["model", "method", *HYPERPARAMETERS, *columns, *published]]
    notes = [NO_DEV_SCORES if table.empty else _legend(table)]
    return ReportTable("table-6.1", "The best settings on development data", table, notes)


def _first_against_cmv(frame: pd.DataFrame) -> ReportTable:
    dev = _thesis_methods(frame[frame["split"] == DEV])
    setting = ["epochs", "learning_rate", "batch_size"]  # in the thesis's order
    keys = ["model", "published", "variant", *setting]
    cmv, first = (dev.loc[dev["name"] == name, ["run", *keys, "f1"]] for name in ("CMV", "First"))
    pairs = cmv.merge(first, on=["run", *keys], suffixes=("_cmv", "_first"))
    table = pairs.groupby(keys, as_index=False).agg(
        runs=("run", "size"),
        cmv=("f1_cmv", "mean"),
        cmv_sd=("f1_cmv", "std"),
        first=("f1_first", "mean"),
        first_sd=("f1_first", "std"),
    )
    table["model"] = table["model"].astype(str) + table["variant"].astype(str)
    table["difference"] = (table["cmv"] - table["first"]).round(9)
    table = table.sort_values(["model", *setting])

    wins = table["difference"] < 0
    notes = [
        f"{model}: First beats CMV in {of_model.sum()} of {len(of_model)} settings."
        for model, of_model in wins.groupby(table["model"])
    ]
    return ReportTable(
        "table-6.2",
        "Settings in which First beats CMV on development data",
        table[wins].drop(columns=["published", "variant"]),
        notes or ["No development scores of CMV and First."],
    )


def _final_scores(summary: pd.DataFrame) -> ReportTable:
    test = summary[summary["split"] == TEST]
    keys = [*ROW, *HYPERPARAMETERS]
    plain = test[~test["train_dev"]]
    joined = test.loc[test["train_dev"], [*keys, "runs", "f1", "f1_sd"]].rename(
        columns={"runs": "runs_train_dev", "f1": "f1_train_dev", "f1_sd": "f1_train_dev_sd"}
    )
    table = _only_chosen_settings(
        _with_published(_thesis_methods(plain.merge(joined, "outer", keys))), summary
    )
    columns = ["model", "method", *HYPERPARAMETERS, "settings_from", "runs"]
    for name in [*MEASURES, "f1_train_dev"]:
        table[f"{name}_gap"] = _gap(table, name)
        columns += ["runs_train_dev"] if name == "f1_train_dev" else []
        columns += [name, f"{name}_sd", f"published_{name}", f"published_{name}_sd", f"{name}_gap"]
    table = _in_thesis_order(table)[columns]

    notes = ["No test scores." if table.empty else _legend(table)]
    if table.duplicated(["model", "method"]).any():
        notes.append("Where development data chose none of the settings tested, all are listed.")
    return ReportTable("table-6.3", "Results on test data", table, notes)


def _legend(rows: pd.DataFrame) -> str:
    return f"{LEGEND} {GAP}" if rows["published_f1"].notna().any() else LEGEND


def reported_settings(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows of `summary` that Tables 6.1 and 6.3 show, in order, with the method as `key`."""
    dev, test = (
        _with_published(_thesis_methods(rows))
        for rows in (best_on_dev(summary), summary[summary["split"] == TEST])
    )
    parts = [_only_chosen_settings(test, summary), dev]
    rows = pd.concat([part for part in parts if not part.empty] or parts, ignore_index=True)
    return _in_thesis_order(rows.assign(key=rows["method"]))


def all_means_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Every setting and method, start positions included: the numbers behind the plots."""
    keys = ["model", "split", "windows", "train_dev", *HYPERPARAMETERS]
    position = pd.to_numeric(summary["method"], errors="coerce").fillna(0)
    table = summary.assign(position=position).sort_values([*keys, "position", "method"])
    measures = [name + suffix for name in MEASURES for suffix in ("", "_sd")]
    return table[[*keys, "method", "runs", *measures]]


def _only_chosen_settings(table: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """Keep the test scores of the setting that was chosen without them; failing one, keep all."""
    keys = ["system", "windows", "method", *HYPERPARAMETERS]
    # Recipes score development data too, but are no search: dutch-first also yields a CMV score,
    # which must not take the place of dutch-cmv's by luck.
    searched = summary.loc[summary["is_trial"] & (summary["split"] == DEV), "system"]
    best = best_on_dev(summary[summary["system"].isin(searched)])
    is_best = pd.MultiIndex.from_frame(table[keys]).isin(pd.MultiIndex.from_frame(best[keys]))
    published = table[[f"published_{name}" for name in HYPERPARAMETERS]].to_numpy()
    is_published = (table[HYPERPARAMETERS].to_numpy() == published).all(axis=1)
    table = table.assign(preference=0, settings_from="")
    table.loc[is_published, ["preference", "settings_from"]] = [1, "thesis"]
    table.loc[is_best, ["preference", "settings_from"]] = [2, "dev"]
    return table[table["preference"] == table.groupby(ROW)["preference"].transform("max")].copy()


def _thesis_methods(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of the methods that the thesis reports, with its name for each, and the variant."""
    name = rows["method"].str.removeprefix("D-").map(METHODS)
    variant = rows["windows"].map({"documentwise": " (trained documentwise)"}).fillna("")
    variant = variant.mask(rows["method"].str.startswith("D-"), " (documentwise)")
    return rows.assign(name=name.astype(str), variant=variant.astype(str))[name.notna()]


def _with_published(rows: pd.DataFrame) -> pd.DataFrame:
    published = pd.DataFrame(map(asdict, published_rows())).add_prefix("published_")
    keys = ["published_model", "published_method"]
    return rows.merge(published, "left", left_on=["published", "name"], right_on=keys)


def _gap(table: pd.DataFrame, name: str) -> pd.Series:
    # Of the mean as it is printed, so that a reader's own subtraction agrees.
    printed = pd.Series([round(value, 2) for value in table[name]], table.index, dtype=float)
    return printed - table[f"published_{name}"]


def _in_thesis_order(table: pd.DataFrame) -> pd.DataFrame:
    """In the thesis's order and with its names for the methods; other models follow."""
    models = list(dict.fromkeys(row.model for row in published_rows()))
    table = table.assign(
        model_order=[models.index(m) if m in models else len(models) for m in table["published"]],
        method_order=[list(METHODS.values()).index(name) for name in table["name"]],
    ).sort_values(["model_order", "model", "method_order", "variant", *HYPERPARAMETERS])
    return table.assign(method=table["name"] + table["variant"])


def slides_table(frame: pd.DataFrame, runs: Sequence[ScoredRun]) -> ReportTable | None:
    """The runs of the slides' recipes, if there are any, each beside its published figure."""
    rows = [
        row
        for number, run in enumerate(runs)
        if run.settings.get("recipe") in _SLIDE_ORDER
        and (row := _slide_row(run, frame[frame["run"] == number]))
    ]
    if not rows:
        return None
    groups = pd.DataFrame(rows).groupby(["order", "recipe", "published_as"], as_index=False)
    table = groups.agg(
        runs=("f1", "size"),
        dev_f1=("dev_f1", "mean"),
        f1=("f1", "mean"),
        f1_sd=("f1", "std"),
        published_f1=("published_f1", "mean"),
    )
    table = table[["recipe", "runs", "dev_f1", "f1", "f1_sd", "published_as", "published_f1"]]
    table = table.assign(f1_gap=_gap(table, "f1"))
    return ReportTable("slides", "The slides' systems on test data", table, [LEGEND])


def _slide_row(run: ScoredRun, scores: pd.DataFrame) -> dict[str, Any] | None:
    name = run.settings["recipe"]
    f1 = scores.set_index(["split", "method"])["f1"]
    published: float | None
    if vote := slides.VOTE_RECIPES.get(name):
        method, sources = slides.VOTE, []
        label = extended_label(name, run.settings.get("changes", {}))
        # The slides' vote was on another corpus, so only its gain can be compared.
        published = math.nan
        published_as = f"None; the slides' vote gained {vote.published_gain} on another corpus"
    else:
        _, method, published, published_as = slides.SLIDE_RECIPES[name]
        changed = run.changes_to_recipe()
        label = extended_label(name, changed)
        sources = sources_among(changed)
    entities = scores.loc[scores["split"] == TEST, "gold"]
    if (TEST, method) not in f1:
        return None
    if sources or (entities != slides.corpus_of(name).test_entities).any():
        warn(f"{run.path}: has not the model or data of {name}, so it gets no published figure")
        return None
    return {
        "order": _SLIDE_ORDER.index(name),
        "recipe": label,
        "dev_f1": f1.get((DEV, method), math.nan),
        "f1": f1[TEST, method],
        "published_as": published_as,
        "published_f1": published,
    }
