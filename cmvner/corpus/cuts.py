"""Entities that begin or end inside words, as before a Korean particle or after a Hebrew prefix.

An export's words are cut at its entities' edges, or tags could not show the entities. `predict`
knows no edges. So a model learns which affixes to cut from every word, and is tested without the
other cuts.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from unicodedata import category

from cmvner.corpus.documents import starts_document
from cmvner.corpus.sentences import Sentence
from cmvner.corpus.tags import Span, spans_of, tags_of
from cmvner.corpus.text import compose

Text = Sequence[Sequence[str]]
# Below this share of the entities, splitting all words would disturb more than it gains.
MANY = 0.02


class CutWords(list[str]):
    """A sentence of an export, which remembers how `predict` would have split it."""

    def __init__(self) -> None:
        super().__init__()
        self.joined: set[int] = set()  # the words that continue the word before them
        self.breaks: set[int] = set()  # the words that begin a sentence, inside an entity

    def groups(self) -> list[range]:
        """The parts of each of `predict`'s words."""
        starts = [index for index in range(len(self) + 1) if index not in self.joined]
        return [range(*pair) for pair in pairwise(starts)]

    def uncut(self) -> list[list[str]]:
        """The sentences and words that `predict` makes of this one."""
        sentences: list[list[str]] = [[]]
        for group in self.groups():
            if group.start in self.breaks:
                sentences.append([])
            sentences[-1].append("".join(self[group.start : group.stop]))
        return sentences


class Affixes:
    """The beginnings and endings that are words of their own to a model."""

    def __init__(self, prefixes: Iterable[str] = (), suffixes: Iterable[str] = ()) -> None:
        self.prefixes, self.suffixes = frozenset(prefixes), frozenset(suffixes)
        self._sizes = sorted(set(map(len, self.prefixes | self.suffixes)))

    def __bool__(self) -> bool:
        return bool(self._sizes)

    @classmethod
    def of(cls, words: Text, tags: Text) -> "Affixes":
        """What the entities leave out of their words, if many of them do."""
        prefixes, suffixes, entities, cutting = set(), set(), 0, 0
        for sentence, own_tags in zip(words, tags, strict=True):
            if isinstance(sentence, CutWords):
                parts = {index: group for group in sentence.groups() for index in group}
                for _, start, stop in spans_of(own_tags):
                    prefixes.add(prefix := "".join(sentence[parts[start].start : start]))
                    suffixes.add(suffix := "".join(sentence[stop : parts[stop - 1].stop]))
                    entities, cutting = entities + 1, cutting + bool(prefix or suffix)
        return cls(prefixes - {""}, suffixes - {""}) if cutting > MANY * entities else cls()

    def edges(self, word: str) -> list[int]:
        """0, each cut, and the length. No cut parts a letter from its accent."""
        cuts = {size for size in self._sizes if size < len(word) and word[:size] in self.prefixes}
        cuts |= {len(word) - size for size in self._sizes if word[-size:] in self.suffixes}
        return [0, *sorted(c for c in cuts if c > 0 and category(word[c])[0] != "M"), len(word)]

    def split(self, sentence: Sentence) -> Sentence:
        """Only raw text and exports are split. Words that came in columns stay as they are."""
        if not (self and sentence.composed) or starts_document(sentence.words):
            return sentence
        words, starts, composed = [], [], []
        for word, start, spelling in zip(
            sentence.words, sentence.word_starts, sentence.composed, strict=True
        ):
            places = compose(word)[1]
            for left, right in pairwise(self.edges(spelling)):
                words.append(word[places[left] : places[right]])
                starts.append(start + places[left])
                composed.append(spelling[left:right])
        return sentence._replace(words=words, word_starts=starts, composed=composed)

    def split_corpus(self, words: Text, tags: Text) -> tuple[Text, Text]:
        if not self:
            return words, tags
        pairs = list(map(self._split_tagged, words, tags))
        return [words for words, _ in pairs], [tags for _, tags in pairs]

    def _split_tagged(
        self, words: Sequence[str], tags: Sequence[str]
    ) -> tuple[Sequence[str], Sequence[str]]:
        if not isinstance(words, CutWords) or starts_document(words):
            return words, tags
        letters, starts = "".join(words), [0, *accumulate(map(len, words))]
        wholes = [(starts[group.start], starts[group.stop]) for group in words.groups()]
        own = {start + edge for start, end in wholes for edge in self.edges(letters[start:end])}
        number = {edge: index for index, edge in enumerate(sorted(own.union(starts)))}
        split = CutWords()
        split += (letters[start:end] for start, end in pairwise(number))
        split.joined = {index for edge, index in number.items() if edge not in own}
        split.breaks = {number[starts[index]] for index in words.breaks}
        spans = [Span(kind, number[starts[a]], number[starts[b]]) for kind, a, b in spans_of(tags)]
        return split, tags_of(spans, len(split))
