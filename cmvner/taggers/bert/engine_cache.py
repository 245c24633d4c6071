"""The folder of converted models. It is private, since each entry holds a model's weights."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from cmvner.errors import InputError
from cmvner.util.files import remove_abandoned_drafts, require_writable_folder
from cmvner.util.locks import Claim, lock_file

PRIVATE = 0o700


def location() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cmv-ner")


def create() -> None:
    """Make sure that a model can be written there, and that nobody else can then read it."""
    cache = location()
    require_writable_folder(cache, "XDG_CACHE_HOME")
    try:
        cache.mkdir(PRIVATE, parents=True, exist_ok=True)
        cache.chmod(PRIVATE)
    except OSError as error:
        raise InputError(
            f"{cache}: cannot be made private ({error.strerror}); choose another XDG_CACHE_HOME"
        ) from error


def tidy() -> None:
    """Close an existing cache to others, and remove what stopped conversions left in it."""
    cache = location()
    with suppress(OSError):  # There may be none yet, and a read-only one still serves its models.
        cache.chmod(PRIVATE)
        for draft in cache.glob(".*.partial"):
            with lock_file(draft.with_name(f"{draft.name}.lock")) as claim:
                if claim is Claim.OURS:  # Its writer has ended.
                    shutil.rmtree(draft, ignore_errors=True)
        # Where no lock speaks for a draft, only its age tells that it was abandoned.
        remove_abandoned_drafts(cache / "*")
        # Of two conversions of one model at once, the later moves the earlier's result there.
        for replaced in cache.glob(".*.previous"):
            shutil.rmtree(replaced, ignore_errors=True)
