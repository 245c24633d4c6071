"""spaCy: Doc.to_json(), ["Ada sang", {"entities": [[0, 3, "PER"]]}], and version 2's JSON."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cmvner.corpus.formats.offsets.fields import Fields, entities_in, list_in, mention_in, text_in
from cmvner.corpus.formats.offsets.tagging import AnnotatedText
from cmvner.corpus.read_options import ReadOptions


def knows(record: Fields, options: ReadOptions) -> bool:
    if options.tag_column and options.tag_column not in _span_groups(record) | record:
        return False
    return "ents" in record or isinstance(record.get("spans"), dict)


def annotated_text(
    record: Fields, place: str, options: ReadOptions, counts: Counter[str]
) -> AnnotatedText:
    groups = _span_groups(record)
    lists = groups | record
    if options.tag_column == "spans" and isinstance(record.get("spans"), dict):
        lists["spans"] = [span for name in groups for span in list_in(groups, name)]
    mentions = list(map(mention_in, entities_in(lists, "ents", options, counts)))
    return AnnotatedText(text_in(record, options), mentions, place)


def _span_groups(record: Fields) -> Fields:
    return record["spans"] if isinstance(record.get("spans"), dict) else {}


def unwrapped(value: Any) -> Iterator[Any]:
    """The plain records in one of spaCy's nested ones. Any other value stays as it is."""
    match value:
        case [str(text), {"entities": entities}]:
            yield {"text": text, "ents": entities, "spans": _span_groups(value[1])}
        case {"classes": _, "annotations": list(pairs)}:  # NER Annotator; null is a skipped text.
            for pair in filter(None, pairs):
                yield from unwrapped(pair)
        case {"paragraphs": list(paragraphs)}:
            yield from _word_lists(value.get("id"), paragraphs) or [value]
        case _:
            yield value


def _word_lists(document: object, paragraphs: list[Any]) -> list[Fields]:
    with suppress(KeyError, TypeError):
        return [
            {
                "doc_id": document,
                "tokens": [token["orth"] for token in sentence["tokens"]],
                "ner": [token["ner"] for token in sentence["tokens"]],
            }
            for paragraph in paragraphs
            for sentence in paragraph["sentences"]
        ]
    return []
