"""Label Studio's JSON, with a record for each task, and JSON-MIN, with one for each annotation."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from html.parser import HTMLParser
from itertools import accumulate
from typing import Any

from cmvner.corpus.annotations.texts import (
    FURTHER_ANNOTATIONS,
    AnnotatedText,
    Mention,
    list_in,
    mention_in,
    text_in,
)
from cmvner.corpus.json_values import Fields
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.sentences import Reading

# What JSON-MIN adds to a task's data.
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
# Where a region has its types. A taxonomy is last, since it may only refine a label.
_TYPE_KEYS = ("labels", "hypertextlabels", "htmllabels", "paragraphlabels", "taxonomy")
_ADDRESS = re.compile(r"/data/(upload|local-files)/.*|[a-z][\w-]{1,20}://\S+")
_BLOCK = re.compile("p|div|h[1-6r]|li|t[dhr]|d[dt]|[uo]l|table|pre|blockquote|section|article")
_PLAIN = 'write the plain text with records like {"text": …, "label": [[0, 3, "PER"]]}'


def has_regions(record: Fields) -> bool:
    return any(map(_type_key, _flat_regions(record)))


class LabelStudio:
    """The export lacks the project's settings, so the first tasks show what was labelled."""

    def __init__(self, head: Iterable[Fields], reading: Reading) -> None:
        self._control, self._counts = reading.options.tag_column, reading.counts
        fields: Counter[str] = Counter()
        self._is_html = False
        for task in head:
            with suppress(LineError):  # It is raised again when the task is read.
                data, regions = _parts(task, Counter())
                for region in filter(self._is_entity, regions or ()):
                    fields[region["to_name"]] += isinstance(data.get(region["to_name"]), str)
                    self._is_html |= "startOffset" in region
        labelled = "text" if fields["text"] else max(+fields, key=fields.__getitem__, default=None)
        self._field = reading.options.word_column or labelled
        self._has_one_name = len(fields) == 1

    def read(self, record: Fields, place: str) -> AnnotatedText | None:
        data, regions = _parts(record, self._counts)
        if regions is None:
            self._counts["cancelled or unannotated tasks left out"] += 1
            return None
        field = self._field or _only_text_field(data)
        entities = list(filter(self._is_entity, regions))
        if not isinstance(data.get(field), str) and "paragraphlabels" in map(_type_key, entities):
            raise LineError(f"entities in a list of paragraphs cannot be placed; {_PLAIN}")
        text = text_in(data, field)
        self._counts[f"texts in {shown(field)}"] += field != "text"
        self._counts["annotations that are no entities left out"] += len(regions) - len(entities)
        own = self._lying_on(field, data, entities)
        own.sort(key=lambda region: _type_key(region) == "taxonomy")
        mentions = [mention for region in own for mention in _mentions(region)]
        if _ADDRESS.fullmatch(text) and not all(m.quote and m.quote in text for m in mentions):
            raise LineError(
                f"{shown(text)} is a file's address, so the text is not in the export; replace "
                f"each address in {shown(field)} with its file's content"
            )
        if self._is_html and (not own or "startOffset" in own[0]):
            text, mentions = _Page(text).plain(mentions)
        # Ids alone would clash where the exports of two servers were joined.
        task = (str(record["id"]), text) if record.get("annotation_id") and "id" in record else None
        rank = _age(record, "annotation_id")
        return AnnotatedText(
            text, mentions, place, is_from_browser=True, is_finished=True, task=task, rank=rank
        )

    def _is_entity(self, region: Fields) -> bool:
        return bool(_type_key(region)) and self._control in (None, region["from_name"])

    def _lying_on(self, field: str, data: Fields, regions: list[Fields]) -> list[Fields]:
        """`to_name` is the name of a tag in the project's settings, and mostly of its field too."""
        are_quoted = all(r.get("text") and str(r["text"]) in data[field] for r in regions)
        if self._has_one_name and are_quoted:
            return regions  # The tag may be named "text", and yet show another field.
        names = {region["to_name"] for region in regions} - {""}
        others = {
            name for name in names - {field} if field in names or isinstance(data.get(name), str)
        }
        # In JSON-MIN, only an entity's quote can show that it is from another field.
        quotes = [str(r["text"]) for r in regions if r.get("text") and not r["to_name"]]
        rest = " ".join(value for value in data.values() if isinstance(value, str))
        if len(names - others) > 1 or any(q not in data[field] and q in rest for q in quotes):
            controls = " or ".join(sorted({shown(region["from_name"]) for region in regions})[:5])
            raise LineError(
                f"not all entities lie on {shown(field)}, and the export does not say where they "
                f"do; give --tag_column {controls}, and the field of its text with --word_column"
            )
        own = [region for region in regions if region["to_name"] not in others]
        self._counts[f"entities outside {shown(field)} left out"] += len(regions) - len(own)
        return own


