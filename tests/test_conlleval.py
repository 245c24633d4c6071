import io
import json
import subprocess
import sys
from argparse import Namespace

import pytest
from support import DATA, REFERENCE, ROOT, corpus_path

import conlleval

# The mixed.perl* files are what the Perl script, version 2004-01-26, prints for mixed.txt.
MIXED = DATA / "scoring" / "mixed.txt"
MIXED_TEXT = MIXED.read_text(encoding="utf-8")
PERL_REPORT = MIXED.with_name("mixed.perl.txt").read_text(encoding="utf-8")


@pytest.fixture
def run(tmp_path, capsys):
    def run(text, *arguments, status=0):
        path = tmp_path / "tags.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        assert conlleval.main([str(path), *arguments]) == status
        return capsys.readouterr()

    return run


def with_last_column(text, value):
    return "".join(f"{line} {value}\n" if line else "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], "mixed.perl.txt"), (["-l"], "mixed.perl.tex"), (["-r"], "mixed.perl-raw.txt")],
)
def test_prints_what_the_perl_script_prints(run, flags, expected):
    assert run(MIXED_TEXT, *flags) == (MIXED.with_name(expected).read_text(encoding="utf-8"), "")


def test_the_shared_tasks_own_example(run):
    folder = corpus_path("conlleval-example")
    assert run((folder / "output.txt").read_bytes()).out == (folder / "result.txt").read_text()


def test_untyped_tags_give_perls_two_rows(run):
    row = "                 : precision:   0.00%; recall:   0.00%; FB1:   0.00  1"
    assert run("a B B\nb I O\n").out.splitlines()[2:] == [row, row]


