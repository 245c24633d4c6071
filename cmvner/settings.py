"""Each flag of the main command, once. Those of the original keep their names and defaults."""

import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cmvner.corpus.read_options import ReadOptions
from cmvner.util.flags import FRACTION, MINUTES, POSITIVE, RATE, WHOLE, Flag, flags_of, number

SHARE = number(float, 1e-9, 1, "a share above 0 and up to 1, such as 0.25")
LENGTH = number(int, 3, math.inf, "a whole number of 3 or more")
_PROPORTION = number(float, 0, 1, "a number from 0 to 1")
TAGGERS = ("bert", "perceptron", "bilstm")
POOLINGS = ("min", "max", "mean")
PRECISIONS = ("float32", "float16", "bfloat16", "tf32")
FROM_AMPERE = ("bfloat16", "tf32")  # A V100 has neither.
ENGINES = ("tensorflow", "openvino")  # for `predict` and `serve`


class Effect(enum.Flag):
    """What a flag bears on, from which checkpoints, saved models, grids and reports follow."""

    NONE = 0
    SOURCE = enum.auto()  # It says what a model is made from.
    SCORE = enum.auto()  # It can move a score.
    COURSE = enum.auto()  # It decides the course of training, so a checkpoint must agree.
    SAVED = enum.auto()  # Only training reads it, so a model keeps it for later records.
    DEVICES = enum.auto()  # It spreads the same arithmetic differently.


_SOURCE, _SCORE, _DEVICES = Effect.SOURCE, Effect.SCORE, Effect.DEVICES
_METHOD = Effect.SCORE | Effect.COURSE
_LEARNING = _METHOD | Effect.SAVED
# The families of flags that only some kinds of tagger take.
NETWORK, BERT, LEXICONS, BILSTM = "network", "bert", "lexicons", "bilstm"


@dataclass(frozen=True)
class RunFlag(Flag):
    effect: Effect = Effect.NONE
    family: str | None = None
    needs: str | None = None  # the flag without which it means nothing


def _flag(default: Any, value: Any, help: str, effect: Effect = Effect.NONE, **more: Any) -> Any:
    return RunFlag(default, value, help, effect=effect, **more).field


# Each fills in a heading of --help, and the family that is usual under it.
_data = partial(_flag, group="data")
_model = partial(_flag, group="model", family=BERT)
_windows = partial(_flag, group="windows", family=BERT)
_training = partial(_flag, group="training", family=NETWORK)
_checkpoints = partial(_flag, group="checkpoints", family=NETWORK, needs="checkpoint_dir")
_devices = partial(_flag, group="devices", family=NETWORK)
_output = partial(_flag, group="output")
_bilstm = partial(_flag, group="BiLSTM", family=BILSTM)
_lexicon = partial(_flag, group="perceptron", family=LEXICONS, effect=_SOURCE | _SCORE)


