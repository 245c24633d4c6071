import fcntl
import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from support import DATA, REFERENCE, ROOT, TEST, TINY_BERT_FLAGS, TRAIN

from cmvner.errors import CommandError
from cmvner.recipes import SETUPS, fetched_folder
from cmvner.run.command_line import parse_settings
from cmvner.run.records import read_record
from cmvner.study.grid import runs, slurm
from cmvner.study.grid.gpus import with_gpus
from cmvner.study.grid.plan import FINAL, SEARCH, load_grid
from cmvner.study.paces import Pace, add_pace, work_of
from cmvner.taggers.bert.config import encoder_shapes, head_shapes
from cmvner.taggers.bert.saving import save_model
from common import Task

VALUES = ("--num_train_epochs", 1, 2, "--batch_size", 2, "--learning_rate", 1e-3, "--seeds", 1, 2)
FILES = ("--train_data", "train.tsv", "--dev_data", "dev.tsv", "--test_data", "test.tsv")
SMALL = (*TINY_BERT_FLAGS, "--max_seq_length", 32, *FILES, *VALUES)
NO_DEV = ("--train_data", "train.tsv", "--test_data", "test.tsv")
FIXED = (*TINY_BERT_FLAGS, "--max_seq_length", 32, *NO_DEV, "--no_search", "--seeds", 1, 2)


@pytest.fixture
def real_grid(cli, tmp_path, monkeypatch):
    """`ner.py grid` in a folder that has small corpora, also under the recipes' names."""
    monkeypatch.chdir(tmp_path)
    sentences = TRAIN.read_text(encoding="utf-8").split("\n\n")
    Path("train.tsv").write_text("\n\n".join(sentences[:30]) + "\n\n", encoding="utf-8")
    Path("dev.tsv").write_text("\n\n".join(sentences[30:45]) + "\n\n", encoding="utf-8")
    shutil.copy(TEST, "test.tsv")
    for setup in SETUPS.values():
        for part, name in zip(("train", "dev", "test"), setup.files, strict=True):
            Path("data", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(f"{part}.tsv", Path("data", name))
    return lambda *flags: cli("grid", "--output_dir", tmp_path / "grid", *flags)


@pytest.fixture
def grid(real_grid, monkeypatch):
    monkeypatch.setattr(runs, "ENTRY", Path(__file__).with_name("grid_stand_in.py"))
    return real_grid


def changed(flags, *change):
    """The flags with a change, which replaces a file since no flag may name two."""
    if change[0] in FILES:
        place = flags.index(change[0])
        return (*flags[:place], *change, *flags[place + 2 :])
    return (*flags, *change)


def calls():
    """The flags of each run that was started since the last look."""
    path = Path("grid/calls")
    lines = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return [json.loads(line) for line in lines]


def finished(stage):
    records = Path("grid", stage, "results").glob("results-*.json")
    return sorted(path.stem.removeprefix("results-") for path in records)


def settings_of(outcome):
    return [parse_settings(shlex.split(line)[2:]) for line in outcome.out.splitlines()]


def test_a_search_with_fewer_votes_does_not_choose_for_first(grid):
    assert grid(*SMALL, "--votes", 2).status == 0
    assert list(load_grid(Path("grid")).arms[0].methods) == ["CMV"]


def test_each_method_is_tested_with_its_best_mean_and_only_then_on_the_test_file(grid):
    status, out, _ = grid(*SMALL, "--sentence_in_context")
    assert status == 0
    assert "CMV: epochs 2, batch size 2, learning rate 0.001 (mean development F1 80.00)" in out
    assert "context, F: epochs 1," in out
    started = calls()
    search, final = started[:4], started[4:]
    assert {call["--test_data"] for call in search} == {"dev.tsv"}
    assert {call["--test_data"] for call in final} == {"test.tsv"}
    assert ["--sentence_in_context" in call for call in started] == [True] * 4 + [False] * 8
    assert [(c["--num_train_epochs"], "--train_on_dev" in c, c["--seed"]) for c in final] == [
        (epochs, on_dev, seed) for epochs in "21" for on_dev in (False, True) for seed in "12"
    ]
    assert len({call["--checkpoint_dir"] for call in started}) == 12
    assert list(Path("grid").glob("*/checkpoints/*")) == []
    assert grid("--status").status == 0


def test_only_unfinished_runs_are_started_again_from_any_folder(grid, monkeypatch, tmp_path):
    grid(*SMALL, "--stage", "search")
    calls()
    Path("grid/search/results/results-context-e2-b2-lr0.001-seed1.json").unlink()
    monkeypatch.chdir("data")
    status, out, _ = grid("--status")
    assert status == 1
    assert "missing\tsearch/context-e2-b2-lr0.001-seed1\n" in out
    assert grid("--stage", "search").status == 0
    monkeypatch.chdir(tmp_path)
    assert [call["--output_file"] for call in calls()] == ["context-e2-b2-lr0.001-seed1"]


def test_failed_runs_are_listed_hold_back_the_final_runs_and_are_tried_again(grid, monkeypatch):
    faults = {"e1-b2-lr0.001-seed1": "die", "e1-b2-lr0.001-seed2": "fail"}
    monkeypatch.setenv("STAND_IN", json.dumps(faults))
    status, _, err = grid(*SMALL)
    assert status == 1
    assert "the final runs wait for the search" in err
    assert (len(finished(SEARCH)), finished(FINAL)) == (2, [])
    out = grid("--status").out
    assert "failed\tsearch/context-e1-b2-lr0.001-seed1\tsignal 9: no message\n" in out
    assert "seed2\tstatus 1: error: the loss is not finite\n" in out
    assert "search: 2 finished, 0 running, 2 failed, 0 missing" in out

    monkeypatch.delenv("STAND_IN")
    assert grid(*SMALL).status == 0
    assert "failed\t" not in grid("--status").out


def test_a_point_with_a_failed_seed_is_never_chosen(grid, monkeypatch):
    monkeypatch.setenv("STAND_IN", json.dumps({"e1-b2-lr0.001-seed2": "fail"}))
    grid(*SMALL)
    calls()
    assert grid("--skip_failed").status == 0
    # Both methods now choose 2 epochs, and share those runs.
    assert [call["--num_train_epochs"] for call in calls()] == ["2"] * 4


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGTERM"])
def test_a_signal_reaches_the_run_and_stops_the_grid_with_the_checkpoint_kept(
    grid, monkeypatch, name
):
    monkeypatch.setenv("STAND_IN", json.dumps({"seed2": name}))
    assert grid(*SMALL).status == 75
    assert len(calls()) == 2
    assert Path("grid/search/checkpoints/context-e1-b2-lr0.001-seed2/checkpoint.npz").exists()
    assert "search: 1 finished, 0 running, 0 failed, 3 missing" in grid("--status").out


def test_a_run_that_another_process_holds_is_left_to_it(grid):
    log = Path("grid/search/logs/context-e1-b2-lr0.001-seed1.log")
    log.parent.mkdir(parents=True)
    with log.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "is running elsewhere" in grid(*SMALL).err
        assert "running\tsearch/context-e1-b2-lr0.001-seed1" in grid("--status").out
    assert len(calls()) == 3


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (("--max_seq_length", 48), "max_seq_length 32"),
        (("--crf",), "crf false"),
        (("--dev_data", "train.tsv"), "other data"),
        (("--num_train_epochs", 1), "--num_train_epochs 1 2"),
        (("--sentence_in_context",), "--sentence_in_context"),
    ],
)
def test_a_folder_with_results_refuses_a_different_grid(grid, change, named):
    grid(*SMALL, "--stage", "search")
    plan = Path("grid/grid.json").read_bytes()
    status, _, err = grid(*changed(SMALL, *change))
    assert status == 2
    assert named in err
    assert Path("grid/grid.json").read_bytes() == plan


