"""A run's training, development and test text."""

import hashlib
import io
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from cmvner.corpus.cuts import Affixes, CutWords
from cmvner.corpus.documents import (
    DOCUMENT_MARKER,
    count_corpus,
    document_ranges,
    share_of,
    shuffled_within_documents,
    starts_document,
)
from cmvner.corpus.reading import Corpus, corpus_digest, is_model_labelled, joined_digest
from cmvner.corpus.tags import Span, spans_of, tags_of
from cmvner.corpus.text import is_emoji
from cmvner.recipes.published import thesis_match
from cmvner.run.in_memory import read_in_memory
from cmvner.run.label_map import check_label_map, parse_label_map, types_in, with_types_renamed
from cmvner.scoring import score
from cmvner.settings import Settings
from cmvner.taggers.kinds import trained_with
from cmvner.taggers.tagger import Prediction, Predictions, Tagger, Text, affixes_of, clear_emoji
from cmvner.util.console import notice, warn

TaggedText = tuple[Any, Any]  # the words and the tags of each sentence


class Corpora:
    def __init__(
        self, settings: Settings, texts: Mapping[str, TaggedText], in_memory: Mapping[str, Any]
    ) -> None:
        """Both mappings go by the settings' file names. `in_memory` has yet to be checked."""
        self._settings, self._files, self._in_memory = settings, settings.data_files, in_memory
        self._texts: dict[str, TaggedText] = {
            name: texts.get(name) or read_in_memory(in_memory[name], name, settings.reading)
            for _, name in self._files
        }
        self.hashes = {f"{part}_data": self._digest(part) for part in dict(self._files)}
        # What a model must remember of its training text, to read any other text alike.
        self.habits = trained_with(str(settings.ner_model_dir)) if settings.use_ner_model else {}
        self._rename_types()
        if not settings.use_ner_model:
            self.habits = _habits_of(*join_documents(self._training_texts()), settings)
            self._warn_of_unlike_types()
        split = affixes_of(self.habits).split_corpus
        self._texts = {name: split(*text) for name, text in self._texts.items()}
        trained_on = ("train", "dev") if settings.train_on_dev else ("train",)
        self.scored = {
            part: ScoredCorpus(*self._texts[name], settings, self.habits)
            for part, name in self._files
            if part not in trained_on
        }
        self._warn_of_misleading_scores()
        for name, (words, _) in self._texts.items():
            if "documentwise" in settings.window_kinds and len(document_ranges(words)) == 1:
                notice(
                    f"{name}: no -DOCSTART- divides it, so --documentwise takes it as one document"
                )

    def training_text(self, seed: int) -> tuple[Text, Text]:
        """All of it and in its own order, but for --train_share and --shuffle_sentences."""
        shares = []
        for words, tags in self._training_texts():
            share = share_of(words, self._settings.train_share, seed)
            taken = [share[n] for n in _reading_order([words[n] for n in share], self._settings)]
            shares.append(([words[n] for n in taken], [tags[n] for n in taken]))
        words, tags = join_documents(shares)
        self.warn_of_unseen_tags(set().union(*tags))
        return words, tags

    def warn_of_unseen_tags(self, labels: Collection[str]) -> None:
        types = {label[2:] for label in ("O", *labels)}
        for part, corpus in self.scored.items():
            if unseen := sorted(tag for tag in set().union(*corpus.tags) if tag[2:] not in types):
                warn(
                    f"{dict(self._files)[part]}: the model has no label {', '.join(unseen)}; "
                    "these count as misses"
                )

    def dev_f1(self, tagger: Tagger) -> dict[str, float]:
        """By method, for a tagger that is being trained."""
        dev = self.scored["dev"]
        settings = replace(self._settings, sentence_in_context=False)  # It takes 17 passes.
        by_method = tagger.without_confidences().evaluate(dev.sentences, settings)
        return {method: score(dev.tags, dev.align(found)[0]).f1 for method, found in by_method}

    def describe(self) -> Iterator[str]:
        for part, name in self._files:
            yield f"{part}: {name}: {(size := count_corpus(*self._texts[name]))}"
            if match := thesis_match(size):
                yield f"  matches the {match} of Table 5.4"

    def _rename_types(self) -> None:
        """Development and test data are renamed too, or their entities could never be found."""
        if not (names := parse_label_map(self._settings.label_map)):
            return
        # A loaded model's own map may name types that only its training data had.
        known = set(parse_label_map(self.habits.get("label_map")))
        check_label_map(names, known.union(*(types_in(tags) for _, tags in self._texts.values())))
        for name, (words, tags) in self._texts.items():
            if changes := [f"{old} as {names[old]}" for old in sorted(types_in(tags) & {*names})]:
                notice(f"{name}: reading {', '.join(changes)}")
                self._texts[name] = words, with_types_renamed(tags, names)

    def _warn_of_unlike_types(self) -> None:
        types = {name: types_in(self._texts[name][1]) for name in self._settings.train_files}
        for name, own in types.items():
            if lacking := sorted(set().union(*types.values()) - own):
                warn(
                    f"{name}: has no {', '.join(lacking)}, unlike other training files, so any "
                    "such names in it are taught as O; --label_map joins or drops types"
                )

    def _warn_of_misleading_scores(self) -> None:
        learnt = [self._texts[name] for part, name in self._files if part not in self.scored]
        for name in dict.fromkeys(name for part, name in self._files if part in self.scored):
            if self._texts[name] in learnt and not self._settings.use_ner_model:
                warn(f"{name}: is trained on too, so its scores say nothing of new text")
            elif is_model_labelled(name):
                warn(f"{name}: is model-labelled, so its scores show only agreement with models")

    def _training_texts(self) -> list[TaggedText]:
        texts = [self._texts[name] for name in self._settings.train_files]
        if not self._settings.train_on_dev:
            return texts
        words, tags = self._texts[str(self._settings.dev_data)]
        if len(texts) > 1:
            return [*texts, (words, tags)]
        # The thesis's train+dev runs read the two files as one.
        return [([*texts[0][0], *words], [*texts[0][1], *tags])]

    def _digest(self, part: str) -> str:
        return joined_digest([self._file_digest(name) for own, name in self._files if own == part])

    def _file_digest(self, name: str) -> str:
        """A pipe, or sentences in memory, get the digest of what `convert` would print."""
        if name not in self._in_memory and not Path(name).is_fifo():
            return corpus_digest(name)
        words, tags = self._texts[name]
        Corpus(words, tags, name).write(converted := io.StringIO())
        return hashlib.sha256(converted.getvalue().encode()).hexdigest()


