"""The shape of a file with a word in each row: its markup, separator, titles and header.

Above the words, anything uncertain counts as a row, not as a title or header: the reader then
refuses it, where skipping could lose a word.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from cmvner.corpus import field_names, markup
from cmvner.corpus.column_roles import Content, content_of
from cmvner.corpus.lines import LineError
from cmvner.corpus.read_options import SEPARATORS, ReadOptions
from cmvner.corpus.table import (
    CSV_SEPARATORS,
    MAX_TITLE_LINES,
    CellSplitter,
    Table,
    cell_at,
    regular_width,
    trimmed,
    usual_width,
)
from cmvner.corpus.tags import standard_tag, writable_type

SAMPLE_LINES = 1000
_QUOTED_CELL = re.compile('"(?:[^"]|"")+"')
# Chinese and Japanese text has no spaces, but it has their punctuation inside the line.
_ONE_WORD = re.compile(r"[^ 。、，！？]{1,60}|.")
# An index, a part of speech or a placeholder: what stands beside a word in a file without tags.
_CODE = re.compile(r"[A-Z$]{1,6}|\d+|[\W_]+")
# What a type may go on with after a space. A confidence or a link such as Q42 is none.
_TYPE_WORD = re.compile(r"(?:[^\W\d_]|[&/()'-])+|[1-9]")
_PREFIX = re.compile("[BIESLUM]-")
_LABEL_STUDIO = ["-X-", "_"]

# The cells of each line that is neither blank nor markup, by the line's place in the file.
Rows = dict[int, list[str]]


@dataclass
class Layout(Table):
    # A row may have more cells than is usual, in columns that are mostly empty.
    max_width: int
    has_blank_lines: bool
    # Whether the rows of entities, and only they, may go on after the tag.
    has_long_entities: bool

    def cells_of(self, line: str) -> list[str]:
        # Comments are free text, in which quotes need not be CSV's.
        cells = self.splitter.split(line, lenient=line[0] == "#")
        is_long = self.has_long_entities and len(cells) > self.width
        if is_long and self.splitter.separator == " " and len(cells) == 3 and cells[2].islower():
            # After a type that other rows have alone, as in "I-PER extra", it is a stray cell.
            is_long = not any(prefix + cells[1][1:] in self.columns[-1] for prefix in "BI")
        return _shortened(cells, self.width, self.splitter) if is_long else cells

    def check_width(self, cells: list[str], may_be_short: bool = False) -> None:
        count = len(trimmed(cells))
        if count > self.max_width or (len(cells) < self.width and not may_be_short):
            raise LineError(
                f"the row has {count} column{'s' * (count != 1)} and the others have {self.width}; "
                "mend it, and use tabs between columns if a word has a space or the "
                "separator in it"
            )


def sample_rows(lines: Sequence[str]) -> list[str]:
    """The first lines that may be rows."""
    return [line for _, line in islice(_candidate_rows(lines), SAMPLE_LINES)]


def detect_splitter(lines: Sequence[str], options: ReadOptions) -> CellSplitter:
    given = options.separator
    separator = SEPARATORS[given] if given else _detect_separator(sample_rows(lines))
    quoted = options.quoting == "csv" if options.quoting else is_quoted(lines, separator)
    return CellSplitter(separator, quoted)


def detect_layout(
    lines: Sequence[str], splitter: CellSplitter, options: ReadOptions, may_have_header: bool
) -> Layout:
    """The layout by the first `SAMPLE_LINES` rows. Further lines only settle what those cannot."""
    remaining = ((i, splitter.split(line, lenient=True)) for i, line in _candidate_rows(lines))
    rows = {place: cells for place, cells in islice(remaining, SAMPLE_LINES) if trimmed(cells)}
    header, title_places = [], []
    if may_have_header and (header_at := _find_header(rows, options)) is not None:
        header, title_places = trimmed(rows.pop(header_at)), [i for i in rows if i < header_at]
    elif may_have_header:
        title_places = _find_titles(rows, splitter.separator)
    titles = {place: rows.pop(place) for place in title_places}

    table = _without_comments([cells for cells in rows.values() if trimmed(cells) != header])
    # Entities may have links, or types of several words, so the rows tagged O show the width.
    width = usual_width(cells for cells in table if trimmed(cells)[-1] == "O")
    width = width or 4 * any(cells[1:3] == _LABEL_STUDIO for cells in table)
    width = width or 2 * (splitter.separator == " " and len(set(map(len, table))) > 1)
    cut = [_shortened(cells, width, splitter) for cells in table]
    fits = 2 * sum(len(trimmed(cells)) == width for cells in cut) > len(cut)
    has_long_entities = fits and (splitter.separator == " " or (cut != table and not header))
    table = cut if has_long_entities else table

    width = usual_width(table) or len(header) or 1
    columns = _columns(table, max(width, len(header)))
    # A column with nothing but O so far may be filler, or tags whose entities come late.
    contents = [content for content in map(content_of, columns) if content > Content.CHUNKS]
    if len(contents) > 1 and contents[0] == Content.ONLY_O:
        table += _without_comments([cells for _, cells in remaining])
        columns = _columns(table, len(columns))
    max_width = max(len(columns), usual_width(table, with_empty_cells=True))
    has_gaps = any(later > place + 1 for place, later in pairwise(rows))
    return Layout(splitter, titles, header, width, columns, max_width, has_gaps, has_long_entities)


def has_columns(first_lines: Sequence[str]) -> bool:
    """Whether these lines begin a column file. All but one column of it will be left out."""
    filled = [line for line in first_lines if line.strip()]
    places = {place: line.strip(" ") for place, line in _candidate_rows(first_lines)}
    if not (lines := list(places.values())):
        return any(map(markup.is_marker, filled))
    if (separator := _detect_separator(lines)) is None:
        single = sum(bool(_ONE_WORD.fullmatch(line)) for line in lines)
        # A heading of Markdown above a list would be left out as a comment.
        has_prose = any(map(markup.is_remark, filled))
        # A sentence has punctuation or a word in lower case, which a list of names lacks.
        is_list = all(line[0].isupper() for line in filled) and not "".join(filled).isupper()
        return len(filled) > 1 and single >= 0.75 * len(lines) and not (has_prose or is_list)

    rows = [CellSplitter(separator, separator != " ").split(line, lenient=True) for line in lines]
    cells = [cell for row in rows for cell in row if cell]
    # Lines of prose may well end in "B-52" or "plan B".
    has_tags = any(re.match(r"[Oo]$|\w[-_]\D|\w+[-_][BI]$", c) and standard_tag(c) for c in cells)
    if has_tags and _aligned_tags(rows) >= max(len(rows) / 2, min(2, len(rows))):
        return len(filled) > 1 or separator == "\t" or len(rows[0]) <= 2
    is_markdown = lines[0].startswith("|") and lines[0].endswith("|")
    if is_markdown or sum(" " in cell for cell in cells) > len(cells) / 4:
        return False
    if separator != " " and field_names.named(rows[0], field_names.WORD):
        return True
    # Unlike a list of names, split text has punctuation, or blank lines and words in lower case.
    words = [next((cell for cell in row if not re.match(r"\d|$", cell)), "") for row in rows]
    has_gaps = any(later > place + 1 for place, later in pairwise(places))
    if not (set(words) & set(".,!?。、") or (has_gaps and any(map(str.islower, words)))):
        return False
    width = regular_width(rows, 0.9)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    has_codes = any(all(map(_CODE.fullmatch, c)) and len(set(c)) > 1 for c in columns)
    return separator == "\t" or has_codes


def is_quoted(lines: Iterable[str], separator: str | None) -> bool:
    """Whether quotes are CSV's. In CoNLL files they are words, until a spreadsheet saves them.

    It then leaves no quote bare, and there is a quoted cell that a tokenizer would hardly make:
    one with a doubled quote or a comma, or a whole row of them.
    """
    if separator in CSV_SEPARATORS:
        return True
    cell = re.compile(r'(?:"[^"]*")+(?!\S)|[^ \t]+' if separator == " " else "[^\t]+")
    has_evidence = has_quoted_comma = has_bare_comma = False
    for line in lines:
        if '"' not in line:
            has_bare_comma = has_bare_comma or "," in line
        elif markup.may_be_row(line):
            quoted = [c for c in cell.findall(line.strip(" \r\n")) if '"' in c and c != '""']
            if not all(map(_QUOTED_CELL.fullmatch, quoted)):
                return False
            has_evidence = has_evidence or len(quoted) > 1 or any('""' in c[1:-1] for c in quoted)
            has_quoted_comma = has_quoted_comma or any("," in c or ";" in c for c in quoted)
    return has_evidence or (has_quoted_comma and not has_bare_comma)


def _candidate_rows(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    return (
        (place, line.rstrip("\r\n")) for place, line in enumerate(lines) if markup.may_be_row(line)
    )


def _detect_separator(lines: Sequence[str]) -> str | None:
    """The separator that lines up the most tags, or failing that, gives rows of one width."""
    text = "".join(lines)
    tables = {
        each: [CellSplitter(each, each in CSV_SEPARATORS).split(x, lenient=True) for x in lines]
        for each in SEPARATORS.values()
        if each in text or (each == " " and "\t" in text)
    }
    aligned = {each: _aligned_tags(rows) for each, rows in tables.items()}
    if aligned and 2 * max(aligned.values()) >= len(lines):
        # `paste` adds a tab and a tag to a space-separated line, where spaces part more tags.
        def tag_columns(separator: str) -> int:
            return sum(2 * n > len(lines) for n in _tags_by_column(tables[separator]).values())

        return max(aligned, key=lambda each: (aligned[each], tag_columns(each)))
    # Words can hold any other separator than a tab, so a few lines with one prove nothing.
    regular = (s for s, rows in tables.items() if regular_width(rows, 0.5 if s == "\t" else 0.7))
    return next(regular, "\t" if aligned.get("\t") else None)


def _tags_by_column(rows: Iterable[list[str]]) -> Counter[int]:
    filled = (cells for cells in rows if len(cells) - cells.count("") > 1)
    return Counter(i for cells in filled for i, c in enumerate(cells) if standard_tag(c.strip('"')))


def _aligned_tags(rows: Iterable[list[str]]) -> int:
    """The most tags that any one column has beside some other cell."""
    return max(_tags_by_column(rows).values(), default=0)


def _without_comments(table: list[list[str]]) -> list[list[str]]:
    return [cells for cells in table if cells[0][:1] != "#" or _has_tag(cells[1:])] or table


def _shortened(cells: list[str], width: int, splitter: CellSplitter) -> list[str]:
    """An entity's row, with a type's words joined or MultiNERD's links cut off."""
    if not 1 < width < len(cells):
        return cells
    if splitter.separator == " ":
        return _with_types_joined(cells)
    # What ends with a tag is left whole: it may be two rows on one line, or a shifted row.
    filled = trimmed(cells)
    is_faulty = len(filled) <= 2 * width and standard_tag(filled[-1])
    return cells if is_faulty or standard_tag(cells[width - 1]) in (None, "O") else cells[:width]


