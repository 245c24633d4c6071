"""A saved model reads text as it did in training."""

import json

import pytest
from support import REFERENCE, TEST, tiny_run

import common
import ner
from cmvner.errors import InputError
from cmvner.run.command_line import parse_settings
from cmvner.serving.app import create_app

FRENCH = "Il quitte l'Irlande demain."


def test_the_language_is_the_default_everywhere(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = json.dumps({"text": FRENCH, "label": [[12, 19, "LOC"]]})
    (tmp_path / "fr.jsonl").write_text(f"{record}\n" * 9)
    (tmp_path / "fr.txt").write_text(FRENCH)
    flags = {"tagger": "perceptron", "train_data": "fr.jsonl", "ner_model_dir": "m"}
    for tagger in (ner.train(**flags, language="fr").tagger, ner.load("m")):
        assert [entity.text for entity in tagger.tag(FRENCH)] == ["Irlande"]
    answer = create_app(tagger).test_client().post("/tag", json={"documents": [FRENCH]})
    assert [entity["text"] for entity in answer.json["documents"][0]["entities"]] == ["Irlande"]

    predict = "predict", "--ner_model_dir", "m", "--test_data", "fr.txt"
    assert "\nIrlande\tB-LOC\n" in cli(*predict).out
    assert "\nl'Irlande\t" in cli(*predict, "--language", "en").out
    tested = cli("--use_ner_model", "--ner_model_dir", "m", "--test_data", "fr.jsonl")
    assert "split as --language fr" in tested.err
    with pytest.raises(InputError, match='"french" is not a known language code'):
        tagger.tag(FRENCH, language="french")


@pytest.mark.parametrize("command", [[], ["convert", TEST], ["serve"], ["predict"], ["clusters"]])
def test_an_unknown_language_is_refused(cli, command):
    outcome = cli(*command, "--language", "xx")
    assert outcome.status == 2 and '"xx" is not a known language code' in outcome.err


@pytest.mark.parametrize(
    ("saved", "flags", "kinds"),
    [
        ({}, "", ["context"]),
        ({"nocontext": True}, "", ["single"]),  # as earlier releases saved it
        ({"nocontext": True}, "--votes 2", ["context"]),
        ({"nocontext": True}, "--documentwise", ["documentwise"]),
        ({"trained_with": {"windows": "documentwise"}}, "", ["documentwise"]),
        ({"trained_with": {"windows": "documentwise"}}, "--context", ["context"]),
        ({"trained_with": {"windows": "documentwise"}}, "--nocontext", ["single"]),
    ],
)
def test_a_saved_model_is_tested_on_its_own_windows(tmp_path, saved, flags, kinds):
    (tmp_path / "config.json").write_text(json.dumps(saved))
    arguments = ["--use_ner_model", f"--ner_model_dir={tmp_path}", "--test_data=t", *flags.split()]
    assert parse_settings(arguments).window_kinds == kinds


@pytest.mark.parametrize(
    ("flags", "method"), [(["--documentwise"], "D-CMVV"), (["--predict_position", 9], "CMVV")]
)
@pytest.mark.slow
def test_testing_and_tagging_repeat_the_training_runs_answers(cli, tmp_path, flags, method):
    words, tags = (side[1:25] for side in common.read_conll(TEST))
    kept = [pair for pair in zip(words, tags, strict=True) if "-DOCSTART-" not in pair[0]]
    corpus, model = tmp_path / "one-document.tsv", tmp_path / "model"
    corpus.write_text("\n".join("".join(map("{}\t{}\n".format, *pair)) for pair in kept), "utf-8")
    trained = cli(*tiny_run(corpus, tmp_path, *flags, "--confidences", "--max_seq_length", 64))
    written = (tmp_path / f"output/output-{method}.tsv").read_text("utf-8").splitlines()

    loaded = "--ner_model_dir", model, "--test_data", corpus, "--confidences"
    assert cli("--use_ner_model", *loaded, "--output_dir", tmp_path / "again").out == trained.out
    predicted = cli("predict", *loaded, "--votes", 0).out.splitlines()
    assert [row.split("\t")[1:] for row in predicted] == [row.split("\t")[2:] for row in written]


def test_python_and_predict_give_the_same_answers(cli):
    words = common.read_conll(TEST)[0]
    tagged = ner.load(REFERENCE / "ner-model").tag_documents(
        [words[part.start : part.stop] for part in common.document_ranges(words)]
    )
    flags = "--ner_model_dir", REFERENCE / "ner-model", "--test_data", TEST, "--confidences"
    rows = [row.split("\t") for row in cli("predict", *flags).out.splitlines() if row]
    assert [(tag, float(confidence)) for _, tag, confidence in rows] == [
        (word.tag, pytest.approx(word.confidence, abs=1e-4))
        for document in tagged
        for sentence in document
        for word in sentence
    ]
