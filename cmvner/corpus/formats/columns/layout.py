"""Work out the shape of a column file from its first lines.

Above the words, anything uncertain counts as a row, not as a title or header: the reader then
refuses it, where skipping could lose a word.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from cmvner.corpus import field_names
from cmvner.corpus.formats.columns.cells import (
    CellSplitter,
    aligned_tags,
    cell_at,
    detect_separator,
    is_quoted,
    trimmed,
    usual_width,
)
from cmvner.corpus.formats.columns.markup import may_be_row
from cmvner.corpus.formats.columns.tag_column import Content, content_of
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import SEPARATORS, ReadOptions
from cmvner.corpus.schemes import standard_tag

SAMPLE_LINES = 1000
_MAX_TITLE_LINES = 10

# The cells of each line that is neither blank nor markup, by the line's place in the file.
Rows = dict[int, list[str]]


@dataclass(frozen=True)
class Layout:
    splitter: CellSplitter
    # Title lines, by their place in the lines given.
    titles: dict[int, str]
    header: list[str]
    # The cells of a usual row. It may have more, up to `max_width`, in columns mostly empty.
    width: int
    max_width: int
    # What the sample has, for working out which column holds what.
    columns: list[list[str]]
    has_blank_lines: bool
    # Whether the rows of entities, and only they, go on after the tag.
    has_links: bool = False

    def notes(self) -> list[str]:
        titles = [f"title {shown(title)} left out" for title in self.titles.values()]
        return [str(self.splitter), *titles, *(["header row"] if self.header else [])]

    def column_name(self, place: int) -> str:
        name = cell_at(self.header, place)
        return f"column {place + 1}" + (f" {shown(name)}" if name else "")

    def without_titles(self, lines: Sequence[str]) -> list[str]:
        """Blank lines take their places, so that the others keep their numbers."""
        return ["" if place in self.titles else line for place, line in enumerate(lines)]

    def without_links(self, cells: list[str]) -> list[str]:
        return _without_links(cells, self.width) if self.has_links else cells

    def check_width(self, cells: list[str], may_be_short: bool = False) -> None:
        count = len(trimmed(cells))
        if count > self.max_width or (len(cells) < self.width and not may_be_short):
            raise LineError(
                f"the row has {count} column{'s' * (count != 1)} and the others have {self.width}; "
                "mend it, and use tabs between columns if a word has a space or the "
                "separator in it"
            )


def sample_rows(lines: Sequence[str]) -> dict[int, str]:
    """The first lines that may be rows, by their places."""
    return dict(islice(_candidate_rows(lines), SAMPLE_LINES))


def detect_splitter(lines: Sequence[str], options: ReadOptions) -> CellSplitter:
    sample = list(sample_rows(lines).values())
    separator = SEPARATORS[options.separator] if options.separator else detect_separator(sample)
    quoted = options.quoting == "csv" if options.quoting else is_quoted(lines, separator)
    return CellSplitter(separator, quoted)


def detect_layout(
    lines: Sequence[str],
    splitter: CellSplitter,
    options: ReadOptions,
    may_have_header: bool,
    may_have_links: bool = False,
) -> Layout:
    """The layout by the first `SAMPLE_LINES` rows. Further lines only settle what those cannot."""
    remaining = ((place, splitter.split_leniently(line)) for place, line in _candidate_rows(lines))
    rows = {place: cells for place, cells in islice(remaining, SAMPLE_LINES) if trimmed(cells)}
    header, title_places = [], []
    if may_have_header and (header_at := _find_header(rows, options)) is not None:
        header, title_places = trimmed(rows.pop(header_at)), [i for i in rows if i < header_at]
    elif may_have_header:
        title_places = _find_titles(rows, splitter.separator)
    titles = {place: " ".join(trimmed(rows.pop(place))) for place in title_places}

    table = _without_comments([cells for cells in rows.values() if trimmed(cells) != header])
    has_links = False
    if may_have_links and splitter.separator != " " and not header:
        table, has_links = _with_links_cut(table)
    width = usual_width(table) or len(header) or 1
    columns = _columns(table, max(width, len(header)))
    if _needs_every_row(columns):
        table += _without_comments([cells for _, cells in remaining])
        columns = _columns(table, len(columns))
    max_width = max(len(columns), usual_width(table, with_empty_cells=True))
    has_gaps = any(later > place + 1 for place, later in pairwise(rows))
    return Layout(splitter, titles, header, width, max_width, columns, has_gaps, has_links)


def _candidate_rows(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    return ((place, line.rstrip("\r\n")) for place, line in enumerate(lines) if may_be_row(line))


def _without_comments(table: list[list[str]]) -> list[list[str]]:
    return [cells for cells in table if cells[0][:1] != "#" or _has_tag(cells[1:])] or table


def _with_links_cut(table: list[list[str]]) -> tuple[list[list[str]], bool]:
    """MultiNERD has an entity's links after its tag, so only the rows tagged O show the width."""
    width = usual_width(cells for cells in table if trimmed(cells)[-1] == "O")
    cut = [_without_links(cells, width) for cells in table]
    fitting = sum(len(trimmed(cells)) == width for cells in cut)
    return (cut, True) if cut != table and 2 * fitting > len(cut) else (table, False)


