"""Reading results, and recognising what their files are."""

import json

import pytest
from report_support import Results
from support import REFERENCE

from cmvner.errors import InputError
from cmvner.recipes import SETUPS, fetched_folder
from cmvner.study.csv_results import CSV_COLUMNS
from cmvner.study.report import names
from cmvner.study.report.names import Roles
from cmvner.study.scored_runs import find_runs
from cmvner.util.files import SET_ASIDE

POSITIONS_512 = "1 32 64 96 128 160 192 224 256 288 320 352 384 416 448 480 512".split()  # noqa: SIM905


@pytest.fixture
def results(tmp_path):
    return Results(tmp_path)


def f1_by_method(run):
    return {method: round(100 * score.f1, 2) for method, score in run.scores["test_data"].items()}


@pytest.mark.parametrize("name", [SET_ASIDE, "checkpoints"])
def test_what_was_set_aside_is_read_only_when_it_is_named(results, name, capsys):
    current = results.record({"CMV": 80}, under="grid/results")
    earlier = results.record({"CMV": 70}, under=f"grid/{name}/run-1/results")
    assert [run.path for run in find_runs(results.folder)] == [current]
    assert f"{name}: is passed over" in capsys.readouterr().err
    assert [run.path for run in find_runs(results.folder / "grid" / name)] == [earlier]


def test_the_originals_files_are_read_and_their_positions_named():
    context, documentwise, single = map(f1_by_method, find_runs(REFERENCE / "results"))
    assert context == {
        **{"CMV": 66.24, "CMVP": 66.92, "F": 66.92, "FP": 66.92},
        **{"1": 66.92, "32": 59.90, "64": 61.21},
    }
    assert documentwise == {"D-CMV": 67.61, "D-CMVP": 68.47, "D-F": 67.70, "D-FP": 67.70}
    assert single == {"NC": 67.01}


@pytest.mark.parametrize("misnamed", [True, False])
@pytest.mark.parametrize(
    ("length", "positions"), [(512, POSITIONS_512), (100, ["1", "32", "64", "96"]), (16, ["1"])]
)
@pytest.mark.parametrize(
    "methods", [["CMV", "CMVP", "F", "FP"], ["D-CMV", "D-CMVP", "D-F", "D-FP"], ["NC"]]
)
def test_positions_go_by_order_even_where_the_wrong_name_is_a_number(
    results, methods, length, positions, misnamed
):
    right = methods + positions
    written = methods + right[: len(positions)] if misnamed else right
    results.csv([(name, number) for number, name in enumerate(written)], length=length)
    (run,) = find_runs(results.folder)
    assert f1_by_method(run) == {name: number for number, name in enumerate(right)}


def test_a_run_counts_once_despite_its_csv_and_links(results):
    record = results.record({"CMV": 90}, under="a/b/results")
    results.csv([("CMV", 90)]).rename(record.with_suffix(".csv"))
    (results.folder / "link").symlink_to(results.folder / "a")
    (results.folder / "a" / "loop").symlink_to(results.folder)
    assert [run.path for run in find_runs(results.folder)] == [record]


def test_joined_files_are_read_and_other_files_passed_over(results):
    parts = [results.csv([("CMV", 90), ("F", 89)]), results.csv([("CMV", 80), ("F", 79)])]
    (results.folder / "all.csv").write_bytes(
        b"\xef\xbb\xbf" + b"\n".join(p.read_bytes() for p in parts)
    )
    for part in parts:
        part.unlink()
    (results.folder / "corpus.csv").write_bytes(b"word,tag\nP\xe4iv\xe4,O\n")
    (results.folder / "all.json").write_text("[")
    assert list(map(f1_by_method, find_runs(results.folder))) == [
        {"CMV": 90, "F": 89},
        {"CMV": 80, "F": 79},
    ]


ROW = "a,64,m/bert_config.json,4,0.003,16,0,train.tsv,test.tsv,CMV,0.5,0.5,0.5\n"


HEADER = ",".join(CSV_COLUMNS) + "\n"
JOINED = ROW + ROW.replace("a,64", "b,64").replace("0.5\n", "0.25\n")


def reversed_columns(text):
    return "".join(",".join(line.split(",")[::-1]) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "content",
    [
        (HEADER + JOINED).encode(),
        "".join("\ufeff" + HEADER + row for row in JOINED.splitlines(keepends=True)).encode(),
        ("All runs,,\n,,\n" + HEADER.replace("f1", "F-score") + JOINED).encode(),
        (HEADER + JOINED).replace(",", ";").replace("0.", "0,").encode(),
        JOINED.replace(",", "\t").replace("\t4\t", "\t4.0\t").encode("utf-16"),
        reversed_columns(HEADER + JOINED).encode(),
        "".join(f"{i},{row}" for i, row in enumerate((HEADER + JOINED).splitlines(True))).encode(),
    ],
    ids=["header", "headers", "title", "semicolons", "tabs", "reordered", "index"],
)
def test_a_joined_file_is_read_as_a_spreadsheet_saves_it(tmp_path, content):
    (tmp_path / "ALL.CSV").write_bytes(content)
    runs = find_runs(tmp_path)
    assert list(map(f1_by_method, runs)) == [{"CMV": 50}, {"CMV": 25}]
    assert (runs[1].settings["learning_rate"], runs[1].settings["num_train_epochs"]) == (0.003, 4)


def test_a_bad_first_row_does_not_hide_a_joined_file(tmp_path):
    (tmp_path / "all.csv").write_text(ROW.replace("0.003", "fast") + JOINED)
    with pytest.raises(InputError, match=r'all\.csv:1: "fast"'):
        find_runs(tmp_path)


