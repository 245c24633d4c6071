"""An error analysis as tables for the terminal, and as a page on which to browse the errors."""

import json
import re
from collections.abc import Iterator
from importlib.resources import files
from string import Template
from typing import NamedTuple

from cmvner.scoring.error_analysis import CHANGES, OUTCOMES, ErrorAnalysis, Summary
from cmvner.util.console import format_table, percent

# A terminal would obey these, or take them for the end of a line.
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")
_NAME_CHARACTERS = 60
_CHANGE_TITLES = {
    "fixed": "Fixed (right in this system, wrong in the other)",
    "broken": "Broken (wrong in this system, right in the other)",
    "spurious_removed": "Spurious removed (only the other system has them)",
    "spurious_added": "Spurious added (only this system has them)",
}


class ErrorTable(NamedTuple):
    title: str
    # The first is the header.
    rows: list[list[str]]
    text_columns: int = 1


def error_text(summary: Summary) -> str:
    paragraphs = []
    for title, rows, text_columns in (*_figure_tables(summary), *_example_tables(summary)):
        cells = [[_CONTROL.sub(lambda c: ascii(c[0])[1:-1], cell) for cell in row] for row in rows]
        paragraphs.append(f"{title}\n{format_table(cells, text_columns)}")
    return "\n\n".join(paragraphs)


def error_page(analysis: ErrorAnalysis, summary: Summary) -> str:
    """One HTML file that loads nothing else."""
    text = analysis.text
    data = {
        "files": [system.file.name for system in analysis.systems],
        "kinds": OUTCOMES,
        "changes": CHANGES,
        "tables": [table._asdict() for table in _figure_tables(summary)],
        "words": text.words,
        "sentenceStarts": text.sentence_starts,
        "documentStarts": analysis.document_starts,
        "layers": [analysis.gold, *(system.entities for system in analysis.systems)],
        "entities": [
            {
                **span._asdict(),
                "line": text.line_numbers[span.start],
                "verdicts": analysis.verdicts_on(span),
                "change": analysis.change_at(span),
            }
            for span in analysis.judged
        ],
    }
    template, style, script = (
        files("cmvner.scoring").joinpath(f"error_page.{suffix}").read_text(encoding="utf-8")
        for suffix in ("html", "css", "js")
    )
    # Without a "<", no word can end the element that holds the data, or open a comment in it.
    embedded = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")
    return Template(template).substitute(style=style, script=script, data=embedded)


def _figure_tables(summary: Summary) -> Iterator[ErrorTable]:
    systems = {"this": summary} | ({"other": summary["against"]} if "against" in summary else {})
    yield _totals(systems)
    if summary["by_type"]:
        yield _confusion(summary["by_type"])
    yield _recall("Recall by length", "words", {n: s["by_length"] for n, s in systems.items()})
    if "seen" in summary:
        groups = {n: {g: s[g] for g in ("seen", "unseen")} for n, s in systems.items()}
        yield _recall("Recall by whether a name is an entity in training", "name", groups)
    if "against" in summary:
        rows = [["change", "entities"], *([_spaced(c), str(summary[c])] for c in CHANGES)]
        yield ErrorTable("Changes from the other system", rows)
        yield _consistency(summary)


def _example_tables(summary: Summary) -> Iterator[ErrorTable]:
    if summary["commonest"]:
        yield _examples("Commonest errors", summary["commonest"])
    for change, examples in summary.get("commonest_changes", {}).items():
        if examples:
            count = sum(example["count"] for example in examples)
            yield _examples(f"{_CHANGE_TITLES[change]}: {count} of {summary[change]}", examples)


def _totals(systems: dict[str, Summary]) -> ErrorTable:
    rows = [["entities", *systems]]
    for name in (*OUTCOMES, "gold", "found"):
        rows.append([_spaced(name), *(str(system[name]) for system in systems.values())])
    for name in ("precision", "recall", "F1"):
        rows.append([name, *(percent(system[name.lower()]) for system in systems.values())])
    return ErrorTable("Totals", rows)


def _confusion(by_type: Summary) -> ErrorTable:
    without_a_span = ("wrong_boundary", "wrong_both", "missed")
    rows = [["gold", *map(_type_name, by_type), *map(_spaced, without_a_span)]]
    for name, of_type in by_type.items():
        taken_for = of_type["taken_for"] | {name: of_type["correct"]}
        counts = [taken_for.get(n, 0) for n in by_type] + [of_type[k] for k in without_a_span]
        rows.append([_type_name(name), *map(str, counts)])
    spurious = [str(of_type["spurious"]) for of_type in by_type.values()]
    rows.append(["spurious", *spurious, *[""] * len(without_a_span)])
    return ErrorTable("Confusion: each gold type by the type predicted for the same words", rows)


def _recall(title: str, heading: str, systems: dict[str, Summary]) -> ErrorTable:
    rows = [[heading, "gold", *systems]]
    for group, counts in systems["this"].items():
        shares = [_share(system[group]["correct"], counts["gold"]) for system in systems.values()]
        rows.append([group, str(counts["gold"]), *shares])
    return ErrorTable(title, rows)


def _consistency(summary: Summary) -> ErrorTable:
    rows = [["tags", "repeated names", "one type", "share"]]
    for name, counts in (
        ("gold", summary["gold_consistency"]),
        ("this", summary["consistency"]),
        ("other", summary["against"]["consistency"]),
    ):
        repeated, one_type = counts["repeated"], counts["one_type"]
        rows.append([name, str(repeated), str(one_type), _share(one_type, repeated)])
    scope = "their document" if summary["documents"] > 1 else "the file (no -DOCSTART- divides it)"
    return ErrorTable(f"Names that keep one type throughout {scope}", rows)


def _examples(title: str, examples: list[Summary]) -> ErrorTable:
    other = ["other"] if "against" in examples[0] else []
    rows = [["count", "line", "kind", "gold", "this", *other, "context"]]
    for example in examples:
        sides = [example, example["against"]] if other else [example]
        kind = next(side["kind"] for side in sides if side["kind"] not in ("correct", None))
        gold = "-" if example["gold"] is None else _type_name(example["gold"])
        predicted = [_predicted(side["predicted"], example["text"]) for side in sides]
        context = f"{example['before']} [{_short(example['text'])}] {example['after']}".strip()
        figures = [str(example["count"]), str(example["line"])]
        rows.append([*figures, _spaced(kind), gold, *predicted, context])
    return ErrorTable(title, rows, text_columns=len(rows[0]))


def _predicted(entities: list[Summary], text: str) -> str:
    cells = [
        _type_name(entity["type"]) + ("" if entity["text"] == text else f" [{entity['text']}]")
        for entity in entities
    ]
    return _short(", ".join(cells)) or "-"


def _short(text: str) -> str:
    return text if len(text) <= _NAME_CHARACTERS else text[: _NAME_CHARACTERS - 3] + "..."


def _share(part: int, whole: int) -> str:
    return percent(part / whole) if whole else "-"


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _type_name(name: str) -> str:
    return name or "untyped"
