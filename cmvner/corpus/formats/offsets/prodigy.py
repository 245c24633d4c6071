"""Prodigy's db-out: {"text": …, "spans": [{"start": 0, "end": 3, "label": "PER"}], "answer": …}."""

from collections import Counter

from cmvner.corpus.formats.offsets.fields import Fields, entities_in, mention_in, text_in
from cmvner.corpus.formats.offsets.tagging import AnnotatedText
from cmvner.corpus.read_options import ReadOptions

_TURNED_DOWN = ("reject", "ignore")


def knows(record: Fields, options: ReadOptions) -> bool:
    has_spans = isinstance(record.get("spans"), list) and not options.tag_column
    return has_spans or record.get("answer") in ("accept", *_TURNED_DOWN)


def annotated_text(
    record: Fields, place: str, options: ReadOptions, counts: Counter[str]
) -> AnnotatedText | None:
    if record.get("answer") in _TURNED_DOWN:
        counts["rejected or ignored records left out"] += 1
        return None
    mentions = []
    # An accepted text without entities may lack the key.
    for span in entities_in(record, "spans", options, counts):
        if isinstance(span, dict) and span.get("answer") in _TURNED_DOWN:
            counts["rejected entities left out"] += 1
        else:
            mentions.append(mention_in(span))
    return AnnotatedText(text_in(record, options), mentions, place)