def _with_types_joined(cells: list[str]) -> list[str]:
    # After other columns, a further cell is likelier to be a fault than a type's next word.
    is_studio = cells[1:3] == _LABEL_STUDIO
    if not (is_studio or standard_tag(cells[1])):
        return cells
    joined = cells[:2]
    for cell in cells[2:]:
        is_word = is_studio or _TYPE_WORD.fullmatch(cell)
        if is_word and _PREFIX.match(joined[-1]) and cell != "O" and not _PREFIX.match(cell):
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return [c[:2] + writable_type(c[2:]) if " " in c and _PREFIX.match(c) else c for c in joined]


def _columns(table: list[list[str]], width: int) -> list[list[str]]:
    # Other rows are blank but for their index, or have a fault that the reader will report.
    usual = usual_width(table)
    rows = [c for c in table if len(c) >= usual and len(c) - c.count("") > 1] or table
    # A file without rows still gets roles, so that the reader can say what is wrong with it.
    return [[cell_at(cells, i) for cells in rows] or ["?"] for i in range(width)]


def _find_header(rows: Rows, options: ReadOptions) -> int | None:
    """The place of the header row. All rows above it are titles."""
    width = usual_width(rows.values())
    is_tagged = _is_tagged(rows)
    found = None
    for place, cells in islice(rows.items(), MAX_TITLE_LINES + 1):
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

    return list(takewhile(is_title, islice(rows, MAX_TITLE_LINES))) if _is_tagged(rows) else []


def _has_tag(cells: Sequence[str]) -> bool:
    return any(map(standard_tag, cells))


def _is_tagged(rows: Rows) -> bool:
    return 3 * _aligned_tags(rows.values()) >= len(rows)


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
