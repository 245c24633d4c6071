"""Work out a column file's layout from its first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from cmvner.corpus import field_names
from cmvner.corpus.columns.cells import Dialect, aligned_tags, detect_separator, is_quoted, trimmed
from cmvner.corpus.columns.markup import is_marker, is_markup
from cmvner.corpus.columns.roles import Roles, assign_roles
from cmvner.corpus.columns.tag_column import Content, content_of
from cmvner.corpus.read_options import SEPARATORS, ReadOptions
from cmvner.corpus.schemes import standard_tag
from cmvner.corpus.sentences import LineError, shown

SAMPLE_LINES = 2000
_MAX_TITLE_LINES = 10
_MAX_COLUMNS = 1000


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    # Title lines, by their place in the lines given.
    titles: dict[int, str]
    header: list[str]
    # The cells of a usual row. It may have more, up to `max_width`, in columns mostly empty.
    width: int
    max_width: int
    roles: Roles

    def notes(self) -> list[str]:
        roles = self.roles
        notes = [str(self.dialect)]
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
    sample = dict(islice(((i, x) for i, x in enumerate(lines) if _may_be_row(x)), SAMPLE_LINES))
    sample = {place: line.rstrip("\r\n") for place, line in sample.items()}
    if options.separator:
        separator: str | None = SEPARATORS[options.separator]
    else:
        separator = detect_separator(list(sample.values()))
        if separator is None and 2 * sum(" " in x.strip() for x in sample.values()) > len(sample):
            if labelled or len(sample) > 1:
                raise LineError(
                    "this looks like running text, not a word on each line; "
                    "if it has columns, give --separator"
                )
    quoted = options.quoting == "csv" if options.quoting else is_quoted(lines, separator)
    dialect = Dialect(separator, quoted)

    rows = {
        place: cells
        for place, line in sample.items()
        if any(cells := dialect.split_leniently(line))
    }
    is_csv_file = name.lower().removesuffix(".gz").endswith(".csv")
    header_place = _header_place(rows, options) if separator or is_csv_file else None
    header = [] if header_place is None else trimmed(rows.pop(header_place))
    rows = {place: cells for place, cells in rows.items() if trimmed(cells) != header}
    if header_place is not None:
        title_places = [place for place in rows if place < header_place]
    else:
        title_places = _title_places(rows, lines, dialect)
    titles = {place: " ".join(trimmed(rows.pop(place))) for place in title_places}

    table = _without_comments(list(rows.values()))
    width = _commonest(len(trimmed(cells)) for cells in table) or len(header) or 1
    max_width = max(width, len(header), _commonest(map(len, table)))
    if max_width > _MAX_COLUMNS:
        raise LineError(f"has over {_MAX_COLUMNS} columns; put each word on a line of its own")
    known_width = max(width, len(header))
    columns = _columns(table, known_width)
    if _needs_every_row(columns) and len(sample) == SAMPLE_LINES:
        rest = (x.rstrip("\r\n") for x in lines[max(sample) + 1 :] if _may_be_row(x))
        table += _without_comments([dialect.split_leniently(line) for line in rest])
        columns = _columns(table, known_width)
    if not table:
        columns = [["?"]] * known_width
    roles = assign_roles(columns, header, options)
    if labelled and roles.tag is None:
        # Reading the likeliest column as tags leads to a message with the line and the cell.
        last = known_width - 1
        roles = replace(roles, tag=last if last != roles.word else last + 1)
    return Layout(dialect, titles, header, width, max_width, roles)


def is_header(cells: Sequence[str], options: ReadOptions) -> bool:
    """Only known names make a header; any other first row might be a word with a faulty tag."""
    if len(cells) > _MAX_COLUMNS or _has_tag(cells):
        return False
    flags = (options.word_column, options.tag_column, options.sentence_column)
    given = {flag.lower() for flag in flags if flag and not flag.lstrip("-").isdecimal()}
    if given & {cell.lower() for cell in cells}:
        return True
    if field_names.named(cells[1:], field_names.TAG):
        return True
    others_are_names = all(re.search(r"[^\W\d]{2}|#", cell) for cell in cells if cell)
    return bool(field_names.named(cells, field_names.WORD)) and others_are_names


def _may_be_row(line: str) -> bool:
    if not line.strip():
        return False
    if is_marker(line) or not line.startswith(("#", "<", '"', "-")):
        return not is_marker(line)
    return not is_markup(line)


def _header_place(rows: dict[int, list[str]], options: ReadOptions) -> int | None:
    width = _commonest(len(trimmed(cells)) for cells in rows.values())
    has_tags = 2 * aligned_tags(rows.values()) >= len(rows)
    for place, cells in islice(rows.items(), _MAX_TITLE_LINES + 1):
        cells = trimmed(cells)
        if len(cells) >= width and is_header(cells, options):
            # A title can have the word "tags" in it too.
            following = next((trimmed(rows[later]) for later in rows if later > place), [])
            if not (
                len(cells) > width and len(following) == width and is_header(following, options)
            ):
                return place
        if _has_tag(cells) or (len(cells) == width and not has_tags):
            break
    return None


def _title_places(rows: dict[int, list[str]], lines: Sequence[str], dialect: Dialect) -> list[int]:
    """Without a header, a title must be too wordy to be a row that has lost its tag."""
    if dialect.separator is None:
        return []
    width = _commonest(len(trimmed(cells)) for cells in rows.values())
    places = []
    for place, cells in islice(rows.items(), _MAX_TITLE_LINES):
        words = " ".join(cells).split()
        is_one_cell = len(trimmed(cells)) == 1
        stands_apart = place + 1 not in rows and place + 1 < len(lines)
        is_wordy = len(words) > width or (is_one_cell and stands_apart and len(words) > 1)
        is_hint = lines[place].startswith("sep=")
        if _has_tag(words) or not (
            is_hint or (is_wordy and (is_one_cell or dialect.separator == " "))
        ):
            break
        places.append(place)
    return places if len(places) < len(rows) else []


def _has_tag(cells: Sequence[str]) -> bool:
    return any(map(standard_tag, cells))


def _without_comments(table: list[list[str]]) -> list[list[str]]:
    return [
        cells for cells in table if not cells[0].startswith("#") or _has_tag(cells[1:])
    ] or table


def _commonest(widths: Iterable[int]) -> int:
    """In a tie the greater width wins, for a row is likelier to lose a cell than to gain one."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _columns(table: list[list[str]], width: int) -> list[list[str]]:
    # A row of one cell is a blank row with its index, or a fault that the reader will report.
    rows = [cells for cells in table if len(cells) - cells.count("") > 1] or table
    return [[cells[i].strip(" ") if i < len(cells) else "" for cells in rows] for i in range(width)]


def _needs_every_row(columns: list[list[str]]) -> bool:
    """A column with nothing but O so far may be filler, or tags whose entities come late."""
    contents = [content for content in map(content_of, columns) if content > Content.CHUNKS]
    return len(contents) > 1 and contents[0] == Content.ONLY_O
