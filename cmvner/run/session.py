"""What surrounds a run: the checks before it, its locks, its checkpoint and Slurm's signals."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cmvner.run import slurm
from cmvner.run.command_line import in_effect
from cmvner.run.corpora import Corpora
from cmvner.run.keywords import parse_keywords
from cmvner.run.outputs import Outputs
from cmvner.run.preflight import check_checkpoint_folder, check_paths, outputs_claimed
from cmvner.run.records import print_scores
from cmvner.settings import ENGINES, Settings
from cmvner.taggers import bilstm, perceptron
from cmvner.taggers.kinds import KINDS, trained_with
from cmvner.taggers.tagger import Tagger
from cmvner.training.checkpoints import Checkpoint
from cmvner.training.trainer import Trainer
from cmvner.util.console import notice
from cmvner.util.files import close_to_others, writing


def other_tagger(settings: Settings, corpora: Corpora, trainer: Trainer) -> Tagger | None:
    """Load a saved model of any kind, or train one that is not BERT. A dry run gets none."""
    if not settings.use_ner_model:
        train = bilstm.train if settings.tagger == "bilstm" else perceptron.train
        return train(settings, *corpora.training_text(trainer.seed), trainer)
    if settings.dry_run:
        corpora.warn_of_unseen_tags(KINDS[settings.tagger].describe_saved(settings))
        return None
    with trainer.timed("preprocessing"):
        tagger = KINDS[settings.tagger].load(settings, trainer, ENGINES[0])
    corpora.warn_of_unseen_tags(tagger.labels)
    return tagger


def _with_language_of_model(settings: Settings) -> Settings:
    """A model that is trained further goes on splitting raw text as it did."""
    if settings.reading.language or settings.use_ner_model or not settings.bert_model:
        return settings
    language = trained_with(settings.bert_model).get("language")
    return replace(settings, reading=replace(settings.reading, language=language))


class Session(ExitStack):
    """Within `with`, it holds the run's locks and heeds Slurm's signals."""

    in_memory: Mapping[str, Any] = MappingProxyType({})  # corpora, by their names in the settings
    writes_results = prints_scores = True

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.began = time.monotonic()
        settings = in_effect(settings)
        check_paths(settings, self.in_memory, self.writes_results)
        self.settings = settings = _with_language_of_model(settings)
        self.trainer = Trainer(settings)
        self.outputs = Outputs(settings.output_dir, settings.output_file, settings.overwrite)
        self._keeps_anything = self.writes_results or settings.saves_model

    def __enter__(self) -> "Session":
        settings = self.settings
        if self._checkpoints_by_default:
            parent = str(Path(settings.output_dir, slurm.CHECKPOINTS))
            check_checkpoint_folder(replace(settings, checkpoint_dir=parent))
            self.trainer.signals.install()
        self.enter_context(self.trainer)
        return self

    @property
    def input_files(self) -> list[str]:
        """Each only once, since a pipe cannot be read again."""
        names = dict.fromkeys(name for _, name in self.settings.data_files)
        return [name for name in names if name not in self.in_memory]

    def finished_before_requeue(self, corpora: Corpora) -> bool:
        """Whether this Slurm job has done the run already. Its scores are then printed again."""
        key = slurm.run_key(self.settings, corpora.hashes)
        record = slurm.record_before_requeue(self.settings, key, self.outputs)
        if not record or self.settings.dry_run:
            return False
        notice(f"{self.outputs.record}: this job finished the run before it was requeued")
        print_scores(record["scores"])
        return True

    def start(self, corpora: Corpora) -> Trainer:
        """Claim the devices and the names of the outputs. A dry run describes the corpora."""
        settings, trainer = self.settings, self.trainer
        if settings.scores_each_epoch and "dev" in corpora.scored:
            trainer.dev_f1 = corpora.dev_f1
            trainer.dev_digest = corpora.hashes["dev_data"]
        default_checkpoint = self._use_default_checkpoint(corpora)
        if settings.dry_run:
            print(*corpora.describe(), sep="\n")
            return trainer

        if KINDS[settings.tagger].takes("num_gpus"):
            trainer.start_devices()
        if trainer.is_chief:
            self.enter_context(outputs_claimed(settings, self.writes_results))
            self.enter_context(self.outputs)
            if folder := default_checkpoint:
                notice(f"{folder}: holds this run's checkpoint until the run has ended")
                with writing(folder):
                    folder.mkdir(parents=True, exist_ok=True)
                    close_to_others(folder)  # The model that it will become may be private.
                self.push(lambda failure, *_: slurm.clear_checkpoint(folder, bool(failure)))
        return trainer

    @property
    def _checkpoints_by_default(self) -> bool:
        return self._keeps_anything and slurm.checkpoints_by_default(self.settings)

    def _use_default_checkpoint(self, corpora: Corpora) -> Path | None:
        if not (self._keeps_anything and slurm.leaves_checkpoint_open(self.settings)):
            return None
        folder = slurm.default_checkpoint(self.settings, corpora.hashes)
        if not self._checkpoints_by_default:
            if not folder.is_dir():
                return None
            self.trainer.signals.install()  # What a job has left is also resumed outside Slurm.
        self.trainer.keep_checkpoint(Checkpoint(folder, is_optional=True))
        return folder


class PythonSession(Session):
    """Of `ner.train`, whose caller gets the scores, and goes on when the run has ended."""

    prints_scores = False

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        settings, self.in_memory = parse_keywords(keywords)
        self.writes_results = any(keywords.get(flag) for flag in ("output_dir", "output_file"))
        super().__init__(settings)
        self.trainer.signals.ends_process = False

    def finished_before_requeue(self, corpora: Corpora) -> bool:
        return False  # The caller needs the tagger.
