"""Recognising the thesis's models and corpora, so that only their runs meet a published figure.

The test is of what a run used, not of its recipe, since any flag overrides a recipe's.
"""

import re
from pathlib import Path
from typing import NamedTuple

from cmvner.recipes import SETUPS
from cmvner.recipes.published import CORPUS_SIZES
from cmvner.study.report.roles import DEV, DEV_WORDS, TEST_WORDS, name_words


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
