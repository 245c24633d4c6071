"""Which runs are repetitions of each other, and what to call them.

A *system* is a model, its training data and every option that can move a score, except those
that the tables show in columns of their own: hyperparameters, windows and train+dev.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cmvner.recipes import MAX_SEQ_LENGTH
from cmvner.settings import FLAGS, Effect, Settings, flags_with
from cmvner.study.report.roles import DEV_WORDS, Roles, name_words
from cmvner.study.report.runs import ScoredRun
from cmvner.study.report.thesis import published_model

# What the tables show in columns of their own, the length, and the repetition itself.
_SHOWN_OTHERWISE = {
    *("num_train_epochs", "batch_size", "learning_rate", "nocontext", "documentwise"),
    *("train_on_dev", "max_seq_length", "seed"),
}
# A setting that this release does not know parts runs too, so that none is averaged away unseen.
NOT_OPTIONS = (FLAGS.keys() - flags_with(Effect.SCORE)) | _SHOWN_OTHERWISE
SHORT_HASH = 8


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= value if isinstance(value, dict) else {key: value}
    return flat


# Through JSON, to be compared with what a record holds.
DEFAULTS = _flat(json.loads(json.dumps(asdict(Settings()))))


def systems_of(runs: Sequence[ScoredRun], roles: Roles) -> list[tuple[str, str | None]]:
    """Each run's label, which only its system has, and the thesis's name for model and corpus."""
    labels, published, sources, details, contents = [], [], [], [], []
    for run, (train_file, train_identity) in zip(runs, _corpora(runs, roles), strict=True):
        row = published_model(_model(run), train_file)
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


def distinct_names(files: Mapping[str, str]) -> dict[str, str]:
    """For files given as {identity: path}, the shortest kind of name that tells all apart."""
    for names in ({key: Path(path).name for key, path in files.items()}, dict(files)):
        if len(set(names.values())) == len(files):
            return names
    return {key: f"{path} ({key[:SHORT_HASH]})" for key, path in files.items()}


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
