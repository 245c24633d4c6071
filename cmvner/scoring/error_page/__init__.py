"""One self-contained page on which to browse an error analysis."""

import json
from importlib.resources import files
from string import Template

from cmvner.scoring.error_analysis import ErrorAnalysis, Summary
from cmvner.scoring.error_kinds import CHANGES, KINDS
from cmvner.scoring.error_tables import figure_tables


def error_page(analysis: ErrorAnalysis, summary: Summary) -> str:
    text = analysis.text
    data = {
        "files": [system.file.name for system in analysis.systems],
        "kinds": KINDS,
        "changes": CHANGES,
        "tables": [table._asdict() for table in figure_tables(summary)],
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
        files(__name__).joinpath(name).read_text(encoding="utf-8")
        for name in ("index.html", "style.css", "script.js")
    )
    # Without a "<", no word can end the element that holds the data, or open a comment in it.
    embedded = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")
    return Template(template).substitute(style=style, script=script, data=embedded)
