"""A model's labels are read as a corpus's tags are, and numbers never pass for entity types."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from support import DATA

from cmvner.errors import InputError
from cmvner.taggers.bert.sources import open_model

NAMED = ("O", "B-PER", "I-PER")


@pytest.fixture
def labelled(tmp_path):
    def make(labels):
        folder = shutil.copytree(DATA / "encoders/electra", tmp_path / "a model")
        config = json.loads((folder / "config.json").read_text())
        config["id2label"] = labels and dict(enumerate(labels))
        (folder / "config.json").write_text(json.dumps(config))
        return folder

    return make


@pytest.mark.parametrize(
    ("labels", "tags"),
    [
        (["O", "B_PER", "I_PER"], NAMED),
        (["o", "b-PER", "i-PER"], NAMED),
        (["O", "PER-B", "PER-I"], NAMED),
        (["O", "B", "I"], ("O", "B-ENTITY", "I-ENTITY")),
        (["O", "PER", "LOC"], ("O", "I-PER", "I-LOC")),
    ],
)
def test_spellings(labelled, labels, tags, capsys):
    assert open_model(labelled(labels)).trained_task().labels == tags
    [message] = capsys.readouterr().err.splitlines()
    assert "labels such as" in message


def test_a_model_in_another_spelling_finds_the_same_entities(labelled, cli, tmp_path):
    (tmp_path / "text.txt").write_text("Ada Berg left Oslo with Tomas Brill.")
    flags = "--test_data", tmp_path / "text.txt", "--format", "jsonl"
    found, expected = (
        cli("predict", "--ner_model_dir", model, *flags).out
        for model in (labelled(["O", "B_PER", "I_PER"]), DATA / "encoders/electra")
    )
    assert found == expected and '"PER"' in found


def test_two_spellings_of_one_label_keep_their_own_outputs(labelled):
    source = open_model(labelled(["O", "B_PER", "B-PER"]))
    bias = dict(source.tensors(source.trained_task(), 0))["classifier.bias"]
    np.testing.assert_array_equal(bias, source.weights.read("classifier.bias"))


@pytest.mark.parametrize(
    "labels", [["LABEL_0", "LABEL_1", "LABEL_2"], ["0", "B-PER", "I-PER"], [0, 1, 2], None]
)
def test_numbered_labels_are_refused_until_they_are_named(labelled, labels):
    folder = labelled(labels)
    source = open_model(folder)
    source.check()  # It can still be trained from.
    with pytest.raises(InputError, match=f"name all 3 labels in {folder}/labels.txt"):
        source.trained_task()
    (folder / "labels.txt").write_text("O\r\nB-PER\r\nI_PER\r\n\r\n", encoding="utf-16")
    assert open_model(folder).trained_task().labels == NAMED


def test_the_cure_works_for_a_hub_model(labelled, tmp_path, monkeypatch):
    blobs, snapshot = labelled(["LABEL_0", "LABEL_1", "LABEL_2"]), tmp_path / "the snapshot"
    snapshot.mkdir()
    for file in blobs.iterdir():
        (snapshot / file.name).symlink_to(f"../{blobs.name}/{file.name}")
    with monkeypatch.context() as patch, pytest.raises(InputError) as refusal:
        patch.setattr("cmvner.util.hub.cached_folder", lambda *_: snapshot)
        open_model("maker/model").trained_task()
    [command] = re.findall("`(.*)`", str(refusal.value))
    (mine := tmp_path / "mine").mkdir()
    subprocess.run(command, shell=True, check=True, cwd=mine)
    (mine / "FOLDER/labels.txt").write_text("\n".join(NAMED))
    assert open_model(mine / "FOLDER").trained_task().labels == NAMED


def test_an_empty_list_names_nothing(labelled):
    folder = labelled(NAMED)
    (folder / "labels.txt").touch()
    assert open_model(folder).tags == NAMED


def test_too_few_names(labelled):
    folder = labelled(["LABEL_0", "LABEL_1", "LABEL_2"])
    (folder / "labels.txt").write_text("O\nB-PER\n")
    with pytest.raises(InputError, match=r"labels.txt: has 2 labels, but the model has 3"):
        open_model(folder).check()


@pytest.mark.parametrize("odd", ["LABEL_2", "0", "X", "PER"])
def test_an_odd_label_beside_o_is_announced(labelled, odd, capsys):
    assert open_model(labelled(["O", "B-PER", odd])).trained_task().labels[2] == odd
    assert f'its label "{odd}" is not a tag' in capsys.readouterr().err
