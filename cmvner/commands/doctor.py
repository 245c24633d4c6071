"""Check that this machine can train and predict. Submit it first on a new cluster.

It lists the versions, devices and CUDA libraries, trains a small network on the devices and on the
CPU, in each precision, with and without XLA, and checks that they agree and that the output folder
can be locked. The status is 0 only if all of that holds.

It takes the main command's flags, such as --num_gpus and --output_dir. With --bert_model or
--recipe it also times that model at your --max_seq_length, --batch_size and --precision, on
--train_data if you give it, and adds the result to doctor.json, from which `grid` states its hours.

examples:
  scripts/slurm-run.sh --time=0:15:00 ner.py doctor
  scripts/slurm-run.sh --time=0:15:00 ner.py doctor --recipe s-mbert-cmv
"""

import os
import platform
import textwrap
from collections.abc import Sequence

from cmvner.errors import CommandError
from cmvner.run.command_line import parse_settings
from cmvner.util.files import require_writable_folder
from cmvner.util.flags import Parser


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="ner.py doctor", usage="%(prog)s [flags]", description=__doc__)
    settings = parse_settings(parser.parse_known_args(arguments)[1], for_a_run=False)
    require_writable_folder(settings.output_dir, "--output_dir")

    from cmvner.doctor import examine  # It imports TensorFlow.

    failures, task = 0, ""
    if os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1":  # The tasks share one log.
        task = f"{platform.node()}, task {os.environ.get('SLURM_PROCID')}: "
    for finding in examine(settings):
        print(textwrap.indent(str(finding), task), flush=True)
        failures += bool(finding.cure)
    print(task + (f"{failures} of the checks failed" if failures else "all checks passed"))
    return CommandError.status if failures else 0