def test_changed_data_is_refused(grid):
    grid(*SMALL, "--stage", "search")
    Path("train.tsv").write_text("Other\tO\n")
    status, _, err = grid()
    assert status == 2
    assert "train.tsv: has changed" in err


def test_a_search_may_grow_until_it_has_test_scores(grid):
    grid(*SMALL, "--stage", "search")
    assert grid(*SMALL, "--num_train_epochs", 1, 2, 3, "--accumulation_steps", 2).status == 0
    assert len(calls()) == 4 + 2 + 8
    assert grid(*SMALL, "--num_train_epochs", 1, 2, 3, 4).status == 2


def test_another_kind_of_training_joins_the_folder_under_names_of_its_own(grid):
    grid(*SMALL, "--stage", "search")
    assert grid(*SMALL, "--nocontext", "--stage", "search").status == 0
    assert [name.split("-")[0] for name in finished(SEARCH)] == ["context"] * 4 + ["single"] * 4
    assert "search: 8 finished" in grid("--status").out


@pytest.mark.parametrize(("flags", "kept"), [((), 4), (("--overwrite",), 0)])
def test_a_grid_without_results_gives_way_and_sets_its_checkpoints_aside(
    grid, monkeypatch, flags, kept
):
    monkeypatch.setenv("STAND_IN", json.dumps({"seed": "fail"}))
    grid(*SMALL)
    status, _, err = grid(*SMALL, "--max_seq_length", 48, "--stage", "final", *flags)
    assert (status, "were moved to" in err) == (1, bool(kept))
    assert list(Path("grid").glob("*/checkpoints/*")) == []
    assert len(list(Path("grid").glob("replaced/*/search/checkpoints/*/checkpoint.npz"))) == kept
    assert "0 failed, 4 missing" in grid("--status").out


def test_only_a_change_of_devices_costs_the_checkpoints_of_unfinished_runs(grid, monkeypatch):
    monkeypatch.setenv("STAND_IN", json.dumps({"seed2": "SIGUSR1"}))
    grid(*SMALL)
    for change, checkpoints in ((("--log_steps", 5), 1), (("--windows_per_gpu", 1), 0)):
        grid(*SMALL, *change, "--stage", "final")
        assert len(list(Path("grid").glob("*/checkpoints/*"))) == checkpoints
    assert len(finished(SEARCH)) == 1


def test_the_whole_study_is_the_2880_search_runs_of_the_thesis(grid):
    status, out, err = grid("--recipe", "all", "--dry_run")
    assert status == 0
    assert len(set(out.splitlines())) == 6 * 2 * 48 * 5
    assert "up to 180 final runs" in err
    assert not Path("grid").exists()


