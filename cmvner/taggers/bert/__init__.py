"""BERT as a kind of tagger, less the thesis's method, which is in ner.py and common.py."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from cmvner.errors import InputError
from cmvner.settings import BERT, GOOGLE_FLAGS, NETWORK, Settings
from cmvner.taggers.bert.engine import OpenVinoClassifier
from cmvner.taggers.bert.plan import BertPlan, TrainingSet, reading_order
from cmvner.taggers.bert.sources import open_model
from cmvner.taggers.kind import Kind, Plan
from cmvner.taggers.tagger import Predictions, Tagger, Text
from cmvner.training.trainer import Session
from cmvner.util.files import StrPath
from cmvner.util.hub import DESCRIPTION_FILES
from cmvner.windows import DEFAULT_VOTES

WINDOWS_SHOWN, PIECES_SHOWN = 3, 48


class BertKind(Kind):
    name, title = "bert", "BERT"
    # As in the thesis, tables leave CMVP and FP out: they all but equal CMV and F.
    methods = {"CMV": "CMV", "F": "First", "NC": "Single"}
    method_pattern = r"(?:D-)?(?:CMVP?|FP?)|NC|[0-9]+"
    model_files = (
        *DESCRIPTION_FILES,
        *("model.safetensors", "model.hdf5", "sentencepiece.bpe.model"),
    )
    flag_families = (NETWORK, BERT)
    tagger_class: Callable[[Any, int], Tagger]  # from a classifier and a number of votes

    def require_flags(self, settings: Settings) -> None:
        missing = [f"--{flag}" for flag in GOOGLE_FLAGS if not getattr(settings, flag)]
        if missing and not settings.bert_model:
            raise InputError(
                f"no model to start from; give --bert_model, or {' and '.join(missing)}"
            )

    def load(self, folder: StrPath, votes: int = 0) -> Tagger:
        return self.load_with(folder, votes, "float32", "tensorflow")

    def load_with(self, folder: StrPath, votes: int, precision: str, engine: str) -> Tagger:
        source = open_model(folder)
        task = source.trained_task()
        if engine == "openvino":
            return self.tagger_class(OpenVinoClassifier(source, task, precision), votes)

        from cmvner.taggers.bert.classifier import classifier_of
        from cmvner.training.devices import one_device

        devices = one_device()
        devices.require(precision)
        model = classifier_of(source, task, devices, Settings(precision=precision))
        return self.tagger_class(model, votes)

    def reopen(self, settings: Settings) -> Plan:
        """The folder alone gives the labels, the length and the vocabulary."""
        source = open_model(str(settings.ner_model_dir), settings.do_lower_case or None)
        task = source.trained_task(settings.max_seq_length)
        return BertPlan(source, task)

    def restore(self, plan: Any, settings: Settings, session: Session) -> Tagger:
        from cmvner.taggers.bert.classifier import classifier_of

        model = classifier_of(plan.bert, plan.task, session.devices, settings)
        session.adopt(model)
        return self.tagger_class(model, settings.votes or DEFAULT_VOTES)

    def describe(self, plan: Any, session: Session) -> Iterator[str]:
        bert, config = plan.bert, plan.bert.config
        yield (
            f"model: {bert.name}: {config.model_type}, {config.num_hidden_layers} layers of "
            f"{config.hidden_size}, {'uncased' if bert.tokenizer.do_lower_case else 'cased'}, "
            f"length {plan.task.max_seq_length}"
        )
        if bert.weights.needs_tensorflow:
            yield "  the checkpoint's files are there; its tensors are checked when the run starts"
        if change := bert.head_change(plan.task):
            yield f"  {change}"
        yield from super().describe(plan, session)
        if plan.inputs:
            yield from _describe_windows(plan.inputs, bert.tokenizer.cls_token)
            yield from session.describe(plan.inputs.schedule, plan.identity)

    def evaluate(
        self, tagger: Any, words: Text, settings: Settings
    ) -> Iterable[tuple[str, Predictions]]:
        order = reading_order(words, settings)
        places = sorted(
            range(len(order)), key=order.__getitem__
        )  # Files keep the text's own order.
        how = settings.window_kinds, settings.predict_position, settings.sentence_in_context
        ordered = [words[number] for number in order]
        for method, predictions in tagger.evaluate(ordered, *how, settings.votes):
            yield method, [predictions[place] for place in places]

    def variant(self, settings: Settings) -> tuple[str, Mapping[str, str]]:
        name, prefix = settings.window_kinds[0], "D-" * settings.documentwise
        if settings.nocontext:
            return name, {"NC": "Single"}
        first = {} if settings.votes else {f"{prefix}F": "First"}  # It needs every window.
        return name, {f"{prefix}CMV": "CMV", **first}


def _describe_windows(training: TrainingSet, cls_token: str) -> Iterator[str]:
    windows, epochs = training.sentences.combined_tokens, training.schedule.epochs
    over = f"over {len(epochs)} epochs" if len(set(epochs)) > 1 else "in each epoch"
    yield f"training windows: {len(windows):,} {over}"
    for index in sorted({len(windows) * nth // WINDOWS_SHOWN for nth in range(WINDOWS_SHOWN)}):
        pieces = windows[index]
        rest = f" … ({len(pieces) + 1} pieces)" if len(pieces) > PIECES_SHOWN else ""
        yield f"  {index + 1}: {cls_token} {' '.join(pieces[:PIECES_SHOWN])}{rest}"
