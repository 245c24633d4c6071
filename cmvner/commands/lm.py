"""Train a character language model, whose states --tagger bilstm takes as --char_lm.

Defaults follow the amount of text. A signal or Ctrl-C saves, and the same command resumes.
"""

import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cmvner.errors import CommandError, InputError
from cmvner.settings import FLAGS, POSITIVE, PRECISIONS, RATE, WHOLE, Settings
from cmvner.taggers.bilstm.lm import stored
from cmvner.taggers.bilstm.lm.plan import LMPlan, plan_for
from cmvner.taggers.bilstm.lm.text import Lanes, PlainText
from cmvner.training.checkpoints import Checkpoint, Resumable
from cmvner.util.console import Parser, duration, flag_adder, notice
from cmvner.util.files import require_file, require_writable_folder
from cmvner.util.signals import StopSignals


def main(arguments: list[str]) -> None:
    flags = _parser().parse_args(arguments)
    folder = Path(flags.output_dir)
    finished = _check(flags.text, folder)
    with StopSignals() as signals:
        text = PlainText(flags.text, flags.encoding)
        plan = plan_for(text.length, flags)
        identity = {f"--{name}": value for name, value in asdict(plan).items()}
        identity["text"] = text.digest
        if finished is None:
            _describe(text, plan)
            checkpoint = Checkpoint(folder, "--output_dir")
            resumable = Resumable(
                checkpoint, sys.maxsize, identity, signals, flags.checkpoint_minutes
            )
            figures = _train(plan, text, resumable, folder)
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


def _parser() -> Parser:
    parser = Parser(prog="ner.py lm", description=__doc__)
    add = flag_adder(parser)
    add("--text FILE", "plain or gzipped text", nargs="+", action="extend", required=True)
    add("--direction", "a tagger is best with both", choices=stored.DIRECTIONS, required=True)
    add("--output_dir DIR", "for the model, and until then its checkpoint", required=True)
    add("--encoding NAME", "such as utf-8, cp1252 or iso-8859-2; else it is worked out")
    add = flag_adder(parser.add_argument_group("how long").add_mutually_exclusive_group())
    add("--epochs N", "passes over the text", type=POSITIVE)
    add("--characters N", "or so many characters", type=POSITIVE)
    add("--minutes N", "or so long, over all sittings", type=FLAGS["checkpoint_minutes"].value)
    add = flag_adder(parser.add_argument_group("model and training"))
    add("--hidden_size N", "the LSTM's units, and so the width of a word's vector", type=POSITIVE)
    add("--layers N", "of the LSTM", LMPlan.layers, type=POSITIVE)
    add("--batch_size N", "sequences a step", type=POSITIVE)
    add("--sequence_length N", "characters in a sequence", type=POSITIVE)
    add("--learning_rate N", "the peak rate", type=RATE)
    add("--dropout N", "after each layer", LMPlan.dropout, type=FLAGS["dropout"].value)
    add("--precision", "of products, not of weights", LMPlan.precision, choices=PRECISIONS)
    add("--seed N", "decides all chance", LMPlan.seed, type=WHOLE)
    minutes = FLAGS["checkpoint_minutes"].value
    add("--checkpoint_minutes N", "between saves", Settings.checkpoint_minutes, type=minutes)
    return parser


def _check(paths: list[str], folder: Path) -> dict[str, Any] | None:
    """Returns the configuration of the model that the folder holds, if it holds one."""
    for path in paths:
        if path == "-":
            raise InputError("standard input cannot be read twice; give --text a file")
        require_file(path, "--text")
    require_writable_folder(folder, "--output_dir")
    config = stored.read_config(folder)
    # Weights beside a checkpoint are our own, from a run that was killed while it saved them.
    names = [stored.CONFIG] if Checkpoint(folder).path.exists() else [stored.CONFIG, stored.WEIGHTS]
    if config is None and any((folder / name).exists() for name in names):
        raise InputError(f"{folder}: holds another kind of model; choose another --output_dir")
    return config


def _describe(text: PlainText, plan: LMPlan) -> None:
    sources = ", ".join(f"{name} ({encoding})" for name, encoding in text.encodings.items())
    notice(f"{text.length:,} characters of {len(text.alphabet) - 1} kinds, from {sources}")
    length = f"{plan.minutes:g} minutes" if plan.minutes else f"{plan.steps(text.length):,} steps"
    notice(
        f"{plan.direction} LSTM of {plan.layers} × {plan.hidden_size} units; {length} "
        f"with {plan.batch_size} × {plan.sequence_length} characters a step"
    )


def _train(plan: LMPlan, text: PlainText, resumable: Resumable, folder: Path) -> dict[str, Any]:
    checkpoint = resumable.checkpoint
    with checkpoint.claimed(), ExitStack() as held:
        checkpoint.require_identity(resumable.identity)
        try:
            # Not in /tmp, which on a cluster's node is small, or is memory.
            spool = held.enter_context(tempfile.TemporaryFile(dir=folder))
            lanes = Lanes(text, spool, plan.batch_size, plan.direction == "backward")
        except OSError as error:
            raise CommandError(
                f"{folder}: cannot hold a copy of the text ({error.strerror}); "
                "choose another --output_dir"
            ) from error
        from cmvner.taggers.bilstm.lm.training import train_lm

        lm, figures = train_lm(plan, text, lanes, resumable)
        lm.save(folder, trained_with=resumable.identity, training=figures)
        checkpoint.path.unlink(missing_ok=True)
    return figures
