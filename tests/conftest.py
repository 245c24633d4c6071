from typing import NamedTuple

import pytest
from hypothesis import settings

import ner

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run ner.py's command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = ner.main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
