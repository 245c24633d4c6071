"""How a recorded run departs from the recipe that it names."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cmvner.run.command_line import parse_settings
from cmvner.run.records import DATA_FLAGS
from cmvner.settings import Effect, flags_with
from cmvner.taggers.kinds import kind_of


def changed_flags(recipe: str, recorded: Mapping[str, Any]) -> dict[str, Any]:
    """Those that can move a score and are not the recipe's. Files go by name, as folders vary."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [Path(file).name for file in value]
        return Path(value).name if isinstance(value, str) else value

    settings = parse_settings(["--recipe", recipe], for_a_run=False)
    flags = {*flags_with(Effect.SCORE | Effect.SOURCE), *DATA_FLAGS, "use_ner_model"} - {"seed"}
    flags = set(filter(kind_of(settings).takes, flags & recorded.keys()))
    own, stated = {flag: plain(recorded[flag]) for flag in sorted(flags)}, asdict(settings)
    return {flag: value for flag, value in own.items() if value != plain(stated[flag])}


def sources_among(flags: Iterable[str]) -> list[str]:
    """Those that name a model or data. With others in their place, a run is not the recipe's."""
    return [flag for flag in flags if flag in (*flags_with(Effect.SOURCE), *DATA_FLAGS)]
