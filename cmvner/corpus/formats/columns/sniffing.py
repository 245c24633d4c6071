"""Tell a column file from running text."""

import re
from collections import Counter
from collections.abc import Sequence

from cmvner.corpus import field_names
from cmvner.corpus.formats.columns.cells import CellSplitter, aligned_tags, detect_separator
from cmvner.corpus.formats.columns.markup import is_marker, may_be_row

# Chinese and Japanese text has no spaces, but it has their punctuation inside the line.
_ONE_WORD = re.compile(r"[^ 。、，！？]{1,60}|.")
# An index, a part of speech or a placeholder: what stands beside a word in a file without tags.
_CODE = re.compile(r"[A-Z$]{1,6}|\d+|[\W_]+")


def has_columns(first_lines: Sequence[str]) -> bool:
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
