"""The flags that `predict` and `serve` share."""

from dataclasses import dataclass

from cmvner.errors import InputError
from cmvner.settings import ENGINES, PRECISIONS
from cmvner.taggers import kinds
from cmvner.taggers.tagger import Tagger
from cmvner.util.flags import REQUIRED, WHOLE, flag
from common import DEFAULT_VOTES


@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    ner_model_dir: str = flag(REQUIRED, "MODEL", "a folder, or a hub name like dslim/bert-base-NER")
    method: str | None = flag(None, "NAME", "CMVV, CMV, CMVP, First or Single; CMVV is usual")
    raw_labels: bool = flag(False, None, "each word's own label, even on an invalid path")
    name_votes: bool = flag(False, None, "give a name one type in its document, by a vote")
    votes: int = flag(DEFAULT_VOTES, WHOLE, "about how many windows vote on a word; 0 means all")
    no_repeat: bool = flag(False, None, "read a short document once (the default)", one_of="repeat")
    repeat: bool = flag(
        False, None, "repeat it to fill a window, as in the thesis", one_of="repeat"
    )
    precision: str = flag(PRECISIONS[0], PRECISIONS, "of hidden states, not of weights")
    engine: str = flag(ENGINES[0], ENGINES, "openvino starts sooner and is faster on a CPU")

    def load(self) -> Tagger:
        if self.raw_labels and (self.method or "").upper() == "CMVV":
            raise InputError(
                "--method CMVV takes valid paths, which --raw_labels forgoes; drop one"
            )
        return kinds.load(
            self.ner_model_dir,
            self.votes,
            no_repeat=not self.repeat,
            raw_labels=self.raw_labels,
            name_votes=self.name_votes,
            precision=self.precision,
            engine=self.engine,
        )
