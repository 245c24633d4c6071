"""Sentences as the readers yield them, and as taggers take them: in passages, with offsets."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from cmvner.corpus.documents import DOCUMENT_MARKER, starts_document
from cmvner.corpus.lines import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS, LineError, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.tags import TagReader

# A tagger holds a whole passage in memory. News articles and most chapters are shorter than
# this, so they are tagged whole, exactly as in documentwise evaluation.
MAX_PASSAGE_WORDS = 20_000
# Short passages are tagged together, until a batch has this many words or this many of them.
BATCH_WORDS, BATCH_PASSAGES = 4_000, 128
# These could not be written as one cell of a UTF-8 column file.
_UNWRITABLE = re.compile("[\0\t\n\r\ud800-\udfff]")


class TaggedWords(NamedTuple):
    """The tags are still in the file's scheme, and mean nothing if only words were asked for."""

    words: list[str]
    tags: list[str]


@dataclass
class Reading:
    """An input that is being read: what every reader needs, and what it has to tell the user."""

    name: str
    options: ReadOptions
    # Without it only the words are read, and tags may be missing or wrong.
    tags: TagReader | None = None
    head: list[str] = field(default_factory=list)  # the first lines, which show the form
    # What was worked out about the input, and how much of it was left out or changed.
    findings: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def first_number(self) -> int:
        """That of the first line after --skip_lines."""
        return (self.options.skip_lines or 0) + 1

    def notes(self) -> list[str]:
        return self.findings + [f"{what}: {n:,}" for what, n in self.counts.items() if n]


def marker_sentence() -> TaggedWords:
    return TaggedWords([DOCUMENT_MARKER], ["O"])


def check_word(word: str) -> None:
    if not word:
        raise LineError("a word is empty; fill it in, or remove it and its tag")
    if len(word) > MAX_WORD_CHARACTERS:
        raise LineError(
            f"the word {shown(word)} has {len(word):,} characters, and the limit is "
            f"{MAX_WORD_CHARACTERS:,}; split or shorten it"
        )
    if _UNWRITABLE.search(word):
        raise LineError(
            f"the word {shown(word)} holds a tab, a line break or a broken character; remove that"
        )


def check_sentence_length(length: int, cure: str = "divide it into several") -> None:
    if length > MAX_SENTENCE_WORDS:
        raise LineError(
            f"the sentence is longer than the limit of {MAX_SENTENCE_WORDS:,} words; {cure}"
        )


class Origin(NamedTuple):
    """The file and the record that a sentence is from, where it has them."""

    file: str | None = None
    id: object = None
    # The sentence begins a record's text, or one of several files.
    is_first: bool = False
    # A record is named by its id alone, even if that is None.
    is_record: bool = False
    # The sentence begins a paragraph or a line that is a document, which no marker shows.
    begins_part: bool = False
    # The record is a sentence of split words, so its id is the sentence's.
    is_sentence: bool = False
    # What the record has besides its text and its id, by column or key.
    other_fields: Mapping[str, object] = {}

    @property
    def name(self) -> object:
        return self.id if self.is_record else self.file


class WholeText(NamedTuple):
    """A document as it was written, which stands at `start` in its file or its record's text."""

    text: str
    start: int


class Sentence(NamedTuple):
    """A sentence of document number `document`, which stands at `start` in the user's text.

    `word_starts` are offsets in that text too, not in the sentence's own `text`.
    """

    document: int
    text: str
    start: int
    words: Sequence[str]
    word_starts: Sequence[int]
    # The document is known to end here, so nothing need wait for the next one.
    is_last: bool = False
    # The words of raw text with their accents composed (NFC), as corpora and vocabularies are.
    composed: Sequence[str] = ()
    origin: Origin = Origin()
    # That of its document, if it is raw text and the reader was asked to keep it.
    whole: WholeText | None = None

    @property
    def spellings(self) -> Sequence[str]:
        """The words as a tagger reads them."""
        return self.composed or self.words

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def word_end(self, index: int) -> int:
        return self.word_starts[index] + len(self.words[index])


def sentences_of_words(sentences: Iterable[Sequence[str]]) -> Iterator[Sentence]:
    """Sentences that came already split. Each is its own text: its words, a space apart."""
    document = 0
    for index, words in enumerate(sentences):
        if index and starts_document(words):
            document += 1
        for cut in range(0, len(words), MAX_PASSAGE_WORDS):
            part = words[cut : cut + MAX_PASSAGE_WORDS]
            starts = list(accumulate((len(word) + 1 for word in part[:-1]), initial=0))
            # An export's words (CutWords) count as raw text, so a model splits off its affixes.
            composed = part if hasattr(words, "joined") else ()
            yield Sentence(document, " ".join(part), 0, part, starts, composed=composed)


def sentences_in_one_text(sentences: Iterable[Sequence[str]]) -> Iterator[Sentence]:
    """As `sentences_of_words`, but offsets run on from one sentence to the next."""
    start = 0
    for sentence in sentences_of_words(sentences):
        word_starts = [start + word_start for word_start in sentence.word_starts]
        yield sentence._replace(start=start, word_starts=word_starts)
        start += len(sentence.text) + 1


def passages_of(
    sentences: Iterable[Sentence], max_words: float | None = None
) -> Iterator[list[Sentence]]:
    """Each document whole or, if it is very long, in parts that end where sentences do."""
    passage: list[Sentence] = []
    size = 0
    for sentence in sentences:
        too_long = size + len(sentence.words) > (max_words or MAX_PASSAGE_WORDS)
        if passage and (too_long or sentence.document != passage[0].document):
            yield passage
            passage, size = [], 0
        passage.append(sentence)
        size += len(sentence.words)
        if sentence.is_last:
            yield passage
            passage, size = [], 0
    if passage:
        yield passage


def fills_batch(passages: Sequence[Sequence[Sentence]]) -> bool:
    words = sum(len(sentence.words) for passage in passages for sentence in passage)
    return words >= BATCH_WORDS or len(passages) >= BATCH_PASSAGES


def batches_of(passages: Iterable[list[Sentence]]) -> Iterator[list[list[Sentence]]]:
    batch = []
    for passage in passages:
        batch.append(passage)
        if fills_batch(batch):
            yield batch
            batch = []
    if batch:
        yield batch
