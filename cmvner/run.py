"""The bookkeeping around one run of the pipeline: seed, devices, checkpoints, clock, results."""

import hashlib
import os
import platform
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cmvner import dry_run
from cmvner.console import notice, warn
from cmvner.corpus.tokenizers import Tokenizer
from cmvner.experiments.records import write_record, write_rows
from cmvner.files import sha256_of
from cmvner.neural.checkpoints import Checkpoint, Resumable
from cmvner.neural.config import Task
from cmvner.neural.journal import Journal
from cmvner.neural.schedule import Examples, Schedule
from cmvner.neural.sources import ModelSource
from cmvner.options import Settings, explain_overrides, refuse_bert_flags
from cmvner.preflight import (
    check_paths,
    data_files,
    note_single_document,
    outputs_claimed,
    prediction_files,
    warn_of_unseen_tags,
)
from cmvner.score_tables import format_table, percent
from cmvner.scoring import Scores
from cmvner.signals import StopSignals
from cmvner.tagger import Prediction, Tagger, Text

if TYPE_CHECKING:
    from cmvner.neural.classifier import Classifier
    from cmvner.neural.devices import Devices

# The flags that decide the course of training. A checkpoint fits only where they all agree.
TRAINING_FLAGS = (
    *("max_seq_length", "nocontext", "documentwise", "predict_position", "packed"),
    *("packed_overlap", "train_on_dev", "learning_rate", "num_train_epochs", "batch_size"),
    *("warmup_proportion", "dropout", "exclude_sep_from_loss", "crf", "accumulation_steps"),
    "mixed_precision",
)
# The flags that only training reads. A saved model keeps them, for the runs that load it.
MODEL_FLAGS = (
    *("num_train_epochs", "seed", "train_on_dev", "learning_rate", "batch_size"),
    *("warmup_proportion", "dropout", "exclude_sep_from_loss", "packed", "packed_overlap"),
)


