"""The step that all tools share: from a text and its entities' offsets to words and tags."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from unicodedata import normalize

from cmvner.corpus.annotations.offsets import in_characters
from cmvner.corpus.annotations.texts import AnnotatedText
from cmvner.corpus.cuts import CutWords
from cmvner.corpus.documents import starts_document
from cmvner.corpus.languages import DEFAULT_LANGUAGE
from cmvner.corpus.lines import located, shown
from cmvner.corpus.sentences import (
    Reading,
    Sentence,
    TaggedWords,
    check_sentence_length,
    check_word,
    marker_sentence,
)
from cmvner.corpus.tags import standard_tag, writable_type
from cmvner.corpus.text import sentences_of_text, visible
from cmvner.errors import InputError

# An entity's start and end in characters, and the tag of its first word.
Extent = tuple[int, int, str]


def read_annotated(texts: Iterable[AnnotatedText], reading: Reading) -> Iterator[TaggedWords]:
    """Each text is a document, in `predict`'s words."""
    options, counts = reading.options, reading.counts
    language, are_tags = options.language or DEFAULT_LANGUAGE, False
    reading.findings.append(f"split as --language {language}")
    if reading.tags:
        labelled = _labelled(list(texts), options.unlabelled, counts)
        labels = {mention.type for each in labelled for mention in each.mentions}
        are_tags = bool(options.tag_scheme) or _are_tags(labels)
        texts = in_characters(labelled, options, counts)
    else:  # The text is yet to be tagged, and so its entities must give no hints.
        texts = (each._replace(mentions=()) for each in texts)
    for each in texts:
        text = visible(each.text)
        entities = list(_extents(each._replace(text=text), are_tags, counts))
        counts["empty texts left out"] += not text.strip()
        counts["texts without entities"] += bool(text.strip() and not entities)
        split = sentences_of_text(text, f"{each.place}: text", language)
        with located(each.place):
            for index, sentence in enumerate(tagged(split, entities, reading)):
                if not (index or starts_document(sentence.words)):
                    yield marker_sentence()
                yield sentence


def tagged(
    sentences: Iterable[Sentence], entities: Iterable[Extent], reading: Reading
) -> Iterator[TaggedWords]:
    """Words are cut at the entities' edges, and sentences that an entity spans are joined."""
    kept = _outermost(entities, reading.counts)
    # Start, end, start, end…: a position is in an entity if an odd number are at or before it.
    edges = [edge for start, end, _ in kept for edge in (start, end)]
    words, before = CutWords(), 0
    tags: list[str] = []
    for sentence in sentences:
        if before % 2 and before == bisect_right(edges, sentence.start):  # An entity goes on.
            words.breaks.add(len(words))
        elif words:
            yield TaggedWords(words, tags)
            words, tags = CutWords(), []
        for start, word, is_joined in _words_cut_at(edges, sentence, reading.counts):
            passed = bisect_right(edges, start)
            tag = kept[passed // 2][2] if passed % 2 else "O"
            if passed == before and tag != "O":
                tag = f"I{tag[1:]}"
            check_word(word)
            if is_joined:
                words.joined.add(len(words))
            words.append(word)
            tags.append(reading.tags.read(tag, reading.name) if reading.tags else tag)
            before = passed
        check_sentence_length(len(words), "shorten the entity that spans it")
    if words:
        yield TaggedWords(words, tags)


def _labelled(
    texts: list[AnnotatedText], unlabelled: str | None, counts: Counter[str]
) -> list[AnnotatedText]:
    """doccano and BRAT export a text that nobody has opened just like one without entities."""
    if unlabelled == "drop":
        counts["texts without entities left out"] += sum(map(_may_be_unopened, texts))
        return [each for each in texts if not _may_be_unopened(each)]
    if not unlabelled:
        filled = [each for each in texts if each.text.strip()]
        _require_no_long_run(filled)
        # BRAT's files come in alphabetical order, but people take doc2 before doc10.
        _require_no_long_run(sorted(filled, key=lambda each: _with_numbers_padded(each.place)))
    return texts


def _may_be_unopened(text: AnnotatedText) -> bool:
    return bool(text.text.strip()) and not (text.mentions or text.is_finished)


def _with_numbers_padded(name: str) -> str:
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), name)


