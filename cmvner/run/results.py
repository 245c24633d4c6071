"""What a run leaves behind: its model, the names of its files, its scores and its record."""

import os
import platform
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from cmvner.base.console import notice, warn
from cmvner.base.tables import format_table, percent
from cmvner.run import Run
from cmvner.run.corpora import Corpora
from cmvner.run.preflight import prediction_files
from cmvner.run.records import CSV_SETTINGS, prediction_path, record_path, write_record, write_rows
from cmvner.scoring import Scores
from cmvner.settings import Effect, flags_with
from cmvner.taggers.kind import Plan
from cmvner.taggers.tagger import Predictions, Tagger, Text


class Result(NamedTuple):
    """What `ner.train` returns."""

    tagger: Tagger
    scores: dict[str, dict[str, Scores]]  # by "dev" or "test", and then by method
    history: dict[str, Any]  # as in the record


class Results:
    def __init__(self, run: Run, corpora: Corpora, plan: Plan) -> None:
        self._run, self._settings, self._session = run, run.settings, run.session
        self._stated = asdict(run.settings) | plan.settings  # as the record gives them
        self._hashes, self._seed = corpora.hashes | plan.hashes, run.session.seed
        self._scores: dict[str, dict[str, Scores]] = {}
        self.are_written = run.writes_results and run.session.is_chief

    def keep_model(self, tagger: Tagger) -> None:
        """A new tagger is saved with its training flags; a loaded one gives the record its own."""
        flags = flags_with(Effect.SAVED)
        if self._settings.use_ner_model:
            self._stated |= {flag: tagger.trained_with.get(flag) for flag in flags}
            self._seed = self._stated["seed"]
            if not tagger.trained_with:
                notice("the model does not say how it was trained; the CSV file repeats the flags")
        else:
            taken = {flag: self._stated[flag] for flag in flags if self._run.kind.takes(flag)}
            tagger.trained_with = taken | {"seed": self._seed}
            if self._settings.ner_model_dir and self._session.is_chief:
                tagger.save(self._settings.ner_model_dir)
                notice(f"{self._settings.ner_model_dir}: saved the model")

    def file(self, part: str, method: str) -> Path:
        return prediction_path(self._settings.output_dir, self._settings.output_file, part, method)

    def confidences(self, predictions: Predictions) -> Text | None:
        if not self._settings.confidences:
            return None
        return [[f"{word.confidence:.4f}" for word in sentence] for sentence in predictions]

    def add(self, part: str, method: str, scores: Scores) -> None:
        self._scores.setdefault(part, {})[method] = scores

    def finish(self, tagger: Tagger) -> Result:
        """Write the results and print the scores, as far as this run is to."""
        if self.are_written:
            self._write()
        if self._scores and self._run.prints_scores and self._session.is_chief:
            table = [["data", "method", "precision", "recall", "F1"]]
            for part, methods in self._scores.items():
                for method, of in methods.items():
                    table.append([part, method, *map(percent, (of.precision, of.recall, of.f1))])
            print(format_table(table, text_columns=2))
        return Result(tagger, self._scores, self._session.history.as_dict())

    def _write(self) -> None:
        record = record_path(self._settings.output_dir, self._settings.output_file)
        if rows := self._rows():
            write_rows(record.with_suffix(".csv"), rows)
        else:  # An earlier run's rows would pass for this one's.
            record.with_suffix(".csv").unlink(missing_ok=True)
        write_record(record, self._record())  # It is last: it marks a finished run.

        own = {self.file(part, method) for part, of in self._scores.items() for method in of}
        if stale := [file for file in prediction_files(self._settings) if file not in own]:
            warn(
                f"{stale[0].parent}: an earlier run left {', '.join(file.name for file in stale)}, "
                "which this one did not write; remove them before you compare the folder"
            )

    def _rows(self) -> list[list[object]]:
        """Where a loaded model does not say, a row has the flag's value, as the original's does."""
        settings = self._settings
        known = asdict(settings) | {k: v for k, v in self._stated.items() if v is not None}
        model = settings.bert_config_file or settings.bert_model or settings.ner_model_dir
        known["bert_config_file"] = model if self._run.kind.takes("bert_model") else settings.tagger
        start = [known[name] for name in CSV_SETTINGS]
        tested = self._scores.get("test", {})
        return [[*start, method, of.precision, of.recall, of.f1] for method, of in tested.items()]

    def _record(self) -> dict[str, Any]:
        devices = self._session.devices
        timings = self._session.timings | {"this_process": time.monotonic() - self._run.began}
        return {
            "name": self._settings.output_file,
            "seed": self._seed,
            "settings": self._stated,
            "hashes": self._hashes,
            "training": self._session.training,
            "history": self._session.history.as_dict(),
            "scores": {
                part: {method: scores.as_dict() for method, scores in methods.items()}
                for part, methods in self._scores.items()
            },
            "timings": {phase: round(seconds, 2) for phase, seconds in timings.items()},
            "hardware": {
                "machine": platform.machine(),
                "cores": os.cpu_count(),
                "gpu": bool(devices and devices.on_gpu),
                "replicas": devices.replicas if devices else 1,
            },
        }
