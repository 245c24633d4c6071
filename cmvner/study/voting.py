"""Votes across systems: on any prediction files, or on the finished runs that a recipe names."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cmvner.corpus.documents import count_corpus
from cmvner.corpus.json_predictions import read_columns_or_json
from cmvner.corpus.prediction_alignment import align
from cmvner.corpus.predictions import PredictionFile, read_predictions, write_predictions
from cmvner.corpus.reading import MODEL_LABELLED
from cmvner.errors import InputError
from cmvner.recipes.slides import BEST_MEMBER, VOTE, VOTE_RECIPES
from cmvner.run.outputs import FOLDERS, Outputs
from cmvner.run.preflight import outputs_claimed
from cmvner.run.records import DATA_FLAGS, prediction_path, read_record, record_path, write_record
from cmvner.scoring import score_file
from cmvner.scoring.ensemble import Rule, agreed_sentences, score_table, vote
from cmvner.settings import Settings
from cmvner.study.scored_runs import run_of_record, sources_among
from cmvner.util.console import notice
from cmvner.util.files import atomic_file, require_writable_folder

_PARTS = ("dev", "test")


def vote_on_files(
    paths: Sequence[str], rule: Rule, encoding: str | None, agreed_only: bool
) -> None:
    """Print the result, and tell the counts and everyone's scores."""
    systems = align([read_columns_or_json(path, encoding) for path in paths])
    result, counts = vote(systems, rule)
    if agreed_only:
        kept = agreed_sentences(systems, result, rule.min_agreement)
        of_all = count_corpus(result.sentences(result.words), result.sentences(result.predicted))
        counts = (
            f"model-labelled sentences, agreed by at least {rule.min_agreement} of {len(systems)} "
            f"systems: {len(kept.sentence_starts):,} of {of_all.sentences:,}"
        )
        result = replace(kept, name="agreed sentences")
        print(MODEL_LABELLED)
    # Training would prefer a column of gold tags to the vote's.
    write_predictions(replace(result, gold=None) if agreed_only else result, sys.stdout)
    sys.stdout.flush()
    notice(f"{counts}; encodings: {', '.join(system.encoding for system in systems)}")
    notice(score_table([*systems, result] if result.words else systems))


def vote_arguments(name: str) -> list[str]:
    """The vote on files that a recipe stands for."""
    recipe = VOTE_RECIPES[name]
    files = [str(prediction_path(".", run, "test", of)) for run, of in recipe.members.items()]
    return ["vote", *files, "--by", recipe.by, "--min_agreement", str(recipe.min_agreement)]


def vote_by_recipe(name: str, output_dir: str, overwrite: bool) -> None:
    """Leave prediction files and a record beside the members', as a run would."""
    recipe = VOTE_RECIPES[name]
    members = [_Member(output_dir, *member) for member in recipe.members.items()]
    if missing := [member.name for member in members if not member.is_there()]:
        raise InputError(
            f"{output_dir}: lacks the record or the predictions of {', '.join(missing)}; "
            "run each with `ner.py --recipe NAME --confidences`, or give their --output_dir"
        )
    first = read_record(members[0].record)
    changes = {key: value for member in members for key, value in member.changes(first).items()}
    for folder in FOLDERS:
        require_writable_folder(Path(output_dir, folder), "--output_dir")

    systems: dict[str, list[PredictionFile]] = {}
    scores: dict[str, dict[str, Any]] = {}
    for part in _PARTS:
        voters = align([member.predictions(part) for member in members])
        result = vote(voters, Rule(recipe.by, recipe.min_agreement))
        systems[part] = [*voters, result.predictions]
        *others, own = map(score_file, systems[part])
        scores[part] = {
            VOTE: own.as_dict(),
            BEST_MEMBER: max(others, key=lambda of: of.f1).as_dict(),
        }

    rule = {"by": recipe.by, "min_agreement": recipe.min_agreement}
    settings = {"recipe": name, "output_file": name, "members": list(recipe.members), **rule}
    data = {of: {flag: first[of].get(flag) for flag in DATA_FLAGS} for of in ("settings", "hashes")}
    data["settings"] |= settings | ({"changes": changes} if changes else {})
    where = Settings(output_dir=output_dir, output_file=name, overwrite=overwrite)
    _write(where, systems, {"name": name, "seed": None, **data, "scores": scores})
    for part in _PARTS:
        notice(f"{part}:\n{score_table(systems[part])}")


class _Member:
    def __init__(self, output_dir: str, name: str, method: str) -> None:
        self.name, self._method, self.record = name, method, record_path(output_dir, name)
        self._files = {part: prediction_path(output_dir, name, part, method) for part in _PARTS}
        self._cure = f"run `ner.py --recipe {name} --confidences` again, or vote without --recipe"

    def is_there(self) -> bool:
        return all(map(Path.is_file, [self.record, *self._files.values()]))

    def changes(self, first: Mapping[str, Any]) -> dict[str, Any]:
        """Where its settings are not its recipe's. Another model or other data is refused."""
        record = read_record(self.record)
        if record["settings"].get("recipe") != self.name:
            raise InputError(f"{self.record}: is not of the recipe {self.name}; {self._cure}")
        changed = run_of_record(self.record).changes_to_recipe()
        other = [f for f in DATA_FLAGS if record["hashes"].get(f) != first["hashes"].get(f)]
        if flags := sources_among(changed) or other:
            raise InputError(
                f"{self.record}: has another --{flags[0]} than the recipe's runs; {self._cure}"
            )
        return {f"{self.name} {flag}": value for flag, value in changed.items()}

    def predictions(self, part: str) -> PredictionFile:
        """They must give the recorded counts of every type, or they are of another run."""
        file = read_predictions(self._files[part])
        recorded = read_record(self.record)["scores"].get(part, {}).get(self._method)
        if score_file(file).as_dict() != recorded:
            raise InputError(f"{file.name}: does not score as {self.record} says; {self._cure}")
        return file


def _write(
    where: Settings, systems: Mapping[str, list[PredictionFile]], record: dict[str, Any]
) -> None:
    output_dir, name = where.output_dir, where.output_file
    with outputs_claimed(where), Outputs(output_dir, name, where.overwrite) as outputs:
        for part, (*_, voted) in systems.items():
            path = prediction_path(output_dir, name, part, VOTE)
            with outputs.draft(path) as draft, atomic_file(draft) as file:
                write_predictions(voted, file)
        with outputs.draft(outputs.record) as draft:
            write_record(draft, record)
        outputs.publish()
