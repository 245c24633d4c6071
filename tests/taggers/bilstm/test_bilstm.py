"""The BiLSTM from the command line to its saved folder."""

import json
import re
import shutil
from functools import partial

import numpy as np
import pytest
from support import DATA, REFERENCE, TEST, TRAIN, result_files

import common
import ner
from cmvner.errors import InputError
from cmvner.run.command_line import parse_settings
from cmvner.run.corpora import Corpora
from cmvner.run.records import read_record
from cmvner.taggers import bilstm
from cmvner.taggers.bilstm.config import NetworkShape
from cmvner.taggers.bilstm.embeddings.frozen_bert import FrozenBert
from cmvner.taggers.bilstm.inputs import EncodedText, SentenceSpans, passages_in
from cmvner.taggers.bilstm.model import BiLstmModel
from cmvner.training.devices import one_device
from cmvner.training.step import TrainingStep
from cmvner.util.progress import progress_callback

STORED = DATA / "formats" / "bilstm-1"


@pytest.fixture
def flags(small_corpus, monkeypatch):
    monkeypatch.setattr(bilstm, "NetworkShape", partial(NetworkShape, units=8))
    data = [f"--{part}_data={small_corpus}" for part in ("train", "dev", "test")]
    return lambda folder, *more: [
        *("--tagger=bilstm", *data, "--seed=1", "--batch_size=16", f"--output_dir={folder}"),
        *(f"--ner_model_dir={folder}/model", *map(str, more)),
    ]


@pytest.fixture(scope="module")
def stored():
    return ner.load(STORED)


def test_bilstm_1(stored):
    expected = json.loads(STORED.with_suffix(".json").read_text())
    [tagged] = stored.tag_document([expected["words"]])
    assert [word.tag for word in tagged] == expected["tags"]
    assert [word.confidence for word in tagged] == pytest.approx(expected["confidences"], abs=1e-3)


def test_a_document_is_tagged_as_it_is_alone(stored, small_corpus):
    words = common.read_conll(small_corpus)[0]
    documents = [words[1:2], [], words[2:30], [[], ["", "\ud800", "x" * 999]]]
    for document, together in zip(documents, stored.tag_documents(documents), strict=True):
        assert list(map(len, together)) == list(map(len, document))
        assert together == [
            [(tag, pytest.approx(confidence, abs=1e-3), cast) for tag, confidence, cast in sentence]
            for sentence in stored.tag_document(document)
        ]


def test_a_very_long_sentence_is_learned_in_parts():
    starts, lengths = SentenceSpans.of([["a"] * 5, [], ["b"] * 2], longest=2)
    assert (starts.tolist(), lengths.tolist()) == ([0, 2, 4, 5], [2, 2, 1, 2])


def test_markers_and_length_end_a_passage():
    marker, long = ["-DOCSTART-"], ["word"] * 12_000
    text = [["a"], marker, long, [], long, marker]
    assert passages_in(text) == [[["a"]], [marker, long, []], [long], [marker]]


@pytest.mark.parametrize("file", ["weights.npz", "network.json", "embeddings/0/vectors.npy"])
def test_a_changed_or_missing_file_is_named(file, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "model")
    (folder / file).write_bytes((folder / file).read_bytes()[:-1])
    with pytest.raises(InputError, match=f"{file}: damaged"):
        ner.load(folder)
    (folder / file).unlink()
    with pytest.raises(InputError, match=f"{file}: No such file"):
        ner.load(folder)


def test_a_model_from_a_later_release(tmp_path):
    (tmp_path / "config.json").write_text('{"tagger": "bilstm", "format_version": 2}')
    with pytest.raises(InputError, match="upgrade cmv-ner"):
        ner.load(tmp_path)


def test_the_shares_of_a_batch_add_up_to_it_even_with_dropout(stored, small_corpus):
    config, words = stored.config, common.read_conll(small_corpus)[0][1:4]
    text = EncodedText([words], config.vocabulary, config.embeddings)
    label_ids = np.arange(text.sentences.lengths.sum(), dtype=np.int32) % config.shape.labels
    model = BiLstmModel(stored.network, one_device(), text, label_ids, dropout=0.5)

    def loss(parts, seed):
        shares = model.split_batch(text.sentences, parts, np.random.default_rng(seed))
        return sum(float(model.loss(share)) for share in shares)

    assert loss(4, seed=0) == pytest.approx(loss(1, seed=0), rel=1e-5) != loss(1, seed=1)


