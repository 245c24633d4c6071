"""What every kind of tagger offers: sentences in, tags with confidences out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cmvner.base.files import StrPath
from cmvner.corpus.documents import starts_document
from cmvner.corpus.passages import Sentence, passages_of
from cmvner.corpus.spans import spans_of
from cmvner.corpus.text import DEFAULT_LANGUAGE, sentences_of_text
from cmvner.errors import InputError

Text = Sequence[Sequence[str]]  # a string for each word, or each piece, of each sentence


class Prediction(NamedTuple):
    """One word's tag.

    `confidence` is the tag's probability, as a mean over the windows that voted. `votes` counts
    those windows by the tag that they chose; a tagger without windows casts one vote.
    """

    tag: str
    confidence: float
    votes: Mapping[str, int]

    @property
    def vote_share(self) -> float:
        return self.votes.get(self.tag, 0) / sum(self.votes.values())


Predictions = list[list[Prediction]]


class Entity(NamedTuple):
    """A name that was found in a text, such that `text[start:end] == entity.text`.

    An entity is wrong if any of its words is, so `confidence` and `vote_share` are the lowest
    among its words.
    """

    type: str
    text: str
    start: int
    end: int
    confidence: float
    vote_share: float


class TaggedSentence(NamedTuple):
    sentence: Sentence
    predictions: Sequence[Prediction]

    @property
    def tags(self) -> list[str]:
        """The predicted tags, except that a document marker is O whatever the tagger said."""
        tags = [prediction.tag for prediction in self.predictions]
        return ["O", *tags[1:]] if starts_document(self.sentence.words) else tags

    def entities(self) -> Iterator[Entity]:
        for span in spans_of(self.tags):
            start = self.sentence.word_starts[span.start]
            end = self.sentence.word_end(span.stop - 1)
            predictions = self.predictions[span.start : span.stop]
            yield Entity(
                span.type,
                self.sentence.text[start - self.sentence.start : end - self.sentence.start],
                start,
                end,
                min(float(prediction.confidence) for prediction in predictions),
                min(float(prediction.vote_share) for prediction in predictions),
            )


def require_sentences(sentences: Text) -> None:
    """A string is a sequence of strings too, and would be tagged letter by letter."""
    if any(isinstance(sentence, str) for sentence in sentences):
        raise InputError(
            'tag_document takes a list of words for each sentence, such as [["Ada", "sang"]]; '
            "for raw text, use tag"
        )


class Tagger(ABC):
    labels: Sequence[str]
    # The names that `tag_document` takes as its method. The first is the default.
    methods: Sequence[str]
    # The flags that it was trained with, as far as they are known. They are saved with it.
    trained_with: Mapping[str, Any] = {}

    @abstractmethod
    def tag_document(self, sentences: Text, method: str | None = None) -> Predictions:
        """Tag every word of one document. No other text affects the result."""

    @abstractmethod
    def save(self, folder: StrPath) -> None:
        """Write a folder that holds all that the tagger needs, whole or not at all."""

    def tag(
        self, text: str, method: str | None = None, language: str = DEFAULT_LANGUAGE
    ) -> list[Entity]:
        """Find the entities of one document of raw text.

        `language` is a code such as "de". It only chooses the rules that split sentences.
        """
        if not isinstance(text, str):
            raise InputError("tag takes one string; for lists of words, use tag_document")
        tagged = self.tag_sentences(sentences_of_text(text, language=language), method)
        return [entity for sentence in tagged for entity in sentence.entities()]

    def tag_sentences(
        self, sentences: Iterable[Sentence], method: str | None = None
    ) -> Iterator[TaggedSentence]:
        """Tag a stream of any length, holding one passage of one document at a time."""
        method = self.choose_method(method)
        for passage in passages_of(sentences):
            predictions = self.tag_document([sentence.words for sentence in passage], method)
            for sentence, of_sentence in zip(passage, predictions, strict=True):
                yield TaggedSentence(sentence, of_sentence)

    def choose_method(self, name: str | None) -> str:
        """The method of that name, in any case, or the default for None."""
        if name is None:
            return self.methods[0]
        for method in self.methods:
            if method.lower() == name.lower():
                return method
        raise InputError(
            f'this model has no method "{name}"; choose from {", ".join(self.methods)}'
        )