def join_documents(texts: Iterable[TaggedText]) -> TaggedText:
    """One text, in which each of these begins a document."""
    words: list[Sequence[str]] = []
    tags: list[Sequence[str]] = []
    for own_words, own_tags in texts:
        if words and not starts_document(own_words[0]):
            words.append([DOCUMENT_MARKER])
            tags.append(["O"])
        words += own_words
        tags += own_tags
    return words, tags


def _reading_order(words: Text, settings: Settings) -> Sequence[int]:
    return shuffled_within_documents(words) if settings.shuffle_sentences else range(len(words))


def _habits_of(words: Text, tags: Text, settings: Settings) -> dict[str, Any]:
    habits: dict[str, Any] = {}
    if settings.reading.language:
        habits["language"] = settings.reading.language
    if settings.label_map:
        habits["label_map"] = settings.label_map
    if settings.tagger == "bert":
        habits["windows"] = settings.window_kinds[0]
        habits["predict_position"] = settings.predict_position
    if affixes := Affixes.of(words, tags):
        habits |= {"prefixes": sorted(affixes.prefixes), "suffixes": sorted(affixes.suffixes)}
        notice(
            "many entities begin or end inside words, so the model splits what they leave out "
            f"off every word (prefixes: {len(affixes.prefixes)}, suffixes: {len(affixes.suffixes)})"
        )
    pairs = zip(chain.from_iterable(words), chain.from_iterable(tags), strict=True)
    if any(tag != "O" and is_emoji(word) for word, tag in pairs):
        habits["tags_emoji"] = True
    return habits


class ScoredCorpus:
    """A development or test corpus. A tagger reads `sentences`, which are what `predict` would see.

    An annotation tool's export has its words cut at the entities' edges, which `predict` cannot do.
    So the tagger gets the whole words, and each part of a word gets the whole word's prediction.
    """

    def __init__(
        self, words: Text, tags: Text, settings: Settings, habits: Mapping[str, Any]
    ) -> None:
        self.words, self.tags, self._settings, self._habits = words, tags, settings, habits
        self._uncut = [each.uncut() if isinstance(each, CutWords) else [each] for each in words]
        self._is_raw_text = any(isinstance(sentence, CutWords) for sentence in words)
        in_order = list(chain.from_iterable(self._uncut))
        self._order = _reading_order(in_order, settings)
        self.sentences = [in_order[number] for number in self._order]

    def align(self, predictions: Predictions) -> tuple[Text, Text | None]:
        """The tag of each of `words`, and with --confidences its confidence."""
        if self._is_raw_text:
            pairs = zip(self.sentences, predictions, strict=True)
            predictions = [clear_emoji(words, row, self._habits) for words, row in pairs]
        rows = (predictions[place] for place in np.argsort(self._order))
        aligned = [
            _spread(words, list(islice(rows, len(uncut))))
            for words, uncut in zip(self.words, self._uncut, strict=True)
        ]
        tags = [[word.tag for word in sentence] for sentence in aligned]
        if not self._settings.confidences:
            return tags, None
        return tags, [[f"{word.confidence:.4f}" for word in sentence] for sentence in aligned]


def _spread(words: Sequence[str], rows: Predictions) -> list[Prediction]:
    if not (isinstance(words, CutWords) and (words.joined or words.breaks)):
        return rows[0]
    groups, spans = words.groups(), []
    verdicts: list[Prediction] = []
    for row in rows:
        own = groups[len(verdicts) :]
        for kind, start, stop in spans_of([word.tag for word in row]):
            spans.append(Span(kind, own[start].start, own[stop - 1].stop))
        verdicts += row
    tags = tags_of(spans, len(words))
    pairs = zip(verdicts, groups, strict=True)
    return [verdict._replace(tag=tags[index]) for verdict, group in pairs for index in group]
