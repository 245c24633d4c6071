"""What counts as a hub name, and what is fetched for one."""

import errno
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import DATA, ROOT, TEST

import ner
from cmvner.errors import CommandError, InputError
from cmvner.settings import Settings
from cmvner.taggers.bert.sources import local_model
from cmvner.util import hub

COMMIT = "c0ffee" * 6 + "abcd"


@pytest.fixture
def find(tmp_path):
    """Look a name up behind a firewall that lets a connection wait for ever.

    It takes a new process, as the hub's client reads its variables only once.
    """
    cached = tmp_path / "models--maker--model"
    shutil.copytree(DATA / "formats/bert-model-1", cached / "snapshots" / COMMIT)
    (cached / "refs").mkdir()
    (cached / "refs/v1").write_text(COMMIT)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        variables = {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}

        def run(name, seconds):
            program = (
                f"from cmvner.util import hub; hub.TIMEOUT_SECONDS = {seconds}; "
                f"print(hub.model_folder({name!r}))"
            )
            return subprocess.run(
                [sys.executable, "-c", program],
                cwd=ROOT,
                env=os.environ | variables | {"no_proxy": "127.0.0.1"},
                capture_output=True,
                text=True,
                timeout=300,
            )

        yield run


def test_a_cached_model_does_not_wait_for_the_hub(find):
    assert find("maker/model@v1", seconds=1000).stdout.endswith(f"snapshots/{COMMIT}\n")


@pytest.mark.parametrize("name", ["maker/other", "maker/model"])
@pytest.mark.slow
def test_any_other_fails(find, name):
    err = find(name, seconds=0.5).stderr
    assert err.startswith(f"downloading {name} from 127.0.0.1 into ")
    assert "did not supply a model of that name (timed out)" in err


def test_a_model_that_is_cached_without_its_weights_is_not_taken(find, tmp_path):
    next(tmp_path.rglob("model.safetensors")).unlink()
    assert "(timed out)" in find("maker/model@v1", seconds=0.5).stderr


@pytest.mark.parametrize(
    ("offered", "unwanted"),
    [
        ("encoders/electra", []),
        ("encoders/distilbert", ["pytorch_model.bin", "other.safetensors"]),
        ("tf-model", ["pytorch_model.bin"]),
    ],
)
def test_only_the_best_weights_are_fetched_and_all_of_them(
    tmp_path, monkeypatch, offered, unwanted
):
    remote, cache = shutil.copytree(DATA / offered, tmp_path / "remote"), tmp_path / "cache"
    (remote / "added_tokens.json").write_text("{}")
    wanted = {file.name for file in remote.iterdir()} - {"expected.npz"}
    for name in unwanted:
        (remote / name).touch()
    cache.mkdir()

    def snapshot(name, files, local_files_only=False):
        for file in [] if local_files_only else filter(Path.exists, map(remote.joinpath, files)):
            shutil.copy(file, cache)
        return cache

    monkeypatch.setattr(hub, "_snapshot", snapshot)
    monkeypatch.setattr(hub, "_require_answer", lambda name: None)
    assert {file.name for file in hub.model_folder("maker/model").iterdir()} == wanted
    assert hub.cached_folder("maker/model") == cache
    next(file for file in cache.glob("*model*") if file.suffix != ".json").unlink()
    assert hub.cached_folder("maker/model") is None


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """The repositories asked of a cache that has every model, from beside a folder `google`."""
    repositories = []

    def snapshot_download(repository, **options):
        repositories.append(repository)
        return DATA / "formats/bert-model-1"

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    monkeypatch.chdir(tmp_path)
    Path("google").mkdir()
    Path("scratch").symlink_to("not-mounted")
    return repositories


@pytest.mark.parametrize(
    "model",
    ["google/mien", "google/mien@v1", "scratch/a", "ner-models/a", "models/a", Path("maker/a")],
)
def test_a_path_is_never_a_hub_name(asked, model):
    with pytest.raises(InputError, match="no such folder in"):
        ner.load(model)
    assert asked == []


@pytest.mark.parametrize(
    "command",
    [
        ["predict", "--test_data", TEST, "--ner_model_dir"],
        ["export", "--format", "onnx", "--output_dir", "exported", "--ner_model_dir"],
        ["--dry_run", "--use_ner_model", "--test_data", TEST, "--ner_model_dir"],
        ["--dry_run", "--train_data", TEST, "--test_data", TEST, "--bert_model"],
        [
            "--dry_run",
            "--train_data",
            TEST,
            "--test_data",
            TEST,
            "--tagger=bilstm",
            "--frozen_bert",
        ],
    ],
)
def test_no_flag_takes_a_path_for_a_hub_name(asked, cli, command):
    status, _, err = cli(*command, "google/mien")
    assert (status, asked) == (2, [])
    assert 'give "hf://google/mien"' in err


def test_a_prefix_names_the_hub_beside_such_a_folder(asked, capsys):
    with pytest.raises(InputError, match="no such folder in"):
        local_model(Settings(bert_model="google/bert"))
    assert local_model(Settings(bert_model="hf://google/bert@v1", max_seq_length=16)).tags
    assert set(asked) == {"google/bert"}
    assert "downloading" not in capsys.readouterr().err


def test_a_full_cache_is_not_blamed_on_the_name(monkeypatch):
    def snapshot(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(hub, "_snapshot", snapshot)
    monkeypatch.setattr(hub, "_require_answer", lambda name: None)
    with pytest.raises(CommandError, match="make room, or set HF_HUB_CACHE"):
        hub.model_folder("maker/model")
