"""BERT: its network, weight files, batches, inference engine and export.

The thesis's method, which uses them, is in ner.py and common.py.
"""

from collections.abc import Mapping, Sequence

from cmvner.errors import InputError
from cmvner.settings import BERT, GOOGLE_FLAGS, NETWORK, Settings
from cmvner.taggers.bert.engine import OpenVinoClassifier
from cmvner.taggers.bert.sources import ModelSource, open_model
from cmvner.taggers.tagger import Kind, Tagger
from cmvner.training.trainer import Trainer
from cmvner.util.hub import DESCRIPTION_FILES
from common import DEFAULT_VOTES, BertTagger, Task


class BertKind(Kind):
    name, title = "bert", "BERT"
    # As in the thesis, tables leave CMVP and FP out: they all but equal CMV and F.
    methods = {"CMV": "CMV", "F": "First", "NC": "Single"}
    method_pattern = r"(?:D-)?(?:CMV[PV]?|FP?)|NCV?|[0-9]+"
    model_files = (*DESCRIPTION_FILES, "model.safetensors", "model.hdf5", "sentencepiece.bpe.model")
    flag_families = (NETWORK, BERT)

    def require_flags(self, settings: Settings) -> None:
        missing = [f"--{flag}" for flag in GOOGLE_FLAGS if not getattr(settings, flag)]
        if missing and not settings.bert_model:
            raise InputError(
                f"no model to start from; give --bert_model, or {' and '.join(missing)}"
            )

    def load(self, settings: Settings, trainer: Trainer, engine: str) -> Tagger:
        source, task = _open_trained(settings)
        votes = settings.votes or DEFAULT_VOTES
        if engine == "openvino":
            return BertTagger(OpenVinoClassifier(source, task, settings.precision), votes)

        from cmvner.taggers.bert.classifier import TokenClassifier  # It imports TensorFlow.

        model = TokenClassifier(source, task, trainer.claim_device(), settings)
        trainer.predict_with(model)
        return BertTagger(model, votes)

    def describe_saved(self, settings: Settings) -> Sequence[str]:
        source, task = _open_trained(settings)
        print(*source.describe(task), sep="\n")
        return task.labels

    def variant(self, settings: Settings) -> tuple[str, Mapping[str, str]]:
        name, prefix = settings.window_kinds[0], "D-" * settings.documentwise
        if settings.nocontext:
            return name, {"NC": "Single"}
        first = {} if settings.votes else {f"{prefix}F": "First"}  # It needs every window.
        return name, {f"{prefix}CMV": "CMV", **first}


def _open_trained(settings: Settings) -> tuple[ModelSource, Task]:
    """The folder alone gives the labels, the length and the vocabulary."""
    source = open_model(str(settings.ner_model_dir), settings.do_lower_case or None)
    task = source.trained_task(settings.max_seq_length)
    source.check(load_tensorflow=False)
    return source, task