def test_percentages_round_as_in_perl(run):
    # 100 * 23 / 160 is exactly 14.375, and 100 * (23 / 160) is just below it.
    assert "precision:  14.38%" in run("a B-X B-X\n" * 23 + "a O B-X\n" * 137).out


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (MIXED_TEXT.replace(" ", "\t"), []),
        (MIXED_TEXT.replace(" ", "\t").replace("Ada", "Ada B. King"), []),
        (MIXED_TEXT.replace(" ", "\t"), ["-d", r"\t"]),
        (MIXED_TEXT.replace(" ", "\t"), ["-d", "\t"]),
        (MIXED_TEXT.replace(" ", "|"), ["-d", "|"]),
        (MIXED_TEXT.replace(" ", " || "), ["-d", " || "]),
        (MIXED_TEXT.replace(" ", "   "), []),
        (MIXED_TEXT.replace(" B-", " B_"), []),
        (MIXED_TEXT.replace("Ada", "Ada\u00a0King"), []),
        (MIXED_TEXT.replace("Ada", "-X-ray"), []),
        (MIXED_TEXT.replace("-X- -X-", "-EOS- x"), ["-b", "-EOS-"]),
        (MIXED_TEXT.replace(" O O\n", " NIL NIL\n"), ["-o", "NIL"]),
        (MIXED_TEXT.replace(" O\n", " 0\n"), ["-o", "0"]),
        (with_last_column(MIXED_TEXT, "0.93"), []),
        (with_last_column(MIXED_TEXT, "1"), []),
        (with_last_column(MIXED_TEXT, "1e-05"), []),
        ("\n" + MIXED_TEXT.rstrip(), []),
        (MIXED_TEXT.replace("\n", "\r\n").encode("utf-16"), []),
        (MIXED_TEXT.encode("cp850"), ["--encoding", "cp850"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_the_form_of_a_file_does_not_change_its_score(run, text, flags):
    assert run(text, *flags).out == PERL_REPORT


@pytest.mark.parametrize(
    ("text", "flags", "f1"),
    [
        ("a B-LOC B-LOC\n\nb B-LOC I-LOC\n", [], 1),
        ("a B-PER I-PER\nb I-PER I-PER\n", [], 1),
        ("a B-PER I-PER\nb I-PER I-PER\n", ["--strict"], 0),
        ("a B-X B-X\nb E-X I-X\nc B-X I-X\nd E-X E-X\n", [], 0),
        ("a B B\nb E I\nc B I\nd E E\n", [], 0),
        ("a B-X B-X\nb L-X I-X\n", [], 1),
        ("a B-X B-X\nb L-X I-X\n", ["--strict"], 0),
        ("B-X B-X\nO O\n", [], 1),
        ("sentence,gold,pred\n1,B-X,B-X\n2,B-X,I-X\n", [], 1),
        ("a PER PER\nb PER O\nc O O\nd ORG ORG\n", [], 0.5),
        ("word tag tag\n# sym sym\n", ["-r"], 1),
        ("a 1 1\nb 2 0\nc 0 1\n", ["-r", "-o", "0"], 0.5),
        ("a 1 1 0.9\nb 2 0 0.8\nc 0 1 1\n", ["-r", "-o", "0"], 0.5),
    ],
)
def test_small_cases(run, text, flags, f1):
    assert json.loads(run(text, "--json", *flags).out)["f1"] == f1


def test_strict_warns_of_gold_entities_that_it_leaves_out(run):
    assert "leaves out 1 of the gold entities" in run(MIXED_TEXT, "--strict").err


def test_a_file_that_is_not_plain_gets_a_notice(run):
    out, err = run(("word pos gold pred\n" + MIXED_TEXT).encode("cp1252"))
    assert out == PERL_REPORT
    assert err.endswith("tags.txt: Windows-1252, spaces, header row\n")


def test_a_type_is_escaped_for_latex(run):
    assert run("a B-A_B&C% B-A_B&C%\n", "-l").out.splitlines()[1].startswith(r"A\_B\&C\% &")


def test_macro_adds_one_line(run):
    line = "    macro average: precision:  45.00%; recall:  55.00%; FB1:  48.33\n"
    assert run(MIXED_TEXT, "--macro").out == PERL_REPORT + line
    row = r"Macro   &   45.00\% &  55.00\% &  48.33 \\\hline"
    assert run(MIXED_TEXT, "--macro", "-l").out.splitlines()[-1] == row


def test_json_has_every_figure(run):
    figures = json.loads(run(MIXED_TEXT, "--json").out)
    assert (figures["tokens"], figures["accuracy"], figures["precision"]) == (16, 0.75, 5 / 8)
    assert figures["by_type"]["PÄIVÄ"]["found"] == 1
    assert figures["macro"]["recall"] == 0.55


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a O O\nb O\nc O O\n", [], "tags.txt:2: the row has 2 columns and the others have 3"),
        ("a O O\nb O 0\n", [], 'tags.txt:2: "0" is not a tag; did you mean the letter O?'),
        ("Oslo\tB-LOC\n", [], "must be the gold and the predicted tag"),
        ("Oslo\tB-LOC\t0.5\n", [], "must be the gold and the predicted tag"),
        ("Oslo\tLOC\nsang\tO\n", [], "must be the gold and the predicted tag"),
        ("a B-X B-X\nb O PER\nc O O\n", [], 'tags.txt:2: "PER" is not a tag'),
        ("", [], "tags.txt: has no words"),
        ("\n \n", ["--json"], "tags.txt: has no words"),
        ("word\tgold\tpred\n", [], "tags.txt"),
        ("a PER PER\n", [], "-r takes tags without a prefix"),
        ("a:O:O\n", [], "tags.txt:1: has one column"),
        ("a O O\n", ["-d", ""], "the delimiter is empty"),
        ("a O O\n", ["-d", "(("], "is no pattern"),
        ("a O O\n", ["-d"], "expected one argument"),
        ("a O O\n", ["-l", "--json"], "not allowed with"),
    ],
)
def test_bad_input_is_one_message(run, text, flags, message):
    out, err = run(text, *flags, status=2)
    assert message in err
    assert (out, err.count("\n")) == ("", 1)


def test_the_originals_functions():
    lines = MIXED_TEXT.replace(" ", ";").splitlines()
    counts = conlleval.evaluate(lines, Namespace(delimiter=";", boundary="-X-", otag="O"))
    overall, by_type = conlleval.metrics(counts)
    assert (overall.tp, overall.fp, overall.fn) == (5, 3, 2)
    assert (by_type["PER"].prec, by_type["PER"].rec, by_type["PER"].fscore) == (0.5, 1, 2 / 3)
    out = io.StringIO()
    conlleval.report(counts, out)
    assert out.getvalue() == PERL_REPORT


def test_evaluate_gives_the_originals_floats():
    with (REFERENCE / "output" / "single-NC.tsv").open(encoding="utf-8") as file:
        overall, _ = conlleval.metrics(conlleval.evaluate(file))
    row = (REFERENCE / "results" / "results-single.csv").read_text().strip()
    assert row.endswith(f",{overall.prec},{overall.rec},{overall.fscore}")


def test_the_script_reads_standard_input_with_the_standard_library_alone():
    # -S hides every installed package.
    command = [sys.executable, "-S", ROOT / "conlleval.py"]
    done = subprocess.run(command, input=MIXED_TEXT, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stdout, done.stderr) == (0, PERL_REPORT, "")
