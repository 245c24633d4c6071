"""Choosing the devices of a run, and the tf.distribute strategy that spans them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from cmvner.errors import InputError
from cmvner.settings import FROM_AMPERE, Settings
from cmvner.training import hardware, workers
from cmvner.training.compiling import traced_once
from cmvner.training.stack import STACK, dtype_of, tf
from cmvner.util.console import notice, warn

AMPERE = (8, 0)  # its compute capability
_float32_products: set[str] = set()  # "float32" or "tf32", once a model has chosen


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

    def require(self, precision: str) -> None:
        """Make these devices ready for a precision, or refuse one that these GPUs lack."""
        if not self.on_gpu:
            hardware.warn_if_emulated(precision)
            return
        for gpu in tf.config.get_visible_devices("GPU") if precision in FROM_AMPERE else ():
            details = tf.config.experimental.get_device_details(gpu)
            if tuple(details.get("compute_capability", AMPERE)) < AMPERE:
                name = details.get("device_name", "this GPU")
                raise InputError(f"{name} has no {precision}; give --precision float16")
        if dtype_of(precision) == "float32":
            _multiply_float32_as(precision)

    def on_shares(
        self, function: Callable[..., Any], share_signature: Any, *signatures: Any
    ) -> Callable[..., Any]:
        """Trace `function(share, *more)` once, for shares of any shape.

        The result takes a list with a share for each replica of every worker, and `*more`.
        """

        def run(shares: list[Any], *more: Any) -> Any:
            return self.strategy.run(function, (self._per_replica(shares), *more))

        return traced_once(run, [[share_signature] * self.replicas, *signatures])

    def _per_replica(self, shares: Sequence[Any]) -> Any:
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: shares[context.replica_id_in_sync_group]
        )

    def first(self, per_replica: Any) -> Any:
        """This worker's copy of a result that all replicas agree on."""
        return self.strategy.experimental_local_results(per_replica)[0]

    def value_on_chief(self, number: int) -> int:
        """The number that the chief gives here, whatever the other workers give."""
        if self.replicas == 1:
            return number
        numbers = self._per_replica([tf.constant([number], tf.int64)] * self.replicas)
        return int(self.strategy.gather(numbers, axis=0)[0])


def one_device() -> Devices:
    """A GPU, or else the CPU, for using a model outside a training run."""
    # A program that has narrowed TensorFlow's view itself keeps its choice.
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        _announce_cpu()
    else:
        with suppress(RuntimeError):  # It has used TensorFlow already, so its devices are fixed.
            _claim(_own_gpus(gpus, 1))
    return Devices(tf.distribute.get_strategy(), on_gpu=bool(gpus))


def start_devices(
    num_gpus: int,
    cpu_replicas: int = 1,
    join_seconds: float = Settings.join_seconds,
    trust_network: bool = False,
) -> Devices:
    """Claim `num_gpus` GPUs in this process, and join the other workers if there are any."""
    tf.config.experimental.enable_op_determinism()
    cluster = workers.find_cluster(trust_network)
    found = tf.config.list_physical_devices("GPU")
    gpus = _own_gpus(found, _gpus_to_take(found, num_gpus if cpu_replicas == 1 else 0), cluster)
    with _unless_fixed("--num_gpus"):
        _claim(gpus)

    if cluster:
        if cpu_replicas > 1:
            raise InputError("--cpu_replicas is for one process; drop it, or run one task")
        strategy = workers.join(cluster, bool(gpus), join_seconds)
        devices = Devices(strategy, bool(gpus), workers.is_chief(cluster))
    elif len(gpus) > 1:
        devices = Devices(_mirrored("GPU", len(gpus)), on_gpu=True)
    elif cpu_replicas > 1:
        parts = [tf.config.LogicalDeviceConfiguration()] * cpu_replicas
        with _unless_fixed("--cpu_replicas"):
            cpu = tf.config.list_physical_devices("CPU")[0]
            tf.config.set_logical_device_configuration(cpu, parts)
        devices = Devices(_mirrored("CPU", cpu_replicas))
    else:
        devices = Devices(tf.distribute.get_strategy(), bool(gpus))

    if devices.replicas > 1 and devices.is_chief:
        notice(f"{type(devices.strategy).__name__} over {devices.replicas} replicas")
    return devices


