"""`export`. Only one test needs keras-bert itself."""

import json
import os
import resource
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import h5py
import numpy as np
import pytest
from support import DATA, REFERENCE, ROOT, TEST

import common
import ner
from cmvner.errors import CommandError
from cmvner.taggers.bert.batches import lay_out
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.saving import save_model
from cmvner.taggers.bert.sources import open_model

ORIGINAL = REFERENCE / "ner-model"
PIECES = "embeddings.word_embeddings.weight"


@pytest.fixture
def export(cli, tmp_path):
    flags = "--format", "original", "--output_dir", tmp_path / "export"
    return lambda model: cli("export", "--ner_model_dir", model, *flags)


def saved(folder, pad_id=0, task=None, **config):
    """The original's model in our format, with changes. Its windows use half of its positions."""
    source = open_model(ORIGINAL)
    own_task = replace(source.trained_task(), max_seq_length=32, **task or {})
    arrays = dict(source.tensors(own_task, 0))
    pieces = list(source.tokenizer.vocab)
    pieces.insert(pad_id, pieces.pop(0))
    arrays[PIECES] = arrays[PIECES][source.tokenizer.convert_tokens_to_ids(pieces)]
    (folder / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
    tokenizer = common.load_tokenizer(folder / "vocab.txt")
    save_model(
        folder / "ours", replace(source.config, **config), own_task, tokenizer, arrays.items()
    )
    return folder / "ours"


def windows(folder):
    """Some have padding at both ends."""
    tokenizer, words = common.load_tokenizer(folder), common.read_conll(TEST)[0][:20]
    rows = [
        row
        for mode in ({"nocontext": True}, {"seq_start": 2})
        for row in common.process_sentences(words, None, tokenizer, 32, **mode).combined_tokens
    ]
    return common.encode(rows, tokenizer, 32)[0]


def probabilities(folder):
    """[pieces, labels], without the padding."""
    source, token_ids = open_model(folder), windows(folder)
    rows = {
        i: row for i, _, row in TokenClassifier(source, source.trained_task()).predict(token_ids)
    }
    real = token_ids != source.pad_id
    return np.concatenate([rows[i][real[i, : len(rows[i])]] for i in sorted(rows)])


def test_the_original_is_told_the_windows_that_the_model_learnt_from(export, tmp_path):
    windows = {"windows": "documentwise", "predict_position": 7}
    ner.load(ORIGINAL).classifier.save(tmp_path / "ours", windows)
    assert export(tmp_path / "ours").err.endswith("64 --documentwise --predict_position 7\n")


def test_the_original_s_own_model_comes_out_as_it_wrote_it(export, tmp_path):
    status, _, err = export(ORIGINAL)
    assert status == 0
    assert err.endswith("--use_ner_model --max_seq_length 64\n")
    folders = tmp_path / "export", ORIGINAL
    for name in ("vocab.txt", "labels.txt"):
        assert len({(folder / name).read_bytes() for folder in folders}) == 1
    assert len({str(json.loads((folder / "config.json").read_text())) for folder in folders}) == 1

    def arrays(file):
        groups = [
            file["model_weights"][name] for name in file["model_weights"].attrs["layer_names"]
        ]
        return [(n, group[n][()].tolist()) for group in groups for n in group.attrs["weight_names"]]

    with h5py.File(folders[0] / "model.hdf5") as ours, h5py.File(ORIGINAL / "model.hdf5") as theirs:
        assert arrays(ours) == arrays(theirs)
        graphs = [json.loads(file.attrs["model_config"])["config"] for file in (ours, theirs)]
    for layer, expected in zip(*(graph["layers"] for graph in graphs), strict=True):
        for key, value in layer.pop("config").items():
            assert expected["config"][key] == value
        assert layer.items() <= expected.items()
    for ends in ("input_layers", "output_layers"):
        assert graphs[0][ends] == graphs[1][ends]


@pytest.mark.slow
def test_a_hub_model_s_arithmetic_and_padding_survive(export, tmp_path):
    model = saved(tmp_path, 3, {"nocontext": True}, hidden_act="gelu", layer_norm_eps=1e-3)
    status, _, err = export(model)
    assert status == 0
    assert "--max_seq_length 32 --no_context" in err
    assert "[PAD] has moved to id 0" in err
    source = open_model(tmp_path / "export")
    assert (source.pad_id, source.nocontext) == (0, True)
    assert source.config == replace(open_model(model).config, max_position_embeddings=32)
    np.testing.assert_array_equal(probabilities(tmp_path / "export"), probabilities(model))


@pytest.mark.parametrize(
    ("task", "tokenizer", "message"),
    [
        ({"crf": True}, {}, "has a CRF"),
        ({"closing_sep": True}, {}, "needs a [SEP] at the end"),
        ({}, {"strip_accents": True}, "strip_accents=True"),
        ({}, {"tokenize_chinese_chars": False}, "tokenize_chinese_chars=False"),
    ],
)
def test_what_would_change_labels_is_refused(export, tmp_path, task, tokenizer, message):
    model = saved(tmp_path, task=task)
    (model / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    status, _, err = export(model)
    assert status == 2
    assert message in err
    assert not (tmp_path / "export").exists()


def test_other_models_are_refused(export, tiny_roberta):
    for model, message in [
        (tiny_roberta, "is a RoBERTa"),
        (DATA / "formats" / "perceptron-1", "only BERT can be exported"),
        (REFERENCE / "tiny-bert", "has no trained NER head"),
    ]:
        status, _, err = export(model)
        assert status == 2
        assert message in err


def test_a_folder_with_files_is_left_alone(export, tmp_path):
    (tmp_path / "export").mkdir()
    (tmp_path / "export" / "model.hdf5").write_text("mine")
    assert export(ORIGINAL).status == 2
    assert (tmp_path / "export" / "model.hdf5").read_text() == "mine"


@contextmanager
def files_of_at_most(size):
    """A longer write then fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("form", ["original", "onnx"])
def test_a_full_disk_gives_one_message(form, cli, tmp_path):
    flags = "--format", form, "--output_dir", tmp_path / "export"
    with files_of_at_most(20_000):
        status, _, err = cli("export", "--ner_model_dir", ORIGINAL, *flags)
    assert (status, err.count("\n")) == (1, 1)
    assert "export: could not be written (File too large)" in err
    assert list(tmp_path.iterdir()) == []


def test_the_other_writers_report_a_full_disk_too(reference_tagger, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for tokenizer in map(common.load_tokenizer, (ORIGINAL, DATA / "encoders/camembert")):
        with pytest.raises(OSError, match="File too large"), files_of_at_most(2_000):
            tokenizer.save(tmp_path)
    with pytest.raises(CommandError, match="could not be written"), files_of_at_most(20_000):
        reference_tagger.save(tmp_path / "model")
    with pytest.raises(CommandError, match="could not be written"), files_of_at_most(20_000):
        ner.load(ORIGINAL, engine="openvino")


@pytest.mark.skipif(
    not os.environ.get("NER_KERAS_BERT_PYTHON"),
    reason="set NER_KERAS_BERT_PYTHON to a Python with benchmarks/peers/keras_bert.txt",
)
@pytest.mark.parametrize("activation", ["gelu", "gelu_new", "relu"])
def test_keras_bert_gives_our_probabilities(export, tmp_path, activation):
    model = saved(tmp_path, pad_id=3, hidden_act=activation, layer_norm_eps=1e-3)
    assert export(model).status == 0
    token_ids, files = windows(tmp_path / "export"), [tmp_path / "in.npy", tmp_path / "out.npy"]
    np.save(files[0], token_ids)
    program = os.environ["NER_KERAS_BERT_PYTHON"], ROOT / "benchmarks/peers/predict_keras_bert.py"
    subprocess.run(
        [*program, tmp_path / "export", *files], env=os.environ | {"TF_KERAS": "1"}, check=True
    )
    theirs = np.load(files[1])[token_ids != 0]
    np.testing.assert_allclose(theirs, probabilities(model), atol=1e-5, rtol=0)


@pytest.mark.parametrize("model", ["tanh", "relu", "crf", "roberta", "external"])
def test_onnx_runtime_gives_our_logits(model, cli, tmp_path, tiny_roberta, monkeypatch):
    import onnx
    import onnxruntime

    folder = {"crf": DATA / "formats" / "bert-model-1", "roberta": tiny_roberta}.get(model)
    folder = folder or (saved(tmp_path, 3, hidden_act="relu") if model == "relu" else ORIGINAL)
    if model == "external":
        monkeypatch.setattr("cmvner.taggers.bert.onnx_graph.MOST_INLINE_BYTES", 0)
    target = tmp_path / "export"
    outcome = cli("export", "--ner_model_dir", folder, "--format", "onnx", "--output_dir", target)
    assert outcome.status == 0, outcome.err
    assert (target / "model.onnx.data").exists() == (model == "external")
    onnx.checker.check_model(target / "model.onnx", full_check=True)

    source = open_model(folder)
    ours = TokenClassifier(source, source.trained_task())
    assert (target / "labels.txt").read_text().split() == list(ours.task.labels)
    assert (target / "tokenizer.json").is_file()
    windows = [np.random.default_rng(n).integers(5, 20, n, np.int32) for n in (16, 9, 1)]
    batch = lay_out(windows, [[0], [1], [2]], 16, source.pad_id)
    present = batch.owners >= 0
    inputs = {"input_ids": batch.token_ids, "attention_mask": present}
    session = onnxruntime.InferenceSession(target / "model.onnx")
    logits, *transitions = session.run(None, {k: v.astype(np.int64) for k, v in inputs.items()})
    np.testing.assert_allclose(logits[present], ours._compute(batch)[present.ravel()], atol=1e-4)
    np.testing.assert_array_equal(transitions, [ours._transitions()] if source.crf else [])


@pytest.mark.parametrize("form", ["original", "onnx"])
def test_the_export_of_a_private_model_is_private(cli, tmp_path, form):
    model, target = shutil.copytree(REFERENCE / "ner-model", tmp_path / "model"), tmp_path / "new"
    model.chmod(0o700)
    outcome = cli("export", "--ner_model_dir", model, "--format", form, "--output_dir", target)
    assert (outcome.status, target.stat().st_mode & 0o777) == (0, 0o700)
