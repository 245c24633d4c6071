import json
import shutil

import numpy as np
import pytest
from scipy.stats import bootstrap
from support import REFERENCE

from cmvner.corpus.predictions import read_predictions
from cmvner.scoring import score
from cmvner.scoring.bootstrap import Resampling, gain_of
from cmvner.study.pairing import pair_files
from cmvner.util.files import SET_ASIDE

OUTPUT = REFERENCE / "output"
SINGLE, CMV = OUTPUT / "single-NC.tsv", OUTPUT / "context-CMV.tsv"


@pytest.fixture
def compare_texts(cli, tmp_path):
    def run(a, b, *flags):
        (tmp_path / "a").write_text(a)
        (tmp_path / "b").write_text(b)
        return cli("compare", tmp_path / "a", tmp_path / "b", *flags).out

    return run


def rows_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def folder_with(folder, *names):
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).write_text("a\tB-X\tB-X\n\n")
    return folder


def test_two_files(cli):
    status, out, err = cli("compare", SINGLE, CMV, "--differences", 1)
    lines = (path.read_text(encoding="utf-8").splitlines() for path in (SINGLE, CMV))
    differing = sum(a != b for a, b in zip(*lines, strict=True))
    assert (status, err) == (0, "")
    assert f"Equal labels: {2097 - differing} of 2097" in out
    # The figures of the original's results files.
    assert "micro 359 62.56 72.14 67.01 61.84 71.31 66.24 -0.78" in rows_of(out)
    assert rows_of(out)[-3:] == [
        f"First 1 of {differing} differences:",
        "line of A gold A B context",
        "6 B-LOC B-LOC B-ORG The city of [Jordan] lies on a river",
    ]


def test_the_report_says_how_each_file_was_read(cli, tmp_path):
    (tmp_path / "a").write_bytes("word,pred\nKöln,B-X\n".encode("cp1252"))
    (tmp_path / "b").write_bytes("Köln\tB-X\n".encode())
    assert cli("compare", tmp_path / "a", tmp_path / "b").out.splitlines()[:3] == [
        f"A: {tmp_path / 'a'}: Windows-1252, commas, header row",
        f"B: {tmp_path / 'b'}: UTF-8, tabs",
        "Equal labels: 1 of 1 (100.00%)",
    ]


def test_a_file_equals_itself(cli):
    out = cli("compare", CMV, CMV).out
    assert "(100.00%)" in out
    assert "+0.00 to +0.00, which includes 0" in out
    assert "differences" not in out


def test_a_type_that_one_system_invents_and_a_clear_loss(compare_texts):
    out = compare_texts("a B-X B-X\n\n" * 5, "a B-Y\n\n" * 5)
    assert "X 5 100.00 100.00 100.00 0.00 0.00 0.00 -100.00" in rows_of(out)
    assert "Y 0 0.00 0.00 0.00 0.00 0.00 0.00 +0.00" in rows_of(out)
    assert "-100.00 to -100.00, which excludes 0" in out


def test_without_gold_and_context_within_the_sentence(compare_texts):
    out = compare_texts("a O\n\nb O\nc O\n\nd O\n", "a O\n\nb B-X\nc O\n\nd O\n")
    assert "no scores" in out
    assert rows_of(out)[-1] == "3 O B-X [b] c"


def test_a_scheme_is_no_difference_but_a_stray_tag_is(compare_texts):
    iob2 = "a B-X\nb I-X\n\nc B-X\n\nd B-X\n"
    for other in ("a B-X\nb E-X\n\nc S-X\n\nd S-X\n", iob2.replace("B-", "I-")):
        assert "4 of 4 (100.00%), after conversion to IOB2\n" in compare_texts(iob2, other)
    assert "3 of 4 (75.00%)\n" in compare_texts(iob2, iob2.replace("d B-", "d I-"))


def test_one_difference_never_rounds_to_all_equal(compare_texts):
    same = "a O\n" * 21_000
    assert "(99.99%)" in compare_texts(same + "b O", same + "b B-X")


