"""A network that is not BERT uses the same devices, optimizer, loop, checkpoints and CRF."""

import numpy as np
import pytest

from cmvner.settings import Settings
from cmvner.training import crf
from cmvner.training.devices import one_device
from cmvner.training.model import Model
from cmvner.training.optimizers import SGD, AdamW
from cmvner.training.schedule import Examples, Schedule
from cmvner.training.stack import keras, tf, tf_variable
from cmvner.training.step import TrainingStep
from cmvner.training.trainer import Trainer

pytestmark = pytest.mark.numerical

TOKEN_IDS = np.random.default_rng(0).integers(0, 6, (8, 5), np.int32)
EXAMPLES = Examples(TOKEN_IDS, TOKEN_IDS % 3, np.ones(TOKEN_IDS.shape, np.float32))


class Table(Model):
    """A word's logits are a row of a table."""

    share_signature = Examples(*(tf.TensorSpec([None, 5], array.dtype) for array in EXAMPLES))

    def __init__(self, devices):
        self.devices, layer = devices, keras.layers.Layer()
        shapes = {"table": (6, 3), "transitions": (3, 3)}
        self.weights = {
            name: layer.add_weight(name=name, shape=shape, initializer="zeros")
            for name, shape in shapes.items()
        }

    def identity(self, examples):
        return {}

    def split_batch(self, batch, parts, random):
        return list(map(Examples, *(np.array_split(array, parts) for array in batch)))

    def loss(self, share):
        table, transitions = (tf.identity(tf_variable(w)) for w in self.weights.values())
        chains = tf.gather(table, share.token_ids), share.label_ids, share.weights
        return -tf.reduce_sum(crf.log_likelihood(*chains, transitions))


def test_it_learns_and_is_restored_from_its_checkpoint(tmp_path, capsys):
    def fitted():
        trainer = Trainer(Settings(checkpoint_dir=str(tmp_path), accumulation_steps=2, seed=1))
        with trainer:
            trainer.start_devices()
            with trainer.devices.strategy.scope():
                model = Table(trainer.devices)
                optimizer = AdamW(model.weights.values())
            trainer.fit(model, optimizer, EXAMPLES, Schedule([range(8)] * 10, 4, 0.2, 0.1))
        return dict(model.arrays())

    trained = fitted()
    for words, labels in zip(*EXAMPLES[:2], strict=True):
        assert (crf.best_paths([trained["table"][words]], trained["transitions"]) == labels).all()
    np.testing.assert_equal(fitted(), trained)
    assert "resuming after step 20 of 20" in capsys.readouterr().err


def test_sgd_moves_all_weights_together_by_the_clipped_gradient():
    model = Table(one_device())
    model.global_clip_norm = 0.25
    step = TrainingStep(model, 0, optimizer=SGD(model.weights.values()))
    step.take(1, 2.0, step.prepare(1, EXAMPLES))
    moved = [np.linalg.norm(array) for _, array in model.arrays()]
    assert min(moved) > 0 and np.linalg.norm(moved) == pytest.approx(2.0 * 0.25)