def test_bert_large_accumulates_the_batches_that_one_gpu_cannot_hold(grid):
    flags = ("--recipe", "english-cmv", "--num_train_epochs", 1, "--learning_rate", 2e-5)
    planned = settings_of(grid(*flags, "--seeds", 1, "--dry_run"))
    assert {s.batch_size: s.accumulation_steps for s in planned} == {2: 1, 4: 1, 8: 2, 16: 4}
    assert {Path(s.test_data).name for s in planned} == {"eng.testa"}
    planned = settings_of(grid(*flags, "--seeds", 1, "--num_gpus", 2, "--dry_run"))
    assert [s.accumulation_steps for s in planned] == [1, 1, 1, 2]


def test_published_runs_each_recipe_with_its_own_values_and_no_search(grid):
    planned = settings_of(grid("--recipe", "s-mbert", "--published", "--seeds", 7, "--dry_run"))
    assert [(s.recipe, s.num_train_epochs, s.train_on_dev, s.seed) for s in planned] == [
        ("s-mbert-cmv", 1, False, 7),
        ("s-mbert-cmv-train-dev", 1, True, 7),
        ("s-mbert-first", 3, False, 7),
        ("s-mbert-first-train-dev", 3, True, 7),
        ("s-mbert-single", 4, False, 7),
        ("s-mbert-single-train-dev", 4, True, 7),
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "holds no grid"),
        (("--recipe", "swedish"), "not a recipe"),
        (("--recipe", "dutch", "--data_dir", "nowhere"), "no such file"),
        (("--recipe", "spanish-cmv", "--nocontext"), "has no method CMV"),
        (("--recipe", "dutch", "--published", "--batch_size", 2), "--published takes"),
        ((*TINY_BERT_FLAGS, "--train_data", TRAIN, "--test_data", TEST), "needs --dev_data"),
        (changed(SMALL, "--dev_data", TEST), "must not see the test data"),
        ((*SMALL, "--train_on_dev"), "takes no --train_on_dev"),
        ((*SMALL, "--checkpoint_dir", "mine"), "takes no --checkpoint_dir"),
        ((*SMALL, "--output_file", "mine"), "takes no --output_file"),
        ((*SMALL, "--batch_size", 0), "0 is not a whole number"),
        ((*SMALL, "--learning_rate", "nan"), "nan is not a rate"),
        ((*SMALL, "--seeds", 1, -1), "--seed"),
        ((*SMALL, "--accumulation_steps", 4), "above --batch_size 2"),
        (("--tagger", "perceptron", *FILES, *VALUES), "--batch_size has no effect"),
        ((*SMALL, "--no_such_flag"), "--no_such_flag"),
        ((*SMALL, "--max_tasks", 4), "need --slurm"),
        ((*SMALL, "--max_submit_jobs", 4), "need --slurm"),
        ((*SMALL, "--no_search"), "one value of --num_train_epochs"),
        ((*FIXED, "--sentence_in_context"), "is scored in the search"),
        ((*FIXED, "--batch_size", 2, "--accumulation_steps", 4), "above --batch_size 2"),
        ((*SMALL, "--dry_run", "--paces", "absent.json"), "absent.json: no such file"),
        ((*SMALL, "--dry_run", "--paces", DATA / "grid-v1" / "grid.json"), "not written by"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(grid, flags, message):
    status, _, err = grid(*flags)
    assert status == 2
    assert message in err
    assert not Path("grid").exists()


@pytest.fixture
def site():
    """What the stand-in for Slurm enforces, and how many tasks the user has queued elsewhere."""
    return SimpleNamespace(limit=10_000, queued=0)


@pytest.fixture
def cluster(monkeypatch, site):
    """Answers in Slurm's place, and lists the sbatch commands. tests/slurm has the real one."""
    submitted = []

    def answer(*command):
        if command[0] == "scontrol":
            return "MaxArraySize            = 1001\n"
        if command[0] == "squeue":
            return "99\n" * (site.queued if "--array" in command else bool(site.queued))
        if site.queued + sum(map(tasks_of, [*submitted, command])) > site.limit:
            raise CommandError("sbatch failed (sbatch: error: AssocMaxSubmitJobLimit)")
        if "--test-only" not in command:
            submitted.append(command)
        return f"{len(submitted)};cluster\n"

    monkeypatch.setattr(slurm, "_ask", answer)
    return submitted


def tasks_of(command):
    ranges = next(part for part in command if part.startswith("--array=")).removeprefix("--array=")
    ends = [list(map(int, part.split("-"))) for part in ranges.split(",")]
    return sum(pair[-1] - pair[0] + 1 for pair in ends)


@pytest.mark.parametrize(("limit", "flags"), [(9, ()), (100, ("--max_submit_jobs", 9))])
def test_both_arrays_and_the_users_other_jobs_fit_the_limit_together(
    grid, cluster, site, limit, flags
):
    site.limit, site.queued = limit, 3
    status, _, err = grid(*SMALL, "--slurm", *flags)
    assert status == 0
    assert "leaves room for 6" in err
    assert list(map(tasks_of, cluster)) == [2, 4]


@pytest.mark.parametrize("room", [0, 1])
def test_a_queue_without_room_for_both_arrays_gets_neither(grid, cluster, site, room):
    site.limit, site.queued = 5, 5 - room
    status, _, err = grid(*SMALL, "--slurm")
    assert (status, cluster) == (2, [])
    assert f"leaves room for {room}, and this needs 2; nothing was submitted" in err
    assert ("--stage search" in err) == (grid("--slurm", "--stage", "search").status == 0) == room


@pytest.fixture
def fetched(grid):
    """A stand-in for each recipe's model, where `ner.py fetch models` puts it."""
    for setup in SETUPS.values():
        shutil.copytree(REFERENCE / "ner-model", fetched_folder(setup.hub_name, "models"))
    return "--max_seq_length", 32


def test_a_search_whose_final_runs_were_refused_is_named(grid, cluster, site, fetched):
    site.limit = 1100  # A trial cannot ask for more than the largest array.
    status, out, err = grid("--recipe", "all", *fetched, "--slurm")
    assert (status, len(cluster)) == (1, 1)
    assert "search: job 1," in out
    assert "the search is queued as job 1, but the final runs are not" in err


def test_a_dry_run_shows_the_very_sbatch_commands(grid, cluster, site):
    site.limit = 7
    flags = (*SMALL, "--slurm", "--sbatch=--comment='two words'")
    _, out, err = grid(*flags, "--dry_run")
    assert (cluster, Path("grid").exists()) == ([], False)
    assert out == grid(*SMALL, "--dry_run").out
    grid(*flags)
    shown = re.findall("^sbatch .*", err.replace("SEARCH_JOB", "1"), re.MULTILINE)
    assert [tuple(shlex.split(line)) for line in shown] == cluster
    assert len(cluster) == 2


def test_a_dry_run_without_slurm_says_what_it_assumes(grid, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, _, err = grid(*SMALL, "--slurm", "--dry_run", "--max_submit_jobs", 6)
    assert status == 0
    assert "assumes arrays of up to 1001 tasks, an empty queue, and a limit of 6" in err
    assert re.findall("--array=(\\S+)", err) == ["0-1", "0-3"]
    assert "scontrol was not found" in grid(*SMALL, "--slurm").err


def test_the_whole_study_fits_in_two_arrays(grid, cluster, fetched):
    options = "--sbatch=--time=1:00:00 --account=ours"
    assert grid("--recipe", "all", *fetched, "--slurm", options).status == 0
    search, final = cluster
    assert {"--array=0-1000", "--time=1:00:00", "--account=ours"} <= set(search)
    assert {"--array=0-179", "--dependency=afterok:1"} <= set(final)


def test_array_tasks_share_out_every_run_once_and_only_needed_tasks_are_submitted_again(
    grid, cluster, cli, monkeypatch
):
    def run_task(command, index):
        monkeypatch.setenv("SLURM_ARRAY_TASK_ID", str(index))
        return cli(*command[command.index("grid") :]).status

    grid(*SMALL, "--slurm", "--max_tasks", 3)
    assert [run_task(cluster[0], 1), run_task(cluster[1], 0)] == [0, 1]
    grid("--slurm", "--max_tasks", 3)
    search, final = cluster[2:]
    assert "--array=0,2" in search
    assert [run_task(search, 0), run_task(search, 2)] == [0, 0]
    assert [run_task(final, index) for index in range(3)] == [0, 0, 0]
    assert len(calls()) == len(finished(SEARCH)) + len(finished(FINAL)) == 12


def test_a_grid_continues_on_slurm_with_its_options_until_they_change(grid, cluster, monkeypatch):
    script = str(Path(shutil.copy(slurm.DEFAULT_SCRIPT, "mine.sh")).absolute())
    grid(*SMALL, "--slurm", "--sbatch=-A ours", "--max_tasks", 2, "--slurm_script", "mine.sh")
    first = cluster[0]
    assert grid(*SMALL).status == 0
    monkeypatch.chdir("data")
    assert "as before: --slurm --sbatch='-A ours' --max_tasks=2" in grid().err
    assert cluster[2] == cluster[4] == first
    monkeypatch.chdir("..")

    grid("--sbatch=--account=dry", "--dry_run")
    grid("--max_tasks", 0)
    assert {"ours", "--array=0-3", script} <= set(cluster[-2])
    grid("--sbatch=--time=9", "--slurm_script=")
    grid("--slurm")
    assert {"--time=9", str(slurm.DEFAULT_SCRIPT)} <= set(cluster[-2])
    assert "ours" not in cluster[-2]
    assert calls() == []


def test_a_submitted_grid_can_go_on_locally_and_return(grid, cluster):
    grid(*SMALL, "--slurm", "--sbatch=--time=9")
    assert grid("--local", "--stage", "search").status == 0
    Path("grid/search/results/results-context-e2-b2-lr0.001-seed1.json").unlink()
    assert grid("--stage", "search").status == 0
    assert (len(calls()), len(cluster)) == (5, 2)
    grid("--slurm")
    assert "--time=9" in cluster[2]


@pytest.mark.parametrize("cure", ["--slurm", "--local"])
def test_a_submitted_plan_without_its_options_must_be_told_where_to_run(grid, cluster, cure):
    grid(*SMALL, "--slurm")
    plan = json.loads(Path("grid/grid.json").read_text())
    del plan["submission"]
    Path("grid/grid.json").write_text(json.dumps(plan))
    for flags in ((), SMALL):
        status, _, err = grid(*flags)
        assert (status, calls(), len(cluster)) == (2, [], 2)
        assert cure in err
    assert grid(cure).status == grid().status == 0


def cure_in(outcome):
    assert outcome.status == 2
    return shlex.split(re.search(r"run: \(cd .* && (.*)\)", outcome.err)[1])[2:]


def test_a_recipes_model_must_be_fetched_or_cached(grid, cluster, model, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    flags = ("--recipe", "s-mbert-cmv", "--published", "--max_seq_length", 32, "--slurm")
    assert cure_in(grid(*flags)) == ["fetch", "models", "s-mbert", "--models_dir", "models"]
    assert "cannot be submitted yet" in grid(*flags, "--dry_run").err
    assert (cluster, Path("grid").exists()) == ([], False)

    cached = tmp_path / "hub" / f"models--{SETUPS['S-mBERT'].hub_name.replace('/', '--')}"
    shutil.copytree(model, cached / "snapshots" / "abc")
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("abc")
    assert grid(*flags).status == 0

    # With results, the grid must get the same model back, and that is the hub's.
    grid(*flags[:-1], "--seeds", 1, "--local")
    shutil.rmtree(cached)
    cure = parse_settings(cure_in(grid(*flags)))
    assert (cure.bert_model, cure.dry_run) == (SETUPS["S-mBERT"].hub_name, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--tagger", "bilstm", "--frozen_bert", "nobody/absent"), "not on disk"),
        (("--tagger", "bilstm", "--frozen_bert", "./absent"), "no such folder"),
        (("--tagger", "bilstm", "--word_vectors", "absent.vec"), "check --word_vectors"),
        (("--tagger", "perceptron", "--gazetteers", "absent.txt"), "check --gazetteers"),
    ],
)
def test_no_tagger_is_submitted_without_its_files(grid, cluster, flags, message):
    status, _, err = grid(*flags, *FILES, "--slurm")
    assert (status, cluster) == (2, [])
    assert message in err


def test_a_model_that_has_gone_is_not_submitted_again(grid, cluster, model):
    assert grid("--bert_model", model, *SMALL[len(TINY_BERT_FLAGS) :], "--slurm").status == 0
    (model / "model.safetensors").unlink()
    assert (grid().status, len(cluster)) == (2, 2)


@pytest.mark.parametrize(
    ("site", "own", "wanted", "added"),
    [
        ("--gres=gpu:v100:1", "", 1, ""),
        ("--gres=gpu:v100:1", "--comment=--gpus", 4, "--gres=gpu:v100:4"),
        ("--gres=gpu:v100:1", "", 0, "--gres=none"),
        ("--gres nvme:10,gpu:a100  # --gres=gpu:8", "", 2, "--gres=gpu:a100:2,nvme:10"),
        ("--gpus-per-node='a100:1'", "", 2, "--gpus-per-node=a100:2"),
        ("--gres=gpu:4", "", 2, ""),
        ("--time=5", "", 1, ""),
        ("--time=5", "", 2, "--gres=gpu:2"),
        ("--gres=gpu:v100:1", "--gres gpu:4", 4, ""),
        ("--gres=gpu:v100:1", "--gres=none", 1, ""),
        ("--gres=gpu:v100:1", "-G2", 2, "--gres=none"),
    ],
)
def test_slurm_is_asked_for_the_gpus_that_the_runs_take(tmp_path, site, own, wanted, added):
    script = tmp_path / "job.sh"
    script.write_text(f"#!/bin/sh\n\n#SBATCH {site}\n##SBATCH -G 8\ntrue\n#SBATCH -G 8\n")
    assert with_gpus(own.split(), script, wanted) == [*added.split(), *own.split()]


def test_the_sites_variable_names_the_type_of_gpu(monkeypatch):
    monkeypatch.setenv("SBATCH_GRES", "gpu:a100:1")
    assert with_gpus([], slurm.DEFAULT_SCRIPT, 2) == ["--gres=gpu:a100:2"]


@pytest.mark.parametrize("own", ["--gres=gpu:v100:1", "--gres=none", "--gpus-per-task=1"])
def test_too_few_gpus_in_sbatch_are_refused_with_options_that_serve(grid, cluster, own):
    flags = (*SMALL, "--num_gpus", 4, "--slurm")
    status, _, err = grid(*flags, f"--sbatch=--time=9 {own}")
    assert (status, cluster, Path("grid").exists()) == (2, [], False)
    assert grid(*flags, *shlex.split(err.partition("; give ")[2])).status == 0
    assert re.search("--time=9 .*[:=]4 --parsable", " ".join(cluster[0]))


def test_a_precision_that_a_v100_lacks_is_not_sent_to_one(grid, cluster):
    flags = (*SMALL, "--precision", "bfloat16", "--slurm")
    status, _, err = grid(*flags)
    assert (status, cluster) == (2, [])
    assert grid(*flags, "--sbatch=--time=9", err.split()[-1]).status == 0
    assert {"--time=9", "--gres=gpu:a100:1"} <= set(cluster[0])


def test_a_tagger_without_a_network_holds_no_gpu(grid, cluster):
    grid("--tagger", "perceptron", *FILES, "--slurm")
    assert "--gres=none" in cluster[0]


@pytest.mark.parametrize("own", ["--account=ours", "-A ours"])
def test_the_doctor_is_sent_where_the_runs_go(grid, own):
    err = grid(*SMALL, "--num_gpus", 2, "--slurm", f"--sbatch={own}", "--dry_run").err
    assert re.search(f"--gres=gpu:v100:2 {own} --time=0:15:00 .* doctor ", err)
    assert ("  sbatch " in err) == (" " in own)


def test_no_run_is_given_a_flag_twice(grid):
    for line in grid(*SMALL, "--dev_each_epoch", "--dry_run").out.splitlines():
        flags = re.findall(r" (--\w+)", line)
        assert len(flags) == len(set(flags))


@given(st.sets(st.integers(0, 30), min_size=1))
def test_array_ranges_name_exactly_their_indices(indices):
    ranges = [list(map(int, part.split("-"))) for part in slurm.array_ranges(indices).split(",")]
    assert [i for ends in ranges for i in range(ends[0], ends[-1] + 1)] == sorted(indices)


def test_a_plan_of_format_1_still_gives_its_runs():
    search = load_grid(DATA / "grid-v1").runs(SEARCH)
    assert [run.name for run in search] == [
        f"dutch-documentwise-e{epochs}-b2-lr3e-05-seed1" for epochs in (1, 2)
    ]
    assert search[0].flags[:2] == ["--recipe", "dutch-cmv"]
    assert parse_settings(search[0].flags).bert_model == "GroNLP/bert-base-dutch-cased"
    assert len(load_grid(DATA / "grid-v1").longest_final_runs()) == 2


def test_a_plan_of_format_2_still_gives_its_runs():
    plan = load_grid(DATA / "grid-v2")
    assert [run.name for run in plan.runs(SEARCH) + plan.runs(FINAL)] == [
        f"perceptron-e2-b64-lr5e-05-seed{seed}" for seed in (1, 2)
    ]


def test_a_plan_of_format_3_still_keeps_its_models():
    [run] = load_grid(DATA / "grid-v3").runs(FINAL)
    assert parse_settings(run.command[2:]).ner_model_dir == str(run.model_dir)


def test_only_the_final_runs_keep_models_also_when_the_grid_is_continued(grid):
    grid(*SMALL, "--keep_models", "--no_train_dev", "--seeds", 1, "--stage", "search")
    assert {call.get("--ner_model_dir") for call in calls()} == {None}
    assert grid().status == 0
    folders = [Path("grid/final/models", name).absolute() for name in finished(FINAL)]
    assert sorted(Path(call["--ner_model_dir"]) for call in calls()) == folders != []


def test_models_that_are_asked_for_late_come_with_the_cure(real_grid):
    flags = ("--tagger", "perceptron", *NO_DEV, "--no_search", "--seeds", 1)
    real_grid(*flags, "--num_train_epochs", 1)
    said = real_grid(*flags, "--num_train_epochs", 1, "--keep_models").err
    Path(re.search(r"no model was kept by 1 .* such as (.*), and repeat", said)[1]).unlink()
    assert real_grid().status == 0
    [card] = Path("grid/final/models").glob("*/README.md")
    assert "Scores on the test data" in card.read_text()
    assert "warning" not in real_grid().err


def test_a_grid_keeps_its_model_when_the_recipe_gains_a_revision(grid, monkeypatch):
    flags = ("--recipe", "finnish-single", "--published", "--no_train_dev", "--seeds", 1)
    grid(*flags)
    calls()
    setup = SETUPS["Finnish"]
    monkeypatch.setitem(SETUPS, "Finnish", replace(setup, revision="v2"))
    status, _, err = grid(*flags, 2)
    assert status == 0
    assert f"finnish-single began with {setup.hub_name} and keeps it" in err
    assert [(call["--seed"], call["--bert_model"]) for call in calls()] == [("2", setup.hub_name)]


def test_a_model_that_is_fetched_midway_must_have_the_same_vocabulary(grid):
    grid("--recipe", "spanish-cmv", "--published", "--seeds", 1)
    first, second = Path("grid/final/results").iterdir()
    first.write_text(json.dumps(json.loads(first.read_text()) | {"hashes": {"vocabulary": "0"}}))
    second.unlink()
    shutil.copytree(REFERENCE / "tiny-bert", fetched_folder(SETUPS["Spanish"].hub_name, "models"))
    assert "is not the vocabulary of the finished" in grid().err


def test_a_model_folder_with_another_vocabulary_does_not_continue_a_grid(grid):
    shutil.copytree(REFERENCE / "tiny-bert", "model")
    flags = ("--bert_model", "model", "--max_seq_length", 32, *NO_DEV, "--no_search", "--seeds", 1)
    grid(*flags)
    (record,) = Path("grid/final/results").iterdir()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"hashes": {"vocabulary": "0"}}))
    assert grid(*flags).status == 0
    status, _, err = grid(*flags, 2)
    assert status == 2
    assert "vocab.txt: is not the vocabulary of the finished context runs" in err