def test_the_interval_is_scipys_paired_percentile_interval():
    files = [read_predictions(path) for path in (SINGLE, CMV)]

    def counts_of(file):
        pairs = zip(file.sentences(file.gold), file.sentences(file.predicted), strict=True)
        scores = [score([gold], [predicted]) for gold, predicted in pairs]
        return np.array([(each.correct, each.found, each.gold) for each in scores]).T

    def difference(*counts, axis):
        sums = [column.sum(axis) for column in counts]
        f1_a, f1_b = (2 / (found / hit + gold / hit) for hit, found, gold in (sums[:3], sums[3:]))
        return f1_b - f1_a

    columns = [*counts_of(files[0]), *counts_of(files[1])]
    expected = bootstrap(columns, difference, paired=True, method="percentile", random_state=0)
    # Each bound has a standard error of about 0.0006 from its 10,000 draws.
    interval = gain_of(files, 1, Resampling("sentences")).interval
    assert interval == pytest.approx(tuple(expected.confidence_interval), abs=0.003)


def test_the_seed_fixes_the_interval():
    files = [read_predictions(path) for path in (SINGLE, CMV)]
    first, again, other = (
        gain_of(files, 1, Resampling(resamples=100, seed=seed)).interval for seed in (1, 1, 2)
    )
    assert first == again != other


def test_folders(cli, tmp_path):
    ours = folder_with(tmp_path / "output", "my-run-AP.tsv")
    shutil.copy(SINGLE, ours)
    shutil.copy(OUTPUT / "context-F.tsv", ours / "my-run-CMV.tsv")
    status, out, _ = cli("compare", REFERENCE, tmp_path)
    assert status == 0
    assert "single-NC.tsv single-NC.tsv 100.00% 67.01 67.01 +0.00 +0.00 to +0.00" in rows_of(out)
    assert any(row.startswith("context-CMV.tsv my-run-CMV.tsv") for row in rows_of(out))
    unpaired = out.split("Without a partner:\n")[1]
    assert unpaired.count("\n") == 11
    assert "my-run-AP.tsv" in unpaired


