"""Combine several systems' prediction files by voting on each word, or on each entity.

The result goes to standard output, and the scores to standard error. With --recipe, the
files are those of finished runs, and the result and its record are written beside them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cmvner.errors import InputError
from cmvner.recipes.slides import VOTE_RECIPES
from cmvner.scoring.ensemble import BACKOFFS, UNITS, Rule
from cmvner.study.voting import vote_by_recipe, vote_on_files
from cmvner.util.flags import flag, parse_flags

_FOR_RECIPES = ("recipe", "output_dir", "overwrite")


@dataclass(frozen=True, kw_only=True)
class VoteFlags:
    files: Sequence[str] = flag(
        (), "FILE", "predictions for the same words, as columns or JSON Lines", positional=True
    )
    by: str | None = flag(None, UNITS, "what to vote on (default: words, as in the slides)")
    min_agreement: int | None = flag(
        None, int, "how many systems must agree on a label or span (default: more than half)"
    )
    backoff: str | None = flag(
        None,
        BACKOFFS,
        "without agreement take O, the label of --trust, or the label with the highest summed "
        "confidence (default: none, or trust with --trust)",
    )
    trust: str | None = flag(None, "FILE", "the one of the files that --backoff trust follows")
    agreed_only: bool = flag(
        False,
        None,
        "write a model-labelled corpus of the sentences that all systems, or --min_agreement of "
        "them, tag alike",
    )
    encoding: str | None = flag(None, "NAME", "of all files (default: worked out for each)")
    recipe: str = flag("", tuple(VOTE_RECIPES), "a named vote, in place of all the above")
    output_dir: str | None = flag(None, "DIR", "that of the recipe's runs (default: .)")
    overwrite: bool = flag(False, None, "delete the recipe's earlier vote; do not set it aside")


def main(arguments: list[str]) -> None:
    flags = parse_flags(VoteFlags, arguments, "ner.py vote", __doc__)
    given = [name for name, value in vars(flags).items() if value]
    if flags.recipe:
        if any(name not in _FOR_RECIPES for name in given):
            raise InputError(
                "--recipe has its files and rule; give it only --output_dir or --overwrite"
            )
        vote_by_recipe(flags.recipe, flags.output_dir or ".", flags.overwrite)
        return

    if misplaced := [name for name in given if name in _FOR_RECIPES]:
        raise InputError(
            f"--{misplaced[0]} needs --recipe; a vote on files goes to standard output"
        )
    count = len(flags.files)
    if count < 2:
        raise InputError("a vote needs at least two files")
    if flags.files.count("-") > 1:
        raise InputError("only one FILE can be standard input")
    usual = count if flags.agreed_only else count // 2 + 1
    min_agreement = usual if flags.min_agreement is None else flags.min_agreement
    if not 1 <= min_agreement <= count:
        raise InputError(f"with {count} files, --min_agreement must be from 1 to {count}")
    if flags.by == "entities" and (flags.backoff or flags.trust):
        raise InputError("--backoff and --trust are for a vote on words; drop them, or --by")
    backoff = flags.backoff or ("none" if flags.trust is None else "trust")
    rule = Rule(flags.by or "words", min_agreement, backoff, _trusted_file(flags, backoff))
    vote_on_files(flags.files, rule, flags.encoding, flags.agreed_only)


def _trusted_file(flags: VoteFlags, backoff: str) -> int:
    """The index of --trust among the files."""
    if flags.trust is None:
        if backoff == "trust":
            raise InputError("--backoff trust needs --trust FILE, one of the files that vote")
        return 0
    if backoff != "trust":
        raise InputError(f"--trust has no effect with --backoff {backoff}; drop one of them")
    voters = [Path(path).resolve() for path in flags.files]
    if (trusted := Path(flags.trust).resolve()) not in voters:
        raise InputError(f"--trust {flags.trust} is not one of the files that vote; add it to them")
    return voters.index(trusted)
