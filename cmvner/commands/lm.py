"""Train a character language model, whose states --tagger bilstm takes as --char_lm.

Defaults follow the amount of text. A signal or Ctrl-C saves, and the same command resumes.
"""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cmvner.errors import CommandError, InputError
from cmvner.settings import PRECISIONS, Settings
from cmvner.taggers.bilstm.lm import DIRECTIONS
from cmvner.taggers.bilstm.lm.config import LMConfig, config_for
from cmvner.taggers.bilstm.lm.storage import WEIGHTS, read_config, save_lm
from cmvner.taggers.bilstm.lm.text import PlainText, Streams
from cmvner.taggers.storage import CONFIG
from cmvner.training.checkpoints import Checkpoint, Checkpointing
from cmvner.util.console import duration, notice
from cmvner.util.files import require_file, require_writable_folder
from cmvner.util.flags import FRACTION, MINUTES, POSITIVE, RATE, REQUIRED, WHOLE, flag, parse_flags
from cmvner.util.signals import StopSignals

_length = partial(flag, None, group="how long to train", one_of="length")
_model = partial(flag, group="model and training")


@dataclass(frozen=True, kw_only=True)
class LmFlags:
    text: Sequence[str] = flag((), "FILE", "plain or gzipped text")
    direction: str = flag(REQUIRED, DIRECTIONS, "a tagger is best with a model of each")
    output_dir: str = flag(REQUIRED, "DIR", "for the model, and until then its checkpoint")
    encoding: str | None = flag(None, "NAME", "such as utf-8 or cp1252 (default: worked out)")
    epochs: int | None = _length(POSITIVE, "passes over the text")
    characters: int | None = _length(POSITIVE, "or so many characters")
    minutes: float | None = _length(MINUTES, "or so many minutes, over all restarts")
    hidden_size: int | None = _model(None, POSITIVE, "the LSTM's units: a word vector's width")
    layers: int = _model(LMConfig.layers, POSITIVE, "the LSTM's layers")
    batch_size: int | None = _model(None, POSITIVE, "sequences in a step")
    sequence_length: int | None = _model(None, POSITIVE, "characters in a sequence")
    learning_rate: float | None = _model(None, RATE, "the peak rate")
    dropout: float = _model(LMConfig.dropout, FRACTION, "the dropout rate after each layer")
    precision: str = _model(LMConfig.precision, PRECISIONS, "of products, not of weights")
    seed: int = _model(LMConfig.seed, WHOLE, "decides all chance")
    checkpoint_minutes: float = _model(Settings.checkpoint_minutes, MINUTES, "between two saves")


def main(arguments: list[str]) -> None:
    flags = parse_flags(LmFlags, arguments, "ner.py lm", __doc__)
    folder = Path(flags.output_dir)
    finished = _check(flags.text, folder)
    with StopSignals() as signals:
        text = PlainText(flags.text, flags.encoding)
        config = config_for(text.length, flags)
        identity = {f"--{name}": value for name, value in asdict(config).items()}
        identity["text"] = text.digest
        if finished is None:
            _describe(text, config)
            checkpoint = Checkpoint(folder, "--output_dir")
            saving = Checkpointing(
                checkpoint, sys.maxsize, identity, signals, flags.checkpoint_minutes
            )
            figures = _train(config, text, saving, folder)
        elif finished.get("trained_with") == identity:
            notice(f"{folder}: is trained already")
            figures = finished["training"]
        else:
            raise InputError(
                f"{folder}: holds another LM; remove it, or choose another --output_dir"
            )
    print(
        f"held-out perplexity {figures['perplexity']:.3f}, after {figures['characters']:,} "
        f"characters in {duration(figures['seconds'])}"
    )


def _check(paths: Sequence[str], folder: Path) -> dict[str, Any] | None:
    """Returns the configuration of the model that the folder holds, if it holds one."""
    if not paths:
        raise InputError("--text is required; see `ner.py lm --help`")
    for path in paths:
        if path == "-":
            raise InputError("standard input cannot be read twice; give --text a file")
        require_file(path, "--text")
    require_writable_folder(folder, "--output_dir")
    saved = read_config(folder)
    # Weights beside a checkpoint are our own, from a run that was killed while it saved them.
    names = [CONFIG] if Checkpoint(folder).path.exists() else [CONFIG, WEIGHTS]
    if saved is None and any((folder / name).exists() for name in names):
        raise InputError(f"{folder}: holds another kind of model; choose another --output_dir")
    return saved


def _describe(text: PlainText, config: LMConfig) -> None:
    sources = ", ".join(f"{name} ({encoding})" for name, encoding in text.encodings.items())
    notice(f"{text.length:,} characters of {len(text.alphabet) - 1} kinds, from {sources}")
    length = (
        f"{config.minutes:g} minutes" if config.minutes else f"{config.steps(text.length):,} steps"
    )
    notice(
        f"{config.direction} LSTM of {config.layers} × {config.hidden_size} units; {length} "
        f"with {config.batch_size} × {config.sequence_length} characters a step"
    )


def _train(
    config: LMConfig, text: PlainText, saving: Checkpointing, folder: Path
) -> dict[str, Any]:
    checkpoint = saving.checkpoint
    with checkpoint.claimed(), ExitStack() as held:
        checkpoint.require_identity(saving.identity)
        try:
            # Not in /tmp, which on a cluster's node is small, or is memory.
            ids_file = held.enter_context(tempfile.TemporaryFile(dir=folder))
            streams = Streams(text, ids_file, config.batch_size, config.direction == "backward")
        except OSError as error:
            raise CommandError(
                f"{folder}: cannot hold a copy of the text ({error.strerror}); "
                "choose another --output_dir"
            ) from error
        from cmvner.taggers.bilstm.lm.training import train_lm

        lm, figures = train_lm(config, text, streams, saving)
        save_lm(lm, folder, trained_with=saving.identity, training=figures)
        checkpoint.path.unlink(missing_ok=True)
    return figures
