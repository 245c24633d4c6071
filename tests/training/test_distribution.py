"""However a batch is divided, it makes the same update."""

import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import ROOT, TRAIN, ner_command, result_files, run_ner, tiny_run

import ner
from cmvner.settings import Settings
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.training import workers
from cmvner.training.schedule import Examples
from cmvner.training.step import TrainingStep
from common import Task

# TensorFlow's server listens on every interface, so the workers get a network of their own.
OWN_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c"]


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    """33 windows in batches of 16, so that an epoch's last batch leaves a replica idle."""
    corpus = tmp_path_factory.mktemp("corpus") / "corpus.tsv"
    sentences = [s for s in TRAIN.read_text(encoding="utf-8").split("\n\n") if len(s) < 110]
    corpus.write_text("\n\n".join(sentences[:33]) + "\n\n", encoding="utf-8")
    settings = "--batch_size", 16, "--dropout", 0, "--max_seq_length", 64, "--num_train_epochs", 3
    return lambda folder, *more: tiny_run(corpus, folder, *settings, *more)


@pytest.fixture(scope="module")
def one_device(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-device")
    assert ner.main(list(map(str, flags(folder)))) == 0
    assert record_in(folder)["training"] == {"steps": 9, "windows_seen": 99}
    return folder


def record_in(folder):
    return json.loads((folder / "results/results-output.json").read_text())


def assert_same_outcome(folder, expected_folder):
    ours, expected = (load_file(f / "model/model.safetensors") for f in (folder, expected_folder))
    assert ours.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(ours[name], expected[name], atol=1e-5, rtol=0, err_msg=name)
    for name, content in result_files(expected_folder).items():
        assert name.startswith("model") or (folder / name).read_bytes() == content


@pytest.mark.numerical
@pytest.mark.parametrize("path", [[], ["--as_on_gpu"]], ids=["plain", "gpu"])
@pytest.mark.slow
def test_accumulation(flags, one_device, cli, tmp_path, path):
    assert cli(*flags(tmp_path, "--accumulation_steps", 8, *path)).status == 0
    assert_same_outcome(tmp_path, one_device)


@pytest.mark.parametrize(
    "more",
    [[], ["--accumulation_steps", 3, "--xla"], ["--as_on_gpu"]],
    ids=["plain", "xla", "gpu"],
)
@pytest.mark.slow
def test_two_logical_devices(flags, one_device, tmp_path, more):
    finished = run_ner(*flags(tmp_path, "--cpu_replicas", 2, *more))
    assert finished.returncode == 0, finished.stderr
    assert "MirroredStrategy over 2 replicas" in finished.stderr
    assert_same_outcome(tmp_path, one_device)


@pytest.fixture
def worker(flags, tmp_path):
    """The shell command of one of two workers, at a site whose proxy leads nowhere."""
    if os.system(shlex.join([*OWN_NETWORK, "ip link set lo up"])):
        pytest.skip("needs unshare and ip, and the right to make a network namespace")

    def command(index, *more):
        cluster = {"worker": ["localhost:23450", "localhost:23451"]}
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        variables = f"TF_CONFIG={config}", "http_proxy=http://127.0.0.1:23459", "no_proxy="
        # The chief's seed must win, or the workers would shuffle differently.
        run = ner_command(*flags(tmp_path / str(index), "--seed", 1 + index, *more))
        run.append("--trust_network")
        return shlex.join(["env", *variables, "timeout", "--signal=KILL", "400", *run])

    return command


@pytest.mark.slow
def test_a_worker_that_is_left_alone_gives_up(worker):
    script = f"ip link set lo up; {worker(1, '--join_seconds', 2)}"
    finished = subprocess.run([*OWN_NETWORK, script], capture_output=True, text=True)
    assert finished.returncode == 1
    assert "waiting up to 2 seconds for the other workers: localhost:23450" in finished.stderr
    assert "(localhost:23450) did not all join in 2 seconds" in finished.stderr


@pytest.mark.slow
def test_two_workers(worker, one_device, tmp_path):
    script = f"ip link set lo up; {worker(1)} & {worker(0)} && wait $!"
    finished = subprocess.run([*OWN_NETWORK, script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert record_in(tmp_path / "0")["hardware"]["replicas"] == 2
    assert_same_outcome(tmp_path / "0", one_device)
    assert not (tmp_path / "1").exists()


@pytest.mark.parametrize("command", ["train", "doctor"])
@pytest.mark.parametrize(
    ("variable", "value", "cure"),
    [
        ("SLURM_STEP_NUM_TASKS", "2", "--ntasks=1"),
        (
            "TF_CONFIG",
            '{"cluster": {"worker": ["localhost:23450"]}, "task": {"type": "worker", "index": 0}}',
            "unset TF_CONFIG",
        ),
    ],
    ids=["srun", "TF_CONFIG"],
)
def test_no_server_starts_without_trust_network(
    flags, cli, tmp_path, monkeypatch, command, variable, value, cure
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(variable, value)
    monkeypatch.setattr(workers, "join", lambda *_: pytest.fail("a server would have started"))
    status, _, err = cli(*(flags(tmp_path) if command == "train" else [command]))
    assert status == 2
    assert "can run code as you" in err and cure in err and "--trust_network" in err


@pytest.mark.parametrize(
    ("nodes", "tasks", "hosts"),
    [
        ("gpu[9-10]", "1(x2)", ["gpu9", "gpu10"]),
        ("z,a[09-10,12]", "2,1(x3)", ["z", "z", "a09", "a10", "a12"]),
        ("r[1-2]n[3,5]-ib", "1(x4)", ["r1n3-ib", "r1n5-ib", "r2n3-ib", "r2n5-ib"]),
        ("gpu[9-10]", "2(x2)", ["gpu9", "gpu9", "gpu10", "gpu10"]),
    ],
)
def test_each_task_of_srun_gets_an_address_on_its_own_node(monkeypatch, nodes, tasks, hosts):
    places = [(host, hosts[:index].count(host)) for index, host in enumerate(hosts)]
    addresses = []
    # Numbered as by --distribution=cyclic, where SLURM_PROCID does not go node by node.
    for rank, (host, place) in enumerate(sorted(places, key=lambda pair: pair[1])):
        variables = {
            "SLURM_STEP_NUM_TASKS": str(len(hosts)),
            "SLURM_STEP_NODELIST": nodes,
            "SLURM_STEP_TASKS_PER_NODE": tasks,
            "SLURM_PROCID": str(rank),
            "SLURM_NODEID": str(list(dict.fromkeys(hosts)).index(host)),
            "SLURM_LOCALID": str(place),
        }
        monkeypatch.setattr(os, "environ", variables)
        cluster = workers.find_cluster(trust_network=True)
        addresses.append(cluster.cluster_spec().task_address("worker", cluster.task_id))
        assert addresses[-1].startswith(f"{host}:")
        assert workers.is_chief(cluster) == (rank == 0)
    assert len(set(addresses)) == len(hosts)


def test_a_broken_tf_config(flags, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": ')
    outcome = cli(*flags(tmp_path))
    assert outcome.status == 2
    assert "TF_CONFIG does not describe a cluster" in outcome.err


@pytest.mark.numerical
@pytest.mark.parametrize("xla", [False, True], ids=["graph", "gpu"])
@pytest.mark.slow
def test_an_overflow_in_float16_takes_the_batch_again(tiny_bert, xla):
    random = np.random.default_rng(0)
    batch = Examples(
        random.integers(5, 400, (2, 16), np.int32),
        random.integers(0, 2, (2, 16), np.int32),
        np.ones((2, 16), np.float32),
    )

    def weights_after_one_step(scale):
        settings = Settings(precision="float16", xla=xla, as_on_gpu=True)
        classifier = TokenClassifier(tiny_bert, Task(("O", "B-X"), 16), settings=settings)
        step = TrainingStep(classifier, seed=0)
        step.loss_scale = scale
        step.take(1, 1e-3, step.prepare(1, batch))
        return step.loss_scale, {name: each.numpy() for name, each in step.state().items()}

    settled, after_overflow = weights_after_one_step(2.0**30)
    assert 1 < settled < 2**30
    np.testing.assert_equal(after_overflow, weights_after_one_step(settled)[1])


@pytest.mark.parametrize("replicas", [1, 3])
@pytest.mark.slow
def test_tiny_odd_corpora_train_and_get_a_tag_for_every_word(replicas):
    command = [sys.executable, ROOT / "tests/training/odd_corpora.py", str(replicas), "0"]
    variables = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}"}
    finished = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert finished.returncode == 0, finished.stdout.splitlines()[-1] + finished.stderr
    assert len(finished.stdout.splitlines()) == 48


@pytest.mark.slow
def test_a_second_run_in_one_process_may_sum_other_shapes():
    program = """if True:
        from cmvner.training.devices import start_devices, tf

        for size in (2, 3):
            devices = start_devices(0, cpu_replicas=2)
            add = lambda: tf.distribute.get_replica_context().all_reduce("SUM", tf.ones(size))
            print(devices.first(tf.function(lambda: devices.strategy.run(add))()).numpy())
    """
    finished = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120
    )
    assert finished.stdout == "[2. 2.]\n[2. 2. 2.]\n", finished.stderr
