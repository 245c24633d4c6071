"""Tagged sentences as columns and as JSON."""

import json
from typing import Any

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.json_values import as_written, id_in_comment, on_one_line
from cmvner.corpus.predictions import document_heading
from cmvner.corpus.sentences import Origin, Sentence
from cmvner.corpus.tags import without_end_marks
from cmvner.corpus.text import SURROGATE
from cmvner.taggers.tagger import TaggedSentence

FORMAT_VERSION = 1
_DECIMALS = 4


def as_columns(tagged: TaggedSentence, confidences: bool = False) -> str:
    """A `word<TAB>tag` line for each word, without the blank line that ends a sentence."""
    tags = without_end_marks([prediction.tag for prediction in tagged.predictions])
    columns = "".join(
        f"{word}\t{tag}\t{confidence:.{_DECIMALS}f}\n" if confidences else f"{word}\t{tag}\n"
        for word, tag, (_, confidence, _) in zip(
            tagged.sentence.words, tags, tagged.predictions, strict=True
        )
    )
    return SURROGATE.sub("\ufffd", columns)  # UTF-8 cannot hold half of an emoji.


def as_block(tagged: TaggedSentence, confidences: bool = False) -> str:
    """A sentence of a column file. A document without a marker begins as in CoNLL-U."""
    origin = tagged.sentence.origin
    heading = "# newdoc\n" if origin.begins_part else ""
    if origin.is_first:
        heading = f"{document_heading(origin.name)}\n"
    if origin.is_sentence and list(tagged.sentence.words) != [DOCUMENT_MARKER]:
        heading += f"# sent_id = {id_in_comment(origin.id)}\n"
    return f"{heading}{as_columns(tagged, confidences)}\n"


def as_json_line(tagged: TaggedSentence, confidences: bool = False) -> str:
    sentence = tagged.sentence
    record: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        **_origin_fields(sentence.origin),
        "document": sentence.document,
        "text": sentence.text,
        "start": sentence.start,
        "end": sentence.end,
        "entities": entity_records(tagged),
        "tokens": list(sentence.words),
        "tags": without_end_marks(tagged.tags),
    }
    if confidences:
        record["confidences"] = [_rounded(word.confidence) for word in tagged.predictions]
    fields = (
        f'"{key}": {as_written(value) if key == "id" else json.dumps(value, ensure_ascii=False)}'
        for key, value in record.items()
    )
    return on_one_line(f"{{{', '.join(fields)}}}") + "\n"


def entity_records(tagged: TaggedSentence) -> list[dict[str, Any]]:
    return [
        entity._asdict()
        | {"confidence": _rounded(entity.confidence), "vote_share": _rounded(entity.vote_share)}
        for entity in tagged.entities()
    ]


def word_records(tagged: TaggedSentence) -> list[dict[str, Any]]:
    sentence = tagged.sentence
    return [
        {
            "text": sentence.words[index],
            "start": sentence.word_starts[index],
            "end": sentence.word_end(index),
            "tag": tag,
            "confidence": _rounded(prediction.confidence),
            "votes": {choice: int(count) for choice, count in prediction.votes.items()},
        }
        for index, (tag, prediction) in enumerate(zip(tagged.tags, tagged.predictions, strict=True))
    ]


def source_cells(sentence: Sentence) -> dict[str, Any]:
    """Where a sentence is from. A table needs the same fields, of the same types, in every row."""
    origin = sentence.origin
    return {"id": as_cell(origin.name), "file": as_cell(origin.file), "document": sentence.document}


def as_cell(value: object) -> str:
    """A text or any JSON value, for a program that takes neither NUL nor half of an emoji."""
    text = "" if value is None else value if isinstance(value, str) else as_written(value)
    return SURROGATE.sub("\ufffd", text).replace("\0", "\ufffd")


def _origin_fields(origin: Origin) -> dict[str, object]:
    """Records of two files may have the same id, so they tell their file too."""
    if origin.is_record:
        return {"id": origin.id} | ({"file": origin.file} if origin.file else {})
    return {"id": origin.file} if origin.file else {}


def _rounded(fraction: float) -> float:
    return round(float(fraction), _DECIMALS)
