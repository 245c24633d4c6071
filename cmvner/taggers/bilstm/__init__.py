"""The BiLSTM-CRF of the slides (Akbik et al. 2018), on any stack of embeddings."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cmvner.corpus.tags import spans_of
from cmvner.errors import InputError
from cmvner.settings import BILSTM, NETWORK, Settings
from cmvner.taggers.bilstm.config import (
    EMBEDDINGS,
    MODEL_FILES,
    PROJECTION,
    BiLstmConfig,
    NetworkShape,
    read_bilstm,
    standardizing,
)
from cmvner.taggers.bilstm.inputs import EncodedText, SentenceSpans, passages_in
from cmvner.taggers.bilstm.vocab import FIRST_ID, Bioes, Vocabulary
from cmvner.taggers.tagger import Kind, Tagger, Text
from cmvner.training.history import EpochMonitor
from cmvner.training.schedule import Schedule, ScheduleByLength
from cmvner.training.trainer import Trainer
from cmvner.util.console import notice

FLAIR_DEFAULTS = {"learning_rate": 0.1, "num_train_epochs": 100, "dropout": 0.5}
# Flair's limit is for a whole batch, and clips every step. Ours is for each sentence, since a batch
# of short ones must not weigh as much as a batch of long ones.
CLIP_NORM = 5.0
MAX_SENTENCE_WORDS = 2000  # Training cuts a longer sentence, to bound the memory of a batch.
SAMPLE_WORDS = 10_000  # These give the frozen embeddings' means and variances.


def train(settings: Settings, words: Text, tags: Text, trainer: Trainer) -> Tagger | None:
    with trainer.timed("preprocessing"):
        sentences = SentenceSpans.of(words, MAX_SENTENCE_WORDS)
        if not len(sentences.lengths):
            raise InputError("the training data has no words; check --train_data")
        config = _build_config(settings, words, tags)
        label_ids = np.fromiter((id_ for row in tags for id_ in config.bioes.encode(row)), np.int32)
        schedule, as_flair = _schedule(settings, sentences.lengths), settings.flair_recipe
    text_bytes = json.dumps([words, config.bioes.types]).encode() + label_ids.tobytes()
    digests = [embedding.digest() for embedding in config.embeddings]
    identity = {
        "training data": hashlib.sha256(text_bytes).hexdigest(),
        "development data": trainer.dev_digest or "",
        "embeddings": digests,
    }
    if settings.dry_run:
        _describe(config)
        trainer.describe(schedule, lambda: identity, "sentences")
        return None

    from cmvner.taggers.bilstm.model import BiLstmModel  # These import TensorFlow.
    from cmvner.taggers.bilstm.tagger import BiLstmTagger
    from cmvner.training.optimizers import SGD, AdamW

    # Embedding takes long, so the checkpoint of another run is refused before it.
    trainer.checkpointing(lambda: identity)
    if config.embeddings and trainer.is_chief:
        notice(f"computing the frozen embeddings of {len(label_ids):,} words")
    config.set_precision(settings.precision)
    with trainer.timed("embedding"):
        text = EncodedText(passages_in(words), config.vocabulary, config.embeddings, training=True)
    arrays = config.shape.first_weights(trainer.seed, as_flair)
    if not as_flair:
        sample = np.arange(0, len(label_ids), len(label_ids) // SAMPLE_WORDS + 1)
        arrays |= standardizing(text.frozen(sample))

    with trainer.devices.strategy.scope():
        tagger = BiLstmTagger(config, arrays, digests)
        model = BiLstmModel(
            tagger.network, trainer.devices, text, label_ids, settings.dropout, identity
        )
        model.global_clip_norm = CLIP_NORM * (1 if as_flair else settings.batch_size)
        monitor = EpochMonitor(
            model.trainable, schedule, tagger.methods[0], settings.patience, anneals=as_flair
        )
        optimizer = (SGD if as_flair else AdamW)(model.trainable.values(), monitor.rate)
    trainer.fit(model, optimizer, sentences, schedule, tagger, monitor)
    return tagger


def _build_config(settings: Settings, words: Text, tags: Text) -> BiLstmConfig:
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
    return BiLstmConfig(bioes, vocabulary, embeddings, shape)


def _schedule(settings: Settings, lengths: np.ndarray) -> Schedule:
    epochs = [range(len(lengths))] * settings.num_train_epochs
    batch_size, rate = settings.batch_size, settings.learning_rate
    if settings.flair_recipe:
        return Schedule(epochs, batch_size, rate, warmup_proportion=0)
    return ScheduleByLength(epochs, batch_size, rate, settings.warmup_proportion, lengths)


def _describe(config: BiLstmConfig) -> None:
    print("labels:", *config.bioes.tags)
    if config.shape.characters:
        words, characters = config.vocabulary.words, config.vocabulary.characters
        print(f"learned: {len(words):,} words and {len(characters):,} characters")
    for embedding in config.embeddings:
        print(f"frozen: {embedding.name}, {embedding.width:,} wide")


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

    def load(self, settings: Settings, trainer: Trainer, engine: str) -> Tagger:
        config, weights, trained_with = read_bilstm(Path(str(settings.ner_model_dir)))

        from cmvner.taggers.bilstm.tagger import BiLstmTagger  # It imports TensorFlow.

        trainer.claim_device()
        config.set_precision(settings.precision)
        tagger = BiLstmTagger(config, weights)
        tagger.trained_with = trained_with
        tagger.tag_document([["A"]])  # Embeddings read their weights while the folder is there.
        return tagger

    def describe_saved(self, settings: Settings) -> Sequence[str]:
        config, _, _ = read_bilstm(Path(str(settings.ner_model_dir)))
        _describe(config)
        return config.bioes.tags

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
