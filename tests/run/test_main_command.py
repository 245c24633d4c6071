"""The main command as a user meets it: results, records, notices and refusals."""

import hashlib
import json
import os
import re
import subprocess
import sys
from importlib import metadata
from types import SimpleNamespace

import pytest
from support import REFERENCE, ROOT, TEST, TINY_BERT_FLAGS, TRAIN, result_files, run_ner, tiny_run

from cmvner.study.scored_runs import find_runs
from cmvner.util.progress import Progress

USE_REFERENCE = ["--use_ner_model", "--ner_model_dir", REFERENCE / "ner-model"]


def record_in(folder):
    return json.loads((folder / "results" / "results-output.json").read_text())


def test_the_same_seed_gives_the_same_files(cli, small_corpus, tmp_path):
    def run(name, *flags):
        outcome = cli(
            *[f for f in tiny_run(small_corpus, tmp_path / name) if f not in ("--seed", 1)], *flags
        )
        assert outcome.status == 0, outcome.err
        return result_files(tmp_path / name)

    drawn = run("drawn")
    seed = record_in(tmp_path / "drawn")["seed"]
    assert len(drawn) == 13
    assert run("again", "--seed", seed) == drawn
    assert run("other")["model/model.safetensors"] != drawn["model/model.safetensors"]


def test_record_and_development_scores(cli, small_corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "4711")
    flags = (
        "--dev_data",
        TEST,
        "--documentwise",
        "--also_context",
        "--confidences",
        "--log_steps",
        4,
    )
    outcome = cli(*tiny_run(small_corpus, tmp_path, *flags))
    assert outcome.status == 0, outcome.err
    assert "training: 4/" in outcome.err and "loss" in outcome.err and "\r" not in outcome.err
    assert "running on the CPU" in outcome.err

    record = record_in(tmp_path)
    methods = ["D-CMV", "D-CMVP", "D-F", "D-FP", "CMV", "CMVP", "F", "FP"]
    with_valid = [*methods[:4], "D-CMVV", *methods[4:], "CMVV"]
    assert list(record["scores"]["dev"]) == list(record["scores"]["test"]) == with_valid
    assert "test  D-CMVV" in outcome.out
    assert record["scores"]["dev"]["CMV"]["by_type"]["PER"]["gold"] > 0
    assert (record["seed"], record["slurm_job_id"], record["format_version"]) == (1, "4711", 1)
    assert record["settings"]["batch_size"] == 8
    assert record["hashes"]["dev_data"] == hashlib.sha256(TEST.read_bytes()).hexdigest()
    assert (
        record["hashes"]["vocabulary"]
        == hashlib.sha256(TINY_BERT_FLAGS[1].read_bytes()).hexdigest()
    )
    assert {"tensorflow", "keras", "numpy", "transformers"} <= record["versions"].keys()
    assert {"preprocessing", "training", "prediction"} <= record["timings"].keys()

    rows = (tmp_path / "results/results-output.csv").read_text().splitlines()
    assert [row.split(",")[9] for row in rows] == methods
    assert [run.is_record for run in find_runs(tmp_path)] == [True]  # Its CSV is no second run.
    first_row = (tmp_path / "output/output-dev-D-CMV.tsv").read_text().partition("\n")[0]
    assert 0 < float(first_row.split("\t")[3]) <= 1


def test_a_loaded_model_needs_only_its_folder(cli, tmp_path):
    corpus = tmp_path / "odd.tsv"
    corpus.write_text("New York\tB-LOC\n\xad\tO\nfair\tB-EVENT\n", encoding="utf-8")
    outcome = cli(*USE_REFERENCE, "--test_data", corpus, "--documentwise", "--output_dir", tmp_path)
    assert outcome.status == 0, outcome.err
    assert "takes it as one document" in outcome.err
    assert "no label B-EVENT" in outcome.err

    record = record_in(tmp_path)
    assert record["settings"]["max_seq_length"] == 64
    event = record["scores"]["test"]["D-CMV"]["by_type"]["EVENT"]
    assert (event["gold"], event["correct"]) == (1, 0)
    rows = (tmp_path / "output/output-D-CMV.tsv").read_text(encoding="utf-8").split("\n")
    assert [row.split("\t")[0] for row in rows] == ["New York", "\xad", "fair", "", ""]


