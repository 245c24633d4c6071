"""Plain-text tables of scores, for people to read in a terminal."""

from collections.abc import Sequence


def percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"


def points(difference: float) -> str:
    """A difference between two fractions in percentage points, with its sign."""
    return f"{100 * difference:+.2f}"


def format_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Align the first columns to the left, and the rest, which hold figures, to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
