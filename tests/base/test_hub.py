"""A node without a network, whose firewall lets a connection wait for ever."""

import os
import shutil
import socket
import subprocess
import sys

import pytest
from support import DATA, ROOT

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
