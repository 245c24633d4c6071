"""Lists of entities that a notebook shows as highlighted text."""

import zlib
from collections.abc import Iterable
from html import escape
from operator import attrgetter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cmvner.taggers.tagger import Entity

# A notebook stores all that it shows.
TEXTS_SHOWN, CHARACTERS_SHOWN = 50, 20_000
# The classes keep MathJax, old and new, from reading what stands between two $ as a formula.
_TEXT = (
    '<div class="tex2jax_ignore mathjax_ignore" dir="auto" '
    'style="white-space: pre-wrap; line-height: 1.9">{}</div>'
)
_ENTITY = (
    '<mark title="confidence {confidence:.2f}" style="background: hsl({hue}, 80%, 85%); '
    'color: black; padding: 0.15em 0.3em; border-radius: 0.3em">'
    '{text} <b style="font-size: 0.7em">{type}</b></mark>'
)


class Entities(list["Entity"]):
    """The entities that were found in `text`."""

    def __init__(self, entities: Iterable["Entity"] = (), text: str = "") -> None:
        super().__init__(entities)
        self.text = text

    def _repr_html_(self) -> str:
        parts, done = [], 0
        for entity in sorted(self, key=attrgetter("start")):
            if done <= entity.start < CHARACTERS_SHOWN:
                parts += [escape(self.text[done : entity.start]), _marked(entity)]
                done = entity.end
        parts.append(escape(self.text[done:CHARACTERS_SHOWN]))
        rest = len(self.text) - max(done, CHARACTERS_SHOWN)
        return _TEXT.format("".join(parts)) + _more(rest, "characters")


class EntitiesByText(list[Entities]):
    def _repr_html_(self) -> str | None:
        shown = self[:TEXTS_SHOWN]
        if not shown or not all(isinstance(entities, Entities) for entities in shown):
            return None  # The notebook then shows a plain list.
        texts = "<hr>".join(entities._repr_html_() for entities in shown)
        return texts + _more(len(self) - TEXTS_SHOWN, "texts")


def _marked(entity: "Entity") -> str:
    hue = zlib.crc32(entity.type.encode()) % 360
    text, kind = escape(entity.text), escape(entity.type)
    return _ENTITY.format(confidence=entity.confidence, hue=hue, text=text, type=kind)


def _more(count: int, unit: str) -> str:
    return f"<p><i>{unit} not shown: {count:,}</i></p>" if count > 0 else ""
