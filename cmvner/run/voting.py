"""A recipe's vote on finished runs, which leaves prediction files and a record as a run does."""

from pathlib import Path
from typing import Any

from cmvner.base.files import atomic_file, require_writable_folder
from cmvner.corpus.prediction_alignment import align
from cmvner.corpus.predictions import Predictions, read_predictions, write_predictions
from cmvner.errors import InputError
from cmvner.run.records import prediction_path, read_record, record_path, write_record
from cmvner.scoring import ensemble
from cmvner.thesis.slides import BEST_MEMBER, VOTE, VOTE_RECIPES

_DATA = ("train_data", "dev_data", "test_data")


def run_vote(name: str, output_dir: str) -> dict[str, list[Predictions]]:
    """For "dev" and "test", the members' predictions and then the vote's."""
    recipe = VOTE_RECIPES[name]
    files = {
        part: {m: prediction_path(output_dir, m, part, of) for m, of in recipe.members.items()}
        for part in ("dev", "test")
    }
    left = {
        m: [record_path(output_dir, m), files["dev"][m], files["test"][m]] for m in recipe.members
    }
    if missing := [member for member, paths in left.items() if not all(map(Path.is_file, paths))]:
        raise InputError(
            f"{output_dir}: lacks the record or the predictions of {', '.join(missing)}; "
            "run each with `ner.py --recipe NAME --confidences`, or give their --output_dir"
        )
    first = read_record(record_path(output_dir, next(iter(recipe.members))))
    for folder in ("output", "results"):
        require_writable_folder(Path(output_dir, folder), "--output_dir")

    systems: dict[str, list[Predictions]] = {}
    scores: dict[str, dict[str, Any]] = {}
    for part, of_part in files.items():
        members = align(list(map(read_predictions, of_part.values())))
        result = ensemble.vote(members, recipe.min_agreement, ensemble.BACKOFFS[recipe.backoff])
        systems[part] = [*members, result.predictions]
        *others, own = map(ensemble.scores_of, systems[part])
        scores[part] = {
            VOTE: own.as_dict(),
            BEST_MEMBER: max(others, key=lambda of: of.f1).as_dict(),
        }
    for part, (*_, voted) in systems.items():
        with atomic_file(prediction_path(output_dir, name, part, VOTE)) as file:
            write_predictions(voted, file)

    rule = {"min_agreement": recipe.min_agreement, "backoff": recipe.backoff}
    settings = {"recipe": name, "output_file": name, "members": list(recipe.members), **rule}
    data = {of: {flag: first[of].get(flag) for flag in _DATA} for of in ("settings", "hashes")}
    data["settings"] |= settings
    write_record(
        record_path(output_dir, name), {"name": name, "seed": None, **data, "scores": scores}
    )
    return systems
