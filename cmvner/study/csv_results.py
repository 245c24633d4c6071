"""The original's CSV files of results, as written, joined, or saved by a spreadsheet."""

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cmvner.corpus.lines import open_lines
from cmvner.corpus.table import NUMBER, csv_tables, trimmed
from cmvner.errors import InputError
from cmvner.recipes.slides import BEST_MEMBER, VOTE
from cmvner.run.records import CSV_SETTINGS
from cmvner.taggers.kinds import METHOD
from cmvner.util.console import notice
from cmvner.util.files import require_file

POSITION_STEP = 32
CSV_COLUMNS = [*CSV_SETTINGS, "method", "precision", "recall", "f1"]
# A file with no result among so many lines is something else, such as a corpus.
_LINES_TRIED = 100


class Score(NamedTuple):
    precision: float
    recall: float
    f1: float
    gold: int | None = None  # the entities in the scored file, which a CSV file does not tell


class NoResults(InputError):
    """A CSV file without a single row of results."""

    def __init__(self, place: object, cause: object) -> None:
        super().__init__(f"{place}: {cause}; mend or remove the file")
        self.place, self.cause = place, cause


class _Row(NamedTuple):
    line: int
    settings: dict[str, Any]
    method: str
    score: Score


def read_csv_runs(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, Score]]]:
    """The settings and scores of each run: one as written, or several if files were joined."""
    for settings, group in itertools.groupby(_csv_rows(path), key=lambda row: row.settings):
        rows = list(group)
        methods = _true_methods(path, rows)
        yield settings, {method: row.score for method, row in zip(methods, rows, strict=True)}


def checked_setting(name: str, value: Any) -> Any:
    is_text = CSV_SETTINGS[name] is str
    # The tables would lose a run whose setting is NaN, since nothing equals that.
    is_number = isinstance(value, int | float) and 0 <= value < math.inf
    if value is not None and not (isinstance(value, str) if is_text else is_number):
        raise ValueError(f'"{value}" cannot be a {name}')
    return value


def checked_method(name: str) -> str:
    if not re.fullmatch(METHOD, name) and name not in (VOTE, BEST_MEMBER):
        raise ValueError(f'"{name}" is not a method, such as CMV, D-F, NC or a position')
    return name


def checked_score(precision: Any, recall: Any, f1: Any, gold: int | None = None) -> Score:
    fractions = []
    for value in (precision, recall, f1):
        if not 0 <= (number := _number(str(value))) <= 1:
            raise ValueError(f"a score of {value or 'nothing'} is not a fraction between 0 and 1")
        fractions.append(number)
    return Score(fractions[0], fractions[1], fractions[2], gold)


def _csv_rows(path: Path) -> list[_Row]:
    """Every line must be a result, a header or blank, but for titles above the first result."""
    rows: list[_Row] = []
    faults: list[tuple[int, str, bool]] = []  # line, cause, and whether it may be a title
    header: list[str] = []
    for line, cells in _filled_lines(path):
        names = [cell.lower() for cell in cells]
        if set(CSV_COLUMNS) <= set(names):
            header = names
        # A full row without a number is a header in the user's own words.
        elif len(cells) != len(CSV_COLUMNS) or any(map(NUMBER.fullmatch, cells)):
            try:
                rows.append(_parse_row(line, cells, header or CSV_COLUMNS))
            except ValueError as error:
                faults.append((line, str(error), not rows and sum(map(bool, cells)) <= 2))
        if not rows and line > _LINES_TRIED:
            break
    if not rows:
        line, cause, _ = min(faults, key=lambda fault: fault[2], default=(0, "is empty", False))
        raise NoResults(f"{path}:{line}" if line else path, cause)
    for line, cause, is_title in faults:
        if not is_title:
            raise InputError(f"{path}:{line}: {cause}; mend the line or remove the file")
        notice(f"not read: {path}:{line}: taken for a title")
    return rows


def _filled_lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each line that has any."""
    try:
        require_file(path, "RESULTS_DIR")
        with open_lines(path) as source:
            lines = (line.lstrip("\ufeff") for line in source)  # Each joined file may have its own.
            head = list(itertools.islice(lines, _LINES_TRIED))
            splitter, _ = csv_tables(head)[0]
            for row in splitter.rows(itertools.chain(head, lines), str(path), lenient=True):
                if cells := trimmed([cell.strip() for cell in row.cells]):
                    yield row.number, cells
    except InputError as error:
        raise NoResults(path, str(error).removeprefix(f"{path}: ")) from error


def _parse_row(line: int, cells: list[str], header: list[str]) -> _Row:
    # A header may name more columns, whose last cells may be empty.
    if not len(CSV_COLUMNS) <= len(cells) <= len(header):
        raise ValueError(
            f"expected {len(header)} columns ({', '.join(header)}), found {len(cells)}"
        )
    named = dict(itertools.zip_longest(header, cells, fillvalue=""))
    settings = {name: _setting(name, named[name]) for name in CSV_SETTINGS}
    score = checked_score(named["precision"], named["recall"], named["f1"])
    return _Row(line, settings, checked_method(named["method"]), score)


def _number(cell: str) -> float:
    """NaN if it is none. Spreadsheets in many languages write a decimal comma."""
    return float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else math.nan


def _setting(name: str, cell: str) -> Any:
    kind, number = CSV_SETTINGS[name], _number(cell)
    if cell in ("", "None"):
        return None
    if kind is str or not math.isfinite(number) or kind(number) != number:
        return checked_setting(name, cell)
    return checked_setting(name, kind(number))


def _true_methods(path: Path, rows: list[_Row]) -> list[str]:
    """Name a run's rows, repairing those of start positions.

    The original writes its methods and then a row for each position, but for those rows it takes
    names from the start of its list again. So the position rows begin where a name comes twice,
    and none of their names can be trusted, even one that is a number.
    """
    names = [row.method for row in rows]
    repeat = next((i for i, name in enumerate(names) if name in names[:i]), None)
    if repeat is None:
        return names
    length = rows[0].settings["max_seq_length"] or 0
    positions = [1, *range(POSITION_STEP, length + 1, POSITION_STEP)]
    # A name that comes a third time is of repetitions that were joined under one name.
    if not len(rows) - repeat == len(set(names[repeat:])) == len(positions):
        raise InputError(
            f"{path}:{rows[repeat].line}: {names[repeat]} comes twice, as where the original's "
            f"position rows begin, but what follows is not those: length {length} has "
            f"{len(positions)} positions and {len(rows) - repeat} rows are left; "
            "keep each run whole, and give it a name or a file of its own"
        )
    return [*names[:repeat], *map(str, positions)]
