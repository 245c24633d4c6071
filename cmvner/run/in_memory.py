"""Tagged sentences that a program hands over. They pass the checks of a file's, as JSON Lines."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from cmvner.corpus.annotations.exports import read_json_corpus
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.reading import Corpus, corpus_of
from cmvner.corpus.sentences import Reading
from cmvner.corpus.tags import TagReader, standard_tag
from cmvner.errors import InputError
from cmvner.taggers.tagger import Text
from cmvner.util.console import notice

_FORMS = (
    'give a list of sentences such as [("Ada", "B-PER"), ("sang", "O")], '
    '(["Ada", "sang"], ["B-PER", "O"]) or {"tokens": […], "tags": […]}'
)


def read_in_memory(given: Any, name: str, options: ReadOptions) -> tuple[Text, Text]:
    """Messages count the sentences from 1, as they do a file's lines."""
    sentences = _sentences(given, name)
    if not all(isinstance(sentence, Mapping) for sentence in sentences):
        sentences = _records(sentences, name)
        options = replace(options, word_column="tokens", tag_column="tags")
    lines = [json.dumps(dict(record), default=_as_list) for record in sentences]
    reading = Reading(name, options, TagReader(options))
    if not (read := list(read_json_corpus(lines, reading))):
        raise InputError(f"{name}: has no words; {_FORMS}")
    del reading.findings[0]  # It names the form, which the program never saw.
    corpus = corpus_of(read, reading)
    notice(corpus.description)
    return corpus.words, corpus.tags


def _sentences(given: Any, name: str) -> list[Any]:
    if isinstance(given, Corpus):
        given = given.words, given.tags
    if not _is_series(given):
        raise InputError(f"{name}: a {type(given).__name__} is not a corpus; {_FORMS}")
    sentences = list(map(_sentence, given))
    if isinstance(given, tuple) and list(map(type, sentences)) == [list, list]:
        words, tags = sentences  # as `common.read_conll` returns them
        if len(words) != len(tags):
            raise InputError(
                f"{name}: has the words of {len(words):,} sentences and the tags of {len(tags):,}"
            )
        return [list(pair) for pair in zip(words, tags, strict=True)]
    return sentences


def _sentence(given: Any) -> Any:
    match list(given) if _is_series(given) else given:
        case [str(text), Mapping() as annotations]:  # as spaCy's training examples are written
            return {"text": text, **annotations}
        case sentence:
            return sentence


def _records(sentences: list[Any], name: str) -> list[dict[str, list[Any]]]:
    """From sentences that are all a pair for each word, or all their words and then their tags."""
    for number, rows in enumerate(sentences, 1):
        if not (isinstance(rows, list) and all(map(_is_series, rows))):
            raise InputError(f"{name}:{number}: this is not a tagged sentence; {_FORMS}")
    tables = [[list(row) for row in rows] for rows in sentences]
    by_word = _is_by_word(tables)
    records = []
    for number, rows in enumerate(tables, 1):
        if any(len(row) != 2 for row in rows) if by_word else len(rows) != 2:
            raise InputError(f"{name}:{number}: this is not a tagged sentence; {_FORMS}")
        words, tags = ([row[side] for row in rows] for side in (0, 1)) if by_word else rows
        records.append({"tokens": words, "tags": tags})
    return records


def _is_by_word(tables: list[list[list[Any]]]) -> bool:
    """The first sentence that has not two words shows it. Failing that, the tags' place does."""
    for rows in filter(None, tables):
        if list(map(len, rows)) != [2, 2]:
            return len(rows) != 2

    def tags_at(row: int, column: int) -> int:
        cells = (rows[row][column] for rows in tables if rows)
        return sum(not isinstance(cell, str) or bool(standard_tag(cell)) for cell in cells)

    return tags_at(0, 1) >= tags_at(1, 0)


def _is_series(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _as_list(value: Any) -> Any:
    """NumPy's arrays and numbers as Python's. Other objects are refused if they are needed."""
    return value.tolist() if hasattr(value, "tolist") else None
