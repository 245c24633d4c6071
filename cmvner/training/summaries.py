"""A run's curves as event files for TensorBoard."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cmvner.training.stack import cause_of, tf
from cmvner.util.console import warn


class Summaries:
    """`tf.summary.scalar` needs the tensorboard package, so this makes its messages itself."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._writer = folder, None
        with self._warning_of_failure():
            # TensorFlow would take a relative path such as gs://a for an address.
            self._writer = tf.summary.create_file_writer(str(folder.absolute()), flush_millis=5000)

    def write(self, step: int, scalars: Mapping[str, float]) -> None:
        if not self._writer:
            return
        message = tf.compat.v1.Summary()
        for tag, value in scalars.items():
            message.value.add(tag=tag, simple_value=value)
        with self._warning_of_failure(), self._writer.as_default():
            tf.summary.experimental.write_raw_pb(message.SerializeToString(), step)

    def close(self) -> None:
        if self._writer:
            with self._warning_of_failure():
                self._writer.close()

    @contextmanager
    def _warning_of_failure(self) -> Iterator[None]:
        """A log that cannot be written is no reason to lose a run."""
        try:
            yield
        except tf.errors.OpError as error:
            self._writer = None
            warn(f"{self._folder}: {cause_of(error)}; going on without --tensorboard")