def _without_links(cells: list[str], width: int) -> list[str]:
    """What ends with a tag is left whole: it may be two rows on one line, or a shifted row."""
    if not 1 < width < len(cells) or standard_tag(cells[width - 1]) in (None, "O"):
        return cells
    filled = trimmed(cells)
    is_faulty = len(filled) <= 2 * width and standard_tag(filled[-1])
    return cells if is_faulty else cells[:width]


def _columns(table: list[list[str]], width: int) -> list[list[str]]:
    # Other rows are blank but for their index, or have a fault that the reader will report.
    usual = usual_width(table)
    rows = [c for c in table if len(c) >= usual and len(c) - c.count("") > 1] or table
    # A file without rows still gets roles, so that the reader can say what is wrong with it.
    rows = rows or [["?"] * width]
    return [[cell_at(cells, i) for cells in rows] for i in range(width)]


def _needs_every_row(columns: list[list[str]]) -> bool:
    """A column with nothing but O so far may be filler, or tags whose entities come late."""
    contents = [content for content in map(content_of, columns) if content > Content.CHUNKS]
    return len(contents) > 1 and contents[0] == Content.ONLY_O


def _find_header(rows: Rows, options: ReadOptions) -> int | None:
    """The place of the header row. All rows above it are titles."""
    width = usual_width(rows.values())
    is_tagged = _is_tagged(rows)
    found = None
    for place, cells in islice(rows.items(), _MAX_TITLE_LINES + 1):
        cells = trimmed(cells)
        if len(cells) >= width and _is_header(cells, rows, options):
            # A title can have "tags" in it too, so a header right below takes its place.
            found = place
            if len(cells) == width:
                break
        elif found is not None or _has_tag(cells) or (len(cells) == width and not is_tagged):
            break
    return found


def _find_titles(rows: Rows, separator: str | None) -> list[int]:
    """Without a header, a title must be too wordy to be a row that has lost its tag."""
    width = usual_width(rows.values())

    def is_title(place: int) -> bool:
        words = " ".join(rows[place]).split()
        if _has_tag(words):
            return False
        if separator == " " or len(trimmed(rows[place])) > 1:
            return separator == " " and len(words) > width
        stands_apart = place + 1 not in rows
        # Excel takes the separator from a first line such as "sep=;".
        return len(words) > (1 if stands_apart else width) or words == ["sep="]

    return list(takewhile(is_title, islice(rows, _MAX_TITLE_LINES))) if _is_tagged(rows) else []


def _has_tag(cells: Sequence[str]) -> bool:
    return any(map(standard_tag, cells))


def _is_tagged(rows: Rows) -> bool:
    return 3 * aligned_tags(rows.values()) >= len(rows)


def _is_header(cells: list[str], rows: Rows, options: ReadOptions) -> bool:
    if _has_tag(cells):
        return False
    flags = (options.word_column, options.tag_column, options.sentence_column)
    given = {flag.lower() for flag in flags if flag and not flag.lstrip("-").isdecimal()}
    if given & {cell.lower() for cell in cells} or field_names.named(cells[1:], field_names.TAG):
        return True
    # The text may simply begin with "Word". Then what stands beside it occurs in other rows too.
    words = field_names.named(cells, field_names.WORD)
    others = [(place, cell) for place, cell in enumerate(cells) if cell and place not in words]
    below = [row for row in rows.values() if trimmed(row) != cells]
    return bool(words) and all(
        re.search(r"[^\W\d]{2}|#", cell)
        and not any(row[place : place + 1] == [cell] for row in below)
        for place, cell in others
    )
