"""From a name, a folder or three checkpoint flags to one checked description of a model."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cmvner.corpus.tokenizers import Tokenizer, load_tokenizer
from cmvner.errors import InputError
from cmvner.settings import GOOGLE_FLAGS, Settings
from cmvner.taggers.bert.config import (
    KERAS_BERT_EPSILON,
    TANH_GELU,
    EncoderConfig,
    encoder_shapes,
    head_shapes,
)
from cmvner.taggers.bert.labels import NOT_TAGS, head_labels, require_named
from cmvner.taggers.bert.saving import FORMAT_VERSION
from cmvner.taggers.bert.weights import (
    GoogleCheckpoint,
    KerasBertModel,
    PyTorchModel,
    Safetensors,
    ShardedSafetensors,
    TfModel,
    WeightFile,
)
from cmvner.training.schedule import Examples
from cmvner.util.console import notice
from cmvner.util.files import StrPath, read_json, require_file, require_known_format
from cmvner.util.hub import SHARD_INDEX, WEIGHT_FILES, cached_folder, is_hub_name, model_folder
from common import Task

DEFAULT_LENGTH = Settings.max_seq_length
# In order of preference. A Google checkpoint comes just before the last.
READERS: dict[str, type[WeightFile]] = {
    "model.safetensors": Safetensors,
    SHARD_INDEX: ShardedSafetensors,
    "tf_model.h5": TfModel,
    "model.hdf5": KerasBertModel,
    "pytorch_model.bin": PyTorchModel,
}


@dataclass(frozen=True)
class ModelSource:
    """A model on disk. The last six fields describe its trained head, if it has one."""

    name: str
    config: EncoderConfig
    tokenizer: Tokenizer
    weights: WeightFile
    head_labels: tuple[str, ...] = ()
    max_seq_length: int | None = None
    nocontext: bool = False
    crf: bool = False
    closing_sep: bool = False
    trained_with: dict[str, Any] = field(default_factory=dict)

    def check(self, load_tensorflow: bool = True) -> None:
        """Refuse weights or a vocabulary that do not fit the configuration."""
        pieces = max(self.tokenizer.vocab.values()) + 1
        if pieces > self.config.vocab_size:
            raise InputError(
                f"{self.tokenizer.vocabulary_file}: has {pieces} pieces, but the model has "
                f"{self.config.vocab_size}; give the model's own vocabulary"
            )
        if self.weights.needs_tensorflow and not load_tensorflow:
            return
        self.weights.check(encoder_shapes(self.config))
        if self.head_labels:
            outputs, listed = self.weights.shape("classifier.bias"), len(self.head_labels)
            if (
                outputs != (listed,)
                and (file := self.weights.path.with_name("labels.txt")).exists()
            ):
                raise InputError(
                    f"{file}: has {listed} labels, but the model has {math.prod(outputs)}; "
                    "name each of them, on a line of its own"
                )
            self.weights.check(head_shapes(self.config, len(self.head_labels), self.crf))
        layers = self.config.num_hidden_layers
        if self.weights.has(f"encoder.layer.{layers}.output.dense.bias"):
            raise InputError(
                f"{self.weights.path}: has more than the {layers} layers of the configuration; "
                "check that they are of the same model"
            )

    def require_length(self, max_seq_length: int) -> None:
        if max_seq_length > self.config.longest_window:
            raise InputError(
                f"--max_seq_length {max_seq_length} is above the limit of {self.name}; "
                f"choose {self.config.longest_window} or less"
            )

    def trained_task(self, max_seq_length: int = DEFAULT_LENGTH) -> Task:
        """The task of the trained head. A length that the model states wins over the one given."""
        if not self.head_labels:
            raise InputError(
                f"{self.name}: has no trained NER head; fine-tune it first, with --bert_model, "
                "--train_data and --ner_model_dir"
            )
        require_named(self.head_labels, self.name, self.weights.path.parent)
        if self.max_seq_length and max_seq_length not in (DEFAULT_LENGTH, self.max_seq_length):
            notice(f"{self.name}: using its own length, {self.max_seq_length}")
        if max_seq_length == DEFAULT_LENGTH:
            max_seq_length = min(DEFAULT_LENGTH, self.config.longest_window)
        length = self.max_seq_length or max_seq_length
        self.require_length(length)
        return Task(self.tags, length, self.nocontext, self.crf, self.closing_sep)

    @property
    def pad_id(self) -> int:
        return self.tokenizer.vocab[self.tokenizer.pad_token]

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(label for label in self.head_labels if label not in NOT_TAGS)

    def kept_labels(self, task: Task) -> list[str]:
        """Those of the task whose outputs the head has. O alone is no reason to keep a head."""
        shared = [label for label in task.labels if label in self.tags]
        return [] if shared == ["O"] and set(task.labels) != set(self.tags) else shared

    def head_change(self, task: Task) -> str | None:
        """What training for this task would change in the trained head, in words."""
        kept = self.kept_labels(task)
        if self.head_labels and not kept:
            return f"its head is for other labels ({' '.join(self.tags)}); a new one replaces it"
        changes = [
            f"its head {verb} {' '.join(labels)}"
            for verb, among in (("loses", self.tags), ("gains", task.labels))
            if (labels := [label for label in among if label not in kept]) and kept
        ]
        if changes:
            changes.append("the other labels keep their weights")
        if self.crf and not task.crf:
            changes.append("its CRF is dropped; to keep it, add --crf")
        return "; ".join(changes) or None

    def describe(self, task: Task) -> Iterator[str]:
        config, casing = self.config, "uncased" if self.tokenizer.do_lower_case else "cased"
        yield (
            f"model: {self.name}: {config.model_type}, {config.num_hidden_layers} layers of "
            f"{config.hidden_size}, {casing}, length {task.max_seq_length}"
        )
        if self.weights.needs_tensorflow:
            yield "  the checkpoint's files are there; its tensors are checked when the run starts"
        if change := self.head_change(task):
            yield f"  {change}"
        yield f"labels: {' '.join(task.labels)}"

    def identity(self, task: Task, examples: Examples) -> dict[str, Any]:
        """What decides the course of training from this model, beside the flags."""
        return {
            "pretrained weights": self.weights.digest(),
            "model configuration": asdict(self.config),
            "training data or vocabulary": [examples.digest(), *task.labels],
        }

    def tensors(self, task: Task, seed: int) -> Iterator[tuple[str, np.ndarray]]:
        """The starting weights for a task, one tensor at a time to spare memory."""
        for name in encoder_shapes(self.config):
            yield name, self.weights.read(name)
        yield from self.head_tensors(task, seed).items()

    def head_tensors(self, task: Task, seed: int) -> dict[str, np.ndarray]:
        shapes = head_shapes(self.config, len(task.labels), task.crf)
        head = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        if change := self.head_change(task):
            notice(f"{self.name}: {change}")
        shape = shapes["classifier.weight"]  # [hidden, labels]
        glorot_limit = np.sqrt(6 / sum(shape))
        kernel = np.random.default_rng(seed).uniform(-glorot_limit, glorot_limit, shape)
        head["classifier.weight"] = kernel.astype(np.float32)
        if kept := self.kept_labels(task):
            new = [index for index, label in enumerate(task.labels) if label in kept]
            old = [self.head_labels.index(label) for label in kept]
            if task.labels == self.tags:  # Two outputs may have one label.
                old = [i for i, label in enumerate(self.head_labels) if label not in NOT_TAGS]
            for name in ("classifier.weight", "classifier.bias"):
                head[name][..., new] = self.weights.read(name)[..., old]
            if task.crf and self.crf:
                transitions = self.weights.read("crf.transitions")  # [labels, labels]
                head["crf.transitions"][np.ix_(new, new)] = transitions[np.ix_(old, old)]
        return head


def open_google_checkpoint(
    vocab_file: StrPath, config_file: StrPath, checkpoint: StrPath, do_lower_case: bool | None
) -> ModelSource:
    require_file(vocab_file, "--vocab_file")
    require_file(config_file, "--bert_config_file")
    prefix = Path(checkpoint)
    if not Path(f"{prefix}.index").is_file() or not any(
        prefix.parent.glob(f"{prefix.name}.data-*")
    ):
        raise InputError(
            f"{checkpoint}: there is no {prefix.name}.index with its .data file; "
            "--init_checkpoint takes their common prefix, such as bert_model.ckpt"
        )
    config = EncoderConfig.from_json(read_json(config_file), Path(config_file))
    # Google's "gelu" is the tanh form, and Hugging Face's the erf form.
    activation = TANH_GELU if config.hidden_act == "gelu" else config.hidden_act
    config = replace(config, hidden_act=activation, layer_norm_eps=KERAS_BERT_EPSILON)
    tokenizer = load_tokenizer(vocab_file, do_lower_case)
    return ModelSource(str(config_file), config, tokenizer, GoogleCheckpoint(prefix))


def hub_folder_behind(
    vocab_file: StrPath, config_file: StrPath, checkpoint: StrPath
) -> Path | None:
    """The folder, if these are Google's usual names in one that has the hub's files instead.

    The original's run scripts name them in the folders that scripts/get-models.sh fills.
    """
    folder = Path(checkpoint).parent
    usual = [folder / name for name in ("vocab.txt", "bert_config.json", "bert_model.ckpt")]
    if list(map(Path, (vocab_file, config_file, checkpoint))) != usual or usual[1].exists():
        return None
    has_weights = any((folder / name).is_file() for name in WEIGHT_FILES)
    return folder if has_weights and not any(folder.glob("bert_model.ckpt*")) else None


def open_model(name_or_folder: StrPath, do_lower_case: bool | None = None) -> ModelSource:
    """A hub model, or a folder of ours, Hugging Face's, Google's or the original's."""
    name, folder = str(name_or_folder), model_folder(name_or_folder)
    config_file = folder / "config.json"
    stated = read_json(config_file) if config_file.is_file() else {}
    require_known_format(config_file, stated.get("format_version", 1), FORMAT_VERSION)

    file = next((folder / name for name in READERS if (folder / name).is_file()), None)
    reader = READERS[file.name] if file else None
    if reader in (None, PyTorchModel) and len(indexes := list(folder.glob("*.index"))) == 1:
        files = folder / "vocab.txt", folder / "bert_config.json", indexes[0].with_suffix("")
        return open_google_checkpoint(*files, do_lower_case)
    if file is None or reader is None:
        if "model_type" in stated:  # Another architecture is the more useful thing to hear.
            EncoderConfig.from_json(stated, config_file)
        raise InputError(
            f"{name}: has no {', '.join(READERS)} or Google checkpoint; give a model's folder"
        )
    if reader is KerasBertModel:
        require_file(folder / "labels.txt", "the model folder")
        stated |= KerasBertModel(file).describe()

    require_file(config_file, "the model folder")
    config = EncoderConfig.from_json(stated, config_file)
    weights, tokenizer = reader(file, config.architecture), load_tokenizer(folder, do_lower_case)
    return ModelSource(
        name,
        config.with_padding(stated, tokenizer.vocab[tokenizer.pad_token], config_file),
        tokenizer,
        weights,
        head_labels(folder, stated, weights),
        stated.get("max_seq_length"),
        stated.get("nocontext", False),
        stated.get("crf", False),
        stated.get("closing_sep", reader is not KerasBertModel),
        stated.get("trained_with", {}),
    )


def open_pretrained(settings: Settings) -> ModelSource:
    """The model to start from, checked as far as is possible without TensorFlow."""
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
    source.check(load_tensorflow=False)
    return source


def local_model(settings: Settings) -> ModelSource | None:
    """As `open_pretrained`, but None in place of a download."""
    model = settings.bert_model or ""
    if is_hub_name(model) and not cached_folder(model):
        return None
    return open_pretrained(settings)
