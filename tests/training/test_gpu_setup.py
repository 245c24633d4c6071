"""What is decided for GPUs, on make-believe ones: compiler, claims, NCCL and batch shapes."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from support import REFERENCE, ROOT, tiny_run

import ner
from cmvner.errors import InputError
from cmvner.settings import Settings
from cmvner.taggers.bert import batches, kernels
from cmvner.taggers.bert.block import Block
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.training import hardware, optimizers
from cmvner.training.devices import Devices, one_device, start_devices
from cmvner.training.schedule import Examples
from cmvner.training.stack import tf
from cmvner.training.step import TrainingStep
from common import Task

TASK = Task(("O", "B-X"), 16)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "--xla_gpu_cuda_data_dir='{pip}'"),
        (
            "--xla_gpu_autotune_level=0",
            "--xla_gpu_autotune_level=0 --xla_gpu_cuda_data_dir='{pip}'",
        ),
        ("--xla_gpu_cuda_data_dir=/mine", "--xla_gpu_cuda_data_dir=/mine"),
        ("file-of-flags", "file-of-flags"),
    ],
)
def test_pips_ptxas_is_chosen_before_tensorflow_is_imported(tmp_path, flags, expected):
    pip = tmp_path / "site packages" / "nvidia" / "cuda_nvcc"
    (pip / "bin").mkdir(parents=True)
    (pip / "bin" / "ptxas").touch(0o755)
    program = """
