"""Tables of scores, for people to read."""

from collections.abc import Sequence

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as arguments of the line break before it.
        "[": "{[}",
        "*": "{*}",
    }
)


def percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"


def points(difference: float) -> str:
    """A difference between two fractions in percentage points, with its sign."""
    return f"{100 * difference:+.2f}"


def format_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Align the first columns to the left, and the rest, which hold figures, to the right."""
    # Late, so that --help need not wait for it, and conlleval.py runs without it.
    from tabulate import tabulate

    alignment = ["left" if place < text_columns else "right" for place in range(len(rows[0]))]
    return tabulate(rows, tablefmt="plain", colalign=alignment, disable_numparse=True)


def latex_text(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)
