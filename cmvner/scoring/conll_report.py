"""Scores as the CoNLL shared tasks' Perl script prints them."""

from collections.abc import Iterable, Iterator

from cmvner.scoring import Average, Counts, Scores, f1_of
from cmvner.util.console import latex_text


def text_lines(scores: Scores, macro: bool = False) -> Iterator[str]:
    figures = "precision: {:6.2f}%; recall: {:6.2f}%; FB1: {:6.2f}".format
    yield (
        f"processed {scores.words} tokens with {scores.gold} phrases; "
        f"found: {scores.found} phrases; correct: {scores.correct}."
    )
    if scores.words:
        accuracy = 100 * scores.correct_words / scores.words
        yield f"accuracy: {accuracy:6.2f}%; {figures(*_percentages(scores))}"
    for kind, counts in _type_rows(scores):
        yield f"{_padding(kind, 17)}{kind}: {figures(*_percentages(counts))}  {counts.found}"
    if macro:
        yield f"{'macro average':>17}: {figures(*(100 * mean for mean in scores.macro))}"


def latex_lines(scores: Scores, macro: bool) -> list[str]:
    def row(name: str, percentages: Iterable[float]) -> str:
        figures = r"{:6.2f}\% & {:6.2f}\% & {:6.2f}".format(*percentages)
        return rf"{name}{_padding(name, 7)} &  {figures} \\"

    # The header lacks its closing $ in the Perl script too.
    lines = [r"        & Precision &  Recall  & F$_{\beta=1} \\\hline"]
    lines += [row(latex_text(kind), _percentages(counts)) for kind, counts in _type_rows(scores)]
    lines[-1] += r"\hline"
    lines.append(row("Overall", _percentages(scores)) + r"\hline")
    if macro:
        lines.append(row("Macro", (100 * mean for mean in scores.macro)) + r"\hline")
    return lines


def _type_rows(scores: Scores) -> Iterator[tuple[str, Counts]]:
    for kind, counts in scores.by_type.items():
        yield kind, counts
        if not kind and counts.gold and counts.found:
            # The Perl script prints the row of untyped tags once for each column that has them.
            yield kind, counts


def _percentages(counts: Counts) -> Average:
    # Multiply first, as the Perl script does: 100 * f1 can round to another last digit.
    precision = 100 * counts.correct / counts.found if counts.found else 0.0
    recall = 100 * counts.correct / counts.gold if counts.gold else 0.0
    return Average(precision, recall, f1_of(precision, recall))


def _padding(text: str, width: int) -> str:
    # Perl counts bytes.
    return " " * (width - len(text.encode()))
