"""How much work a run is, counted from its corpora without building its windows."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from cmvner.corpus.cuts import Affixes
from cmvner.corpus.reading import read_corpus
from cmvner.corpus.tokenizers import Tokenizer
from cmvner.settings import Settings
from cmvner.taggers.bert.config import encoder_shapes
from cmvner.taggers.bert.sources import ModelSource, local_model
from cmvner.taggers.kinds import KINDS
from cmvner.util import collector_paused
from common import segment_bounds

# A float32 weight and AdamW's two moments of it, and the copy that --keep_best adds.
CHECKPOINT_BYTES_A_WEIGHT, BEST_BYTES_A_WEIGHT = 12, 4
# What stands in for a model that is not at hand: BERT Base, unless its name tells of another size.
PIECES_A_WORD = 1.4
BASE_WEIGHTS = 110_000_000
WEIGHTS_BY_NAME = {"large": 335_000_000, "multilingual": 178_000_000}


class Workload(NamedTuple):
    steps: int
    predicted_windows: int
    prediction_bytes: int


class _Size(NamedTuple):
    segments: int
    full_windows: float  # that the segments would fill, end to end
    words: int
    prediction_bytes: int  # of one file, if the predicted tags are as long as the true ones


class Scale:
    """Measures the runs that share these settings' model, length and way of reading."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.has_windows = settings, KINDS[settings.tagger].takes("max_seq_length")
        self._sizes: dict[str, _Size] = {}

    @cached_property
    def model(self) -> ModelSource | None:
        return local_model(self.settings) if self.has_windows else None

    @property
    def checkpoint_bytes(self) -> int:
        if self.model:
            weights = sum(map(math.prod, encoder_shapes(self.model.config).values()))
        else:
            name = str(self.settings.bert_model).lower()
            weights = next((n for word, n in WEIGHTS_BY_NAME.items() if word in name), BASE_WEIGHTS)
        return (CHECKPOINT_BYTES_A_WEIGHT + BEST_BYTES_A_WEIGHT * self.settings.keep_best) * weights

    @property
    def depth_and_width(self) -> tuple[int, int]:
        if self.model:
            return self.model.config.num_hidden_layers, self.model.config.hidden_size
        return (24, 1024) if "large" in str(self.settings.bert_model).lower() else (12, 768)

    def pieces_a_window(self, run: Settings) -> float:
        sizes = list(map(self._size, run.train_files))
        filled = sum(size.full_windows for size in sizes) / sum(size.segments for size in sizes)
        return run.max_seq_length * (filled if run.nocontext else 1)

    def workload(self, run: Settings) -> Workload:
        sizes = [self._size(path) for _, path in run.data_files]
        count = len(run.train_files) + run.train_on_dev
        trained, scored = sizes[:count], sizes[count:]
        confidence = len("\t0.0000") if run.confidences else 0
        file_bytes = sum(size.prediction_bytes + confidence * size.words for size in scored)
        if not self.has_windows:
            return Workload(0, 0, file_bytes)

        passes = run.packed / (1 - run.packed_overlap)
        windows = run.train_share * sum(_windows(size, passes) for size in trained)
        kinds = len(run.window_kinds)
        positions = 1 + run.max_seq_length // 32 if run.sentence_in_context else 0
        methods = 1 if run.nocontext else 2 if run.votes else 4
        return Workload(
            run.num_train_epochs * math.ceil(windows / run.batch_size),
            (kinds + positions) * sum(_windows(size, run.votes) for size in scored),
            (kinds * methods + positions) * file_bytes,
        )

    @collector_paused()
    def _size(self, path: str) -> _Size:
        if path not in self._sizes:
            corpus = read_corpus(path, self.settings.reading)
            # A run takes the training text's affixes, and those of any other are much the same.
            whole = corpus.words, corpus.tags
            sentences, labels = Affixes.of(*whole).split_corpus(*whole)
            longest = self.settings.max_seq_length - 2
            tokenizer = self.model.tokenizer if self.model else None
            segments, pieces = _segments_and_pieces(sentences, longest, tokenizer)
            words, tags = list(chain(*sentences)), "".join(chain(*labels))
            text = len("".join(words).encode(errors="replace")) + 2 * len(tags)
            self._sizes[path] = _Size(
                segments,
                (pieces + segments) / longest,
                len(words),
                text + len("\t\t\n") * len(words) + len(sentences),
            )
        return self._sizes[path]


def _windows(size: _Size, times: float) -> int:
    """Packing and fewer votes cover the text so many times; at 0, each segment has its window."""
    return min(size.segments, math.ceil(times * size.full_windows)) if times else size.segments


def _segments_and_pieces(
    text: Sequence[Sequence[str]], longest: int, tokenizer: Tokenizer | None
) -> tuple[int, float]:
    if tokenizer is None:
        lengths = [PIECES_A_WORD * len(sentence) for sentence in text]
        return sum(math.ceil(length / longest) for length in lengths), sum(lengths)
    pieces_of = tokenizer.tokenize_words(chain.from_iterable(text))
    segments = total = 0
    for sentence in text:
        pieces = [piece for word in sentence for piece in pieces_of[word]]
        total += len(pieces)
        segments += len(list(segment_bounds(pieces, longest, tokenizer))) - 1
    return segments, total