@pytest.mark.slow
def test_the_folder_needs_none_of_its_sources_and_each_text_is_embedded_once(
    flags, cli, tmp_path, monkeypatch
):
    bert = shutil.copytree(REFERENCE / "tiny-bert", tmp_path / "sources")
    (bert / "vectors").write_text("the 1 2\nof 3 4\n")
    calls, windows = [], FrozenBert.windows
    monkeypatch.setattr(FrozenBert, "windows", lambda *a: calls.append(1) or windows(*a))
    more = "--frozen_bert", bert, "--word_vectors", bert / "vectors", "--num_train_epochs", 3
    outcome = cli(*flags(tmp_path, "--confidences", *more))
    assert outcome.status == 0, outcome.err
    assert len(calls) == 2  # The test data is the development data.

    shutil.rmtree(bert)
    outcome = cli(*flags(tmp_path, "--confidences", "--use_ner_model", "--output_file=again"))
    assert outcome.status == 0, outcome.err
    first, again = (tmp_path / f"output/{name}-BiLSTM.tsv" for name in ("output", "again"))
    assert first.read_bytes() == again.read_bytes()
    assert cli("report", tmp_path / "results", "--output_dir", tmp_path / "report").status == 0


@pytest.mark.slow
def test_annealing_and_the_best_epoch_survive_a_stop(flags, cli, tmp_path, monkeypatch):
    """The second epoch is the best. Four without gain halve the rate, and four more end the run."""
    weights, rates, steps, take = [], [], [], TrainingStep.take
    scores = [0.5, 0.9, *[0.7] * 8]

    def score(corpora, tagger):
        weights.append(tagger.network.named["output.kernel"].numpy())
        return {"BiLSTM": scores[steps[-1] - 1]}  # An epoch is one step.

    def run(folder, stop=None):
        def step(step, number, rate, *more):
            rates.append(rate)
            steps.append(number)
            return take(step, number, rate, *more)[0], number == stop

        monkeypatch.setattr(TrainingStep, "take", step)
        more = "--flair_recipe", "--learning_rate=3e-4", "--batch_size=64"
        return cli(*flags(folder, *more, "--checkpoint_dir", folder / "checkpoints")).status

    monkeypatch.setattr(Corpora, "dev_f1", score)
    whole = tmp_path / "whole"
    assert run(whole) == 0
    assert rates == [3e-4] * 6 + [1.5e-4] * 4
    with np.load(whole / "model/weights.npz") as saved:
        assert [(saved["output.kernel"] == each).all() for each in weights] == [0, 1, *[0] * 8]
    training = read_record(whole / "results/results-output.json")["training"]
    assert training == {"steps": 10, "windows_seen": 410, "kept_epoch": 2}

    broken = tmp_path / "broken"
    assert [run(broken, stop=6), run(broken), run(broken)] == [75, 0, 0]
    assert rates[10:] == rates[:10]
    assert result_files(broken) == result_files(whole)


def test_defaults_follow_the_recipe_and_the_development_data(flags):
    def chosen(*more):
        settings = parse_settings(flags(".", *more))
        return settings.learning_rate, settings.num_train_epochs, settings.dev_each_epoch

    assert chosen("--flair_recipe") == (0.1, 100, True)
    assert chosen("--flair_recipe", "--num_train_epochs=5", "--train_on_dev") == (0.1, 5, False)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--frozen_only"], "leaves the BiLSTM no input"),
        (["--word_vectors", "absent"], "absent: no such file; check --word_vectors"),
        (["--bert_model", "x"], "--bert_model is for BERT"),
        (["--tagger", "perceptron", "--frozen_bert", "x"], "--frozen_bert needs --tagger bilstm"),
    ],
)
def test_bad_flags_are_refused(flags, cli, tmp_path, more, message):
    outcome = cli(*flags(tmp_path, *more))
    assert outcome.status == 2 and message in outcome.err


def test_a_dry_run_describes_the_stack(flags, cli, tmp_path):
    out = cli(*flags(tmp_path, "--dry_run", "--frozen_bert", REFERENCE / "tiny-bert")).out
    assert "frozen: BERT, 32 wide" in out and "of 16 sentences" in out


def test_a_grid_searches_rates_that_suit_it(cli, small_corpus, tmp_path):
    data = "--train_data", TRAIN, "--dev_data", small_corpus, "--test_data", TEST
    out = cli("grid", "--tagger=bilstm", *data, "--output_dir", tmp_path, "--dry_run").out
    assert set(re.findall(r"bilstm-e12-b32-lr([\d.]+)-", out)) == {"0.0015", "0.003", "0.006"}


def test_the_network_does_not_run_for_a_client_that_has_left(monkeypatch):
    def leave(share):
        raise ConnectionAbortedError

    tagger = ner.load(DATA / "formats" / "bilstm-1")
    encoded = tagger._encode([[["Ada", "sang"]]])  # Some embeddings report progress themselves.
    monkeypatch.setattr(tagger, "_encode", lambda documents: encoded)
    with progress_callback(leave), pytest.raises(ConnectionAbortedError):
        tagger.tag_document([["Ada", "sang"]])
