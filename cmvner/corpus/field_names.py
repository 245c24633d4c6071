"""What header rows and JSON keys call the words, the tags and the other fields."""

import re
from collections.abc import Sequence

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


def named(names: Sequence[str], role: Sequence[str]) -> list[int]:
    """The places of the names that fit the role best. Case and punctuation do not count."""
    plain = [re.sub(r"[\W_]", "", name[:100]).lower() for name in names]
    for pattern in role:
        if places := [i for i, name in enumerate(plain) if re.fullmatch(pattern, name)]:
            return places
    return []
