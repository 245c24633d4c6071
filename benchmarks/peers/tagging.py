"""The protocol of `bilstm.py`'s contenders: that of `timing.py`, with other work and CPU time."""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

FOLDER, PRECISION, VARIANT = Path(sys.argv[1]).parent, sys.argv[2], sys.argv[3]
WORK = json.loads((FOLDER / "work.json").read_bytes())
VECTORS = FOLDER / "vectors.txt"
# Flair writes these two, and both contenders read them.
LMS = {way: FOLDER / f"{way}.pt" for way in ("forward", "backward")} if VARIANT == "lms" else {}


def serve(**tasks: Callable[[], object]) -> None:
    for line in sys.stdin:
        started = time.process_time()
        tasks[line.strip()]()
        seconds = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(json.dumps({"seconds": seconds, "peak_gb": peak}), flush=True)
