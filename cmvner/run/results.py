"""What a run leaves behind: its model, the names of its files, its scores and its record."""

import os
import platform
import time
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from cmvner.run import Run
from cmvner.run.corpora import Corpora
from cmvner.run.records import CSV_SETTINGS, prediction_path, print_scores, write_record, write_rows
from cmvner.run.slurm_job import run_key
from cmvner.scoring import Scores
from cmvner.settings import Effect, flags_with
from cmvner.taggers.kind import Plan
from cmvner.taggers.tagger import Predictions, Tagger, Text
from cmvner.util.console import notice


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
        self._key, self._learnt = run_key(run.settings, corpora.hashes), corpora.habits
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
            tagger.trained_with = taken | {"seed": self._seed} | self._habits() | self._learnt
            if (folder := self._settings.ner_model_dir) and self._session.is_chief:
                self._run.outputs.save_model(tagger, folder, self._run.writes_results)
                notice(f"{folder}: saved the model")

    def file(self, part: str, method: str) -> AbstractContextManager[Path]:
        """Where to write these predictions. All of a run's files appear together, at its end."""
        name = self._settings.output_dir, self._settings.output_file
        return self._run.outputs.draft(prediction_path(*name, part, method))

    def confidences(self, predictions: Predictions) -> Text | None:
        if not self._settings.confidences:
            return None
        return [[f"{word.confidence:.4f}" for word in sentence] for sentence in predictions]

    def add(self, part: str, method: str, scores: Scores) -> None:
        self._scores.setdefault(part, {})[method] = scores

    def finish(self, tagger: Tagger) -> Result:
        """Write the results and print the scores, as far as this run is to."""
        record = self._record()
        if self.are_written:
            self._write(record)
        if self._run.prints_scores and self._session.is_chief:
            print_scores(record["scores"])
        return Result(tagger, self._scores, self._session.history.as_dict())

    def _write(self, record: dict[str, Any]) -> None:
        outputs = self._run.outputs
        if rows := self._rows():
            with outputs.draft(outputs.record.with_suffix(".csv")) as file:
                write_rows(file, rows)
        with outputs.draft(outputs.record) as file:
            write_record(file, record)
        outputs.publish()

    def _habits(self) -> dict[str, Any]:
        """How the training text was read, which is how the model is to read any other."""
        settings = self._settings
        language = {"language": settings.reading.language} if settings.reading.language else {}
        if not self._run.kind.takes("documentwise"):
            return language
        position = settings.predict_position
        return language | {"windows": settings.window_kinds[0], "predict_position": position}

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
            "key": self._key,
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
