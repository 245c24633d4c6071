"""The direction of imports."""

import ast
import re
import subprocess
import sys
from collections import Counter

import pytest
from support import ROOT, TEST

ORDER = [
    *("errors", "util", "corpus", "scoring", "recipes", "settings", "training", "taggers"),
    *("run", "study", "doctor", "serving", "commands"),
]
FRAMEWORKS = {"tensorflow", "keras", "tensorflow_addons"}


def imported_by(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.add(node.module.partition(".")[0])
    return names


def test_no_module_imports_a_program():
    modules = [ROOT / "common.py", *ROOT.glob("cmvner/**/*.py")]
    assert [path for path in modules if imported_by(path) & {"ner", "conlleval"}] == []


def test_each_part_of_the_package_imports_only_those_before_it():
    for file in [*ROOT.glob("cmvner/*/**/*.py"), *ROOT.glob("cmvner/[!_]*.py")]:
        own = file.relative_to(ROOT / "cmvner").parts[0].removesuffix(".py")
        used = set(re.findall(r"^ *from cmvner\.(\w+)", file.read_text("utf-8"), re.MULTILINE))
        assert used <= set(ORDER[: ORDER.index(own) + 1]), file


def test_no_two_classes_share_a_name():
    sources = [*ROOT.glob("*.py"), *ROOT.glob("cmvner/**/*.py")]
    names = re.findall(
        r"^class (\w+)", "".join(p.read_text("utf-8") for p in sources), re.MULTILINE
    )
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_the_folders_of_the_tests_are_those_of_the_package():
    folders = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/**/test_*.py")}
    assert {str(f) for f in folders if not (ROOT / "cmvner" / f).is_dir()} == {"scripts", "slurm"}


def test_one_module_imports_the_framework():
    sources = [*ROOT.glob("*.py"), *ROOT.glob("cmvner/**/*.py")]
    importing = [path for path in sources if imported_by(path) & FRAMEWORKS]
    assert importing == [ROOT / "cmvner/training/stack.py"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["convert", TEST],
        ["--tagger", "perceptron", "--train_data", TEST, "--test_data", TEST],
    ],
    ids=["help", "convert", "perceptron"],
)
def test_commands_without_a_network_load_no_framework(arguments, tmp_path):
    program = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "transformers"]))  # unimportable
import ner
sys.exit(ner.main())
"""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout
