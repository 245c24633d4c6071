"""JSON records with an id, and either a text or a list of words."""

import json
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from cmvner.corpus import field_names
from cmvner.corpus.collection.records import TextRecord, fields_note, id_field, text_field
from cmvner.corpus.formats.json_values import JsonNumber, Record, json_records
from cmvner.corpus.formats.word_lists import WordListReader, is_string_list
from cmvner.corpus.lines import shown
from cmvner.corpus.passages import Origin, Sentence, sentences_of_words
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.text import require_words
from cmvner.errors import InputError


class JsonRecords:
    """The first record settles which keys are read."""

    def __init__(
        self, lines: Iterable[tuple[int, str]], name: str, text_key: str | None, id_key: str | None
    ) -> None:
        records = json_records(lines, name)
        first = next(records, None)
        self._records = chain([first] if first else [], records)
        self._first = _fields(first) if first else {}
        strings = [key for key, value in self._first.items() if isinstance(value, str | None)]
        self._text_key = text_key or _key_at(strings, text_field(strings)) or "text"
        self._id_key, self._needs_id = id_key or _id_key_of(self._first), bool(id_key)
        self.note = ""

    @property
    def has_words(self) -> bool:
        """Whether the records are sentences that are split already."""
        lists = [key for key, value in self._first.items() if is_string_list(value)]
        return bool(field_names.named(lists, field_names.WORD))

    def texts(self) -> Iterator[TextRecord]:
        ids = self._id_key and shown(self._id_key)
        self.note = f"JSON, {fields_note(shown(self._text_key), ids)}"
        for record in self._records:
            yield TextRecord(record.place, self._text_of(record), self._id_of(record))

    def sentences(self, options: ReadOptions) -> Iterator[Sentence]:
        """Each record is a sentence, and they are context for each other, as in a corpus."""
        origin = Origin()

        def noting_ids() -> Iterator[Record]:
            nonlocal origin
            for record in self._records:
                origin = Origin(id=self._id_of(record))
                yield record

        reader = WordListReader("JSON Lines", options, None)
        for sentence in sentences_of_words(each.words for each in reader.sentences(noting_ids())):
            yield sentence._replace(origin=origin)
        ids = [f"ids in {shown(self._id_key)} (--format jsonl gives them)"] if self._id_key else []
        self.note = ", ".join(reader.notes() + ids)

    def _text_of(self, record: Record) -> str:
        fields, key = _fields(record), self._text_key
        if key not in fields:
            problem = _lacks(fields, key)
        elif not isinstance(text := _plain(fields[key]), str | None):
            problem = f"{shown(key)} is not a string"
        else:
            return text or ""
        raise InputError(
            f"{record.place}: {problem}; mend it, or name the key of a text with --text_column, "
            "or that of a list of words with --word_column"
        )

    def _id_of(self, record: Record) -> object:
        fields = _fields(record)
        key = self._id_key or _id_key_of(fields) or "id"
        if self._needs_id and key not in fields:
            problem = _lacks(fields, key)
            raise InputError(f"{record.place}: {problem}; add it, or change --id_column")
        try:
            found = _plain(fields.get(key))
        except (ValueError, RecursionError):
            raise InputError(f"{record.place}: the id is too large; shorten it") from None
        require_words(json.dumps(found, ensure_ascii=False), record.place)
        return found


def _fields(record: Record) -> dict[str, Any]:
    if not isinstance(record.value, dict):
        example = '{"id": "a17", "text": "Ada sang."}'
        raise InputError(f"{record.place}: not a JSON object; write records like {example}")
    return record.value


def _plain(value: Any) -> Any:
    """With its numbers as numbers. Python writes a missing value as NaN, which is not JSON."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    value = json.loads(value) if isinstance(value, JsonNumber) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _key_at(keys: list[str], place: int | None) -> str | None:
    return None if place is None else keys[place]


def _id_key_of(fields: dict[str, Any]) -> str | None:
    return _key_at(list(fields), id_field(list(fields)))


def _lacks(fields: dict[str, Any], key: str) -> str:
    others = ", ".join(map(shown, list(fields)[:10]))
    return f"the record has no {shown(key)}" + (f", only {others}" if others else "")
