"""The step that all tools share: from a text and its entities' offsets to words and tags."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from unicodedata import normalize

from cmvner.corpus.cuts import CutWords
from cmvner.corpus.documents import starts_document
from cmvner.corpus.formats.offsets.units import AnnotatedText, Mention, OffsetCounter, ShiftCheck
from cmvner.corpus.languages import DEFAULT_LANGUAGE
from cmvner.corpus.lines import LineError, shown
from cmvner.corpus.read_options import ReadOptions
from cmvner.corpus.sentences import (
    Sentence,
    TaggedWords,
    check_sentence_length,
    check_word,
    marker_sentence,
)
from cmvner.corpus.tags import TagReader, standard_tag, writable_type
from cmvner.corpus.text import sentences_of_text, visible
from cmvner.errors import InputError


class OffsetReader:
    """Each text is a document, in `predict`'s words, which are cut again at entities' edges."""

    def __init__(self, form: str, options: ReadOptions, tags: TagReader | None) -> None:
        self._form, self._options, self._tags = form, options, tags
        self._language = options.language or DEFAULT_LANGUAGE
        self._labels_are_tags = False
        # What was left out or changed. The tools' readers add their own.
        self.counts: Counter[str] = Counter()

    def notes(self) -> list[str]:
        counts = [f"{what}: {count:,}" for what, count in self.counts.items() if count]
        return [self._form, f"split as --language {self._language}", *counts]

    def sentences(self, texts: Iterable[AnnotatedText]) -> Iterator[TaggedWords]:
        if self._tags:
            texts = list(texts)
            labels = {mention.type for text in texts for mention in text.mentions}
            self._labels_are_tags = bool(self._options.tag_scheme) or _are_tags(labels)
        counter = OffsetCounter(self._options.offset_unit, texts)
        check = ShiftCheck(self._options.shifted, counter)
        for annotated in texts:
            text, given, place, is_from_browser = annotated
            given = given if self._tags else []  # What is to be tagged gets no hints.
            try:
                unit, mentions = counter.in_characters(text, given, place, is_from_browser)
                check.weigh(annotated, mentions)
            except InputError:
                if self._options.shifted != "drop":
                    raise
                self.counts["texts with shifted offsets left out"] += 1
                continue
            self.counts[f"texts with offsets in {unit}"] += unit != "characters"
            text = visible(text)
            self.counts["empty texts left out"] += not text.strip()
            entities = self._outermost(self._unbroken(text, mentions))
            self.counts["texts without entities"] += bool(text.strip() and not entities)
            split = sentences_of_text(text, f"{place}: text", self._language)
            try:
                for count, sentence in enumerate(self._tagged(split, entities)):
                    if not (count or starts_document(sentence.words)):
                        yield marker_sentence()
                    yield sentence
            except LineError as error:
                raise InputError(f"{place}: {error}") from None
        check.finish()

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
        self, sentences: Iterable[Sentence], entities: list[Mention]
    ) -> Iterator[TaggedWords]:
        # Start, end, start, end…: a position is in an entity if an odd number are at or before it.
        edges = [edge for entity in entities for edge in entity.edges]
        words, before = CutWords(), 0
        tags: list[str] = []
        for sentence in sentences:
            if before % 2 and before == bisect_right(edges, sentence.start):  # An entity goes on.
                words.breaks.add(len(words))
            elif words:
                yield TaggedWords(words, tags)
                words, tags = CutWords(), []
            for start, word, is_joined in self._words_cut_at(edges, sentence):
                passed = bisect_right(edges, start)
                tag = self._tag_of(entities[passed // 2], passed != before) if passed % 2 else "O"
                check_word(word)
                if is_joined:
                    words.joined.add(len(words))
                words.append(word)
                tags.append(self._tags.read(tag, 0) if self._tags else tag)
                before = passed
            check_sentence_length(len(words), "shorten the entity that spans it")
        if words:
            yield TaggedWords(words, tags)

    def _tag_of(self, entity: Mention, is_first: bool) -> str:
        tag = (self._labels_are_tags and standard_tag(entity.type)) or f"B-{entity.type}"
        return tag if tag == "O" else ("B" if is_first and tag[0] in "BSU" else "I") + tag[1:]

    def _words_cut_at(
        self, edges: list[int], sentence: Sentence
    ) -> Iterator[tuple[int, str, bool]]:
        """Each part's offset and spelling, and whether it continues a word."""
        for start, word, spelling in zip(
            sentence.word_starts, sentence.words, sentence.composed, strict=True
        ):
            if cuts := edges[bisect_right(edges, start) : bisect_left(edges, start + len(word))]:
                self.counts["words split at an entity's edge"] += 1
                for left, right in pairwise(dict.fromkeys([start, *cuts, start + len(word)])):
                    yield left, normalize("NFC", word[left - start : right - start]), left > start
            else:
                yield start, spelling, False


def _are_tags(labels: set[str]) -> bool:
    """A type such as B-cell or E-mail may look like one, but then the others do not."""
    tags = [standard_tag(label) or "" for label in labels]
    has_pair = any(tag.startswith("I-") and f"B{tag[1:]}" in tags for tag in tags)
    return has_pair or (all(tags) and any(tag[0] in "BIO" for tag in tags))
