"""Tagging with the perceptron's weights, and the folder that keeps them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from cmvner.errors import InputError
from cmvner.taggers.perceptron.features import sentence_features
from cmvner.taggers.perceptron.lexicons import Clusters, Gazetteer, Lexicons
from cmvner.taggers.storage import CONFIG, DAMAGED_MODEL_CURE, check_model, saving_model
from cmvner.taggers.tagger import Prediction, Predictions, Tagger, Text, require_sentences
from cmvner.taggers.valid_paths import ValidPaths
from cmvner.training import crf
from cmvner.util.files import StrPath, read_json

FORMAT_VERSION = 2  # Version 1 has no weights for likely names or for quotes.
PARTS = ("labels.txt", "features.json", "weights.npz", "lexicons.json")


class PerceptronTagger(Tagger):
    """A linear chain of tags, in which only valid IOB2 has a finite score.

    It tags each sentence on its own. Tagging changes nothing, so threads can share a tagger.
    """

    methods = ("AP",)

    def __init__(
        self,
        labels: Sequence[str],
        features: Iterable[str],
        weights: np.ndarray,  # [features, labels]
        transitions: np.ndarray,  # [previous label, label]
        lexicons: Lexicons,
        temperature: float = 1.0,  # A path's probability is proportional to exp(score / this).
    ) -> None:
        self.labels, self.lexicons, self.temperature = labels, lexicons, temperature
        self._rows = {feature: row for row, feature in enumerate(features)}
        self._weights, self._transitions = weights, transitions
        self._valid = ValidPaths(labels)
        self._valid_transitions = self._valid.restrict_moves(transitions)

    def word_scores(self, words: Sequence[str]) -> np.ndarray:
        """The score of each label at each word of a sentence that is not empty: [words, labels]."""
        scores = np.empty((len(words), len(self.labels)))
        for index, features in enumerate(sentence_features(words, self.lexicons)):
            rows = [row for row in map(self._rows.get, features) if row is not None]
            scores[index] = self._weights.take(rows, axis=0).sum(axis=0)
        return self._valid.restrict_ends(scores)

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
        for scores in crf.batches_of(map(self.word_scores, sentences)):
            paths = crf.best_paths(scores, self._valid_transitions)
            for path, confidences in zip(paths, self._confidences(scores, paths), strict=True):
                tags = [self.labels[label] for label in path.tolist()]
                pairs = zip(tags, confidences, strict=True)
                yield [Prediction(tag, confidence, {tag: 1}) for tag, confidence in pairs]

    def _confidences(self, scores: list[np.ndarray], paths: list[np.ndarray]) -> list[list[float]]:
        if not self.gives_confidences:
            return [[np.nan] * len(path) for path in paths]
        logits = [own / self.temperature for own in scores]
        marginals = crf.all_marginals(logits, self._valid_transitions / self.temperature)
        pairs = zip(marginals, paths, strict=True)
        return [own[np.arange(len(path)), path].tolist() for own, path in pairs]

    def save(self, folder: StrPath) -> None:
        config = {"temperature": self.temperature, "trained_with": dict(self.trained_with)}
        lexicons = {
            "clusters": [vars(each) for each in self.lexicons.clusters],
            "gazetteers": [each.types_by_name for each in self.lexicons.gazetteers],
        }
        with saving_model(folder, "perceptron", FORMAT_VERSION, self.labels, **config) as draft:
            (draft / "labels.txt").write_bytes("".join(f"{tag}\n" for tag in self.labels).encode())
            (draft / "features.json").write_text(json.dumps(list(self._rows)))
            (draft / "lexicons.json").write_text(json.dumps(lexicons))
            np.savez_compressed(
                draft / "weights.npz", weights=self._weights, transitions=self._transitions
            )

    @classmethod
    def load(cls, folder: StrPath) -> "PerceptronTagger":
        folder = Path(folder)
        config = check_model(folder, "perceptron", FORMAT_VERSION, PARTS)
        temperature = config.get("temperature")
        if not isinstance(temperature, int | float) or not 0 < temperature < np.inf:
            raise InputError(
                f'{folder / CONFIG}: "temperature" is not a positive number; {DAMAGED_MODEL_CURE}'
            )
        labels = (folder / "labels.txt").read_bytes().decode().split("\n")[:-1]
        features = json.loads((folder / "features.json").read_bytes())
        with np.load(folder / "weights.npz", allow_pickle=False) as arrays:
            weights, transitions = arrays["weights"], arrays["transitions"]
        stored = read_json(folder / "lexicons.json")
        lexicons = Lexicons(
            [Clusters(**each) for each in stored["clusters"]],
            [Gazetteer(each) for each in stored["gazetteers"]],
        )
        tagger = cls(labels, features, weights, transitions, lexicons, temperature)
        tagger.trained_with = config.get("trained_with", {})
        return tagger