@dataclass(frozen=True)
class Settings:
    # One file is a string, as records have it; `train_files` is always a list.
    train_data: str | list[str] | None = _data(None, "FILE", "corpora to train on", several=True)
    dev_data: str | None = _data(None, "FILE", "a corpus to score and record beside the test data")
    test_data: str | None = _data(None, "FILE", "the corpus to score; optional if you save")
    label_map: str | None = _data(
        None, "MAP", "rename types in all the data, as in person=PER,product=O", _METHOD
    )
    train_on_dev: bool = _data(False, None, "train on --dev_data too", _LEARNING, needs="dev_data")
    train_share: float = _data(1.0, SHARE, "train on this share of the sentences", _LEARNING)
    recipe: str | None = _data(None, "NAME", "the flags of a published run; your own override them")
    data_dir: str = _data("data", "DIR", "where a recipe finds its corpus")
    models_dir: str = _data("models", "DIR", "where a recipe finds its model")

    tagger: str = _model("bert", TAGGERS, "what to train", _SOURCE, family=None)
    bert_model: str | None = _model(
        None, "MODEL", "a hub name or a folder; for a Google checkpoint, the next three", _SOURCE
    )
    vocab_file: str | None = _model(None, "FILE", "a Google checkpoint's vocab.txt", _SOURCE)
    bert_config_file: str | None = _model(None, "FILE", "its bert_config.json", _SOURCE)
    init_checkpoint: str | None = _model(None, "PREFIX", "such as bert_model.ckpt", _SOURCE)
    do_lower_case: bool = _model(False, None, "lower the case and strip accents", _SCORE)
    crf: bool = _model(False, None, "put a CRF on the head", _METHOD, family=NETWORK)
    freeze_encoder: bool = _model(False, None, "train the head alone (thesis 3.4)", _LEARNING)
    ner_model_dir: str | None = _model(None, "DIR", "save the trained model there", family=None)
    use_ner_model: bool = _model(
        False, None, "load --ner_model_dir, and do not train", family=None, needs="ner_model_dir"
    )

    max_seq_length: int = _windows(128, LENGTH, "pieces in a window; the thesis has 512", _METHOD)
    nocontext: bool = _windows(
        False, None, "Single: give each sentence a window to itself", _METHOD, alias="--no_context"
    )
    documentwise: bool = _windows(False, None, "take context from the same document only", _METHOD)
    context: bool = _windows(False, None, "test a saved model on the usual windows, not its own")
    also_context: bool = _windows(False, None, "test on context windows too", needs="documentwise")
    sentence_in_context: bool = _windows(False, None, "also test at positions 1, 32, 64, …")
    predict_position: int = _windows(0, WHOLE, "where a window's own sentence starts", _METHOD)
    votes: int = _windows(0, WHOLE, "predict with about N votes a sentence; 0 is all", _SCORE)
    packed: bool = _windows(
        False, None, "train on each sentence once an epoch; use a small batch", _LEARNING
    )
    packed_overlap: float = _windows(
        0.0, FRACTION, "the share of a window that the next repeats", _LEARNING, needs="packed"
    )
    shuffle_sentences: bool = _windows(False, None, "shuffle each document (thesis 6.1.2)", _METHOD)
    exclude_sep_from_loss: bool = _windows(
        False, None, "give [SEP] no loss, as the thesis's text has it", _LEARNING
    )

    learning_rate: float = _training(5e-5, RATE, "the peak rate", _LEARNING)
    num_train_epochs: int = _training(4, POSITIVE, "passes over the data", _LEARNING, family=None)
    batch_size: int = _training(64, POSITIVE, "windows a step, over all devices", _LEARNING)
    warmup_proportion: float = _training(0.1, _PROPORTION, "the share of warm-up", _LEARNING)
    dropout: float = _training(0.1, FRACTION, "the dropout rate", _LEARNING)
    seed: int | None = _training(
        None, WHOLE, "repeat a run exactly; without it, one is drawn", _LEARNING, family=None
    )
    dev_each_epoch: bool = _training(False, None, "record each epoch's F1", needs="dev_data")
    keep_best: bool = _training(
        False, None, "keep the best epoch on --dev_data, not the last", _LEARNING, needs="dev_data"
    )
    patience: int = _training(
        0, POSITIVE, "stop after N epochs without a gain", _LEARNING, needs="keep_best"
    )

    checkpoint_dir: str | None = _checkpoints(
        None, "DIR", "save progress there, and resume; under Slurm there is a default", needs=None
    )
    checkpoint_steps: int = _checkpoints(500, POSITIVE, "the most steps between two saves")
    checkpoint_minutes: float = _checkpoints(15.0, MINUTES, "the most minutes between two saves")

    num_gpus: int = _devices(1, WHOLE, "GPUs in each task; 0 is the CPU", _DEVICES)
    cpu_replicas: int = _devices(1, POSITIVE, "rehearse N devices on the CPU", _DEVICES)
    accumulation_steps: int = _devices(
        1, POSITIVE, "take a batch in N passes, to save memory", _DEVICES | Effect.COURSE
    )
    precision: str = _devices("float32", PRECISIONS, "of hidden states, not of weights", _METHOD)
    xla: bool | None = _devices(None, None, "compile with XLA; by default, where it pays")
    as_on_gpu: bool = _devices(False, None, "rehearse a GPU's way of compiling on the CPU")
    trust_network: bool = _devices(False, None, "allow several workers, which open a port each")
    join_seconds: int = _devices(300, POSITIVE, "how long to wait for the other workers")

    output_file: str = _output("output", "NAME", "the run's name")
    output_dir: str = _output(".", "DIR", "the parent of output/ and results/")
    overwrite: bool = _output(False, None, "delete an earlier run's files; do not set them aside")
    confidences: bool = _output(False, None, "add a column of confidences, for `vote`")
    log_steps: int = _output(0, POSITIVE, "log every N steps, not each minute", family=NETWORK)
    tensorboard: str | None = _output(
        None, "DIR", "log the loss, rate and development F1 in DIR/NAME", family=NETWORK
    )
    dry_run: bool = _output(False, None, "check and describe the run, and stop")

    char_lm: Sequence[str] = _bilstm((), "PATH", "from `ner.py lm`, or Flair's", _SOURCE | _SCORE)
    pooling: str | None = _bilstm(None, POOLINGS, "of a word's vectors", _LEARNING, needs="char_lm")
    word_vectors: Sequence[str] = _bilstm((), "FILE", "word2vec, GloVe, fastText", _SOURCE | _SCORE)
    frozen_bert: str | None = _bilstm(None, "MODEL", "a hub name or folder", _SOURCE | _SCORE)
    frozen_only: bool = _bilstm(False, None, "learn no features from characters", _LEARNING)
    flair_recipe: bool = _bilstm(False, None, "use Flair's network, SGD and annealing", _LEARNING)

    brown_clusters: Sequence[str] = _lexicon((), "FILE", "Brown paths")
    clark_clusters: Sequence[str] = _lexicon((), "FILE", "Clark classes")
    word2vec_clusters: Sequence[str] = _lexicon((), "FILE", "word2vec classes")
    gazetteers: Sequence[str] = _lexicon((), "FILE", "lists of names")

    reading: ReadOptions = field(default_factory=ReadOptions)

    @property
    def window_kinds(self) -> list[str]:
        """The kinds of window to test on. The first is also the one to train on."""
        if self.nocontext:
            return ["single"]
        if self.documentwise:
            return ["documentwise", "context"] if self.also_context else ["documentwise"]
        return ["context"]

    @property
    def default_method(self) -> str:
        """The name in BERT's scores of the method that `predict` takes for such a model."""
        return "NCV" if self.nocontext else "D-CMVV" if self.documentwise else "CMVV"

    @property
    def scores_each_epoch(self) -> bool:
        return bool(self.dev_data and (self.dev_each_epoch or self.keep_best or self.tensorboard))

    @property
    def saves_model(self) -> bool:
        return bool(self.ner_model_dir) and not self.use_ner_model

    @property
    def train_files(self) -> list[str]:
        files = [self.train_data] if isinstance(self.train_data, str) else self.train_data
        return list(filter(None, files or []))

    @property
    def data_files(self) -> list[tuple[str, str]]:
        """Each corpus that the run reads, after its part: "train", "dev" or "test"."""
        train = [("train", path) for path in self.train_files if not self.use_ner_model]
        scored = [("dev", self.dev_data), ("test", self.test_data)]
        return train + [(part, path) for part, path in scored if path]


