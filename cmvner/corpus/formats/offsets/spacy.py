"""spaCy: Doc.to_json(), ["Ada sang", {"entities": [[0, 3, "PER"]]}], and version 2's JSON."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cmvner.corpus.formats.offsets.fields import Fields, list_in, mention_in, text_in
from cmvner.corpus.formats.offsets.tagging import AnnotatedText
from cmvner.corpus.read_options import ReadOptions


def knows(record: Fields, options: ReadOptions) -> bool:
    return "ents" in record and not options.tag_column


def annotated_text(
    record: Fields, place: str, options: ReadOptions, counts: Counter[str]
) -> AnnotatedText:
    mentions = list(map(mention_in, list_in(record, "ents")))
    return AnnotatedText(text_in(record, options), mentions, place)


def unwrapped(value: Any) -> Iterator[Any]:
    """The plain records in one of spaCy's nested ones. Any other value stays as it is."""
    match value:
        case [str(text), {"entities": entities}]:
            yield {"text": text, "ents": entities}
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