@pytest.mark.parametrize(
    ("flags", "methods"),
    [
        (["--nocontext", "--documentwise"], ["NC", "NCV"]),
        (["--votes", 2], ["CMV", "CMVP", "CMVV"]),
        (["--predict_position", 9], ["CMV", "CMVP", "F", "FP", "CMVV"]),
    ],
)
def test_methods_follow_the_flags(cli, small_corpus, tmp_path, flags, methods):
    assert (
        cli(*USE_REFERENCE, "--test_data", small_corpus, "--output_dir", tmp_path, *flags).status
        == 0
    )
    assert list(record_in(tmp_path)["scores"]["test"]) == methods


def test_a_loss_that_is_not_finite_stops_the_run(cli, small_corpus, tmp_path):
    outcome = cli(*tiny_run(small_corpus, tmp_path, "--learning_rate", "1e30"))
    assert outcome.status == 1
    assert "not finite" in outcome.err
    assert not list(tmp_path.iterdir())


def test_a_dry_run_loads_no_tensorflow_and_writes_nothing(tmp_path):
    flags = tiny_run(TRAIN, tmp_path, "--dev_data", TEST, "--train_on_dev", "--max_seq_length", 64)
    program = "import ner, sys; assert ner.main() == 0; assert 'tensorflow' not in sys.modules"
    command = [sys.executable, "-c", program, *map(str, flags), "--dry_run"]
    out = subprocess.run(
        command, cwd=ROOT, check=True, capture_output=True, encoding="utf-8"
    ).stdout

    assert "labels: O I-PER I-ORG I-MISC I-LOC B-PER B-ORG B-MISC B-LOC" in out
    assert "Table 5.4" not in out  # This is no corpus of the thesis.
    assert "training windows: 1,151 in each epoch" in out  # 941 of the training data, and 210 more
    assert "steps: 288 of 8 windows, of which 28 warm up" in out
    assert "1: [CLS] " in out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--train_data", "absent.tsv"], "absent.tsv: no such file; check --train_data"),
        (["--dev_data", "absent.tsv"], "absent.tsv: no such file; check --dev_data"),
        (["--vocab_file", "absent.txt"], "absent.txt: no such file; check --vocab_file"),
        (["--init_checkpoint", "absent.ckpt"], "there is no absent.ckpt.index"),
        (["--bert_config_file", TRAIN], "not valid JSON"),
        (["--output_dir", TRAIN], "is not a folder; choose another --output_dir"),
        (["--output_dir", "/proc/absent"], "choose another --output_dir"),
        (["--checkpoint_dir", TRAIN / "below"], "choose another --checkpoint_dir"),
        (["--ner_model_dir", TRAIN.parent], "which saving a model there would remove"),
        (["--ner_model_dir", "."], "give the model a folder of its own"),
        (["--max_seq_length", 129], "choose 128 or less"),
        (["--max_seq_length", 2], "2 is not a whole number of 3 or more"),
        (["--learning_rate", "nan"], "nan is not a rate"),
        (["--batch_size", 0], "0 is not a whole number of 1 or more"),
        (["--output_file", "a/b"], "choose the folder with --output_dir"),
        (["--do_lower_case"], "is cased; drop --do_lower_case"),
        (["--bert_model", "any"], "--bert_model contradicts --vocab_file"),
        (["--nocontext", "--votes", 2], "--nocontext contradicts --votes"),
        (["--crf", "--exclude_sep_from_loss"], "--crf contradicts --exclude_sep_from_loss"),
        (["--tagger", "perceptron"], "--vocab_file is for BERT"),
        (["--gazetteers", TRAIN], "--gazetteers needs --tagger perceptron"),
        (["--train_on_dev"], "--train_on_dev needs --dev_data"),
        (["--checkpoint_steps", 5], "--checkpoint_steps needs --checkpoint_dir"),
        (["--checkpoint_minutes", 5], "--checkpoint_minutes needs --checkpoint_dir"),
        (["--checkpoint_minutes", 0], "0 is not a number of minutes above 0"),
        (["--accumulation_steps", 9], "is above --batch_size 8"),
        (["--num_gpus", 99], "--num_gpus 99, but TensorFlow sees"),
        (["--unknown"], "unrecognized arguments"),
    ],
)
def test_refused_before_training(cli, small_corpus, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*tiny_run(small_corpus, tmp_path, *flags))
    assert outcome.status == 2
    assert message in outcome.err.splitlines()[-1]
    assert "training:" not in outcome.err
    assert not list(tmp_path.iterdir())


