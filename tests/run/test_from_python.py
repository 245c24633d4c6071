"""`ner.train`, and runs without test data."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import REFERENCE, TEST, result_files

import common
import ner
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.reading import Corpus
from cmvner.errors import InputError, Interrupted
from cmvner.run.in_memory import read_in_memory
from cmvner.run.keywords import parse_keywords
from cmvner.run.session import PythonSession

PERCEPTRON = {"tagger": "perceptron", "seed": 1, "num_train_epochs": 2}
WORDS = [["Ada", "Berg"], ["I", "left", "Oslo"], ["Go"]]
TAGS = [["B-PER", "I-PER"], ["O", "O", "B-LOC"], ["O"]]
LABELS = ["O", "B-PER", "I-PER", "B-LOC"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paired(*columns):
    return list(zip(*columns, strict=True))


def written(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_it_writes_and_prints_nothing_unasked(small_corpus, tmp_path, capsys):
    result = ner.train(train_data=small_corpus, **PERCEPTRON)
    assert result.scores == {} and result.history == {"loss": [], "dev_f1": []}
    scores = ner.train(train_data=small_corpus, dev_data=small_corpus, **PERCEPTRON).scores
    assert list(scores) == ["dev"] and scores["dev"]["AP"].f1 > 0.8
    assert written(tmp_path) == [] and capsys.readouterr().out == ""

    result.tagger.save("later")
    ner.train(train_data=small_corpus, ner_model_dir="now", **PERCEPTRON)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["later", "now"]
    assert ner.load("later").trained_with == ner.load("now").trained_with != {}


def test_it_does_what_the_command_does(small_corpus, tmp_path, cli):
    flags = {**PERCEPTRON, "train_data": small_corpus, "test_data": TEST}
    arguments = [f"--{name}={value}" for name, value in flags.items()]
    assert cli(*arguments, "--confidences", "--output_dir=a", "--ner_model_dir=a/model").status == 0
    result = ner.train(**flags, confidences=True, output_dir="b", ner_model_dir="b/model")
    assert result_files(tmp_path / "b") == result_files(tmp_path / "a") != {}
    record = json.loads((tmp_path / "a/results/results-output.json").read_bytes())
    assert result.scores["test"]["AP"].as_dict() == record["scores"]["test"]["AP"]

    texts = {name: common.read_conll(flags[name]) for name in ("train_data", "test_data")}
    assert ner.train(**flags | texts, output_dir="c").scores == result.scores
    assert cli("report", "c", "--output_dir", "report").status == 0
    assert ner.train(use_ner_model=True, ner_model_dir="a/model", test_data=TEST)[1] == result[1]


@pytest.mark.slow
def test_a_network_twice_and_from_a_thread(tmp_path):
    bert = REFERENCE / "tiny-bert"
    flags = {"bert_model": bert, "max_seq_length": 16, "batch_size": 2, "num_train_epochs": 2}
    flags |= {"train_data": (WORDS, TAGS), "dev_data": (WORDS, TAGS), "dev_each_epoch": True}
    first = ner.train(**flags, seed=1)
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(ner.train, **flags, seed=1, checkpoint_dir="saves").result()
    assert (second.scores, second.history) == (first.scores, first.history)
    assert (len(first.history["loss"]), len(first.history["dev_f1"])) == (4, 2)
    assert second.tagger.tag_document(WORDS) == first.tagger.tag_document(WORDS)
    assert not second.tagger.classifier.logit_cache and not second.tagger.classifier.show_progress
    assert [path.name for path in tmp_path.iterdir()] == ["saves"]
    with pytest.raises(InputError, match="--cpu_replicas asks for"):
        ner.train(**flags, cpu_replicas=5)


def test_a_stopped_run_gives_the_signals_back():
    before = signal.getsignal(signal.SIGUSR1)
    flags = {"train_data": (WORDS, TAGS), "tagger": "bilstm", "checkpoint_dir": "saves"}
    with pytest.raises(Interrupted), PythonSession(flags):
        os.kill(os.getpid(), signal.SIGUSR1)
    assert signal.getsignal(signal.SIGUSR1) == before


def test_keywords_become_settings(tmp_path):
    given = {"train_data": tmp_path, "bert_model": "-odd", "no_context": True, "crf": False}
    given |= {"xla": False, "learning_rate": 1e-5, "batch_size": np.int64(3), "dev_data": None}
    settings, _ = parse_keywords(given | {"tag_column": -1})
    assert (settings.train_data, settings.bert_model) == (str(tmp_path), "-odd")
    assert (settings.nocontext, settings.crf, settings.xla) == (True, False, False)
    assert (settings.learning_rate, settings.batch_size, settings.dev_data) == (1e-5, 3, None)
    assert settings.reading == ReadOptions(tag_column="-1")
    for files, expected in (("a b", ["a b"]), ([tmp_path, "c"], [str(tmp_path), "c"])):
        settings, _ = parse_keywords({**PERCEPTRON, "train_data": "x", "gazetteers": files})
        assert list(settings.gazetteers) == expected


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"epochs": 3}, "did you mean num_train_epochs"),
        ({"learning_rat": None}, "did you mean learning_rate"),
        ({"help": True}, '"help" is not a flag'),
        ({"seed": -1}, "-1 is not a whole number"),
        ({"seed": [1, 2]}, "not a list"),
        ({"ner_model_dir": True}, "not a bool"),
        ({"confidences": "False"}, "True or False"),
        ({"tagger": "hmm"}, "invalid choice"),
        ({"train_on_dev": True}, "needs --dev_data"),
        ({"tagger": None, "recipe": "s-mbert-single", "nocontext": False}, "cannot undo"),
        ({"train_data": None}, "--train_data is required"),
        ({"train_data": "missing.tsv"}, "no such file"),
        ({"train_data": []}, "<train_data>: has no words"),
        ({"train_data": 3}, "not a corpus"),
        ({"train_data": {"tokens": WORDS, "tags": TAGS}}, "not a corpus"),
        ({"train_data": ["Ada sang"]}, "Ada sang: no such file"),
        ({"train_data": WORDS}, ":1: this is not a tagged sentence"),
        ({"train_data": [[("a", "DT", "O")]]}, ":1: this is not a tagged sentence"),
        ({"train_data": (WORDS, TAGS[:2])}, "words of 3 sentences and the tags of 2"),
        ({"test_data": (WORDS, TAGS[::-1])}, "<test_data>:1: .* give each word one tag"),
        ({"train_data": [[("a", "O")], [("b", "0")]]}, ":2: .* the letter O"),
        ({"train_data": [[("a\nb", "O")]]}, "line break"),
        ({"train_data": [[(float("nan"), "O")]]}, "not a list of strings"),
    ],
)
def test_bad_input_raises(keywords, message, tmp_path):
    with pytest.raises(InputError, match=message):
        ner.train(**{**PERCEPTRON, "train_data": (WORDS, TAGS), **keywords})
    assert written(tmp_path) == []


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize(
    "form",
    [
        lambda words, tags: (words, tags),
        lambda words, tags: Corpus(words, tags, ""),
        lambda words, tags: paired(words, tags),
        lambda words, tags: list(map(paired, words, tags)),
        lambda words, tags: map(zip, words, tags),
        lambda words, tags: [{"tokens": w, "ner_tags": t} for w, t in paired(words, tags)],
        lambda words, tags: [
            (np.array(w), np.array([LABELS.index(tag) for tag in t]))
            for w, t in paired(words, tags)
        ],
    ],
)
def test_forms_in_memory(form, count):
    words, tags = WORDS[:count], TAGS[:count]
    settings, _ = parse_keywords({**PERCEPTRON, "train_data": "x", "label_list": LABELS})
    assert read_in_memory(form(words, tags), "<data>", settings.reading) == (words, tags)


def test_schemes_and_documents_in_memory():
    records = [{"doc_id": number, "words": ["Oslo"], "tags": ["S-LOC"]} for number in (1, 1, 2)]
    words, tags = read_in_memory(records, "<data>", ReadOptions())
    assert words[-3:] == [["Oslo"], ["-DOCSTART-"], ["Oslo"]]
    assert tags[-1] == ["B-LOC"]


@pytest.mark.parametrize(
    "record",
    [
        ("Ada sang.", {"entities": [(0, 3, "PER")]}),
        {"text": "Ada sang.", "label": [[0, 3, "PER"]]},
    ],
)
def test_offsets_in_memory(record):
    words, tags = read_in_memory((record, record), "<data>", ReadOptions())
    assert (words[-1], tags[-1]) == (["Ada", "sang", "."], ["B-PER", "O", "O"])


def test_the_command_needs_no_test_data_to_save_a_model(small_corpus, tmp_path, cli):
    flags = "--tagger=perceptron", "--num_train_epochs=1", "--train_data", small_corpus
    assert "or, to save the model, --ner_model_dir" in cli(*flags).err
    assert "a grid needs --test_data" in cli("grid", *flags, "--output_dir=grid").err
    assert cli(*flags, "--test_data", TEST).status == 0
    assert cli(*flags, "--ner_model_dir=model")[:2] == (0, "")
    assert written(tmp_path / "results") == ["results-output.json"]
    assert ner.load("model").tag_document([["the"]])[0][0].tag == "O"
    assert "--test_data is required" in cli("--use_ner_model", "--ner_model_dir=model").err

    assert "no run has scores" in cli("report", ".", "--output_dir=report").err
    assert cli(*flags, "--ner_model_dir=model", "--output_file=d", "--dev_data", TEST).status == 0
    outcome = cli("report", ".", "--output_dir=report")
    assert outcome.status == 0 and "results-output.json: has no scores" in outcome.err
