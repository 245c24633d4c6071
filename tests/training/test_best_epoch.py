"""--keep_best, --patience and --tensorboard, and the warning of a run that is too short."""

import re

import pytest
from safetensors.numpy import load_file
from support import DATA, result_files, tiny_run, with_flags

from cmvner.run.corpora import Corpora
from cmvner.run.records import read_record
from cmvner.taggers.kinds import trained_with
from cmvner.training.history import EpochMonitor, History
from cmvner.training.schedule import Schedule
from cmvner.training.stack import tf
from cmvner.training.step import TrainingStep
from cmvner.training.summaries import Summaries

CORPUS = DATA / "formats/checkpoint-1/corpus.tsv"
# By the method of `predict`, the second epoch is the best until the fifth.
F1 = [0.25, 0.5, 0.375, 0.125, 0.75, 0.75]


def scalars_in(folder):
    files = sorted(folder.iterdir())
    events = (event for file in files for event in tf.compat.v1.train.summary_iterator(str(file)))
    scalars = {}
    for event in events:
        for value in event.summary.value:
            scalars.setdefault(value.tag, {})[event.step] = value.simple_value
    return scalars


def test_the_best_epoch_is_saved_logged_and_found_again_after_a_stop(cli, tmp_path, monkeypatch):
    scores, heads = [], []

    def dev_f1(_, tagger):
        heads.append(tagger.classifier.weights["classifier.bias"].numpy().tolist())
        return {"CMV": 1 - scores[0], "CMVV": scores.pop(0)}

    def flags(name, *more):
        run = tiny_run(CORPUS, tmp_path / name, "--num_train_epochs", 6, "--batch_size", 2)
        best = "--dev_data", CORPUS, "--keep_best", "--patience", 2
        return with_flags([*run, *best, "--checkpoint_dir", tmp_path / name / "checkpoints"], *more)

    monkeypatch.setattr(Corpora, "dev_f1", dev_f1)
    scores[:] = F1
    whole = cli(*flags("whole"))
    assert "stopped after epoch 4" in whole.err and "keeping epoch 2" in whole.err
    saved = load_file(tmp_path / "whole/model/model.safetensors")["classifier.bias"]
    assert saved.tolist() == heads[1] != heads[3]
    record = read_record(tmp_path / "whole/results/results-output.json")
    ends = [epoch["step"] for epoch in record["history"]["dev_f1"]]
    assert (record["training"]["kept_epoch"], record["training"]["steps"]) == (2, ends[3])
    assert "the weights of epoch 2." in (tmp_path / "whole/model/README.md").read_text()

    scores[:], take = F1, TrainingStep.take
    arguments = flags("broken", "--tensorboard", tmp_path / "logs")
    with monkeypatch.context() as patch:
        patch.setattr(
            TrainingStep, "take", lambda s, n, *more: (take(s, n, *more)[0], n == ends[2])
        )
        assert cli(*arguments).status == 75
    assert cli(*arguments).status == 0
    assert result_files(tmp_path / "broken") == result_files(tmp_path / "whole")

    logged = scalars_in(tmp_path / "logs/output")
    assert logged["loss"] == pytest.approx(dict(record["history"]["loss"]))
    assert logged["dev_f1/CMVV"] == dict(zip(ends, F1, strict=False))
    assert logged["learning_rate"][ends[2]] == pytest.approx(1e-3 / 2)

    other = cli(*flags("whole", "--dev_data", DATA / "../../examples/corpus/test.tsv", "--dry_run"))
    assert other.status == 2 and "other development data" in other.err


def test_a_falling_loss_breaks_ties_so_a_slow_start_is_not_cut_short():
    history = History()
    monitor = EpochMonitor({}, Schedule([range(1)] * 9, 1, 0.1, 0), "NCV", patience=1)
    for step, loss in enumerate([3, 2, 1, 1], 1):
        history.losses.append((step, loss))
        history.dev_f1.append({"step": step, "f1": {"NCV": 0.0}})
        monitor.update(step, history)
        assert (monitor.best_epoch, monitor.finished) == (min(step, 3), step == 4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--keep_best"], "--keep_best needs --dev_data"),
        (["--dev_data", CORPUS, "--patience", 2], "--patience needs --keep_best"),
        (["--tensorboard", CORPUS], "--tensorboard"),
        (["--tensorboard", "model/logs"], "is inside --ner_model_dir"),
    ],
)
def test_bad_flags_are_refused(cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*tiny_run(CORPUS, tmp_path), *flags)
    assert outcome.status == 2 and message in outcome.err


def test_a_log_that_cannot_be_written_is_only_a_warning(capsys):
    summaries = Summaries(CORPUS / "logs")
    summaries.write(1, {"loss": 1.0})
    summaries.close()
    assert capsys.readouterr().err.count("going on without --tensorboard") == 1


@pytest.mark.parametrize(
    "more", [[], ["--packed"], ["--batch_size", 64, "--accumulation_steps", 16]]
)
def test_a_short_run_is_told_flags_that_make_it_long_enough(cli, small_corpus, tmp_path, more):
    flags = tiny_run(small_corpus, tmp_path, "--dry_run", "--test_data", None, *more)
    [advice] = re.findall(r"updates the weights only \d+ times.*, give (.*)", cli(*flags).err)
    advised = cli(*with_flags(flags, *advice.split()))
    assert advised.status == 0 and "warning" not in advised.err


def test_a_trained_head_may_take_few_steps(cli, tmp_path):
    model = "--bert_model", DATA / "formats/bert-model-1", "--max_seq_length", 16
    outcome = cli(*model, "--train_data", CORPUS, "--ner_model_dir", tmp_path / "m", "--dry_run")
    assert outcome.status == 0 and "warning" not in outcome.err


def test_a_head_alone_is_advised_a_higher_rate(cli, small_corpus, tmp_path):
    flags = tiny_run(small_corpus, tmp_path, "--dry_run", "--freeze_encoder")
    assert "--learning_rate 0.02\n" in cli(*flags).err


def test_further_training_keeps_the_language_and_names_the_windows(cli, small_corpus, tmp_path):
    first = tiny_run(small_corpus, tmp_path / "1", "--documentwise", "--language", "fi")
    assert cli(*first).status == 0
    further = ["--bert_model", tmp_path / "1/model", "--train_data", small_corpus]
    further += ["--ner_model_dir", tmp_path / "model", "--output_dir", tmp_path]
    [advice] = re.findall("on other windows; to keep them, give (.*)", cli(*further).err)
    assert advice == "--max_seq_length 32 --documentwise"
    assert trained_with(tmp_path / "model")["language"] == "fi"
    assert "warning" not in cli(*further, *advice.split(), "--language", "sv").err
    assert trained_with(tmp_path / "model")["language"] == "sv"