def test_every_csv_file_is_read_or_named_and_a_run_counts_once(tmp_path, capsys):
    files = {"all.csv": JOINED, "corpus.csv": "word,tag\n", "empty.csv": "", ".old.csv": ROW}
    for name, text in (files | {"results-a.csv": ROW}).items():
        (tmp_path / name).write_text(text)
    found = [(run.path.name, run.name) for run in find_runs(tmp_path)]
    assert found == [("all.csv", "b"), ("results-a.csv", "a")]
    err = capsys.readouterr().err
    assert [name for name in files if name not in err] == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "results-a.csv: is empty"),
        (ROW + ROW[:30], "results-a.csv:2: expected 13 columns"),
        (ROW.replace("0.003", "fast"), 'results-a.csv:1: "fast" cannot be a learning_rate'),
        (ROW.replace("0.003", "NaN"), 'results-a.csv:1: "NaN" cannot be a learning_rate'),
        (ROW + ROW.replace("0.003", "inf"), 'results-a.csv:2: "inf" cannot be a learning_rate'),
        (ROW.replace(",16,", ",-1,") + ROW, 'results-a.csv:1: "-1" cannot be a batch_size'),
        (ROW * 4, "results-a.csv:2: CMV comes twice"),
        (ROW.replace("CMV", "best"), 'results-a.csv:1: "best" is not a method'),
        (ROW.replace("0.5\n", "50\n"), "results-a.csv:1: a score of 50 is not a fraction"),
        (ROW.replace("0.5\n", "nan\n"), "results-a.csv:1: a score of nan is not a fraction"),
        (ROW + ROW, "results-a.csv:2: CMV comes twice.* 3 positions and 1 rows"),
    ],
)
def test_a_bad_csv_is_refused_with_its_line(tmp_path, content, message):
    (tmp_path / "results-a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        find_runs(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        {"format_version": 99},
        {"scores": []},
        {"scores": {"test": {"CMV": {"f1": 0.5}}}},
        {"settings": None},
        {"settings": {"learning_rate": float("nan")}},
        {"history": {"loss": [[1, "low"]]}},
        {"settings": {"train_data": 3}},
        {"settings": {"learning_rate": "fast"}},
    ],
)
def test_a_bad_record_is_refused_by_name(results, damage):
    path = results.record({"CMV": 90})
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(InputError, match=path.name):
        find_runs(results.folder)


@pytest.mark.parametrize(
    ("path", "split"),
    [
        ("data/eng.testa", "dev"),
        ("data/eng.testb", "test"),
        ("digitoday.2014.dev.csv", "dev"),
        ("NER-de-dev.tsv", "dev"),
        ("Valid.txt", "dev"),
        ("corpus/dev/part1.tsv", "dev"),
        ("/home/dev/test.tsv", "test"),
        ("/home/dev/corpus/heldout.tsv", "test"),
        ("devices.tsv", "test"),
        ("dev+test.tsv", "test"),
    ],
)
def test_a_file_is_development_data_only_if_its_name_says_so(results, path, split):
    results.csv([("CMV", 90)], test=path)
    (run,) = find_runs(results.folder)
    assert Roles().split(run, "test_data") == split


@pytest.mark.parametrize(
    ("path", "joined"),
    [
        ("train_dev.tsv", True),
        ("traindev.tsv", True),
        ("eng.train+testa", True),
        ("train-and-valid.txt", True),
        ("dev/train.tsv", False),
        ("dev.tsv", False),
    ],
)
def test_train_dev_files_are_known_by_name(path, joined):
    assert Roles().joins_train_and_dev(path) == joined


@pytest.mark.parametrize("row", SETUPS)
def test_every_recipe_is_recognised_from_the_hub_or_fetched(row):
    setup = SETUPS[row]
    train, dev, test = (f"/scratch/data/{file}" for file in setup.files)
    for model in (setup.hub_name, str(fetched_folder(setup.hub_name, "models"))):
        assert names.published_model(model, train) == row
    assert names.is_published_file(row, dev, "dev")
    assert names.is_published_file(row, test, "test")
    assert not names.is_published_file(row, dev, "test")
    assert not names.is_published_file(row, train, "test")


@pytest.mark.parametrize(
    ("model", "train", "row"),
    [
        ("models/wwm_cased_L-24_H-1024_A-16", "data/conll2003/train.txt", "English"),
        ("models/multi_cased_L-12_H-768_A-12", "data/conll2002/es/train.tsv", "S-mBERT"),
        ("bert-base-dutch-cased", "ned.train+testa", "Dutch"),
        ("bert-base-finnish-cased-v1", "data/combined/train.tsv", "Finnish"),
        ("models/cased_L-12_H-768_A-12", "data/conll2003/eng.train", None),
        ("models/wwm_uncased_L-24_H-1024_A-16", "data/conll2003/eng.train", None),
        ("models/wwm_cased_L-24_H-1024_A-16", "data/conll2003/deu.train", None),
        ("models/wwm_cased_L-24_H-1024_A-16", "data/conll2003-small/train.txt", None),
        ("bert-base-multilingual-cased", "data/conll2002/ned.train", None),
        ("bert-base-dutch-cased", "data/conll2002/ned.train.1000", None),
        ("bert-base-finnish-cased-v1", "data/turku-ner/train.tsv", None),
        ("dbmdz/bert-base-german-cased", "data/conll2003/deu.train", None),
    ],
)
def test_only_the_thesis_pairs_of_model_and_corpus_are_recognised(model, train, row):
    assert names.published_model(model, train) == row
