"""The original's quickstart, on the example corpus and a tiny stand-in for FinBERT."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import DATA, ROOT, TINY_BERT_FLAGS

from cmvner.run.command_line import parse_settings

FINBERT = Path("models/bert-base-finnish-cased-v1")
CHECKPOINT_FLAGS = {
    "--vocab_file": f"{FINBERT}/vocab.txt",
    "--bert_config_file": f"{FINBERT}/bert_config.json",
    "--init_checkpoint": f"{FINBERT}/bert_model.ckpt",
}


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Run a script with a python that only prints its arguments."""
    monkeypatch.chdir(tmp_path)
    Path("python").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    Path("python").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    return lambda name, *more: subprocess.run(
        [ROOT / "scripts" / name, *more], env=environment, capture_output=True, text=True
    )


@pytest.fixture
def own_script(cli, small_corpus, tmp_path, monkeypatch):
    """The flags of a user's copy of a run script, in a folder as get-models.sh leaves it."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DATA / "tf-model", FINBERT)
    data = "--train_data", small_corpus, "--test_data", small_corpus, "--max_seq_length", 16

    def dry_run(*more, **changes):
        flags = CHECKPOINT_FLAGS | {f"--{flag}": path for flag, path in changes.items()}
        return cli(*sum(flags.items(), ()), *data, "--dry_run", *more)

    return dry_run


@pytest.mark.parametrize(
    ("corpus", "source", "saved"),
    [
        ("turku-ner", "turku-ner", "ner-models/turku-ner-model"),
        ("finer-news", "finer", "finer-news-model"),
    ],
)
def test_a_run_script_has_the_original_s_settings(script, corpus, source, saved):
    program, *arguments = script(f"get-{source}.sh").stdout.splitlines()
    assert (Path(program).resolve(), arguments) == (ROOT / "ner.py", ["fetch", "data", source])
    too_early = script(f"run-{corpus}.sh")
    assert (too_early.returncode, too_early.stdout) == (2, "")
    assert f"run scripts/get-{source}.sh" in too_early.stderr

    for folder in (FINBERT, Path("data", corpus)):
        folder.mkdir(parents=True)
    found = parse_settings(script(f"run-{corpus}.sh", "--seed", "7").stdout.splitlines()[1:])
    assert dict(found.data_files) == {
        "train": f"data/{corpus}/train.tsv",
        "test": f"data/{corpus}/dev.tsv",
    }
    assert (found.bert_model, found.ner_model_dir, found.seed) == (str(FINBERT), saved, 7)
    training = found.num_train_epochs, found.max_seq_length, found.batch_size, found.learning_rate
    assert training == (1, 128, 16, 5e-5)


def test_the_checkpoint_flags_reach_a_folder_of_the_hub_s_files(own_script):
    status, out, err = own_script()
    assert status == 0
    assert f"model: {FINBERT}: bert" in out
    assert "reading its Hugging Face files instead" in err
    assert "drop --do_lower_case" in own_script("--do_lower_case").err


def test_other_files_than_the_usual_are_never_replaced_by_the_hub_s(own_script):
    assert own_script(init_checkpoint=FINBERT / "model.ckpt-5000").status == 2
    assert own_script(vocab_file=TINY_BERT_FLAGS[1]).status == 2
    (FINBERT / "bert_model.ckpt.index").touch()  # half of a checkpoint
    assert own_script().status == 2
    shutil.copytree(TINY_BERT_FLAGS[1].parent, FINBERT, dirs_exist_ok=True)
    assert f"model: {FINBERT}/bert_config.json" in own_script().out
