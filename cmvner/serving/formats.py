"""Tagged sentences as columns and as JSON."""

import json
import re
from typing import Any

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.corpus.json_values import as_written
from cmvner.corpus.sentences import Origin
from cmvner.corpus.tags import without_end_marks
from cmvner.corpus.text import SURROGATE
from cmvner.taggers.tagger import TaggedSentence

FORMAT_VERSION = 1
_DECIMALS = 4
# JSON allows these in a string, but readers would break at a line end, and UTF-8 at a surrogate.
_ESCAPED = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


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
        heading = "# newdoc\n" if origin.name is None else f"# newdoc id = {_id(origin.name)}\n"
    if origin.is_sentence and list(tagged.sentence.words) != [DOCUMENT_MARKER]:
        heading += f"# sent_id = {_id(origin.id)}\n"
    return f"{heading}{as_columns(tagged, confidences)}\n"


def _id(name: object) -> str:
    is_plain = isinstance(name, str) and name.isprintable() and name == name.strip(' "') != ""
    return str(name) if is_plain else _one_line(as_written(name))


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
    return _one_line(f"{{{', '.join(fields)}}}") + "\n"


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


def _origin_fields(origin: Origin) -> dict[str, object]:
    """Records of two files may have the same id, so they tell their file too."""
    if origin.is_record:
        return {"id": origin.id} | ({"file": origin.file} if origin.file else {})
    return {"id": origin.file} if origin.file else {}


def _one_line(line: str) -> str:
    return _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _rounded(fraction: float) -> float:
    return round(float(fraction), _DECIMALS)
