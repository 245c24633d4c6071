"""JSON records with an id, and either a text or a list of words."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from cmvner.corpus import field_names
from cmvner.corpus.collection.records import TextRecord, fields_note, id_field, text_field
from cmvner.corpus.documents import starts_document
from cmvner.corpus.json_values import JsonNumber, Record, as_written, json_records
from cmvner.corpus.lines import shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import Origin, Sentence, sentences_of_words
from cmvner.corpus.text import require_words
from cmvner.corpus.word_lists import WordListReader, is_string_list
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
        lists = _list_keys(first.value) if first else []
        self._word_keys = [lists[place] for place in field_names.named(lists, field_names.WORD)]
        if text_key and text_key not in self._first:
            text_key = text_key.removeprefix("data.")
        strings = _text_keys(self._first)
        self._text_key = text_key or _key_at(strings, text_field(strings)) or "text"
        self._id_key, self._needs_id = id_key or _id_key_of(self._first), bool(id_key)
        self.note = self.doubt = ""

    @property
    def has_words(self) -> bool:
        """Whether the records are sentences that are split already."""
        return bool(self._word_keys)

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
                found = self._id_of(record)
                is_record = bool(self._id_key) or found is not None
                origin = Origin(id=found, is_record=is_record, is_sentence=found is not None)
                self.doubt = self.doubt or self._doubt_of(record)
                yield record

        reader = WordListReader("JSON Lines", options, None)
        document = 0
        for count, (words, _) in enumerate(reader.sentences(noting_ids(), keep_empty=True)):
            document += bool(count and starts_document(words))
            for sentence in sentences_of_words([words]) if words else [Sentence(0, "", 0, [], [])]:
                yield sentence._replace(document=document, origin=origin)
        ids = [f"ids in {shown(self._id_key)}"] if self._id_key else []
        self.note = ", ".join(reader.notes() + ids)

    def _doubt_of(self, record: Record) -> str:
        """A list of "words" beside a text may be its keywords."""
        text = record.value.get(self._text_key)
        words: Any = record.value.get(self._word_keys[0]) if self._word_keys else None
        if not (isinstance(text, str) and len(text.split()) > 1 and is_string_list(words)):
            return ""
        if _letters(text) == _letters("".join(words)):
            return ""
        return (
            f"warning: {shown(self._word_keys[0])} is tagged, but at line {record.line} it does "
            f"not spell the text; to tag that, give --text_column {shown(self._text_key)}"
        )

    def _text_of(self, record: Record) -> str:
        fields, key = _fields(record), self._text_key
        if key not in fields:
            problem = _lacks(fields, key)
        elif not _is_text(fields[key]):
            problem = f"{shown(key)} is not a string"
        else:
            return fields[key] or ""
        cures = ["mend it"]
        for flag, keys in ("text", _text_keys(fields)), ("word", _list_keys(record.value)):
            if choices := " or ".join([shown(key) for key in keys if fields[key]][:5]):
                cures.append(f"give --{flag}_column {choices}")
        raise InputError(f"{record.place}: {problem}; {', or '.join(cures)}")

    def _id_of(self, record: Record) -> object:
        fields = _fields(record)
        key = self._id_key or _id_key_of(fields) or "id"
        if self._needs_id and key not in fields:
            problem = _lacks(fields, key)
            raise InputError(f"{record.place}: {problem}; add it, or change --id_column")
        try:
            require_words(as_written(fields.get(key)), record.place)
        except RecursionError:
            raise InputError(f"{record.place}: the id is too large; shorten it") from None
        return fields.get(key)


def _fields(record: Record) -> dict[str, Any]:
    if not isinstance(record.value, dict):
        example = '{"id": "a17", "text": "Ada sang."}'
        raise InputError(f"{record.place}: not a JSON object; write records like {example}")
    data = record.value.get("data")  # Label Studio has a task's own fields there.
    return data | record.value if isinstance(data, dict) else record.value


def _is_text(value: object) -> bool:
    return isinstance(value, str | None) and not isinstance(value, JsonNumber)


def _text_keys(fields: dict[str, Any]) -> list[str]:
    return [key for key, value in fields.items() if _is_text(value)]


def _list_keys(fields: dict[str, Any]) -> list[str]:
    return [key for key, value in fields.items() if is_string_list(value)]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()


def _key_at(keys: list[str], place: int | None) -> str | None:
    return None if place is None else keys[place]


def _id_key_of(fields: dict[str, Any]) -> str | None:
    return _key_at(list(fields), id_field(list(fields)))


def _lacks(fields: dict[str, Any], key: str) -> str:
    others = ", ".join(map(shown, list(fields)[:10]))
    return f"the record has no {shown(key)}" + (f", only {others}" if others else "")
