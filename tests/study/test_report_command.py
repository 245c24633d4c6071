"""`ner.py report`, on results whose means can be worked out by hand."""

import csv
import json
import re
import shutil
import subprocess
import sys

import pytest
from report_support import DUTCH, Results
from support import REFERENCE, ROOT

from cmvner.study.report import score_plots


@pytest.fixture
def plots():
    """Ask for this to have the scores plotted too."""


@pytest.fixture
def results(tmp_path):
    return Results(tmp_path / "results")


@pytest.fixture
def report(cli, results, monkeypatch, request):
    """Run the command, and give its outcome a way to read columns of the CSV tables."""
    if "plots" not in request.fixturenames:  # They take far longer than the tables.
        monkeypatch.setattr(score_plots, "write_score_plots", lambda *_: [])

    class Report:
        folder = results.folder / "report"

        def __init__(self, *flags):
            outcome = cli("report", results.folder, "--output_dir", self.folder, *flags)
            assert outcome.status == 0, outcome.err
            self.out, self.err = outcome.out, outcome.err

        def text(self, name):
            return (self.folder / name).read_text(encoding="utf-8")

        def table(self, number, columns):
            name = number if number == "gains" else f"table-{number}"
            rows = csv.DictReader(self.text(f"{name}.csv").splitlines())
            return ["|".join(row[name] for name in columns.split()) for row in rows]

    return Report


def test_table_6_3_has_means_sample_deviations_and_gaps(results, report):
    for score in [(91, 90, 92), (93, 94, 93), (95, 98, 94)]:
        results.record({"D-CMV": score, "D-CMVP": 1}, **DUTCH)
    for score in (94, 95):
        results.record({"D-CMV": score}, train_on_dev=True, **DUTCH)
    results.record({"NC": 91.53}, num_train_epochs=4, learning_rate=2e-5, **DUTCH)
    made = report()
    assert made.table("6.3", "model method runs precision precision_sd recall recall_sd") == [
        "Dutch|CMV (documentwise)|3|93.00|2.00|94.00|4.00",
        "Dutch|Single|1|91.53||91.53|",
    ]
    assert made.table("6.3", "precision_gap recall_gap f1_gap f1_train_dev_gap") == [
        "-0.12|+0.74|-0.19|+1.01",
        "-0.04|+0.04|0.00|",
    ]
    markdown_row = (
        "| Dutch | CMV (documentwise) | 2 | 2 | 3e-5 | thesis | 3 | 93.00 (2.00) | 94.00 (4.00) "
        "| 93.00 (1.00) | 93.19 (0.21) | -0.19 | 2 | 94.50 (0.71) | 93.49 (0.23) | +1.01 |"
    )
    latex_row = markdown_row.strip("| ").replace("|", "&").replace("-0.19", "$-$0.19") + r" \\"
    assert markdown_row in " ".join(made.text("table-6.3.md").split())
    assert latex_row in " ".join(made.text("table-6.3.tex").split())
    assert made.text("table-6.3.md") in made.out


def test_only_a_report_on_the_thesis_s_data_cites_its_tables(results, report):
    results.record({"CMV": 80, "F": 81}, {"CMV": 80, "F": 81})
    made = report()
    assert "## Results on test data" in made.out
    assert not re.search("Table|thesis", made.out + made.text("table-6.3.tex"))
    results.record({"D-CMV": 90}, **DUTCH)
    assert "## Table 6.3: Results on test data" in report().out


def test_settings_are_chosen_by_the_mean_on_dev_and_never_on_test(results, report):
    # Rate 1e-5 has the best single run and the best test scores, and still loses for CMV.
    for rate, dev, test in [(1e-5, 95, 99), (1e-5, 85, 99), (2e-5, 92, 70), (2e-5, 90, 72)]:
        scores = {"D-CMV": test, "D-F": test}
        results.record(scores, {"D-CMV": dev, "D-F": 180 - dev}, learning_rate=rate, **DUTCH)
    made = report()
    assert made.table("6.1", "learning_rate settings_tried runs f1 f1_sd published_f1 f1_gap") == [
        "2e-5|2|2|91.00|1.41|92.62|-1.62",
        "1e-5|2|2|90.00|7.07|92.37|-2.37",
    ]
    assert made.table("6.3", "learning_rate settings_from f1") == [
        "2e-5|dev|71.00",
        "1e-5|dev|99.00",
    ]


