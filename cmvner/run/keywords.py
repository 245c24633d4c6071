"""From the keywords of `ner.train` to settings, by way of the main command's own parser."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np

from cmvner.errors import InputError
from cmvner.run.command_line import Shorthands, parse_settings
from cmvner.run.records import DATA_FLAGS
from cmvner.settings import Settings
from cmvner.util.flags import flags_of
from cmvner.util.hub import model_name

_KEYWORDS = dict([*flags_of(Settings), *flags_of(Shorthands)])
_ALIASES = {flag.alias[2:]: name for name, flag in _KEYWORDS.items() if flag.alias}


def parse_keywords(keywords: Mapping[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """The settings, and the corpora that are in memory, by the names that the settings give them.

    None stands for a flag that is not given.
    """
    arguments, in_memory = [], {}
    for keyword, value in keywords.items():
        name = _flag_of(keyword)
        if name in DATA_FLAGS and value is not None and not _names_files(name, value):
            in_memory[f"<{name}>"], value = value, f"<{name}>"
        arguments += [] if value is None else _arguments(name, value)
    windows = [v for k, v in keywords.items() if _flag_of(k) in ("nocontext", "documentwise")]
    if keywords.get("use_ner_model") and False in windows and True not in windows:
        arguments.append("--context")  # The model's own windows would take the place of these.
    settings = parse_settings(arguments, needs_outcome=False)
    for keyword, value in keywords.items():
        if value is False and getattr(settings, _flag_of(keyword), False):
            raise InputError(f"{keyword}=False cannot undo what a recipe or keyword sets; drop one")
    return settings, in_memory


def _names_files(flag: str, value: Any) -> bool:
    """Anything else is a corpus in memory."""
    is_list = _KEYWORDS[flag].several and isinstance(value, list | tuple) and len(value) > 0
    return all(isinstance(item, str | os.PathLike) for item in (value if is_list else [value]))


def _flag_of(keyword: str) -> str:
    if (name := _ALIASES.get(keyword, keyword)) in _KEYWORDS:
        return name
    longer = [known for known in _KEYWORDS if known.endswith(f"_{keyword}")]
    nearest = longer or get_close_matches(keyword, _KEYWORDS, 1)
    cure = f"did you mean {' or '.join(nearest)}?" if nearest else "`ner.py --help` lists them"
    raise InputError(f'"{keyword}" is not a flag; {cure}')


def _arguments(name: str, value: Any) -> list[str]:
    if _KEYWORDS[name].value is None:
        if not isinstance(value, Real | np.bool_) or value not in (True, False):
            raise InputError(f"{name} is True or False, not {value!r}")
        is_off_by_default = _KEYWORDS[name].default is False
        return [f"--{name}"] if value else [] if is_off_by_default else [f"--no-{name}"]
    if name == "label_map" and isinstance(value, Mapping):
        return [f"--{name}={','.join(f'{old}={_text(name, new)}' for old, new in value.items())}"]
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | os.PathLike):
        if name == "label_list":
            return [f"--{name}={''.join(f'{_text(name, label)},' for label in value)}"]
        if _KEYWORDS[name].default == () or _KEYWORDS[name].several:
            return [f"--{name}={_text(name, item)}" for item in value]
    return [f"--{name}={_text(name, value)}"]


def _text(name: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | os.PathLike | Real):
        raise InputError(f"{name} takes a string, a path or a number, not a {type(value).__name__}")
    if not isinstance(value, os.PathLike):
        return str(value)
    is_model = name in ("bert_model", "frozen_bert", "ner_model_dir")
    return model_name(value) if is_model else os.fsdecode(value)