def test_pairing_by_method(tmp_path):
    methods = ("32", "CMV", "D-CMV", "F", "FP", "dev-CMV")
    a = folder_with(tmp_path / "a", *(f"a-1-{m}.tsv" for m in methods), "x-NC.tsv", "y-NC.tsv")
    b = folder_with(tmp_path / "b", *(f"b-{m}.tsv" for m in methods), "z-NC.tsv", ".a-1-F.tsv")
    pairs, unpaired = pair_files(a, b)
    assert pairs == [(a / f"a-1-{m}.tsv", b / f"b-{m}.tsv") for m in methods]
    assert [path.name for path in unpaired] == ["x-NC.tsv", "y-NC.tsv", "z-NC.tsv"]
    assert all("several runs have the method NC" in reason for reason in unpaired.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([OUTPUT, CMV], "is a file; give two folders or two files"),
        (["missing", OUTPUT], "missing does not exist"),
        ([CMV, "missing"], "missing: No such file"),
        ([OUTPUT, "empty"], "empty: has no .tsv files"),
        ([OUTPUT, "other"], "has a partner"),
        ([CMV, "other/notes.tsv"], "other/notes.tsv:1: has the word 'a'"),
        ([CMV], "give either A and B, or both --a"),
        (["--a", CMV], "give either A and B, or both --a"),
        ([CMV, CMV, "--a", CMV, "--b", CMV], "give either A and B, or both --a"),
        (["--a", CMV, CMV, "--b", SINGLE], "is given twice"),
        (["--a", CMV, SINGLE, "--b", CMV, "--paired"], "--paired needs as many"),
        (["other/notes.tsv", "other/notes.tsv", "--resample", "documents"], "two documents"),
        (["-", "-"], "only one of A and B"),
        ([CMV, CMV, "--resamples", 0], "--resamples: 0 is not a number from 100"),
        ([CMV, CMV, "--seed", -1], "--seed: -1 is not a seed"),
        ([CMV, CMV, "--differences", -1], "--differences: -1 is not a whole number"),
    ],
)
def test_bad_input_is_one_message(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    folder_with(tmp_path / "empty")
    folder_with(tmp_path / "other", "notes.tsv")
    status, out, err = cli("compare", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_two_columns_score_the_second_file_against_the_first(cli, tmp_path):
    rows = [line.split("\t") for line in CMV.read_text(encoding="utf-8").splitlines()]
    files = [tmp_path / "gold", tmp_path / "pred"]
    for column, path in enumerate(files, 1):
        lines = ("\t".join(row[:1] + row[column : column + 1]) for row in rows)
        path.write_text("\n".join(lines), encoding="utf-8")
    out = cli("compare", *files).out
    assert "Equal labels: 1955 of 2097 (93.23%)" in out
    assert "accuracy:  93.23%; precision:  61.84%; recall:  71.31%; FB1:  66.24" in out
    figures = json.loads(cli("compare", *files, "--json").out)
    assert (figures["difference"], figures["b_against_a"]["correct"]) == (None, 256)
    status, _, err = cli("compare", "--a", files[0], "--b", files[1])
    assert (status, "has no gold tags" in err) == (2, True)


@pytest.fixture
def runs(tmp_path):
    """Files of 400 one-word entities in 20 documents, each with so many right from the start."""

    def write(*rights, heading="-DOCSTART- O O\n"):
        for right in rights:
            rows = [f"w B-X B-{'X' if i < right else 'Y'}\n\n" for i in range(400)]
            documents = (f"{heading}\n" + "".join(rows[i : i + 20]) for i in range(0, 400, 20))
            (tmp_path / str(right)).write_text("".join(documents))
        return [tmp_path / str(right) for right in rights]

    return write


def test_runs_are_pooled_and_their_spread_widens_the_interval(cli, runs):
    def figures(a, b, *flags):
        sides = ["--a", *runs(*a, heading=""), "--b", *runs(*b, heading="")]
        return json.loads(cli("compare", *sides, "--json", *flags).out)

    steady = figures([199, 200, 201], [239, 241])
    assert (steady["difference"], steady["runs"]) == (pytest.approx(10), [3, 2])
    low, high = steady["interval"]
    # The text alone gives the binomial 7.1 to 12.9, and such steady runs add little.
    assert 6.5 < low < 7.1 < 12.9 < high < 13.5
    unsteady = [100, 200, 300], [140, 240, 340]
    assert figures(*unsteady)["interval"] == pytest.approx([10 - 56.7, 10 + 56.7], abs=3)  # Welch's
    assert 7 < figures(*unsteady, "--paired")["interval"][0] < 10


def test_the_table_of_runs_and_what_one_run_cannot_give(cli, runs):
    _, out, err = cli("compare", "--a", *runs(200), "--b", *runs(240, 280))
    assert rows_of(out)[1:3] == ["A 1 50.00 50.00 50.00", "B 2 65.00 7.07 60.00 70.00"]
    assert "F1, B - A: +15.00" in out
    assert ("A has one run" in err, "B has one run" in err) == (True, False)


@pytest.mark.parametrize("heading", ["-DOCSTART- O O\n", "# newdoc"])
def test_a_gain_in_two_documents_is_no_sure_gain(cli, runs, heading):
    files = runs(200, 240, heading=heading)
    assert "excludes 0" in cli("compare", *files, "--resample", "sentences").out
    assert "includes 0\n(paired bootstrap over 20 documents" in cli("compare", *files).out


def test_every_form_draws_documents(cli, tmp_path):
    # Of eight documents with twelve names each, A misses those of the first.
    for side, first in (("a", "O"), ("b", "B-PER")):
        tags = [first, *["B-PER"] * 7]
        documents = ("-DOCSTART- O O\n\n" + f"Ada B-PER {tag}\nsang O O\n\n" * 12 for tag in tags)
        (folder_with(tmp_path / side) / "run-CMV.tsv").write_text("".join(documents))
    a, b = (tmp_path / side / "run-CMV.tsv" for side in "ab")
    for form in ([a, b], [a.parent, b.parent], ["--a", a, "--b", b]):
        assert "-5.37 to +29.14, which includes 0" in cli("compare", *form).out
        figures = json.loads(cli("compare", *form, "--json").out)
        [figures] = figures.get("pairs", [figures])
        assert (figures["resample"], figures["units"]) == ("documents", 8)


@pytest.mark.parametrize(
    ("layout", "drawn"),
    [
        ("ee", "2 sentences"),
        ("ee-", "3 sentences"),
        ("--ee", "4 sentences"),
        ("ee-o", "4 sentences"),
        ("e-e", "2 documents"),
        ("e-e-", "2 documents"),
        ("--e--e-o--", "3 documents"),
    ],
)
def test_markers_without_text_are_no_documents(compare_texts, layout, drawn):
    sentences = {"-": "-DOCSTART- O O\n\n", "e": "a B-X B-X\n\n", "o": "a O O\n\n"}
    text = "".join(map(sentences.get, layout))
    assert f"over {drawn}" in compare_texts(text, text)


def test_the_documents_of_either_file_are_drawn(compare_texts):
    gold, predicted = "# newdoc\na\tB-X\tB-X\n\n" * 3, "a\tB-X\n\n" * 3
    assert "over 3 documents" in compare_texts(gold, predicted)
    assert "over 3 documents" in compare_texts(predicted, gold)


def test_one_run_a_side_has_the_interval_of_two_files(cli):
    forms = [SINGLE, "--json", CMV], ["--a", SINGLE, "--b", CMV, "--json"]
    files, runs = (json.loads(cli("compare", *form).out) for form in forms)
    assert runs.items() <= files.items()
    assert runs["interval"] == pytest.approx([-6.69, 4.77], abs=0.005)


def test_files_of_an_earlier_run_are_left_out(cli, tmp_path):
    names = ("a-CMV.tsv", "a-dev-CMV.tsv", "a-32.tsv", "a-dev-F.tsv", "a-D-F.tsv", "other-F.tsv")
    output, results = folder_with(tmp_path / "output", *names), folder_with(tmp_path / "results")
    scores = {"precision": 1, "recall": 1, "f1": 1, "gold": 1}
    for name, listed in (("a", {"test": "CMV", "dev": "CMV"}), ("a-D", {"test": "F"})):
        record = {"format_version": 1, "seed": 1, "hashes": {}, "settings": {"output_file": name}}
        record["scores"] = {part: {method: scores} for part, method in listed.items()}
        (results / f"results-{name}.json").write_text(json.dumps(record))
    status, out, err = cli("compare", tmp_path, output, "--json")
    assert (status, len(json.loads(out)["pairs"]), err) == (0, 4, "")
    reason = "left by an earlier run, as results-a.json does not list it"
    stale = {str(output / name): reason for name in ("a-32.tsv", "a-dev-F.tsv")}
    assert json.loads(out)["unpaired"] == stale

    (results / "results-a.json").write_text("{}")
    status, out, err = cli("compare", tmp_path, output)
    assert (status, out, "results-a.json" in err) == (2, "", True)


def test_what_was_set_aside_is_compared_only_when_it_is_named(tmp_path):
    output = folder_with(tmp_path / "output", "a-CMV.tsv")
    earlier = folder_with(tmp_path / SET_ASIDE / "a-1" / "output", "a-CMV.tsv")
    pair = output / "a-CMV.tsv", earlier / "a-CMV.tsv"
    assert pair_files(tmp_path, earlier.parent) == ([pair], {})


EXPORT = '{"text": "Ada left. The Lagos-based firm", "label": [[0, 3, "PER"], [14, 19, "LOC"]]}\n'


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("Lagos-based\tB-LOC\nfirm\tO\n", "found: 2 phrases; correct: 1."),
        ("La\tB-LOC\ngos\tI-LOC\n-based\tO\nfirm\tO\n", "found: 2 phrases; correct: 2."),
    ],
)
def test_an_export_is_compared_with_coarser_or_finer_words(compare_texts, rest, expected):
    out = compare_texts(EXPORT, "Ada\tB-PER\nleft\tO\n.\tO\n\nThe\tO\n" + rest)
    assert f"with 2 phrases; {expected}" in out


@pytest.mark.parametrize(
    ("predicted", "cause"), [("Ada\tO\nsang\tO\n", "has the word 'sang'"), (EXPORT, "is JSON")]
)
def test_an_export_needs_columns_of_its_own_text(cli, tmp_path, predicted, cause):
    (tmp_path / "a").write_text(EXPORT)
    (tmp_path / "b").write_text(predicted)
    status, _, err = cli("compare", tmp_path / "a", tmp_path / "b")
    assert status == 2
    assert cause in err