import os, shutil, sys
from cmvner.training.hardware import ptxas_in_use
assert "tensorflow" not in sys.modules and os.environ["TF_CPP_MIN_LOG_LEVEL"] == "1"
print(os.environ["XLA_FLAGS"], shutil.which("ptxas"), ptxas_in_use(), sep="\\n")
"""
    variables = {"XLA_FLAGS": flags, "PYTHONPATH": str(pip.parents[1]), "PATH": "/absent"}
    said = subprocess.check_output(
        [sys.executable, "-c", program], cwd=ROOT, env=variables, text=True
    )
    chosen, on_path, in_use = said.splitlines()
    assert chosen == expected.format(pip=pip)
    assert (on_path == in_use == str(pip / "bin" / "ptxas")) == ("{pip}" in expected)


@pytest.fixture
def uncompilable(monkeypatch):
    """An activation with an operation that TensorFlow has and XLA lacks."""
    activate = kernels._activate
    monkeypatch.setattr(
        kernels,
        "_activate",
        lambda name, inner: (
            activate(name, inner)
            + tf.strings.to_number(tf.strings.as_string(tf.size(inner[inner > 1e30])))
        ),
    )
    monkeypatch.setattr("cmvner.taggers.bert.classifier.XLA_WORTHWHILE_WEIGHTS", 0)


@pytest.mark.parametrize("path", [[], ["--as_on_gpu"]], ids=["cpu", "gpu"])
@pytest.mark.slow
def test_a_run_goes_on_without_an_xla_that_fails(uncompilable, cli, small_corpus, tmp_path, path):
    outcome = cli(*tiny_run(small_corpus, tmp_path / "chosen", "--dropout", 0, *path))
    assert outcome.status == 0, outcome.err
    [warning] = [line for line in outcome.err.splitlines() if "XLA failed" in line]
    assert "AsString" in warning and "going on without it" in warning
    assert cli(*tiny_run(small_corpus, tmp_path / "off", "--dropout", 0, "--no-xla")).status == 0
    chosen, off = (tmp_path / name / "output/output-CMV.tsv" for name in ("chosen", "off"))
    assert chosen.read_bytes() == off.read_bytes()


def test_prediction_goes_on_without_it_too(uncompilable, capsys):
    assert ner.load(REFERENCE / "ner-model").tag_document([["Ada", "sang"]])
    assert "going on without it" in capsys.readouterr().err


def test_an_xla_that_was_asked_for_must_work(uncompilable, cli, small_corpus, tmp_path):
    outcome = cli(*tiny_run(small_corpus, tmp_path, "--xla"))
    assert outcome.status == 1
    assert "AsString" in outcome.err.splitlines()[-1] and "drop --xla" in outcome.err


def test_running_out_of_memory_names_the_cure(cli, small_corpus, tmp_path, monkeypatch):
    def exhaust(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(TrainingStep, "take", exhaust)
    outcome = cli(*tiny_run(small_corpus, tmp_path))
    assert outcome.status == 1
    assert "(OOM when allocating tensor); raise --accumulation_steps" in outcome.err


@pytest.mark.parametrize("batch_size", [1, 2, 4, 8, 16, 64])
def test_a_single_run_on_a_gpu_has_few_shapes(batch_size):
    lengths = np.random.default_rng(0).lognormal(3.5, 0.7, 8192).clip(2, 512).astype(int)
    shapes = set()
    for batch in lengths.reshape(-1, batch_size).tolist():
        rows, width = batches.standard_rows(batch, 512)
        assert sorted(member for row in rows for member in row) == list(range(batch_size))
        assert all(sum(batch[member] for member in row) <= width for row in rows)
        shapes.add((len(rows), width))
    assert len(shapes) <= 5


def test_full_windows_get_no_more_rows_than_windows():
    assert batches.standard_rows([512] * 5, 512) == ([[0], [1], [2], [3], [4]], 512)


def test_documents_of_any_size_are_predicted_in_three_shapes():
    heights = {
        len(batch.token_ids)
        for count in range(1, 40)
        for _, batch in batches.prediction_batches([np.ones(500)] * count, 512, 8192, 1, 0, True)
    }
    assert heights == {1, 4, 16}


@pytest.mark.slow
def test_a_gpus_shapes_change_no_result(tiny_bert):
    token_ids = np.random.default_rng(0).integers(5, 400, (5, 16), np.int32)
    token_ids[np.arange(16) >= np.array([[2], [16], [7], [3], [9]])] = 0
    batch = Examples(token_ids, token_ids % 2, (token_ids > 0).astype(np.float32))

    def outcome(devices):
        classifier = TokenClassifier(tiny_bert, TASK, devices, settings=Settings(dropout=0))
        step = TrainingStep(classifier, seed=0)
        loss, _ = step.take(1, 1e-3, step.prepare(1, batch))
        predicted = sorted(classifier.predict(token_ids), key=lambda window: window[0])
        return classifier.compiles_all, np.concatenate([[loss], *(p[:, 0] for *_, p in predicted)])

    (few, on_gpu), (_, on_cpu) = (
        outcome(Devices(tf.distribute.get_strategy(), gpu)) for gpu in (True, False)
    )
    assert few
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-5)


def test_the_next_batch_starts_before_the_votes_are_counted(reference_tagger, monkeypatch):
    classifier, events = reference_tagger.classifier, []
    compute = classifier._compute
    monkeypatch.setattr(classifier, "_compute", lambda b: events.append("start") or compute(b))
    monkeypatch.setattr("cmvner.taggers.bert.classifier.CPU_BATCH_PIECES", 64)
    for _ in classifier.predict(np.arange(3 * 64).reshape(3, 64) + 5):
        events.append("count")
    assert events == ["start", "start", "count", "start", "count", "count"]


@pytest.mark.slow
def test_all_blocks_share_one_forward_pass_gradient_and_update(tiny_bert, monkeypatch):
    traced = []

    def noting(function):
        return lambda *arguments: traced.append(function.__name__) or function(*arguments)

    for owner, name in (Block, "forward"), (Block, "backward"), (optimizers, "_move_group"):
        monkeypatch.setattr(owner, name, noting(getattr(owner, name)))
    classifier = TokenClassifier(tiny_bert, TASK, settings=Settings(as_on_gpu=True))
    step, ids = TrainingStep(classifier, seed=0), np.full((1, 16), 5, np.int32)
    step.take(1, 1e-3, step.prepare(1, Examples(ids, ids % 2, np.float32(ids > 0))))
    # The embeddings and the head have an update each.
    assert tiny_bert.config.num_hidden_layers > 1
    assert traced == ["forward", "backward", *["_move_group"] * 3]


@pytest.fixture
def node(monkeypatch):
    """Give the process GPUs and variables; returns which GPUs it makes visible and lets grow."""

    def arrange(gpus, **variables):
        state = {"visible": list(range(gpus)), "growing": []}
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        monkeypatch.setattr(os, "environ", os.environ | {k: str(v) for k, v in variables.items()})
        for owner, name, stand_in in [
            (tf.config, "list_physical_devices", lambda kind: list(range(gpus))),
            (tf.config, "get_visible_devices", lambda kind: state["visible"]),
            (tf.config, "set_visible_devices", lambda gpus, kind: state.update(visible=gpus)),
            (tf.config.experimental, "set_memory_growth", lambda g, _: state["growing"].append(g)),
        ]:
            monkeypatch.setattr(owner, name, stand_in)
        return state

    return arrange


@pytest.mark.parametrize("claim", [one_device, lambda: start_devices(1)], ids=["load", "train"])
class TestClaims:
    @pytest.mark.parametrize(
        ("seen", "on_node", "task", "own"),
        [(4, 4, 0, 0), (4, 4, 3, 3), (1, 2, 1, 0), (2, 4, 3, 1)],
        ids=["first", "last", "bound", "bound in pairs"],
    )
    def test_each_task_takes_its_own_gpu(self, node, claim, seen, on_node, task, own):
        state = node(seen, SLURM_GPUS_ON_NODE=on_node, SLURM_LOCALID=task)
        assert claim().on_gpu
        assert state == {"visible": [own], "growing": [own]}

    def test_a_task_without_a_gpu_of_its_own_is_refused(self, node, claim):
        step = {"SLURM_JOB_ID": 7, "SLURM_STEP_TASKS_PER_NODE": "3(x2),2"}
        node(1, SLURM_GPUS_ON_NODE=1, SLURM_LOCALID=1, **step)
        with pytest.raises(InputError, match=r"would share a GPU.*--gres=gpu:v100:3,"):
            claim()


def test_a_job_with_too_few_gpus_is_told_what_to_ask_for(node):
    node(1, SLURM_GPUS_ON_NODE=1, SLURM_JOB_ID=7)
    with pytest.raises(InputError, match=r"sees 1 GPUs.*--gres=gpu:v100:4;"):
        start_devices(4)


@pytest.mark.parametrize(("gpus", "expected"), [(1, "NCCL"), (0, "AUTO")])
def test_workers_with_gpus_use_nccl_and_no_proxy(node, monkeypatch, gpus, expected):
    cluster = {"worker": ["a.invalid:1", "b.invalid:1", "b.invalid:2"]}
    config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": 2}})
    state, asked = node(2, TF_CONFIG=config, no_proxy="site.invalid"), []

    def strategy(cluster, options):
        asked.append(options.implementation.value)
        return tf.distribute.get_strategy()

    monkeypatch.setattr(tf.distribute, "MultiWorkerMirroredStrategy", strategy)
    assert not start_devices(gpus, trust_network=True).is_chief
    assert asked == [expected]
    assert state["visible"] == [1] * gpus  # It is the second worker on its host.
    assert os.environ["no_grpc_proxy"] == "site.invalid,a.invalid,b.invalid"  # noqa: SIM112


def test_predict_says_where_it_runs(cli, small_corpus, monkeypatch):
    command = "predict", "--ner_model_dir", REFERENCE / "ner-model", "--test_data", small_corpus
    said = cli(*command).err
    assert "running on the CPU" in said and "warning" not in said
    monkeypatch.setenv(hardware.SLURM_GPU_VARIABLES[0], "0")
    outcome = cli(*command)
    assert outcome.status == 0
    assert "warning: Slurm allocated a GPU that TensorFlow cannot see" in outcome.err
