"""One test of training, saving, loading and predicting, for every kind of tagger."""

import json
import math

import pytest
from support import TEST, TINY_BERT_FLAGS, TRAIN

import common
import ner
from cmvner.errors import InputError

BERT = ["--max_seq_length", 32, "--batch_size", 16, "--num_train_epochs", 2]
FAST = ["--learning_rate", "5e-3", "--documentwise"]


@pytest.mark.parametrize(
    "kind", ["bert", "crf", "float16", "packed", "roberta", "perceptron", "bilstm"]
)
@pytest.mark.slow
def test_train_save_load_predict(kind, cli, tmp_path, request):
    flags = {
        "bert": [*TINY_BERT_FLAGS, *BERT, *FAST],
        "crf": [*TINY_BERT_FLAGS, *BERT, *FAST, "--crf"],
        "float16": [*TINY_BERT_FLAGS, *BERT, *FAST, "--mixed_precision"],
        "packed": [*TINY_BERT_FLAGS, *BERT, *FAST, "--packed", "--num_train_epochs", 3],
        "roberta": [*BERT, *FAST, "--learning_rate", "2e-2"],
        "perceptron": ["--tagger", "perceptron"],
        "bilstm": ["--tagger", "bilstm", "--num_train_epochs", 2],
    }[kind]
    if kind == "roberta":
        flags += ["--bert_model", request.getfixturevalue("tiny_roberta")]
    outcome = cli(
        *("--train_data", TRAIN, "--test_data", TEST, "--seed", 1, *flags),
        *("--output_dir", tmp_path, "--ner_model_dir", tmp_path / "model"),
    )
    assert outcome.status == 0, outcome.err
    scores = json.loads((tmp_path / "results/results-output.json").read_text())["scores"]["test"]
    assert min(score["f1"] for score in scores.values()) > 0.5

    tagger, words = ner.load(tmp_path / "model", 0, no_repeat=False), common.read_conll(TEST)[0]
    files = {"perceptron": {"AP": "AP"}, "bilstm": {"BiLSTM": "BiLSTM"}}.get(
        kind, {"CMV": "D-CMV", "First": "D-F", "CMVV": "D-CMVV"}
    )
    for method, name in files.items():
        tagger.raw_labels = method == "First"  # The thesis's file has no valid paths.
        predictions = [word for sentence in tagger.tag_document(words, method) for word in sentence]
        rows = (tmp_path / f"output/output-{name}.tsv").read_text(encoding="utf-8").split("\n")
        written = [row.split("\t")[2] for row in rows if row]
        differing = sum(word.tag != tag for word, tag in zip(predictions, written, strict=True))
        # That run predicted in float16, and a loaded model does so in float32.
        assert differing <= (0.01 * len(written) if kind == "float16" else 0)
        assert all(0 <= word.confidence <= 1.000001 for word in predictions)
        # A valid path may need a tag that no window chose.
        assert method == "CMVV" or all(word.vote_share > 0 for word in predictions)

    text = "The city of Jordan lies on a river near Lagos."
    entities = tagger.tag(text)
    assert entities and all(text[entity.start : entity.end] == entity.text for entity in entities)
    for misuse in (lambda: tagger.tag_document(text.split()), lambda: tagger.tag(text.split())):
        with pytest.raises(InputError):
            misuse()
    if kind == "crf":
        assert dict(tagger.classifier.arrays())["crf.transitions"].any()
        tagger.raw_labels = True  # Valid paths need the probabilities.
        for method in tagger.methods:
            full, plain = (
                [word for row in each.tag_document(words[:20], method) for word in row]
                for each in (tagger, tagger.without_confidences())
            )
            assert [word.tag for word in plain] == [word.tag for word in full]
            assert all(math.isnan(word.confidence) for word in plain) == (method != "CMVP")