def test_fixed_values_run_once_for_each_seed_and_cannot_be_changed_after(grid):
    status, out, _ = grid(*FIXED, "--num_train_epochs", 2)
    assert status == 0
    assert "CMV: epochs 2, batch size 64, learning rate 5e-05 (fixed)" in out
    assert [(c["--test_data"], c["--seed"]) for c in calls()] == [("test.tsv", s) for s in "12"]
    assert grid("--status").status == 0
    assert grid(*FIXED, 3, "--num_train_epochs", 2).status == 0
    assert [call["--seed"] for call in calls()] == ["3"]
    status, _, err = grid(*FIXED, 3, "--num_train_epochs", 1)
    assert status == 2
    assert "a different grid, with epochs 2" in err


def test_fixed_values_replace_only_those_of_a_recipe_that_are_given(grid):
    flags = ("--recipe", "s-mbert", "--no_search", "--batch_size", 32, "--no_train_dev")
    planned = settings_of(grid(*flags, "--seeds", 1, "--dry_run"))
    assert [(s.num_train_epochs, s.batch_size) for s in planned] == [(1, 32), (3, 32), (4, 32)]


def test_the_train_dev_runs_can_be_left_out_and_added_later(grid):
    assert grid(*SMALL, "--no_train_dev").status == 0
    assert ["--train_on_dev" in call for call in calls()] == [False] * 8
    assert grid("--status").status == 0
    grid(*SMALL)
    assert ["--train_on_dev" in call for call in calls()] == [True] * 4


