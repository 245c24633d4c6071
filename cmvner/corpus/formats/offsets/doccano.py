"""doccano: a text, and its entities as triples or objects under a key that varies by release."""

from collections import Counter

from cmvner.corpus.formats.offsets.fields import Fields, list_in, mention_in, text_in
from cmvner.corpus.formats.offsets.tagging import AnnotatedText
from cmvner.corpus.read_options import ReadOptions

EXAMPLE = '{"text": "Ada sang", "label": [[0, 3, "PER"]]}'
# "entities" is first, because a record that has it may have its whole text's class in "label".
_KEYS = ("entities", "label", "labels", "annotations")


def knows(record: Fields, options: ReadOptions) -> bool:
    return bool(_keys_in(record, options))


def annotated_text(
    record: Fields, place: str, options: ReadOptions, counts: Counter[str]
) -> AnnotatedText:
    items = next(filter(None, (list_in(record, key) for key in _keys_in(record, options))), [])
    mentions = list(map(mention_in, items))
    return AnnotatedText(text_in(record, options), mentions, place, is_from_browser=True)


def _keys_in(record: Fields, options: ReadOptions) -> list[str]:
    keys = [options.tag_column] if options.tag_column else _KEYS
    present = [key for key in keys if key in record]
    return present[:1] if "entities" in present else present
