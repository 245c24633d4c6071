"""A BERT run before TensorFlow: the model that its flags name, and what that is to learn."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from cmvner.corpus.sampling import shuffled_within_documents
from cmvner.settings import GOOGLE_FLAGS, Settings
from cmvner.taggers.bert.config import Task
from cmvner.taggers.bert.sources import (
    ModelSource,
    hub_folder_behind,
    open_google_checkpoint,
    open_model,
)
from cmvner.taggers.kind import Plan
from cmvner.taggers.tagger import Text
from cmvner.training.schedule import Examples, Schedule
from cmvner.util.console import notice
from cmvner.util.files import sha256_of
from cmvner.util.hub import cached_folder, is_hub_name


class TrainingSet(NamedTuple):
    sentences: Any  # a common.Sentences
    examples: Examples
    schedule: Schedule


class BertPlan(Plan):
    def __init__(self, bert: ModelSource, task: Task, training: TrainingSet | None = None) -> None:
        bert.check(load_tensorflow=False)
        super().__init__(task.labels, training)
        self.bert, self.task = bert, task
        self.settings = {"max_seq_length": task.max_seq_length, "crf": task.crf}
        self.settings["do_lower_case"] = bert.tokenizer.do_lower_case
        self.hashes = {"vocabulary": sha256_of(bert.tokenizer.vocabulary_file)}

    def identity(self) -> dict[str, Any]:
        """What decides the course of training, beside the flags."""
        return {
            "pretrained weights": self.bert.weights.digest(),
            "model configuration": asdict(self.bert.config),
            "training data or vocabulary": [self.inputs.examples.digest(), *self.labels],
        }


def reading_order(words: Text, settings: Settings) -> Sequence[int]:
    return shuffled_within_documents(words) if settings.shuffle_sentences else range(len(words))


def open_pretrained(settings: Settings) -> ModelSource:
    if settings.bert_model:
        # Here the model can say how it is cased, so a missing flag contradicts nothing.
        source = open_model(settings.bert_model, settings.do_lower_case or None)
    else:
        vocabulary, config, checkpoint = (getattr(settings, flag) for flag in GOOGLE_FLAGS)
        if folder := hub_folder_behind(vocabulary, config, checkpoint):
            notice(f"{folder}: has no Google checkpoint; reading its Hugging Face files instead")
            source = open_model(folder, settings.do_lower_case)
        else:
            source = open_google_checkpoint(vocabulary, config, checkpoint, settings.do_lower_case)
    source.require_length(settings.max_seq_length)
    return source


def local_model(settings: Settings) -> ModelSource | None:
    """As `open_pretrained`, but None in place of a download."""
    model = settings.bert_model or ""
    if is_hub_name(model) and not cached_folder(model):
        return None
    return open_pretrained(settings)
