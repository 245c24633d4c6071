"""Training on several files, whose types --label_map joins."""

import json
from pathlib import Path

import pytest
from support import DATA

import ner
from cmvner.corpus.documents import document_ranges
from cmvner.run.command_line import parse_settings
from cmvner.run.corpora import Corpora
from cmvner.run.records import read_record
from cmvner.run.slurm import run_key
from cmvner.study.grid.workload import Scale

BOTH = "--tagger", "perceptron", "--train_data", "a.tsv", "more/b.jsonl", "--seed", 1
JOINED = "--label_map", "person=PER,product=O"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.tsv").write_text("Ada\tB-PER\nsang\tO\n\n" * 4)
    Path("more").mkdir()
    record = {
        "tokens": ["Bo", "Berg", "ate", "Skyr"],
        "tags": ["B-person", "I-person", "O", "B-product"],
    }
    Path("more/b.jsonl").write_text(f"{json.dumps(record)}\n" * 4)
    Path("test.tsv").write_text("Bo\tB-person\nBerg\tI-person\nate\tO\nSkyr\tB-product\n")
    Path("dev.tsv").write_text("Ada\tB-PER\nate\tO\n")


def training_words(*flags):
    settings = parse_settings(list(map(str, flags)), needs_outcome=False)
    texts = {name: ner.common.read_conll(name) for _, name in settings.data_files}
    words, _ = Corpora(settings, texts, {}).training_text(seed=1)
    return [[words[number][0] for number in document] for document in document_ranges(words)]


def test_each_file_begins_a_document_and_gives_its_share():
    assert training_words(*BOTH, "--train_share", 0.5) == [["Ada"] * 2, ["-DOCSTART-", "Bo", "Bo"]]
    with_dev = "--dev_data", "dev.tsv", "--train_on_dev"
    assert len(training_words(*BOTH, *with_dev)) == 3
    assert training_words(*BOTH[:4], *with_dev) == [["Ada"] * 5]


def test_types_are_joined_in_all_the_data_and_the_model_remembers_it(cli):
    trained = cli(*BOTH, *JOINED, "--test_data", "test.tsv", "--ner_model_dir", "model")
    assert trained.status == 0 and "100.00" in trained.out and "warning" not in trained.err
    assert "more/b.jsonl: reading person as PER, product as O" in trained.err
    assert set(ner.load("model").labels) == {"O", "B-PER", "I-PER"}
    assert "Skyr\tO\tO" in Path("output/output-AP.tsv").read_text()

    record = read_record("results/results-output.json")
    assert record["format_version"] == 2
    assert record["settings"]["train_data"] == ["a.tsv", "more/b.jsonl"]
    assert ",a.tsv+more-b.jsonl," in Path("results/results-output.csv").read_text()

    loaded = "--use_ner_model", "--ner_model_dir", "model", "--test_data"
    assert cli(*loaded, "test.tsv").out == trained.out
    assert cli(*loaded, "dev.tsv", *JOINED).status == 0


def test_files_with_unlike_types_get_a_warning(cli):
    outcome = cli(*BOTH, "--test_data", "test.tsv", "--dry_run")
    assert "warning: a.tsv: has no person, product" in outcome.err
    assert "train: a.tsv: " in outcome.out and "train: more/b.jsonl: " in outcome.out


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("persn=PER", 'no type "persn"; did you mean person?'),
        ("person=Per", "write person=PER, or add PER=PER"),
        ("person=PRE", "write person=PER"),
        ("product=0", "write product=O"),
        ("person", "is not OLD=NEW"),
        ("person=", "is not OLD=NEW"),
        ("B-person=B-PER", "without B- or I-"),
        ("person=PER,person=O", "becomes both PER and O"),
    ],
)
def test_a_mistyped_map_is_refused(cli, names, message):
    for command in ([], ["grid", "--output_dir", "grid", "--no_search"]):
        outcome = cli(*command, *BOTH[:5], "--test_data", "test.tsv", "--label_map", names)
        assert outcome.status == 2 and message in outcome.err


def test_python_takes_a_list_and_a_dictionary():
    names = {"person": "Per", "PER": "PER", "product": "O"}
    files = ["a.tsv", Path("more/b.jsonl")]
    tagger = ner.train(tagger="perceptron", train_data=files, label_map=names).tagger
    assert set(tagger.labels) == {"O", "B-PER", "B-Per", "I-Per"}


def test_one_file_has_the_key_and_the_record_of_earlier_releases(cli):
    flags = ["--tagger", "perceptron", "--train_data", "a.tsv", "--test_data", "dev.tsv"]
    assert run_key(parse_settings(flags), {}) == "b206d3b077b7"
    cli(*flags)
    record = read_record("results/results-output.json")
    assert (record["format_version"], record["settings"]["train_data"]) == (1, "a.tsv")
    assert "label_map" not in record["settings"]


def test_a_grid_counts_and_watches_every_file(cli):
    bert = "--bert_model", str(DATA / "tf-model"), "--max_seq_length", "16", "--batch_size", "1"
    settings = parse_settings([*bert, *BOTH[2:5], "--test_data", "test.tsv"])
    assert Scale(settings).workload(settings).steps == 4 * 8

    grid = "grid", "--output_dir", "grid"
    flags = *BOTH[:5], *JOINED, "--test_data", "test.tsv", "--no_search", "--seeds", 1
    assert cli(*grid, *flags).status == 0
    Path("more/b.jsonl").write_text("")
    assert "b.jsonl: has changed" in cli(*grid).err


def test_a_file_counts_once_under_any_name():
    Path("link.tsv").symlink_to("a.tsv")
    assert training_words(*BOTH[:4], "./a.tsv", "link.tsv") == [["Ada"] * 4]


def test_scores_that_would_mislead_get_a_warning(cli):
    Path("copy.tsv").write_text(Path("a.tsv").read_text())
    Path("silver.tsv").write_text("\ufeff# labels = model-labelled\r\nAda\tB-PER\r\n", "utf-8")
    err = cli(*BOTH[:4], "--dev_data", "silver.tsv", "--test_data", "copy.tsv", "--dry_run").err
    assert "copy.tsv: is trained on too" in err and "silver.tsv: is model-labelled" in err
    on_dev = "--dev_data", "silver.tsv", "--train_on_dev", "--test_data", "dev.tsv", "--dry_run"
    assert "warning" not in cli(*BOTH[:4], *on_dev).err
