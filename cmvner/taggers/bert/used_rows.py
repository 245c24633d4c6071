"""Training only those rows of the piece embeddings that the training text uses.

The other rows, which are over 40% of multilingual BERT's weights, never get a gradient. Their
moments stay zero, so AdamW only decays them, all by one factor. They stay as they were loaded,
and a single row of ones stands in for them in the step, the all-reduce and the checkpoint.
"""

from collections.abc import Callable

import numpy as np

from cmvner.training.stack import keras, tf, tf_variable

PIECE_TABLE = "embeddings.word_embeddings.weight"


class UsedRows(keras.layers.Layer):
    def __init__(self, token_ids: np.ndarray, pad_id: int, shape: tuple[int, int]) -> None:
        super().__init__(dtype="float32")
        self._used = np.zeros(shape[0], bool)
        self._used[token_ids] = self._used[pad_id] = True
        self._count = int(self._used.sum())
        self._places = np.where(self._used, self._used.cumsum() - 1, self._count).astype(np.int32)
        self.table = self.add_weight(
            name="used", shape=(self._count + 1, shape[1]), initializer="zeros"
        )
        self.built = True

    def load(self, pretrained: np.ndarray) -> None:
        tf_variable(self.table).assign(self._narrowed(pretrained, 1))

    def look_up(self, pretrained: tf.Tensor, token_ids: tf.Tensor) -> tf.Tensor:
        places = tf.gather(self._places, token_ids)
        rows = tf.gather(tf.convert_to_tensor(tf_variable(self.table)), places)
        untrained = tf.stop_gradient(tf.gather(pretrained, token_ids))
        return rows * tf.where(places[:, None] < self._count, 1.0, untrained)

    def whole(self, pretrained: np.ndarray) -> np.ndarray:
        """The table as it would be had all of its rows been trained."""
        trained = self.table.numpy()
        whole = pretrained * trained[-1]
        whole[self._used] = trained[:-1]
        return whole

    def from_whole_state(
        self, pretrained: np.ndarray, read: Callable[[str], np.ndarray]
    ) -> dict[str, np.ndarray]:
        """The table and its moments, from a checkpoint that holds every row."""
        stored = read(PIECE_TABLE)
        now, before = (np.abs(t[~self._used]).sum(dtype=np.float64) for t in (stored, pretrained))
        state = {PIECE_TABLE: self._narrowed(stored, now / before if before else 1)}
        for name in (f"{PIECE_TABLE}.first_moment", f"{PIECE_TABLE}.second_moment"):
            state[name] = self._narrowed(read(name), 0)
        return state

    def _narrowed(self, whole: np.ndarray, last_row: float) -> np.ndarray:
        return np.pad(whole[self._used], [(0, 1), (0, 0)], constant_values=last_row)
