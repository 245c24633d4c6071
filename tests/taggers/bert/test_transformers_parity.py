"""Our encoder and our saved folders against transformers on PyTorch."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import DATA

import common
from cmvner.taggers.bert.batches import lay_out, without_padding
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.sources import open_model
from cmvner.training.stack import tf
from common import Task

SENTENCES = [
    sentence.split()
    for sentence in (
        "Tomás Haddad met Aitor Lindqvist in Oslo , a well-known port .",
        "Acme Corporation grew by 3.5 % .",
        "Why ?",
    )
]
WORDS = [word for sentence in SENTENCES for word in sentence]
LENGTH = 48

pytestmark = pytest.mark.slow


@pytest.fixture
def pytorch(tmp_path):
    python = os.environ.get("NER_TORCH_PYTHON")
    if not python:
        pytest.skip("set NER_TORCH_PYTHON to a Python with PyTorch, as test.sh --all does")

    def run(model, token_ids):
        inputs, outputs = tmp_path / "inputs.npz", tmp_path / "outputs.npz"
        np.savez(inputs, token_ids=token_ids, words=WORDS)
        script = Path(__file__).with_name("pytorch_peer.py")
        subprocess.run([python, script, model, inputs, outputs], check=True, stdout=sys.stderr)
        return np.load(outputs)

    return run


def windows_for(tokenizer):
    """Three full windows, and three with padding."""
    combined = [
        window
        for nocontext in (False, True)
        for window in common.process_sentences(
            SENTENCES, None, tokenizer, LENGTH, nocontext=nocontext
        ).combined_tokens
    ]
    return common.encode(combined, tokenizer, LENGTH)[0]


def assert_same_pieces(tokenizer, theirs):
    pieces = [piece for word in WORDS for piece in tokenizer.tokenize(word)]
    assert tokenizer.convert_tokens_to_ids(pieces) == theirs["pieces"].tolist()


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "distilbert/distilbert-base-uncased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
    ],
)
def test_encoder_outputs(name, pytorch):
    source = open_model(name)
    token_ids = windows_for(source.tokenizer)
    theirs = pytorch(name, token_ids)
    assert_same_pieces(source.tokenizer, theirs)

    classifier = TokenClassifier(source, Task(("O",), LENGTH))
    windows = without_padding(token_ids, classifier.pad_id)
    assert [len(window) == LENGTH for window in windows] == [True] * 3 + [False] * 3
    padded, sharing_a_row = [[i] for i in range(6)], [[0], [1], [2], [3, 4, 5]]
    for rows in (padded, sharing_a_row):
        batch = lay_out(windows, rows, LENGTH, classifier.pad_id)
        hidden = classifier.encoder(tuple(map(tf.constant, batch[:3]))).numpy()
        for window, start, expected in zip(windows, batch.starts, theirs["values"], strict=True):
            ours = hidden[start : start + len(window)]
            np.testing.assert_allclose(ours, expected[: len(window)], atol=1e-4, rtol=0)


def assert_same_predictions(classifier, name, pytorch):
    token_ids = windows_for(classifier.tokenizer)
    theirs = pytorch(name, token_ids)
    assert_same_pieces(classifier.tokenizer, theirs)
    assert theirs["labels"].tolist() == list(classifier.task.labels)
    if isinstance(name, Path):  # We saved it, and the pipeline of its card tags to a text's end.
        assert theirs["reach"] == 1
    outputs = list(classifier.predict(token_ids))
    assert len(outputs) == len(token_ids)
    for index, label_ids, probabilities in outputs:
        expected = theirs["values"][index, : len(label_ids)]
        np.testing.assert_allclose(probabilities, expected, atol=1e-5, rtol=0)
        np.testing.assert_array_equal(label_ids, expected.argmax(axis=1))


def test_pytorch_loads_a_saved_bert(reference_tagger, tmp_path, pytorch):
    reference_tagger.save(tmp_path / "model")
    assert_same_predictions(reference_tagger.classifier, tmp_path / "model", pytorch)


def test_pytorch_loads_a_saved_roberta(tiny_roberta, pytorch):
    source = open_model(tiny_roberta)
    assert_same_predictions(TokenClassifier(source, source.trained_task()), tiny_roberta, pytorch)


@pytest.mark.parametrize("name", ["distilbert", "electra-small", "camembert"])
def test_pytorch_loads_other_saved_encoders(name, tmp_path, pytorch):
    """With an added token, and with CamemBERT's </s> as its pad_token_id."""
    folder = shutil.copytree(DATA / "encoders" / name, tmp_path / name)
    (folder / "added_tokens.json").write_text('{"a": 999}')  # It has a row already.
    if name == "camembert":
        config = json.loads((folder / "config.json").read_text()) | {"pad_token_id": 6}
        (folder / "config.json").write_text(json.dumps(config))
    source = open_model(folder)
    classifier = TokenClassifier(source, source.trained_task(LENGTH))
    common.BertTagger(classifier).save(tmp_path / "model")
    assert_same_predictions(classifier, tmp_path / "model", pytorch)


@pytest.mark.parametrize(
    ("name", "methods"),
    [
        ("dslim/bert-base-NER", None),
        # On PyTorch too, it calls Ada Berg an ORG wherever a window repeats the sentence.
        ("dslim/distilbert-NER", ["First", "Single"]),
    ],
)
def test_a_trained_head_from_the_hub(name, methods, pytorch):
    source = open_model(name)
    classifier = TokenClassifier(source, source.trained_task(LENGTH))
    assert_same_predictions(classifier, name, pytorch)
    tagger = common.BertTagger(classifier)
    for method in methods or tagger.methods:
        found = [(entity.type, entity.text) for entity in tagger.tag("Ada Berg left Oslo.", method)]
        assert found == [("PER", "Ada Berg"), ("LOC", "Oslo")], method
