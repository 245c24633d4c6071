"""The annotation tools' JSON: which tool wrote a record, and the entities that it has."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from cmvner.corpus.formats.json_values import Record
from cmvner.corpus.formats.offsets.fields import Annotation, Fields, list_in, mention_in, text_in
from cmvner.corpus.formats.offsets.label_studio import FURTHER, LabelStudio, has_regions
from cmvner.corpus.formats.offsets.units import AnnotatedText, Mention
from cmvner.corpus.formats.word_lists import EXAMPLE, is_string_list
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.errors import InputError

KEYS = ("label", "spans", "ents", "entities", "labels", "annotations")
_TURNED_DOWN = ("reject", "ignore")


def last_tool(record: Fields) -> str | None:
    """A tool exports the fields that it imported, even another tool's, and adds its own last."""
    for key, value in reversed(record.items()):
        match key, value:
            case "annotation_id", _:
                return "Label Studio"
            case "answer", "accept" | "reject" | "ignore":
                return "Prodigy"
            case ("Comments", list()) | ("label", [list(), *_]) if _entities_key(record):
                return "doccano"
    return "Label Studio" if isinstance(record.get("data"), dict) or has_regions(record) else None


def unwrapped(value: Any) -> Iterator[Any]:
    """The plain records in one of spaCy's or Dataturks' nested ones. Others stay as they are."""
    match value:
        case [str(text), {"entities": entities}]:
            yield {"text": text, "ents": entities, "spans": _span_groups(value[1])}
        case {"classes": _, "annotations": list(pairs)}:  # NER Annotator; null is a skipped text.
            for pair in filter(None, pairs):
                yield from unwrapped(pair)
        case {"paragraphs": list(paragraphs)}:
            yield from _word_lists(value.get("id"), paragraphs) or [value]
        case {"content": str(text), "annotation": list(items)}:
            yield value | {"text": text, "entities": _dataturks_entities(items)}
        case {"content": str(text), "annotation": None}:
            yield value | {"text": text}
        case _:
            yield value


