"""Work out a column file's layout from its first lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from cmvner.corpus.columns.cells import (
    CellSplitter,
    detect_separator,
    is_quoted,
    trimmed,
    usual_width,
)
from cmvner.corpus.columns.markup import may_be_row
from cmvner.corpus.columns.preamble import Rows, find_header, find_titles, has_tag
from cmvner.corpus.columns.roles import ColumnRoles, assign_roles
from cmvner.corpus.columns.sniffing import has_columns
from cmvner.corpus.columns.tag_column import Content, content_of
from cmvner.corpus.limits import MAX_COLUMNS
from cmvner.corpus.read_options import SEPARATORS, ReadOptions
from cmvner.corpus.sentences import LineError, shown

SAMPLE_LINES = 1000


@dataclass(frozen=True)
class Layout:
    splitter: CellSplitter
    # Title lines, by their place in the lines given.
    titles: dict[int, str]
    header: list[str]
    # The cells of a usual row. It may have more, up to `max_width`, in columns mostly empty.
    width: int
    max_width: int
    roles: ColumnRoles

    def notes(self) -> list[str]:
        roles = self.roles
        notes = [str(self.splitter)]
        notes += [f"title {shown(title)} left out" for title in self.titles.values()]
        if self.header:
            notes.append("header row")
        notes.append(f"words in {self._column(roles.word)}")
        if roles.tag is not None:
            passed_over = " or ".join(str(place + 1) for place in roles.other_tags)
            notes.append(f"tags in {self._column(roles.tag)}")
            notes[-1] += f" (not {passed_over})" if passed_over else ""
        notes += [f"sentences by {self._column(place)}" for place in roles.sentence]
        if roles.document is not None:
            notes.append(f"documents by {self._column(roles.document)}")
        return notes

    def _column(self, place: int) -> str:
        name = self.header[place] if place < len(self.header) else ""
        return f"column {place + 1}" + (f" {shown(name)}" if name else "")


def detect_layout(lines: Sequence[str], name: str, options: ReadOptions, labelled: bool) -> Layout:
    """The layout by the first `SAMPLE_LINES` rows. Further lines only settle what those cannot."""
    remaining = _candidate_rows(lines)
    sample = dict(islice(remaining, SAMPLE_LINES))
    splitter = _splitter(list(sample.values()), lines, options, labelled)
    rows = {place: splitter.split_leniently(line) for place, line in sample.items()}
    rows = {place: cells for place, cells in rows.items() if trimmed(cells)}
    if usual_width(rows.values()) > MAX_COLUMNS:
        raise LineError(f"has over {MAX_COLUMNS} columns; put each word on a line of its own")
    # In a list of words, "Word" on the first line is a header only if the file calls itself CSV.
    may_have_header = bool(splitter.separator) or name.lower().endswith((".csv", ".csv.gz"))
    titles, header = _take_preamble(rows, splitter, options) if may_have_header else ({}, [])

    table = _without_comments([cells for cells in rows.values() if trimmed(cells) != header])
    width = usual_width(table) or len(header) or 1
    columns = _columns(table, max(width, len(header)))
    if _needs_every_row(columns):
        table += _without_comments([splitter.split_leniently(line) for _, line in remaining])
        columns = _columns(table, len(columns))
    max_width = max(len(columns), usual_width(table, with_empty_cells=True))
    has_gaps = any(later > place + 1 for place, later in pairwise(rows))
    roles = assign_roles(columns, header, options, labelled=labelled, has_blank_lines=has_gaps)
    return Layout(splitter, titles, header, width, max_width, roles)


def _candidate_rows(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    return ((place, line.rstrip("\r\n")) for place, line in enumerate(lines) if may_be_row(line))


def _splitter(
    sample: list[str], lines: Sequence[str], options: ReadOptions, labelled: bool
) -> CellSplitter:
    separator = SEPARATORS[options.separator] if options.separator else detect_separator(sample)
    if separator is None:
        is_prose = 2 * sum(" " in line.strip() for line in sample) > len(sample)
    else:
        # With no tags to check, a wrong guess would cut each line down to its first word.
        is_guess = not (labelled or options.separator or options.word_column or separator == "\t")
        is_prose = is_guess and not has_columns(sample)
    if is_prose:
        raise LineError(
            "looks like running text, not a word on each line; if it has columns, give --separator"
        )
    quoted = options.quoting == "csv" if options.quoting else is_quoted(lines, separator)
    return CellSplitter(separator, quoted)


def _take_preamble(
    rows: Rows, splitter: CellSplitter, options: ReadOptions
) -> tuple[dict[int, str], list[str]]:
    """Remove the titles and the header from the rows, and return them."""
    if (header_place := find_header(rows, options)) is None:
        header, places = [], find_titles(rows, splitter.separator)
    else:
        header, places = trimmed(rows.pop(header_place)), [i for i in rows if i < header_place]
    return {place: " ".join(trimmed(rows.pop(place))) for place in places}, header


def _without_comments(table: list[list[str]]) -> list[list[str]]:
    return [cells for cells in table if cells[0][:1] != "#" or has_tag(cells[1:])] or table


def _columns(table: list[list[str]], width: int) -> list[list[str]]:
    # Other rows are blank but for their index, or have a fault that the reader will report.
    usual = usual_width(table)
    rows = [c for c in table if len(c) >= usual and len(c) - c.count("") > 1] or table
    # A file without rows still gets roles, so that the reader can say what is wrong with it.
    rows = rows or [["?"] * width]
    return [[cells[i] if i < len(cells) else "" for cells in rows] for i in range(width)]


def _needs_every_row(columns: list[list[str]]) -> bool:
    """A column with nothing but O so far may be filler, or tags whose entities come late."""
    contents = [content for content in map(content_of, columns) if content > Content.CHUNKS]
    return len(contents) > 1 and contents[0] == Content.ONLY_O