def _require_no_long_run(texts: list[AnnotatedText]) -> None:
    """Texts without entities come in clusters, so a run must be unlikely and unusually long."""
    runs = [list(run) for is_empty, run in groupby(texts, _may_be_unopened) if is_empty]
    if not runs:
        return
    *others, run = sorted(runs, key=len)
    chance = (sum(map(len, others)) / max(len(texts) - len(run), 1)) ** len(run)
    # Work mostly stops before the end. Elsewhere, whole articles of real corpora have no names.
    shortest = 3 if run[-1] is texts[-1] else max(21, len(texts) / 3)
    if chance < 1e-4 and len(run) >= shortest and all(len(run) > 2 * len(r) for r in others):
        raise InputError(
            f"{run[0].place}: {len(run):,} texts in a row, from this one on, have no entities, as "
            "if nobody had labelled them yet; give --unlabelled drop to leave out the texts "
            "without entities, or --unlabelled keep if they truly have none"
        )


def _are_tags(labels: set[str]) -> bool:
    """A type such as B-cell or E-mail may look like a tag, but then the other labels do not."""
    tags = [standard_tag(label) or "" for label in labels]
    has_pair = any(tag.startswith("I-") and f"B{tag[1:]}" in tags for tag in tags)
    return has_pair or (all(tags) and any(tag[0] in "BIO" for tag in tags))


def _extents(annotated: AnnotatedText, are_tags: bool, counts: Counter[str]) -> Iterator[Extent]:
    """Tags cannot leave a gap, so the parts around one are entities of their own."""
    text = annotated.text
    for mention in annotated.mentions:
        kind = writable_type(mention.type)
        counts[f"{shown(mention.type)} written as {kind}"] += kind != mention.type
        tag = (are_tags and standard_tag(kind)) or f"B-{kind}"
        if tag != "O":
            tag = ("B" if tag[0] in "BSU" else "I") + tag[1:]
        parts: list[Extent] = []
        for start, end in sorted(mention.parts):
            # A double click selects the space after a word too.
            covered = text[start:end]
            start, end = end - len(covered.lstrip()), start + len(covered.rstrip())
            if start >= end:
                continue
            # BRAT also breaks an entity at each line's end.
            if parts and not text[parts[-1][1] : start].strip():
                start = parts.pop()[0]
            parts.append((start, end, tag))
        counts["entities of only spaces left out"] += not parts
        counts["entities with gaps tagged part by part"] += len(parts) > 1
        yield from parts


def _outermost(entities: Iterable[Extent], counts: Counter[str]) -> list[Extent]:
    """In order. Of two that cross, the first stays."""
    kept: list[Extent] = []
    for start, end, tag in sorted(entities, key=lambda each: (each[0], -each[1])):
        if kept and start < kept[-1][1]:
            counts["nested or overlapping entities left out"] += 1
        elif start < end:
            kept.append((start, end, tag))
    return kept


def _words_cut_at(
    edges: list[int], sentence: Sentence, counts: Counter[str]
) -> Iterator[tuple[int, str, bool]]:
    """Each part's offset and spelling, and whether it continues a word."""
    words = zip(sentence.word_starts, sentence.words, sentence.composed, strict=True)
    for start, word, spelling in words:
        if cuts := edges[bisect_right(edges, start) : bisect_left(edges, start + len(word))]:
            counts["words split at an entity's edge"] += 1
            for left, right in pairwise(dict.fromkeys([start, *cuts, start + len(word)])):
                yield left, normalize("NFC", word[left - start : right - start]), left > start
        else:
            yield start, spelling, False