class ExportReader:
    """Exports may have been joined, so each record has its own tool."""

    def __init__(self, options: ReadOptions, needs_entities: bool, counts: Counter[str]) -> None:
        self._options, self._needs_entities, self._counts = options, needs_entities, counts

    def annotations(self, records: Iterator[Record], name: str) -> Iterator[Annotation]:
        """One for each task, in the place of its first record."""
        tasks: dict[Hashable, list[Annotation]] = {}
        for number, each in enumerate(self._read(records, name)):
            if tasks or each.task:
                tasks.setdefault(each.task or number, []).append(each)
            else:
                yield each
        yield from map(self._merged, tasks.values())

    def _read(self, records: Iterator[Record], name: str) -> Iterator[Annotation]:
        key, is_any_known = self._options.tag_column, False
        head = [next(records)]
        if last_tool(head[0].value) == "Label Studio":
            head += islice(records, 999)
        tasks = (task for task, *_ in head if isinstance(task, dict))
        studio = LabelStudio(tasks, self._options, self._counts)
        for record, _, place in chain(head, records):
            try:
                if not isinstance(record, dict):
                    raise LineError("not a JSON object; mend or remove it")
                tool, lists = last_tool(record), _span_groups(record) | record
                keys = [key] if key else ["spans"] if tool == "Prodigy" else KEYS
                has_key = not lists.keys().isdisjoint(keys)
                is_any_known |= tool == "Label Studio" or has_key
                if tool == "Label Studio":
                    found = studio.annotation(record, place)
                elif tool == "Prodigy":
                    found = self._prodigy(record, place)
                elif has_key or not self._needs_entities:
                    found = self._plain(lists, place)
                else:
                    self._counts["records without annotations left out"] += 1
                    continue
            except LineError as error:
                raise InputError(f"{place}: {error}") from None
            if found:
                yield found
        if self._needs_entities and not is_any_known:
            known = ", ".join(map(shown, [key] if key else KEYS))
            raise InputError(
                f"{name}: its texts have no entities under {known}; if they have any, name the key "
                'with --tag_column; or write records like {"text": "Ada sang", "label": '
                f'[[0, 3, "PER"]]}} or {EXAMPLE}'
            )

    def _plain(self, record: Fields, place: str) -> Annotation:
        """doccano's and spaCy's records, and those that scripts write like them."""
        key = _entities_key(record) or next((key for key in KEYS if key in record), "label")
        if isinstance(groups := record.get("spans"), dict):
            key = "ents" if key == "spans" else key
            if self._options.tag_column == "spans":
                record["spans"] = [span for name in groups for span in list_in(groups, name)]
        mentions = self._mentions(record, key, is_sure="Comments" in record)
        text = text_in(record, self._options.word_column)
        is_from_script = key in ("spans", "ents")  # It writes texts without entities on purpose.
        is_finished = is_from_script and not self._options.unlabelled
        return Annotation(AnnotatedText(text, mentions, place, not is_from_script), is_finished)

    def _prodigy(self, record: Fields, place: str) -> Annotation | None:
        if record["answer"] in _TURNED_DOWN:
            self._counts["rejected or ignored records left out"] += 1
            return None
        is_review = record.get("_view_id") == "review"
        view = record.get("view_id" if is_review else "_view_id")
        if view in ("ner", "spans") and self._needs_entities:
            raise LineError(
                f'this is a binary task of Prodigy\'s ("_view_id" is "{view}"), which leaves the '
                "text's other words unknown; complete such tasks with ner.silver-to-gold or "
                "ner.manual and export that data set, or remove them"
            )
        # An accepted text without entities may lack "spans".
        has_words = "spans" in record or "tokens" in record
        is_class = "label" in record or "options" in record
        if not (
            view in ("ner_manual", "spans_manual", "ner", "spans")
            or (view in ("blocks", "relations", None) and has_words)
            or (view is None and not is_class)
        ):
            self._counts["tasks of other kinds left out"] += 1
            return None
        mentions = self._mentions(record, "spans", is_sure=bool(view))
        text = text_in(record, self._options.word_column)
        task = (str(record["_input_hash"]), text, "Prodigy") if "_input_hash" in record else None
        return Annotation(AnnotatedText(text, mentions, place), True, task, (is_review,))

    def _mentions(self, record: Fields, key: str, is_sure: bool) -> list[Mention]:
        """Those under --tag_column, or else the tool's own key. No others vanish unannounced."""
        items = list_in(record, self._options.tag_column or key)
        for other in () if self._options.tag_column else record:
            if other != key and _has_offsets(record[other]):
                if not (items or is_sure):
                    raise LineError(
                        f"{shown(key)} has no entities, but {shown(other)} has; name the one to "
                        "read with --tag_column"
                    )
                self._counts[f"lists in {shown(other)} left out (--tag_column reads them)"] += 1
        kept = [i for i in items if not (isinstance(i, dict) and i.get("answer") in _TURNED_DOWN)]
        self._counts["rejected entities left out"] += len(items) - len(kept)
        return list(map(mention_in, kept))

    def _merged(self, versions: list[Annotation]) -> Annotation:
        """Prodigy's passes are of equal rank, and add up. Where they overlap, the later wins."""
        rank = max(each.rank for each in versions)
        best = [each for each in reversed(versions) if each.rank == rank]
        self._counts[FURTHER] += len(versions) - len(best)
        self._counts["copies of a text merged"] += len(best) - 1
        found: list[Mention] = []
        for _, mentions, place, _ in (each.content for each in best):
            found += [
                mention._replace(place=place)
                for mention in dict.fromkeys(mentions)
                if not any(
                    later.start < mention.end and mention.start < later.end for later in found
                )
            ]
        return best[0]._replace(content=best[0].content._replace(mentions=found))


def _entities_key(record: Fields) -> str | None:
    """doccano ends a record with "label", or with "entities" beside relations or intents."""
    # A list of strings is the whole text's classes.
    lists = [key for key in KEYS if isinstance(record.get(key), list)]
    lists = [key for key in lists if not (record[key] and is_string_list(record[key]))]
    own = [key for key in record if key in ("label", "entities") and key in lists]
    if own and ("relations" in record or "cats" in record):
        return own[-1]
    # Scripts write the later keys, and may leave some of them empty.
    return next((key for key in lists if record[key] or key in KEYS[:3]), next(iter(lists), None))


def _has_offsets(value: object) -> bool:
    with suppress(LineError):
        return isinstance(value, list) and bool(value and mention_in(value[0]))
    return False


def _span_groups(record: Fields) -> Fields:
    return record["spans"] if isinstance(record.get("spans"), dict) else {}


def _word_lists(document: object, paragraphs: list[Any]) -> list[Fields]:
    with suppress(KeyError, TypeError):
        return [
            {
                "doc_id": document,
                "tokens": [token["orth"] for token in sentence["tokens"]],
                "ner": [token["ner"] for token in sentence["tokens"]],
            }
            for paragraph in paragraphs
            for sentence in paragraph["sentences"]
        ]
    return []


def _dataturks_entities(items: list[Any]) -> list[Any]:
    """An entity ends at its last character, not after it."""
    with suppress(KeyError, TypeError, ValueError):
        return [
            point | {"end": str(int(point["end"]) + 1), "label": kind}
            for each in items
            for kind in ([each["label"]] if isinstance(each["label"], str) else each["label"])
            for point in each["points"]
        ]
    return items