@cache
def _mirrored(kind: str, count: int) -> tf.distribute.Strategy:
    """One for all runs, since a second would number its all-reduces as the first has done."""
    return tf.distribute.MirroredStrategy([f"{kind}:{number}" for number in range(count)])


def _multiply_float32_as(precision: str) -> None:
    """TensorFlow has one switch for the process, and compiled functions keep its old setting."""
    if others := _float32_products - {precision}:
        raise InputError(
            f"this process has a model in {min(others)}, and TensorFlow cannot run one in "
            f"{precision} beside it; give both the same precision, or start a new process"
        )
    _float32_products.add(precision)
    tf.config.experimental.enable_tensor_float_32_execution(precision == "tf32")


@contextmanager
def _unless_fixed(flag: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise InputError(
            f"TensorFlow has started in this process with other devices than {flag} asks for, "
            "and cannot change them; train in a new process"
        ) from error


def _announce_cpu() -> None:
    if hardware.gpus_expected():
        owner = "Slurm allocated" if hardware.slurm_gave_gpus() else "this machine has"
        warn(f"{owner} a GPU that TensorFlow cannot see; `ner.py doctor` gives the cure")
    notice("no GPU found; running on the CPU")


def _gpus_to_take(found: list[Any], wanted: int) -> int:
    if wanted == 1 and not found and not hardware.slurm_gave_gpus():
        _announce_cpu()
        return 0
    if wanted > len(found):
        unseen = hardware.slurm_gave_gpus() and not found
        cure = hardware.UNSEEN_GPU_CURE if unseen else _more_gpus_cure(wanted)
        raise InputError(
            f"--num_gpus {wanted}, but TensorFlow sees {len(found)} GPUs"
            f"{', although Slurm allocated some' * unseen}; {cure}; for the CPU, give --num_gpus 0"
        )
    return wanted


def _own_gpus(found: list[Any], wanted: int, cluster: workers.Cluster | None = None) -> list[Any]:
    """Tasks on one node see the same GPUs unless they are bound, so each takes its own part."""
    if not wanted:
        return []
    place = int(os.environ.get("SLURM_LOCALID", 0))
    if cluster and "CUDA_VISIBLE_DEVICES" not in os.environ:
        place = workers.place_on_host(cluster)
    # Slurm counts all the step's GPUs on the node, also where it shows a task only its own.
    on_node = int(os.environ.get("SLURM_GPUS_ON_NODE") or len(found))
    first = place * wanted % len(found)
    if (place + 1) * wanted > on_node or first + wanted > len(found):
        raise InputError(
            f"task {place + 1} on this node would share a GPU: each takes {wanted} of {on_node}; "
            f"{_more_gpus_cure(wanted)}, or start fewer tasks on a node"
        )
    return found[first : first + wanted]


def _more_gpus_cure(wanted: int) -> str:
    if "SLURM_JOB_ID" not in os.environ:
        return "check CUDA_VISIBLE_DEVICES"
    # Slurm rejects --gpus-per-task beside the --gres of slurm-run.sh, which counts for each node.
    on_node = wanted * max(workers.tasks_per_node())
    return f"ask Slurm for {on_node} on each node, as in --gres=gpu:v100:{on_node}"


def _claim(gpus: list[Any]) -> None:
    if gpus != tf.config.get_visible_devices("GPU"):
        tf.config.set_visible_devices(gpus, "GPU")
    for gpu in gpus:
        # Otherwise TensorFlow takes all the memory at once, and leaves NCCL and others none.
        with suppress(RuntimeError):  # It is in use already, on terms that cannot change.
            tf.config.experimental.set_memory_growth(gpu, True)
