"""The feature tagger of Agerri and Rigau (2016): an averaged perceptron over word clusters."""

from collections.abc import Sequence

from cmvner.settings import LEXICONS, Settings
from cmvner.taggers.perceptron.lexicons import load_lexicons
from cmvner.taggers.perceptron.tagger import PARTS, PerceptronTagger
from cmvner.taggers.perceptron.training import DEFAULT_EPOCHS, train_perceptron
from cmvner.taggers.tagger import Kind, Tagger, Text
from cmvner.training.trainer import Trainer
from cmvner.util.console import notice


def train(settings: Settings, words: Text, tags: Text, trainer: Trainer) -> Tagger | None:
    with trainer.timed("preprocessing"):
        clusters = settings.brown_clusters, settings.clark_clusters, settings.word2vec_clusters
        lexicons = load_lexicons(*clusters, settings.gazetteers, training_words=words)
    if settings.dry_run:
        print("labels:", *sorted({"O"}.union(*tags), reverse=True))
        return None
    notice(f"training the perceptron on {len(words):,} sentences")
    with trainer.timed("training"):
        return train_perceptron(words, tags, lexicons, settings.num_train_epochs, trainer.seed)


class PerceptronKind(Kind):
    name, title = "perceptron", "the perceptron"
    methods = {"AP": "Perceptron"}
    model_files = ("config.json", *PARTS)
    flag_families = (LEXICONS,)
    defaults = {"num_train_epochs": DEFAULT_EPOCHS}

    def load(self, settings: Settings, trainer: Trainer, engine: str) -> Tagger:
        return PerceptronTagger.load(str(settings.ner_model_dir))

    def describe_saved(self, settings: Settings) -> Sequence[str]:
        labels = PerceptronTagger.load(str(settings.ner_model_dir)).labels
        print("labels:", *labels)
        return labels
