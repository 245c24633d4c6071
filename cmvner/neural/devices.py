"""Choosing the devices of a run, and the tf.distribute strategy that spans them."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cmvner.console import notice
from cmvner.errors import InputError
from cmvner.neural.stack import STACK, tf

SLURM_GPU_VARIABLES = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    on_gpu: bool = False
    is_chief: bool = True
    stack: str = STACK

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync

    @property
    def spans_workers(self) -> bool:
        return isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy)

    def on_shares(
        self,
        function: Callable[..., Any],
        share_signature: Any,
        *signatures: Any,
        gather: bool = False,
    ) -> Callable[..., Any]:
        """Trace `function(share, *more)` once, for shares of any shape.

        The result takes a list with a share for each replica of every worker, and `*more`.
        With `gather`, it joins the replicas' results along their first axis.
        """

        def run(shares: list[Any], *more: Any) -> Any:
            results = self.strategy.run(function, (self._deal(shares), *more))
            return self.strategy.gather(results, axis=0) if gather else results

        signature = [[share_signature] * self.replicas, *signatures]
        return tf.function(run, input_signature=signature, autograph=False)

    def _deal(self, shares: Sequence[Any]) -> Any:
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: shares[context.replica_id_in_sync_group]
        )

    def first(self, per_replica: Any) -> Any:
        """This worker's copy of a result that all replicas agree on."""
        return self.strategy.experimental_local_results(per_replica)[0]

    def chiefs(self, number: int) -> int:
        """The number that the chief gives here, whatever the other workers give."""
        if self.replicas == 1:
            return number
        numbers = self._deal([tf.constant([number], tf.int64)] * self.replicas)
        return int(self.strategy.gather(numbers, axis=0)[0])


def one_device() -> Devices:
    """The first GPU, or else the CPU, for using a model outside a training run."""
    return Devices(tf.distribute.get_strategy(), on_gpu=bool(tf.config.get_visible_devices("GPU")))


def start_devices(num_gpus: int, cpu_replicas: int = 1) -> Devices:
    """Claim `num_gpus` GPUs in this process, and join the other workers if there are any."""
    tf.config.experimental.enable_op_determinism()
    cluster = _cluster()
    gpus = _claim_gpus(num_gpus if cpu_replicas == 1 else 0)

    if cluster:
        if cpu_replicas > 1:
            raise InputError("--cpu_replicas is for one process; drop it, or run one task")
        strategy = tf.distribute.MultiWorkerMirroredStrategy(cluster)
        has_chief = "chief" in cluster.cluster_spec().jobs
        is_chief = cluster.task_type == "chief" or (not has_chief and cluster.task_id == 0)
        devices = Devices(strategy, bool(gpus), is_chief)
    elif gpus > 1:
        devices = Devices(tf.distribute.MirroredStrategy(), on_gpu=True)
    elif cpu_replicas > 1:
        parts = [tf.config.LogicalDeviceConfiguration()] * cpu_replicas
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], parts)
        devices = Devices(tf.distribute.MirroredStrategy([f"CPU:{i}" for i in range(cpu_replicas)]))
    else:
        devices = Devices(tf.distribute.get_strategy(), bool(gpus))

    if devices.replicas > 1 and devices.is_chief:
        notice(f"{type(devices.strategy).__name__} over {devices.replicas} replicas")
    return devices


def _claim_gpus(wanted: int) -> int:
    found = tf.config.list_physical_devices("GPU")
    allocated = any(os.environ.get(name) for name in SLURM_GPU_VARIABLES)
    if wanted == 1 and not found and not allocated:
        notice("no GPU found; running on the CPU")
        return 0
    if wanted > len(found):
        raise InputError(
            f"--num_gpus {wanted}, but TensorFlow sees {len(found)} GPUs"
            f"{', although Slurm allocated some' if allocated and not found else ''}; check the "
            "allocation and the CUDA libraries (docs/slurm.md), or use the CPU with --num_gpus 0"
        )
    # Tasks on one node see the same GPUs unless Slurm binds them, so each takes its own part.
    first = int(os.environ.get("SLURM_LOCALID", 0)) * wanted
    claimed = found[first : first + wanted] if first + wanted <= len(found) else found[:wanted]
    if claimed != tf.config.get_visible_devices("GPU"):
        tf.config.set_visible_devices(claimed, "GPU")
    return wanted


def _cluster() -> tf.distribute.cluster_resolver.TFConfigClusterResolver | None:
    """The workers that TF_CONFIG names, or those that srun started; None for a lone process."""
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if not os.environ.get("TF_CONFIG") and tasks > 1:
        os.environ["TF_CONFIG"] = json.dumps(_slurm_tf_config(tasks))
    if not os.environ.get("TF_CONFIG"):
        return None
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        spec = resolver.cluster_spec()
        if not spec:
            return None
        spec.task_address(resolver.task_type, resolver.task_id)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"TF_CONFIG does not describe a cluster and this task in it ({error}); "
            "correct or unset it"
        ) from error
    return resolver


def _slurm_tf_config(tasks: int) -> dict[str, Any]:
    # Jobs can share a node, so the ports follow the job's number; they stay below the
    # ephemeral range. The GPU counts only satisfy the resolver, which would ask nvidia-smi.
    port = 12000 + 16 * (int(os.environ.get("SLURM_JOB_ID", 0)) % 1200)
    slurm = tf.distribute.cluster_resolver.SlurmClusterResolver(
        port_base=port, gpus_per_node=tasks, gpus_per_task=1, auto_set_gpu=False
    )
    cluster = slurm.cluster_spec().as_dict()
    return {"cluster": cluster, "task": {"type": slurm.task_type, "index": slurm.task_id}}
