"""Every name, parameter and flag of a release still works."""

import importlib
import inspect
import json
import re
from functools import reduce

import pytest
from support import DATA

import conlleval
import ner

RELEASED = json.loads((DATA / "released-54b5ca1.json").read_text())


def imported(name):
    """What `from module import name` gives, and then its attribute if one is named."""
    module, _, path = name.partition(":")
    first, *rest = path.split(".")
    importlib.import_module(module)
    return reduce(getattr, rest, getattr(__import__(module, fromlist=[first]), first))


@pytest.mark.parametrize(("name", "parameters"), RELEASED["names"].items(), ids=RELEASED["names"])
def test_a_released_call_still_binds(name, parameters):
    """A parameter that ends with = had a default, and one that begins with * took a keyword."""
    found = imported(name)
    if not parameters:
        assert found is not None
        return
    signature = inspect.signature(found)
    itself = [None] if "." in name.partition(":")[2] else []
    names = [parameter.strip("*=") for parameter in parameters]
    positional = [parameter.strip("=") for parameter in parameters if parameter[0] != "*"]
    required = [parameter.strip("*") for parameter in parameters if parameter[-1] != "="]

    signature.bind(*itself, **dict.fromkeys(names))
    signature.bind(*itself, **dict.fromkeys(required))
    bound = signature.bind_partial(*itself, *positional).arguments
    assert list(bound)[len(itself) :] == positional


@pytest.mark.parametrize(("command", "flags"), RELEASED["flags"].items(), ids=RELEASED["flags"])
def test_a_released_flag_is_still_offered(command, flags, capsys):
    program, *words = command.split()
    with pytest.raises(SystemExit):
        {"ner.py": ner, "conlleval.py": conlleval}[program].main([*words, "--help"])
    offered = re.findall(r"(?<![\w-])--?\w[\w-]*", capsys.readouterr().out)
    assert set(flags) <= set(offered)
