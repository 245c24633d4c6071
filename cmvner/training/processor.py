"""What the CPU computes in hardware."""

from pathlib import Path

from cmvner.util.console import notice, warn

CPU_INFO = Path("/proc/cpuinfo")
BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16", "bf16"}  # The last is Arm's.


def has_bfloat16() -> bool:
    """Only Linux says, and the libraries' builds for other systems do not use it."""
    return CPU_INFO.exists() and not BFLOAT16_FLAGS.isdisjoint(CPU_INFO.read_text().split())


def warn_if_emulated(precision: str) -> None:
    if precision == "bfloat16" and not has_bfloat16():
        warn("this processor only emulates bfloat16, so --precision float32 will be faster")
    if precision == "tf32":
        notice("only GPUs have TF32, so this processor computes in float32")
