"""What flags, grids and reports need to know about a kind of tagger, and how to load one."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from cmvner.settings import FLAGS, Settings
from cmvner.taggers.tagger import Tagger
from cmvner.training.trainer import Trainer


class Kind(ABC):
    name: str  # the value of --tagger, and of "tagger" in a saved folder's config.json
    title: str  # in a sentence
    methods: Mapping[str, str]  # their names in files and records, and in a report's tables
    model_files: Collection[str]  # all that a saved folder can hold
    flag_families: Collection[str] = ()
    defaults: Mapping[str, Any] = {}

    @abstractmethod
    def load(self, settings: Settings, trainer: Trainer, engine: str) -> Tagger:
        """The model in `settings.ner_model_dir`, on the trainer's devices."""

    @abstractmethod
    def describe_saved(self, settings: Settings) -> Sequence[str]:
        """For --dry_run, check and describe that model without TensorFlow. Returns its labels."""

    def require_flags(self, settings: Settings) -> None:
        """Refuse settings that lack something to train from."""
        return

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