def test_without_dev_scores_every_setting_is_listed(results, report):
    results.record({"CMV": 80}, learning_rate=1e-5)
    results.record({"CMV": 90}, learning_rate=2.5e-5)
    made = report()
    assert made.table("6.1", "model") == []
    assert "--dev_files" in made.text("table-6.1.md")
    assert made.table("6.3", "learning_rate settings_from f1") == ["1e-5||80.00", "2.5e-5||90.00"]


@pytest.mark.parametrize(
    ("searched", "rows"), [(False, ["thesis|90.00", "thesis|95.00"]), (True, ["dev|95.00"] * 2)]
)
def test_each_recipe_stands_for_its_own_method_unless_a_search_chose(
    results, report, searched, rows
):
    for recipe, rate, score in [("dutch-cmv", 3e-5, 90), ("dutch-first", 2e-5, 95)]:
        scores, settings = {"D-CMV": score, "D-F": score}, {"recipe": recipe, "learning_rate": rate}
        results.record(scores, scores, **settings, **DUTCH)
        if searched:
            on_dev = DUTCH | {"test_data": DUTCH["dev_data"], "gold": {"test": 2616}}
            results.record(scores, under="search/results", **settings, **on_dev)
    assert report().table("6.3", "settings_from f1") == rows


def test_runs_that_share_a_seed_but_not_a_score_both_count(results, report):
    results.record({"CMV": 80}, seed=1)
    results.record({"CMV": 82}, seed=1)
    made = report()
    assert made.table("6.3", "runs f1") == ["2|81.00"]
    assert "the same seed" in made.err


def test_table_6_2_lists_only_the_settings_where_first_wins(results, report):
    for epochs, cmv, first in [(1, 90, 89), (2, 90, 92), (2, 92, 91), (3, 88, 88)]:
        results.csv([("CMV", cmv), ("F", first)], epochs=epochs, test="news/dev.tsv")
    results.csv([("CMV", 10), ("F", 20)], epochs=1)
    made = report()
    assert made.table("6.2", "epochs runs cmv first difference") == ["2|2|91.00|91.50|-0.50"]
    assert "tiny on news: First beats CMV in 1 of 3 settings." in made.out
    assert "from 1 to 2 runs" in made.err


def test_a_grids_folders_outrank_file_names(results, report):
    results.record({"CMV": 80}, under="search/results", test_data="news/test.tsv")
    swapped = {"dev_data": "news/test.tsv", "test_data": "news/valid.tsv"}
    results.record({"CMV": 70}, {"CMV": 10}, under="final/results", **swapped)
    (results.folder / "grid.json").write_text("{}")
    made = report()
    assert (made.table("6.1", "f1"), made.table("6.3", "f1")) == (["80.00"], ["70.00"])


def test_without_a_plan_a_folder_named_search_does_not_make_test_data_dev(results, report):
    results.record({"CMV": 80}, under="search/results", test_data="news/heldout.tsv")
    results.record({"CMV": 70}, under="search/results", test_data="news/test.tsv")
    made = report()
    assert (made.table("6.1", "f1"), made.table("6.3", "f1")) == (["80.00"], ["70.00"])


def test_flags_outrank_file_names(results, report):
    results.csv([("CMV", 80)], test="news/a.tsv")
    results.csv([("CMV", 70)], test="news/valid.tsv")
    results.csv([("CMV", 75)], test="news/valid.tsv", train="news/all.tsv")
    made = report("--dev_files", "a.*", "--test_files", "valid.tsv", "--train_dev_files", "all.tsv")
    assert made.table("6.1", "f1") == ["80.00"]
    assert made.table("6.3", "model f1 f1_train_dev") == ["tiny on news|70.00|75.00"]


def test_test_data_given_as_dev_data_too_chooses_nothing(results, report):
    results.record({"CMV": 80}, {"CMV": 80}, hashes={"dev_data": "same", "test_data": "same"})
    made = report()
    assert (made.table("6.1", "f1"), made.table("6.3", "runs f1")) == ([], ["1|80.00"])


