"""A repeated flag drops no file."""

from dataclasses import dataclass

import pytest

from cmvner.run.command_line import parse_settings
from cmvner.util.flags import SEED, flag, parse_flags


@pytest.mark.parametrize(
    "command",
    [
        *("--label_map", "--dev_data", "--test_data", "--bert_model", "--frozen_bert"),
        *("--vocab_file", "--bert_config_file", "--init_checkpoint", "--label_list"),
        *("predict --ner_model_dir", "serve --ner_model_dir", "clusters --vectors"),
        *(
            "vote --trust",
            "export --ner_model_dir",
            "errors --train_data",
            "errors --html",
            "doctor --bert_model",
        ),
        *("grid --output_dir g --test_data", "grid --output_dir g --paces"),
    ],
)
def test_two_files_for_a_flag_that_takes_one_are_refused(cli, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    *before, name = command.split()
    outcome = cli(*before, name, "a", f"{name}=b")
    assert outcome.status == 2 and f"{name} is given twice, as a and b" in outcome.err


def test_files_add_up_and_numbers_are_replaced(capsys):
    @dataclass
    class Flags:
        text: list = flag((), "FILE", "")
        seeds: list = flag((), SEED, "")

    arguments = ["--text", "a", "b", "--seeds=1", "--text", "c", "--seeds=2"]
    flags = parse_flags(Flags, arguments, "test", None)
    assert (flags.text, flags.seeds) == (["a", "b", "c"], [2])
    assert "--seeds is given twice" in capsys.readouterr().err


def test_what_drops_nothing_may_be_repeated(capsys):
    flags = "--recipe spanish-perceptron --train_data a --train_data a --seed 1 --seed 2"
    settings = parse_settings([*flags.split(), "--output_dir", "x", "--output_dir", "y"])
    assert (settings.train_data, settings.seed, settings.output_dir) == ("a", 2, "y")
    assert capsys.readouterr().err == "--output_dir is given twice; y takes the place of x\n"