def price_of(outcome):
    """Runs, steps, hours and disk, by stage."""
    rows = re.findall(r"^\S+ +(.*?) +(\S+) +(\S+) +(\S+) +(\S+ .B)$", outcome.err, re.MULTILINE)
    return {stage or "total": figures for stage, *figures in rows}


@pytest.mark.parametrize("length", [4, 12, 32])
def test_the_price_has_the_steps_of_the_runs_themselves(real_grid, cli, length):
    flags = ("--max_seq_length", length, "--dev_data", "dev.tsv", "--batch_size", 3, "--seeds", 1)
    outcome = real_grid(*FIXED, *flags, "--dry_run")
    told = [cli(*shlex.split(line)[2:], "--dry_run").out for line in outcome.out.splitlines()]
    steps = sum(int(re.search(r"steps: (\S+)", out)[1].replace(",", "")) for out in told)
    assert price_of(outcome)["total"][:3] == ["2", f"{steps:,}", "?"]
    [estimated] = [line for line in outcome.err.splitlines() if "estimate" in line]
    assert estimated.endswith("V100 hours")


def test_v100_hours_are_estimated_before_they_are_measured(grid):
    def hours(*more):
        flags = "--bert_model", "some/base", *FILES, "--max_seq_length", 512, "--batch_size", 2
        flags += "--num_train_epochs", 4000, "--learning_rate", 1e-3, "--seeds", 1
        err = grid(*flags, *more, "--dry_run").err
        found = re.search(r"not a measurement: .* need (\S+) to (\S+) V100 hours", err)
        return found and [float(end) for end in found.groups()]

    least, most = hours()
    # The search's epoch has 30 windows, and those of CMV's and First's final runs have 30 or 45.
    # A window takes 0.29e12 operations, and a V100 does about 10e12 in a second.
    assert least < 4000 * (30 + 2 * 75) * 0.29e12 / 10e12 / 3600 < most < 3 * least
    assert hours("--precision", "float16")[0] < least / 3
    assert hours("--nocontext")[0] < least / 3
    assert hours("--num_gpus", 0) is None


