#!/usr/bin/env python3
"""Cross-sentence named entity recognition with BERT: the thesis's pipeline, top to bottom.

The numbers in parentheses are sections of the thesis. Four helpers keep the bookkeeping out of the
way: a `Session` guards the run's files, `Corpora` holds its data, a `Trainer` has its seed, devices
and checkpoint, and `Results` collects its predictions and scores.
"""

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import common
from cmvner.run.command_line import COMMANDS, parse_settings
from cmvner.run.corpora import Corpora
from cmvner.run.results import Result, Results
from cmvner.run.session import PythonSession, Session, other_tagger
from cmvner.scoring import score
from cmvner.settings import Settings
from cmvner.taggers.bert.sources import ModelSource, open_pretrained
from cmvner.taggers.bert.training_set import (
    TrainingSet,
    describe_training,
    plan_epochs,
    warn_if_short,
    warn_of_other_windows,
)
from cmvner.taggers.kinds import load as load  # the public `ner.load`
from cmvner.taggers.tagger import Tagger, Text
from cmvner.training.history import EpochMonitor
from cmvner.training.schedule import Examples, Schedule
from cmvner.training.trainer import Trainer
from cmvner.util.console import exit_status


def pipeline(settings: Settings, session: Session) -> Result | None:
    """Read the corpora, train a tagger, and evaluate it (5.2). A dry run ends before training."""
    texts = {path: common.read_conll(path, settings.reading) for path in session.input_files}
    corpora = Corpora(settings, texts, session.in_memory)
    if session.finished_before_requeue(corpora):  # Slurm runs a requeued script from its top.
        return None
    trainer = session.start(corpora)

    if settings.tagger == "bert" and not settings.use_ner_model:
        tagger = fine_tune(settings, *corpora.training_text(trainer.seed), trainer)
    else:
        tagger = other_tagger(settings, corpora, trainer)  # a saved model, BiLSTM or perceptron
    return evaluate(tagger, settings, corpora, Results(session, corpora)) if tagger else None


def preprocess(
    settings: Settings, words: Text, tags: Text, bert: ModelSource, seed: int
) -> TrainingSet:
    """Tokenize, give each sentence a window of context, and encode the windows (5.2.1)."""
    tokenizer, length = bert.tokenizer, settings.max_seq_length
    data = common.process_sentences(
        words,
        tags,
        tokenizer,
        length,
        seq_start=settings.predict_position,
        documentwise=settings.documentwise,
        nocontext=settings.nocontext,
    )
    # The windows of each epoch, which are all of them unless --packed is given.
    data, epochs = plan_epochs(data, settings, seed)

    labels = common.get_labels(data.labels)
    tag_map = {label: index for index, label in enumerate(labels)}
    token_ids, _ = common.encode(data, tokenizer, length)  # The segment ids are all 0.
    label_ids, weights = common.label_encode(data, tag_map, length, settings.exclude_sep_from_loss)

    task = common.Task(tuple(labels), length, settings.nocontext, settings.crf)
    schedule = Schedule(
        epochs, settings.batch_size, settings.learning_rate, settings.warmup_proportion
    )
    return TrainingSet(data, task, Examples(token_ids, label_ids, weights), schedule)


def fine_tune(settings: Settings, words: Text, tags: Text, trainer: Trainer) -> Tagger | None:
    """Train BERT under a time-distributed dense head, by AdamW with warm-up (5.2.2)."""
    with trainer.timed("preprocessing"):
        bert = open_pretrained(settings)
        training = preprocess(settings, words, tags, bert, trainer.seed)
    if trainer.is_chief:
        warn_if_short(bert, training, settings)
        warn_of_other_windows(bert, settings)
    if settings.dry_run:
        describe_training(bert, training, trainer)
        return None

    # TensorFlow takes seconds to import, so faults in the input are found before it.
    from cmvner.taggers.bert.classifier import TokenClassifier
    from cmvner.training.optimizers import AdamW

    (_, task, examples, schedule), devices = training, trainer.devices
    with devices.strategy.scope():  # tf.distribute, over all GPUs and nodes (5.5)
        model = TokenClassifier(bert, task, devices, settings, examples.token_ids, trainer.seed)
        optimizer = AdamW(model.trainable.values(), learning_rate=schedule.rate)
    # The tagger lets the windows vote. On new text it takes few; evaluation by default takes all.
    tagger = common.BertTagger(model, settings.votes or common.DEFAULT_VOTES)
    best = None  # The thesis keeps the last epoch.
    if settings.keep_best:
        best = EpochMonitor(model.trainable, schedule, settings.default_method, settings.patience)
    trainer.fit(model, optimizer, examples, schedule, tagger, best)  # It may score each epoch.
    return tagger


def evaluate(tagger: Tagger, settings: Settings, corpora: Corpora, results: Results) -> Result:
    """Predict by Single, First and CMV (5.2.3), write the predictions, and score them (5.2.4)."""
    results.keep_model(tagger)
    # Confidences cost time with a CRF, so they are computed only on request.
    tested = tagger if settings.confidences else tagger.without_confidences()
    with results.predicting():
        for part, corpus in corpora.scored.items():
            words, tags = corpus.words, corpus.tags
            # `common.BertTagger.evaluate` counts the windows' votes in `common.Ballots`.
            for method, predictions in tested.evaluate(corpus.sentences, settings):
                predicted, confidences = corpus.align(predictions)  # to the gold words
                if results.are_written:
                    with results.file(part, method) as file:
                        common.write_sentences(file, words, tags, predicted, confidences)
                results.add(part, method, score(tags, predicted))
    return results.finish(tagger)


def train(**flags: Any) -> Result | None:
    """Run the pipeline, with the flags as keywords. Data may be files, or sentences in memory.

    >>> tagger, scores, history = train(train_data="train.tsv", bert_model="bert-base-cased")
    """
    with PythonSession(flags) as session:
        return pipeline(session.settings, session)


def dispatch(arguments: list[str]) -> int | None:
    if arguments and arguments[0] in COMMANDS:
        return importlib.import_module(f"cmvner.commands.{arguments[0]}").main(arguments[1:])
    with Session(parse_settings(arguments)) as session:
        pipeline(session.settings, session)
    return None


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: dispatch(list(sys.argv[1:] if arguments is None else arguments)))


if __name__ == "__main__":
    sys.exit(main())
