"""One run of the main command: its settings, the checks before it, and its results."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any

from cmvner.neural.session import Session
from cmvner.run.command_line import in_effect
from cmvner.run.corpora import Corpora
from cmvner.run.keywords import parse_keywords
from cmvner.run.preflight import check_paths, outputs_claimed
from cmvner.scoring import score
from cmvner.settings import Settings
from cmvner.taggers.kind import Plan
from cmvner.taggers.kinds import KINDS
from cmvner.taggers.tagger import Tagger, Text


class Run(ExitStack):
    """Within `with`, it holds the run's locks and heeds Slurm's signals."""

    in_memory: Mapping[str, Any] = MappingProxyType({})  # corpora, by their names in the settings
    writes_results = prints_scores = True

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings, self.began = in_effect(settings), time.monotonic()
        check_paths(self.settings, self.in_memory, self.writes_results)
        self.kind, self.session = KINDS[self.settings.tagger], Session(self.settings)

    def __enter__(self) -> "Run":
        self.enter_context(self.session)
        return self

    def start(self) -> None:
        """Claim the devices and the names of the outputs."""
        if self.kind.takes("num_gpus"):
            self.session.start_devices()
        if self.session.is_chief:
            self.enter_context(outputs_claimed(self.settings, self.writes_results))

    def plan(self, corpora: Corpora) -> Plan:
        with self.session.timed("preprocessing"):
            if self.settings.use_ner_model:
                plan = self.kind.reopen(self.settings)
            else:
                seed = self.session.seed
                plan = self.kind.prepare(self.settings, *corpora.training_text(seed), seed)
        corpora.warn_of_unseen_tags(plan.labels)
        if self.settings.dev_each_epoch and "dev" in corpora.scored:
            self.session.dev_f1 = partial(self._f1_by_method, *corpora.scored["dev"])
            self.session.dev_digest = corpora.hashes["dev_data"]
        return plan

    def describe(self, corpora: Corpora) -> None:
        print(*corpora.describe(), sep="\n")
        print(*self.kind.describe(self.plan(corpora), self.session), sep="\n")

    def _f1_by_method(self, words: Text, tags: Text, tagger: Tagger) -> dict[str, float]:
        settings = replace(self.settings, sentence_in_context=False)  # It takes 17 passes.
        plain = tagger.without_confidences()
        return {
            method: score(tags, [[word.tag for word in row] for row in predictions]).f1
            for method, predictions in self.kind.evaluate(plain, words, settings)
        }


class PythonRun(Run):
    """A run of `ner.train`, whose caller gets the scores, and goes on when the run has ended."""

    prints_scores = False

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        settings, self.in_memory = parse_keywords(keywords)
        self.writes_results = any(keywords.get(flag) for flag in ("output_dir", "output_file"))
        super().__init__(settings)
        self.session.signals.ends_process = False
