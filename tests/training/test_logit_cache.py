"""Kept logits serve only the batch and the checkpoint that they came from."""

import os
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from cmvner.errors import InputError
from cmvner.taggers.bert.batches import lay_out
from cmvner.training.checkpoints import Header
from cmvner.training.logit_cache import LogitCache

HEADER = Header({"--seed": 1}, step=6, seconds=1.5, loss_scale=1.0, steps_at_scale=0)
WINDOWS = [np.array([2, 7, 3]), np.array([2, 3])]
BATCH = lay_out(WINDOWS, [[0, 1]], 8, pad_id=0)


def zeros(batch):
    return np.zeros((batch.token_ids.size, 2), np.float32)


def ones(batch):
    return zeros(batch) + 1


def logits(cache, batch, compute):
    if (found := cache.recall(batch)) is None:
        cache.keep(batch, found := compute(batch), seconds=7)
    return found


def stop_after_a_batch(folder):
    with suppress(KeyboardInterrupt), LogitCache(folder, HEADER, minutes=15) as logit_cache:
        logits(logit_cache, BATCH, ones)
        raise KeyboardInterrupt
    [path] = folder.iterdir()
    return path


@pytest.mark.parametrize(
    ("header", "batch", "recalled"),
    [
        (HEADER, BATCH, True),
        (replace(HEADER, seconds=1.6), BATCH, False),
        (replace(HEADER, identity={"--seed": 2}), BATCH, False),
        (HEADER, lay_out([np.array([2, 8, 3]), WINDOWS[1]], [[0, 1]], 8, 0), False),
        (HEADER, lay_out([np.concatenate(WINDOWS)], [[0]], 8, 0), False),
    ],
    ids=["the same", "trained again", "other settings", "other text", "other windows"],
)
def test_what_is_recalled(tmp_path, header, batch, recalled):
    path = stop_after_a_batch(tmp_path)
    with LogitCache(tmp_path, header, minutes=0) as logit_cache:
        assert logits(logit_cache, batch, zeros).all() == recalled
    assert list(tmp_path.iterdir()) == ([] if recalled else [path])


def test_a_run_that_shares_some_batches_leaves_the_others_work(tmp_path):
    other_batch = lay_out(WINDOWS, [[1, 0]], 8, 0)
    with suppress(KeyboardInterrupt), LogitCache(tmp_path, HEADER, minutes=15) as stopped:
        logits(stopped, BATCH, ones)
        logits(stopped, other_batch, ones)
        raise KeyboardInterrupt
    with LogitCache(tmp_path, HEADER, minutes=15) as finishing:
        logits(finishing, BATCH, zeros)
    with LogitCache(tmp_path, HEADER, minutes=15) as resumed:
        assert logits(resumed, BATCH, zeros).all()
        assert logits(resumed, other_batch, zeros).all()
    assert not list(tmp_path.iterdir())


def test_a_run_that_ends_during_anothers_save_leaves_its_draft(tmp_path, monkeypatch):
    def save_while_another_run_ends(*args, save=np.savez, **arrays):
        with LogitCache(tmp_path, HEADER, minutes=15):
            save(*args, **arrays)

    monkeypatch.setattr(np, "savez", save_while_another_run_ends)
    stop_after_a_batch(tmp_path)
    with LogitCache(tmp_path, HEADER, minutes=15) as logit_cache:
        assert logits(logit_cache, BATCH, zeros).all()


def test_the_draft_of_a_killed_run_is_removed(tmp_path):
    draft = tmp_path / ".checkpoint-logits-0123abcd.npz.partial"
    draft.touch()
    os.utime(draft, (0, 0))
    with LogitCache(tmp_path, HEADER, minutes=15):
        pass
    assert not draft.exists()


def test_recalled_batches_count_the_time_that_they_took(tmp_path):
    stop_after_a_batch(tmp_path)
    with LogitCache(tmp_path, HEADER, minutes=15) as logit_cache:
        logits(logit_cache, BATCH, zeros)
    assert logit_cache.seconds_recalled == 7


def test_unsaved_logits_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr("cmvner.training.logit_cache.MOST_UNSAVED_BYTES", ones(BATCH).nbytes)
    with LogitCache(tmp_path, HEADER, minutes=15) as logit_cache:
        logits(logit_cache, BATCH, ones)
        assert not list(tmp_path.iterdir())
        logits(logit_cache, lay_out(WINDOWS, [[1, 0]], 8, 0), ones)
        assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("kept", [0, 3, 300])
def test_a_damaged_file_costs_only_time(tmp_path, capsys, kept):
    path = stop_after_a_batch(tmp_path)
    path.write_bytes(path.read_bytes()[:kept])
    with LogitCache(tmp_path, HEADER, minutes=15) as logit_cache:
        assert not logits(logit_cache, BATCH, zeros).any()
    assert f"{path}: damaged" in capsys.readouterr().err
    assert not path.exists()


def test_a_file_of_a_later_release_is_refused_and_kept(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cmvner.training.logit_cache.FORMAT_VERSION", 2)
        path = stop_after_a_batch(tmp_path)
    with (
        pytest.raises(InputError, match="upgrade cmv-ner"),
        LogitCache(tmp_path, HEADER, minutes=15),
    ):
        pass
    assert path.exists()
