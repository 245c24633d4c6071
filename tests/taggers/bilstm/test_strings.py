"""Contextual string embeddings, against what Flair gave."""

import json
import shutil

import numpy as np
import pytest
from support import DATA

from cmvner.errors import InputError
from cmvner.taggers.bilstm.embeddings import strings
from cmvner.taggers.bilstm.embeddings.strings import ContextualStrings, PooledStrings
from cmvner.taggers.bilstm.lm import network as lm_reader
from cmvner.taggers.bilstm.lm import storage as flair_file
from cmvner.taggers.bilstm.lm.storage import read_flair_file, read_lm

FLAIR, FORMATS = DATA / "flair", DATA / "formats"
SENTENCES = [text.split() for text in json.loads((FLAIR / "expected.json").read_text())["texts"]]
VECTORS = dict(np.load(FLAIR / "embeddings.npz"))
FORWARD = read_flair_file(FLAIR / "forward-zip.pt")


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_vectors_are_flairs(direction, monkeypatch):
    """The backward model has two layers, a projection, and a delimiter of two characters."""
    lm, legacy = (read_flair_file(FLAIR / f"{direction}-{form}.pt") for form in ("zip", "legacy"))
    assert lm.digest() == legacy.digest()
    embedding = ContextualStrings(lm)
    assert_close(embedding.embed([SENTENCES]), VECTORS[direction])

    monkeypatch.setattr(strings, "SENTENCES_AT_ONCE", 3)
    monkeypatch.setattr(lm_reader, "TEXTS_AT_ONCE", 2)
    assert_close(embedding.embed([SENTENCES[:2], [], [[], *SENTENCES[2:]]]), VECTORS[direction])
    assert_close(embedding.embed([[["Sen\u0303or"]]]), embedding.embed([[["Señor"]]]))
    assert embedding.embed([]).shape == embedding.embed([[[]]]).shape == (0, lm.width)


@pytest.mark.parametrize("pooling", ["min", "max", "mean"])
def test_pools_are_flairs_and_no_document_affects_another(pooling, tmp_path):
    expected = np.hstack([VECTORS["forward"], VECTORS[pooling]])
    trained, words = PooledStrings(FORWARD, pooling), sum(map(len, SENTENCES[:3]))
    halves = trained.embed_training([SENTENCES[:1], [[], *SENTENCES[1:3]]])
    np.testing.assert_allclose(halves, expected[:words], atol=2**-11)  # half of float16's step

    trained.save(tmp_path)
    loaded = PooledStrings.load(tmp_path)
    loaded._reader = trained._reader  # Tracing another takes a second.
    for embedding in (trained, loaded, loaded):
        found = embedding.embed([SENTENCES[3:], [], SENTENCES[3:]])
        assert_close(found, np.vstack([expected[words:]] * 2))


@pytest.mark.slow
def test_a_saved_tagger_needs_no_file_of_an_lm(cli, small_corpus, tmp_path):
    ours = shutil.copytree(FORMATS / "lm-1", tmp_path / "lms" / "ours")
    flairs = shutil.copy(FLAIR / "forward-legacy.pt", ours.parent)
    both = "--test_data", small_corpus, "--ner_model_dir", tmp_path / "model", "--confidences"
    trained = cli(
        *("--tagger", "bilstm", "--char_lm", flairs, ours, "--pooling", "min", "--frozen_only"),
        *("--train_data", small_corpus, "--num_train_epochs", 1, "--output_dir", tmp_path, *both),
    )
    assert trained.status == 0, trained.err
    shutil.rmtree(ours.parent)
    loaded = cli("--use_ner_model", "--output_dir", tmp_path / "again", *both)
    assert loaded.status == 0, loaded.err
    [first], [second] = (f.glob("output/*") for f in (tmp_path, tmp_path / "again"))
    assert first.read_bytes() == second.read_bytes()


def test_lm_1_and_pooled_1():
    expected = json.loads((FORMATS / "lm-1.json").read_text())
    found = ContextualStrings(read_lm(str(FORMATS / "lm-1"), [])).embed([[expected["words"]]])
    assert_close(found, expected["vectors"])
    # The forward model, after the first three sentences.
    found = PooledStrings.load(FORMATS / "pooled-1").embed([SENTENCES[3:]])
    assert_close(found, np.hstack([VECTORS["forward"], VECTORS["mean"]])[-len(found) :])


def test_an_lm_of_another_script_is_warned_of(capsys):
    read_lm(str(FLAIR / "forward-zip.pt"), [["Осло", "и", "Oslo"]])
    assert "warning" in (said := capsys.readouterr().err) and "covers 33.3%" in said


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (FLAIR / "gru.pt", "is a GRU, and only an LSTM"),
        (DATA / "torch" / "zip-4.pt", "not a language model of Flair's"),
        (FLAIR / "expected.json", "not written by torch.save"),
        (FORMATS / "perceptron-1", "is not a character LM"),
        (FORMATS / "checkpoint-1" / "current", "its training has not ended"),
        (FLAIR / "news-forward", "no such file; check --char_lm"),
    ],
)
def test_what_is_no_lm_is_refused(path, message):
    with pytest.raises(InputError, match=message):
        read_lm(str(path), [])


@pytest.mark.parametrize(
    "change",
    [
        {"nlayers": 2},
        {"nlayers": 0},
        {"state_dict": None},
        {"dictionary": []},
        {"document_delimiter": 1},
        {"encoder.weight": np.zeros((3, 5))},
        {"rnn.weight_hh_l0": np.zeros(())},
        {"rnn.bias_hh_l0": np.full(32, np.nan)},
    ],
)
def test_a_file_of_flairs_whose_parts_do_not_fit_is_refused(change, monkeypatch):
    saved = flair_file.read_torch_file(FLAIR / "forward-zip.pt")
    (saved if change.keys() <= saved.keys() else saved["state_dict"]).update(change)
    monkeypatch.setattr(flair_file, "read_torch_file", lambda _: saved)
    with pytest.raises(InputError, match=r"lm\.pt: damaged"):
        read_flair_file("lm.pt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade"),
        ({"sha256": "0"}, "checksum"),
        ({"alphabet": []}, "shape"),
    ],
)
def test_a_changed_folder_is_refused(change, message, tmp_path):
    config = shutil.copytree(FORMATS / "lm-1", tmp_path / "lm") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | change))
    with pytest.raises(InputError, match=message):
        read_lm(str(config.parent), [])
