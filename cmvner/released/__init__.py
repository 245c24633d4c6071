"""Keeps the import paths of earlier releases working. Nothing else may use them."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_BASE = ("console", "files", "garbage", "hub", "locks", "progress", "signals")
_BERT = ("batches", "classifier", "config", "kernels", "network", "saving", "sources", "weights")
_THESIS = ("fetch_data", "fetch_models", "published", "recipes")
# From an old module or package, or an old "module:name", to the new one; all within cmvner.
MOVED = {
    **{name: f"base.{name}" for name in _BASE},
    **{f"neural.{name}": f"neural.bert.{name}" for name in _BERT},
    **{f"experiments.{name}": f"thesis.{name}" for name in _THESIS},
    "corpus.columns": "corpus.formats.columns",
    "corpus.counts:Counts": "corpus.counts:CorpusSize",
    "corpus.counts:thesis_match": "thesis.published:thesis_match",
    "corpus.jsonl": "corpus.formats.jsonl",
    "dry_run": "run.corpora",
    "ensemble": "scoring.ensemble",
    "experiments.analysis": "experiments.report",
    "experiments.comparison": "scoring.comparison",
    "experiments.records": "run.records",
    "flags": "run.command_line",
    "loading": "released.steps",
    **{f"ner:{name}": f"released.steps:{name}" for name in ("fine_tune", "predict", "reload")},
    "neural.classifier:Classifier": "released.networks:Classifier",
    "neural.network:Network": "released.networks:Network",
    "options": "run.command_line",
    "perceptron": "taggers.perceptron",
    "preflight": "run.preflight",
    "score_tables": "base.tables",
    "tagger": "taggers.tagger",
}


def moved_from(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module that has lost names."""

    def find(name: str) -> Any:
        if f"{module}:{name}" not in MOVED:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, new_name = MOVED[f"{module}:{name}"].split(":")
        return getattr(import_module(f"cmvner.{home}"), new_name)

    return find


class _OldPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:  # type: ignore[override]
        for old, new in MOVED.items() if name.startswith("cmvner.") else ():
            if f"{name}.".startswith(f"cmvner.{old}."):
                return ModuleSpec(name, self, origin=name.replace(f".{old}", f".{new}", 1))
        return None

    def exec_module(self, stand_in: ModuleType) -> None:
        assert stand_in.__spec__ and stand_in.__spec__.origin
        module = sys.modules[stand_in.__name__] = import_module(stand_in.__spec__.origin)
        vars(module).setdefault(
            "__getattr__", moved_from(stand_in.__name__.removeprefix("cmvner."))
        )


def install() -> None:
    sys.meta_path.insert(0, _OldPaths())
