"""DistilBERT, ELECTRA and CamemBERT, from folders that transformers and PyTorch wrote."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime import InferenceSession
from safetensors.numpy import load_file, save_file
from support import DATA, REFERENCE, ROOT

import ner
from cmvner.corpus.tokenizers import load_tokenizer
from cmvner.errors import InputError
from cmvner.taggers.bert.batches import lay_out
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.config import POSITIONS, SEGMENTS
from cmvner.taggers.bert.engine import OpenVinoClassifier
from cmvner.taggers.bert.onnx_graph import OnnxGraph
from cmvner.taggers.bert.saving import save_model
from cmvner.taggers.bert.sources import open_model
from cmvner.taggers.torch_file import read_torch_file
from common import Task

ENCODERS = DATA / "encoders"
NAMES = ["distilbert", "electra", "electra-small", "camembert"]
INDEX = "model.safetensors.index.json"


def copy_of(name, tmp_path, **changes):
    folder = shutil.copytree(ENCODERS / name, tmp_path / name)
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    return folder


def probabilities(source, name):
    token_ids = np.load(ENCODERS / name / "expected.npz")["token_ids"].astype(np.int32)
    classifier = TokenClassifier(source, source.trained_task(token_ids.shape[1]))
    [(_, _, found)] = classifier.predict(token_ids)
    return found


def saved_again(source, folder, segments=0.0, **task):
    """With `segments` added to that table, as training adds to it."""
    task = replace(source.trained_task(32), **task)
    arrays = dict(source.tensors(task, 0))
    arrays[SEGMENTS] = arrays[SEGMENTS] + np.float32(segments)
    save_model(folder, source.config, task, source.tokenizer, arrays.items())
    return open_model(folder)


@pytest.mark.parametrize("name", NAMES)
def test_pieces_and_probabilities_are_those_of_transformers(name):
    source, expected = open_model(ENCODERS / name), np.load(ENCODERS / name / "expected.npz")
    source.check()
    tokenizer = source.tokenizer
    pieces = [piece for word in expected["words"].tolist() for piece in tokenizer.tokenize(word)]
    window = [tokenizer.cls_token, *pieces, tokenizer.sep_token]
    assert tokenizer.unk_token in window
    assert tokenizer.convert_tokens_to_ids(window) == expected["token_ids"][0].tolist()
    np.testing.assert_allclose(
        probabilities(source, name), expected["probabilities"][0], atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("name", ["distilbert", "electra-small"])
def test_the_onnx_graph_agrees_too(name, tmp_path):
    source, expected = open_model(ENCODERS / name), np.load(ENCODERS / name / "expected.npz")
    OnnxGraph(source, source.trained_task()).save_for_padded_windows(tmp_path / "model.onnx")
    token_ids = expected["token_ids"]
    inputs = {"input_ids": token_ids, "attention_mask": np.ones_like(token_ids)}
    [logits] = ReferenceEvaluator(str(tmp_path / "model.onnx")).run(None, inputs)
    found = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    np.testing.assert_allclose(found, expected["probabilities"], atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_folder_has_the_tensors_and_settings_of_transformers(name, tmp_path):
    source = open_model(ENCODERS / name)
    again = saved_again(source, tmp_path / "model")
    assert (again.config, again.tokenizer.vocab) == (source.config, source.tokenizer.vocab)

    theirs = {}
    for pattern, read in ("*.safetensors", load_file), ("*.bin", read_torch_file):
        for file in (ENCODERS / name).glob(pattern):
            theirs |= read(file)
    np.testing.assert_equal(load_file(tmp_path / "model/model.safetensors"), theirs)

    ours, theirs = (
        json.loads((folder / "config.json").read_text())
        for folder in (tmp_path / "model", ENCODERS / name)
    )
    for key in theirs.keys() - {"transformers_version", "dtype", "label2id"}:
        assert ours[key] == theirs[key] or "dropout" in key, key


@pytest.mark.parametrize("name", ["distilbert", "electra-small"])
@pytest.mark.slow
def test_a_trained_model_predicts_the_same_once_saved(name, cli, small_corpus, tmp_path):
    flags = "--test_data", small_corpus, "--max_seq_length", 32, "--nocontext"
    flags += "--ner_model_dir", tmp_path / "model"
    training = "--bert_model", ENCODERS / name, "--train_data", small_corpus
    runs = {"trained": (*training, "--num_train_epochs", 1), "reloaded": ("--use_ner_model",)}
    for run, own in runs.items():
        status, _, err = cli(*flags, *own, "--output_dir", tmp_path / run)
        assert status == 0, err
    for method in ("NC", "NCV"):
        trained, reloaded = (tmp_path / run / f"output/output-{method}.tsv" for run in runs)
        assert trained.read_text() == reloaded.read_text()


def test_what_distilbert_learns_in_its_stand_in_row_is_saved(tmp_path):
    source, row = open_model(ENCODERS / "distilbert"), np.linspace(-1, 1, 8)
    with_row = replace(source, config=replace(source.config, model_type="bert"))
    as_bert = saved_again(with_row, tmp_path / "bert", row)
    folded = saved_again(source, tmp_path / "distilbert", row)
    found, expected, before = (
        probabilities(replace(model, max_seq_length=None), "distilbert")
        for model in (folded, as_bert, source)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5, rtol=0)
    assert np.abs(found - before).max() > 1e-2


@pytest.mark.parametrize("name", NAMES)
def test_export_for_the_original(name, cli, tmp_path):
    source = saved_again(open_model(ENCODERS / name), tmp_path / "model", closing_sep=False)
    flags = "--format", "original", "--output_dir", tmp_path / "export"
    status, _, err = cli("export", "--ner_model_dir", tmp_path / "model", *flags)
    if name in ("camembert", "electra-small"):
        assert status == 2 and "train a BERT" in err
        return
    exported = open_model(tmp_path / "export")
    np.testing.assert_equal(
        {n: array[:32] for n, array in exported.tensors(exported.trained_task(), 0)},
        {n: array[:32] for n, array in source.tensors(source.trained_task(), 0)},
    )


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("distilbert", {"dim": None}, 'needs a positive integer "dim"'),
        ("distilbert", {"activation": "swish"}, 'activation "swish" is not supported'),
        ("distilbert", {"n_layers": 1}, "has more than the 1 layers"),
        ("distilbert", {"hidden_dim": 13}, "distilbert.transformer.layer.0.ffn.lin1.weight has"),
        ("camembert", {"pad_token_id": 65}, '"pad_token_id" is 65, which leaves no positions'),
        ("electra", {"embedding_size": 4}, "word_embeddings.weight has the shape"),
    ],
)
def test_faults_are_told_in_the_model_s_own_words(name, changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        open_model(copy_of(name, tmp_path, **changes)).check()


@pytest.mark.parametrize("padding", [0, 5, 6], ids=["unused", "<s>", "</s>"])
def test_positions_follow_pad_token_id_in_every_engine(padding, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = open_model(copy_of("camembert", tmp_path, pad_token_id=padding))
    source = saved_again(source, tmp_path / "saved")
    task, windows = source.trained_task(), [[5, 20, 6, 21, 22, 6, 23], [5, 24, 6, 25, 6]]
    batch = lay_out(list(map(np.array, windows)), [[0, 1]], 12, source.pad_id)

    # The rule of transformers, given to the same weights where positions count from 2.
    counted = [np.array(window) != padding for window in windows]
    theirs = np.concatenate([mask.cumsum() * mask + padding for mask in counted])
    plain = TokenClassifier(open_model(ENCODERS / "camembert"), task)
    expected = plain._compute(batch._replace(positions=np.int32([theirs - 2])))

    for engine in (TokenClassifier(source, task), OpenVinoClassifier(source, task, "float32")):
        np.testing.assert_allclose(engine._compute(batch), expected, atol=1e-4)
    OnnxGraph(source, task).save_for_padded_windows(tmp_path / "model.onnx")
    padded = np.array([windows[0], [*windows[1], 1, 1]])
    inputs = {"input_ids": padded, "attention_mask": np.int64(padded != 1)}
    [logits] = InferenceSession(tmp_path / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(logits[padded != 1], expected, atol=1e-4)


def test_a_folder_of_version_1_keeps_the_positions_that_it_was_trained_with(tmp_path):
    folder = copy_of("camembert", tmp_path, pad_token_id=0, format_version=1)
    text = (folder / "tokenizer.json").read_text()
    swapped = [part.replace("<s>NOTUSED", "<pad>") for part in text.split("<pad>")]
    (folder / "tokenizer.json").write_text("<s>NOTUSED".join(swapped))
    source = open_model(folder)
    again = saved_again(source, tmp_path / "saved")
    assert (source.pad_id, source.config.first_position, again.config.first_position) == (0, 2, 1)
    assert len(again.weights.read(POSITIONS)) == 65
    assert json.loads((tmp_path / "saved/config.json").read_text())["format_version"] == 2
    expected = np.load(ENCODERS / "camembert/expected.npz")["probabilities"][0]
    for model in (source, replace(again, max_seq_length=None)):
        np.testing.assert_allclose(probabilities(model, "camembert"), expected, atol=1e-5, rtol=0)


def test_added_tokens_reach_training_the_saved_folder_and_the_exports(cli, small_corpus, tmp_path):
    folder, model = copy_of("electra", tmp_path), tmp_path / "model"
    (folder / "added_tokens.json").write_text('{"a": 999}')  # It has a row already.
    flags = "--bert_model", folder, "--train_data", small_corpus, "--max_seq_length", 32
    assert " a " in cli(*flags, "--ner_model_dir", model, "--dry_run").out.partition("[CLS]")[2]

    saved_again(open_model(folder), model, closing_sep=False)
    export = "export", "--ner_model_dir", model, "--output_dir", tmp_path / "export", "--format"
    status, _, err = cli(*export, "original")
    assert status == 2 and "has added tokens" in err
    assert cli(*export, "onnx").status == 0
    for saved in (model, tmp_path / "export"):
        assert load_tokenizer(saved).tokenize("Haag") == ["H", "a", "a", "g"]


def test_a_dry_run_says_what_training_would_discard(cli, tmp_path):
    def described(tags, *more):
        (tmp_path / "train.tsv").write_text("".join(f"Ada\t{tag}\n" for tag in tags))
        flags = "--train_data", tmp_path / "train.tsv", "--ner_model_dir", tmp_path / "model"
        model = "--bert_model", DATA / "formats/bert-model-1", "--max_seq_length", 16
        return cli("--dry_run", *model, *flags, *more).out

    assert "other labels (O I-PER B-PER); a new one replaces it" in described(["O", "B-LOC"])
    assert "its CRF is dropped" in described(["O", "B-PER", "I-PER"])
    assert "  its " not in described(["O", "B-PER", "I-PER"], "--crf")
    assert "its head gains I-LOC B-LOC; the other labels keep" in described(["B-PER", "B-LOC"])


def test_a_head_keeps_the_weights_of_the_labels_that_it_shares():
    source = open_model(DATA / "formats/bert-model-1")
    old = source.head_tensors(source.trained_task(), seed=1)  # O I-PER B-PER
    new = source.head_tensors(Task(("O", "B-PER", "B-LOC"), 16, crf=True), seed=1)
    for name in ("classifier.weight", "classifier.bias"):
        np.testing.assert_array_equal(new[name][..., :2], old[name][..., ::2])
    assert new["classifier.weight"][:, 2].all()
    transitions = np.pad(old["crf.transitions"][::2, ::2], [(0, 1), (0, 1)])
    np.testing.assert_array_equal(new["crf.transitions"], transitions)


@pytest.mark.parametrize("shard", ["../a.safetensors", "/a.safetensors", "*.safetensors", "a", 3])
def test_shards_must_be_in_the_folder(shard, tmp_path):
    folder = copy_of("distilbert", tmp_path)
    (folder / INDEX).write_text(json.dumps({"weight_map": {"classifier.bias": shard}}))
    with pytest.raises(InputError, match="in its own folder"):
        open_model(folder).check()


def test_every_shard_counts(tmp_path):
    folder = copy_of("distilbert", tmp_path)
    digest, last = open_model(folder).weights.digest(), max(folder.glob("*.safetensors"))
    last.write_bytes(last.read_bytes()[:-9])
    assert open_model(folder).weights.digest() != digest
    with pytest.raises(InputError, match=f"{last.name}: damaged or incomplete"):
        open_model(folder).check()
    last.unlink()
    with pytest.raises(InputError, match=f"{last.name}: this shard is missing"):
        open_model(folder).check()


@pytest.mark.parametrize("better", [DATA / "formats/bert-model-1", REFERENCE / "tiny-bert"])
def test_a_pickle_is_read_only_where_there_is_nothing_better(better, tmp_path):
    folder = shutil.copytree(better, tmp_path / "model")
    (folder / "pytorch_model.bin").write_bytes(b"not read")
    assert open_model(folder).weights.path.name == open_model(better).weights.path.name


def test_a_pickle_of_something_else(tmp_path):
    folder = copy_of("electra", tmp_path)
    shutil.copy(DATA / "torch/zip-2.pt", folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"word_embeddings.weight is missing"):
        ner.load(folder)


def test_opening_and_reading_need_neither_tensorflow_nor_transformers(tmp_path):
    halved = shutil.copytree(DATA / "formats/bert-model-1", tmp_path / "bfloat16")
    tensors = load_file(halved / "model.safetensors")
    tensors = {name: tensor.astype(ml_dtypes.bfloat16) for name, tensor in tensors.items()}
    save_file(tensors, halved / "model.safetensors")
    program = """
import sys
from cmvner.taggers.bert.sources import open_model
for source in map(open_model, sys.argv[1:]):
    source.check()
    dict(source.tensors(source.trained_task(), 0))
print({"tensorflow", "transformers", "huggingface_hub"} & set(sys.modules))
"""
    command = [sys.executable, "-c", program, halved, *(ENCODERS / name for name in NAMES)]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "set()\n"
