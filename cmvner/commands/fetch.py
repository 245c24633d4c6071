"""Fetch the recipes' models or open corpora on a login node, so that jobs need no network.

What is there already is not fetched again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cmvner.errors import CommandError, InputError
from cmvner.recipes import SETUPS, fetched_folder
from cmvner.recipes.slides import SLIDE_MODELS
from cmvner.study import fetch_data
from cmvner.util.console import notice
from cmvner.util.flags import (
    REQUIRED,
    flag,
    parse_flags,
)

_NAMES = {"models": tuple(SETUPS), "data": ("Spanish", "Dutch", "Finnish", "English", "German")}
_ON_REQUEST = {"models": tuple(SLIDE_MODELS), "data": ("Basque", *fetch_data.ORIGINAL_FOLDERS)}


_CHOICES = "\n".join(
    f"{kind}: {', '.join(_NAMES[kind])}; only on request: {', '.join(_ON_REQUEST[kind])}".lower()
    for kind in _NAMES
)


@dataclass(frozen=True, kw_only=True)
class FetchFlags:
    kind: str = flag(REQUIRED, tuple(_NAMES), "pretrained models, or corpora", positional=True)
    names: Sequence[str] = flag((), "NAME", "any of those below (default: all)", positional=True)
    models_dir: str = flag("models", "DIR", "where to put models")
    data_dir: str = flag("data", "DIR", "where to put corpora")
    source: str | None = flag(
        None, "SOURCE", "a mirror of the hub; or a folder or URL that is laid out like --data_dir"
    )


def main(arguments: Sequence[str]) -> int:
    options = parse_flags(FetchFlags, arguments, "ner.py fetch", __doc__, epilog=_CHOICES)
    own, other = ("models_dir", "data_dir")[:: 1 if options.kind == "models" else -1]
    if getattr(options, other) != getattr(FetchFlags, other):
        raise InputError(f"--{other} means nothing for {options.kind}; give --{own}")
    spellings = {name.lower(): name for name in _NAMES[options.kind] + _ON_REQUEST[options.kind]}
    for name in options.names:
        if name.lower() not in spellings:
            raise InputError(f'"{name}" is nothing to fetch; choose from {", ".join(spellings)}')
    fetch = _fetch_model if options.kind == "models" else _fetch_corpus
    status = 0
    for name in options.names or _NAMES[options.kind]:
        try:
            fetch(spellings[name.lower()], options)
        except CommandError as error:  # One host being down is no reason to go without the rest.
            notice(f"error: {error}")
            status = max(status, error.status)
    return status


def _fetch_model(name: str, options: FetchFlags) -> None:
    from cmvner.study.fetch_models import fetch_model

    setup = SETUPS.get(name)
    folder = fetched_folder(setup.hub_name if setup else SLIDE_MODELS[name], options.models_dir)
    if setup:
        setup.require_revision(folder)
    model = setup.versioned_name if setup else SLIDE_MODELS[name]
    fetch_model(model, folder, options.source)
    print(f"{folder}: {model}", flush=True)


def _fetch_corpus(name: str, options: FetchFlags) -> None:
    if name not in SETUPS:
        fetch = (
            fetch_data.fetch_basque
            if name == "Basque"
            else partial(fetch_data.fetch_as_original, name)
        )
        for path in fetch(Path(options.data_dir), options.source):
            print(path, flush=True)
        return
    paths = [Path(options.data_dir) / file for file in SETUPS[name].files]
    if fetch_data.downloads_of(name):
        fetch_data.fetch_corpus(name, Path(options.data_dir), options.source)
    elif not all(path.is_file() for path in paths):
        advice = (
            f"{name} CoNLL-2003 needs a signed agreement and cannot be fetched; "
            f"put your copy at {', '.join(map(str, paths))}"
        )
        if options.names:
            raise InputError(advice)
        notice(advice)
        return
    for path in paths:
        print(fetch_data.describe_part(path), flush=True)
