"""Whether a machine can do a run: `machine` looks, `trial` tries, and `pace` times a real model."""

from typing import NamedTuple

import common
from cmvner.settings import Settings
from cmvner.taggers.bert.sources import ModelSource
from cmvner.taggers.bert.training_set import plan_epochs
from cmvner.taggers.tagger import Text
from cmvner.training.schedule import Examples, Schedule


class Workload(NamedTuple):
    """A real model and the windows to time it on."""

    bert: ModelSource
    task: common.Task
    examples: Examples
    schedule: Schedule


def workload_of(bert: ModelSource, words: Text, tags: Text, settings: Settings) -> Workload:
    length = settings.max_seq_length
    windows = settings.predict_position, settings.documentwise, settings.nocontext
    data = common.process_sentences(words, tags, bert.tokenizer, length, *windows)
    data, epochs = plan_epochs(data, settings, seed=0)
    tag_map = {label: index for index, label in enumerate(common.get_labels(data.labels))}
    token_ids, _ = common.encode(data, bert.tokenizer, length)
    return Workload(
        bert,
        common.Task(tuple(tag_map), length, crf=settings.crf),
        Examples(token_ids, *common.label_encode(data, tag_map, length)),
        Schedule(epochs, settings.batch_size, settings.learning_rate, warmup_proportion=0),
    )


class Finding(NamedTuple):
    """One line of the report. It is a failure if it has a cure."""

    subject: str
    detail: str
    cure: str | None = None

    def __str__(self) -> str:
        line = f"{'FAILED' if self.cure else 'ok':<8}{self.subject}: {self.detail}"
        return f"{line}\n{'':<8}cure: {self.cure}" if self.cure else line
