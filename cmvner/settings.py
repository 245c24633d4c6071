"""Each flag of the main command, once. Those of the original keep their names and defaults."""

import argparse
import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, partial
from typing import Any, NamedTuple

from cmvner.corpus.read_options import ReadOptions
from cmvner.util.console import number_parser

WHOLE = number_parser(int, 0, 2**31 - 1, "a whole number from 0 to 2147483647")
POSITIVE = number_parser(int, 1, math.inf, "a whole number of 1 or more")
RATE = number_parser(float, 0, 1e30, "a rate of 0 or more, such as 5e-5")
SHARE = number_parser(float, 1e-9, 1, "a share above 0 and up to 1, such as 0.25")
LENGTH = number_parser(int, 3, math.inf, "a whole number of 3 or more")
_MINUTES = number_parser(float, 1e-9, 1e9, "a number of minutes above 0")
_PROPORTION = number_parser(float, 0, 1, "a number from 0 to 1")
_FRACTION = number_parser(float, 0, 0.99, "a number from 0 to 0.99")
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


class Flag(NamedTuple):
    group: str  # its heading in --help
    value: Any  # the parser of a number, a word such as FILE, the choices, or None for a switch
    help: str
    effect: Effect = Effect.NONE
    family: str | None = None
    needs: str | None = None  # the flag without which it means nothing
    alias: str | None = None


def _flag(group: str, default: Any, *declared: Any, **more: Any) -> Any:
    return field(default=default, metadata={"flag": Flag(group, *declared, **more)})


_data, _output = partial(_flag, "data"), partial(_flag, "output")
_model, _windows = partial(_flag, "model", family=BERT), partial(_flag, "windows", family=BERT)
_training = partial(_flag, "training", family=NETWORK)
_devices = partial(_flag, "devices", family=NETWORK)
_interval = partial(_training, needs="checkpoint_dir")
_bilstm = partial(_flag, "BiLSTM", family=BILSTM)
_lexicon = partial(_flag, "feature tagger", (), "FILE", effect=_SOURCE | _SCORE, family=LEXICONS)


