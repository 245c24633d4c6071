"""Takes ner.py's place in the tests of the grid, where hundreds of real runs would take an hour.

It writes a record whose scores follow from the flags. STAND_IN in the environment gives, as
JSON, what else to do in runs whose names hold a given text: fail, die, or wait for a signal.
"""

import json
import os
import signal
import sys
from itertools import pairwise
from pathlib import Path

flags = dict(pairwise([*sys.argv[1:], None]))
name, output = flags["--output_file"], Path(flags["--output_dir"])
with (output.parent / "calls").open("a") as calls:
    print(json.dumps(flags), file=calls)

checkpoint = Path(flags["--checkpoint_dir"]) / "checkpoint.npz"
checkpoint.parent.mkdir(parents=True, exist_ok=True)
checkpoint.touch()

for text, action in json.loads(os.environ.get("STAND_IN", "{}")).items():
    if text in name and action == "fail":
        sys.exit("error: the loss is not finite")
    if text in name and action == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if text in name and action.startswith("SIG"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.Signals[action]])
        os.kill(os.getppid(), signal.Signals[action])
        signal.sigwait([signal.Signals[action]])
        sys.exit(75)

# CMV has its best single run at 1 epoch and its best mean at 2. First is best at 1.
epochs, seed = int(flags["--num_train_epochs"]), int(flags["--seed"])
cmv = {(1, 1): 0.9, (1, 2): 0.5, (2, 1): 0.75, (2, 2): 0.85}.get((epochs, seed), 0.1)
scores = {"CMV": cmv, "F": 1 / epochs, "D-CMV": cmv, "D-F": 1 / epochs, "NC": 0.5}
record = {
    "format_version": 1,
    "settings": {},
    "scores": {"test": {method: {"f1": f1} for method, f1 in scores.items()}},
}
(output / "results").mkdir(exist_ok=True)
(output / "results" / f"results-{name}.json").write_text(json.dumps(record))
