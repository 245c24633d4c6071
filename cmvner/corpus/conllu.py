"""CoNLL-U with the tags among the KEY=VALUE pairs of its last column, MISC."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from cmvner.corpus import field_names
from cmvner.corpus.columns import read_columns
from cmvner.corpus.lines import shown
from cmvner.corpus.sentences import Reading, TaggedWords
from cmvner.corpus.tags import standard_tag
from cmvner.errors import InputError

_COLUMNS = 10
# NorNE and DaNE write "name", spaCy "NE", Stanza "ner" and the Slovene treebank "NER".
_KEYS = ("name|namedentity|" + "|".join(field_names.TAG[:2]),)
# A word is 3; a contraction of the words after it, 3-4; an omitted word, 8.1.
_ID = re.compile(r"(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9})|(?P<omitted>\.[0-9]+))?")


def misc_key(head: Sequence[str], reading: Reading) -> str | None:
    """The key of the tags, or None if the file is not CoNLL-U with tags under a key."""
    rows = (cells for cells in map(_cells, head) if cells)
    pairs = {pair for cells in rows for pair in _misc(cells).items()}
    if (given := reading.options.tag_column) is not None:
        return given if any(key == given for key, _ in pairs) else None
    with_tags = sorted({key for key, value in pairs if standard_tag(value)})
    keys = field_names.among(with_tags, _KEYS)
    if len(keys) > 1:
        raise InputError(
            f"{reading.name}: both {shown(keys[0])} and {shown(keys[1])} hold tags in the MISC "
            "column; choose with --tag_column"
        )
    return keys[0] if keys else None


def read_conllu(
    head: list[str], rest: Iterable[str], key: str, reading: Reading
) -> Iterator[TaggedWords]:
    reading.findings.append(f"CoNLL-U with {shown(key)} in MISC")
    words = reading.options.word_column or "2"
    options = replace(reading.options, separator="tab", word_column=words, tag_column=str(_COLUMNS))
    lines = _with_tags_for_misc(chain(head, rest), key)
    return read_columns(list(islice(lines, len(head))), lines, replace(reading, options=options))


def _with_tags_for_misc(lines: Iterable[str], key: str) -> Iterator[str]:
    """The same lines, with only the tag in the last column. A word without the key has O."""
    shared: list[str] = []  # The tags that a contraction has for its words.
    for line in lines:
        cells = _cells(line)
        if not (cells and (index := _ID.fullmatch(cells[0]))):
            yield line
            continue
        tag = _misc(cells).get(key)
        if index["last"]:
            shared = _spread(tag or "O", int(index["last"]) - int(index["first"]) + 1)
        if index["last"] or index["omitted"]:
            tag = "_"
        else:
            inherited = shared.pop(0) if shared else "O"
            tag = inherited if tag in (None, "_") else tag
        yield "\t".join([*cells[:-1], tag]) + "\n"


def _spread(tag: str, words: int) -> list[str]:
    prefix, _, kind = (standard_tag(tag) or tag).partition("-")
    if not kind or not 1 < words < 100:
        return [tag] * min(words, 100)
    first = "B" if prefix in "BSU" else "I"
    last = {"S": "E", "E": "E", "U": "L", "L": "L"}.get(prefix, "I")
    return [f"{each}-{kind}" for each in first + "I" * (words - 2) + last]


def _cells(line: str) -> list[str]:
    """Empty unless the line is a row of CoNLL-U."""
    cells = line.strip().split("\t", _COLUMNS)
    return cells if len(cells) == _COLUMNS and _ID.fullmatch(cells[0]) else []


def _misc(cells: list[str]) -> dict[str, str]:
    pairs = (item.partition("=") for item in cells[-1].strip('" ').split("|"))
    return {key: value for key, equals, value in pairs if equals}