@pytest.fixture
def model(tmp_path, tiny_bert):
    """A folder with safetensors, as the hub has them."""
    config, task = tiny_bert.config, Task(("O",), 32)
    shapes = encoder_shapes(config) | head_shapes(config, 1, crf=False)
    arrays = ((name, np.zeros(shape, np.float32)) for name, shape in shapes.items())
    save_model(tmp_path / "model", config, task, tiny_bert.tokenizer, arrays)
    return tmp_path / "model"


def test_the_price_has_the_disk_that_a_run_takes(real_grid, model):
    outcome = real_grid("--bert_model", model, *FIXED[len(TINY_BERT_FLAGS) :], "--dry_run")
    rows = [line.split() for line in Path("test.tsv").read_text("utf-8").splitlines()]
    one_file = "".join("\t".join([*row, *row[1:]]) + "\n" for row in rows).encode()
    assert price_of(outcome)["total"][3] == f"{2 * 4 * len(one_file) / 1000:,.1f} kB"
    stored = load_file(model / "model.safetensors")
    weights = sum(array.size for name, array in stored.items() if "classifier" not in name)
    assert f"checkpoints: up to {12 * weights / 1000:.1f} kB for each run" in outcome.err


def test_hours_come_from_the_pace_that_the_named_doctor_command_measures(grid):
    flags = (*SMALL, "--batch_size", 1, "--nocontext", "--max_seq_length", 64, "--dry_run")
    (command,) = re.findall(r"^  \S+ \S+ doctor (.*)", grid(*flags).err, re.MULTILINE)
    measured = parse_settings(shlex.split(command))
    assert measured.batch_size == 1
    add_pace("doctor.json", Pace(work_of(measured), 2, "V100", 72, 360, 1800, 0))
    outcome = grid(*flags)
    # 4 starts; 30 sentences, for 1 and 2 epochs with 2 seeds, at half a step each; 15 to predict.
    assert price_of(outcome)["search"][:3] == ["4", "180", f"{4 * 0.5 + 1.8 + 4 * 1.5:.2f}"]
    assert price_of(outcome)["final, at most"][:2] == ["4", f"{2 * 2 * (30 + 45)}"]
    assert "on V100" in outcome.err
    assert "scaled per window" in outcome.err
    assert " doctor " not in outcome.err

    Path("doctor.json").rename("v100.json")
    assert price_of(grid(*flags, "--paces", "v100.json")) == price_of(outcome)
    assert price_of(grid(*flags, "--paces", "v100.json", "--crf"))["total"][2] == "?"


