import subprocess
import sys

import pytest
from support import DATA, ROOT, TRAIN, run_ner

INPUTS = DATA / "inputs"


@pytest.mark.parametrize("expected", sorted(INPUTS.glob("*.expected")), ids=lambda path: path.stem)
def test_each_kind_of_input_gives_the_clean_form(cli, expected):
    outcome = cli("convert", expected.with_suffix(""))
    assert (outcome.status, outcome.out) == (0, expected.read_text(encoding="utf-8"))
    assert outcome.err.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("refuse-missing-tag.tsv", ':3: "loudly" has no tag'),
        ("refuse-zero-for-o.tsv", ':3: "0" is not a tag; did you mean the letter O?'),
        ("refuse-numeric-tags.jsonl", ':1: "1" is a number, not a tag'),
    ],
)
def test_a_refusal_names_file_line_and_cause_and_prints_nothing(cli, name, cause):
    outcome = cli("convert", INPUTS / name)
    assert (outcome.status, outcome.out) == (2, "")
    assert name + cause in outcome.err


@pytest.mark.parametrize("content", ["O\nB-PER\n", "O\r\nB-PER\r\n", '["O", "B-PER"]', None])
def test_numeric_tags_are_read_with_a_label_list(cli, tmp_path, content):
    labels = "O,B-PER"
    if content:
        labels = tmp_path / "labels.txt"
        labels.write_bytes(content.encode())
    outcome = cli("convert", INPUTS / "refuse-numeric-tags.jsonl", "--label_list", labels)
    assert outcome.out == "Ada\tB-PER\nsang\tO\n\n"


def test_one_line_says_what_was_worked_out(cli):
    path = INPUTS / "four-columns-iob1.txt"
    assert cli("convert", path).err == (
        f"{path}: UTF-8, spaces, words in column 1, tags in column 4 (not 3), "
        "IOB1 converted to IOB2\n"
    )


def test_a_clean_file_passes_through_standard_input_unchanged():
    text = TRAIN.read_text(encoding="utf-8")
    assert run_ner("convert", "-", input=text).stdout == text


def test_the_readers_import_nothing_heavy():
    check = "import sys, cmvner.commands.convert; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], cwd=ROOT).returncode == 0
