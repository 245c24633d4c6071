#!/usr/bin/env python3
"""Cross-sentence named entity recognition with BERT: the thesis's pipeline, top to bottom."""

import importlib
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import common
from cmvner import dry_run
from cmvner.console import exit_status, warn
from cmvner.files import StrPath
from cmvner.flags import COMMANDS
from cmvner.loading import load_perceptron, open_pretrained, train_perceptron
from cmvner.neural.config import Task
from cmvner.neural.schedule import Examples, Schedule
from cmvner.neural.sources import ModelSource, open_model
from cmvner.options import Settings, parse_settings
from cmvner.run import Run
from cmvner.scoring import score
from cmvner.tagger import Tagger
from cmvner.windows import plan_epochs
from common import BertTagger, Predictions, Sentences, Text


def pipeline(run: Run) -> None:
    """Read, train, predict, write and score (thesis 5.2). A dry run gets no tagger."""
    settings = run.settings
    read = cache(common.read_conll)  # A pipe can be read only once.
    for part, path in run.files.items():
        run.add_corpus(part, *read(path, settings.reading))

    if settings.use_ner_model:
        tagger = reload(run)
    elif settings.tagger == "perceptron":
        tagger = train_perceptron(run, *run.training_text())
    else:
        tagger = fine_tune(run, *run.training_text())
    if tagger is None:
        return
    run.note_tagger(tagger)
    if settings.ner_model_dir and not settings.use_ner_model and run.is_chief:
        tagger.save(settings.ner_model_dir)

    with run.predicting():
        for part, (words, tags) in run.scored_corpora().items():
            for method, predictions in predict(run, tagger, words):
                predicted = [[word.tag for word in sentence] for sentence in predictions]
                if run.is_chief:
                    file = run.prediction_file(part, method)
                    confidences = run.confidence_column(predictions)
                    common.write_sentences(file, words, tags, predicted, confidences)
                run.add_scores(part, method, score(tags, predicted))
    run.finish()


def preprocess(
    settings: Settings, bert: ModelSource, words: Text, tags: Text, seed: int
) -> tuple[Sentences, Task, Examples, Schedule]:
    """Tokenize, build windows, and encode them (5.2.1)."""
    length = settings.max_seq_length
    context = settings.predict_position, settings.documentwise, settings.nocontext
    data = common.process_sentences(words, tags, bert.tokenizer, length, *context)
    windows, epochs = plan_epochs(data.windows, data.documents, settings, seed)
    data = replace(data, windows=windows)

    labels = common.get_labels(data.labels)
    tag_map = {label: index for index, label in enumerate(labels)}
    token_ids, _ = common.encode(data, bert.tokenizer, length)
    label_ids, weights = common.label_encode(data, tag_map, length, settings.exclude_sep_from_loss)
    return (
        data,
        Task(tuple(labels), length, settings.nocontext, settings.crf),
        Examples(token_ids, label_ids, weights),
        Schedule(epochs, settings.batch_size, settings.learning_rate, settings.warmup_proportion),
    )


def fine_tune(run: Run, words: Text, tags: Text) -> Tagger | None:
    """Put a dense head on BERT and train it (5.2.2)."""
    settings = run.settings
    run.start_devices()
    bert = open_pretrained(settings)
    with run.timed("preprocessing"):
        data, task, examples, schedule = preprocess(settings, bert, words, tags, run.seed)
    run.check_labels(task.labels)
    resumable = run.resumable(bert, task, examples)
    if settings.dry_run:
        dry_run.describe_model(bert, task)
        dry_run.describe_training(data.combined_tokens, bert.tokenizer.cls_token, schedule)
        if resumable:
            dry_run.describe_checkpoint(resumable.checkpoint, schedule)
        return None

    from cmvner.neural.training import train

    classifier = run.build(bert, task)
    options = settings.accumulation_steps, resumable, settings.log_steps
    run.note_training(schedule, train(classifier, examples, schedule, run.seed, *options))
    return BertTagger(classifier, settings.votes)


def reload(run: Run) -> Tagger | None:
    """--use_ner_model: the folder alone gives the labels, the length and the vocabulary."""
    settings, name = run.settings, str(run.settings.ner_model_dir)
    if perceptron := load_perceptron(name):
        return run.adopt(perceptron)
    run.start_devices()
    model = open_model(name, settings.do_lower_case or None)
    task = model.trained_task(settings.max_seq_length)
    run.check_labels(task.labels)
    if task.nocontext and not settings.nocontext:
        warn(f"{name}: was trained on single sentences, and is tested in context; add --nocontext")
    if settings.dry_run:
        dry_run.describe_model(model, task)
        return None
    return BertTagger(run.build(model, task), settings.votes)


def predict(run: Run, tagger: Tagger, words: Text) -> Iterable[tuple[str, Predictions]]:
    """Each method's name and its predictions (5.2.3)."""
    settings = run.settings
    if isinstance(tagger, BertTagger):
        sweep = settings.sentence_in_context
        return tagger.evaluate(words, settings.window_kinds, settings.predict_position, sweep)
    return [(method, tagger.tag_document(words, method)) for method in tagger.methods]


def load(model: StrPath, votes: int | None = None) -> Tagger:
    """A trained tagger from a folder or the hub. Without `votes`, CMV uses every window.

    >>> entities = load("dslim/bert-base-NER").tag("Ada Berg left Oslo.")
    """
    if perceptron := load_perceptron(model):
        return perceptron
    source = open_model(model)
    task = source.trained_task()

    from cmvner.neural.classifier import Classifier

    return BertTagger(Classifier(source, task), votes or 0)


def dispatch(arguments: list[str]) -> int | None:
    if not arguments or arguments[0] not in COMMANDS:
        with Run(parse_settings(arguments)) as run:
            pipeline(run)
        return None
    command = importlib.import_module(f"cmvner.commands.{arguments[0]}")
    if arguments[0] == "doctor":
        return command.main(arguments[1:], lambda *inputs: preprocess(*inputs)[1:])
    if arguments[0] in ("predict", "serve"):
        return command.main(arguments[1:], load)
    return command.main(arguments[1:])


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: dispatch(list(sys.argv[1:] if arguments is None else arguments)))


if __name__ == "__main__":
    sys.exit(main())