FLAGS = {name: flag for name, flag in flags_of(Settings) if isinstance(flag, RunFlag)}
GOOGLE_FLAGS = ("vocab_file", "bert_config_file", "init_checkpoint")
# A run that does without these has the key and the files that it had before they existed.
_STORED_IF_USED = ("label_map", "keep_best", "patience", "tensorboard")
# Two flags, and why they cannot stand together.
CONFLICTS = [
    *(("bert_model", flag, "each names the model to start from") for flag in GOOGLE_FLAGS),
    *(("context", kind, "each is a kind of window") for kind in ("nocontext", "documentwise")),
    ("nocontext", "votes", "Single has one window for each sentence"),
    ("nocontext", "packed", "Single already takes each sentence once an epoch"),
    ("nocontext", "also_context", "Single is not trained on documentwise windows"),
    ("packed", "predict_position", "a packed window has no focus to place"),
    ("votes", "sentence_in_context", "Sentence in context needs every window"),
    ("crf", "exclude_sep_from_loss", "the CRF's chain runs through the separators"),
    ("use_ner_model", "checkpoint_dir", "a loaded model is not trained"),
]


def flags_with(effect: Effect) -> list[str]:
    return [name for name, flag in FLAGS.items() if flag.effect & effect]


def without_unused(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as records, run keys and models hold them."""
    return {name: value for name, value in settings.items() if value or name not in _STORED_IF_USED}


def with_precision(stored: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Stored settings as they read today. Records and checkpoints may have `mixed_precision`."""
    settings = dict(stored)
    is_mixed = settings.pop(f"{prefix}mixed_precision", False)
    return {f"{prefix}precision": "float16" if is_mixed else "float32", **settings}
