import fcntl
import json
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, TEST, TINY_BERT_FLAGS, TRAIN

from cmvner.experiments.grid import runs, slurm
from cmvner.experiments.grid.plan import FINAL, SEARCH, load_grid
from cmvner.experiments.recipes import SETUPS
from cmvner.experiments.records import read_record
from cmvner.options import parse_settings

VALUES = ("--num_train_epochs", 1, 2, "--batch_size", 2, "--learning_rate", 1e-3, "--seeds", 1, 2)
FILES = ("--train_data", "train.tsv", "--dev_data", "dev.tsv", "--test_data", "test.tsv")
SMALL = (*TINY_BERT_FLAGS, "--max_seq_length", 32, *FILES, *VALUES)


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
    status, _, err = grid(*SMALL, *change)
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


def test_a_grid_without_results_gives_way_and_takes_its_checkpoints_along(grid, monkeypatch):
    monkeypatch.setenv("STAND_IN", json.dumps({"seed": "fail"}))
    grid(*SMALL)
    assert grid(*SMALL, "--max_seq_length", 48, "--stage", "final").status == 1
    assert list(Path("grid").glob("*/checkpoints/*")) == []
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
        ((*SMALL, "--dev_data", TEST), "must not see the test data"),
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
    ],
)
def test_bad_input_is_refused_before_anything_is_written(grid, flags, message):
    status, _, err = grid(*flags)
    assert status == 2
    assert message in err
    assert not Path("grid").exists()


@pytest.fixture
def cluster(monkeypatch):
    """Answers in Slurm's place, and lists the sbatch commands. tests/slurm has the real one."""
    submitted = []

    def answer(*command):
        if command[0] == "sbatch":
            submitted.append(command)
            return f"{len(submitted)};cluster\n"
        return "MaxArraySize            = 1001\n" if command[0] == "scontrol" else ""

    monkeypatch.setattr(slurm, "_ask", answer)
    return submitted


def test_the_whole_study_fits_in_two_arrays(grid, cluster):
    assert grid("--recipe", "all", "--slurm", "--sbatch=--time=1:00:00 --account=ours").status == 0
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


def test_a_wrong_model_is_refused_before_any_run(grid, tmp_path):
    for flags in (["--bert_model", "./absent"], [*TINY_BERT_FLAGS, "--max_seq_length", 512]):
        outcome = grid(*flags, *FILES, *VALUES)
        assert outcome.status == 2
        assert not (tmp_path / "grid").exists()
