"""What each data file of a run is for.

The original has only --train_data and --test_data. Its users give the development file as
--test_data during a search, and join two files for a train+dev run, so flags alone do not tell.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from cmvner.errors import InputError
from cmvner.study.grid.plan import FINAL, PLAN_FILE, SEARCH
from cmvner.study.report.runs import ScoredRun

DEV, TEST = "dev", "test"
DEV_WORDS = frozenset({"dev", "devel", "development", "val", "valid", "validation", "testa"})
TEST_WORDS = frozenset({"test", "testb"})
# Words of a file's name that say nothing of what is in it.
FILLERS = frozenset({"and", "plus", "tsv", "csv", "txt", "conll", "bio", "iob", "jsonl", "gz"})


def name_words(path: str) -> frozenset[str]:
    """The telling words of a file's name: ned, train and testa in `data/ned.train+testa.tsv`."""
    name = re.sub("train(ing)?", " train ", Path(path).name.lower())
    return frozenset(re.findall(r"[^\W\d_]+|\d+", re.sub("iob[12]", "", name))) - FILLERS


@dataclass(frozen=True)
class Roles:
    """The rules, with the user's patterns for the files that they get wrong."""

    dev_files: Sequence[str] = ()
    test_files: Sequence[str] = ()
    train_dev_files: Sequence[str] = ()

    def split(self, run: ScoredRun, flag: str) -> str:
        """Whether the scores on the file of dev_data or test_data are development or test scores.

        A file that nothing marks as development data is test data, which chooses no settings.
        """
        path = run.file(flag)
        if _matches(path, self.dev_files):
            return DEV
        if _matches(path, self.test_files):
            return TEST
        if flag == "dev_data":
            is_test_file_again = run.identity(flag) == run.identity("test_data")
            return self.split(run, "test_data") if is_test_file_again else DEV
        if stage := grid_stage(run):
            return DEV if stage == SEARCH else TEST
        return _split_by_name(path)

    def joins_train_and_dev(self, path: str) -> bool:
        words = name_words(path)
        named_so = "train" in words and not words.isdisjoint(DEV_WORDS)
        return named_so or _matches(path, self.train_dev_files)

    def check(self, runs: Sequence[ScoredRun]) -> None:
        """Refuse patterns that match nothing or disagree, rather than report the wrong split."""
        scored = {run.file(flag) for run in runs for flag in run.scores}
        trained = {run.file("train_data") for run in runs}
        for flag, patterns, paths in (
            ("--dev_files", self.dev_files, scored),
            ("--test_files", self.test_files, scored),
            ("--train_dev_files", self.train_dev_files, trained),
        ):
            for pattern in patterns:
                if not any(_matches(path, [pattern]) for path in paths):
                    raise InputError(
                        f'{flag} "{pattern}" matches no file of these runs; '
                        f"they name {', '.join(sorted(paths))}"
                    )
        for path in sorted(scored):
            if _matches(path, self.dev_files) and _matches(path, self.test_files):
                raise InputError(f"{path}: matches both --dev_files and --test_files; narrow one")


def grid_stage(run: ScoredRun) -> str | None:
    """The stage of `ner.py grid` that made the run, if one did."""
    for path in (run.path.absolute(), run.path.resolve()):
        stage = path.parent.parent
        if run.is_record and path.parent.name == "results" and stage.name in (SEARCH, FINAL):
            # Anyone may call a folder "search"; only the plan outranks a name like test.tsv.
            is_named_test = name_words(run.file("test_data")) & TEST_WORDS
            if (stage.parent / PLAN_FILE).exists() or not is_named_test:
                return stage.name
    return None


def _split_by_name(path: str) -> str:
    for words in (name_words(path), name_words(Path(path).parent.name)):
        if words & TEST_WORDS:
            return TEST
        if words & DEV_WORDS:
            return DEV
    return TEST


def _matches(path: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches the whole path, or its last parts."""
    return any(fnmatchcase(f"/{path}", f"*/{Path(pattern)}") for pattern in patterns)
