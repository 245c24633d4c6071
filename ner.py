#!/usr/bin/env python3
"""Cross-sentence named entity recognition with BERT: the thesis's pipeline, top to bottom."""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import common
from cmvner.run import PythonRun, Run
from cmvner.run.command_line import COMMANDS, parse_settings
from cmvner.run.corpora import Corpora
from cmvner.run.evaluation import evaluate
from cmvner.run.results import Result, Results
from cmvner.scoring import score
from cmvner.settings import Settings
from cmvner.taggers.bert import BertKind
from cmvner.taggers.bert.config import Task
from cmvner.taggers.bert.plan import BertPlan, TrainingSet, open_pretrained, reading_order
from cmvner.taggers.kinds import KINDS, load_model
from cmvner.taggers.tagger import Tagger, Text
from cmvner.training.schedule import Examples, Schedule
from cmvner.training.trainer import Session
from cmvner.util.console import exit_status
from cmvner.util.files import StrPath
from cmvner.windows import DEFAULT_VOTES, plan_epochs


def pipeline(run: Run) -> Result | None:
    """Read, preprocess, train, predict, write and score (thesis 5.2), with any kind of tagger."""
    settings, kind, session = run.settings, run.kind, run.session
    corpora = Corpora(settings, common.read_conll, run.in_memory)
    if settings.dry_run:
        run.describe(corpora)
        return None
    if run.is_finished(corpora):  # before Slurm requeued its job
        return None

    run.start(corpora)  # Claim the devices, and the names of the output files.
    plan = run.plan(corpora)  # For BERT, this calls `Bert.prepare`, and the next `Bert.train`.
    if settings.use_ner_model:
        tagger = kind.restore(plan, settings, session)
    else:
        tagger = kind.train(plan, settings, session)
    results = Results(run, corpora, plan)
    results.keep_model(tagger)

    # Single, First, CMV and CMV-P (5.2.3) come from `common.BertTagger.evaluate`.
    tested = tagger if settings.confidences else tagger.without_confidences()
    with session.predicting():
        for part, (words, tags) in corpora.scored.items():
            for method, predictions in evaluate(kind, tested, words, settings):
                predicted = [[word.tag for word in sentence] for sentence in predictions]
                if results.are_written:
                    confidences = results.confidences(predictions)
                    with results.file(part, method) as file:
                        common.write_sentences(file, words, tags, predicted, confidences)
                results.add(part, method, score(tags, predicted))
    return results.finish(tagger)


class Bert(BertKind):
    tagger_class = common.BertTagger

    def prepare(self, settings: Settings, words: Text, tags: Text, seed: int) -> BertPlan:
        """Tokenize, give each sentence its window of context, and encode the windows (5.2.1)."""
        bert, length = open_pretrained(settings), settings.max_seq_length
        tokenizer = bert.tokenizer  # `process_sentences` splits each word into its WordPieces.
        order = reading_order(words, settings)  # The file's own, but for --shuffle_sentences.
        data = common.process_sentences(
            [words[number] for number in order],
            [tags[number] for number in order],
            tokenizer,
            length,
            seq_start=settings.predict_position,
            documentwise=settings.documentwise,
            nocontext=settings.nocontext,
        )
        # Each epoch takes every window, but for --packed.
        windows, epochs = plan_epochs(data.windows, data.documents, settings, seed)
        data = replace(data, windows=windows)

        labels = common.get_labels(data.labels)
        tag_map = {label: index for index, label in enumerate(labels)}
        token_ids, _ = common.encode(data, tokenizer, length)
        exclude_sep = settings.exclude_sep_from_loss
        label_ids, sample_weights = common.label_encode(data, tag_map, length, exclude_sep)

        examples, peak_rate = Examples(token_ids, label_ids, sample_weights), settings.learning_rate
        warmup = Schedule(epochs, settings.batch_size, peak_rate, settings.warmup_proportion)
        task = Task(tuple(labels), length, settings.nocontext, settings.crf)
        return BertPlan(bert, task, TrainingSet(data, examples, warmup))

    def train(self, plan: Any, settings: Settings, session: Session) -> Tagger:
        """A dense head on BERT, trained by AdamW with warm-up (5.2.2), on every device (5.5)."""
        from cmvner.taggers.bert.classifier import TokenClassifier  # These import TensorFlow.
        from cmvner.taggers.bert.network import Encoder, TimeDistributedDense
        from cmvner.training.stack import AdamW, tf

        examples, warmup = plan.inputs.examples, plan.inputs.schedule
        strategy: tf.distribute.Strategy = session.strategy  # one device, mirrored or multi-worker
        with strategy.scope():
            how = settings.dropout, settings.precision, settings.freeze_encoder
            encoder = Encoder(plan.bert, *how, training_ids=examples.token_ids)
            head = TimeDistributedDense(encoder.width, plan.task)
            model = TokenClassifier(encoder, head, session.devices, session.seed, settings.xla)
            optimizer = AdamW(model.trainable.values(), learning_rate=warmup.rate)
        tagger = common.BertTagger(model, settings.votes or DEFAULT_VOTES)
        session.fit(model, optimizer, examples, warmup, identity=plan.identity, tagger=tagger)
        return tagger


KINDS["bert"] = Bert()


def train(**flags: Any) -> Result | None:
    """Run the pipeline, with the flags as keywords. Data may be files, or sentences in memory.

    >>> tagger, scores, history = train(train_data="train.tsv", bert_model="bert-base-cased")
    """
    with PythonRun(flags) as run:
        return pipeline(run)


def load(
    model: StrPath,
    votes: int | None = None,
    *,
    no_repeat: bool = True,
    precision: str = "float32",
    engine: str = "tensorflow",
) -> Tagger:
    """A trained tagger from a folder or the hub. With `votes=0`, CMV uses every window.

    >>> entities = load("dslim/bert-base-NER").tag("Ada Berg left Oslo.")
    """
    tagger = load_model(model, DEFAULT_VOTES if votes is None else votes, precision, engine)
    tagger.no_repeat = no_repeat
    return tagger


def dispatch(arguments: list[str]) -> int | None:
    if not arguments or arguments[0] not in COMMANDS:
        with Run(parse_settings(arguments)) as run:
            pipeline(run)
        return None
    command = importlib.import_module(f"cmvner.commands.{arguments[0]}")
    if arguments[0] in ("predict", "serve"):
        return command.main(arguments[1:], load)
    return command.main(arguments[1:])


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: dispatch(list(sys.argv[1:] if arguments is None else arguments)))


if __name__ == "__main__":
    sys.exit(main())