@dataclass(frozen=True)
class Settings:
    train_data: str | None = _data(None, "FILE", "the corpus to train on")
    dev_data: str | None = _data(None, "FILE", "a corpus to score and record beside the test data")
    test_data: str | None = _data(None, "FILE", "the corpus to score; optional if you save")
    train_on_dev: bool = _data(False, None, "train on --dev_data too", _LEARNING, needs="dev_data")
    recipe: str | None = _data(None, "NAME", "the flags of a published run; your own override them")
    data_dir: str = _data("data", "DIR", "where a recipe finds its corpus")
    models_dir: str = _data("models", "DIR", "where a recipe finds its model")
    reading: ReadOptions = field(default_factory=ReadOptions)

    bert_model: str | None = _model(
        None, "MODEL", "a hub name or folder; or the next three", _SOURCE
    )
    vocab_file: str | None = _model(None, "FILE", "a Google checkpoint's vocab.txt", _SOURCE)
    bert_config_file: str | None = _model(None, "FILE", "its bert_config.json", _SOURCE)
    init_checkpoint: str | None = _model(None, "PREFIX", "such as bert_model.ckpt", _SOURCE)
    do_lower_case: bool = _model(False, None, "lower the case and strip accents", _SCORE)
    crf: bool = _model(False, None, "put a CRF on the head", _METHOD, family=NETWORK)
    ner_model_dir: str | None = _model(None, "DIR", "save the trained model there", family=None)
    use_ner_model: bool = _model(
        False, None, "load --ner_model_dir, and do not train", family=None, needs="ner_model_dir"
    )

    max_seq_length: int = _windows(128, LENGTH, "pieces in a window; the thesis has 512", _METHOD)
    nocontext: bool = _windows(False, None, "Single: a sentence alone", _METHOD, alias="no_context")
    documentwise: bool = _windows(False, None, "take context from the same document only", _METHOD)
    also_context: bool = _windows(False, None, "test on context windows too", needs="documentwise")
    sentence_in_context: bool = _windows(False, None, "also test at positions 1, 32, 64, …")
    predict_position: int = _windows(0, WHOLE, "the focus's offset in a window", _METHOD)
    votes: int = _windows(0, WHOLE, "predict with about N votes a sentence; 0 is all", _SCORE)
    packed: bool = _windows(
        False, None, "each sentence once an epoch; use a small batch", _LEARNING
    )
    packed_overlap: float = _windows(
        0.0, _FRACTION, "the share repeated", _LEARNING, needs="packed"
    )

    learning_rate: float = _training(5e-5, RATE, "the peak rate", _LEARNING)
    num_train_epochs: int = _training(4, POSITIVE, "passes over the data", _LEARNING, family=None)
    batch_size: int = _training(64, POSITIVE, "windows a step, over all devices", _LEARNING)
    warmup_proportion: float = _training(0.1, _PROPORTION, "the share of warm-up", _LEARNING)
    dropout: float = _training(0.1, _FRACTION, "the dropout rate", _LEARNING)
    exclude_sep_from_loss: bool = _windows(False, None, "as the thesis's text has it", _LEARNING)
    seed: int | None = _training(
        None, WHOLE, "repeat a run; else one is drawn", _LEARNING, family=None
    )
    checkpoint_dir: str | None = _training(
        None, "DIR", "save progress there, and resume; under Slurm there is a default"
    )
    checkpoint_steps: int = _interval(500, POSITIVE, "steps between checkpoints")

    num_gpus: int = _devices(1, WHOLE, "GPUs in each task; 0 is the CPU", _DEVICES)
    cpu_replicas: int = _devices(1, POSITIVE, "rehearse N devices on the CPU", _DEVICES)
    accumulation_steps: int = _devices(1, POSITIVE, "passes over a batch", _DEVICES | Effect.COURSE)
    mixed_precision: bool = _devices(False, None, "the same as --precision float16")
    xla: bool | None = _devices(None, None, "compile; by default, where it pays")

    output_file: str = _output("output", "NAME", "the run's name")
    output_dir: str = _output(".", "DIR", "the parent of output/ and results/")
    confidences: bool = _output(False, None, "add a column of confidences, for `vote`")
    log_steps: int = _output(0, POSITIVE, "log every N steps, not each minute", family=NETWORK)
    dry_run: bool = _output(False, None, "check and describe the run, and stop")

    tagger: str = _model("bert", "KIND", "what to train", _SOURCE, family=None)
    brown_clusters: Sequence[str] = _lexicon("Brown paths")
    clark_clusters: Sequence[str] = _lexicon("Clark classes")
    word2vec_clusters: Sequence[str] = _lexicon("word2vec classes")
    gazetteers: Sequence[str] = _lexicon("lists of names")

    # Newer fields come last, so that the others keep their positions.
    checkpoint_minutes: float = _interval(15.0, _MINUTES, "or minutes, if sooner")
    join_seconds: int = _devices(300, POSITIVE, "the wait for the other workers")
    dev_each_epoch: bool = _training(False, None, "record each epoch's F1", needs="dev_data")
    shuffle_sentences: bool = _windows(False, None, "inside all documents (thesis 6.1.2)", _METHOD)
    freeze_encoder: bool = _model(False, None, "train the head alone (thesis 3.4)", _LEARNING)
    train_share: float = _data(1.0, SHARE, "train on this share of the sentences", _LEARNING)
    precision: str = _devices("float32", PRECISIONS, "of hidden states, not of weights", _METHOD)
    char_lm: Sequence[str] = _bilstm((), "PATH", "from `ner.py lm`, or Flair's", _SOURCE | _SCORE)
    pooling: str | None = _bilstm(None, POOLINGS, "of a word's vectors", _LEARNING, needs="char_lm")
    word_vectors: Sequence[str] = _bilstm((), "FILE", "word2vec, GloVe, fastText", _SOURCE | _SCORE)
    frozen_bert: str | None = _bilstm(None, "MODEL", "a hub name or folder", _SOURCE | _SCORE)
    frozen_only: bool = _bilstm(False, None, "learn no characters", _LEARNING)
    flair_recipe: bool = _bilstm(False, None, "Flair's network, SGD and annealing", _LEARNING)
    trust_network: bool = _devices(False, None, "allow several workers, which open a port each")
    overwrite: bool = _output(False, None, "delete an earlier run's files; do not set them aside")
    context: bool = _windows(False, None, "test a saved model so, whatever it was trained on")

    def __post_init__(self) -> None:
        """--mixed_precision and --precision float16 are one setting."""
        if self.mixed_precision or self.precision == "float16":
            vars(self).update(mixed_precision=True, precision="float16")

    @property
    def window_kinds(self) -> list[str]:
        """The kinds of window to test on. The first is also the one to train on."""
        if self.nocontext:
            return ["single"]
        if self.documentwise:
            return ["documentwise", "context"] if self.also_context else ["documentwise"]
        return ["context"]

    @property
    def saves_model(self) -> bool:
        return bool(self.ner_model_dir) and not self.use_ner_model

    @property
    def data_files(self) -> dict[str, str]:
        """The corpora that the run reads: "train", "dev" and "test", or some of them."""
        train = None if self.use_ner_model else self.train_data
        files = {"train": train, "dev": self.dev_data, "test": self.test_data}
        return {part: path for part, path in files.items() if path}


FLAGS: dict[str, Flag] = {f.name: f.metadata["flag"] for f in fields(Settings) if f.metadata}
GOOGLE_FLAGS = ("vocab_file", "bert_config_file", "init_checkpoint")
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


def with_precision(stored: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Stored settings as they read today. Earlier releases had only `mixed_precision`."""
    precision = "float16" if stored.get(f"{prefix}mixed_precision") else "float32"
    return {f"{prefix}precision": precision, **stored}


def add_flags(parser: argparse.ArgumentParser, **choices: Sequence[str]) -> None:
    """A flag that is not given stays out of the parser's result."""
    group = cache(parser.add_argument_group)
    for name, flag in FLAGS.items():
        default = getattr(Settings, name)
        form: dict[str, Any] = {"nargs": "+", "action": "extend"} if default == () else {}
        if name in choices or isinstance(flag.value, tuple):
            form["choices"] = choices.get(name, flag.value)
        elif flag.value is None:
            form["action"] = "store_true" if default is False else argparse.BooleanOptionalAction
        elif callable(flag.value):
            form |= {"type": flag.value, "metavar": "N"}
        else:
            form["metavar"] = flag.value
        spellings = [f"--{spelling}" for spelling in (name, flag.alias) if spelling]
        meaning = f"{flag.help} ({default})" if default else flag.help
        group(flag.group).add_argument(*spellings, help=meaning, default=argparse.SUPPRESS, **form)
