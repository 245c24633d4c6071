"""The direction of imports."""

import ast
import subprocess
import sys

import pytest
from support import ROOT, TEST

TOP_LEVEL = {"ner", "common", "conlleval"}
FRAMEWORKS = {"tensorflow", "keras", "tensorflow_addons"}


def imported_by(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.add(node.module.partition(".")[0])
    return names


def test_imports_run_one_way():
    assert [path for path in ROOT.glob("cmvner/**/*.py") if imported_by(path) & TOP_LEVEL] == []
    assert "ner" not in imported_by(ROOT / "common.py")


def test_one_module_imports_the_framework():
    sources = [*ROOT.glob("*.py"), *ROOT.glob("cmvner/**/*.py")]
    importing = [path for path in sources if imported_by(path) & FRAMEWORKS]
    assert importing == [ROOT / "cmvner/neural/stack.py"]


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
