"""One run of the main command: its settings, the checks before it, and its results."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cmvner.run import slurm_job
from cmvner.run.command_line import in_effect
from cmvner.run.corpora import Corpora
from cmvner.run.evaluation import evaluate
from cmvner.run.keywords import parse_keywords
from cmvner.run.outputs import Outputs
from cmvner.run.preflight import check_checkpoint_folder, check_paths, outputs_claimed
from cmvner.run.records import print_scores
from cmvner.scoring import score
from cmvner.settings import Settings
from cmvner.taggers.kind import Plan
from cmvner.taggers.kinds import KINDS
from cmvner.taggers.tagger import Tagger
from cmvner.training.checkpoints import Checkpoint
from cmvner.training.trainer import Session
from cmvner.util.console import notice
from cmvner.util.files import writing
from cmvner.util.permissions import close_to_others


class Run(ExitStack):
    """Within `with`, it holds the run's locks and heeds Slurm's signals."""

    in_memory: Mapping[str, Any] = MappingProxyType({})  # corpora, by their names in the settings
    writes_results = prints_scores = True

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings, self.began = in_effect(settings), time.monotonic()
        settings = self.settings
        check_paths(settings, self.in_memory, self.writes_results)
        self.kind, self.session = KINDS[settings.tagger], Session(settings)
        self.outputs = Outputs(settings.output_dir, settings.output_file, settings.overwrite)
        self._default_checkpoint: Path | None = None
        keeps_anything = self.writes_results or settings.saves_model
        self._may_checkpoint = keeps_anything and slurm_job.leaves_checkpoint_open(settings)
        self._checkpoints_by_default = keeps_anything and slurm_job.checkpoints_by_default(settings)
        if self._checkpoints_by_default:
            parent = str(Path(settings.output_dir, slurm_job.CHECKPOINTS))
            check_checkpoint_folder(replace(settings, checkpoint_dir=parent))

    def __enter__(self) -> "Run":
        self.enter_context(self.session)
        if self._checkpoints_by_default:
            self.session.signals.install()
        return self

    def is_finished(self, corpora: Corpora) -> bool:
        """Whether this job did the run before it was requeued. Its scores are printed again."""
        key = slurm_job.run_key(self.settings, corpora.hashes)
        if not (record := slurm_job.record_before_requeue(self.settings, key, self.outputs)):
            return False
        notice(f"{self.outputs.record}: this job finished the run before it was requeued")
        print_scores(record["scores"])
        return True

    def start(self, corpora: Corpora) -> None:
        """Claim the devices and the names of the outputs."""
        self._choose_checkpoint(corpora)
        if self._default_checkpoint and not self._checkpoints_by_default:
            self.session.signals.install()
        if self.kind.takes("num_gpus"):
            self.session.start_devices()
        if self.session.is_chief:
            self.enter_context(outputs_claimed(self.settings, self.writes_results))
            self.enter_context(self.outputs)
            if folder := self._default_checkpoint:
                notice(f"{folder}: holds this run's checkpoint until the run has ended")
                with writing(folder):
                    folder.mkdir(parents=True, exist_ok=True)
                    close_to_others(folder)  # The model that it will become may be private.
                self.push(lambda failure, *_: slurm_job.clear_checkpoint(folder, bool(failure)))

    def plan(self, corpora: Corpora) -> Plan:
        with self.session.timed("preprocessing"):
            if self.settings.use_ner_model:
                plan = self.kind.reopen(self.settings)
            else:
                seed = self.session.seed
                plan = self.kind.prepare(self.settings, *corpora.training_text(seed), seed)
        corpora.warn_of_unseen_tags(plan.labels)
        if self.settings.dev_each_epoch and "dev" in corpora.scored:
            self.session.dev_f1 = partial(self._f1_by_method, corpora)
            self.session.dev_digest = corpora.hashes["dev_data"]
        return plan

    def describe(self, corpora: Corpora) -> None:
        self._choose_checkpoint(corpora)
        print(*corpora.describe(), sep="\n")
        print(*self.kind.describe(self.plan(corpora), self.session), sep="\n")

    def _choose_checkpoint(self, corpora: Corpora) -> None:
        """What a job has left can also be resumed outside Slurm."""
        folder = slurm_job.default_checkpoint(self.settings, corpora.hashes)
        if self._checkpoints_by_default or (self._may_checkpoint and folder.is_dir()):
            self._default_checkpoint = folder
            self.session.keep_checkpoint(Checkpoint(folder, is_optional=True))

    def _f1_by_method(self, corpora: Corpora, tagger: Tagger) -> dict[str, float]:
        settings = replace(self.settings, sentence_in_context=False)  # It takes 17 passes.
        words, tags = corpora.scored["dev"]
        tagger.trained_with = corpora.habits  # It gets the rest when its training has ended.
        plain = tagger.without_confidences()
        return {
            method: score(tags, [[word.tag for word in row] for row in predictions]).f1
            for method, predictions in evaluate(self.kind, plain, words, settings)
        }


class PythonRun(Run):
    """A run of `ner.train`, whose caller gets the scores, and goes on when the run has ended."""

    prints_scores = False

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        settings, self.in_memory = parse_keywords(keywords)
        self.writes_results = any(keywords.get(flag) for flag in ("output_dir", "output_file"))
        super().__init__(settings)
        self.session.signals.ends_process = False

    def is_finished(self, corpora: Corpora) -> bool:
        return False  # The caller needs the tagger.
