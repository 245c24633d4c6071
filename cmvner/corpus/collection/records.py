"""What a record is, and which of its fields are the text and the id."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cmvner.corpus import field_names

# As in field_names, in order of preference.
_TEXT = (
    "texts?|(full|raw|plain)text",
    "contents?|body|tekst|teksti|texte|texto|testo",
    "sentence|paragraph|passage|document|article|abstract|tweet|message|comment|review",
)
_ID = ("id", "(doc|document|text|record)id|g?uu?id|identifier")
_OTHER_ID = re.compile(r".*(?:[ _-](?i:id)|[a-z]I[Dd])")  # tweet_id, postId
# Beside one of these stands who wrote a text, or a tool's own note, and not which text it is.
_NOT_THE_TEXTS = re.compile("user|author|annotator|parent|reply|^_", re.IGNORECASE)


class TextRecord(NamedTuple):
    place: str
    text: str
    id: object  # any JSON value; None if it has none


def text_field(names: Sequence[str]) -> int | None:
    return next(iter(field_names.named(names, _TEXT)), None)


def id_field(names: Sequence[str]) -> int | None:
    if places := field_names.named(names, _ID):
        return places[0]
    others = [
        place
        for place, name in enumerate(names)
        if _OTHER_ID.fullmatch(name[:100]) and not _NOT_THE_TEXTS.search(name)
    ]
    return others[0] if len(others) == 1 else None


def fields_note(text: str, id: str | None) -> str:
    ids = f"ids in {id}" if id else "no ids (name them with --id_column)"
    return f"a document in each record, texts in {text}, {ids}"
