"""`ner.py errors`: its figures, its tables and its refusals."""

import json
from pathlib import Path

import pytest
from support import REFERENCE

import conlleval

KINDS = ["correct", "wrong_type", "wrong_boundary", "wrong_both", "missed", "spurious"]
# The word, the gold tag, this system's and the other's.
ROWS = """\
-DOCSTART- O O O

Ada B-PER B-PER B-PER
Byron I-PER I-PER O
left O O B-ORG
Jordan B-LOC B-PER B-LOC

Jordan B-LOC B-PER B-LOC
Today O B-ORG B-LOC
Oslo B-LOC B-LOC B-ORG
Oslo B-LOC B-LOC B-LOC

-DOCSTART- O O O

Oslo B-ORG B-ORG O
and O O O
Bank B-ORG B-ORG O
of I-ORG O O
Chad I-ORG B-LOC O

New B-LOC O O
York I-LOC B-PER O
Kim B-PER O O
"""


def write(name, *columns):
    rows = [line.split() for line in ROWS.splitlines()]
    Path(name).write_text("".join("\t".join(r[c] for c in columns if r) + "\n" for r in rows))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("this.tsv", 0, 1, 2)
    write("other.tsv", 0, 1, 3)
    write("no-gold.tsv", 0, 2)
    Path("train.tsv").write_text("Jordan\tB-PER\nOslo\tB-LOC\n\nAda\tB-PER\nByron\tO\nkim\tB-PER\n")


@pytest.fixture
def summary(cli):
    def run(*arguments):
        status, out, err = cli("errors", *arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return run


def test_the_kinds_and_recall(summary):
    found = summary("this.tsv", "--train_data", "train.tsv")
    assert [found[kind] for kind in KINDS] == [4, 2, 1, 1, 1, 1]
    assert [tuple(c.values()) for c in found["by_length"].values()] == [
        *[(6, 3), (2, 1), (1, 0), (0, 0), (0, 0)]
    ]
    assert found["seen"] == {"gold": 5, "correct": 3}
    assert found["unseen"] == {"gold": 4, "correct": 1}
    assert found["commonest"][0] == {
        **{"count": 2, "line": 6, "before": "Ada Byron left", "text": "Jordan", "after": ""},
        **{"gold": "LOC", "kind": "wrong_type", "predicted": [{"type": "PER", "text": "Jordan"}]},
    }


def test_what_one_system_changes(summary):
    found = summary("this.tsv", "--against", "other.tsv")
    changes = ["fixed", "broken", "spurious_removed", "spurious_added"]
    assert [found[change] for change in changes] == [3, 2, 2, 1]
    examples = found["commonest_changes"]
    assert [each["text"] for each in examples["fixed"]] == ["Ada Byron", "Oslo", "Oslo"]
    [added] = examples["spurious_added"]
    assert added["against"] == {"kind": None, "predicted": [{"type": "LOC", "text": "Today"}]}
    reverse = summary("other.tsv", "--against", "this.tsv")
    assert [reverse[change] for change in changes] == [2, 3, 1, 2]


def test_a_name_may_have_another_type_in_another_document(summary):
    found = summary("this.tsv", "--against", "other.tsv")
    assert found["gold_consistency"] == found["consistency"] == {"repeated": 2, "one_type": 2}
    assert found["against"]["consistency"] == {"repeated": 2, "one_type": 1}


def test_a_file_without_markers_is_one_document(cli):
    Path("plain.tsv").write_text(Path("this.tsv").read_text().replace("-DOCSTART-\tO\tO\n", ""))
    out = cli("errors", "plain.tsv", "--against", "plain.tsv").out
    assert "throughout the file (no -DOCSTART- divides it)" in out
    assert "gold 2 1 50.00" in " ".join(out.split())


def test_either_file_may_bring_the_gold_tags(summary):
    found = summary("no-gold.tsv", "--against", "other.tsv")
    assert found | {"file": "this.tsv"} == summary("this.tsv", "--against", "other.tsv")


def test_the_tables(cli):
    out = cli("errors", "this.tsv", "--against", "other.tsv", "--top", 3).out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    header = lines.index("gold LOC ORG PER wrong boundary wrong both missed")
    assert lines[header + 1 : header + 5] == [
        *("LOC 2 0 2 0 1 0", "ORG 0 1 0 1 0 0", "PER 0 0 1 0 0 1", "spurious 0 1 0")
    ]
    assert "1 17 wrong boundary ORG ORG [Bank], LOC [Chad] Oslo and [Bank of Chad]" in lines
    assert "1 3 wrong boundary PER PER PER [Ada] [Ada Byron] left Jordan" in lines
    assert "Kim" not in out


def test_a_corpus_cannot_steer_the_terminal(cli):
    Path("escape.tsv").write_text("a\x1b[2Jb\tB-PER\tO\nc\tO\tO\n")
    assert r"[a\x1b[2Jb] c" in cli("errors", "escape.tsv").out


@pytest.mark.parametrize("rows", ["a\tO\tO\nb\tO\tO\n", "a\tB\tB\nb\tO\tI\nc\tO\tO\nd\tO\tB\n"])
def test_files_without_entities_or_without_types(cli, rows):
    Path("few.tsv").write_text(rows)
    status, out, _ = cli("errors", "few.tsv", "--against", "few.tsv", "--html", "new/page.html")
    assert (status, "untyped" in out) == (0, "B" in rows)
    assert Path("new/page.html").read_text(encoding="utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize("name", ["context-CMV", "documentwise-D-F", "single-NC"])
def test_the_totals_are_conllevals(summary, name):
    path = REFERENCE / "output" / f"{name}.tsv"
    found, scores = summary(path), conlleval.evaluate(path.read_text("utf-8").splitlines())
    for ours, theirs in [
        (found, scores),
        *((found["by_type"][t], c) for t, c in scores.by_type.items()),
    ]:
        assert (ours["correct"], ours["found"]) == (theirs.correct, theirs.found)
        assert sum(ours[kind] for kind in KINDS[:5]) == ours["gold"] == theirs.gold


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("no-gold.tsv", "no-gold.tsv: has no gold tags"),
        ("absent.tsv", "absent.tsv"),
        ("this.tsv --against train.tsv", "train.tsv:1: has the word 'Jordan'"),
        ("this.tsv --train_data absent.tsv", "absent.tsv"),
        ("- --against -", "only one file can be standard input"),
        ("this.tsv --top -1", "--top: -1 is not a whole number"),
        ("this.tsv --html ./this.tsv", "is an input"),
        ("this.tsv --html .", "is not a file"),
        ("this.tsv --html train.tsv/page.html", "is not a folder"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, message):
    status, out, err = cli("errors", *arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_headings_divide_documents_as_they_do_for_compare(cli, tmp_path):
    rows = "# newdoc id = {0}\nJordan\tB-{0}\tB-{0}\nwon\tO\tO\n\n"
    (tmp_path / "tags.tsv").write_text(rows.format("PER") + rows.format("LOC"))
    page = tmp_path / "new folder" / "errors.html"
    outcome = cli("errors", tmp_path / "tags.tsv", "--json", "--html", page)
    assert json.loads(outcome.out)["documents"] == 2
    assert page.is_file()


def test_a_trailing_marker_is_no_document(cli, tmp_path):
    (tmp_path / "tags").write_text("Ada B-PER O\n\n-DOCSTART- O O\n\n" * 2)
    assert json.loads(cli("errors", tmp_path / "tags", "--json").out)["documents"] == 2
