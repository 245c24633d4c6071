"""Opening the model that a run's flags name, importing no more than that kind needs."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from cmvner import dry_run
from cmvner.console import notice
from cmvner.errors import InputError
from cmvner.files import StrPath, read_json, recover_folder
from cmvner.neural.sources import ModelSource, open_google_checkpoint, open_model
from cmvner.options import Settings
from cmvner.run import Run
from cmvner.tagger import Tagger


def open_pretrained(settings: Settings) -> ModelSource:
    if settings.bert_model:
        # Here the model can say how it is cased, so a missing flag contradicts nothing.
        source = open_model(settings.bert_model, settings.do_lower_case or None)
    else:
        if not (settings.vocab_file and settings.bert_config_file and settings.init_checkpoint):
            raise InputError("give --vocab_file, --bert_config_file and --init_checkpoint together")
        files = settings.vocab_file, settings.bert_config_file, settings.init_checkpoint
        source = open_google_checkpoint(*files, settings.do_lower_case)
    source.require_length(settings.max_seq_length)
    return source


def load_perceptron(folder: StrPath) -> Tagger | None:
    """The feature tagger in this folder, or None if it holds something else."""
    recover_folder(folder)
    config = Path(folder, "config.json")
    if not config.is_file() or read_json(config).get("tagger") != "perceptron":
        return None
    from cmvner.perceptron.tagger import PerceptronTagger

    return PerceptronTagger.load(folder)


def train_perceptron(
    run: Run, words: Sequence[Sequence[str]], tags: Sequence[Sequence[str]]
) -> Tagger | None:
    from cmvner.perceptron import lexicons, tagger

    known = lexicons.load_lexicons(*run.settings.lexicon_files)
    labels = sorted({"O", *chain.from_iterable(tags)}, reverse=True)
    run.check_labels(labels)
    run.claim_outputs()
    if run.settings.dry_run:
        dry_run.describe_labels(labels)
        return None
    notice(f"training the perceptron on {len(words):,} sentences")
    with run.timed("training"):
        return tagger.train_perceptron(words, tags, known, run.settings.num_train_epochs, run.seed)
