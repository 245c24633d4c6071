"""Finding the other processes of a run on several nodes, and joining them."""

import faulthandler
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from cmvner.base.console import notice
from cmvner.errors import InputError
from cmvner.neural.stack import tf

Cluster: TypeAlias = tf.distribute.cluster_resolver.TFConfigClusterResolver


def find_cluster() -> Cluster | None:
    """The workers that TF_CONFIG names, or those that srun started; None for a lone process."""
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if not os.environ.get("TF_CONFIG") and tasks > 1:
        os.environ["TF_CONFIG"] = json.dumps(_slurm_tf_config(tasks))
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
    return cluster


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
    Another process therefore speaks, and faulthandler's native thread ends this one.
    """
    speak = "import select, sys; select.select([0], [], [], {})[0] or sys.exit(sys.argv[1])"
    speaker = [sys.executable, "-c", speak.format(seconds), f"error: {message}"]
    with subprocess.Popen(speaker, stdin=subprocess.PIPE), Path(os.devnull).open("w") as nowhere:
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


def _slurm_tf_config(tasks: int) -> dict[str, Any]:
    # Jobs can share a node, so the ports follow the job's number; they stay below the
    # ephemeral range. The GPU counts only satisfy the resolver, which would ask nvidia-smi.
    port = 12000 + 16 * (int(os.environ.get("SLURM_JOB_ID", 0)) % 1200)
    slurm = tf.distribute.cluster_resolver.SlurmClusterResolver(
        port_base=port, gpus_per_node=tasks, gpus_per_task=1, auto_set_gpu=False
    )
    cluster = slurm.cluster_spec().as_dict()
    return {"cluster": cluster, "task": {"type": slurm.task_type, "index": slurm.task_id}}
