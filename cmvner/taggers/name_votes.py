"""One type for a name in its document, by a vote of its mentions."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cmvner.corpus.tags import Span, spans_of

if TYPE_CHECKING:
    from cmvner.taggers.tagger import Prediction, Predictions, Text


def with_one_type(sentences: "Text", predictions: "Predictions") -> "Predictions":
    """Mentions with the same words take the type whose mentions' confidences add up to the most.

    The confidence of a mention that is outvoted becomes that sum, over the number of mentions.
    """
    tagged = [list(sentence) for sentence in predictions]
    mentions: dict[Sequence[str], list[tuple[list[Prediction], Span]]] = defaultdict(list)
    for words, sentence in zip(sentences, tagged, strict=True):
        for span in spans_of([word.tag for word in sentence]):
            mentions[tuple(words[span.start : span.stop])].append((sentence, span))

    for of_name in mentions.values():
        sums: dict[str, float] = defaultdict(float)
        for sentence, (kind, start, stop) in of_name:
            sums[kind] += min(word.confidence for word in sentence[start:stop])
        winner = max(sums, key=sums.__getitem__)
        for sentence, (kind, start, stop) in of_name:
            if kind != winner:
                tags = [f"B-{winner}", *[f"I-{winner}"] * (stop - start - 1)]
                sentence[start:stop] = (
                    word._replace(tag=tag, confidence=sums[winner] / len(of_name))
                    for word, tag in zip(sentence[start:stop], tags, strict=True)
                )
                # Without prefixes, or with raw labels, the next name may begin with I-.
                if stop < len(sentence) and sentence[stop].tag == f"I-{winner}":
                    sentence[stop] = sentence[stop]._replace(tag=f"B-{winner}")
    return tagged
