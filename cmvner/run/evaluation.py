"""A tagger's predictions for a corpus, made from nothing that `predict` would not know."""

from collections.abc import Iterator, Sequence

from cmvner.corpus.cuts import CutWords
from cmvner.corpus.spans import Span, spans_of, tags_of
from cmvner.settings import Settings
from cmvner.taggers.kind import Kind
from cmvner.taggers.tagger import Prediction, Predictions, Tagger, Text


def evaluate(
    kind: Kind, tagger: Tagger, words: Text, settings: Settings
) -> Iterator[tuple[str, Predictions]]:
    """As `kind.evaluate`, but the tagger reads an export in `predict`'s words and sentences.

    Each part of a word gets the whole word's verdict, so any scorer misses an entity that ends
    inside it.
    """
    if not any(isinstance(sentence, CutWords) for sentence in words):
        yield from kind.evaluate(tagger, words, settings)
        return
    wholes = [each.uncut() if isinstance(each, CutWords) else [each] for each in words]
    read = [sentence for sentences in wholes for sentence in sentences]
    for method, predictions in kind.evaluate(tagger, read, settings):
        rows = map(tagger.clear_emoji, read, predictions)
        spread = (
            _spread(sentence, [next(rows) for _ in own])
            for sentence, own in zip(words, wholes, strict=True)
        )
        yield method, list(spread)


def _spread(words: Sequence[str], rows: Predictions) -> list[Prediction]:
    if not (isinstance(words, CutWords) and (words.joined or words.breaks)):
        return rows[0]
    groups, spans = words.groups(), []
    verdicts: list[Prediction] = []
    for row in rows:
        own = groups[len(verdicts) :]
        for kind, start, stop in spans_of([word.tag for word in row]):
            spans.append(Span(kind, own[start].start, own[stop - 1].stop))
        verdicts += row
    tags = tags_of(spans, len(words))
    pairs = zip(verdicts, groups, strict=True)
    return [verdict._replace(tag=tags[index]) for verdict, group in pairs for index in group]
