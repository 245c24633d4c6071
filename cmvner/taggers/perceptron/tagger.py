"""Training and using the feature tagger."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cmvner.corpus.tags import spans_of, tags_of
from cmvner.errors import InputError
from cmvner.taggers.perceptron.chain import Chain
from cmvner.taggers.perceptron.features import sentence_features
from cmvner.taggers.perceptron.learner import learn
from cmvner.taggers.perceptron.lexicons import Lexicons
from cmvner.taggers.perceptron.storage import read_model, write_model
from cmvner.taggers.tagger import Prediction, Predictions, Tagger, Text, require_sentences
from cmvner.training import crf
from cmvner.util.files import StrPath

DEFAULT_EPOCHS = 10
# The lead of a typical word's best label over its second, once scores are log probabilities.
# Chosen by the likelihood of the Spanish and Dutch development data of CoNLL-2002.
_MEDIAN_LOG_ODDS = 5.5
_SAMPLE_SENTENCES = 500


class PerceptronTagger(Tagger):
    """Tags each sentence on its own. Tagging changes nothing, so threads can share a tagger."""

    methods = ("AP",)

    def __init__(self, chain: Chain, lexicons: Lexicons, temperature: float) -> None:
        self.chain = chain
        self.lexicons = lexicons
        self.temperature = temperature
        self.labels = chain.labels

    @classmethod
    def load(cls, folder: StrPath) -> "PerceptronTagger":
        chain, lexicons, config = read_model(folder)
        tagger = cls(chain, lexicons, config["temperature"])
        tagger.trained_with = config.get("trained_with", {})
        return tagger

    def save(self, folder: StrPath) -> None:
        config = {"temperature": self.temperature, "trained_with": dict(self.trained_with)}
        write_model(folder, self.chain, self.lexicons, config)

    def tag_document(self, sentences: Text, method: str | None = None) -> Predictions:
        return self.tag_documents([sentences], method)[0]

    def tag_documents(
        self, documents: Iterable[Text], method: str | None = None
    ) -> list[Predictions]:
        self.choose_method(method)
        documents = list(documents)
        for sentences in documents:
            require_sentences(sentences)
        tagged = self._tagged(words for sentences in documents for words in sentences if words)
        return [[next(tagged) if words else [] for words in sentences] for sentences in documents]

    def _tagged(self, sentences: Iterable[Sequence[str]]) -> Iterator[list[Prediction]]:
        features = (sentence_features(words, self.lexicons) for words in sentences)
        for scores in crf.batches_of(map(self.chain.word_scores, features)):
            paths = self.chain.best_paths(scores)
            for path, confidences in zip(paths, self._confidences(scores, paths), strict=True):
                tags = [self.labels[label] for label in path.tolist()]
                pairs = zip(tags, confidences, strict=True)
                yield [Prediction(tag, confidence, {tag: 1}) for tag, confidence in pairs]

    def _confidences(self, scores: list[np.ndarray], paths: list[np.ndarray]) -> list[list[float]]:
        if not self.gives_confidences:
            return [[np.nan] * len(path) for path in paths]
        pairs = zip(self.chain.all_marginals(scores, self.temperature), paths, strict=True)
        return [marginals[np.arange(len(path)), path].tolist() for marginals, path in pairs]


def train_perceptron(
    words: Text, tags: Text, lexicons: Lexicons, epochs: int, seed: int
) -> PerceptronTagger:
    """Learn from tagged sentences. The same arguments give the same weights."""
    if epochs < 1:
        raise InputError(f"the perceptron cannot train for {epochs} epochs; give at least 1")
    sentences = [sentence for sentence in words if sentence]
    if not sentences:
        raise InputError("the training data has no words; check --train_data")
    # The chain allows valid IOB2 alone, so a stray I- must be learned as the B- that it means.
    golds = [tags_of(spans_of(gold), len(gold)) for gold in tags if gold]
    chain = learn((sentence_features(each, lexicons) for each in sentences), golds, epochs, seed)
    return PerceptronTagger(chain, lexicons, _temperature(chain, lexicons, sentences))


def _temperature(chain: Chain, lexicons: Lexicons, sentences: Text) -> float:
    """The divisor that turns the chain's scores into log probabilities.

    A perceptron's scores have no scale of their own. They grow with the data, the epochs and the
    number of features, and undivided they give nearly every mistake a probability of 1.
    """
    if len(chain.labels) == 1:
        return 1.0
    sample = sentences[:: max(1, len(sentences) // _SAMPLE_SENTENCES)]
    scores = [chain.word_scores(sentence_features(words, lexicons)) for words in sample]
    second, best = np.sort(np.concatenate(scores), axis=1)[:, -2:].T
    return float(np.median(best - second)) / _MEDIAN_LOG_ODDS or 1.0