def test_the_originals_study_is_recognised(results, report):
    beto = {"config": "scripts/../models/beto/bert_config.json", "train": "es/esp.train"}
    joined = beto | {"train": "es/esp.train+testa"}
    results.csv([("CMV", 88)], test="es/esp.testa", **beto)
    results.csv([("CMV", 87)], test="es/esp.testb", **beto)
    results.csv([("CMV", 89)], test="es/esp.testb", **joined)
    results.csv([("CMV", 99)], test="es/esp.testa", **joined)
    made = report()
    assert made.table("6.1", "model runs f1_gap") == ["Spanish|1|+0.22"]
    assert made.table("6.3", "model f1_gap f1_train_dev_gap") == ["Spanish|-0.89|+1.03"]
    assert "trained on that data: 1" in made.err


@pytest.mark.parametrize(
    ("change", "label"),
    [
        ({"bert_model": "models/large"}, "large on news"),
        ({"bert_model": "other/tiny"}, "tiny on news, model other/tiny"),
        ({"train_data": "wiki/train.tsv"}, "tiny on wiki"),
        ({"hashes": {"train_data": "0123456789"}}, "tiny on news, data hash 01234567"),
        ({"test_data": "news/wiki.tsv"}, "tiny on news, scored on wiki.tsv"),
        ({"max_seq_length": 128}, "tiny on news, max_seq_length 128"),
        ({"crf": True}, "tiny on news, crf"),
        ({"packed": True}, "tiny on news, packed"),
        ({"votes": 3}, "tiny on news, votes 3"),
        ({"dropout": 0.0}, "tiny on news, dropout 0.0"),
        ({"gazetteers": ["a/b.txt", "c.txt"]}, "tiny on news, gazetteers b.txt c.txt"),
        ({"reading": {"tag_column": 3}}, "tiny on news, tag_column 3"),
        ({"hashes": {"vocabulary": "abcdef0123"}}, "tiny on news, vocabulary hash abcdef01"),
        ({"predict_position": 32}, "tiny on news, predict_position 32"),
        ({"a_future_flag": 0.5}, "tiny on news, a_future_flag 0.5"),
        ({"tagger": "perceptron"}, "perceptron on news"),
        ({"use_ner_model": True, "ner_model_dir": "saved"}, "saved on news"),
    ],
)
def test_unlike_runs_are_never_averaged(results, report, change, label):
    results.record({"CMV": 80})
    results.record({"CMV": 90}, **change)
    rows = report().table("6.3", "model runs f1")
    assert len(rows) == 2
    assert f"{label}|1|90.00" in rows


def test_windows_and_implementations_are_never_averaged(results, report):
    results.record({"CMV": 80})
    results.record({"D-CMV": 81, "CMV": 82})
    results.csv([("CMV", 83)])
    assert report().table("6.3", "model method f1") == [
        "tiny on news|CMV|80.00",
        "tiny on news|CMV (documentwise)|81.00",
        "tiny on news|CMV (trained documentwise)|82.00",
        "tiny on news, from CSV|CMV|83.00",
    ]


def test_repetitions_are_averaged_wherever_they_ran_and_twins_count_once(results, report):
    hashes = {"train_data": "a", "test_data": "b"}
    moved = {"train_data": "/copy/train.tsv", "test_data": "/copy/test.tsv", "num_gpus": 4}
    results.record({"CMV": 80}, seed=1, hashes=hashes)
    results.record({"CMV": 80}, seed=1, hashes=hashes, under="twin")
    results.record({"CMV": 80}, seed=2, hashes=hashes, checkpoint_dir="c")
    results.record({"CMV": 83}, seed=3, hashes=hashes, **moved)
    assert report().table("6.3", "model runs f1 f1_sd") == ["tiny on news|3|81.00|1.73"]


@pytest.mark.parametrize(
    ("change", "row"),
    [
        ({}, "Dutch|93.19"),
        ({"max_seq_length": 128, "crf": True}, "Dutch, crf, max_seq_length 128|93.19"),
        ({"bert_model": "models/tiny"}, "tiny on ned.train|"),
        ({"train_data": "news/train.tsv"}, "bert-base-dutch-cased on news|"),
        ({"test_data": "news/test.tsv"}, "Dutch, scored on test.tsv|"),
        ({"gold": {"test": 100}}, "Dutch, scored on ned.testb|"),
    ],
)
def test_a_recipe_keeps_its_published_figure_only_with_its_model_and_data(
    results, report, change, row
):
    results.record({"D-CMV": 90}, recipe="dutch-cmv", **DUTCH | change)
    assert report().table("6.3", "model published_f1") == [row]


