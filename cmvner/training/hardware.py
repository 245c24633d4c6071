"""What the machine and the job say about their GPUs and CPU, before TensorFlow is imported."""

import os
import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

from cmvner.util.console import notice, warn

CPU_INFO = Path("/proc/cpuinfo")
BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16", "bf16"}  # The last is Arm's.
SLURM_GPU_VARIABLES = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
DATA_DIR_FLAG = "--xla_gpu_cuda_data_dir"
V100_INSTALL = 'pip install -c constraints-v100.txt "tensorflow[and-cuda]"'
UNSEEN_GPU_CURE = (
    "read TensorFlow's own reason on standard error: if cuInit failed, check the node's driver "
    f"with nvidia-smi, and if libraries are missing, run: {V100_INSTALL}"
)


def slurm_gave_gpus() -> bool:
    return any(os.environ.get(name) for name in SLURM_GPU_VARIABLES)


def gpus_expected() -> bool:
    """Whether TensorFlow's finding no GPU would be a fault."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return slurm_gave_gpus() or (not hidden and any(Path("/dev").glob("nvidia[0-9]*")))


def prefer_pip_ptxas() -> None:
    """Left to itself XLA takes the system's ptxas, and CUDA 13's cannot compile for a V100."""
    flags = os.environ.get("XLA_FLAGS", "").strip()
    # XLA_FLAGS may also be the name of a file of flags, to which nothing can be added.
    if DATA_DIR_FLAG in flags or (flags and not flags.startswith("-")):
        return
    nvidia = find_spec("nvidia")
    for folder in (nvidia and nvidia.submodule_search_locations) or ():
        toolkit = Path(folder, "cuda_nvcc")
        if (toolkit / "bin" / "ptxas").is_file():
            os.environ["XLA_FLAGS"] = f"{flags} {DATA_DIR_FLAG}={shlex.quote(str(toolkit))}".strip()
            # TensorFlow 2.15 looks on PATH first, whatever the flag says.
            os.environ["PATH"] = os.pathsep.join([str(toolkit / "bin"), *os.get_exec_path()])
            return


def ptxas_in_use() -> str | None:
    """The first one in the places where XLA looks."""
    chosen = re.findall(rf"""{DATA_DIR_FLAG}=('.*?'|".*?"|\S+)""", os.environ.get("XLA_FLAGS", ""))
    folders = [folder.strip("'\"") + "/bin" for folder in chosen[-1:]]
    folders += [*os.get_exec_path(), "/usr/local/cuda/bin"]
    return shutil.which("ptxas", path=os.pathsep.join(folders))


def has_bfloat16() -> bool:
    """Only Linux says, and the libraries' builds for other systems do not use it."""
    return CPU_INFO.exists() and not BFLOAT16_FLAGS.isdisjoint(CPU_INFO.read_text().split())


def warn_if_emulated(precision: str) -> None:
    if precision == "bfloat16" and not has_bfloat16():
        warn("this processor only emulates bfloat16, so --precision float32 will be faster")
    if precision == "tf32":
        notice("only GPUs have TF32, so this processor computes in float32")
