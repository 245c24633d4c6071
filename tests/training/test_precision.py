import json

import pytest
from support import REFERENCE, TEST, tiny_run

from cmvner.errors import InputError
from cmvner.run.command_line import parse_settings
from cmvner.training import hardware
from cmvner.training.devices import Devices
from cmvner.training.stack import tf


def settings(*flags):
    return parse_settings(flags, for_a_run=False)


def test_mixed_precision_is_float16():
    assert settings("--mixed_precision") == settings("--precision", "float16")
    assert settings("--precision", "float32") == settings()
    with pytest.raises(InputError, match="contradicts --precision"):
        settings("--mixed_precision", "--precision", "bfloat16")


@pytest.mark.parametrize("xla", ["--xla", "--no-xla"])
@pytest.mark.slow
def test_bfloat16_follows_the_losses_of_float32(xla, cli, small_corpus, tmp_path):
    def losses(precision):
        outcome = cli(*tiny_run(small_corpus, tmp_path, xla, "--precision", precision))
        assert outcome.status == 0, outcome.err
        record = json.loads((tmp_path / "results" / "results-output.json").read_text())
        assert record["settings"]["precision"] == precision
        return [loss for _, loss in record["history"]["loss"]]

    rounded, exact = losses("bfloat16"), losses("float32")
    assert rounded != exact and rounded == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("precision", ["bfloat16", "tf32"])
def test_a_v100_is_refused_what_came_with_ampere(monkeypatch, precision):
    gpu = {"device_name": "Tesla V100", "compute_capability": (7, 0)}
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [gpu])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda device: device)
    devices = Devices(tf.distribute.get_strategy(), on_gpu=True)
    devices.require("float16")
    with pytest.raises(InputError, match=f"V100 has no {precision}; give --precision float16"):
        devices.require(precision)
    gpu["compute_capability"] = (8, 0)
    devices.require("bfloat16")


@pytest.mark.parametrize(("chosen", "other"), [("float32", "tf32"), ("tf32", "float32")])
def test_a_gpu_multiplies_as_tf32_only_when_asked(monkeypatch, chosen, other):
    assert not tf.config.experimental.tensor_float_32_execution_enabled()
    switched = []
    monkeypatch.setattr(tf.config.experimental, "enable_tensor_float_32_execution", switched.append)
    monkeypatch.setattr("cmvner.training.devices._float32_products", set())
    devices = Devices(tf.distribute.get_strategy(), on_gpu=True)
    for precision in (chosen, "float16"):
        devices.require(precision)
    with pytest.raises(InputError, match=f"has a model in {chosen}"):
        devices.require(other)
    assert switched == [chosen == "tf32"]


def test_on_a_cpu_tf32_is_float32(cli):
    command = "predict", "--ner_model_dir", REFERENCE / "ner-model", "--test_data", TEST
    outcome = cli(*command, "--confidences", "--precision", "tf32")
    assert outcome.out == cli(*command, "--confidences").out and "only GPUs" in outcome.err


@pytest.mark.parametrize(("flags", "warned"), [("avx2 avx512f", True), ("amx_bf16", False)])
@pytest.mark.slow
def test_emulation_is_announced(flags, warned, cli, tmp_path, monkeypatch):
    (tmp_path / "cpuinfo").write_text(f"flags\t: fpu {flags}\n")
    monkeypatch.setattr(hardware, "CPU_INFO", tmp_path / "cpuinfo")
    model = "--ner_model_dir", REFERENCE / "ner-model"
    outcome = cli("predict", *model, "--test_data", TEST, "--precision", "bfloat16")
    assert outcome.status == 0 and ("only emulates bfloat16" in outcome.err) == warned