def test_the_main_commands_own_results_are_read(cli, results, report, tmp_path):
    flags = ["--tagger", "perceptron", "--output_dir", results.folder]
    for part, sentences in (("train", 10), ("dev", 2), ("test", 3)):
        path = tmp_path / f"{part}.tsv"
        path.write_text("Ada\tB-PER\nsang\tO\n\n" * sentences)
        flags += [f"--{part}_data", path]
    for name, more in (("a", []), ("b", []), ("c", ["--train_on_dev"])):
        assert cli(*flags, *more, "--output_file", name, "--seed", ord(name)).status == 0
    made = report()
    assert made.table("6.1", "method batch_size runs f1") == ["Perceptron||2|100.00"]
    assert made.table("6.3", "runs f1 runs_train_dev f1_train_dev") == ["2|100.00|1|100.00"]


def test_labels_are_escaped(results, report):
    results.record({"CMV": 90}, bert_model="[a]_b&c%|d_e~")
    made = report()
    assert r"{[}a]\_b\&c\%\textbar{}d\_e\textasciitilde{} on news" in made.text("table-6.3.tex")
    assert r"\[a]\_b\&c%\|d_e\~ on news" in made.text("table-6.3.md")
    assert made.table("6.3", "model") == ["[a]_b&c%|d_e~ on news"]


def test_scores_are_plotted_where_there_is_something_to_compare(results, report, plots):
    results.record({"CMV": 90}, bert_model="a$_$b")
    assert not list(report().folder.glob("*.png"))
    results.record({"CMV": 80, "F": 70}, bert_model="a$_$b", train_share=0.5)
    names = sorted(path.name for path in report().folder.glob("*.png"))
    assert names == ["methods-test.png", "shares-test-tsv-test.png"]


def test_the_originals_results_give_the_same_files_each_time(results, report):
    results.folder.mkdir()
    (results.folder / "original").symlink_to(REFERENCE / "results")
    made = report()
    files = {path.name: path.read_bytes() for path in made.folder.iterdir()}
    assert made.table("6.3", "method f1") == [
        "CMV|66.24",
        "CMV (documentwise)|67.61",
        "First|66.92",
        "First (documentwise)|67.70",
        "Single|67.01",
    ]
    assert ",32,1,54.44,,66.57,,59.90,\n" in made.text("means.csv")
    assert files["positions-tiny-bert-on-corpus-test.png"].startswith(b"\x89PNG")
    assert files["positions-tiny-bert-on-corpus-test.pdf"].startswith(b"%PDF")
    assert {path.name: path.read_bytes() for path in report().folder.iterdir()} == files


@pytest.mark.parametrize(
    ("folder", "flags", "message"),
    [
        ("missing", [], "no such folder"),
        ("empty", [], "holds no results"),
        ("results", ["--dev_files", "typo"], '"typo" matches no file'),
        ("results", ["--dev_files", "*", "--test_files", "test.tsv"], "matches both"),
        ("results", ["--dev_files", "*", "--train_dev_files", "*"], "trained on development data"),
    ],
)
def test_bad_input_writes_nothing(cli, results, tmp_path, folder, flags, message):
    results.record({"CMV": 90})
    (tmp_path / "empty").mkdir()
    outcome = cli("report", tmp_path / folder, "--output_dir", tmp_path / "out", *flags)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    outcome = cli("report", REFERENCE / "results", "--output_dir", tmp_path)
    assert outcome.status == 2
    assert 'pip install -e ".[report]"' in outcome.err


def test_help_needs_no_heavy_library():
    code = "import sys, cmvner.commands.report; print({'pandas', 'tensorflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"


GAIN = "comparison gain gain_low gain_high basis"


def test_gains_from_scores_alone_are_paired_only_within_runs(results, report):
    for cmv, first, single in [(90, 89, 80), (92, 90, 82), (94, 91, 84)]:
        results.record({"D-CMV": cmv, "D-F": first})
        results.record({"NC": single}, num_train_epochs=4)
    results.record({"D-CMV": 70, "D-F": 71}, train_share=0.5)
    # 2.776 * sqrt(4/3 + 4/3) = 4.53, and 4.303 * sqrt(1/3) = 2.48.
    assert report().table("gains", GAIN) == [
        "CMV (documentwise) - Single|+10.00|+5.47|+14.53|Welch's t-test",
        "CMV (documentwise) - First|+2.00|-0.48|+4.48|paired t-test",
        "CMV (documentwise) - First|-1.00|||none: one run",
    ]


