"""doccano: a text, and its entities as triples or objects under a key that varies by release."""

from collections import Counter

from cmvner.corpus.formats.offsets.fields import Fields, entities_in, mention_in, text_in
from cmvner.corpus.formats.offsets.tagging import AnnotatedText
from cmvner.corpus.formats.word_lists import is_string_list
from cmvner.corpus.read_options import ReadOptions

EXAMPLE = '{"text": "Ada sang", "label": [[0, 3, "PER"]]}'
# "entities" is first, because a record that has it may have its whole text's class in "label".
_KEYS = ("entities", "label", "labels", "annotations")


def knows(record: Fields, options: ReadOptions) -> bool:
    return bool(_keys_in(record, options))


def annotated_text(
    record: Fields, place: str, options: ReadOptions, counts: Counter[str]
) -> AnnotatedText:
    keys = _keys_in(record, options)
    filled = [key for key in keys if _may_be_entities(record[key])]
    mentions = list(map(mention_in, entities_in(record, (filled or keys)[0], options, counts)))
    return AnnotatedText(text_in(record, options), mentions, place, is_from_browser=True)


def _may_be_entities(value: object) -> bool:
    return isinstance(value, list) and not is_string_list(value)


def _keys_in(record: Fields, options: ReadOptions) -> list[str]:
    keys = [options.tag_column] if options.tag_column else _KEYS
    return [key for key in keys if key in record]
