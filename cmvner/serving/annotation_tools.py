"""A tagged document in the forms that doccano and Label Studio import.

Both are plain ASCII, because doccano guesses a file's encoding, and an emoji can mislead it.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from cmvner.corpus.documents import starts_document
from cmvner.serving.formats import as_cell, entity_records, source_cells
from cmvner.taggers.tagger import TaggedSentence

_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")


def as_doccano(document: Sequence[TaggedSentence]) -> str:
    """doccano counts in UTF-16 units, of which most emoji have two."""
    text, entities = _text_and_entities(document)
    pairs = [found.start() for found in _BEYOND_16_BITS.finditer(text)]

    def in_units(offset: int) -> int:
        return offset + bisect_left(pairs, offset)

    label = [[in_units(each["start"]), in_units(each["end"]), each["type"]] for each in entities]
    return json.dumps(source_cells(document[0].sentence) | {"text": text, "label": label})


def as_label_studio(document: Sequence[TaggedSentence]) -> str:
    """A task for the template "Named Entity Recognition", which counts in characters.

    The entities are a prediction, and become an annotation only when someone submits the task.
    """
    text, entities = _text_and_entities(document)
    regions = [
        {
            "id": f"entity{number}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {key: each[key] for key in ("start", "end", "text")}
            | {"labels": [each["type"]]},
            "score": each["confidence"],
        }
        for number, each in enumerate(entities)
    ]
    data = source_cells(document[0].sentence) | {"text": text}
    return json.dumps(
        {"data": data, "predictions": [{"model_version": "cmv-ner", "result": regions}]}
    )


def _text_and_entities(document: Sequence[TaggedSentence]) -> tuple[str, list[dict[str, Any]]]:
    """Sentences that came as split words are joined by blank lines, which keep them apart."""
    whole = document[0].sentence.whole
    parts, length, entities = [], 0, []
    for tagged in document:
        words = tagged.sentence.words
        marker_length = len(words[0]) + 1 if starts_document(words) else 0
        if not (part := tagged.sentence.text[marker_length:]):
            continue
        shift = -whole.start if whole else length - marker_length
        for each in entity_records(tagged):
            moved = {"start": each["start"] + shift, "end": each["end"] + shift}
            entities.append(each | moved | {"text": as_cell(each["text"])})
        parts.append(part)
        length += len(part) + len("\n\n")
    return as_cell(whole.text if whole else "\n\n".join(parts)), entities
