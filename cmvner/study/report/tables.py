"""The numbers of the thesis's Tables 6.1, 6.2 and 6.3, from a frame of scores."""

from dataclasses import asdict

import pandas as pd

from cmvner.recipes.published import published_rows
from cmvner.study.report.frame import HYPERPARAMETERS, MEASURES
from cmvner.study.report.roles import DEV, TEST
from cmvner.taggers.kinds import KINDS

METHODS = {name: title for kind in KINDS.values() for name, title in kind.methods.items()}
SCORED = ["system", "model", "published", "split", "windows"]
ROW = ["system", "model", "published", "windows", "method"]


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


def best_settings_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Table 6.1."""
    table = _with_published(_thesis_methods(best_on_dev(summary)))
    table["published_f1"] = table["published_dev_f1"]
    table["f1_gap"] = gap(table, "f1")
    columns = ["settings_tried", "runs", "f1", "f1_sd", "published_f1", "f1_gap"]
    published = [f"published_{name}" for name in HYPERPARAMETERS]
    return _in_thesis_order(table)[["model", "method", *HYPERPARAMETERS, *columns, *published]]


def cmv_against_first(frame: pd.DataFrame) -> pd.DataFrame:
    """CMV beside First for every setting, on development data. Table 6.2 is where First wins."""
    dev = _thesis_methods(frame[frame["split"] == DEV])
    keys = ["model", "published", "variant", *HYPERPARAMETERS]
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
    table = table.sort_values(["model", "epochs", "learning_rate", "batch_size"])
    scores = ["runs", "cmv", "cmv_sd", "first", "first_sd", "difference"]
    return table[["model", "epochs", "learning_rate", "batch_size", *scores]]


def final_scores_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Table 6.3."""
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
        table[f"{name}_gap"] = gap(table, name)
        columns += ["runs_train_dev"] if name == "f1_train_dev" else []
        columns += [name, f"{name}_sd", f"published_{name}", f"published_{name}_sd", f"{name}_gap"]
    return _in_thesis_order(table)[columns]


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


def gap(table: pd.DataFrame, name: str) -> pd.Series:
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
