"""The size of a language model and the length of its training, which follow from the text's."""

from dataclasses import dataclass, fields, replace
from typing import Any

from cmvner.errors import InputError
from cmvner.taggers.bilstm.lm.text import Streams

EMBEDDING_WIDTH = 100
WARMUP_SHARE = 0.02


@dataclass(frozen=True)
class LMConfig:
    """Each field is a flag. `minutes` overrides `characters`, which overrides `epochs`."""

    hidden_size: int
    batch_size: int
    sequence_length: int
    learning_rate: float
    epochs: int
    characters: int | None = None
    minutes: float | None = None
    layers: int = 1
    dropout: float = 0.1
    direction: str = "forward"
    precision: str = "float32"
    seed: int = 1

    def steps(self, text_length: int) -> int:
        """The number of steps, unless `minutes` is given."""
        if self.characters:
            return -(-self.characters // (self.batch_size * self.sequence_length))
        stream = Streams.trained_length(text_length, self.batch_size)
        return self.epochs * ((stream - 1) // self.sequence_length)

    def rate(self, share: float) -> float:
        """Linear warm-up, then linear decay to nothing, by the share of training that is done."""
        return self.learning_rate * max(0, min(share / WARMUP_SHARE, 1 - share))


# Each default applies from so many characters of text.
DEFAULTS = {
    0: LMConfig(128, 8, 50, 1e-2, epochs=5),
    100_000: LMConfig(128, 32, 50, 1e-2, epochs=3),
    1_000_000: LMConfig(256, 32, 100, 6e-3, epochs=3),
    10_000_000: LMConfig(512, 64, 100, 4e-3, epochs=2),
    200_000_000: LMConfig(1024, 100, 250, 2e-3, epochs=1),
}


def config_for(text_length: int, flags: Any) -> LMConfig:
    """The defaults for so many characters, under the flags that are not None."""
    defaults = DEFAULTS[max(fewest for fewest in DEFAULTS if fewest <= text_length)]
    given = {field.name: getattr(flags, field.name) for field in fields(LMConfig)}
    config = replace(
        defaults, **{name: value for name, value in given.items() if value is not None}
    )
    if Streams.trained_length(text_length, config.batch_size) <= config.sequence_length:
        raise InputError(
            f"{text_length:,} characters do not fill a batch of {config.batch_size} sequences of "
            f"{config.sequence_length}; lower --batch_size or --sequence_length"
        )
    return config
