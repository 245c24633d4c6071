"""The software, the GPUs and the file system that a run would meet."""

import re
import secrets
import subprocess
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from cmvner.doctor import Finding
from cmvner.run.records import library_versions
from cmvner.training.hardware import DATA_DIR_FLAG, V100_INSTALL, ptxas_in_use
from cmvner.training.stack import STACK, tf
from cmvner.util.locks import Claim, lock_file

# CUDA 13 and cuDNN 9.11 dropped the GPUs before this compute capability. A V100's is 7.0.
TURING = (7, 5)
# Mount options of Lustre and NFS with which a lock holds on one node only.
LOCAL_LOCKS = {"localflock", "nolock", "local_lock=all", "local_lock=flock"}


def versions() -> Finding:
    listed = ", ".join(f"{name} {version}" for name, version in library_versions().items())
    return Finding("versions", f"{listed}; the {STACK} stack")


def gpu_names() -> list[str]:
    return [gpu.get("device_name", "GPU") for gpu in _gpus()]


def ptxas() -> Finding:
    cure = f"unset {DATA_DIR_FLAG} in XLA_FLAGS if it is there, and run: {V100_INSTALL}"
    path = ptxas_in_use()
    if path is None:
        return Finding("ptxas", "none found", cure if _gpus() else None)
    try:
        said = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    except OSError as error:
        return Finding("ptxas", f"{path}: {error.strerror}", cure if _gpus() else None)
    release = "".join(re.findall(r"release ([\d.]+)", said)[:1])
    if _has_old_gpu() and _numbers(release) >= (13,):
        return Finding("ptxas", f"{path} is of CUDA {release}, too new for this GPU", cure)
    return Finding("ptxas", f"{path}, of CUDA {release or 'unknown'}")


def cuda_libraries() -> Iterator[Finding]:
    """What pip has installed, and what this process has loaded, which modules can override."""
    installed = {
        package.name: package.version
        for package in metadata.distributions()
        if re.match("nvidia-(cuda-runtime|cuda-nvcc|cublas|cudnn|nccl)", package.name or "")
    }
    listed = ", ".join(f"{name} {version}" for name, version in sorted(installed.items()))
    cudnn = [_numbers(version) for name, version in installed.items() if "cudnn" in name]
    too_new = _has_old_gpu() and any(version >= (9, 11) for version in cudnn)
    cure = f"this cuDNN is too new for the GPU; run: {V100_INSTALL}" if too_new else None
    yield Finding("CUDA from pip", listed or "none", cure)
    loaded = re.findall(r"/.*/lib(?:cuda|cudart|cublas|cudnn|nccl)\.so.*", _of_process("maps"))
    yield Finding("CUDA libraries loaded", ", ".join(sorted(set(loaded))) or "none")


def locking(folder: Path) -> Finding:
    cure = "choose another --output_dir, or see that no two runs at once share a name or checkpoint"
    probe = folder / f".doctor-{secrets.token_hex(4)}.lock"
    with lock_file(probe) as first, lock_file(probe) as second:
        works = first is not Claim.UNKNOWN and second is Claim.TAKEN
    if not works:
        return Finding("locks", f"{folder} cannot be locked, so a second run is not refused", cure)
    mounts = [line.split() for line in _of_process("mounts").splitlines()]
    options = {point: set(listed.split(",")) for _, point, _, listed, *_ in mounts}
    above = [point for point in options if folder.resolve().is_relative_to(point)]
    if above and (local := LOCAL_LOCKS & options[max(above, key=len)]):
        return Finding("locks", f"{folder} is mounted {min(local)}: other nodes see no lock", cure)
    return Finding("locks", f"{folder} can be locked")


def _gpus() -> list[dict]:
    details = tf.config.experimental.get_device_details
    return [details(gpu) for gpu in tf.config.get_visible_devices("GPU")]


def _has_old_gpu() -> bool:
    return any(gpu.get("compute_capability", TURING) < TURING for gpu in _gpus())


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _of_process(name: str) -> str:
    file = Path("/proc/self", name)  # Only Linux has these.
    return file.read_text(errors="replace") if file.exists() else ""
