"""A run destroys nothing of another's, and shows its files to nobody new."""

import errno
import os
import stat
from pathlib import Path

import numpy as np
import pytest
from support import TEST

import common
import ner
from cmvner.errors import InputError
from cmvner.util.files import atomic_file


@pytest.fixture
def run(cli, small_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    previous = os.umask(0o022)

    def run(status=0, **changes):
        flags = {"tagger": "perceptron", "train_data": small_corpus, "test_data": small_corpus}
        flags |= {"ner_model_dir": "models/m", "seed": 1, "num_train_epochs": 1} | changes
        given = {flag: value for flag, value in flags.items() if value is not None}
        outcome = cli(*(f"--{f}" if v is True else f"--{f}={v}" for f, v in given.items()))
        assert outcome.status == status, outcome.err
        return outcome.err

    yield run
    os.umask(previous)


def contents(root=".", model="models/m"):
    folders = {"output": "output", "results": "results", "model": model}
    return {
        f"{name}/{file.name}": file.read_bytes()
        for name, folder in folders.items()
        for file in Path(root, folder).glob("*")
    }


def set_aside():
    return [contents(folder, "model") for folder in sorted(Path().glob("replaced/*"))]


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(
    "change", [{"seed": 2}, {"seed": None}, {"num_train_epochs": 2}, {"train_data": TEST}]
)
def test_another_run_moves_all_of_the_earlier_one_aside(run, change):
    run(dev_data=TEST)
    earlier, said = contents(), run(**change)
    assert set_aside() == [earlier]
    assert f"{next(Path().glob('replaced/*'))}: moved the earlier run's files there" in said
    assert os.listdir("output") == ["output-AP.tsv"]  # noqa: PTH208


def test_runs_within_one_second_are_all_kept(run):
    runs = []
    for seed in range(4):
        run(seed=seed)
        runs.append(contents())
        for file in (*Path().glob("results/*"), *Path().glob("models/m/*")):
            os.utime(file, (1e9, 1e9))
    assert set_aside() == runs[:-1]


def test_the_same_run_sets_nothing_aside(run):
    run()
    assert "moved" not in run(log_steps=5)
    assert not list(Path().rglob("replaced"))


def test_the_same_flags_on_a_changed_file_are_another_run(run):
    Path("names").write_text("Lagos\tLOC\n")
    run(gazetteers="names", test_data=None)
    earlier = contents()
    Path("names").write_text("Oslo\tLOC\n")
    run(gazetteers="names", test_data=None)
    assert set_aside() == [earlier]


def test_a_run_without_test_data_keeps_the_earlier_scores(run):
    run()
    earlier = contents()
    run(test_data=None, seed=2)
    assert set_aside() == [earlier] and "results/results-output.csv" in earlier
    assert not [name for name in contents() if name.endswith((".csv", ".tsv"))]


def test_overwrite_deletes_instead(run):
    run(dev_data=TEST)
    run(seed=2, overwrite=True)
    assert not list(Path().rglob("replaced")) and not list(Path().rglob("*-dev-*"))


def test_testing_a_model_leaves_it_in_place(run):
    run()
    earlier = contents()
    run(use_ner_model=True, test_data=TEST)
    [results] = set_aside()
    assert earlier == results | {n: c for n, c in contents().items() if n.startswith("model/")}


def test_a_model_of_another_name_is_set_aside_alone(run):
    run(output_file="a")
    earlier = contents()
    run(output_file="b", seed=2)
    [model] = set_aside()
    assert earlier == model | {n: c for n, c in contents().items() if "a-" in n or "-a." in n}


def test_a_model_on_another_file_system_stays_on_it(run, monkeypatch):
    def rename(source, target, real=Path.rename):
        if ("models" in source.parts) != ("models" in target.parts):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return real(source, target)

    run()
    weights = contents()["model/weights.npz"]
    monkeypatch.setattr(Path, "rename", rename)
    said = run(seed=2)
    [kept] = Path().glob("models/replaced/*/model")
    assert (kept / "weights.npz").read_bytes() == weights and f"{kept}: moved" in said


@pytest.mark.parametrize("overwrite", [None, True])
def test_a_run_that_cannot_save_changes_nothing(run, monkeypatch, overwrite):
    def fill_the_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    run()
    earlier = contents()
    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    assert "error: models/m: could not be written" in run(1, seed=2, overwrite=overwrite)
    assert contents() == earlier and not set_aside()


def test_a_run_with_nowhere_to_put_the_earlier_one_does_not_start(run):
    run()
    Path("replaced").touch()
    said = run(2, seed=2)
    assert said.endswith("or give --overwrite\n") and "training" not in said
    run(seed=2, overwrite=True)


def test_a_run_that_stops_in_prediction_still_ends_with_the_earlier_one_together(run, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    run()
    earlier = contents()
    with monkeypatch.context() as patch:
        patch.setattr(common, "write_sentences", stop)
        run(130, seed=2)
    run(seed=2)
    assert set_aside() == [earlier]


def test_files_that_only_look_like_the_runs_own_are_left(run):
    run(output_file="a-dev", ner_model_dir=None)
    run(output_file="a", ner_model_dir=None, overwrite=True)
    assert Path("output/a-dev-AP.tsv").exists()
    assert 'is of the run "a-dev"' in run(2, output_file="a", dev_data=TEST)


@pytest.mark.parametrize("change", [{}, {"seed": 2}, {"seed": 2, "overwrite": True}])
def test_new_files_have_the_permissions_of_the_old(run, change):
    run()
    modes = {"models/m": 0o2750, "models/m/weights.npz": 0o600, "output/output-AP.tsv": 0o600}
    modes |= {"results/results-output.csv": 0o664, "models/m/labels.txt": 0o644}
    for path, wanted in modes.items():
        Path(path).chmod(wanted)
    run(**change)
    assert {path: mode(path) for path in modes} == modes
    run(dev_data=TEST, **change)
    assert mode("output/output-dev-AP.tsv") == 0o600


def test_what_a_private_folder_hid_stays_hidden(run):
    run()
    Path("output").chmod(0o700)
    run(seed=2)
    [first] = Path().glob("replaced/*")
    assert [mode(first / part) for part in ("output", "results", "")] == [0o700, 0o755, 0o755]
    Path("models").chmod(0o750)
    run(seed=3)
    assert [mode(folder) for folder in Path().glob("replaced/*") if folder != first] == [0o750]


def test_a_draft_is_private_before_its_first_byte(tmp_path):
    (path := tmp_path / "file").touch(0o600)
    with atomic_file(path) as draft:
        assert mode(draft.name) == 0o600


def test_saving_from_python_removes_no_other_files(run):
    run()
    tagger = ner.load("models/m")
    tagger.save("models/m")
    with pytest.raises(InputError, match=r"holds output-AP\.tsv, which saving there would remove"):
        tagger.save("output")
    assert Path("output/output-AP.tsv").exists()
