"""Fetch the recipes' models or open corpora on a login node, so that jobs need no network.

What is there already is not fetched again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cmvner.errors import CommandError, InputError
from cmvner.recipes import SETUPS
from cmvner.recipes.slides import SLIDE_MODELS
from cmvner.study.fetch_data import ORIGINAL_FOLDERS, NeedsAgreement, fetch_corpus
from cmvner.util.console import notice
from cmvner.util.flags import REQUIRED, flag, parse_flags

_NAMES = {"models": tuple(SETUPS), "data": ("Spanish", "Dutch", "Finnish", "English", "German")}
_ON_REQUEST = {"models": tuple(SLIDE_MODELS), "data": ("Basque", *ORIGINAL_FOLDERS)}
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
    flags = parse_flags(FetchFlags, arguments, "ner.py fetch", __doc__, epilog=_CHOICES)
    own, other = f"{flags.kind}_dir", "data_dir" if flags.kind == "models" else "models_dir"
    if getattr(flags, other) != getattr(FetchFlags, other):
        raise InputError(f"--{other} means nothing for {flags.kind}; give --{own}")
    spellings = {name.lower(): name for name in _NAMES[flags.kind] + _ON_REQUEST[flags.kind]}
    for name in flags.names:
        if name.lower() not in spellings:
            raise InputError(f'"{name}" is nothing to fetch; choose from {", ".join(spellings)}')

    from cmvner.study.fetch_models import fetch_model  # The hub's client is slow to import.

    fetch = fetch_model if flags.kind == "models" else fetch_corpus
    status = 0
    for name in flags.names or _NAMES[flags.kind]:
        try:
            fetch(spellings[name.lower()], Path(getattr(flags, own)), flags.source)
        except CommandError as error:  # One host being down is no reason to go without the rest.
            if isinstance(error, NeedsAgreement) and not flags.names:
                notice(str(error))
            else:
                notice(f"error: {error}")
                status = max(status, error.status)
    return status
