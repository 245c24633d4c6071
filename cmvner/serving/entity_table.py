"""Entities as CSV, a row for each, with the other fields of their records."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from cmvner.corpus.lines import shown
from cmvner.errors import InputError
from cmvner.serving.formats import as_cell, entity_records, source_cells
from cmvner.taggers.tagger import TaggedSentence
from cmvner.util.console import spreadsheet_text, warn

_COLUMNS = (
    *("id", "text", "type", "start", "end", "confidence", "vote_share"),
    *("sentence", "file", "document"),
)
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?")


class EntityTable:
    def __init__(self, other_fields: Sequence[str]) -> None:
        self._others, self._known = other_fields, set(other_fields)

    def header(self) -> str:
        # Spreadsheets and databases ignore the case of a column's name.
        names = list(_COLUMNS)
        for name in self._others:
            while name.casefold() in map(str.casefold, names):
                name = f"record_{name}"
            names.append(name)
        return _row(names)

    def rows(self, tagged: TaggedSentence) -> str:
        sentence, fields = tagged.sentence, tagged.sentence.origin.other_fields
        for name in sorted(fields.keys() - self._known):
            self._known.add(name)
            warn(
                f"{shown(name)} is left out, because it came through a pipe after the header was "
                "settled; to keep it, save the input as a file and name that with --test_data"
            )
        shared = source_cells(sentence) | {"sentence": sentence.text}
        try:
            others = [as_cell(fields.get(name)) for name in self._others]
        except RecursionError:
            raise InputError(
                f"{shared['file'] or 'standard input'}: the record with {shown(sentence.text)} has "
                "a field that is nested too deeply for a cell; remove it, or give --format jsonl"
            ) from None
        return "".join(
            _row([*map((shared | entity).get, _COLUMNS), *others])
            for entity in entity_records(tagged)
        )


def _row(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(
        cell if _NEGATIVE_NUMBER.fullmatch(cell) else spreadsheet_text(cell)
        for cell in map(as_cell, values)
    )
    return line.getvalue()
