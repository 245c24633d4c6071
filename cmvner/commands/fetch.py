"""Fetch the recipes' models or open corpora on a login node, so that jobs need no network.

What is there already is not fetched again.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cmvner.errors import CommandError, InputError
from cmvner.recipes import SETUPS, fetched_folder
from cmvner.recipes.slides import SLIDE_MODELS
from cmvner.study import fetch_data
from cmvner.util.console import Parser, flag_adder, notice

_NAMES = {"models": tuple(SETUPS), "data": ("Spanish", "Dutch", "Finnish", "English", "German")}
_ON_REQUEST = {"models": tuple(SLIDE_MODELS), "data": ("Basque", *fetch_data.ORIGINAL_FOLDERS)}


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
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


def _parser() -> Parser:
    parser = Parser(prog="ner.py fetch", description=__doc__)
    kinds = parser.add_subparsers(dest="kind", required=True)
    models = flag_adder(kinds.add_parser("models", help="the pretrained models of Table 5.5"))
    data = flag_adder(kinds.add_parser("data", help="the corpora of Table 5.4"))
    for kind, add in (("models", models), ("data", data)):
        usual, others = (", ".join(names[kind]).lower() for names in (_NAMES, _ON_REQUEST))
        add("names NAME", f"any of {usual} (default: all those); or {others}", nargs="*")
        add(f"--{kind}_dir", "where to", kind)
    models("--source URL", "a mirror of the Hugging Face hub")
    data("--source", "a folder or URL with copies, laid out like --data_dir")
    return parser


def _fetch_model(name: str, options: argparse.Namespace) -> None:
    from cmvner.study.fetch_models import fetch_model

    setup = SETUPS.get(name)
    folder = fetched_folder(setup.hub_name if setup else SLIDE_MODELS[name], options.models_dir)
    if setup:
        setup.require_revision(folder)
    model = setup.versioned_name if setup else SLIDE_MODELS[name]
    fetch_model(model, folder, options.source)
    print(f"{folder}: {model}", flush=True)


def _fetch_corpus(name: str, options: argparse.Namespace) -> None:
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
