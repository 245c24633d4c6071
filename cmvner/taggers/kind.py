"""What the pipeline, grids and reports need to know about a kind of tagger."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cmvner.settings import ENGINES, FLAGS, PRECISIONS, Settings
from cmvner.taggers.tagger import Predictions, Tagger, Text
from cmvner.training.trainer import Session
from cmvner.util.console import notice
from cmvner.util.files import StrPath


@dataclass
class Plan:
    """A tagger that is checked and ready to be made."""

    labels: Sequence[str]
    inputs: Any  # whatever its kind will train on or restore
    # For the record: settings that the model's own files decide, and digests of those files.
    settings: dict[str, Any] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)


class Kind:
    """A new kind sets these attributes, and writes `prepare`, `train` and `load`."""

    name: str  # the value of --tagger, and of "tagger" in a saved folder's config.json
    title: str  # in a sentence
    methods: Mapping[str, str]  # their names in files and records, and in a report's tables
    model_files: Collection[str]  # all that a saved folder can hold
    flag_families: Collection[str] = ()
    defaults: Mapping[str, Any] = {}

    def prepare(self, settings: Settings, words: Text, tags: Text, seed: int) -> Plan:
        """Do all that needs no TensorFlow, and refuse bad input."""
        raise NotImplementedError

    def train(self, plan: Plan, settings: Settings, session: Session) -> Tagger:
        raise NotImplementedError

    def load(self, folder: StrPath, votes: int = 0) -> Tagger:
        raise NotImplementedError

    def load_with(self, folder: StrPath, votes: int, precision: str, engine: str) -> Tagger:
        """As `load`, for a kind that can compute in more ways than one."""
        for flag, value in {"precision": precision, "engine": engine}.items():
            if value not in (PRECISIONS[0], ENGINES[0]):
                notice(f"--{flag} means nothing for {self.title}, and is ignored")
        return self.load(folder, votes)

    def reopen(self, settings: Settings) -> Plan:
        """With --use_ner_model, this stands for `prepare`, and `restore` for `train`."""
        tagger = self.load(str(settings.ner_model_dir))
        return Plan(tagger.labels, tagger)

    def restore(self, plan: Plan, settings: Settings, session: Session) -> Tagger:
        return plan.inputs

    def describe(self, plan: Plan, session: Session) -> Iterable[str]:
        """The lines of --dry_run."""
        return [f"labels: {' '.join(plan.labels)}"]

    def evaluate(
        self, tagger: Any, words: Text, settings: Settings
    ) -> Iterable[tuple[str, Predictions]]:
        """Each method's name and its predictions."""
        return [(method, tagger.tag_document(words, method)) for method in tagger.methods]

    def require_flags(self, settings: Settings) -> None:
        """Refuse settings that lack something to train from."""

    def defaults_for(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """For a kind whose defaults follow from the flags that are given."""
        return self.defaults

    def takes(self, flag: str) -> bool:
        return FLAGS[flag].family in (None, *self.flag_families)

    def search_values(self, settings: Settings) -> Mapping[str, list[Any]]:
        """What a grid tries by default, for the flags where the thesis's values would not do."""
        return {}

    def variant(self, settings: Settings) -> tuple[str, Mapping[str, str]]:
        """A grid's name for this way of training, and those of `methods` that it yields."""
        return self.name, self.methods

    @property
    def method_pattern(self) -> str:
        """Every name that `evaluate` can give."""
        return "|".join(self.methods)
