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
import random
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from cmvner.corpus.reading import read_corpus
from cmvner.doctor import Finding, Workload, workload_of
from cmvner.errors import CommandError, InputError
from cmvner.run.command_line import parse_settings
from cmvner.run.preflight import require_corpus
from cmvner.settings import GOOGLE_FLAGS, Settings
from cmvner.study.paces import PACE_FILE, add_pace, read_paces
from cmvner.taggers.bert.sources import open_pretrained
from cmvner.taggers.kinds import kind_of
from cmvner.training import hardware
from cmvner.util.console import notice
from cmvner.util.files import require_writable_folder
from cmvner.util.flags import Parser


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="ner.py doctor", usage="%(prog)s [flags]", description=__doc__)
    settings = parse_settings(parser.parse_known_args(arguments)[1], for_a_run=False)
    require_writable_folder(settings.output_dir, "--output_dir")
    workload = _workload(settings)

    failures, task = 0, ""
    if os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1":  # The tasks share one log.
        task = f"{platform.node()}, task {os.environ.get('SLURM_PROCID')}: "
    for finding in _examine(settings, workload):
        print(textwrap.indent(str(finding), task), flush=True)
        failures += bool(finding.cure)
    print(task + (f"{failures} of the checks failed" if failures else "all checks passed"))
    return CommandError.status if failures else 0


def _workload(settings: Settings) -> Workload | None:
    """What to time, if the flags name a model. Faults in them come before any check."""
    if not settings.bert_model and not any(getattr(settings, flag) for flag in GOOGLE_FLAGS):
        return None
    if (paces := Path(settings.output_dir, PACE_FILE)).exists():
        read_paces(paces)
    kind_of(settings).require_flags(settings)
    bert = open_pretrained(settings)
    if settings.train_data:
        require_corpus(settings, "train_data", settings.train_data, or_pipe=True)
        corpus = read_corpus(settings.train_data, settings.reading)
        notice(corpus.description)
        words, tags = corpus.words, corpus.tags
    else:
        notice("timing made-up sentences of about 30 pieces; --train_data would time your own")
        chance, known = random.Random(0), sorted(filter(str.isalpha, bert.tokenizer.vocab))
        words = [chance.choices(known, k=chance.randint(5, 55)) for _ in range(1000)]
        tags = [chance.choices(["O", "B-X"], k=len(sentence)) for sentence in words]
    return workload_of(bert, words, tags, settings)


def _examine(settings: Settings, workload: Workload | None) -> Iterator[Finding]:
    from cmvner.doctor import machine, pace, trial
    from cmvner.training.devices import start_devices
    from cmvner.training.stack import cause_of, tf
    from cmvner.training.workers import find_cluster

    find_cluster(settings.trust_network)  # A refusal is a fault of the command, not of the machine.
    yield machine.versions()
    yield machine.locking(Path(settings.output_dir))
    try:
        devices = start_devices(
            settings.num_gpus, settings.cpu_replicas, settings.join_seconds, settings.trust_network
        )
        devices.require(settings.precision)
    except InputError as error:
        yield Finding("devices", *str(error).split("; ", 1))
        yield machine.ptxas()
        yield from machine.cuda_libraries()
        return
    cpu = f"{os.cpu_count()} CPU cores"
    if devices.on_gpu:
        yield Finding("devices", f"{', '.join(machine.gpu_names())} and {cpu} in this task")
    elif hardware.gpus_expected() and settings.num_gpus and settings.cpu_replicas == 1:
        yield Finding(
            "devices", "TensorFlow cannot see this machine's GPU", hardware.UNSEEN_GPU_CURE
        )
    else:
        yield Finding("devices", f"{cpu} and no GPU, so only the CPU is checked")
    yield machine.ptxas()
    yield from trial.trials(devices, settings.crf, settings.precision)
    yield from machine.cuda_libraries()  # Now that the trials have loaded them.

    if workload is None:
        return
    try:
        measured = pace.measure(settings, devices, workload)
    except tf.errors.ResourceExhaustedError:
        yield Finding("pace", "out of memory", "raise --accumulation_steps")
    except (tf.errors.OpError, CommandError) as error:
        yield Finding("pace", cause_of(error), "mend the failures above first")
    else:
        if devices.spans_workers:
            yield Finding("pace", f"{measured}; not kept, since a grid's runs have one task each")
        else:
            add_pace(file := Path(settings.output_dir, PACE_FILE), measured)
            yield Finding("pace", f"{measured}; kept in {file}")
