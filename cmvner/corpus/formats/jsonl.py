"""JSON records: lists of words and tags, or an annotation tool's texts and offsets."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from cmvner.corpus import field_names
from cmvner.corpus.formats.json_values import Record, json_records
from cmvner.corpus.formats.offsets.exports import KEYS, ExportReader, last_tool, unwrapped
from cmvner.corpus.formats.offsets.fields import Fields, labelled_texts
from cmvner.corpus.formats.offsets.label_studio import has_regions
from cmvner.corpus.formats.offsets.tagging import OffsetReader
from cmvner.corpus.formats.word_lists import WordListReader, is_string_list
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import TaggedWords
from cmvner.corpus.tags import TagReader, standard_tag

# An object with its first key, or spaCy's pair of a text and an object; perhaps in an array.
_OPENING = re.compile(
    r'\s*(\[\s*)?(\{\s*"[^"\n\t]*" *:|\[\s*"[^\n\t]*",\s*\{\s*"entities")|\s*\[\s*\]\s*$'
)


def is_json(first_lines: Sequence[str]) -> bool:
    """Whether a record opens the input, or follows a title."""
    starts = [line for line in first_lines[:100] if line.strip()][:8]
    if any(standard_tag(line[-200:].rpartition("\t")[2]) for line in starts[:3]):
        return False
    return any(_OPENING.match("".join(starts[skipped:])) for skipped in range(3))


class JsonLinesReader:
    """The first record settles whether the file has lists of words, or texts."""

    def __init__(self, name: str, options: ReadOptions, tags: TagReader | None) -> None:
        self._name, self._options, self._tags = name, options, tags
        self._reader: WordListReader | OffsetReader = WordListReader("JSON Lines", options, tags)

    def sentences(self, lines: Iterable[tuple[int, str]]) -> Iterator[TaggedWords]:
        options, tags = self._options, self._tags
        records = (
            Record(value, line, place)
            for whole, line, place in json_records(lines, self._name)
            for value in unwrapped(whole)
        )
        if not (first := next(records, None)):
            return
        rest = chain([first], records)
        if isinstance(first.value, dict) and _has_text(first.value, options):
            self._reader = reader = OffsetReader("JSON with offsets", options, tags)
            found = ExportReader(options, bool(tags), reader.counts).annotations(rest, self._name)
            unlabelled = options.unlabelled if tags else "keep"
            yield from reader.sentences(labelled_texts(found, unlabelled, reader.counts))
        else:
            self._reader = WordListReader("JSON Lines", options, tags)
            yield from self._reader.sentences(rest)

    def notes(self) -> list[str]:
        return self._reader.notes()


def _has_text(record: Fields, options: ReadOptions) -> bool:
    """Words beside a tool's own offsets were imported, and lack the corrections.

    Other offsets beside a list of words may count either words or characters, so they are not read.
    """
    lists = [key for key, value in record.items() if is_string_list(value)]
    filled = list(filter(record.get, lists))
    if options.word_column in lists or options.tag_column in filled:
        return False
    has_text = isinstance(record.get(options.word_column or "text"), str)
    tool = last_tool(record)
    if not field_names.named(lists, field_names.WORD):
        return has_text or bool(tool) or not (filled or record.keys().isdisjoint(KEYS))
    if tool == "Label Studio":
        return "annotator" in record or has_regions(record)
    if tool and ("Comments" in record or "_view_id" in record):
        return True
    if tool == "Prodigy":
        return has_text and ("spans" in record or not filled)
    return has_text and (bool(tool) or (record.get("label") == [] and bool(filled)))
