"""All scores as one data frame, with a row for each run, scored file and method.

run, flag        the run's place in the list of runs, and the flag that named the scored file
model, split     the label under which repetitions are averaged, and "dev" or "test"
system           the same label without the scored file; it links a test score to its search
share, series    --train_share, and the label that `system` would have without it
published        the thesis's name for the model and corpus, or ""
data             what tells the scored file from others
windows          those of training: "context", "documentwise" or "single"
method           as the run names it: CMV, D-F, NC, a position ...
is_trial         whether the hyperparameters were being tried, and not just taken from a recipe
train_dev        whether the development data was trained on
epochs, batch_size, learning_rate    UNUSED where they play no part
precision, recall, f1                in percent

Runs are repetitions of each other if they have the same hyperparameters, windows and *system*. A
system is a model, its training data and every other option that can move a score.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cmvner.errors import InputError
from cmvner.recipes import MAX_SEQ_LENGTH, RECIPES
from cmvner.settings import FLAGS, Effect, Settings, flags_with
from cmvner.study.grid.plan import FINAL, SEARCH
from cmvner.study.report import names
from cmvner.study.report.names import DEV, DEV_WORDS, TEST, Roles, grid_stage, name_words
from cmvner.study.scored_runs import ScoredRun
from cmvner.util.console import notice, warn

HYPERPARAMETERS = ["epochs", "batch_size", "learning_rate"]
MEASURES = ["precision", "recall", "f1"]
# Not NaN, which is unequal to itself and so makes a poor key.
UNUSED = -1

# What the tables show in columns of their own, the length, and the repetition itself.
_SHOWN_OTHERWISE = {
    *("num_train_epochs", "batch_size", "learning_rate", "nocontext", "documentwise"),
    *("train_on_dev", "max_seq_length", "seed"),
}
# A setting that this release does not know parts runs too, so that none is averaged away unseen.
NOT_OPTIONS = (FLAGS.keys() - flags_with(Effect.SCORE)) | _SHOWN_OTHERWISE
SHORT_HASH = 8


def score_frame(runs: Sequence[ScoredRun], roles: Roles) -> pd.DataFrame:
    roles.check(runs)
    systems = zip(runs, _systems(runs, roles), strict=True)
    unshared = [replace(run, settings={**run.settings, "train_share": None}) for run in runs]
    series = [label for label, _ in _systems(unshared, roles)]
    frame = pd.DataFrame(
        {"run": number, "series": series[number], **row}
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
        "share": run.settings.get("train_share") or 1.0,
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
        published = row if row and names.is_published_file(row, file, split) else ""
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
        expected = names.published_entities(first.published, first.split)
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
                labels[group.index] += f", {phrase} " + group[identity].map(_distinct_names(files))
    return labels


def _distinct_names(files: Mapping[str, str]) -> dict[str, str]:
    """For files given as {identity: path}, the shortest kind of name that tells all apart."""
    for choice in ({key: Path(path).name for key, path in files.items()}, dict(files)):
        if len(set(choice.values())) == len(files):
            return choice
    return {key: f"{path} ({key[:SHORT_HASH]})" for key, path in files.items()}


# Telling systems apart


def _systems(runs: Sequence[ScoredRun], roles: Roles) -> list[tuple[str, str | None]]:
    """Each run's label, which only its system has, and the thesis's name for model and corpus."""
    labels, published, sources, details, contents = [], [], [], [], []
    for run, (train_file, train_identity) in zip(runs, _corpora(runs, roles), strict=True):
        row = names.published_model(_model(run), train_file)
        name = row or _name(_model(run), train_file)
        labels.append(extended_label(name, _always_in_label(run, bool(row))))
        published.append(row)
        # A CSV file is silent on most options, and the original's scores are not quite ours.
        sources.append({} if run.is_record else {"from CSV": True})
        details.append(_details(run, train_file))
        contents.append(_file_hashes(run, train_identity))
    for traits in (sources, details, contents):
        labels = _told_apart(labels, traits)
    return list(zip(labels, published, strict=True))


def _corpora(runs: Sequence[ScoredRun], roles: Roles) -> list[tuple[str, str]]:
    """The path and identity of each run's training data, less any development data joined to it.

    That puts a run on `train_dev.tsv` in the row of the runs on `train.tsv` beside it.
    """
    paths: dict[str, str] = {}  # a file with many paths goes by the first
    for run in runs:
        paths.setdefault(run.identity("train_data"), run.file("train_data"))
    plain = {key: path for key, path in paths.items() if not roles.joins_train_and_dev(path)}

    def without_dev(identity: str) -> str:
        if identity in plain:
            return identity
        joined = paths[identity]
        beside = [key for key, path in plain.items() if Path(path).parent == Path(joined).parent]
        if name_words(joined) & DEV_WORDS:
            words = name_words(joined) - DEV_WORDS
            beside = [key for key in beside if name_words(plain[key]) == words]
        return beside[0] if len(beside) == 1 else identity

    bases = {identity: without_dev(identity) for identity in paths}
    return [(paths[base], base) for base in (bases[run.identity("train_data")] for run in runs)]


def _model(run: ScoredRun) -> str:
    if run.settings.get("use_ner_model"):
        return run.file("ner_model_dir")
    if "members" in run.settings:
        return "vote"
    if not run.kind.takes("bert_model"):
        return run.kind.name
    model = Path(run.file("bert_model") or run.file("bert_config_file"))
    return str(model.parent if model.suffix == ".json" and model.parent.name else model)


def _name(model: str, train_file: str) -> str:
    corpus = Path(train_file)
    if name_words(train_file) - DEV_WORDS == {"train"} and corpus.parent.name not in ("", ".."):
        corpus = corpus.parent
    model = Path(model).name or "unnamed model"
    return f"{model} on {corpus.name}" if train_file else model


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= value if isinstance(value, dict) else {key: value}
    return flat


# Through JSON, to be compared with what a record holds.
DEFAULTS = _flat(json.loads(json.dumps(asdict(Settings()))))


def _changed_options(run: ScoredRun) -> dict[str, Any]:
    """The options that are not at their defaults, which are the thesis's method."""
    return {
        key: value
        for key, value in _flat(run.settings).items()
        if key not in NOT_OPTIONS and value not in (None, DEFAULTS.get(key))
    }


