"""A run's training, development and test text."""

import hashlib
import io
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from cmvner.base.console import notice, warn
from cmvner.corpus.counts import count_corpus
from cmvner.corpus.documents import document_ranges
from cmvner.corpus.reading import Corpus
from cmvner.corpus.sampling import share_of
from cmvner.corpus.sources import corpus_digest
from cmvner.run.in_memory import read_in_memory
from cmvner.settings import Settings
from cmvner.taggers.tagger import Text
from cmvner.thesis.published import thesis_match


class Corpora:
    def __init__(
        self,
        settings: Settings,
        read: Callable[..., tuple[Any, Any]],
        in_memory: Mapping[str, Any] | None = None,
    ) -> None:
        """`in_memory` has the sentences that some of the settings' file names stand for."""
        self._files, self._in_memory = settings.data_files, in_memory or {}

        @cache  # A pipe cannot be read again.
        def text_of(name: str) -> tuple[Any, Any]:
            if name not in self._in_memory:
                return read(name, settings.reading)
            corpus = read_in_memory(self._in_memory[name], name, settings.reading)
            notice(corpus.description)
            return corpus.words, corpus.tags

        self._texts = {part: text_of(name) for part, name in self._files.items()}
        self._share = settings.train_share
        self._trained_on = ("train", "dev") if settings.train_on_dev else ("train",)
        self.scored = {
            part: text for part, text in self._texts.items() if part not in self._trained_on
        }
        self.hashes = {f"{part}_data": self._digest(part) for part in self._files}
        for part, (words, _) in self._texts.items():
            if "documentwise" in settings.window_kinds and len(document_ranges(words)) == 1:
                notice(
                    f"{self._files[part]}: no -DOCSTART- divides it, "
                    "so --documentwise takes it as one document"
                )

    def training_text(self, seed: int) -> tuple[Text, Text]:
        texts = [self._texts[part] for part in self._trained_on]
        words, tags = ([sentence for text in texts for sentence in text[side]] for side in (0, 1))
        taken = share_of(words, self._share, seed)
        return [words[number] for number in taken], [tags[number] for number in taken]

    def warn_of_unseen_tags(self, labels: Collection[str]) -> None:
        for part, (_, tags) in self.scored.items():
            if unseen := ", ".join(sorted(set().union(*tags) - {"O", *labels})):
                warn(f"{self._files[part]}: the model has no label {unseen}; these count as misses")

    def describe(self) -> Iterator[str]:
        for part, text in self._texts.items():
            match = thesis_match(size := count_corpus(*text))
            yield f"{part}: {self._files[part]}: {size}"
            yield f"  matches {f'the {match}' if match else 'no corpus'} of Table 5.4"

    def _digest(self, part: str) -> str:
        """A pipe, or sentences in memory, get the digest of what `convert` would print."""
        name = self._files[part]
        if name not in self._in_memory and not Path(name).is_fifo():
            return corpus_digest(name)
        Corpus(*self._texts[part], "").write(converted := io.StringIO())
        return hashlib.sha256(converted.getvalue().encode()).hexdigest()
