"""The step that all tools share: from a text and its entities' offsets to words and tags."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from cmvner.base.console import warn
from cmvner.corpus.documents import starts_document
from cmvner.corpus.formats.offsets.doubts import Doubts
from cmvner.corpus.formats.offsets.units import BOM, Mention, OffsetCounter
from cmvner.corpus.languages import DEFAULT_LANGUAGE
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.passages import Sentence
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.schemes import TagReader, standard_tag, writable_type
from cmvner.corpus.sentences import TaggedWords, check_sentence_length, check_word, marker_sentence
from cmvner.corpus.text import sentences_of_text
from cmvner.errors import InputError


class AnnotatedText(NamedTuple):
    text: str
    mentions: Sequence[Mention]
    place: str
    # Whether its offsets may be JavaScript's.
    is_from_browser: bool = False


class OffsetReader:
    """Each text is a document, in `predict`'s words, but never split through an entity's edge."""

    def __init__(self, form: str, options: ReadOptions, tags: TagReader | None) -> None:
        self._form = form
        self._tags = tags
        self._language = options.language or DEFAULT_LANGUAGE
        self._labels_are_tags = bool(options.tag_scheme)
        self._counter = OffsetCounter(options.offset_unit)
        # What was left out or changed. The tools' readers add their own.
        self.counts: Counter[str] = Counter()

    def notes(self) -> list[str]:
        counts = [f"{what}: {count:,}" for what, count in self.counts.items() if count]
        return [self._form, f"split as --language {self._language}", *counts]

    def sentences(self, texts: Iterable[AnnotatedText]) -> Iterator[TaggedWords]:
        doubts = Doubts(self._labels_are_tags)
        for text, mentions, place, is_from_browser in texts:
            unit, mentions = self._counter.in_characters(text, mentions, place, is_from_browser)
            self.counts[f"texts with offsets in {unit}"] += unit != "characters"
            text = text.replace(BOM, " ")
            doubts.weigh(text, mentions, place)
            self.counts["empty texts left out"] += not text.strip()
            entities = self._outermost(self._unbroken(text, mentions))
            self.counts["texts without entities"] += bool(text.strip() and not entities)
            split = sentences_of_text(text, f"{place}: text", self._language)
            try:
                for count, sentence in enumerate(self._tagged(text, split, entities)):
                    if not (count or starts_document(sentence.words)):
                        yield marker_sentence()
                    yield sentence
            except LineError as error:
                raise InputError(f"{place}: {error}") from None
        for doubt in doubts.warnings() if self._tags else ():
            warn(doubt)

    def _unbroken(self, text: str, mentions: Iterable[Mention]) -> Iterator[Mention]:
        """Tags cannot leave a gap, so the parts around one are entities of their own."""
        for mention in mentions:
            kind = writable_type(mention.type)
            self.counts[f"{shown(mention.type)} written as {kind}"] += kind != mention.type
            parts: list[Mention] = []
            for start, end in sorted(mention.parts):
                # A double click selects the space after a word too.
                covered = text[start:end]
                start, end = end - len(covered.lstrip()), start + len(covered.rstrip())
                if start >= end:
                    continue
                # BRAT also breaks an entity at each line's end.
                if parts and not text[parts[-1].end : start].strip():
                    start = parts.pop().start
                parts.append(Mention(start, end, kind))
            self.counts["entities of only spaces left out"] += not parts
            self.counts["entities with gaps tagged part by part"] += len(parts) > 1
            yield from parts

    def _outermost(self, mentions: Iterable[Mention]) -> list[Mention]:
        """In order. Of two that cross, the first stays."""
        kept: list[Mention] = []
        for mention in sorted(mentions, key=lambda each: (each.start, -each.end)):
            if kept and mention.start < kept[-1].end:
                self.counts["nested or overlapping entities left out"] += 1
            else:
                kept.append(mention)
        return kept

    def _tagged(
        self, text: str, sentences: Iterable[Sentence], entities: list[Mention]
    ) -> Iterator[TaggedWords]:
        # Start, end, start, end…: a position is in an entity if an odd number are at or before it.
        edges = [edge for entity in entities for edge in entity.edges]
        tagged = TaggedWords([], [])
        for sentence in sentences:
            for start, end in self._words_cut_at(edges, sentence):
                number, is_inside = divmod(bisect_right(edges, start), 2)
                tag = self._tag_at(start, entities[number]) if is_inside else "O"
                check_word(text[start:end])
                tagged.words.append(unicodedata.normalize("NFC", text[start:end]))
                tagged.tags.append(self._tags.read(tag, 0) if self._tags else tag)
            check_sentence_length(len(tagged.words), "shorten the entity that spans it")
            passed = bisect_left(edges, sentence.end)
            if passed % 2 == 0 or edges[passed] == sentence.end:  # No entity goes on.
                yield tagged
                tagged = TaggedWords([], [])
        if tagged.words:
            yield tagged

    def _tag_at(self, start: int, entity: Mention) -> str:
        tag = (self._labels_are_tags and standard_tag(entity.type)) or f"B-{entity.type}"
        begins = start == entity.start and tag[0] in "BSU"
        return tag if tag == "O" else ("B" if begins else "I") + tag[1:]

    def _words_cut_at(self, edges: list[int], sentence: Sentence) -> Iterator[tuple[int, int]]:
        for index, start in enumerate(sentence.word_starts):
            end = sentence.word_end(index)
            cuts = edges[bisect_right(edges, start) : bisect_left(edges, end)]
            self.counts["words split at an entity's edge"] += bool(cuts)
            yield from pairwise(dict.fromkeys([start, *cuts, end]))