def _always_in_label(run: ScoredRun, is_published: bool) -> dict[str, Any]:
    """What a label says even if all runs share it."""
    said = {
        key: " ".join(Path(str(file)).name for file in value) if isinstance(value, list) else value
        for key, value in _changed_options(run).items()
        # How a file is read, and whether a model is cased, are no choices of method.
        if key in run.settings and key != "do_lower_case"
    }
    length = run.settings.get("max_seq_length")
    return said | ({"max_seq_length": length} if is_published and length != MAX_SEQ_LENGTH else {})


def _details(run: ScoredRun, train_file: str) -> dict[str, Any]:
    details = {
        "model": _model(run),
        "checkpoint": Path(run.file("init_checkpoint")).name,
        "train_data": train_file,
        "max_seq_length": run.kind.takes("max_seq_length") and run.settings.get("max_seq_length"),
    }
    return {key: value for key, value in details.items() if value} | _changed_options(run)


def _file_hashes(run: ScoredRun, train_identity: str) -> dict[str, str]:
    hashes = {key: value for key, value in run.hashes.items() if key not in NOT_OPTIONS}
    hashes["data"] = train_identity
    return {f"{key} hash": str(value)[:SHORT_HASH] for key, value in hashes.items() if value}


def _told_apart(labels: Sequence[str], traits: Sequence[Mapping[str, Any]]) -> list[str]:
    """Extend each label by the traits on which the runs that bear it differ."""
    peers: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for label, own in zip(labels, traits, strict=True):
        if own not in peers[label]:
            peers[label].append(own)
    return [
        extended_label(
            label, {k: v for k, v in own.items() if any(p.get(k) != v for p in peers[label])}
        )
        for label, own in zip(labels, traits, strict=True)
    ]


def extended_label(label: str, traits: Mapping[str, Any]) -> str:
    for key, value in sorted(traits.items()):
        words = " ".join(map(str, value)) if isinstance(value, list) else value
        label += f", {key}" if value is True else f", {key} {words}"
    return label
