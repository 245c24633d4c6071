import json

import pytest
from support import REFERENCE, TEST, tiny_run

from cmvner.errors import InputError
from cmvner.neural import processor
from cmvner.neural.devices import Devices
from cmvner.neural.stack import tf
from cmvner.run.command_line import parse_settings


def settings(*flags):
    return parse_settings(flags, for_a_run=False)


def test_mixed_precision_is_float16():
    assert settings("--mixed_precision") == settings("--precision", "float16")
    assert settings("--precision", "float32") == settings()
    with pytest.raises(InputError, match="contradicts --precision"):
        settings("--mixed_precision", "--precision", "bfloat16")


@pytest.mark.parametrize("xla", ["--xla", "--no-xla"])
def test_bfloat16_follows_the_losses_of_float32(xla, cli, small_corpus, tmp_path):
    def losses(precision):
        outcome = cli(*tiny_run(small_corpus, tmp_path, xla, "--precision", precision))
        assert outcome.status == 0, outcome.err
        record = json.loads((tmp_path / "results" / "results-output.json").read_text())
        assert record["settings"]["precision"] == precision
        return [loss for _, loss in record["history"]["loss"]]

    rounded, exact = losses("bfloat16"), losses("float32")
    assert rounded != exact and rounded == pytest.approx(exact, rel=0.01)


def test_a_v100_is_refused_bfloat16(monkeypatch):
    gpu = {"device_name": "Tesla V100", "compute_capability": (7, 0)}
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [gpu])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda device: device)
    devices = Devices(tf.distribute.get_strategy(), on_gpu=True)
    devices.require("float16")
    with pytest.raises(InputError, match="Tesla V100 has no bfloat16; give --precision float16"):
        devices.require("bfloat16")
    gpu["compute_capability"] = (8, 0)
    devices.require("bfloat16")


@pytest.mark.parametrize(("flags", "warned"), [("avx2 avx512f", True), ("amx_bf16", False)])
def test_emulation_is_announced(flags, warned, cli, tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text(f"flags\t: fpu {flags}\n")
    monkeypatch.setattr(processor, "CPU_INFO", tmp_path / "cpuinfo")
    model = "--ner_model_dir", REFERENCE / "ner-model"
    outcome = cli("predict", *model, "--test_data", TEST, "--precision", "bfloat16")
    assert outcome.status == 0 and ("only emulates bfloat16" in outcome.err) == warned
