"""How a line divides into cells, and how to tell from the lines whether and how they do."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cmvner.corpus import field_names
from cmvner.corpus.formats.columns.markup import is_marker, may_be_row
from cmvner.corpus.lines import LineError
from cmvner.corpus.read_options import SEPARATORS
from cmvner.corpus.schemes import standard_tag, writable_type

CSV_SEPARATORS = ",;|"
# Not str.split(), which would also cut words at U+0085 and at no-break spaces.
_BLANKS = re.compile("[ \t]+")
# Label Studio's export. A second tag or a confidence after the tag makes it a prediction file.
_SPACED_TYPE = re.compile(r"(\S+) -X- _ ([BI]-)(\S+(?: (?!O\b|[BI]-|\d[.,]\d)\S+)+) *")
_QUOTED_CELL = re.compile('"(?:[^"]|"")+"')
# Chinese and Japanese text has no spaces, but it has their punctuation inside the line.
_ONE_WORD = re.compile(r"[^ 。、，！？]{1,60}|.")
# An index, a part of speech or a placeholder: what stands beside a word in a file without tags.
_CODE = re.compile(r"[A-Z$]{1,6}|\d+|[\W_]+")


@dataclass(frozen=True)
class CellSplitter:
    """A space stands for any run of spaces and tabs. Without a separator a line is one cell."""

    separator: str | None
    quoted: bool = False

    def split(self, line: str) -> list[str]:
        """The cells of a line without its end, less the spaces around each."""
        if self.quoted and '"' in line:
            cells = self._unquoted(line)
        elif self.separator == " ":
            if " -X- _ " in line and (row := _SPACED_TYPE.fullmatch(line)):
                return [row[1], "-X-", "_", row[2] + writable_type(row[3])]
            return _BLANKS.split(line.strip(" \t"))
        else:
            cells = line.split(self.separator or "\t")
        # A cell of nothing but spaces stays, for some corpora have the space as a word.
        return [cell.strip(" ") or cell for cell in cells]

    def split_leniently(self, line: str) -> list[str]:
        """For looking at a sample. The reader reports a bad line when it comes to it."""
        try:
            return self.split(line)
        except LineError:
            return CellSplitter(self.separator).split(line)

    def __str__(self) -> str:
        names = {separator: f"{name}s" for name, separator in SEPARATORS.items()}
        unusual = self.quoted and self.separator not in tuple(CSV_SEPARATORS)
        return names.get(self.separator or "", "one column") + (" with quotes" if unusual else "")

    def _unquoted(self, line: str) -> list[str]:
        separator = self.separator or "\t"
        rows = csv.reader(
            [line.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            return next(rows)
        except csv.Error as error:
            raise LineError(
                f'a quoted cell is broken ({error}); write the word " as """" and keep each row '
                "on one line, or give --quoting none"
            ) from None


def cell_at(cells: list[str], place: int | None) -> str:
    return cells[place] if place is not None and place < len(cells) else ""


def trimmed(cells: list[str]) -> list[str]:
    """The cells without the empty ones at the end, which spreadsheets add."""
    end = len(cells)
    while end and not cells[end - 1].strip(" "):
        end -= 1
    return cells[:end]


def usual_width(rows: Iterable[list[str]], with_empty_cells: bool = False) -> int:
    """In a tie the greater width wins, for a row is likelier to lose a cell than to gain one."""
    counts = Counter(len(cells if with_empty_cells else trimmed(cells)) for cells in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def detect_separator(lines: Sequence[str]) -> str | None:
    """The separator that lines up the most tags, or failing that, gives rows of one width."""
    tables = {
        separator: [
            CellSplitter(separator, separator in CSV_SEPARATORS).split_leniently(x) for x in lines
        ]
        for separator in SEPARATORS.values()
        if any(_BLANKS.search(line) if separator == " " else separator in line for line in lines)
    }
    aligned = {separator: aligned_tags(rows) for separator, rows in tables.items()}
    if aligned and 2 * max(aligned.values()) >= len(lines):
        # `paste` adds a tab and a tag to a space-separated line, where spaces part more tags.
        return max(aligned, key=lambda each: (aligned[each], _tag_columns(tables[each])))
    for separator, rows in tables.items():
        width, count = Counter(map(len, rows)).most_common(1)[0]
        # Words can hold any other separator, so a few lines with one prove nothing.
        is_usual = count >= (0.5 if separator == "\t" else 0.7) * len(rows)
        if width > 1 and is_usual and any(len(row) > 1 and any(row) for row in rows):
            return separator
    return "\t" if aligned.get("\t") else None


def has_columns(first_lines: Sequence[str]) -> bool:
    """Whether these lines begin a column file, rather than running text."""
    filled = [line.strip(" \r\n") for line in first_lines if line.strip()]
    lines = [line for line in filled if may_be_row(line)]
    if not lines:
        return any(map(is_marker, filled))
    separator = detect_separator(lines)
    if separator is None:
        words = sum(bool(_ONE_WORD.fullmatch(line)) for line in lines)
        return len(filled) > 1 and words >= 0.75 * len(lines)

    rows = [CellSplitter(separator, separator != " ").split_leniently(line) for line in lines]
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if len(filled) == 1 and separator != "\t":
        # One line of prose may well end in "B-52".
        return width <= 2 and aligned_tags(rows) == 1
    if aligned_tags(rows) >= max(len(rows) / 2, min(2, len(rows))):
        return True
    cells = [cell for row in rows for cell in row if cell]
    is_terse = sum(" " in cell for cell in cells) <= len(cells) / 4
    if separator == "\t" or (separator != " " and field_names.named(rows[0], field_names.WORD)):
        return is_terse
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    has_codes = any(all(map(_CODE.fullmatch, c)) and len(set(c)) > 1 for c in columns)
    return is_terse and has_codes and count >= max(2, 0.9 * len(rows))


def aligned_tags(rows: Iterable[list[str]]) -> int:
    """The most tags that any one column has beside some other cell."""
    return max(_tags_by_column(rows).values(), default=0)


def _tag_columns(rows: list[list[str]]) -> int:
    return sum(2 * count > len(rows) for count in _tags_by_column(rows).values())


def _tags_by_column(rows: Iterable[list[str]]) -> Counter[int]:
    return Counter(
        place
        for cells in rows
        if len(cells) - cells.count("") > 1
        for place, cell in enumerate(cells)
        if standard_tag(cell.strip('"'))
    )


def is_quoted(lines: Iterable[str], separator: str | None) -> bool:
    """Whether quotes are CSV's. In CoNLL files they are words, until a spreadsheet saves them.

    It then leaves no quote bare, and there is a quoted cell that a tokenizer would hardly make:
    one with a doubled quote or a comma, or a whole row of them.
    """
    if separator and separator in CSV_SEPARATORS:
        return True
    has_evidence = has_quoted_comma = has_bare_comma = False
    for line in lines:
        if '"' not in line:
            has_bare_comma = has_bare_comma or "," in line
            continue
        if not may_be_row(line):
            continue
        line = line.strip(" \r\n")
        if separator == " ":
            cells = re.findall(r'(?:"[^"]*")+(?!\S)|[^ \t]+', line)
        else:
            cells = line.split("\t")
        quoted = [cell for cell in cells if '"' in cell and cell != '""']
        if not all(map(_QUOTED_CELL.fullmatch, quoted)):
            return False
        has_evidence = has_evidence or len(quoted) > 1 or any('""' in c[1:-1] for c in quoted)
        has_quoted_comma = has_quoted_comma or any("," in cell or ";" in cell for cell in quoted)
    return has_evidence or (has_quoted_comma and not has_bare_comma)
