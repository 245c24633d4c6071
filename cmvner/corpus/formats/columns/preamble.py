"""The title lines and the header row above a file's words.

Anything uncertain counts as a row: the reader then refuses it, where skipping could lose a word.
"""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

from cmvner.corpus import field_names
from cmvner.corpus.formats.columns.cells import aligned_tags, trimmed, usual_width
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.schemes import standard_tag

_MAX_TITLE_LINES = 10

# The cells of each line that is neither blank nor markup, by the line's place in the file.
Rows = dict[int, list[str]]


def find_header(rows: Rows, options: ReadOptions) -> int | None:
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
        elif found is not None or has_tag(cells) or (len(cells) == width and not is_tagged):
            break
    return found


def find_titles(rows: Rows, separator: str | None) -> list[int]:
    """Without a header, a title must be too wordy to be a row that has lost its tag."""
    width = usual_width(rows.values())

    def is_title(place: int) -> bool:
        words = " ".join(rows[place]).split()
        if has_tag(words):
            return False
        if separator == " " or len(trimmed(rows[place])) > 1:
            return separator == " " and len(words) > width
        stands_apart = place + 1 not in rows
        # Excel takes the separator from a first line such as "sep=;".
        return len(words) > (1 if stands_apart else width) or words == ["sep="]

    return list(takewhile(is_title, islice(rows, _MAX_TITLE_LINES))) if _is_tagged(rows) else []


def has_tag(cells: Sequence[str]) -> bool:
    return any(map(standard_tag, cells))


def _is_tagged(rows: Rows) -> bool:
    return 3 * aligned_tags(rows.values()) >= len(rows)


def _is_header(cells: list[str], rows: Rows, options: ReadOptions) -> bool:
    if has_tag(cells):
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
