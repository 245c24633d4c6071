"""A run's training, development and test text."""

import hashlib
import io
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from cmvner.corpus.counts import count_corpus
from cmvner.corpus.cuts import Affixes
from cmvner.corpus.documents import document_ranges
from cmvner.corpus.reading import Corpus
from cmvner.corpus.sampling import share_of
from cmvner.corpus.sources import corpus_digest
from cmvner.corpus.words import is_emoji
from cmvner.recipes.published import thesis_match
from cmvner.run.in_memory import read_in_memory
from cmvner.settings import Settings
from cmvner.taggers.kinds import trained_with
from cmvner.taggers.tagger import Text, affixes_of
from cmvner.util.console import notice, warn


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
        self.hashes = {f"{part}_data": self._digest(part) for part in self._files}
        # What a model must remember of its training text, to read raw text alike.
        self.habits = (
            trained_with(str(settings.ner_model_dir))
            if settings.use_ner_model
            else _habits_of(*self._whole_training_text())
        )
        split = affixes_of(self.habits).split_corpus
        self._texts = {part: split(*text) for part, text in self._texts.items()}
        self.scored = {
            part: text for part, text in self._texts.items() if part not in self._trained_on
        }
        for part, (words, _) in self._texts.items():
            if "documentwise" in settings.window_kinds and len(document_ranges(words)) == 1:
                notice(
                    f"{self._files[part]}: no -DOCSTART- divides it, "
                    "so --documentwise takes it as one document"
                )

    def training_text(self, seed: int) -> tuple[Text, Text]:
        words, tags = self._whole_training_text()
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

    def _whole_training_text(self) -> tuple[Text, Text]:
        texts = [self._texts[part] for part in self._trained_on]
        words, tags = ([sentence for text in texts for sentence in text[side]] for side in (0, 1))
        return words, tags

    def _digest(self, part: str) -> str:
        """A pipe, or sentences in memory, get the digest of what `convert` would print."""
        name = self._files[part]
        if name not in self._in_memory and not Path(name).is_fifo():
            return corpus_digest(name)
        Corpus(*self._texts[part], "").write(converted := io.StringIO())
        return hashlib.sha256(converted.getvalue().encode()).hexdigest()


def _habits_of(words: Text, tags: Text) -> dict[str, Any]:
    habits: dict[str, Any] = {}
    if affixes := Affixes.of(words, tags):
        habits = {"prefixes": sorted(affixes.prefixes), "suffixes": sorted(affixes.suffixes)}
        notice(
            "many entities begin or end inside words, so the model splits what they leave out "
            f"off every word (prefixes: {len(affixes.prefixes)}, suffixes: {len(affixes.suffixes)})"
        )
    pairs = zip(chain.from_iterable(words), chain.from_iterable(tags), strict=True)
    if any(tag != "O" and is_emoji(word) for word, tag in pairs):
        habits["tags_emoji"] = True
    return habits
