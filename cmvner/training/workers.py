"""Finding the other processes of a run on several nodes, and joining them."""

import faulthandler
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from cmvner.errors import InputError
from cmvner.training.stack import tf
from cmvner.util.console import notice

Cluster: TypeAlias = tf.distribute.cluster_resolver.TFConfigClusterResolver


def find_cluster(trust_network: bool) -> Cluster | None:
    """The workers that TF_CONFIG names, or those that srun started; None for a lone process."""
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if not os.environ.get("TF_CONFIG") and tasks > 1:
        if not trust_network:
            raise _untrusted(f"srun started {tasks} tasks", "run one task (--nodes=1 --ntasks=1)")
        os.environ["TF_CONFIG"] = json.dumps(_slurm_tf_config())
    if not os.environ.get("TF_CONFIG"):
        return None
    try:
        cluster = Cluster()
        if not cluster.cluster_spec():
            return None
        _own_address(cluster)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"TF_CONFIG does not describe a cluster and this task in it ({error}); "
            "correct or unset it"
        ) from error
    if not trust_network:  # TensorFlow starts its server even in a cluster of one.
        raise _untrusted("TF_CONFIG names a cluster", "unset TF_CONFIG and run one process")
    return cluster


def tasks_per_node() -> list[int]:
    """How many tasks srun started on each of its nodes. Slurm writes 2, 2, 1 as 2(x2),1."""
    listed = os.environ.get("SLURM_STEP_TASKS_PER_NODE", "1")
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", listed)
    return [int(tasks) for tasks, nodes in groups for _ in range(int(nodes or 1))]


def is_chief(cluster: Cluster) -> bool:
    if "chief" in cluster.cluster_spec().jobs:
        return cluster.task_type == "chief"
    return cluster.task_id == 0


def place_on_host(cluster: Cluster) -> int:
    """How many of the workers before this one are on the same machine."""
    own, addresses = _own_address(cluster), _addresses(cluster)
    return sum(_host(address) == _host(own) for address in addresses[: addresses.index(own)])


def join(cluster: Cluster, on_gpu: bool, seconds: float) -> tf.distribute.Strategy:
    """Wait until every worker has started, or end the process after `seconds`."""
    # gRPC would send the workers' traffic to http_proxy. It reads no_proxy only in place of this.
    direct = os.environ.get("no_grpc_proxy", os.environ.get("no_proxy"))  # noqa: SIM112
    hosts = dict.fromkeys([direct, *map(_host, _addresses(cluster))])
    os.environ["no_grpc_proxy"] = ",".join(filter(None, hosts))  # noqa: SIM112

    # Unless it is asked for NCCL, TensorFlow passes gradients through the hosts' memory.
    kinds = tf.distribute.experimental.CommunicationImplementation
    options = tf.distribute.experimental.CommunicationOptions(
        implementation=kinds.NCCL if on_gpu else kinds.AUTO
    )
    own = _own_address(cluster)
    others = ", ".join(address for address in _addresses(cluster) if address != own)
    if others:
        notice(f"{own}: waiting up to {seconds:g} seconds for the other workers: {others}")
    with _deadline(
        seconds,
        f"{own}: the other workers ({others}) did not all join in {seconds:g} seconds; check in "
        "their logs that they started, and that these ports are open, or raise --join_seconds",
    ):
        return tf.distribute.MultiWorkerMirroredStrategy(cluster, options)


@contextmanager
def _deadline(seconds: float, message: str) -> Iterator[None]:
    """End the process with status 1 if it takes longer.

    TensorFlow waits with Python's lock held, so no thread or signal handler of ours could run.
    Another process therefore prints the message, and faulthandler's native thread ends this one.
    """
    program = "import select, sys; select.select([0], [], [], {})[0] or sys.exit(sys.argv[1])"
    reporter = [sys.executable, "-c", program.format(seconds), f"error: {message}"]
    with subprocess.Popen(reporter, stdin=subprocess.PIPE), Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(seconds + 3, file=nowhere, exit=True)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def _addresses(cluster: Cluster) -> list[str]:
    spec = cluster.cluster_spec()
    return [address for job in sorted(spec.jobs) for address in spec.job_tasks(job)]


def _own_address(cluster: Cluster) -> str:
    return cluster.cluster_spec().task_address(cluster.task_type, cluster.task_id)


def _host(address: str) -> str:
    return address.rpartition(":")[0].strip("[]")


def _untrusted(cause: str, way_to_run_alone: str) -> InputError:
    return InputError(
        f"{cause}, and each worker would open a TensorFlow server on every network interface, "
        f"through which anyone who can reach it can run code as you; {way_to_run_alone}, which "
        "can use all of a node's GPUs with --num_gpus, or give --trust_network if you trust "
        "everyone who can reach these machines"
    )


def _slurm_tf_config() -> dict[str, Any]:
    """TensorFlow's SlurmClusterResolver sorts gpu10 before gpu9, and so mixes up their tasks."""
    # Jobs can share a node, so the ports follow the job's number; they stay below the
    # ephemeral range.
    port = 12000 + 16 * (int(os.environ.get("SLURM_JOB_ID", 0)) % 1200)
    hosts, counts = _host_names(os.environ["SLURM_STEP_NODELIST"]), tasks_per_node()
    addresses = [
        f"{host}:{port + place}"
        for host, count in zip(hosts, counts, strict=True)
        for place in range(count)
    ]
    # SLURM_PROCID counts node by node only in Slurm's default distribution of tasks.
    index = int(os.environ["SLURM_PROCID"])
    if node := os.environ.get("SLURM_NODEID"):
        index = sum(counts[: int(node)]) + int(os.environ["SLURM_LOCALID"])
    return {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}


def _host_names(node_list: str) -> list[str]:
    """gpu[08-09,12],big is gpu08, gpu09, gpu12 and big, in that order."""
    names = []
    for pattern in re.findall(r"(?:\[.*?\]|[^,])+", node_list):
        if "[" not in pattern:
            names.append(pattern)
            continue
        before, spans, after = re.split(r"[][]", pattern, maxsplit=2)
        for span in spans.split(","):
            first, _, last = span.partition("-")
            for number in range(int(first), int(last or first) + 1):
                names += _host_names(f"{before}{number:0{len(first)}}{after}")
    return names
