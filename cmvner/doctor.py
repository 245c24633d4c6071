"""Whether this machine can do a run, and how fast. Importing this module loads TensorFlow."""

import os
import platform
import random
import re
import resource
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from importlib import metadata
from itertools import cycle, product
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

import common
from cmvner.errors import CommandError, InputError
from cmvner.run.corpora import join_documents
from cmvner.run.preflight import require_corpus
from cmvner.run.records import library_versions
from cmvner.settings import GOOGLE_FLAGS, Settings
from cmvner.study.paces import PACE_FILE, Pace, add_pace, read_paces, work_of
from cmvner.taggers.bert.batches import CPU_BATCH_PIECES, GPU_BATCH_PIECES
from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.config import EncoderConfig, encoder_shapes, head_shapes
from cmvner.taggers.bert.saving import save_model
from cmvner.taggers.bert.sources import ModelSource, open_model, open_pretrained
from cmvner.taggers.bert.training_set import TrainingSet, plan_epochs
from cmvner.taggers.kinds import kind_of
from cmvner.training import hardware
from cmvner.training.devices import Devices, start_devices
from cmvner.training.hardware import V100_INSTALL
from cmvner.training.schedule import Examples, Schedule
from cmvner.training.stack import STACK, cause_of, tf
from cmvner.training.step import TrainingStep
from cmvner.training.workers import find_cluster
from cmvner.util.console import notice
from cmvner.util.locks import Claim, lock_file


class Finding(NamedTuple):
    """One line of the report. It is a failure if it has a cure."""

    subject: str
    detail: str
    cure: str | None = None

    def __str__(self) -> str:
        line = f"{'FAILED' if self.cure else 'ok':<8}{self.subject}: {self.detail}"
        return f"{line}\n{'':<8}cure: {self.cure}" if self.cure else line


def examine(settings: Settings) -> Iterator[Finding]:
    """Faults in the flags are raised before the first finding, as they are not the machine's."""
    pace_file, bert = Path(settings.output_dir, PACE_FILE), None
    if any(getattr(settings, flag) for flag in ("bert_model", *GOOGLE_FLAGS)):
        read_paces(pace_file)
        kind_of(settings).require_flags(settings)
        bert = open_pretrained(settings)
        training = _training_set(bert, settings)
    find_cluster(settings.trust_network)

    versions = ", ".join(f"{name} {version}" for name, version in library_versions().items())
    yield Finding("versions", f"{versions}; the {STACK} stack")
    yield check_locks(Path(settings.output_dir))
    try:
        devices = start_devices(
            settings.num_gpus, settings.cpu_replicas, settings.join_seconds, settings.trust_network
        )
        devices.require(settings.precision)
    except InputError as error:
        yield Finding("devices", *str(error).split("; ", 1))
        yield check_ptxas()
        yield from check_cuda_libraries()
        return
    yield check_devices(devices, settings)
    yield check_ptxas()
    yield from check_training(devices, settings.crf, settings.precision)
    yield from check_cuda_libraries()  # Now that training has loaded them.
    if not bert:
        return

    try:
        pace = measure_pace(bert, training, devices, settings)
    except tf.errors.ResourceExhaustedError:
        yield Finding("pace", "out of memory", "raise --accumulation_steps")
    except (tf.errors.OpError, CommandError) as error:
        yield Finding("pace", cause_of(error), "mend the failures above first")
    else:
        if devices.spans_workers:
            yield Finding("pace", f"{pace}; not kept, since a grid's runs have one task each")
        else:
            add_pace(pace_file, pace)
            yield Finding("pace", f"{pace}; kept in {pace_file}")


# The GPUs, their software and the file system

# CUDA 13 and cuDNN 9.11 dropped the GPUs before this compute capability. A V100's is 7.0.
TURING = (7, 5)
# Mount options of Lustre and NFS with which a lock holds on one node only.
LOCAL_LOCKS = {"localflock", "nolock", "local_lock=all", "local_lock=flock"}


def check_devices(devices: Devices, settings: Settings) -> Finding:
    cpu = f"{os.cpu_count()} CPU cores"
    if devices.on_gpu:
        return Finding("devices", f"{', '.join(_gpu_names())} and {cpu} in this task")
    if hardware.gpus_expected() and settings.num_gpus and settings.cpu_replicas == 1:
        unseen = "TensorFlow cannot see this machine's GPU"
        return Finding("devices", unseen, hardware.UNSEEN_GPU_CURE)
    return Finding("devices", f"{cpu} and no GPU, so only the CPU is checked")


def check_ptxas() -> Finding:
    cure = f"unset {hardware.DATA_DIR_FLAG} in XLA_FLAGS if it is there, and run: {V100_INSTALL}"
    path = hardware.ptxas_in_use()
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


