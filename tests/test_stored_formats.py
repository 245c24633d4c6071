"""What a release stored still opens. The fixtures in data/formats are never regenerated."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import DATA

import ner
from cmvner.errors import InputError
from cmvner.run.records import read_record
from cmvner.taggers.bert import batches
from cmvner.training.checkpoints import Checkpoint, Header
from cmvner.training.logit_cache import LogitCache
from cmvner.training.stack import STACK

FORMATS = DATA / "formats"


@pytest.mark.parametrize("name", ["bert-model-1", "bert-model-2"])
def test_bert_model(name):
    expected = json.loads((FORMATS / f"{name}.json").read_text())
    [tagged] = ner.load(FORMATS / name, 0, no_repeat=False).tag_document([expected["words"]])
    assert [word.tag for word in tagged] == expected["tags"]
    assert [word.confidence for word in tagged] == pytest.approx(expected["confidences"], abs=1e-5)


def test_record_1(cli, tmp_path):
    record = read_record(FORMATS / "record-1" / "results-output.json")
    assert (record["seed"], record["training"]["steps"]) == (1, 6)
    outcome = cli("report", FORMATS / "record-1", "--output_dir", tmp_path)
    assert outcome.status == 0, outcome.err
    assert f"{100 * record['scores']['test']['CMV']['f1']:.2f}" in outcome.out


def test_record_2(cli, tmp_path):
    outcome = cli("report", FORMATS / "record-2", "--output_dir", tmp_path)
    assert "perceptron on a.tsv+more-b.tsv, label_map person=PER" in outcome.out


def test_a_record_from_a_later_release(tmp_path):
    record = read_record(FORMATS / "record-1" / "results-output.json") | {"format_version": 3}
    (tmp_path / "later.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="upgrade cmv-ner"):
        read_record(tmp_path / "later.json")


def test_logits_1(tmp_path):
    folder = shutil.copytree(FORMATS / "logits-1", tmp_path / "checkpoints")
    header = Checkpoint(FORMATS / "checkpoint-1" / "current").header()
    batch = batches.lay_out([np.array([2, 7, 3])], [[0]], 4, pad_id=0)
    with LogitCache(folder, header, minutes=15) as logit_cache:
        assert logit_cache.recall(batch).tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]


def test_a_flag_that_a_checkpoint_predates_had_its_default():
    checkpoint = Checkpoint(FORMATS / "checkpoint-1" / "current")
    checkpoint.require_identity({"--freeze_encoder": False})
    with pytest.raises(InputError, match=r"other --freeze_encoder \(False, now True\)"):
        checkpoint.require_identity({"--freeze_encoder": True})


def test_a_checkpoint_with_mixed_precision_is_one_of_float16(tmp_path):
    checkpoint = Checkpoint(tmp_path)
    checkpoint.save(Header({"--mixed_precision": True}, 1, 1.0, 1.0, 0, format_version=1), {})
    checkpoint.require_identity({"--precision": "float16"})
    with pytest.raises(InputError, match=r"other --precision \(float16, now bfloat16\)"):
        checkpoint.require_identity({"--precision": "bfloat16"})


@pytest.mark.numerical
@pytest.mark.parametrize(
    ("version", "path"),
    [(1, []), (2, []), pytest.param(2, ["--as_on_gpu"], marks=pytest.mark.slow)],
    ids=["1", "2", "2-gpu"],
)
def test_checkpoints(version, path, cli, tmp_path, monkeypatch):
    """Saved after step 3 of the run that ended as bert-model-1."""
    # Dropout follows the layout of a batch, and that run had a CPU's.
    monkeypatch.setattr(batches, "standard_rows", lambda sizes, _: batches.cheapest_rows(sizes, 1))
    corpus, saved = FORMATS / "checkpoint-1" / "corpus.tsv", FORMATS / f"checkpoint-{version}"
    outcome = cli(
        *("--bert_model", DATA / "tf-model", "--train_data", corpus, "--test_data", corpus),
        *("--max_seq_length", 16, "--batch_size", 2, "--num_train_epochs", 3, "--crf"),
        *(
            "--learning_rate",
            "3e-2",
            "--output_dir",
            tmp_path,
            "--ner_model_dir",
            tmp_path / "model",
        ),
        *("--checkpoint_dir", shutil.copytree(saved / STACK, tmp_path / "checkpoints")),
        *path,
    )
    assert "resuming after step 3 of 6" in outcome.err
    ours, stored = (
        load_file(f / "model.safetensors") for f in (tmp_path / "model", FORMATS / "bert-model-1")
    )
    # A key's bias has no gradient but rounding noise, which differs between processors.
    for name in (name for name in stored if not name.endswith("key.bias")):
        np.testing.assert_allclose(ours[name], stored[name], atol=1e-4, err_msg=name)
