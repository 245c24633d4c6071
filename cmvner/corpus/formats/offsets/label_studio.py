"""Label Studio's JSON, with a record for each task, and JSON-MIN, with one for each annotation."""

from collections import Counter
from typing import Any

from cmvner.corpus.formats.offsets.fields import Fields, list_in, mention_in, text_in
from cmvner.corpus.formats.offsets.tagging import AnnotatedText
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import ReadOptions

_FURTHER = "further annotations of a task left out"
_UNANNOTATED = "cancelled or unannotated tasks left out"
# What JSON-MIN adds to a task's data.
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


def knows(record: Fields, options: ReadOptions) -> bool:
    return isinstance(record.get("data"), dict) or "annotation_id" in record or _has_regions(record)


def repeats_task(record: Fields, tasks: set[str], counts: Counter[str]) -> bool:
    """Whether this is a record of JSON-MIN for one of the tasks so far, which it is added to."""
    if not (record.get("annotation_id") and "id" in record):
        return False
    # Ids alone would clash where the exports of two servers were joined.
    task = f"{record['id']} {hash(str(record.get('text')))}"
    is_repeat = task in tasks
    counts[_FURTHER] += is_repeat
    tasks.add(task)
    return is_repeat


def annotated_text(
    record: Fields, place: str, options: ReadOptions, counts: Counter[str]
) -> AnnotatedText | None:
    if isinstance(data := record.get("data"), dict):
        controls = _chosen_result(record, counts)
    else:
        data = {key: value for key, value in record.items() if key not in _BOOKKEEPING}
        controls = _regions_by_control(data) if record.get("annotation_id", True) else None
    if controls is None:
        counts[_UNANNOTATED] += 1
        return None
    mentions = []
    for control, region in controls:
        if region.get("labels") and options.tag_column in (None, control):
            mentions += [mention_in(region | {"label": kind}) for kind in list_in(region, "labels")]
        else:
            counts["annotations that are no entities left out"] += 1
    return AnnotatedText(_text_of(data, options), mentions, place, is_from_browser=True)


def _chosen_result(task: Fields, counts: Counter[str]) -> list[tuple[Any, Fields]] | None:
    """That of the ground truth, or else of the first annotation. Predictions are not read."""
    # Before release 1.0, annotations were completions.
    annotations = _objects(list_in(task, "annotations") or list_in(task, "completions"))
    kept = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    if not kept:
        return None
    counts[_FURTHER] += len(kept) - 1
    chosen = next((each for each in kept if each.get("ground_truth")), kept[0])
    result = _objects(list_in(chosen, "result"))
    values = _objects([each.get("value") or {} for each in result])
    return [(each.get("from_name"), value) for each, value in zip(result, values, strict=True)]


def _regions_by_control(data: Fields) -> list[tuple[Any, Fields]]:
    """A project names its controls freely, and JSON-MIN has each one's regions under its name."""
    lists = ((key, value) for key, value in data.items() if isinstance(value, list))
    return [(key, item) for key, items in lists for item in items if isinstance(item, dict)]


def _has_regions(record: Fields) -> bool:
    return any("labels" in region for _, region in _regions_by_control(record))


def _text_of(data: Fields, options: ReadOptions) -> str:
    keys = [key for key, value in data.items() if isinstance(value, str)]
    if options.word_column or "text" in keys or not keys:
        return text_in(data, options)
    if len(keys) > 1:
        raise LineError(
            f"the text could be {' or '.join(map(shown, keys[:5]))}; choose with --word_column"
        )
    return data[keys[0]]


def _objects(items: list[Any]) -> list[Fields]:
    if not all(isinstance(item, dict) for item in items):
        raise LineError("an annotation is not a JSON object; export the project again, as JSON")
    return items
