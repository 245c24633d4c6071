"""The flags that say what a grid runs, whose defaults are the thesis's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from cmvner.errors import InputError
from cmvner.settings import LENGTH, SHARE
from cmvner.util.flags import POSITIVE, RATE, WHOLE, flag

# The thesis's Table 5.7, in the order of Point's fields, and its five repetitions.
THESIS_VALUES: dict[str, list[Any]] = {
    "num_train_epochs": [1, 2, 3, 4],
    "batch_size": [2, 4, 8, 16],
    "learning_rate": [2e-5, 3e-5, 5e-5],
}
THESIS_SEEDS = [1, 2, 3, 4, 5]

_SWITCHES = ("nocontext", "shuffle_sentences", "freeze_encoder")
_what = partial(flag, group="what to run")


def _default(values: list[Any]) -> str:
    return f"default: {' '.join(map(str, values))}"


@dataclass(frozen=True, kw_only=True)
class Design:
    recipe: Sequence[str] = _what((), "NAME", "recipes, models such as dutch, or all")
    num_train_epochs: list[int] = _what((), POSITIVE, _default(THESIS_VALUES["num_train_epochs"]))
    batch_size: list[int] = _what((), POSITIVE, _default(THESIS_VALUES["batch_size"]))
    learning_rate: list[float] = _what((), RATE, _default(THESIS_VALUES["learning_rate"]))
    seeds: list[int] = _what((), WHOLE, _default(THESIS_SEEDS), alias="--seed")
    max_seq_length: Sequence[int] = _what((), LENGTH, "a search for each length")
    train_share: Sequence[float] = _what((), SHARE, "and for each share of the data")
    vary: Sequence[str] = _what((), _SWITCHES, "and both without and with each of these flags")
    published: bool = _what(False, None, "no search: test the recipes' own values")
    no_search: bool = _what(False, None, "test one value of each flag, with every seed")
    no_train_dev: bool = _what(False, None, "no final runs with --train_on_dev")
    keep_models: bool = _what(False, None, "save each final run's model in final/models/")
    sentence_in_context: bool = _what(False, None, "score start positions in the search")
    windows_per_gpu: int | None = _what(None, POSITIVE, "accumulate larger batches")

    def __post_init__(self) -> None:
        if self.published and (not self.recipe or self.values):
            raise InputError(
                "--published takes its hyperparameters from the recipes; give --recipe, and leave "
                "out --num_train_epochs, --batch_size and --learning_rate"
            )
        if self.no_search and self.sentence_in_context:
            raise InputError(
                "--sentence_in_context is scored in the search; drop it or --no_search"
            )

    @property
    def values(self) -> dict[str, list[Any]]:
        """Those that take the place of the thesis's."""
        return {name: given for name in THESIS_VALUES if (given := getattr(self, name))}

    @property
    def search(self) -> bool:
        return not (self.published or self.no_search)
