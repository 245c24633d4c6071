"""The BiLSTM-CRF of the slides (Akbik et al. 2018), on any stack of embeddings."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cmvner.corpus.spans import spans_of
from cmvner.errors import InputError
from cmvner.settings import BILSTM, ENGINES, NETWORK, PRECISIONS, Settings
from cmvner.taggers.bilstm.embeddings.table import EMBEDDINGS
from cmvner.taggers.bilstm.inputs import FIRST_ID, EncodedText, Stretches, Vocabulary, passages_in
from cmvner.taggers.bilstm.labels import Bioes
from cmvner.taggers.bilstm.shape import PROJECTION, NetworkShape, standardizing
from cmvner.taggers.bilstm.storage import MODEL_FILES, Design, StoredModel, read_model
from cmvner.taggers.kind import Kind, Plan
from cmvner.taggers.tagger import Predictions, Tagger, Text
from cmvner.training.schedule import Schedule, ScheduleByLength
from cmvner.training.supervisor import Supervisor
from cmvner.training.trainer import Session
from cmvner.util.console import notice
from cmvner.util.files import StrPath

FLAIR_DEFAULTS = {"learning_rate": 0.1, "num_train_epochs": 100, "dropout": 0.5}
# Flair's limit is for a whole batch, and clips every step. Ours is for each sentence, since a batch
# of short ones must not weigh as much as a batch of long ones.
CLIP_NORM = 5.0
LONGEST_TRAINED = 2000  # A longer sentence is learned in parts, which bounds a batch's memory.
SAMPLE_WORDS = 10_000  # from which the frozen embeddings' means and variances are taken


class Lesson(NamedTuple):
    design: Design
    words: Text
    sentences: Stretches
    label_ids: np.ndarray  # [words]
    schedule: Schedule

    def identity(self, session: Session) -> dict[str, Any]:
        """What decides the course of training, beside the flags."""
        text = json.dumps([self.words, self.design.bioes.types]).encode()
        return {
            "training data": hashlib.sha256(text + self.label_ids.tobytes()).hexdigest(),
            "development data": session.dev_digest or "",
            "embeddings": [embedding.digest() for embedding in self.design.embeddings],
        }


class BiLstmKind(Kind):
    name, title = "bilstm", "the BiLSTM"
    methods = {"BiLSTM": "BiLSTM-CRF"}
    model_files = MODEL_FILES
    flag_families = (NETWORK, BILSTM)
    defaults = {"learning_rate": 3e-3, "num_train_epochs": 12, "batch_size": 32, "dropout": 0.4}

    def defaults_for(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        trains = not given.get("use_ner_model")
        chooses_epoch = bool(trains and given.get("dev_data") and not given.get("train_on_dev"))
        recipe = FLAIR_DEFAULTS if given.get("flair_recipe") else {}
        return {**self.defaults, **recipe, "dev_each_epoch": chooses_epoch}

    def takes(self, flag: str) -> bool:
        return flag not in ("crf", "xla") and super().takes(flag)  # Both are choices of BERT's.

    def prepare(self, settings: Settings, words: Text, tags: Text, seed: int) -> Plan:
        sentences = Stretches.of(words, LONGEST_TRAINED)
        if not len(sentences.lengths):
            raise InputError("the training data has no words; check --train_data")
        embeddings = [e for cls in EMBEDDINGS.values() for e in cls.from_settings(settings, words)]
        if settings.frozen_only and not embeddings:
            raise InputError(
                "--frozen_only leaves the BiLSTM no input; "
                "add --word_vectors, --char_lm or --frozen_bert, or drop it"
            )
        bioes = Bioes(sorted({span.type for sentence in tags for span in spans_of(sentence)}))
        vocabulary = Vocabulary([], []) if settings.frozen_only else Vocabulary.of(words)
        if embeddings:  # Beside them, a table of words only learns the training text by heart.
            vocabulary = replace(vocabulary, words=[])
        shape = NetworkShape(
            len(bioes.labels),
            sum(embedding.width for embedding in embeddings),
            words=0 if embeddings else FIRST_ID + len(vocabulary.words),
            characters=0 if settings.frozen_only else FIRST_ID + len(vocabulary.characters),
            projection=None if settings.flair_recipe else PROJECTION,
        )
        label_ids = np.fromiter((id_ for row in tags for id_ in bioes.encode(row)), np.int32)
        design = Design(bioes, vocabulary, embeddings, shape)
        lesson = Lesson(design, words, sentences, label_ids, _schedule(settings, sentences.lengths))
        hashes = {f"embedding_{n}": each.digest() for n, each in enumerate(embeddings)}
        return Plan(bioes.tags, lesson, hashes=hashes)

    def train(self, plan: Plan, settings: Settings, session: Session) -> Tagger:
        from cmvner.taggers.bilstm.learner import Learner
        from cmvner.taggers.bilstm.tagger import BiLstmTagger
        from cmvner.training.sgd import SGD  # These import TensorFlow.
        from cmvner.training.stack import AdamW

        design, words, sentences, label_ids, schedule = lesson = plan.inputs
        identity, as_flair = lesson.identity(session), settings.flair_recipe
        session.require_checkpoint_of(lambda: identity)  # Embedding the text can take long.
        if design.embeddings and session.is_chief:
            notice(f"computing the frozen embeddings of {len(label_ids):,} words")
        design.set_precision(settings.precision)
        with session.timed("embedding"):
            text = EncodedText(passages_in(words), design.vocabulary, design.embeddings, True)
        arrays = design.shape.first_weights(session.seed, as_flair)
        if not as_flair:
            sample = np.arange(0, len(label_ids), len(label_ids) // SAMPLE_WORDS + 1)
            arrays |= standardizing(text.frozen(sample))

        assert session.devices
        with session.strategy.scope():
            tagger = BiLstmTagger(design, arrays)
            model = Learner(tagger.network, session.devices, text, label_ids, settings.dropout)
            model.global_clip_norm = CLIP_NORM * (1 if as_flair else settings.batch_size)
            supervisor = Supervisor(model.trainable, schedule, anneals=as_flair)
            optimizer = (SGD if as_flair else AdamW)(model.trainable.values(), supervisor.rate)
        session.fit(model, optimizer, sentences, schedule, lambda: identity, tagger, supervisor)
        return tagger

    def load(self, folder: StrPath, votes: int = 0) -> Tagger:
        return self.load_with(folder, votes, PRECISIONS[0], ENGINES[0])

    def load_with(self, folder: StrPath, votes: int, precision: str, engine: str) -> Tagger:
        if engine != ENGINES[0]:
            notice(f"--engine means nothing for {self.title}, and is ignored")
        stored = read_model(folder)

        from cmvner.training.devices import one_device

        one_device().require(precision)
        return _started(stored, precision)

    def reopen(self, settings: Settings) -> Plan:
        stored = read_model(str(settings.ner_model_dir))
        return Plan(stored.design.bioes.tags, stored)

    def restore(self, plan: Plan, settings: Settings, session: Session) -> Tagger:
        return _started(plan.inputs, settings.precision)

    def describe(self, plan: Plan, session: Session) -> Iterator[str]:
        yield from super().describe(plan, session)
        if not isinstance(lesson := plan.inputs, Lesson):
            return
        if lesson.design.shape.characters:
            words, characters = lesson.design.vocabulary.words, lesson.design.vocabulary.characters
            yield f"learned: {len(words):,} words and {len(characters):,} characters"
        for embedding in lesson.design.embeddings:
            yield f"frozen: {embedding.name}, {embedding.width:,} wide"
        yield from session.describe(lesson.schedule, lambda: lesson.identity(session), "sentences")

    def evaluate(
        self, tagger: Any, words: Text, settings: Settings
    ) -> Iterable[tuple[str, Predictions]]:
        return [(tagger.methods[0], tagger.evaluate(words))]

    def search_values(self, settings: Settings) -> Mapping[str, list[Any]]:
        rate = settings.learning_rate
        return {
            "num_train_epochs": [settings.num_train_epochs],
            "batch_size": [settings.batch_size],
            "learning_rate": [rate / 2, rate, 2 * rate],
        }

    def variant(self, settings: Settings) -> tuple[str, Mapping[str, str]]:
        marks = {
            "vectors": settings.word_vectors,
            "lm": settings.char_lm,
            str(settings.pooling): settings.pooling,
            "bert": settings.frozen_bert,
            "only": settings.frozen_only,
            "flair": settings.flair_recipe,
        }
        return "-".join([self.name, *filter(marks.get, marks)]), self.methods


def _schedule(settings: Settings, lengths: np.ndarray) -> Schedule:
    epochs = [range(len(lengths))] * settings.num_train_epochs
    course = epochs, settings.batch_size, settings.learning_rate
    if settings.flair_recipe:
        return Schedule(*course, warmup_proportion=0)
    return ScheduleByLength(*course, settings.warmup_proportion, lengths)


def _started(stored: StoredModel, precision: str) -> Tagger:
    from cmvner.taggers.bilstm.tagger import BiLstmTagger

    stored.design.set_precision(precision)
    tagger = BiLstmTagger(stored.design, stored.arrays)
    tagger.trained_with = stored.trained_with
    tagger.tag_document([["A"]])  # Embeddings read their weights now, while the folder is there.
    return tagger
