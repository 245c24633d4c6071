"""Fetch the thesis's models or open corpora on a login node, so that jobs need no network.

What is there already is not fetched again.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cmvner.base.console import Parser, notice
from cmvner.errors import CommandError, InputError
from cmvner.thesis import fetch_data
from cmvner.thesis.recipes import SETUPS

_CORPORA = ("Spanish", "Dutch", "Finnish", "English", "German")


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    if options.kind == "models":
        return _fetch_each(_chosen(options.names, SETUPS), _fetch_model, options)
    return _fetch_each(_chosen(options.names, _CORPORA), _fetch_corpus, options)


def _parser() -> Parser:
    parser = Parser(prog="ner.py fetch", description=__doc__)
    kinds = parser.add_subparsers(dest="kind", required=True)
    models = kinds.add_parser("models", help="the pretrained models of Table 5.5")
    models.add_argument("names", nargs="*", metavar="NAME", help=_names_help(SETUPS))
    models.add_argument("--models_dir", default="models", help="where to (default: %(default)s)")
    models.add_argument("--source", metavar="URL", help="a mirror of the Hugging Face hub")
    data = kinds.add_parser("data", help="the corpora of Table 5.4")
    data.add_argument("names", nargs="*", metavar="NAME", help=_names_help(_CORPORA))
    data.add_argument("--data_dir", default="data", help="where to (default: %(default)s)")
    data.add_argument("--source", help="a folder or URL with copies, laid out like --data_dir")
    return parser


def _names_help(known: Iterable[str]) -> str:
    return f"any of {', '.join(known).lower()} (default: all)"


def _chosen(names: list[str], known: Iterable[str]) -> list[str]:
    spellings = {name.lower(): name for name in known}
    for name in names:
        if name.lower() not in spellings:
            raise InputError(f'"{name}" is nothing to fetch; choose from {", ".join(spellings)}')
    return [spellings[name.lower()] for name in names or spellings]


def _fetch_each(
    names: list[str], fetch: Callable[[str, argparse.Namespace], None], options: argparse.Namespace
) -> int:
    """One host being down is no reason to go without the rest."""
    status = 0
    for name in names:
        try:
            fetch(name, options)
        except CommandError as error:
            notice(f"error: {error}")
            status = max(status, error.status)
    return status


def _fetch_model(name: str, options: argparse.Namespace) -> None:
    from cmvner.thesis.fetch_models import fetch_model

    setup = SETUPS[name]
    folder = setup.model_folder(options.models_dir)
    setup.require_revision(folder)
    fetch_model(setup.versioned_name, folder, options.source)
    print(f"{folder}: {setup.versioned_name}", flush=True)


def _fetch_corpus(name: str, options: argparse.Namespace) -> None:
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
