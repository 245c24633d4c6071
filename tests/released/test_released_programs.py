"""Programs written against the release, where today's code does the work in another way."""

import numpy as np
from cmvner.loading import load_perceptron, open_pretrained, train_perceptron
from cmvner.neural.classifier import Classifier
from cmvner.neural.config import Task
from cmvner.options import parse_settings
from support import tiny_run

import common
import ner
from cmvner.neural.schedule import Examples, Schedule
from cmvner.neural.stack import tf
from cmvner.neural.training import train
from cmvner.run import Run


def run_of(*flags):
    return Run(parse_settings(list(map(str, flags))))


def test_the_steps_of_the_pipeline(small_corpus, tmp_path):
    words, tags = common.read_conll(small_corpus)
    with run_of(*tiny_run(small_corpus, tmp_path, "--dry_run")) as run:
        assert ner.fine_tune(run, words, tags) is None
    with run_of(*tiny_run(small_corpus, tmp_path, "--nocontext")) as run:
        tagger = ner.fine_tune(run, words, tags)
        tagger.save(tmp_path / "model")
        predicted = dict(ner.predict(run, tagger, words))
    assert list(predicted) == ["NC"]
    with run_of(*tiny_run(small_corpus, tmp_path, "--nocontext", "--use_ner_model")) as run:
        assert dict(ner.predict(run, ner.reload(run), words)) == predicted
    assert load_perceptron(tmp_path / "model") is None

    with run_of(
        "--tagger=perceptron", *("--train_data", small_corpus, "--test_data", small_corpus)
    ) as run:
        train_perceptron(run, words, tags).save(tmp_path / "perceptron")
        assert list(dict(ner.predict(run, load_perceptron(tmp_path / "perceptron"), words))) == [
            "AP"
        ]


def test_a_classifier_of_ones_own(small_corpus, tmp_path):
    source = open_pretrained(parse_settings(list(map(str, tiny_run(small_corpus, tmp_path)))))
    classifier = Classifier(source, Task(("O", "B-X"), 8), dropout=0, mixed_precision=True)
    token_ids = np.full((2, 8), 7, np.int32)
    examples = Examples(token_ids, token_ids % 2, np.ones((2, 8), np.float32))
    train(classifier, examples, Schedule([range(2)] * 5, 2, 1e-2, 0), seed=0)
    assert all(labels.all() for _, labels, _ in classifier.predict(token_ids))
    rows = token_ids, np.zeros_like(token_ids), np.zeros_like(token_ids)
    assert classifier.network(tuple(map(tf.constant, rows))).shape == (16, 2)
    assert dict(classifier.network.named_weights()).keys() == classifier.weights.keys()
