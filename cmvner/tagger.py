"""What every kind of tagger offers: sentences in, tags with confidences out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cmvner.files import StrPath


class Prediction(NamedTuple):
    """One word's tag.

    `confidence` is the tag's probability, as a mean over the windows that voted. `votes` counts
    those windows by the tag that they chose; a tagger without windows casts one vote.
    """

    tag: str
    confidence: float
    votes: Mapping[str, int]

    @property
    def vote_share(self) -> float:
        return self.votes.get(self.tag, 0) / sum(self.votes.values())


class Tagger(ABC):
    labels: Sequence[str]
    # The names that `tag_document` takes as its method. The first is the default.
    methods: Sequence[str]

    @abstractmethod
    def tag_document(
        self, sentences: Sequence[Sequence[str]], method: str | None = None
    ) -> list[list[Prediction]]:
        """Tag every word of one document. No other text affects the result."""

    @abstractmethod
    def save(self, folder: StrPath) -> None:
        """Write a folder that holds all that the tagger needs, whole or not at all."""