def test_a_flag_that_means_nothing_for_the_tagger_gets_a_notice(cli, small_corpus, tmp_path):
    flags = "--tagger", "perceptron", "--train_data", small_corpus, "--test_data", small_corpus
    idle = (
        "--dropout",
        0.5,
        "--num_gpus",
        4,
        "--packed_overlap",
        0.2,
        "--checkpoint_dir",
        tmp_path / "checkpoints",
    )
    outcome = cli(*flags, "--output_dir", tmp_path, "--num_train_epochs", 2, *idle)
    assert outcome.status == 0
    noticed = re.findall(r"(--\w+) means nothing for the perceptron", outcome.err)
    assert sorted(noticed) == sorted(idle[::2])
    assert record_in(tmp_path)["settings"]["dropout"] == 0.1
    assert not (tmp_path / "checkpoints").exists()


def test_version():
    assert run_ner("--version").stdout == f"cmv-ner {metadata.version('cmv-ner')}\n"


def test_mistakes_get_a_hint(cli, small_corpus):
    assert "did you mean predict?" in cli("predcit").err
    assert "--use_ner_model" in cli("--ner_model_dir", "model", "--test_data", small_corpus).err


def test_a_run_keeps_its_input_and_announces_a_replaced_model(cli, small_corpus, tmp_path):
    flags = "--tagger", "perceptron", "--train_data", small_corpus, "--output_dir", tmp_path
    saving = *flags, "--test_data", small_corpus, "--ner_model_dir", tmp_path / "model"
    assert "holds a model" not in cli(*saving).err
    assert "it is set aside" in cli(*saving, "--dry_run").err
    outcome = cli(*flags, "--test_data", tmp_path / "output" / "output-AP.tsv")
    assert outcome.status == 2
    assert "could overwrite it" in outcome.err


def test_gpus_that_slurm_allocated_must_be_there(cli, small_corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    outcome = cli(*tiny_run(small_corpus, tmp_path))
    assert outcome.status == 2
    assert "although Slurm allocated some" in outcome.err


def test_the_time_left_follows_the_recent_pace(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr("cmvner.util.progress.time", clock)
    now = 0
    with Progress("training", 100, "steps", every=1) as progress:
        for seconds in [60] * 20 + [2] * 20:
            now += seconds
            progress.advance()
    assert capsys.readouterr().err.splitlines()[-1] == "training: 40/100 steps, 02:00 left"


def test_a_bar_on_a_terminal(monkeypatch):
    termios = pytest.importorskip("termios")
    reader, writer = os.openpty()
    if hasattr(termios, "tcsetwinsize"):
        termios.tcsetwinsize(writer, (24, 100))
    with os.fdopen(writer, "w") as terminal, os.fdopen(reader, "rb", buffering=0) as screen:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", terminal)
            with Progress("training", 2, "steps") as progress:
                progress.advance(3.0)
                progress.advance(1.0)
        terminal.flush()
        shown = b""
        while b"\n" not in shown:
            shown += screen.read(4096)
    assert b"2/2" in shown and b"loss 2.0000" in shown and b"<00:00" in shown
