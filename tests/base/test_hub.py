"""A node without a network, whose firewall lets a connection wait for ever."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import DATA, ROOT

from cmvner.base import hub

COMMIT = "c0ffee" * 6 + "abcd"


@pytest.fixture
def find(tmp_path):
    """Look a name up in a new process, as the hub's client reads its variables only once."""
    cached = tmp_path / "models--maker--model"
    shutil.copytree(DATA / "formats/bert-model-1", cached / "snapshots" / COMMIT)
    (cached / "refs").mkdir()
    (cached / "refs/v1").write_text(COMMIT)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        variables = {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}

        def run(name, seconds):
            program = (
                f"from cmvner import hub; hub.SECONDS_FOR_AN_ANSWER = {seconds}; "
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
def test_any_other_fails(find, name):
    assert "(no answer in 0.5 seconds)" in find(name, seconds=0.5).stderr


def test_a_model_that_is_cached_without_its_weights_is_not_taken(find, tmp_path):
    next(tmp_path.rglob("model.safetensors")).unlink()
    assert "no answer" in find("maker/model@v1", seconds=0.5).stderr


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
