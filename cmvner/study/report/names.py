"""What the names of a run's files and model tell: each file's role, and whether the thesis used it.

The original has only --train_data and --test_data. Its users give the development file as
--test_data during a search, and join two files for a train+dev run, so flags alone do not tell.
Nor does a recipe's name, since any flag overrides a recipe's.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from cmvner.errors import InputError
from cmvner.recipes import SETUPS
from cmvner.recipes.published import CORPUS_SIZES
from cmvner.study.grid.plan import FINAL, PLAN_FILE, SEARCH
from cmvner.study.scored_runs import ScoredRun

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


# Only runs with the thesis's models and corpora are set beside a published figure.


class CorpusNames(NamedTuple):
    title: str  # in Table 5.4
    # Its folder's name, in lower case and without punctuation, if files are named like train.tsv.
    folders: str
    # The prefix of the shared task's own file names, such as ned.train, which need no folder.
    prefix: str | None = None


def _conll(year: str, language: str) -> str:
    return f"conll(20)?{year}({language})|({language})conll(20)?{year}"


SPANISH = CorpusNames("Spanish CoNLL-2002", _conll("02", "es|esp|spanish"), "esp")
CORPORA = {
    "English": CorpusNames("English CoNLL-2003", _conll("03", "|en|eng|english"), "eng"),
    "Dutch": CorpusNames("Dutch CoNLL-2002", _conll("02", "nl|ned|dutch"), "ned"),
    "Finnish": CorpusNames("Finnish FiNER and Turku NER", "finnish|(finnish)?combined"),
    "German": CorpusNames("German CoNLL-2003", _conll("03", "de|deu|german"), "deu"),
    "Spanish": SPANISH,
    "S-mBERT": SPANISH,
}
# The folders that the models' makers publish them in, where those differ from the hub's names.
MODEL_ALIASES = {
    "wwm_cased_l-24_h-1024_a-16": "English",
    "bertje": "Dutch",
    "beto": "Spanish",
    "multi_cased_l-12_h-768_a-12": "S-mBERT",
}
MODELS = MODEL_ALIASES | {
    Path(name).name.lower(): row
    for row, setup in SETUPS.items()
    for name in (setup.hub_name, setup.versioned_name)
}
# Another model, which has the same name as the thesis's German one.
NAMESAKE = "dbmdz/bert-base-german-cased"


def published_model(model: str, train_file: str) -> str | None:
    """The thesis's name for this model trained on this file, if the thesis has the pair."""
    row = None if model.endswith(NAMESAKE) else MODELS.get(Path(model).name.lower())
    return row if row and _part_of(CORPORA[row], train_file) - DEV_WORDS == {"train"} else None


def is_published_file(row: str, path: str, split: str) -> bool:
    """Whether the file is named as the development or test part of that row's corpus."""
    words = _part_of(CORPORA[row], path)
    return len(words) == 1 and words <= (DEV_WORDS if split == DEV else TEST_WORDS)


def published_entities(row: str, split: str) -> int:
    _, dev, test = (entities for _, entities in CORPUS_SIZES[CORPORA[row].title])
    return dev if split == DEV else test


def _part_of(corpus: CorpusNames, path: str) -> frozenset[str]:
    """The words that name the file's part of the corpus; none if it is of another corpus."""
    words = name_words(path)
    if corpus.prefix in words:
        return words - {corpus.prefix}
    folders = [re.sub(r"[\W_]", "", name.lower()) for name in Path(path).parent.parts]
    if any(re.fullmatch(corpus.folders, "".join(folders[-depth:])) for depth in (1, 2)):
        return words
    return frozenset()
