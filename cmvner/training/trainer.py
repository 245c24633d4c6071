"""What surrounds a network in one process: its seed, devices, checkpoint and clock."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from cmvner.settings import Effect, Settings, flags_with
from cmvner.training.checkpoints import Checkpoint, Resumable
from cmvner.training.history import History
from cmvner.training.logit_cache import Journal
from cmvner.training.schedule import Schedule
from cmvner.training.supervisor import Supervisor
from cmvner.util.console import duration, notice
from cmvner.util.signals import StopSignals

if TYPE_CHECKING:
    from cmvner.training.devices import Devices
    from cmvner.training.model import Model
    from cmvner.training.sgd import SGD
    from cmvner.training.stack import AdamW

# Gives what decides the course of training beside the flags. Only a checkpoint needs its digests.
Identity = Callable[[], dict[str, Any]]


class Session:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.signals = settings, StopSignals()
        self._checkpoint: Checkpoint | None = None
        self._model: Model | None = None
        self.devices: Devices | None = None
        self.timings: dict[str, float] = {}
        self.training: dict[str, int] = {}
        self.history = History()
        self.dev_f1: Callable[[Any], dict[str, float]] | None = None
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
            self._model.show_progress, self._model.journal = False, None
        if self._checkpoint and KeyboardInterrupt in failure:
            notice("stopped by Ctrl-C; run the same command to resume from the last save")

    @property
    def is_chief(self) -> bool:
        """Whether this process writes the results."""
        return self.devices is None or self.devices.is_chief

    @property
    def strategy(self) -> Any:
        assert self.devices, "start_devices comes first"
        return self.devices.strategy

    def start_devices(self) -> None:
        from cmvner.training.devices import start_devices

        flags = self._settings
        self.devices = start_devices(
            flags.num_gpus, flags.cpu_replicas, flags.join_seconds, flags.trust_network
        )
        self.devices.require(flags.precision)
        self.seed = self.devices.value_on_chief(self.seed)

    def fit(
        self,
        model: "Model",
        optimizer: "AdamW | SGD",
        examples: Any,
        schedule: Schedule,
        identity: Identity,
        tagger: object = None,
        supervisor: Supervisor | None = None,
    ) -> None:
        """Train the model. `tagger` is what `dev_f1` scores after each epoch, if that is set."""
        from cmvner.training.loop import train

        settings, resumable = self._settings, self._resumable(identity)
        self.history = History(partial(self.dev_f1, tagger) if self.dev_f1 else None)
        self.timings["training"] = train(
            model,
            examples,
            schedule,
            self.seed,
            settings.accumulation_steps,
            resumable,
            settings.log_steps,
            optimizer,
            self.history,
            supervisor,
        )
        self.training = {"steps": schedule.steps, "windows_seen": sum(map(len, schedule.epochs))}
        if supervisor:
            supervisor.restore_best(self.is_chief)
            steps = len(self.history.losses)  # It may have ended training early.
            epochs = schedule.epochs[: schedule.epoch_ends.index(steps) + 1]
            self.training = {"steps": steps, "windows_seen": sum(map(len, epochs))}
            self.training["kept_epoch"] = supervisor.best_epoch or len(epochs)
        self.adopt(model)

    def adopt(self, model: Any) -> None:
        """This is the model that will predict."""
        self._model, model.show_progress = model, self.is_chief

    def require_checkpoint_of(self, identity: Identity) -> None:
        """Refuse another run's checkpoint now, as `fit` would."""
        self._resumable(identity)

    def describe(
        self, schedule: Schedule, identity: Identity, unit: str = "windows"
    ) -> Iterator[str]:
        """What `fit` would do."""
        steps, warmup = schedule.steps, schedule.warmup_steps
        yield f"steps: {steps:,} of {schedule.batch_size} {unit}, of which {warmup:,} warm up"
        if not (resumable := self._resumable(identity)):
            return
        checkpoint, state = resumable.checkpoint, "none yet"
        if checkpoint.in_use():
            yield f"a run is training in {checkpoint.path.parent} now"
        if header := checkpoint.header():
            left = header.seconds / header.step * (steps - header.step)
            rest = f"about {duration(left)} of training left" if left else "only prediction is left"
            state = f"step {header.step:,} of {steps:,} after {duration(header.seconds)}; {rest}"
        yield f"checkpoint: {checkpoint.path}: {state}"

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.timings[phase] = time.monotonic() - started

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Time prediction, and let it resume where training can."""
        model, checkpoint, journal = self._model, self._checkpoint, None
        # Workers compute a batch together, and one that recalled it would hang all.
        if (
            model
            and checkpoint
            and not model.devices.spans_workers
            and (header := checkpoint.header())
        ):
            minutes = self._settings.checkpoint_minutes
            model.journal = journal = Journal(
                checkpoint.path.parent, header, minutes, checkpoint.tolerance
            )
        with self.timed("prediction"), journal or nullcontext():
            yield
        self.timings["prediction"] += journal.seconds_recalled if journal else 0

    def _resumable(self, of_model: Identity) -> Resumable | None:
        """How training is checkpointed, if it is. Refuses a checkpoint of another run."""
        if self._checkpoint is None:
            return None
        identity = {
            f"--{flag}": getattr(self._settings, flag) for flag in flags_with(Effect.COURSE)
        }
        identity |= {"--seed": self.seed, **of_model()}
        if self.devices:
            identity["numbers of devices"] = self.devices.replicas
            identity["TensorFlow and Keras (another stack)"] = self.devices.stack
        self._checkpoint.require_identity(identity)
        steps, minutes = self._settings.checkpoint_steps, self._settings.checkpoint_minutes
        return Resumable(self._checkpoint, steps, identity, self.signals, minutes)
