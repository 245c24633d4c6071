"""Several systems' predictions for one text, brought to the same sentences, gold and scheme."""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise, zip_longest

from cmvner.corpus.documents import starts_document
from cmvner.corpus.predictions import PredictionFile
from cmvner.corpus.tags import Span, scheme_of, spans_of, tags_of
from cmvner.errors import InputError
from cmvner.util.console import warn


def align(files: Sequence[PredictionFile], as_written: bool = False) -> list[PredictionFile]:
    """The files with the gold tags and sentence breaks of the first that has gold tags.

    Predicted tags become valid IOB2, unless they are wanted `as_written`, which is sound only
    for files that are `written_alike`. Files whose words or gold entities differ are refused.
    """
    for file in files:
        if not file.words:
            raise InputError(f"{file.name}: has no words; give a prediction file")
    # Systems differ in whether they keep an accent as a character of its own.
    files = [
        replace(file, words=_composed(file.words), predicted=_composed(file.predicted))
        for file in files
    ]
    files = [replace(file, gold=file.gold and _composed(file.gold)) for file in files]
    _require_same_words(files)
    reference = next((file for file in files if file.gold), files[0])
    for file in files:
        _require_same_gold(reference, file)
    for file in files:
        if moved := _moved_breaks(reference, file):
            warn(
                f"{file.place(min(moved))}: sentence breaks differ from those of "
                f"{reference.name}, which are used ({len(moved)} in all)"
            )
    gold = reference.gold
    # As in a corpus, a stray I- among gold tags in IOB2 stays.
    if gold and not as_written and _scheme_of(reference, gold) != "iob2":
        gold = repaired(reference, gold)
    return [
        replace(
            file,
            gold=gold,
            predicted=file.predicted if as_written else repaired(file, file.predicted),
            sentence_starts=reference.sentence_starts,
        )
        for file in files
    ]


def split_alike(a: PredictionFile, b: PredictionFile) -> tuple[PredictionFile, PredictionFile]:
    """Both files with their words cut wherever either has a cut, if they have the same text.

    Each part gets the whole word's tag, so a file misses an entity that ends inside its word.
    """
    words_a, words_b = _composed(a.words), _composed(b.words)
    if words_a == words_b or (letters := "".join(words_a)) != "".join(words_b):
        return a, b
    starts_a, starts_b = ([0, *accumulate(map(len, words))] for words in (words_a, words_b))
    edges = sorted({*starts_a, *starts_b})
    parts = [letters[start:end] for start, end in pairwise(edges)]

    def split(file: PredictionFile, starts: list[int]) -> PredictionFile:
        owners = [bisect_right(starts, edge) - 1 for edge in edges[:-1]]
        firsts = [bisect_right(edges, start) - 1 for start in starts]

        def spread(tags: list[str]) -> list[str]:
            spans = spans_of(repaired(file, tags))
            return tags_of([Span(kind, firsts[i], firsts[j]) for kind, i, j in spans], len(parts))

        return replace(
            file,
            words=parts,
            heads=parts,
            gold=file.gold and spread(file.gold),
            predicted=spread(file.predicted),
            confidences=None,
            line_numbers=[file.line_numbers[index] for index in owners],
            sentence_starts=[firsts[index] for index in file.sentence_starts],
            heading_starts={firsts[index]: text for index, text in file.heading_starts.items()},
        )

    return split(a, starts_a), split(b, starts_b)


def shared_document_starts(files: Sequence[PredictionFile]) -> list[int]:
    """The number of each document's first sentence, in the aligned file that shows the most.

    Markers with no text after them, such as WikiGold's last, are no documents of their own.
    """
    file = max(files, key=lambda file: len(file.document_starts()))
    has_text = [
        not all(starts_document([word]) for word in words) for words in file.sentences(file.words)
    ]
    bounds = pairwise([*file.document_starts(), len(has_text)])
    starts = [start for start, stop in bounds if any(has_text[start:stop])]
    return [0, *starts[1:]]


def written_alike(a: PredictionFile, b: PredictionFile) -> bool:
    """Whether the same predicted tag means the same in both files."""
    return not _moved_breaks(a, b) and _scheme_of(a, a.predicted) == _scheme_of(b, b.predicted)


def repaired(file: PredictionFile, tags: Sequence[str]) -> list[str]:
    """The valid IOB2 tags that have the same entities as this column of the file."""
    sentences = file.sentences(tags)
    return list(chain.from_iterable(tags_of(spans_of(each), len(each)) for each in sentences))


def _composed(column: list[str]) -> list[str]:
    return [text if text.isascii() else unicodedata.normalize("NFC", text) for text in column]


def _scheme_of(file: PredictionFile, tags: Sequence[str]) -> str:
    return scheme_of(file.sentences(tags)).name


def _moved_breaks(a: PredictionFile, b: PredictionFile) -> set[int]:
    return set(a.sentence_starts) ^ set(b.sentence_starts)


def _require_same_words(files: Sequence[PredictionFile]) -> None:
    first = files[0]
    if all(file.words == first.words for file in files):
        return
    rows = enumerate(zip_longest(*(file.words for file in files)))
    index, row = next((index, row) for index, row in rows if len(set(row)) > 1)
    other = next(file for file, word in zip(files, row, strict=True) if word != row[0])
    cure = "give predictions for the same words in the same order"
    for shorter, longer in ((first, other), (other, first)):
        if index == len(shorter.words):
            raise InputError(
                f"{longer.place(index)}: has the word {longer.words[index]!r}, but "
                f"{shorter.name} ends at line {shorter.line_numbers[-1]}; {cure}"
            )
    expected, found = first.words[index], other.words[index]
    look_alike = unicodedata.normalize("NFKC", expected) == unicodedata.normalize("NFKC", found)
    quoted = ascii if look_alike else repr
    raise InputError(
        f"{other.place(index)}: has the word {quoted(found)} where {first.place(index)} has "
        f"{quoted(expected)}; {cure}"
    )


def _require_same_gold(reference: PredictionFile, file: PredictionFile) -> None:
    if not reference.gold or not file.gold or file.gold == reference.gold:
        return
    # A break that only one file has turns an I- into a B- there.
    moved = _moved_breaks(reference, file)
    pairs = zip(repaired(reference, reference.gold), repaired(file, file.gold), strict=True)
    for index, (expected, found) in enumerate(pairs):
        if expected != found and not (index in moved and expected[1:] == found[1:]):
            raise InputError(
                f"{file.place(index)}: the gold tag {file.gold[index]} marks other entities than "
                f"{reference.gold[index]} at {reference.place(index)}; use one version of the "
                "corpus, or remove the gold column that is wrong"
            )
