"""The feature tagger of Agerri and Rigau (2016): an averaged perceptron over word clusters."""

from cmvner.settings import LEXICONS, Settings
from cmvner.taggers.kind import Kind, Plan
from cmvner.taggers.perceptron import tagger
from cmvner.taggers.perceptron.lexicons import load_lexicons
from cmvner.taggers.perceptron.storage import PARTS
from cmvner.taggers.tagger import Tagger, Text
from cmvner.training.trainer import Session
from cmvner.util.console import notice
from cmvner.util.files import StrPath


class PerceptronKind(Kind):
    name, title = "perceptron", "the perceptron"
    methods = {"AP": "Perceptron"}
    model_files = ("config.json", *PARTS)
    flag_families = (LEXICONS,)
    defaults = {"num_train_epochs": tagger.DEFAULT_EPOCHS}

    def prepare(self, settings: Settings, words: Text, tags: Text, seed: int) -> Plan:
        clusters = settings.brown_clusters, settings.clark_clusters, settings.word2vec_clusters
        lexicons = load_lexicons(*clusters, settings.gazetteers, training_words=words)
        return Plan(sorted({"O"}.union(*tags), reverse=True), (words, tags, lexicons))

    def train(self, plan: Plan, settings: Settings, session: Session) -> Tagger:
        words, tags, lexicons = plan.inputs
        notice(f"training the perceptron on {len(words):,} sentences")
        with session.timed("training"):
            return tagger.train_perceptron(
                words, tags, lexicons, settings.num_train_epochs, session.seed
            )

    def load(self, folder: StrPath, votes: int = 0) -> Tagger:
        return tagger.PerceptronTagger.load(folder)
