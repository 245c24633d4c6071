"""JSON Lines: on each line, an object with a sentence's words and tags as two lists."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cmvner.corpus import field_names
from cmvner.corpus.documents import starts_document
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.schemes import TagReader, standard_tag
from cmvner.corpus.sentences import TaggedWords, check_sentence_length, check_word, marker_sentence
from cmvner.errors import InputError

_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n\t]*" *:')
_EXAMPLE = '{"tokens": ["Ada", "sang"], "ner_tags": ["B-PER", "O"]}'
# Numbers stay as they are written, so that the word 1.50 does not become 1.5.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


def is_json(first_lines: Sequence[str]) -> bool:
    """Whether an object opens the input, or follows a title."""
    starts = [line[:200] for line in first_lines[:100] if line.strip()]
    if any(standard_tag(line.rpartition("\t")[2]) for line in starts[:3]):
        return False
    return any(_OPENING.match("".join(starts[skipped:])) for skipped in range(3))


class JsonLinesReader:
    """The first record settles the keys, and every later one must have them."""

    def __init__(self, name: str, options: ReadOptions, tags: TagReader | None) -> None:
        self._name = name
        self._tags = tags
        self._word_key = options.word_column
        self._tag_key = options.tag_column
        self._document_key: str | None = None
        self._empty_records = 0

    def sentences(self, lines: Iterable[tuple[int, str]]) -> Iterator[TaggedWords]:
        document = None
        is_first = True
        for number, line in lines:
            # Files joined with cat have a byte order mark at each join.
            text = line.removeprefix("\ufeff").strip()
            if not text or text.startswith(("#", "//")):
                continue
            try:
                record = _parse(text)
                if is_first:
                    self._settle_keys(record)
                    is_first = False
                sentence = self._sentence(record, number)
            except LineError as error:
                raise InputError(f"{self._name}:{number}: {error}") from None
            if not sentence.words:
                self._empty_records += 1
                continue
            if self._document_key and record.get(self._document_key, document) != document:
                document = record[self._document_key]
                if not starts_document(sentence.words):
                    yield marker_sentence()
            yield sentence

    def notes(self) -> list[str]:
        notes = ["JSON Lines", f'words in "{self._word_key}"', f'tags in "{self._tag_key}"']
        if self._document_key:
            notes.append(f'documents by "{self._document_key}"')
        if self._empty_records:
            notes.append(f"records without words left out: {self._empty_records:,}")
        return notes

    def _settle_keys(self, record: dict[str, Any]) -> None:
        lists = [key for key, value in record.items() if _is_string_list(value)]
        self._word_key = self._word_key or _only_key(lists, field_names.WORD, "word")
        if self._tags:
            self._tag_key = self._tag_key or _only_key(lists, field_names.TAG, "tag")
        for place in field_names.named(list(record), field_names.DOCUMENT):
            self._document_key = list(record)[place]

    def _sentence(self, record: dict[str, Any], number: int) -> TaggedWords:
        words = _strings(record, self._word_key)
        check_sentence_length(len(words))
        for word in words:
            check_word(word)
        if self._tags is None:
            return TaggedWords(words, [])
        tags = _strings(record, self._tag_key)
        if len(tags) != len(words):
            raise LineError(
                f'"{self._word_key}" has {len(words)} items and "{self._tag_key}" has '
                f"{len(tags)}; give each word one tag"
            )
        return TaggedWords(words, [self._tags.read(tag, number) for tag in tags])


def _parse(text: str) -> dict[str, Any]:
    if text.startswith("["):
        raise LineError(
            "this is a JSON array, not JSON Lines; put each object on a line, as `jq -c '.[]'` does"
        )
    try:
        record = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}, character {error.colno})"
    except RecursionError:
        problem = "the JSON is nested too deeply"
    else:
        if isinstance(record, dict):
            return record
        problem = "not a JSON object"
    raise LineError(f"{problem}; write one whole object on each line")


def _only_key(keys: list[str], role: Sequence[str], what: str) -> str:
    fitting = [keys[place] for place in field_names.named(keys, role)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise LineError(
            f"both {shown(fitting[0])} and {shown(fitting[1])} could hold the {what}s; "
            f"choose with --{what}_column"
        )
    raise LineError(
        f"found no list of {what}s; name its key with --{what}_column, or write lines like "
        + _EXAMPLE
        + ("; raw text goes to predict as plain lines, not JSON" if what == "word" else "")
    )


def _strings(record: dict[str, Any], key: str | None) -> list[str]:
    if key not in record:
        raise LineError(f'the record has no "{key}"; add it, or name another key')
    if not _is_string_list(record[key]):
        raise LineError(f'"{key}" is not a list of strings; write lines like {_EXAMPLE}')
    return record[key]


def _is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
