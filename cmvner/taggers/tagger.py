"""What every kind of tagger offers: sentences in, tags with confidences out."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import chain, islice, repeat, tee
from typing import TYPE_CHECKING, Any, NamedTuple

from cmvner.corpus.cuts import Affixes
from cmvner.corpus.documents import starts_document
from cmvner.corpus.languages import DEFAULT_LANGUAGE
from cmvner.corpus.sentences import Sentence, batches_of, passages_of
from cmvner.corpus.tags import spans_of
from cmvner.corpus.text import is_emoji, sentences_of_text
from cmvner.errors import InputError
from cmvner.settings import FLAGS, Settings
from cmvner.taggers.highlight import Entities, EntitiesByText
from cmvner.taggers.name_votes import with_one_type
from cmvner.util.files import StrPath

if TYPE_CHECKING:
    from cmvner.training.trainer import Trainer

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


class Provenance(NamedTuple):
    """For a run's record: the settings that a model's own files decided, and their digests."""

    settings: dict[str, Any]
    hashes: dict[str, str]


def language_of(trained_with: Mapping[str, Any]) -> str:
    return trained_with.get("language") or DEFAULT_LANGUAGE


def affixes_of(trained_with: Mapping[str, Any]) -> Affixes:
    return Affixes(trained_with.get("prefixes", ()), trained_with.get("suffixes", ()))


def clear_emoji(
    words: Sequence[str], predictions: list[Prediction], trained_with: Mapping[str, Any]
) -> list[Prediction]:
    """Tag the emoji of raw text as O, since a model that has seen none takes them for names."""
    predictions = list(predictions)
    for index, word in enumerate(() if trained_with.get("tags_emoji") else words):
        if is_emoji(word) and predictions[index].tag != "O":
            predictions[index] = Prediction("O", 1.0, {"O": 1})
            for after in predictions[index + 1 : index + 2]:
                if after.tag.startswith("I-"):  # It now begins its entity.
                    tag = f"B{after.tag[1:]}"
                    swap = {tag: after.tag, after.tag: tag}
                    votes = {swap.get(each, each): n for each, n in after.votes.items()}
                    predictions[index + 1] = Prediction(tag, after.confidence, votes)
    return predictions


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
    # For a tagger with windows: about how many vote on a word, where 0 is all of them; and whether
    # a short document is read once, rather than repeated to fill a window.
    votes, no_repeat = 0, True
    # Whether each word keeps its own best label, even where the sequence is then invalid.
    raw_labels = False
    # Whether the mentions of a name vote on its type, in all but `tag_document(s)`.
    name_votes = False
    # If this is false, a CRF and the perceptron skip computing confidences, which are then NaN.
    gives_confidences = True

    @property
    def language(self) -> str:
        """Whose rules split raw text, unless a call names another."""
        return language_of(self.trained_with)

    @abstractmethod
    def tag_document(self, sentences: Text, method: str | None = None) -> Predictions:
        """Tag every word of one document. No other text affects the result."""

    @abstractmethod
    def save(self, folder: StrPath) -> None:
        """Write a folder that holds all that the tagger needs, whole or not at all."""

    def tag_documents(
        self, documents: Iterable[Text], method: str | None = None
    ) -> list[Predictions]:
        """`tag_document` for each. A kind that is faster in batches overrides this."""
        return [self.tag_document(sentences, method) for sentences in documents]

    def tag(self, text: str, method: str | None = None, language: str | None = None) -> Entities:
        """Find the entities of one document of raw text.

        `language` is a code such as "de", by default the model's. Its rules split the text.
        """
        if not isinstance(text, str):
            raise InputError(
                "tag takes one string; for several, use tag_many, and for lists of words, "
                "tag_document"
            )
        return self.tag_many([text], method, language)[0]

    def tag_many(
        self, texts: Iterable[str], method: str | None = None, language: str | None = None
    ) -> EntitiesByText:
        """What `tag` finds in each text, and sooner, since short texts share batches."""
        if isinstance(texts, str):
            raise InputError("tag_many takes a list of strings; for one string, use tag")
        texts = list(texts)
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"texts[{index}] is of type {type(text).__name__}; give a string")
        names = [f"texts[{index}]" for index in range(len(texts))] if texts[1:] else ["text"]
        documents = map(sentences_of_text, texts, names, repeat(language or self.language))
        return EntitiesByText(
            Entities((entity for sentence in tagged for entity in sentence.entities()), text)
            for tagged, text in zip(self.tag_each(documents, method), texts, strict=True)
        )

    def tag_each(
        self, texts: Iterable[Iterable[Sentence]], method: str | None = None
    ) -> Iterator[list[TaggedSentence]]:
        """`tag_sentences` for each of several texts, which share batches but no context."""
        method = self.choose_method(method)
        ahead, behind = tee(map(list, texts))
        ended = ([*text[:-1], text[-1]._replace(is_last=True)] for text in ahead if text)
        tagged = iter(self.tag_sentences(chain.from_iterable(ended), method))
        for text in behind:
            yield list(islice(tagged, len(text)))

    def tag_sentences(
        self, sentences: Iterable[Sentence], method: str | None = None
    ) -> Iterator[TaggedSentence]:
        """Tag a stream of any length, holding one batch of passages at a time."""
        method = self.choose_method(method)
        split = map(affixes_of(self.trained_with).split, sentences)
        for batch in batches_of(passages_of(split)):
            # An empty record or file is a sentence without words, which no tagger need handle.
            documents = [[each.spellings for each in passage if each.words] for passage in batch]
            documents = list(filter(None, documents))
            found = self.tag_documents(documents, method) if documents else []
            if self.name_votes:
                found = list(map(with_one_type, documents, found))
            tagged = chain.from_iterable(found)
            for sentence in chain.from_iterable(batch):
                predictions = next(tagged) if sentence.words else []
                predictions = clear_emoji(sentence.composed, predictions, self.trained_with)
                yield TaggedSentence(sentence, predictions)

    def evaluate(self, words: Text, settings: Settings) -> Iterable[tuple[str, Predictions]]:
        """The name of each method, and its predictions for a development or test corpus."""
        return [(method, self.tag_document(words, method)) for method in self.methods]

    def provenance(self) -> Provenance:
        return Provenance({}, {})

    def without_confidences(self) -> "Tagger":
        """The same model, for a caller that reads only tags."""
        plain = copy(self)
        plain.gives_confidences = self.name_votes  # They weigh its votes.
        return plain

    def choose_method(self, name: str | None) -> str:
        """The method of that name, in any case, or the default for None."""
        if name is None:
            return self.methods[0]
        for method in self.methods:
            if method.lower() == name.lower():
                return method
        model = "this model" + ", with raw labels," * self.raw_labels
        raise InputError(f'{model} has no method "{name}"; choose from {", ".join(self.methods)}')


class Kind(ABC):
    """What flags, grids and reports need to know about a kind of tagger, and how to load one."""

    name: str  # the value of --tagger, and of "tagger" in a saved folder's config.json
    title: str  # in a sentence
    methods: Mapping[str, str]  # their names in files and records, and in a report's tables
    model_files: Collection[str]  # all that a saved folder can hold
    flag_families: Collection[str] = ()
    defaults: Mapping[str, Any] = {}

    @abstractmethod
    def load(self, settings: Settings, trainer: "Trainer", engine: str) -> Tagger:
        """The model in `settings.ner_model_dir`, on the trainer's devices."""

    @abstractmethod
    def describe_saved(self, settings: Settings) -> Sequence[str]:
        """For --dry_run, check and describe that model without TensorFlow. Returns its labels."""

    def require_flags(self, settings: Settings) -> None:
        """Refuse settings that lack something to train from."""
        return

    def defaults_for(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """For a kind whose defaults follow from the flags that are given."""
        return self.defaults

    def takes(self, flag: str) -> bool:
        return FLAGS[flag].family in (None, *self.flag_families)

    def search_values(self, settings: Settings) -> Mapping[str, list[Any]]:
        """What a grid tries by default, for the flags where the thesis's values would not do."""
        return {}

    def variant(self, settings: Settings) -> tuple[str, Mapping[str, str]]:
        """A grid's name for this way of training, and those of `methods` that it yields."""
        return self.name, self.methods

    @property
    def method_pattern(self) -> str:
        """Every name that `evaluate` can give."""
        return "|".join(self.methods)
