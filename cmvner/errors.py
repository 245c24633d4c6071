"""The failures that end a command with one message and no traceback."""

import importlib
from types import ModuleType

BAD_INPUT_STATUS = 2
# EX_TEMPFAIL of sysexits.h; scripts/slurm-run.sh requeues a job that ends with it.
REQUEUE_STATUS = 75


class CommandError(Exception):
    """A run that cannot go on, for a reason that the message states in full."""

    status = 1


class InputError(CommandError):
    """Something that the user can mend. The message gives file, line, cause and cure."""

    status = BAD_INPUT_STATUS


class Interrupted(BaseException):
    """A signal stopped the run, and the same command will resume it.

    Like KeyboardInterrupt it can come anywhere, so no `except Exception` may take it for its own.
    """

    status = REQUEUE_STATUS


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name or module}, which is not installed; "
            f'in the cmv-ner checkout, run: pip install -e ".[{extra}]"'
        ) from error
