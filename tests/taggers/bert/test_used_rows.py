"""Leaving the unused embeddings out of training changes nothing but its cost."""

import numpy as np
import pytest

from cmvner.taggers.bert.classifier import TokenClassifier
from cmvner.taggers.bert.config import PIECES
from cmvner.training.checkpoints import Checkpoint, Header
from cmvner.training.schedule import Examples
from cmvner.training.step import TrainingStep
from common import Task

pytestmark = pytest.mark.numerical

TOKEN_IDS = np.random.default_rng(0).integers(5, 25, (4, 16), np.int32)
BATCH = Examples(TOKEN_IDS, TOKEN_IDS % 2, np.ones(TOKEN_IDS.shape, np.float32))
RATE = 0.02  # so high that the decay is a thousand times the tolerance


def trainer(source, training_ids):
    model = TokenClassifier(source, Task(("O", "B-X"), 16), training_ids=training_ids)
    return model, TrainingStep(model, seed=0)


@pytest.fixture(scope="module")
def trained(tiny_bert):
    pairs = [trainer(tiny_bert, ids) for ids in (None, TOKEN_IDS)]
    for _, step in pairs:
        for number in range(1, 21):
            step.take(number, RATE, step.prepare(number, BATCH))
    return pairs


@pytest.mark.slow
def test_the_weights_and_predictions_are_those_of_the_whole_table(trained, tiny_bert):
    (whole, _), (narrow, _) = trained
    expected = dict(whole.arrays())
    for name, array in narrow.arrays():
        np.testing.assert_allclose(array, expected[name], rtol=1e-6, err_msg=name)
    unused, loaded = expected[PIECES][30:], tiny_bert.weights.read(PIECES)[30:]
    assert 0.99 < np.median(unused / loaded) < 0.9995

    mixed = np.arange(10, 42, dtype=np.int32).reshape(2, 16)
    for (*_, ours), (*_, theirs) in zip(narrow.predict(mixed), whole.predict(mixed), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_state_holds_the_used_rows_and_one_more(trained):
    shapes = {v.shape[0] for name, v in trained[1][1].state().items() if PIECES in name}
    assert shapes == {len({0, *TOKEN_IDS.flat}) + 1}


def test_a_checkpoint_of_the_whole_table_keeps_its_decay(trained, tiny_bert, tmp_path):
    (_, whole), (_, narrow) = trained
    Checkpoint(tmp_path).save(Header({}, 20, 1.0, 1.0, 0, format_version=1), whole.state())
    model, resumed = trainer(tiny_bert, TOKEN_IDS)
    Checkpoint(tmp_path).restore(resumed.state(), model.upgrade)
    for name, variable in narrow.state().items():
        np.testing.assert_allclose(resumed.state()[name].numpy(), variable.numpy(), rtol=1e-6)
