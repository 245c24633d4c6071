"""Reading every kind of model folder strictly, and writing ours safely."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import DATA, REFERENCE, TEST

import common
import ner
from cmvner.errors import CommandError, InputError
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.sources import open_model
from cmvner.util import files
from common import Task

QUERY = "bert.encoder.layer.1.attention.self.query.weight"


def tags_of(tagger, sentences=12):
    return tagger.tag_document(common.read_conll(TEST)[0][:sentences])


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def saved(reference_tagger, tmp_path):
    reference_tagger.save(tmp_path / "model")
    return tmp_path / "model"


def test_a_saved_model_predicts_the_same(saved, reference_tagger):
    assert tags_of(ner.load(saved, votes=0)) == tags_of(reference_tagger)
    assert json.loads((saved / "config.json").read_text())["format_version"] == 1


def test_tf_model_h5():
    source = open_model(DATA / "tf-model")
    expected = np.load(DATA / "tf-model" / "expected.npz")
    classifier = TokenClassifier(source, source.trained_task(16))
    [(_, _, probabilities)] = classifier.predict(expected["token_ids"])
    assert source.tags == ("O", "B-PER", "I-PER")
    np.testing.assert_allclose(probabilities, expected["probabilities"][0], atol=1e-5)


def test_only_a_head_from_elsewhere_gets_a_closing_sep(saved, tmp_path):
    def windows(folder):
        return ner.load(folder)._windows_for([["The"]], "Single").combined_tokens

    ner.load(DATA / "tf-model").save(tmp_path / "copy")
    assert windows(DATA / "tf-model") == windows(tmp_path / "copy") == [["The", "[SEP]"]]
    assert windows(REFERENCE / "ner-model") == windows(saved) == [["The"]]


def test_sibling_labels_are_no_tags(tmp_path, reference_tagger):
    folder = shutil.copytree(REFERENCE / "ner-model", tmp_path / "model")
    (folder / "labels.txt").write_text("[SEP]\n[PAD]\n" + (folder / "labels.txt").read_text())
    with h5py.File(folder / "model.hdf5", "r+") as file:
        head = file["model_weights/dense/dense"]
        for name in list(head):
            array = head.pop(name)[()]
            head[name] = np.concatenate([np.full_like(array[..., :2], 99), array], axis=-1)
    assert tags_of(ner.load(folder, votes=0)) == tags_of(reference_tagger)


def test_padding_that_is_not_id_zero(saved, reference_tagger):
    pieces = (saved / "vocab.txt").read_text(encoding="utf-8").split("\n")
    pieces[0], pieces[3] = pieces[3], pieces[0]
    (saved / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
    tensors, table = (
        load_file(saved / "model.safetensors"),
        "bert.embeddings.word_embeddings.weight",
    )
    tensors[table] = tensors[table][[3, 1, 2, 0, *range(4, 420)]]
    save_file(tensors, saved / "model.safetensors")

    def probabilities(tagger, length):
        window = ["[PAD]", "The", "city", "[SEP]", "The"]
        [(_, _, found)] = tagger.classifier.predict(
            common.encode([window], tagger.tokenizer, length)[0]
        )
        return found

    swapped = ner.load(saved)
    assert swapped.tokenizer.vocab["[PAD]"] == 3
    for length in (16, 32):
        expected = probabilities(reference_tagger, 64)
        np.testing.assert_allclose(probabilities(swapped, length), expected, atol=1e-6)


def test_half_precision_weights(saved):
    tensors = load_file(saved / "model.safetensors")
    save_file({n: t.astype(np.float16) for n, t in tensors.items()}, saved / "model.safetensors")
    query = open_model(saved).weights.read(QUERY.removeprefix("bert."))
    assert query.dtype == np.float32
    np.testing.assert_allclose(query, tensors[QUERY].T, atol=1e-3)


def test_a_head_is_kept_for_the_same_labels_in_any_order(saved):
    source = open_model(saved)
    kept = dict(source.tensors(Task(source.tags[::-1], 64), seed=0))
    np.testing.assert_array_equal(
        kept["classifier.bias"], source.weights.read("classifier.bias")[::-1]
    )
    new = dict(source.tensors(Task(("O", "B-X"), 64), seed=0))
    assert not new["classifier.bias"].any()
    assert 0.9 < np.abs(new["classifier.weight"]).max() / np.sqrt(6 / (32 + 2)) <= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop(QUERY), f"{QUERY} is missing"),
        (lambda tensors: tensors.pop("classifier.bias"), "classifier.bias is missing"),
        (
            lambda tensors: tensors.update({QUERY: tensors[QUERY][:16]}),
            rf"{QUERY} has the shape \(16, 32\), .* \(32, 32\)",
        ),
    ],
)
def test_a_bad_tensor_is_named(saved, change, message):
    tensors = load_file(saved / "model.safetensors")
    change(tensors)
    save_file(tensors, saved / "model.safetensors")
    with pytest.raises(InputError, match=message):
        ner.load(saved)


def test_a_google_checkpoint_is_checked_too(tiny_bert):
    deeper = replace(tiny_bert, config=replace(tiny_bert.config, num_hidden_layers=3))
    with pytest.raises(
        InputError, match="bert/encoder/layer_2/attention/self/query/kernel is missing"
    ):
        deeper.check()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "albert"}, '"albert" is not supported'),
        ({"hidden_act": "swish"}, '"swish" is not supported'),
        ({"position_embedding_type": "relative_key"}, '"relative_key" is not supported'),
        ({"num_hidden_layers": 1}, "has more than the 1 layers"),
        ({"hidden_size": None}, 'needs a positive integer "hidden_size"'),
        ({"vocab_size": 100}, "has 420 pieces"),
        ({"format_version": 3}, "upgrade cmv-ner"),
    ],
)
def test_a_configuration_that_does_not_fit(saved, changes, message):
    edit_json(saved / "config.json", **changes)
    with pytest.raises(InputError, match=message):
        ner.load(saved)


@pytest.mark.parametrize("weights", ["model.safetensors", "model.hdf5"])
def test_truncated_weights(saved, tmp_path, weights):
    folder = (
        shutil.copytree(REFERENCE / "ner-model", tmp_path / "old") if "hdf5" in weights else saved
    )
    (folder / weights).write_bytes((folder / weights).read_bytes()[:5000])
    with pytest.raises(InputError, match=f"{weights}: damaged or incomplete"):
        ner.load(folder)


def test_a_pytorch_file_that_is_none(saved):
    (saved / "model.safetensors").rename(saved / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"pytorch_model.bin: damaged, incomplete or not written"):
        ner.load(saved)


def test_a_model_without_a_head():
    with pytest.raises(InputError, match="has no trained NER head"):
        ner.load(REFERENCE / "tiny-bert")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_failed_save_keeps_the_old_model(saved, reference_tagger, monkeypatch):
    def fill_the_disk(tensors, path, metadata):
        path.write_bytes(b"half")
        raise RuntimeError("No space left on device")

    before = contents(saved)
    monkeypatch.setattr("cmvner.taggers.bert.saving.save_file", fill_the_disk)
    with pytest.raises(CommandError, match="No space left on device"):
        reference_tagger.save(saved)
    assert contents(saved) == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_kill_between_the_renames_keeps_the_old_model(saved, reference_tagger, monkeypatch):
    rename, snapshots = Path.rename, []

    def rename_and_snapshot(path, target):
        rename(path, target)
        copy = saved.parent.with_name(f"{saved.parent.name}-killed-{len(snapshots)}")
        snapshots.append(shutil.copytree(saved.parent, copy) / saved.name)

    before = contents(saved)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename_and_snapshot)
        with files.atomic_folder(saved, make_way=lambda old, new: None) as draft:
            (draft / "new").write_bytes(b"model")

    assert open_model(snapshots[0]).tags == reference_tagger.labels
    assert [contents(folder) for folder in snapshots] == [before, {"new": b"model"}]