def test_gains_are_between_the_settings_that_development_data_chose(results, report):
    for rate, cmv, first in [(1e-5, 90, 80), (1e-5, 92, 80), (2e-5, 80, 85), (2e-5, 80, 87)]:
        results.record(
            {"CMV": cmv - 10, "F": first - 20}, {"CMV": cmv, "F": first}, learning_rate=rate
        )
    assert sorted(
        report().table("gains", "scores learning_rate other_learning_rate gain basis")
    ) == [
        "dev|1e-5|2e-5|+5.00|Welch's t-test",
        "test|1e-5|2e-5|+15.00|Welch's t-test",
    ]


@pytest.fixture
def predicted(results):
    """Three runs of CMV and First with their files, of 100 entities in 10 documents."""
    files = {"CMV": [], "F": []}
    (results.folder / "output").mkdir(parents=True)
    for scores in ({"CMV": 60, "F": 50}, {"CMV": 72, "F": 60}, {"CMV": 84, "F": 70}):
        record = results.record(scores, under="results")
        for method, right in scores.items():
            rows = (
                "-DOCSTART- O O\n\n" * (i % 10 == 0) + f"w B-X B-{'X' if i < right else 'Y'}\n\n"
                for i in range(100)
            )
            files[method].append(results.folder / "output" / f"{record.stem}-{method}.tsv")
            files[method][-1].write_text("".join(rows))
    return files


@pytest.mark.parametrize(
    ("flags", "unit"), [([], "documents"), (["--resample", "sentences"], "sentences")]
)
def test_with_prediction_files_the_interval_is_that_of_compare(cli, report, predicted, flags, unit):
    sides = ["--a", *predicted["F"], "--b", *predicted["CMV"], "--paired"]
    low, high = json.loads(cli("compare", *sides, *flags, "--json").out)["interval"]
    assert report(*flags).table("gains", GAIN) == [
        f"CMV - First|+12.00|{low:+.2f}|{high:+.2f}|{unit} and paired runs"
    ]


def test_a_trailing_marker_leaves_sentences_to_draw(report, predicted):
    for file in predicted["F"] + predicted["CMV"]:
        file.write_text(file.read_text().replace("-DOCSTART- O O\n\n", "") + "-DOCSTART- O O\n")
    assert report().table("gains", "basis") == ["sentences and paired runs"]


@pytest.mark.parametrize("is_missing", [True, False])
def test_a_missing_or_stale_prediction_file_is_named_and_not_used(report, predicted, is_missing):
    first, second, _ = predicted["F"]
    first.unlink() if is_missing else shutil.copy(second, first)
    made = report()
    assert made.table("gains", "basis") == ["paired t-test"]
    assert first.name in made.err


def test_the_originals_prediction_files_are_found(results, report):
    for name in ("results", "output"):
        shutil.copytree(REFERENCE / name, results.folder / name)
    made = report()
    assert "CMV - Single|-0.78|-6.69|+4.77|documents; one run" in made.table("gains", GAIN)
    assert "One run says nothing of other seeds" in made.out


def test_names_stay_text_in_a_spreadsheet_and_in_latex(results, report):
    for name in ("=1+1", "@SUM(1)", "-2+3", "a;=b", 'x--y "q"', "two\nlines"):
        results.record({"CMV": 80, "F": 90}, test_data="dev.tsv", bert_model=name)
    made = report()
    for name in ("table-6.1.csv", "table-6.2.csv", "gains.csv", "means.csv"):
        names = {row[0] for row in csv.reader(made.text(name).splitlines(keepends=True))}
        assert {f"{n} on news" for n in ("'=1+1", "'@SUM(1)", "'-2+3", "a;'=b")} < names
    assert set(made.table("gains", "gain")) == {"-10.00"}
    assert r"x-{}-y \texttt{\char34}q\texttt{\char34} on news" in made.text("table-6.1.tex")
    assert "% two lines on news: First beats" in made.text("table-6.2.tex")


def test_a_run_without_scores_is_named(results, report):
    results.record({"CMV": 80})
    assert f"{results.record({})}: has no scores" in report().err
