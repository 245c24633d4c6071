"""Asking Slurm for the GPUs that a grid's runs take."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from cmvner.errors import InputError
from cmvner.settings import FROM_AMPERE
from cmvner.util.flags import Parser

GRES = "--gres"
# For a job of one task on one node, all of these count the same GPUs.
GPU_OPTIONS = (GRES, "--gpus", "--gpus-per-node", "--gpus-per-task")


def with_gpus(options: Sequence[str], script: Path, wanted: int) -> list[str]:
    """The user's options for sbatch, and whatever else gives each task `wanted` GPUs.

    The site's request keeps its type of GPU, and its other resources. The user's is not changed.
    """
    site, own = _site_requests(script), _requests(options)
    changed = {}
    # Slurm rejects --gpus and its kin beside a --gres of GPUs, or never starts the job.
    if GRES not in own and _count(GRES, site.get(GRES, "")) and (own or not wanted):
        changed[GRES] = _with_count(GRES, site[GRES], 0)

    requests = {GRES: ""} | site | changed | own
    option = max(requests, key=lambda option: _count(option, requests[option]))
    asked = _count(option, requests[option])
    if wanted > max(1, asked):  # A run that wants one GPU and is given none takes the CPU.
        changed[option] = _with_count(option, requests[option], wanted)
        if own:  # Of a repeated option, sbatch takes the last.
            enough = shlex.join([*options, f"{option}={changed[option]}"])
            raise InputError(
                f"the runs take --num_gpus {wanted}, but --sbatch asks Slurm for {asked}; "
                f"give --sbatch={shlex.quote(enough)}"
            )
    return [*(f"{option}={value}" for option, value in changed.items()), *options]


def require_precision(precision: str, options: Sequence[str], script: Path) -> None:
    """Every run would refuse a V100 for these, after its wait in the queue."""
    requests = _site_requests(script) | _requests(options)
    if precision in FROM_AMPERE and "v100" in " ".join(requests.values()).lower():
        raise InputError(
            f"the runs would ask Slurm for a V100, which has no {precision}; "
            "give --precision float16, or name a later GPU, as in --sbatch=--gres=gpu:a100:1"
        )


def _site_requests(script: Path) -> dict[str, str]:
    """sbatch reads the comments before a script's first command; its variables override them."""
    lines = script.read_text("utf-8", errors="replace").splitlines()
    header = takewhile(lambda line: line.strip()[:1] in ("", "#"), lines)
    directives = " ".join(line.split("#")[1] for line in header if line.startswith("#SBATCH"))
    requests = _requests([word.replace('"', "").replace("'", "") for word in directives.split()])
    for option in GPU_OPTIONS:
        if value := os.environ.get(f"SBATCH_{option[2:].upper().replace('-', '_')}"):
            requests[option] = value
    return requests


def _requests(words: Sequence[str]) -> dict[str, str]:
    parser = Parser(prog="sbatch", add_help=False, allow_abbrev=False)
    for option in GPU_OPTIONS:
        parser.add_argument(option, *["-G"] * (option == "--gpus"), dest=option)
    given = vars(parser.parse_known_args(words)[0])
    return {option: value for option, value in given.items() if value}


def _split(option: str, value: str) -> tuple[list[str], list[str]]:
    """The GPUs and the other resources in a value such as gpu:v100:1,nvme:10."""
    items = [item for item in value.split(",") if item not in ("", "none")]
    gpus = [item for item in items if option != GRES or re.match(r"(gres[:/])?gpu(:|$)", item)]
    return gpus, [item for item in items if item not in gpus]


def _count(option: str, value: str) -> int:
    endings = (item.rpartition(":")[2] for item in _split(option, value)[0])
    return sum(int(ending) if ending.isdecimal() else 1 for ending in endings)


def _with_count(option: str, value: str, count: int) -> str:
    gpus, others = _split(option, value)
    *kind, last = (gpus or ["gpu"])[0].split(":")
    kind += [] if last.isdecimal() else [last]
    resized = [":".join([*kind, str(count)])] if count else []
    return ",".join([*resized, *others]) or "none"
