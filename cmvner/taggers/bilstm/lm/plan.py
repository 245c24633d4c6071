"""The size of a language model and the length of its training, which follow from the text's."""

from dataclasses import dataclass, fields, replace
from typing import Any

from cmvner.errors import InputError
from cmvner.taggers.bilstm.lm.text import Lanes

EMBEDDING_WIDTH = 100
WARMUP_SHARE = 0.02


@dataclass(frozen=True)
class LMPlan:
    """The fields are flags. Of the three that bound training, `minutes` counts first."""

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
        """Unless `minutes` decide."""
        if self.characters:
            return -(-self.characters // (self.batch_size * self.sequence_length))
        lane = Lanes.trained_length(text_length, self.batch_size)
        return self.epochs * ((lane - 1) // self.sequence_length)

    def rate(self, share: float) -> float:
        """Linear warm-up, then linear decay to nothing, by the share of training that is done."""
        return self.learning_rate * max(0, min(share / WARMUP_SHARE, 1 - share))


# By the fewest characters of text that each is for.
DEFAULTS = {
    0: LMPlan(128, 8, 50, 1e-2, epochs=5),
    100_000: LMPlan(128, 32, 50, 1e-2, epochs=3),
    1_000_000: LMPlan(256, 32, 100, 6e-3, epochs=3),
    10_000_000: LMPlan(512, 64, 100, 4e-3, epochs=2),
    200_000_000: LMPlan(1024, 100, 250, 2e-3, epochs=1),
}


def plan_for(text_length: int, flags: Any) -> LMPlan:
    """The defaults for so many characters, under the flags that are not None."""
    defaults = DEFAULTS[max(fewest for fewest in DEFAULTS if fewest <= text_length)]
    given = {field.name: getattr(flags, field.name) for field in fields(LMPlan)}
    plan = replace(defaults, **{name: value for name, value in given.items() if value is not None})
    if Lanes.trained_length(text_length, plan.batch_size) <= plan.sequence_length:
        raise InputError(
            f"{text_length:,} characters do not fill a batch of {plan.batch_size} sequences of "
            f"{plan.sequence_length}; lower --batch_size or --sequence_length"
        )
    return plan
