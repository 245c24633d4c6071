"""What a run leaves behind: its model, the names of its files, its scores and its record."""

import time
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from cmvner.errors import CommandError
from cmvner.run.corpora import Corpora
from cmvner.run.records import (
    CSV_SETTINGS,
    has_csv_row,
    joined_name,
    prediction_path,
    print_scores,
    write_record,
    write_rows,
)
from cmvner.run.session import Session
from cmvner.run.slurm import run_key
from cmvner.scoring import Scores
from cmvner.settings import Effect, flags_with, without_unused
from cmvner.taggers.card import CARD, is_edited, write_card
from cmvner.taggers.kinds import KINDS
from cmvner.taggers.tagger import Tagger
from cmvner.util.console import notice, warn


class Result(NamedTuple):
    """What `ner.train` returns."""

    tagger: Tagger
    scores: dict[str, dict[str, Scores]]  # by "dev" or "test", and then by method
    history: dict[str, Any]  # as in the record


class Results:
    def __init__(self, session: Session, corpora: Corpora) -> None:
        self._session, self._settings, self._trainer = session, session.settings, session.trainer
        self._corpora, self._kind = corpora, KINDS[session.settings.tagger]
        self._stated, self._hashes = asdict(session.settings), dict(corpora.hashes)  # to record
        self._seed = session.trainer.seed
        self._scores: dict[str, dict[str, Scores]] = {}
        self.are_written = session.writes_results and session.trainer.is_chief
        self.predicting = session.trainer.predicting

    def keep_model(self, tagger: Tagger) -> None:
        """A new tagger is saved with its training flags; a loaded one gives the record its own."""
        flags, provenance = flags_with(Effect.SAVED), tagger.provenance()
        self._stated |= provenance.settings
        self._hashes |= provenance.hashes
        if self._settings.use_ner_model:
            self._stated |= {flag: tagger.trained_with.get(flag) for flag in flags}
            self._seed = self._stated["seed"]
            if not tagger.trained_with:
                notice("the model does not say how it was trained; the CSV file repeats the flags")
        else:
            taken = {flag: self._stated[flag] for flag in flags if self._kind.takes(flag)}
            tagger.trained_with = (
                without_unused(taken) | {"seed": self._seed} | self._corpora.habits
            )
            if (folder := self._settings.ner_model_dir) and self._trainer.is_chief:
                self._session.outputs.save_model(tagger, folder, self._session.writes_results)
                notice(f"{folder}: saved the model")

    def file(self, part: str, method: str) -> AbstractContextManager[Path]:
        """Where to write these predictions. All of a run's files appear together, at its end."""
        name = self._settings.output_dir, self._settings.output_file
        return self._session.outputs.draft(prediction_path(*name, part, method))

    def add(self, part: str, method: str, scores: Scores) -> None:
        self._scores.setdefault(part, {})[method] = scores

    def finish(self, tagger: Tagger) -> Result:
        """Write the results and print the scores, as far as this run is to."""
        record = self._record()
        if self._settings.saves_model and self._trainer.is_chief:
            self._complete_card(Path(str(self._settings.ner_model_dir)), tagger)
        if self.are_written:
            self._write(record)
        if self._session.prints_scores and self._trainer.is_chief:
            print_scores(record["scores"])
        return Result(tagger, self._scores, self._trainer.history.as_dict())

    def _complete_card(self, folder: Path, tagger: Tagger) -> None:
        """The model was saved before it was scored, so that no failure in scoring can lose it."""
        if is_edited(folder / CARD):
            notice(f"{folder / CARD}: is edited, so this run leaves it as it is")
            return
        kept_epoch = self._trainer.counts.get("kept_epoch")
        try:
            write_card(folder, tagger.labels, self._settings, self._scores, kept_epoch)
        except CommandError as error:  # The results are still worth writing.
            warn(f"the model's card lacks its scores: {error}")

    def _write(self, record: dict[str, Any]) -> None:
        outputs = self._session.outputs
        if rows := self._rows():
            with outputs.draft(outputs.record.with_suffix(".csv")) as file:
                write_rows(file, rows)
        with outputs.draft(outputs.record) as file:
            write_record(file, record)
        outputs.publish()

    def _rows(self) -> list[list[object]]:
        """Where a loaded model does not say, a row has the flag's value, as the original's does."""
        settings = self._settings
        known = asdict(settings) | {k: v for k, v in self._stated.items() if v is not None}
        model = settings.bert_config_file or settings.bert_model or settings.ner_model_dir
        known["bert_config_file"] = model if self._kind.takes("bert_model") else settings.tagger
        start = [joined_name(known[name]) for name in CSV_SETTINGS]
        tested = self._scores.get("test", {})
        return [
            [*start, method, of.precision, of.recall, of.f1]
            for method, of in tested.items()
            if has_csv_row(method)
        ]

    def _record(self) -> dict[str, Any]:
        timings = self._trainer.timings | {"this_process": time.monotonic() - self._session.began}
        return {
            "name": self._settings.output_file,
            "key": run_key(self._settings, self._corpora.hashes),
            "seed": self._seed,
            "settings": self._stated,
            "hashes": self._hashes,
            "training": self._trainer.counts,
            "history": self._trainer.history.as_dict(),
            "scores": {
                part: {method: scores.as_dict() for method, scores in methods.items()}
                for part, methods in self._scores.items()
            },
            "timings": {phase: round(seconds, 2) for phase, seconds in timings.items()},
            "hardware": self._trainer.hardware,
        }
