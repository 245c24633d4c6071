"""The JSON Lines that `predict` writes, read as a prediction file."""

from collections.abc import Iterable
from typing import Any

from cmvner.corpus.documents import starts_document
from cmvner.corpus.json_values import is_json, json_records
from cmvner.corpus.lines import LineError, located, open_lines, shown
from cmvner.corpus.predictions import Dialect, PredictionFile, document_heading, parse_predictions
from cmvner.corpus.sentences import check_word
from cmvner.corpus.table import NUMBER
from cmvner.corpus.text import SURROGATE
from cmvner.corpus.word_lists import is_string_list

_CURE = "write the file with `predict --format jsonl`"


def read_columns_or_json(path: str, encoding: str | None) -> PredictionFile:
    with open_lines(path, encoding) as source:
        lines = list(source)
    if is_json(lines):
        file = _parse_json(lines, source.name)
    else:
        file = parse_predictions(lines, source.name, Dialect())
    file.encoding = source.encoding
    return file


def _parse_json(lines: Iterable[str], name: str) -> PredictionFile:
    file, confidences = PredictionFile(name), []
    document: object = None
    for record, place in json_records(lines, name):
        with located(place):
            words, tags, own_confidences = _sentence(record)
        if not words:
            continue
        # Outputs that were joined count their documents anew, so a new file begins one too.
        before, document = document, (record.get("document"), record.get("file"))
        if document != before and not starts_document(words):
            file.heading_starts[len(file.words)] = document_heading(record.get("id"))
        file.sentence_starts.append(len(file.words))
        file.line_numbers += [int(place.removeprefix(name).split(":")[1])] * len(words)
        file.words += words
        file.predicted += tags
        confidences += own_confidences
    file.heads = file.words
    if len(confidences) == len(file.words):
        file.confidences = confidences
    return file


def _sentence(record: Any) -> tuple[list[str], list[str], list[float]]:
    fields = record if isinstance(record, dict) else {}
    words, tags = fields.get("tokens", ""), fields.get("tags", "")
    if not (is_string_list(words) and is_string_list(tags) and len(words) == len(tags)):
        raise LineError(f'the record needs "tokens", and "tags" with one for each; {_CURE}')
    confidences = fields.get("confidences") or []
    are_numbers = is_string_list(confidences) and all(map(NUMBER.fullmatch, confidences))
    if not (are_numbers and len(confidences) in (0, len(words))):
        raise LineError(f'"confidences" is not a number for each word; {_CURE}')
    words = [SURROGATE.sub("\ufffd", word) for word in words]  # As in predict's columns.
    for word in words:
        check_word(word)
    return words, list(map(_tag, tags)), [float(each.replace(",", ".")) for each in confidences]


def _tag(text: str) -> str:
    if tag := Dialect().tag_in(text):
        return tag
    raise LineError(f"{shown(text)} is not a tag such as O or B-PER; {_CURE}")
