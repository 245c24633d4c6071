"""Training and using the feature tagger."""

from collections.abc import Sequence

from cmvner.corpus.spans import spans_of, tags_of
from cmvner.errors import InputError
from cmvner.files import StrPath
from cmvner.perceptron.chain import Chain
from cmvner.perceptron.features import sentence_features
from cmvner.perceptron.learner import Learner
from cmvner.perceptron.lexicons import Lexicons
from cmvner.perceptron.storage import read_model, write_model
from cmvner.tagger import Prediction, Tagger

DEFAULT_EPOCHS = 20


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
        return cls(*read_model(folder))

    def save(self, folder: StrPath) -> None:
        write_model(folder, self.chain, self.lexicons, self.temperature)

    def tag_document(
        self, sentences: Sequence[Sequence[str]], method: str | None = None
    ) -> list[list[Prediction]]:
        if method not in (None, *self.methods):
            raise InputError(f"a perceptron model has no method {method}; its only one is AP")
        return [self._tag_sentence(words) if words else [] for words in sentences]

    def _tag_sentence(self, words: Sequence[str]) -> list[Prediction]:
        scores = self.chain.word_scores(sentence_features(words, self.lexicons))
        marginals = self.chain.marginals(scores, self.temperature)
        return [
            Prediction(self.labels[label], float(marginals[i, label]), {self.labels[label]: 1})
            for i, label in enumerate(self.chain.best_path(scores))
        ]


def train_perceptron(
    words: Sequence[Sequence[str]],
    tags: Sequence[Sequence[str]],
    lexicons: Lexicons,
    epochs: int,
    seed: int,
) -> PerceptronTagger:
    tags = [tags_of(spans_of(own), len(own)) for own in tags]
    learner = Learner(sorted({"O"}.union(*tags), reverse=True))
    for sentence, gold in zip(words, tags, strict=True):
        learner.add(sentence_features(sentence, lexicons), gold)
    return PerceptronTagger(learner.learn(epochs, seed), lexicons, 20.0)
