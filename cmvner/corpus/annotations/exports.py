"""Labelled JSON: which tool wrote a record, and the entities that it has.

A tool exports the fields that it imported, even another tool's, and adds its own after them. Only
its own have people's corrections.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from cmvner.corpus import field_names
from cmvner.corpus.annotations.label_studio import LabelStudio, has_regions
from cmvner.corpus.annotations.tagging import read_annotated
from cmvner.corpus.annotations.texts import (
    FURTHER_ANNOTATIONS,
    AnnotatedText,
    Mention,
    list_in,
    mention_in,
    text_in,
)
from cmvner.corpus.json_values import Fields, Record, json_records
from cmvner.corpus.lines import LineError, located, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import Reading, TaggedWords
from cmvner.corpus.word_lists import EXAMPLE, is_string_list, list_keys, read_word_lists
from cmvner.errors import InputError

_KEYS = ("label", "spans", "ents", "entities", "labels", "annotations")
_TURNED_DOWN = ("reject", "ignore")


def read_json_corpus(lines: Iterable[str], reading: Reading) -> Iterator[TaggedWords]:
    """The first record settles whether the file has lists of words, or texts with offsets."""
    records = (
        Record(value, place)
        for whole, place in json_records(lines, reading.name, reading.first_number)
        for value in _unwrapped(whole)
    )
    head = list(islice(records, 1))
    first = head[0].value if head else None
    if not (isinstance(first, dict) and _is_export(first, reading.options)):
        reading.findings.append("JSON Lines")
        return read_word_lists(chain(head, records), reading)
    reading.findings.append("JSON with offsets")
    if _tool(first) == "Label Studio":
        head += islice(records, 999)
    studio = LabelStudio((task for task, _ in head if isinstance(task, dict)), reading)
    texts = _texts(chain(head, records), studio, reading)
    return read_annotated(_merged(texts, reading.counts), reading)


def _tool(record: Fields) -> str | None:
    """The tool that wrote the record last."""
    for key, value in reversed(record.items()):
        match key, value:
            case "annotation_id", _:
                return "Label Studio"
            case "answer", "accept" | "reject" | "ignore":
                return "Prodigy"
            case ("Comments", list()) | ("label", [list(), *_]) if _entities_key(record):
                return "doccano"
    return "Label Studio" if isinstance(record.get("data"), dict) or has_regions(record) else None


def _is_export(record: Fields, options: ReadOptions) -> bool:
    """Whether to read its text and offsets, rather than its lists of words and tags.

    Offsets that no tool vouches for may count words or characters, so beside words they lose.
    """
    lists = list_keys(record)
    filled = list(filter(record.get, lists))
    if options.word_column in lists or options.tag_column in filled:
        return False
    has_text = isinstance(record.get(options.word_column or "text"), str)
    tool = _tool(record)
    if not field_names.named(lists, field_names.WORD):
        return has_text or bool(tool) or not (filled or record.keys().isdisjoint(_KEYS))
    if tool == "Label Studio":
        return "annotator" in record or has_regions(record)
    if tool and ("Comments" in record or "_view_id" in record):
        return True
    if tool == "Prodigy":
        return has_text and ("spans" in record or not filled)
    return has_text and (bool(tool) or (record.get("label") == [] and bool(filled)))


def _texts(
    records: Iterable[Record], studio: LabelStudio, reading: Reading
) -> Iterator[AnnotatedText]:
    """Exports may have been joined, so each record has its own tool."""
    flag, is_any_known = reading.options.tag_column, False
    for record, place in records:
        if not isinstance(record, dict):
            raise InputError(f"{place}: not a JSON object; mend or remove it")
        tool, lists, found = _tool(record), _span_groups(record) | record, None
        keys = [flag] if flag else ["spans"] if tool == "Prodigy" else _KEYS
        has_key = not lists.keys().isdisjoint(keys)
        is_any_known |= tool == "Label Studio" or has_key
        with located(place):
            if tool == "Label Studio":
                found = studio.read(record, place)
            elif tool == "Prodigy":
                found = _prodigy(record, place, reading)
            elif has_key or not reading.tags:
                found = _plain(lists, place, reading)
            else:
                reading.counts["records without annotations left out"] += 1
        if found:
            yield found
    if reading.tags and not is_any_known:
        known = ", ".join(map(shown, [flag] if flag else _KEYS))
        raise InputError(
            f"{reading.name}: its texts have no entities under {known}; if they have any, name "
            'the key with --tag_column; or write records like {"text": "Ada sang", "label": '
            f'[[0, 3, "PER"]]}} or {EXAMPLE}'
        )


def _plain(record: Fields, place: str, reading: Reading) -> AnnotatedText:
    """doccano's and spaCy's records, and those that scripts write like them."""
    key = _entities_key(record) or next((key for key in _KEYS if key in record), "label")
    if isinstance(groups := record.get("spans"), dict):
        key = "ents" if key == "spans" else key
        if reading.options.tag_column == "spans":
            record["spans"] = [span for name in groups for span in list_in(groups, name)]
    mentions = _mentions(record, key, reading, is_sure="Comments" in record)
    text = text_in(record, reading.options.word_column)
    is_from_script = key in ("spans", "ents")  # It writes texts without entities on purpose.
    is_finished = is_from_script and not reading.options.unlabelled
    return AnnotatedText(text, mentions, place, not is_from_script, is_finished)


def _prodigy(record: Fields, place: str, reading: Reading) -> AnnotatedText | None:
    if record["answer"] in _TURNED_DOWN:
        reading.counts["rejected or ignored records left out"] += 1
        return None
    is_review = record.get("_view_id") == "review"
    view = record.get("view_id" if is_review else "_view_id")
    if view in ("ner", "spans") and reading.tags:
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
        reading.counts["tasks of other kinds left out"] += 1
        return None
    mentions = _mentions(record, "spans", reading, is_sure=bool(view))
    text = text_in(record, reading.options.word_column)
    task = (str(record["_input_hash"]), text, "Prodigy") if "_input_hash" in record else None
    time = str(record.get("_timestamp") or "")
    return AnnotatedText(
        text, mentions, place, is_finished=True, task=task, rank=(is_review,), time=time
    )


def _mentions(record: Fields, key: str, reading: Reading, is_sure: bool) -> list[Mention]:
    """Those under --tag_column, or else under `key`. Other lists of offsets are reported."""
    items = list_in(record, reading.options.tag_column or key)
    for other in () if reading.options.tag_column else record:
        if other != key and _has_offsets(record[other]):
            if not (items or is_sure):
                raise LineError(
                    f"{shown(key)} has no entities, but {shown(other)} has; name the one to "
                    "read with --tag_column"
                )
            reading.counts[f"lists in {shown(other)} left out (--tag_column reads them)"] += 1
    kept = [i for i in items if not (isinstance(i, dict) and i.get("answer") in _TURNED_DOWN)]
    reading.counts["rejected entities left out"] += len(items) - len(kept)
    return list(map(mention_in, kept))


def _merged(texts: Iterable[AnnotatedText], counts: Counter[str]) -> Iterator[AnnotatedText]:
    """One text for each task, in the place of its first record.

    Prodigy's passes over a text are of equal rank, and add up. Where they overlap, the later wins.
    """
    tasks: dict[Hashable, list[AnnotatedText]] = {}
    for number, each in enumerate(texts):
        if tasks or each.task:
            tasks.setdefault(each.task or number, []).append(each)
        else:
            yield each
    for versions in tasks.values():
        rank = max(each.rank for each in versions)
        best = [each for each in reversed(versions) if each.rank == rank]
        best.sort(key=lambda each: each.time, reverse=True)
        counts[FURTHER_ANNOTATIONS] += len(versions) - len(best)
        counts["copies of a text merged"] += len(best) - 1
        found: list[Mention] = []
        for each in best:
            found += [
                mention._replace(place=each.place)
                for mention in dict.fromkeys(each.mentions)
                if not any(old.start < mention.end and mention.start < old.end for old in found)
            ]
        yield best[0]._replace(mentions=found)


def _entities_key(record: Fields) -> str | None:
    """doccano ends a record with "label", or with "entities" beside relations or intents."""
    # A list of strings is the whole text's classes.
    lists = [key for key in _KEYS if isinstance(record.get(key), list)]
    lists = [key for key in lists if not (record[key] and is_string_list(record[key]))]
    own = [key for key in record if key in ("label", "entities") and key in lists]
    if own and ("relations" in record or "cats" in record):
        return own[-1]
    # Scripts write the later keys, and may leave some of them empty.
    return next((key for key in lists if record[key] or key in _KEYS[:3]), next(iter(lists), None))


def _has_offsets(value: object) -> bool:
    with suppress(LineError):
        return isinstance(value, list) and bool(value and mention_in(value[0]))
    return False


def _span_groups(record: Fields) -> Fields:
    return record["spans"] if isinstance(record.get("spans"), dict) else {}


def _unwrapped(value: Any) -> list[Any]:
    """The plain records in one of spaCy's or Dataturks' nested ones. Others stay as they are."""
    match value:
        case [str(text), {"entities": entities}]:
            return [{"text": text, "ents": entities, "spans": _span_groups(value[1])}]
        case {"classes": _, "annotations": list(pairs)}:  # NER Annotator; null is a skipped text.
            return [record for pair in pairs if pair for record in _unwrapped(pair)]
        case {"paragraphs": list(paragraphs)}:  # spaCy 2
            with suppress(KeyError, TypeError):
                return [
                    {
                        "doc_id": value.get("id"),
                        "tokens": [token["orth"] for token in sentence["tokens"]],
                        "ner": [token["ner"] for token in sentence["tokens"]],
                    }
                    for paragraph in paragraphs
                    for sentence in paragraph["sentences"]
                ] or [value]
        case {"content": str(text), "annotation": list(items)}:
            # Dataturks ends an entity at its last character, not after it.
            with suppress(KeyError, TypeError, ValueError):
                items = [
                    point | {"end": str(int(point["end"]) + 1), "label": kind}
                    for i in items
                    for kind in ([i["label"]] if isinstance(i["label"], str) else i["label"])
                    for point in i["points"]
                ]
            return [value | {"text": text, "entities": items}]
        case {"content": str(text), "annotation": None}:
            return [value | {"text": text}]
    return [value]