def check_cuda_libraries() -> Iterator[Finding]:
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


def check_locks(folder: Path) -> Finding:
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


def _gpu_names() -> list[str]:
    return [gpu.get("device_name", "GPU") for gpu in _gpus()]


def _has_old_gpu() -> bool:
    return any(gpu.get("compute_capability", TURING) < TURING for gpu in _gpus())


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _of_process(name: str) -> str:
    file = Path("/proc/self", name)  # Only Linux has these.
    return file.read_text(errors="replace") if file.exists() else ""


# Training one small network in every way that a run can

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *"abcdefghijkl"]
LABELS = ("O", "I-X", "B-X")
WINDOWS, LENGTH, STEPS, RATE = 8, 32, 12, 1e-3
# How far a probability may be from the reference's. Training moves it by a hundred times as much,
# and newer GPUs multiply float32 with the ten-bit fractions of float16. Those of bfloat16 have
# three bits fewer.
TOLERANCE = 5e-3


class Outcome(NamedTuple):
    losses: list[float]
    probabilities: np.ndarray  # [pieces, labels]


def check_training(devices: Devices, crf: bool, asked: str) -> Iterator[Finding]:
    """The first way, float32 on the CPU without XLA, is the reference for the others."""
    places = {"CPU": Devices(tf.distribute.get_strategy())}
    if devices.on_gpu or devices.replicas > 1:
        places[f"{devices.replicas} × {'GPU' if devices.on_gpu else 'CPU'}"] = devices
    task, reference = common.Task(LABELS, LENGTH, crf=crf), None
    with tempfile.TemporaryDirectory() as folder:
        model = random_model(Path(folder), EncoderConfig(len(PIECES), 64, 2, 2, 128, LENGTH), task)
        wide = "tf32" if asked == "tf32" else "float32"  # A process can have only one of these.
        precisions = dict.fromkeys([wide, "float16", asked])  # Every GPU has float16.
        for place, precision, xla in product(places, precisions, (False, True)):
            way = f"{place}, {precision}, {'XLA' if xla else 'no XLA'}"
            cure = _cure(places[place], precision, xla)
            try:
                with tf.device("CPU:0") if place == "CPU" else nullcontext():
                    outcome = _train_and_predict(model, task, places[place], precision, xla)
            except (tf.errors.OpError, CommandError) as error:
                yield Finding(way, cause_of(error.__cause__ or error), cure)
                continue
            reference = reference or outcome
            gap = np.abs(outcome.probabilities - reference.probabilities).max()
            first, *_, last = outcome.losses
            agreement = (
                "the reference" if outcome is reference else f"probabilities off by {gap:.0e}"
            )
            holds = last < first and gap <= TOLERANCE * (8 if precision == "bfloat16" else 1)
            yield Finding(
                way, f"loss {first:.3f} to {last:.3f}, {agreement}", None if holds else cure
            )


def _cure(devices: Devices, precision: str, xla: bool) -> str:
    avoidable = ["add --no-xla"] * xla + ["give --precision float32"] * (precision != "float32")
    cures = [f"where the line without it is ok, {' or '.join(avoidable)}"] if avoidable else []
    if devices.on_gpu and xla:
        cures.append("if ptxas is ok, try XLA_FLAGS=--xla_gpu_autotune_level=0")
    if devices.on_gpu and devices.replicas > 1:
        cures.append("if one GPU works, set NCCL_DEBUG=INFO to see why several do not")
    reinstall = V100_INSTALL if devices.on_gpu else "pip install ."
    return "; ".join([*cures, f"unload other modules, and in a new environment run: {reinstall}"])


def random_model(folder: Path, config: EncoderConfig, task: common.Task) -> ModelSource:
    """It passes through a saved folder, since saving is the last thing that a run could die of."""
    (folder / "vocab.txt").write_text("\n".join(PIECES))
    tokenizer = common.load_tokenizer(folder / "vocab.txt")
    shapes = encoder_shapes(config) | head_shapes(config, len(LABELS), task.crf)
    chance = np.random.default_rng(0)
    arrays = (
        (name, chance.normal(name.endswith("Norm.weight"), 0.05, shape).astype(np.float32))
        for name, shape in shapes.items()
    )
    save_model(folder / "model", config, task, tokenizer, arrays)
    return open_model(folder / "model")


