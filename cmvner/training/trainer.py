"""What surrounds a network in one process: its seed, devices, checkpoint and clock."""

import os
import platform
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cmvner.settings import Effect, Settings, flags_with
from cmvner.training.checkpoints import Checkpoint, Checkpointing
from cmvner.training.history import EpochMonitor, History
from cmvner.training.logit_cache import LogitCache
from cmvner.training.schedule import Schedule
from cmvner.util.console import duration, notice
from cmvner.util.signals import StopSignals

if TYPE_CHECKING:
    from cmvner.training.devices import Devices
    from cmvner.training.model import Model
    from cmvner.training.optimizers import SGD, AdamW

# Gives what decides the course of training beside the flags. Only a checkpoint needs its digests.
Identity = Callable[[], dict[str, Any]]


class Trainer:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.signals = settings, StopSignals()
        self._checkpoint: Checkpoint | None = None
        self._devices: Devices | None = None
        self._model: Model | None = None
        self.timings: dict[str, float] = {}
        self.counts: dict[str, int] = {}  # of steps and windows, for the record
        self.history = History()
        self.dev_f1: Callable[[Any], dict[str, float]] | None = None  # of a tagger, by method
        self.dev_digest: str | None = None  # of the corpus that `dev_f1` scores
        self.seed: int = secrets.randbelow(2**31) if settings.seed is None else settings.seed
        if settings.checkpoint_dir:
            self.keep_checkpoint(Checkpoint(settings.checkpoint_dir))

    def keep_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        # Without --seed, repeated runs differ, as the original's do; a resumed one must not.
        if (header := checkpoint.header()) and self._settings.seed is None:
            self.seed = header.identity["--seed"]

    def __enter__(self) -> None:
        if self._checkpoint:
            self.signals.install()

    def __exit__(self, *failure: object) -> None:
        self.signals.uninstall()
        if self._model:  # It may outlive the run, as the tagger that `ner.train` returns.
            self._model.show_progress, self._model.logit_cache = False, None
        if self._checkpoint and KeyboardInterrupt in failure:
            notice("stopped by Ctrl-C; run the same command to resume from the last save")

    @property
    def devices(self) -> "Devices":
        assert self._devices, "start_devices comes first"
        return self._devices

    @property
    def is_chief(self) -> bool:
        """Whether this process writes the results."""
        return self._devices is None or self._devices.is_chief

    @property
    def hardware(self) -> dict[str, Any]:
        devices = self._devices
        return {
            "machine": platform.machine(),
            "cores": os.cpu_count(),
            "gpu": bool(devices and devices.on_gpu),
            "replicas": devices.replicas if devices else 1,
        }

    def start_devices(self) -> None:
        """Claim the devices that the flags ask for."""
        from cmvner.training.devices import start_devices

        flags = self._settings
        self._devices = start_devices(
            flags.num_gpus, flags.cpu_replicas, flags.join_seconds, flags.trust_network
        )
        self._devices.require(flags.precision)
        self.seed = self._devices.value_on_chief(self.seed)

    def claim_device(self) -> "Devices":
        """A run's devices, or else a single one, for using a model outside a run."""
        from cmvner.training.devices import one_device

        if not self._devices:
            self._devices = one_device()
            self._devices.require(self._settings.precision)
        return self._devices

    def fit(
        self,
        model: "Model",
        optimizer: "AdamW | SGD",
        examples: Any,
        schedule: Schedule,
        tagger: object = None,
        monitor: EpochMonitor | None = None,
    ) -> None:
        """Train the model. `tagger` is what `dev_f1` scores after each epoch, if that is set."""
        from cmvner.training.loop import EpochLoop
        from cmvner.training.step import TrainingStep
        from cmvner.training.summaries import Summaries

        saving = self.checkpointing(partial(model.identity, examples))
        self.history = History(partial(self.dev_f1, tagger) if self.dev_f1 else None)
        step = TrainingStep(model, self.seed, self._settings.accumulation_steps, optimizer)
        with ExitStack() as held:
            # A finished checkpoint is only read, so any number of runs may share it.
            if saving and self.is_chief and saving.checkpoint.step() < schedule.steps:
                held.enter_context(saving.checkpoint.claimed())
            summaries = None
            if (logs := self._settings.tensorboard) and self.is_chief:
                folder = Path(logs, self._settings.output_file)
                summaries = held.enter_context(closing(Summaries(folder)))
            loop = EpochLoop(step, saving, examples, schedule, self.history, monitor, summaries)
            loop.run(self._settings.log_steps)

        epochs = schedule.epochs[: schedule.epoch_ends.index(loop.number) + 1]
        self.timings["training"] = loop.seconds
        self.counts = {"steps": loop.number, "windows_seen": sum(map(len, epochs))}
        if self.is_chief and loop.number < schedule.steps:
            notice(f"stopped after epoch {len(epochs)}, since the last ones gained nothing")
        if monitor:
            monitor.restore_best(self.is_chief)
            self.counts["kept_epoch"] = monitor.best_epoch or len(epochs)
        self.predict_with(model)

    def predict_with(self, model: Any) -> None:
        """Name the model whose progress `predicting` shows, and whose logits it saves."""
        self._model = model

    def describe(self, schedule: Schedule, identity: Identity, unit: str = "windows") -> None:
        """Print what `fit` would do."""
        steps, warmup = schedule.steps, schedule.warmup_steps
        print(f"steps: {steps:,} of {schedule.batch_size} {unit}, of which {warmup:,} warm up")
        if not (saving := self.checkpointing(identity)):
            return
        checkpoint, state = saving.checkpoint, "none yet"
        if checkpoint.in_use():
            print(f"a run is training in {checkpoint.path.parent} now")
        if header := checkpoint.header():
            left = header.seconds / header.step * (steps - header.step)
            about = "at most about" if self._settings.patience else "about"
            rest = (
                f"{about} {duration(left)} of training left" if left else "only prediction is left"
            )
            state = f"step {header.step:,} of {steps:,} after {duration(header.seconds)}; {rest}"
        print(f"checkpoint: {checkpoint.path}: {state}")

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.timings[phase] = time.monotonic() - started

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Time prediction, show its progress, and let it resume where training can."""
        model, checkpoint, cache = self._model, self._checkpoint, None
        if model:
            model.show_progress = self.is_chief
            header = checkpoint and checkpoint.header()
            # Workers compute a batch together, and one that recalled it would hang all.
            if checkpoint and header and not model.devices.spans_workers:
                minutes = self._settings.checkpoint_minutes
                cache = LogitCache(
                    checkpoint.path.parent, header, minutes, checkpoint.warn_if_optional
                )
                model.logit_cache = cache
        with self.timed("prediction"), cache or nullcontext():
            yield
        self.timings["prediction"] += cache.seconds_recalled if cache else 0

    def checkpointing(self, model_identity: Identity) -> Checkpointing | None:
        """How training is checkpointed, if it is. Refuses a checkpoint of another run."""
        if self._checkpoint is None:
            return None
        identity = {
            f"--{flag}": getattr(self._settings, flag) for flag in flags_with(Effect.COURSE)
        }
        identity |= {"--seed": self.seed, **model_identity()}
        if self._settings.keep_best and self.dev_f1:  # These decide which epoch is kept.
            identity |= {"development data": self.dev_digest, "--votes": self._settings.votes}
        if self._devices:
            identity["numbers of devices"] = self.devices.replicas
            identity["TensorFlow and Keras (another stack)"] = self.devices.stack
        self._checkpoint.require_identity(identity)
        steps, minutes = self._settings.checkpoint_steps, self._settings.checkpoint_minutes
        return Checkpointing(self._checkpoint, steps, identity, self.signals, minutes)