def _parts(record: Fields, counts: Counter[str]) -> tuple[Fields, list[Fields] | None]:
    """The data, and the regions of the ground truth or else the newest annotation, if any."""
    if not isinstance(record.get("data"), dict):
        data = {key: value for key, value in record.items() if key not in _BOOKKEEPING}
        return data, _flat_regions(data) if record.get("annotation_id", True) else None
    # Before release 1.0, annotations were completions.
    annotations = _objects(list_in(record, "annotations") or list_in(record, "completions"))
    kept = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    if not kept:
        return record["data"], None
    counts[FURTHER_ANNOTATIONS] += len(kept) - 1
    chosen = max(reversed(kept), key=lambda each: (bool(each.get("ground_truth")), _age(each)))
    results = _objects(list_in(chosen, "result"))
    return record["data"], [
        value | {key: str(result.get(key) or "") for key in ("from_name", "to_name")}
        for result in results
        for value in _objects([result.get("value") or {}])
    ]


def _age(annotation: Fields, id_key: str = "id") -> tuple[str, str]:
    """The newest is the greatest. Label Studio's own converter sorts by creation too."""
    return str(annotation.get("created_at") or ""), str(annotation.get(id_key) or "").zfill(20)


def _flat_regions(data: Fields) -> list[Fields]:
    """JSON-MIN has each control's regions under its name, and drops `to_name`."""
    return [
        item | {"from_name": key, "to_name": ""}
        for key, items in data.items()
        if isinstance(items, list)
        for item in items
        if isinstance(item, dict)
    ]


def _type_key(region: Fields) -> str | None:
    """A taxonomy without offsets classifies the whole text."""
    keys = _TYPE_KEYS if "start" in region else ("labels",)
    return next((key for key in keys if region.get(key)), None)


def _mentions(region: Fields) -> list[Mention]:
    offsets = region.get("globalOffsets") if "startOffset" in region else region
    if not isinstance(offsets, dict) or not (offsets is region or region.get("text")):
        raise LineError(
            f'a region of HTML lacks "globalOffsets" or "text", so it cannot be placed; {_PLAIN}'
        )
    # A taxonomy gives the path to each type.
    kinds = list_in(region, _type_key(region) or "labels")
    kinds = ["/".join(map(str, kind)) if isinstance(kind, list) else kind for kind in kinds]
    return [mention_in(offsets | {"text": region.get("text"), "label": kind}) for kind in kinds]


def _only_text_field(data: Fields) -> str:
    keys = [key for key, value in data.items() if isinstance(value, str)]
    if len(keys) > 1 and "text" not in keys:
        raise LineError(
            f"the text could be {' or '.join(map(shown, keys[:5]))}; choose with --word_column"
        )
    return keys[0] if len(keys) == 1 else "text"


def _objects(items: list[Any]) -> list[Fields]:
    if not all(isinstance(item, dict) for item in items):
        raise LineError("an annotation is not a JSON object; export the project again, as JSON")
    return items


class _Page(HTMLParser):
    """`globalOffsets` count the characters of the text nodes, and one for each <br>."""

    def __init__(self, html: str) -> None:
        super().__init__()
        # What each counted character becomes. A break between blocks joins the one before it.
        self._pieces = [""]
        self.feed(html.replace("\r\n", "\n"))
        self.close()

    def handle_data(self, data: str) -> None:
        self._pieces += [" "] * len(data) if self.cdata_elem in ("script", "style") else data

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "body":
            self._pieces = [""]
        self._pieces += "\n" * (tag == "br")
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if _BLOCK.fullmatch(tag) and not self._pieces[-1].endswith("\n\n"):
            self._pieces[-1] += "\n\n"

    def plain(self, mentions: list[Mention]) -> tuple[str, list[Mention]]:
        positions = dict(enumerate(accumulate(map(len, self._pieces))))
        return "".join(self._pieces), [
            each._replace(start=positions.get(each.start, -1), end=positions.get(each.end, -1))
            for each in mentions
        ]