def _train_and_predict(
    model: ModelSource, task: common.Task, devices: Devices, precision: str, xla: bool
) -> Outcome:
    token_ids = np.random.default_rng(0).integers(4, len(PIECES), (WINDOWS, LENGTH), np.int32)
    token_ids[::2, LENGTH // 2 :] = PIECES.index("[PAD]")
    batch = Examples(token_ids, token_ids % len(LABELS), (token_ids > 0).astype(np.float32))
    # Without dropout, whose pattern follows the layout of a batch and so differs between devices.
    settings = Settings(dropout=0, precision=precision, xla=xla)
    classifier = TokenClassifier(model, task, devices, settings, token_ids)
    step = TrainingStep(classifier, seed=0)
    losses = [step.take(n, RATE, step.prepare(n, batch))[0] for n in range(1, STEPS + 1)]
    predicted = {index: probabilities for index, _, probabilities in classifier.predict(token_ids)}
    return Outcome(losses, np.concatenate([predicted[index] for index in range(WINDOWS)]))


# Timing a real model

FEWEST_STEPS, MOST_STEPS, SECONDS = 4, 200, 20


def _training_set(bert: ModelSource, settings: Settings) -> TrainingSet:
    if settings.train_data:
        for path in settings.train_files:
            require_corpus(settings, "train_data", path, or_pipe=True)
        texts = [common.read_conll(path, settings.reading) for path in settings.train_files]
        words, tags = join_documents(texts)
    else:
        notice("timing made-up sentences of about 30 pieces; --train_data would time your own")
        chance, known = random.Random(0), sorted(filter(str.isalpha, bert.tokenizer.vocab))
        words = [chance.choices(known, k=chance.randint(5, 55)) for _ in range(1000)]
        tags = [chance.choices(["O", "B-X"], k=len(sentence)) for sentence in words]

    length = settings.max_seq_length
    windows = settings.predict_position, settings.documentwise, settings.nocontext
    data = common.process_sentences(words, tags, bert.tokenizer, length, *windows)
    data, epochs = plan_epochs(data, settings, seed=0)
    tag_map = {label: index for index, label in enumerate(common.get_labels(data.labels))}
    token_ids, _ = common.encode(data, bert.tokenizer, length)
    examples = Examples(token_ids, *common.label_encode(data, tag_map, length))
    schedule = Schedule(epochs, settings.batch_size, settings.learning_rate, warmup_proportion=0)
    task = common.Task(tuple(tag_map), length, crf=settings.crf)
    return TrainingSet(data, task, examples, schedule)


def measure_pace(
    bert: ModelSource, training: TrainingSet, devices: Devices, settings: Settings
) -> Pace:
    _, task, examples, schedule = training
    started = time.monotonic()
    classifier = TokenClassifier(bert, task, devices, settings, examples.token_ids)
    step = TrainingStep(classifier, 0, settings.accumulation_steps)
    steps = _step_times(step, examples, schedule)
    a_step = median(steps[1:])  # The few steps that compile a new shape do not move a median.

    pieces = (GPU_BATCH_PIECES if devices.on_gpu else CPU_BATCH_PIECES) * devices.replicas
    count = np.ceil(pieces / (examples.token_ids != classifier.pad_id).sum(axis=1).mean())
    # Identical windows would be predicted only once.
    windows = np.random.default_rng(0).permutation(np.unique(examples.token_ids, axis=0))
    windows = windows[: int(count)]
    _, predicting = (_seconds_to_predict(classifier, windows) for _ in range(2))

    steady = a_step * len(steps) + 2 * predicting
    return Pace(
        work_of(settings, devices.on_gpu),
        settings.batch_size,
        _gpu_names()[0] if devices.on_gpu else f"CPU ({platform.machine()})",
        a_step,
        predicting / len(windows),
        max(0, time.monotonic() - started - steady),
        _peak_memory(devices),
    )


def _step_times(step: TrainingStep, examples: Examples, schedule: Schedule) -> list[float]:
    times: list[float] = []

    def has_enough() -> bool:
        return len(times) + 1 >= FEWEST_STEPS and sum(times[1:]) >= SECONDS

    for number, windows in zip(range(1, MOST_STEPS + 1), cycle(schedule.batches(0))):
        full = np.resize(windows, schedule.batch_size)
        passes = step.prepare(number, Examples(*(array[full] for array in examples)))
        started = time.monotonic()
        # The step tells every worker when any of them has had enough.
        _, stop = step.take(
            number, schedule.learning_rate * number / MOST_STEPS, passes, has_enough
        )
        times.append(time.monotonic() - started)
        if stop:
            break
    return times


def _seconds_to_predict(classifier: TokenClassifier, windows: np.ndarray) -> float:
    started = time.monotonic()
    list(classifier.predict(windows))
    return time.monotonic() - started


def _peak_memory(devices: Devices) -> int:
    if devices.on_gpu:
        return tf.config.experimental.get_memory_info("GPU:0")["peak"]
    unit = 1 if platform.system() == "Darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
