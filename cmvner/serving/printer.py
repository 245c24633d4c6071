"""`predict`'s output: all tagged sentences as they come, or the least confident documents."""

import heapq
from collections.abc import Sequence
from math import fsum, sqrt

from cmvner.corpus.documents import DOCUMENT_MARKER
from cmvner.serving.annotation_tools import as_doccano, as_label_studio
from cmvner.serving.entity_table import EntityTable
from cmvner.serving.formats import as_block, as_json_line
from cmvner.taggers.tagger import TaggedSentence
from cmvner.util.console import notice, warn

TOOLS = ("doccano", "label-studio")
FORMATS = ("conll", "jsonl", "csv", *TOOLS)


def uncertainty(document: Sequence[TaggedSentence]) -> float:
    """The expected number of wrong tags, over the square root of the number of words.

    The plain number would pick the longest documents. Its mean picks the shortest, which on
    WikiGold's development documents taught less than a random choice.
    """
    errors = [1 - word.confidence for tagged in document for word in tagged.predictions]
    return fsum(errors) / sqrt(len(errors))


def all_kept(documents: int) -> str:
    return (
        f"--least_confident keeps all of the input, whose documents number {documents:,}; give a "
        "lower number, or make more documents: in raw text with --document_per paragraph or line, "
        f"and in columns by beginning each with {DOCUMENT_MARKER}"
    )


class Printer:
    """With `keep`, it prints at the end, and until then holds only so many documents."""

    def __init__(
        self, format: str, confidences: bool, other_fields: Sequence[str], keep: int | None
    ) -> None:
        self._format, self._confidences, self._keep = format, confidences, keep
        self._table = EntityTable(other_fields)
        self._document: list[TaggedSentence] = []
        # A heap of each one's uncertainty, negated number and output. The earlier wins a tie.
        self._kept: list[tuple[float, int, str]] = []
        self._documents = self._empty = 0
        self._has_begun = False

    def add(self, tagged: TaggedSentence) -> None:
        if not (self._keep or self._format in TOOLS):
            self._print(self._formatted([tagged]))
            return
        if self._document and self._document[0].sentence.document != tagged.sentence.document:
            self._end_document()
        self._document.append(tagged)
        if tagged.sentence.is_last:
            self._end_document()

    def finish(self) -> None:
        if self._document:
            self._end_document()
        for *_, output in sorted(self._kept, key=lambda each: -each[1]):
            self._print(output)
        if self._format == "label-studio":
            print("\n]" if self._has_begun else "[]")
        if self._empty:
            notice(f"texts without words left out: {self._empty:,}")
        if self._keep and self._documents <= self._keep:
            warn(all_kept(self._documents))

    def _end_document(self) -> None:
        document, self._document = self._document, []
        texts = {tagged.sentence.text for tagged in document}
        if texts <= {"", DOCUMENT_MARKER}:  # There is nothing to label, and doccano refuses it.
            self._empty += "" in texts
            return
        self._documents += 1
        if not self._keep:
            self._print(self._formatted(document))
            return
        entry = uncertainty(document), -self._documents, self._formatted(document)
        push = heapq.heappush if len(self._kept) < self._keep else heapq.heappushpop
        push(self._kept, entry)

    def _formatted(self, sentences: Sequence[TaggedSentence]) -> str:
        if self._format == "doccano":
            return as_doccano(sentences) + "\n"
        if self._format == "label-studio":
            return as_label_studio(sentences)
        if self._format == "csv":
            return "".join(map(self._table.rows, sentences))
        as_text = as_block if self._format == "conll" else as_json_line
        return "".join(as_text(tagged, self._confidences) for tagged in sentences)

    def _print(self, output: str) -> None:
        if self._format == "label-studio":  # It takes one array, and no JSON Lines.
            output = (",\n" if self._has_begun else "[\n") + output
        elif self._format == "csv" and not self._has_begun:
            output = self._table.header() + output
        self._has_begun = True
        print(output, end="", flush=True)
