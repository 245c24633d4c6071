"""What header rows and JSON keys call the words, the tags and the other fields."""

import re
from collections.abc import Collection, Sequence

# Each role has its patterns in order of preference.
WORD = ("tokens?|words?|forms?|wordform|tokentext", "text|sana|wort|woord|palabra|mot")
TAG = (
    "(ner?|entity|bio|iob2?|gold|true)(tags?|labels?)?|necoarselit",
    "tags?|labels?",
    "entities|class|annotation|luokka|etiqueta",
)
GOLD = ("y?(gold|true|truth|reference|expected)(tags?|labels?)?",)
PREDICTED = ("y?(preds?|predicted|predictions?|guess(ed)?)(tags?|labels?)?",)
CONFIDENCE = ("confidences?|conf|probability|prob|score",)
SENTENCE = ("(sentence|sent)(id|idx|index|no|nr|num|number)", "sentence|sent|sid|lause|satz|zin")
DOCUMENT = ("(document|doc)(id|idx|index|no|nr|num|number)?",)
NOT_WORDS = ("[ux]?pos(tags?)?|chunk(tags?)?|lemma|id|index",)
TEXT = (
    "texts?|(full|raw|plain)text",
    "contents?|body|tekst|teksti|texte|texto|testo",
    "sentence|paragraph|passage|document|article|abstract|tweet|message|comment|review",
)
_ID = ("id", "(doc|document|text|record)id|g?uu?id|identifier")
_OTHER_ID = re.compile(r".*(?:[ _-](?i:id)|[a-z]I[Dd])")  # tweet_id, postId
# Beside one of these stands who wrote a text, or a tool's own note, and not which text it is.
_NOT_THE_TEXTS = re.compile("user|author|annotator|parent|reply|^_", re.IGNORECASE)


def named(names: Sequence[str], role: Sequence[str]) -> list[int]:
    """The places of the names that fit the role best. Case and punctuation do not count."""
    plain = [re.sub(r"[\W_]", "", name[:100]).lower() for name in names]
    for pattern in role:
        if places := [i for i, name in enumerate(plain) if re.fullmatch(pattern, name)]:
            return places
    return []


def among(names: Collection[str], role: Sequence[str]) -> list[str]:
    """As `named`, but the names themselves."""
    names = list(names)
    return [names[place] for place in named(names, role)]


def text_among(names: Collection[str]) -> str | None:
    return next(iter(among(names, TEXT)), None)


def id_among(names: Collection[str]) -> str | None:
    if usual := among(names, _ID):
        return usual[0]
    others = [n for n in names if _OTHER_ID.fullmatch(n[:100]) and not _NOT_THE_TEXTS.search(n)]
    return others[0] if len(others) == 1 else None