class Run:
    def __init__(self, settings: Settings) -> None:
        explain_overrides(settings)
        check_paths(settings)
        self.settings, self.files = settings, data_files(settings)
        self.signals = StopSignals()
        self.checkpoint = Checkpoint(settings.checkpoint_dir) if settings.checkpoint_dir else None
        self.seed = self._first_seed()
        self.devices: Devices | None = None
        self.timings: dict[str, float] = {}
        self.training: dict[str, int] = {}
        self._hashes: dict[str, str] = {}
        self._trained_with: dict[str, Any] = {}
        self._held = ExitStack()
        self._scores: dict[str, dict[str, Scores]] = {}
        self._corpora: dict[str, tuple[Text, Text]] = {}
        self._classifier: Classifier | None = None
        self._started = time.monotonic()

    def __enter__(self) -> "Run":
        if self.checkpoint:
            self.signals.install()
        return self

    def __exit__(self, *failure: object) -> None:
        self._held.close()
        self.signals.uninstall()
        if self.checkpoint and KeyboardInterrupt in failure:
            notice("stopped by Ctrl-C; run the same command to resume from the last save")

    def _first_seed(self) -> int:
        if self.settings.seed is not None:
            return self.settings.seed
        # Without --seed, repeated runs differ, as the original's do; a resumed one must not.
        header = self.checkpoint.header() if self.checkpoint else None
        return header.identity["--seed"] if header else secrets.randbelow(2**31)

    @property
    def is_chief(self) -> bool:
        """Whether this process writes the results."""
        return self.devices is None or self.devices.is_chief

    def add_corpus(self, part: str, words: Text, tags: Text) -> None:
        self._corpora[part] = words, tags
        self._hashes[f"{part}_data"] = _digest(self.files[part], words, tags)
        if "documentwise" in self.settings.window_kinds:
            note_single_document(self.files[part], words)
        if self.settings.dry_run:
            dry_run.describe_corpus(part, self.files[part], words, tags)

    def training_text(self) -> tuple[Text, Text]:
        words, tags = self._corpora["train"]
        more_words, more_tags = self._corpora["dev"] if self.settings.train_on_dev else ((), ())
        return [*words, *more_words], [*tags, *more_tags]

    def scored_corpora(self) -> dict[str, tuple[Text, Text]]:
        trained_on = ("train", "dev") if self.settings.train_on_dev else ("train",)
        return {part: text for part, text in self._corpora.items() if part not in trained_on}

    def check_labels(self, labels: Sequence[str]) -> None:
        for part, (_, tags) in self.scored_corpora().items():
            warn_of_unseen_tags(self.files[part], tags, labels)

    def adopt(self, perceptron: Tagger) -> Tagger | None:
        """Take a loaded feature tagger as this run's, unless the run is dry."""
        refuse_bert_flags(self.settings)
        self.settings = replace(self.settings, tagger="perceptron")
        self.check_labels(perceptron.labels)
        self.claim_outputs()
        return None if self.settings.dry_run else perceptron

    def claim_outputs(self) -> None:
        if self.is_chief and not self.settings.dry_run:
            self._held.enter_context(outputs_claimed(self.settings))

    def note_tagger(self, tagger: Tagger) -> None:
        """A new tagger learns how it was trained, and a loaded one tells the record."""
        settings = asdict(self.settings) | {"seed": self.seed}
        if self.settings.use_ner_model:
            self._trained_with = {flag: tagger.trained_with.get(flag) for flag in MODEL_FLAGS}
        else:
            flags = MODEL_FLAGS if self.settings.tagger == "bert" else MODEL_FLAGS[:3]
            tagger.trained_with = {flag: settings[flag] for flag in flags}

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.timings[phase] = self.timings.get(phase, 0) + time.monotonic() - started

    @contextmanager
    def predicting(self) -> Iterator[None]:
        """Time prediction, and let it resume where training can."""
        journal = self._attach_journal()
        with self.timed("prediction"), journal or nullcontext():
            yield
        self.timings["prediction"] += journal.seconds_recalled if journal else 0

    def _attach_journal(self) -> Journal | None:
        if not (self.checkpoint and self._classifier and (header := self.checkpoint.header())):
            return None
        if self._classifier.devices.spans_workers:
            return None  # They compute a batch together, and one that recalled it would hang all.
        folder = self.checkpoint.path.parent
        self._classifier.journal = Journal(folder, header, self.settings.checkpoint_minutes)
        return self._classifier.journal

    def start_devices(self) -> None:
        if self.settings.dry_run:
            return
        from cmvner.neural.devices import start_devices

        settings = self.settings
        self.devices = start_devices(
            settings.num_gpus, settings.cpu_replicas, settings.join_seconds
        )
        self.seed = self.devices.chiefs(self.seed)
        self.claim_outputs()

    def build(self, source: ModelSource, task: Task) -> "Classifier":
        """The network on this run's devices. The record will state the model as it really is."""
        from cmvner.neural.classifier import Classifier

        self._note_model(source.tokenizer, task)
        self._classifier = classifier = Classifier(
            source,
            task,
            self.devices,
            seed=self.seed,
            dropout=self.settings.dropout,
            mixed_precision=self.settings.mixed_precision,
            xla=self.settings.xla,
        )
        classifier.show_progress = self.is_chief
        return classifier

    def _note_model(self, tokenizer: Tokenizer, task: Task) -> None:
        self._hashes["vocabulary"] = sha256_of(tokenizer.vocabulary_file)
        self.settings = replace(
            self.settings,
            max_seq_length=task.max_seq_length,
            crf=task.crf,
            do_lower_case=tokenizer.do_lower_case,
        )

    def resumable(self, source: ModelSource, task: Task, examples: Examples) -> Resumable | None:
        """How training is checkpointed, if it is. Refuses a checkpoint of another run."""
        if self.checkpoint is None:
            return None
        identity: dict[str, Any] = {
            **{f"--{flag}": getattr(self.settings, flag) for flag in TRAINING_FLAGS},
            "--seed": self.seed,
            "pretrained weights": source.weights.digest(),
            "model configuration": asdict(source.config),
            "training data or vocabulary": [examples.digest(), *task.labels],
        }
        if self.devices:
            identity["numbers of devices"] = self.devices.replicas
            identity["TensorFlow and Keras (another stack)"] = self.devices.stack
        self.checkpoint.require_identity(identity)
        steps, minutes = self.settings.checkpoint_steps, self.settings.checkpoint_minutes
        return Resumable(self.checkpoint, steps, identity, self.signals, minutes)

    def note_training(self, schedule: Schedule, seconds: float) -> None:
        self.timings["training"] = seconds
        self.training = {"steps": schedule.steps, "windows_seen": sum(map(len, schedule.epochs))}

    def confidence_column(self, predictions: Sequence[Sequence[Prediction]]) -> Text | None:
        if not self.settings.confidences:
            return None
        return [[f"{word.confidence:.4f}" for word in sentence] for sentence in predictions]

    def prediction_file(self, part: str, method: str) -> Path:
        name = self.settings.output_file + ("" if part == "test" else f"-{part}")
        return Path(self.settings.output_dir, "output", f"{name}-{method}.tsv")

    def add_scores(self, part: str, method: str, scores: Scores) -> None:
        self._scores.setdefault(part, {})[method] = scores

    def finish(self) -> None:
        """Write the results and print the scores. The record is last: it marks a finished run."""
        if not self.is_chief:
            return
        # Where the model does not say, the CSV file has the flag's value, as the original's does.
        known = {flag: value for flag, value in self._trained_with.items() if value is not None}
        settings = replace(self.settings, **known)
        results = Path(settings.output_dir, "results")
        model = settings.bert_config_file or settings.bert_model or settings.ner_model_dir
        described = [
            *(settings.output_file, settings.max_seq_length),
            "perceptron" if settings.tagger == "perceptron" else model,
            *(settings.num_train_epochs, settings.learning_rate, settings.batch_size),
            *(settings.predict_position, settings.train_data, settings.test_data),
        ]
        rows = [
            [*described, m, s.precision, s.recall, s.f1] for m, s in self._scores["test"].items()
        ]
        write_rows(results / f"results-{settings.output_file}.csv", rows)
        write_record(results / f"results-{settings.output_file}.json", self._record())

        self._name_stale_files()

        table = [["data", "method", "precision", "recall", "F1"]]
        for part, methods in self._scores.items():
            for method, scores in methods.items():
                table.append(
                    [part, method, *map(percent, (scores.precision, scores.recall, scores.f1))]
                )
        print(format_table(table, text_columns=2))

    def _name_stale_files(self) -> None:
        own = {self.prediction_file(p, method) for p, of in self._scores.items() for method in of}
        if stale := [file for file in prediction_files(self.settings) if file not in own]:
            warn(
                f"{stale[0].parent}: an earlier run left {', '.join(file.name for file in stale)}, "
                "which this one did not write; remove them before you compare the folder"
            )

    def _record(self) -> dict[str, Any]:
        timings = {**self.timings, "this_process": time.monotonic() - self._started}
        return {
            "name": self.settings.output_file,
            "seed": self._trained_with.get("seed", self.seed),
            "settings": asdict(self.settings) | self._trained_with,
            "hashes": self._hashes,
            "training": self.training,
            "scores": {
                part: {method: scores.as_dict() for method, scores in methods.items()}
                for part, methods in self._scores.items()
            },
            "timings": {phase: round(seconds, 2) for phase, seconds in timings.items()},
            "hardware": {
                "machine": platform.machine(),
                "cores": os.cpu_count(),
                "gpu": bool(self.devices and self.devices.on_gpu),
                "replicas": self.devices.replicas if self.devices else 1,
            },
        }


def _digest(path: str, words: Text, tags: Text) -> str:
    """A pipe is empty by now, so it gets the digest of the file that `convert` would make of it."""
    if not Path(path).is_fifo():
        return sha256_of(path)
    digest = hashlib.sha256()
    for sentence in zip(words, tags, strict=True):
        rows = "".join(f"{word}\t{tag}\n" for word, tag in zip(*sentence, strict=True))
        digest.update(f"{rows}\n".encode())
    return digest.hexdigest()
