"""JSON records: lists of words and tags, or an annotation tool's texts and offsets."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from cmvner.corpus import field_names
from cmvner.corpus.formats.json_values import Record, json_records
from cmvner.corpus.formats.offsets import doccano, label_studio, prodigy, spacy
from cmvner.corpus.formats.offsets.fields import Fields, text_in
from cmvner.corpus.formats.offsets.tagging import AnnotatedText, OffsetReader
from cmvner.corpus.formats.word_lists import EXAMPLE, WordListReader, is_string_list
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.schemes import TagReader, standard_tag
from cmvner.corpus.sentences import TaggedWords
from cmvner.errors import InputError

# An object with its first key, or spaCy's pair of a text and an object; perhaps in an array.
_OPENING = re.compile(
    r'\s*(\[\s*)?(\{\s*"[^"\n\t]*" *:|\[\s*"[^\n\t]*",\s*\{\s*"entities")|\s*\[\s*\]\s*$'
)
# The first to know a record reads it. Each has `knows` and `annotated_text`.
_TOOLS = (label_studio, prodigy, spacy, doccano)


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
        self._lists = WordListReader("JSON Lines", options, tags)
        self._offsets: OffsetReader | None = None

    def sentences(self, lines: Iterable[tuple[int, str]]) -> Iterator[TaggedWords]:
        records = (
            Record(value, line, place)
            for whole, line, place in json_records(lines, self._name)
            for value in spacy.unwrapped(whole)
        )
        if not (first := next(records, None)):
            return
        rest = chain([first], records)
        if isinstance(first.value, dict) and _has_text(first.value, self._options):
            self._offsets = OffsetReader("JSON with offsets", self._options, self._tags)
            yield from self._offsets.sentences(self._texts(rest, self._offsets.counts))
        else:
            yield from self._lists.sentences(rest)

    def notes(self) -> list[str]:
        return (self._offsets or self._lists).notes()

    def _texts(self, records: Iterable[Record], counts: Counter[str]) -> Iterator[AnnotatedText]:
        options, is_any_known = self._options, False
        tasks: set[str] = set()
        for record, _, place in records:
            try:
                if not isinstance(record, dict):
                    raise LineError("not a JSON object; mend or remove it")
                tool = next((tool for tool in _TOOLS if tool.knows(record, options)), None)
                if tool:
                    # Prodigy has an answer in every kind of task, with entities or without.
                    is_any_known |= tool is not prodigy or (options.tag_column or "spans") in record
                    if label_studio.repeats_task(record, tasks, counts):
                        continue
                    if text := tool.annotated_text(record, place, options, counts):
                        yield text
                elif self._tags:
                    counts["records without annotations left out"] += 1
                else:
                    yield AnnotatedText(text_in(record, options), [], place)
            except LineError as error:
                raise InputError(f"{place}: {error}") from None
        if self._tags and not is_any_known:
            key = shown(options.tag_column) if options.tag_column else "a known key"
            raise InputError(
                f"{self._name}: its texts have no entities under {key}; if they have any, name "
                f"the key with --tag_column; or write records like {doccano.EXAMPLE} or {EXAMPLE}"
            )


def _has_text(record: Fields, options: ReadOptions) -> bool:
    """Offsets beside a list of words may count either words or characters, so they are not read."""
    keys = [key for key, value in record.items() if is_string_list(value)]
    if prodigy.knows(record, options):  # Its tokens are objects, and an empty text has none.
        keys = [key for key in keys if record[key]]
    if options.word_column in keys or field_names.named(keys, field_names.WORD):
        return False
    if isinstance(record.get(options.word_column or "text"), str):
        return True
    tools = [label_studio] if any(map(record.get, keys)) else _TOOLS
    return any(tool.knows(record, options) for tool in tools)