def test_a_cpus_pace_in_the_grids_folder_does_not_price_jobs_on_gpus(grid):
    measured = work_of(parse_settings(list(map(str, SMALL[: -len(VALUES)]))), on_gpu=False)
    add_pace("grid/doctor.json", Pace(measured, 2, "CPU", 1, 1, 1, 0))
    assert "runs on CPU" in grid(*SMALL, "--dry_run").err
    assert "slurm-run.sh --time=0:15:00" in grid(*SMALL, "--dry_run", "--slurm").err


def test_a_change_needs_the_whole_command(grid):
    assert grid(*SMALL, "--stage", "search").status == 0
    assert "repeat the whole command" in grid("--seeds", 1, 2, 3).err


def test_a_price_needs_no_tensorflow_and_no_download(real_grid, model, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    program = "import ner, sys; sys.exit(ner.main() or 'tensorflow' in sys.modules)"
    flags = ("grid", "--output_dir", "grid", "--bert_model", "some/model@v1", *FILES, "--dry_run")

    def notes():
        before = set(tmp_path.rglob("*"))
        command = [sys.executable, "-c", program, *flags, "--max_seq_length", "32"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, set(tmp_path.rglob("*"))) == (0, before), done.stderr
        return done.stderr

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    assert "estimates for some/model@v1" in notes()
    cached = tmp_path / "hub" / "hub" / "models--some--model"
    shutil.copytree(model, cached / "snapshots" / "abc")
    (cached / "refs").mkdir()
    (cached / "refs" / "v1").write_text("abc")
    assert "estimates" not in notes()


def test_a_real_grid_ends_in_records_that_report_reads(real_grid, cli):
    flags = ("--num_train_epochs", 1, 2, "--seeds", 1)
    status, _, err = real_grid("--tagger", "perceptron", *FILES, *flags)
    assert status == 0, err
    records = [read_record(path) for path in sorted(Path("grid").glob("*/results/*.json"))]
    assert [(r["settings"]["test_data"], r["settings"]["train_on_dev"]) for r in records] == [
        ("test.tsv", False),
        ("test.tsv", True),
        ("dev.tsv", False),
        ("dev.tsv", False),
    ]
    assert cli("report", "grid", "--output_dir", "report").status == 0


def test_report_reads_a_grid_without_a_search(real_grid, cli):
    flags = ("--no_search", "--num_train_epochs", 1, "--seeds", 1, 2)
    assert real_grid("--tagger", "perceptron", *NO_DEV, *flags).status == 0
    status, out, _ = cli("report", "grid", "--output_dir", "report")
    assert status == 0
    assert re.search(r"\| perceptron.*\d\.\d\d \(\d", out.partition("Results on test data")[2])


def test_a_wrong_model_is_refused_before_any_run(grid, tmp_path):
    for flags in (["--bert_model", "./absent"], [*TINY_BERT_FLAGS, "--max_seq_length", 512]):
        outcome = grid(*flags, *FILES, *VALUES)
        assert outcome.status == 2
        assert not (tmp_path / "grid").exists()


def test_each_variation_is_an_arm_of_its_own(grid):
    varied = "--max_seq_length", 16, 32, "--train_share", 0.5, 1, "--vary", "freeze_encoder"
    outcome = grid(*FIXED, *varied, "--seeds", 1, "--dry_run")
    combinations = {
        (s.max_seq_length, s.train_share, s.freeze_encoder) for s in settings_of(outcome)
    }
    assert combinations == set(product([16, 32], [0.5, 1], [False, True]))
    names = [settings.output_file for settings in settings_of(outcome)]
    assert len(set(names)) == len(names) == 8
    assert "context-length16-share0.5-frozen-e4-b64-lr5e-05-seed1" in names
    assert price_of(outcome)["total"][0] == "8"


def test_a_side_experiment_joins_a_finished_grid(grid):
    assert grid(*FIXED, "--seeds", 1).status == 0
    calls()
    assert grid(*FIXED, "--seeds", 1, "--vary", "nocontext", "shuffle_sentences").status == 0
    names = sorted(call["--output_file"].partition("-e4")[0] for call in calls())
    assert names == ["context-shuffled", "single", "single-shuffled"]


def test_a_search_can_score_each_epoch(grid):
    [first, *_] = settings_of(grid(*SMALL, "--dev_each_epoch", "--dry_run"))
    assert (first.dev_data, first.test_data) == ("dev.tsv", "dev.tsv")


def test_a_grid_of_only_short_runs_says_so_before_it_starts(grid):
    assert "its longest run updates the weights only 32 times" in grid(*SMALL, "--dry_run").err
    assert "only" not in grid(*SMALL, "--num_train_epochs", 1, 7, "--dry_run").err
