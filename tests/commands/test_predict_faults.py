"""Every word of `predict`'s input comes out, or the command fails and says where."""

import gzip
import io
import json
import sys
from pathlib import Path

import pytest
from rule_tagger import RuleTagger, run_with

from cmvner.commands import predict
from cmvner.errors import InputError

RECORDS = "".join(json.dumps({"id": n, "text": "Ada left."}) + "\n" for n in range(200)).encode()
ROWS = b"id,text\n" + b"a,Ada left.\n" * 200


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*flags, piped=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        run_with(RuleTagger, predict, ["--ner_model_dir", ".", *flags])

    return run


@pytest.mark.parametrize(
    ("content", "count", "message"),
    [
        (RECORDS + b'{"id": 200}\n' + RECORDS, 200, 'input:201: the record has no "text"'),
        (RECORDS + b"{oops\n" + RECORDS, 200, "input:201: not valid JSON"),
        (RECORDS + b'{"text": "K\xf6ln"}\n', 200, "input:201: this line is not UTF-8"),
        (gzip.compress(RECORDS)[:-4], 200, "damaged gzip"),
        (ROWS + b"a,K\xf6ln\n", 200, "input:202: this line is not UTF-8"),
        (b"Ada left us.\n" * 3 + b"K\xf6ln\n", 3, "input:4: this line is not UTF-8"),
        (b"Ada left us.\n" * 3 + b"a" * 10_001, 3, "input:4: a word is longer"),
        (b"Ada\nleft\n\n" * 3 + b"\0\n", 3, "input:10: has a zero byte"),
        (b"K\xf6ln\n", 0, "input:1: this line is not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pipe_is_answered_up_to_its_fault(run, capsys, content, count, message):
    with pytest.raises(InputError, match=message):
        run(piped=content)
    assert capsys.readouterr().out.count("Ada\tB-PER\nleft\tO\n") == count


def test_a_pipe_is_read_in_the_encoding_that_is_named(run, capsys):
    run("--encoding", "cp1252", piped=b"K\xf6ln\n")
    assert capsys.readouterr().out.startswith("Köln\t")


def test_files_before_a_faulty_pipe_are_answered_and_none_after_it(run, capsys):
    Path("a.txt").write_text("Ada left.")
    with pytest.raises(InputError, match="standard input:1"):
        run("--test_data", "a.txt", "-", "a.txt", piped=b"\0")
    assert capsys.readouterr().out.count("Ada") == 1


@pytest.mark.parametrize("name", ["b.log", "b.html", "b.docx", "minutes.2024", "link"])
def test_a_folder_leaves_out_nothing_that_may_hold_words(run, capsys, name):
    for folder in ("in", "elsewhere"):
        Path(folder).mkdir()
    for file in ("in/a.txt", "in/a.ann", "in/a.JPG", "in/Thumbs.db", "elsewhere/b.txt"):
        Path(file).write_text("Ada left.")
    other = Path("in", name)
    other.symlink_to("../elsewhere") if name == "link" else other.write_text("Ada left.")
    with pytest.raises(InputError, match=f"in/{name}: may hold text, .* name it after in "):
        run("--test_data", "in")
    run("--test_data", "in", f"./in/{name}")
    out, err = capsys.readouterr()
    assert out.count("Ada") == 2
    assert "files without text left out: 3" in err


def test_a_folders_refusal_says_how_to_tag_its_texts_alone(run):
    Path("my in/old").mkdir(parents=True)
    for file in ("a.txt", "b.txt", "c.pdf", "NOTES", "old/d.csv.gz"):
        Path("my in", file).touch()
    with pytest.raises(InputError, match="a PDF or the like must first be saved as text") as error:
        run("--test_data", "my in")
    assert "my in/c.pdf: " in str(error.value) and "name only the files to tag" in str(error.value)
