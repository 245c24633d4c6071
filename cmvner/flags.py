"""The main command's flags. Those of the original keep their names and defaults."""

import argparse
import math

from cmvner.console import Parser, number_parser
from cmvner.corpus.reading import add_read_flags

COMMANDS = {
    "doctor": "check that this machine can train, and measure its pace",
    "convert": "print a corpus as word<TAB>tag in IOB2",
    "predict": "tag text with a trained model",
    "serve": "serve a trained model, with a demo page",
    "compare": "compare two prediction files or output folders",
    "vote": "combine the predictions of several systems",
    "clusters": "make word2vec classes for the perceptron",
    "recipes": "list the named runs of the thesis",
    "fetch": "download the thesis's models and open corpora",
    "grid": "run a hyperparameter search, locally or on Slurm",
    "report": "make the thesis's tables and plots from results",
}

WHOLE = number_parser(int, 0, 2**31 - 1, "a whole number from 0 to 2147483647")
POSITIVE = number_parser(int, 1, math.inf, "a whole number of 1 or more")
LENGTH = number_parser(int, 3, math.inf, "a whole number of 3 or more")
RATE = number_parser(float, 0, 1e30, "a rate of 0 or more, such as 5e-5")
MINUTES = number_parser(float, 1e-9, 1e9, "a number of minutes above 0")
PROPORTION = number_parser(float, 0, 1, "a number from 0 to 1")
FRACTION = number_parser(float, 0, 0.99, "a number from 0 to 0.99")


def build_parser() -> Parser:
    commands = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = Parser(
        prog="ner.py",
        usage="%(prog)s --bert_model MODEL --train_data FILE --test_data FILE [flags]\n"
        "       %(prog)s COMMAND [flags]",
        description="Fine-tune BERT for cross-sentence NER, predict, and score.\n\n"
        f"other commands, each with its own --help:\n{commands}",
        # Flags that are not given stay out of the result, and Settings holds the defaults.
        argument_default=argparse.SUPPRESS,
    )
    for add_group in (_data, _model, _windows, _training, _devices, _output, _perceptron):
        add_group(parser)
    parser.argument_default = None
    add_read_flags(parser)
    return parser


def _data(parser: Parser) -> None:
    add = parser.add_argument_group("data").add_argument
    add("--train_data", metavar="FILE", help="the corpus to train on")
    add("--dev_data", metavar="FILE", help="a corpus to score and record beside the test data")
    add("--test_data", metavar="FILE", help="the corpus to predict and score")
    add("--train_on_dev", action="store_true", help="add --dev_data to the training data")
    add("--recipe", metavar="NAME", help="the flags of a published run; your own override them")
    add("--data_dir", metavar="DIR", help="where a recipe finds its corpus (data)")
    add("--models_dir", metavar="DIR", help="where a recipe finds its model (models)")


def _model(parser: Parser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--bert_model", metavar="MODEL", help="a hub name or a folder; replaces the next three")
    add("--vocab_file", metavar="FILE", help="a Google checkpoint's vocab.txt")
    add("--bert_config_file", metavar="FILE", help="its bert_config.json")
    add("--init_checkpoint", metavar="PREFIX", help="its prefix, such as bert_model.ckpt")
    add("--do_lower_case", action="store_true", help="lower the case and strip accents")
    add("--crf", action="store_true", help="put a conditional random field on the head")
    add("--ner_model_dir", metavar="DIR", help="save the trained model there")
    add("--use_ner_model", action="store_true", help="load --ner_model_dir, and do not train")


def _windows(parser: Parser) -> None:
    add = parser.add_argument_group("windows").add_argument
    add("--max_seq_length", type=LENGTH, metavar="N", help="pieces in a window (128; thesis: 512)")
    add("--nocontext", "--no_context", action="store_true", help="Single: one sentence a window")
    add("--documentwise", action="store_true", help="take context from the same document only")
    add("--also_context", action="store_true", help="with that, test on context windows too")
    add("--sentence_in_context", action="store_true", help="also test at positions 1, 32, 64, …")
    add("--predict_position", type=WHOLE, metavar="N", help="the focus's offset in a window (0)")
    add("--votes", type=WHOLE, metavar="K", help="predict with about K votes a sentence (0: all)")
    add("--packed", action="store_true", help="each sentence once an epoch; use a small batch")
    add(
        "--packed_overlap",
        type=FRACTION,
        metavar="F",
        help="the share that they repeat, 0 to 0.99 (0)",
    )


def _training(parser: Parser) -> None:
    add = parser.add_argument_group("training").add_argument
    add("--learning_rate", type=RATE, metavar="RATE", help="the peak rate (5e-5)")
    add("--num_train_epochs", type=POSITIVE, metavar="N", help="passes over the data (BERT: 4)")
    add("--batch_size", type=POSITIVE, metavar="N", help="windows a step, over all devices (64)")
    add("--warmup_proportion", type=PROPORTION, metavar="F", help="the share of warm-up (0.1)")
    add("--dropout", type=FRACTION, metavar="F", help="the dropout rate (0.1)")
    add("--exclude_sep_from_loss", action="store_true", help="as the thesis's text has it")
    add("--seed", type=WHOLE, metavar="N", help="makes a run repeatable (drawn and recorded)")
    add("--checkpoint_dir", metavar="DIR", help="save progress there, and resume from there")
    add("--checkpoint_steps", type=POSITIVE, metavar="N", help="steps between checkpoints (500)")
    add("--checkpoint_minutes", type=MINUTES, metavar="M", help="or minutes, if sooner (15)")


def _devices(parser: Parser) -> None:
    add = parser.add_argument_group("devices").add_argument
    add("--num_gpus", type=WHOLE, metavar="N", help="GPUs in each task; 0 is the CPU (1)")
    add("--cpu_replicas", type=POSITIVE, metavar="N", help="rehearse N devices on the CPU")
    add("--join_seconds", type=POSITIVE, metavar="N", help="the wait for other workers (300)")
    add("--accumulation_steps", type=POSITIVE, metavar="N", help="take a batch in N passes (1)")
    add("--mixed_precision", action="store_true", help="float16 with loss scaling")
    add("--xla", action=argparse.BooleanOptionalAction, help="compile (where it pays)")


def _output(parser: Parser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--output_file", metavar="NAME", help="the run's name (output)")
    add("--output_dir", metavar="DIR", help="the parent of output/ and results/ (.)")
    add("--confidences", action="store_true", help="add a column of confidences, for `vote`")
    add("--log_steps", type=POSITIVE, metavar="N", help="log every N steps (every minute)")
    add("--dry_run", action="store_true", help="check and describe the run, and stop")


def _perceptron(parser: Parser) -> None:
    add = parser.add_argument_group("feature tagger").add_argument
    add("--tagger", choices=("bert", "perceptron"), help="what to train (bert)")
    for flag, what in [
        ("--brown_clusters", "Brown paths"),
        ("--clark_clusters", "Clark classes"),
        ("--word2vec_clusters", "word2vec classes"),
        ("--gazetteers", "lists of names"),
    ]:
        add(flag, nargs="+", action="extend", metavar="FILE", help=what)
