"""The method of the thesis: sentences become windows, and the windows vote on each word.

A *piece* is a WordPiece. A *segment* is a sentence, or a part of one that is too long for a
window. Every segment is the *focus* of one window and context in others.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, wraps
from itertools import accumulate, chain, islice, pairwise, starmap
from operator import attrgetter
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from cmvner.corpus.documents import document_ranges
from cmvner.corpus.reading import ReadOptions, read_corpus, stream_sentences
from cmvner.corpus.tokenizers import Tokenizer
from cmvner.corpus.tokenizers import load_tokenizer as load_tokenizer
from cmvner.settings import Settings
from cmvner.taggers.tagger import (
    Prediction,
    Predictions,
    Provenance,
    Tagger,
    Text,
    require_sentences,
)
from cmvner.taggers.valid_paths import ValidPaths
from cmvner.util import collector_paused
from cmvner.util.console import notice
from cmvner.util.files import StrPath, atomic_file, sha256_of

Row = TypeVar("Row", list[str], "array[int]")  # pieces or labels, or their ids

# What stands in `combined_labels` where a window has a separator or padding.
SEP_LABEL, PAD_LABEL = "[SEP]", "[PAD]"
# For tagging new text: the most votes that take under a fifth of the windows.
DEFAULT_VOTES = 3


# Preprocessing (thesis 5.2.1)


@collector_paused()
def read_conll(
    path: StrPath, options: ReadOptions | str | None = None, mode: str = "train"
) -> tuple[list[list[str]], list[list[str]]]:
    """The words and the IOB2 tags of each sentence. Says what form the file turned out to have.

    With `mode` "test", which the original takes in second place, every tag is O.
    """
    if isinstance(options, str):
        return read_conll(path, mode=options)
    if mode == "test":
        words = list(stream_sentences(path, options or ReadOptions()))
        return words, [["O"] * len(sentence) for sentence in words]
    corpus = read_corpus(path, options or ReadOptions())
    notice(corpus.description)
    return corpus.words, corpus.tags


class Placement(NamedTuple):
    """A segment in a window. Offsets count from the piece after [CLS]."""

    segment: int
    offset: int


class Window(NamedTuple):
    """One input sample.

    `placements` are its whole segments from left to right, the focus among them; they vote.
    `fringe` are context only, such as those that its edges cut. `length` is its number of
    pieces after [CLS].
    """

    focus: Placement
    placements: tuple[Placement, ...]
    length: int
    fringe: tuple[Placement, ...] = ()


@dataclass(frozen=True)
class Sentences:
    """A text as segments, and the windows that are laid over them."""

    words: Text
    tokens: list[list[str]]  # the pieces of each segment
    labels: list[list[str]]  # the label of each of those pieces
    lengths: list[int]  # the number of pieces in each word of the text
    documents: list[range]  # the segments of each document
    tokenizer: Tokenizer
    windows: Sequence[Window] = ()

    @cached_property
    @collector_paused()
    def combined_tokens(self) -> list[list[str]]:
        """The pieces of each window, without its [CLS]."""
        sep, pad = self.tokenizer.sep_token, self.tokenizer.pad_token
        return [_lay_out(window, self.tokens, [sep], [pad]) for window in self.windows]

    @cached_property
    @collector_paused()
    def combined_labels(self) -> list[list[str]]:
        return [_lay_out(window, self.labels, [SEP_LABEL], [PAD_LABEL]) for window in self.windows]

    @cached_property
    def sentence_numbers(self) -> list[list[int]]:
        """The whole segments in each window."""
        return [[segment for segment, _ in window.placements] for window in self.windows]

    @cached_property
    def sentence_starts(self) -> list[list[int]]:
        """The offsets of those segments."""
        return [[offset for _, offset in window.placements] for window in self.windows]

    @cached_property
    def first_pieces(self) -> np.ndarray:
        """Where each word begins among the pieces of the whole text."""
        return np.cumsum([0, *self.lengths])[:-1]


def tokenize_and_split(
    words: Text, tags: Text | None, tokenizer: Tokenizer, max_seq_len: int
) -> Sentences:
    """Split words into pieces, and sentences into segments that fit a window."""
    pieces_of = tokenizer.tokenize_words(chain.from_iterable(words))
    if tags is None:
        tags = [["O"] * len(sentence) for sentence in words]

    tokens, labels, lengths, first_segments = [], [], [], [0]
    for sentence, sentence_tags in zip(words, tags, strict=True):
        split_words = [pieces_of[word] for word in sentence]
        word_lengths = list(map(len, split_words))
        pieces = list(chain.from_iterable(split_words))
        spread_tags = starmap(_spread, zip(sentence_tags, word_lengths, strict=True))
        piece_labels = list(chain.from_iterable(spread_tags))
        lengths += word_lengths
        for start, stop in pairwise(segment_bounds(pieces, max_seq_len - 2, tokenizer)):
            tokens.append(pieces[start:stop])
            labels.append(piece_labels[start:stop])
        first_segments.append(len(tokens))

    documents = [
        range(first_segments[sentences.start], first_segments[sentences.stop])
        for sentences in document_ranges(words)
    ]
    return Sentences(words, tokens, labels, lengths, documents, tokenizer)


def segment_bounds(pieces: list[str], longest: int, tokenizer: Tokenizer) -> Iterator[int]:
    """Where to cut a sentence into segments: between words, unless one word fills a segment."""
    start = 0
    yield start
    while len(pieces) - start > longest:
        latest = start + longest
        between_words = (
            cut for cut in range(latest, start, -1) if not tokenizer.continues_word(pieces[cut])
        )
        start = next(between_words, latest)
        yield start
    if pieces:
        yield len(pieces)


@lru_cache(1024)
def _spread(tag: str, pieces: int) -> tuple[str, ...]:
    """The labels of a word's pieces. Only the first can begin an entity."""
    return (tag, *["I" + tag[1:] if tag.startswith("B-") else tag] * (pieces - 1))


@collector_paused()
def process_sentences(
    words: Text,
    tags: Text | None,
    tokenizer: Tokenizer,
    max_seq_len: int,
    seq_start: int = 0,
    documentwise: bool = False,
    nocontext: bool = False,
) -> Sentences:
    """Tokenize a text, and build one window for each of its segments."""
    data = tokenize_and_split(words, tags, tokenizer, max_seq_len)
    sizes = [len(segment) for segment in data.tokens]
    if nocontext:
        windows = [_single_window(focus, sizes) for focus in range(len(sizes))]
    elif documentwise:
        windows = [
            _document_window(focus, sizes, max_seq_len, document)
            for document in data.documents
            for focus in document
        ]
    else:
        windows = [
            _context_window(focus, sizes, max_seq_len, seq_start) for focus in range(len(sizes))
        ]
    return replace(data, windows=windows)


def _single_window(focus: int, sizes: list[int]) -> Window:
    """Single (4.2): the focus alone."""
    alone = Placement(focus, 0)
    return Window(alone, (alone,), sizes[focus])


def _document_window(focus: int, sizes: list[int], max_seq_len: int, document: range) -> Window:
    """Documentwise (4.4): the focus, then whole segments around and around its document."""
    placements = [Placement(focus, 0)]
    used = sizes[focus]
    while True:
        following = document[(focus - document.start + len(placements)) % len(document)]
        if used + sizes[following] >= max_seq_len - 2:
            return Window(placements[0], tuple(placements), used)
        placements.append(Placement(following, used + 1))
        used += 1 + sizes[following]


def _context_window(focus: int, sizes: list[int], max_seq_len: int, seq_start: int) -> Window:
    """Sentence in context (4.3): the focus at `seq_start`, in a window that is filled both ways."""
    capacity = max_seq_len - 1
    centre = Placement(focus, min(seq_start, capacity - sizes[focus] - 1))
    placements = [centre]

    used, following = centre.offset + sizes[focus], (focus + 1) % len(sizes)
    while used + sizes[following] < capacity - 1:
        placements.append(Placement(following, used + 1))
        used, following = used + 1 + sizes[following], (following + 1) % len(sizes)
    fringe = [Placement(following, used + 1)]

    room, previous = centre.offset, (focus - 1) % len(sizes)
    while sizes[previous] + 1 <= room:
        room -= sizes[previous] + 1
        placements.insert(0, Placement(previous, room))
        previous = (previous - 1) % len(sizes)
    if room > 2:
        fringe.insert(0, Placement(previous, room - sizes[previous] - 1))

    return Window(centre, tuple(placements), capacity, tuple(fringe))


def _lay_out(window: Window, segments: Sequence[Row], sep: Row, pad: Row) -> Row:
    """Write a window's segments in a row, with separators between them, and trim the ends."""
    placements = sorted(window.placements + window.fringe, key=attrgetter("offset"))
    first_offset = placements[0].offset
    row = pad * first_offset
    for segment, _ in placements:
        row += segments[segment]
        row += sep
    del row[: max(0, -first_offset)], row[window.length :]
    return row


def get_labels(piece_labels: Text) -> list[str]:
    """The label of each id. Ties go to the lowest id, so this order is part of the method."""
    return sorted({"O", *chain.from_iterable(piece_labels)}, reverse=True)


def encode(
    combined_tokens: Sentences | Text, tokenizer: Tokenizer, max_seq_len: int
) -> tuple[np.ndarray, np.ndarray]:
    """Token ids and segment ids, each [windows, max_seq_len]. No [SEP] closes a window.

    `Sentences` gives the same as its `combined_tokens`, and much sooner.
    """
    fillers = tokenizer.sep_token, tokenizer.pad_token
    count, rows = _id_rows(combined_tokens, attrgetter("tokens"), tokenizer.vocab, fillers)
    shape = (count, max_seq_len)
    token_ids = np.full(shape, tokenizer.vocab[tokenizer.pad_token], np.int32)
    token_ids[:, 0] = tokenizer.vocab[tokenizer.cls_token]
    for window, ids in enumerate(rows):
        token_ids[window, 1 : 1 + len(ids)] = ids
    return token_ids, np.zeros(shape, np.int32)


def label_encode(
    combined_labels: Sentences | Text,
    tag_map: Mapping[str, int],
    max_seq_len: int,
    exclude_sep: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Label ids and their weights in the loss, each [windows, max_seq_len].

    [CLS] and the padding at the end weigh nothing. A [SEP] counts as O, as in the code behind
    the published figures; `exclude_sep` follows the thesis's text instead.
    """
    separator = -1
    ids = {**tag_map, SEP_LABEL: separator, PAD_LABEL: tag_map["O"]}
    count, rows = _id_rows(combined_labels, attrgetter("labels"), ids, (SEP_LABEL, PAD_LABEL))
    shape = (count, max_seq_len)
    label_ids, weights = np.full(shape, tag_map["O"], np.int32), np.zeros(shape, np.float32)
    for window, found in enumerate(rows):
        label_ids[window, 1 : 1 + len(found)] = found
        weights[window, 1 : 1 + len(found)] = 1
    separators = label_ids == separator
    label_ids[separators] = tag_map["O"]
    weights[separators] = not exclude_sep
    return label_ids, weights


def _id_rows(
    source: Sentences | Text,
    segments_of: Callable[[Sentences], Text],
    ids: Mapping[str, int],
    fillers: tuple[str, str],
) -> tuple[int, Iterable[Sequence[int]]]:
    """The number of windows, and the ids of each. `fillers` are the separator and the padding."""

    def looked_up(keys: Sequence[str]) -> "array[int]":
        return array("i", [ids[key] for key in keys])

    if not isinstance(source, Sentences):
        return len(source), map(looked_up, source)
    # A segment stands in a dozen windows, so it is looked up before they are laid out.
    segments = [looked_up(segment) for segment in segments_of(source)]
    sep, pad = (looked_up([filler]) for filler in fillers)
    return len(source.windows), (_lay_out(window, segments, sep, pad) for window in source.windows)


# Predictions (thesis 5.2.3)


class Verdict(NamedTuple):
    """What a method concludes for each piece of a text."""

    label_ids: np.ndarray  # [pieces]
    probabilities: np.ndarray  # [pieces, labels], summed over the votes
    votes: np.ndarray  # [pieces, labels]


class Ballots:
    """A running count of what the windows say, so that no window's output has to be kept."""

    def __init__(self, data: Sentences, label_count: int) -> None:
        self._starts = [0, *accumulate(len(segment) for segment in data.tokens)]
        shape = (self._starts[-1], label_count)
        self._votes, self._summed = np.zeros(shape, np.int32), np.zeros(shape, np.float64)
        self._focus_labels = np.zeros(shape[0], np.int64)
        self._focus_probabilities = np.zeros(shape, np.float32)

    def count(self, window: Window, label_ids: np.ndarray, probabilities: np.ndarray) -> None:
        """Add one window's `label_ids` [length] and `probabilities` [length, labels]."""
        for placement in window.placements:
            start, stop = self._starts[placement.segment], self._starts[placement.segment + 1]
            place = slice(1 + placement.offset, 1 + placement.offset + stop - start)
            self._votes[np.arange(start, stop), label_ids[place]] += 1
            self._summed[start:stop] += probabilities[place]
            if placement == window.focus:
                self._focus_labels[start:stop] = label_ids[place]
                self._focus_probabilities[start:stop] = probabilities[place]

    def majority(self) -> Verdict:
        """CMV (4.4): the label with the most votes."""
        return Verdict(self._votes.argmax(axis=1), self._summed, self._votes)

    def most_probable(self) -> Verdict:
        """CMV-P (4.4): the label with the highest summed probability."""
        return Verdict(self._summed.argmax(axis=1), self._summed, self._votes)

    def focus(self) -> Verdict:
        """Single, First and Sentence in context: the label in the segment's own window."""
        one_vote = np.eye(self._votes.shape[1], dtype=np.int32)[self._focus_labels]
        return Verdict(self._focus_labels, self._focus_probabilities, one_vote)


def on_valid_paths(data: Sentences, verdict: Verdict, task: "Task") -> Verdict:
    """The same, except that each sentence's words take the most probable valid sequence of labels.

    This is not in the thesis, where an I- that continues nothing makes an entity of its own.
    """
    rules, pieces = ValidPaths(task.labels), data.first_pieces
    label_ids, summed, votes = map(np.copy, verdict)
    ends = list(accumulate(map(len, data.words)))
    # The labels do not show whether a head has learnt IOB1, and the original converts no tags.
    starts = pieces[rules.iob1_starts(np.split(label_ids[pieces], ends), summed[pieces])]
    label_ids[starts] = rules.b_for_i[label_ids[starts]]
    for table in (summed, votes):
        table[starts] = table[starts][:, rules.b_for_i]
    means = summed[pieces] / votes[pieces].sum(axis=1, keepdims=True)
    paths = rules.mend(np.split(label_ids[pieces], ends), np.split(means, ends))
    label_ids[pieces] = np.concatenate(paths)
    return Verdict(label_ids, summed, votes)


def get_predictions(data: Sentences, verdict: Verdict, labels: Sequence[str]) -> Predictions:
    """Give each word the label of its first piece."""
    label_ids, votes = verdict.label_ids[data.first_pieces], verdict.votes[data.first_pieces]
    confidences = verdict.probabilities[data.first_pieces, label_ids] / votes.sum(axis=1)
    predictions = (
        Prediction(labels[label], confidence, {labels[i]: n for i, n in enumerate(counts) if n})
        for label, confidence, counts in zip(
            label_ids.tolist(), confidences.tolist(), votes.tolist(), strict=True
        )
    )
    return [list(islice(predictions, len(sentence))) for sentence in data.words]


def write_sentences(
    path: StrPath, words: Text, tags: Text, predictions: Text, confidences: Text | None = None
) -> list[str]:
    """Write word, gold tag and predicted tag for conlleval, and return the lines."""
    return _write_columns(path, [words, tags, predictions, *([confidences] if confidences else [])])


def _write_columns(path: StrPath, columns: Sequence[Text]) -> list[str]:
    lines = []
    for sentence in zip(*columns, strict=True):
        lines += ["\t".join(row) for row in zip(*sentence, strict=True)]
        lines.append("")
    with atomic_file(path) as file:
        file.writelines(f"{line}\n" for line in lines)
    return lines


def _write_pieces(
    fname: StrPath,
    original: Text,
    token_lengths: Sequence[int],
    tokens: Text,
    labels: Text,
    predictions: Text,
    mode: str = "train",
) -> tuple[list[str], list[list[str]]]:
    """Write each word with its first piece's labels. Returns the word lines and predicted tags."""

    def of_words(segments: Text) -> list[list[str]]:
        pieces, starts = list(chain.from_iterable(segments)), accumulate(token_lengths, initial=0)
        return [[pieces[next(starts)] for _ in sentence] for sentence in original]

    predicted = of_words(predictions)
    columns = [original, *([] if mode == "predict" else [of_words(labels)]), predicted]
    return [f"{line}\n" for line in _write_columns(fname, columns) if line], predicted


@wraps(write_sentences, assigned=())
def write_result(*arguments: Any, **keywords: Any) -> Any:
    """`write_sentences`; or, with six arguments or more, the original's function of this name:

    write_result(fname, original, token_lengths, tokens, labels, predictions, mode="train")
    """
    write: Any = _write_pieces if len(arguments) + len(keywords) > 5 else write_sentences
    return write(*arguments, **keywords)


def thin_windows(windows: Sequence[Window], votes: int) -> list[Window]:
    """Just enough of the windows to give each segment about `votes` votes, and at least one.

    Where a window holds n segments, a segment stands in about n windows, so we take `votes` in
    every n.
    """
    chosen = []
    covered: set[int] = set()
    credit = 0.0
    for window in windows:
        credit += votes / len(window.placements)
        is_needed = window.focus.segment not in covered
        if credit >= 1 or is_needed:
            chosen.append(window)
            covered.update(segment for segment, _ in window.placements)
            # A document's first window is always needed, so no credit passes between documents.
            credit = 0.0 if is_needed else min(credit - 1, 1.0)
    return chosen


def read_once(
    windows: Sequence[Window], loops: Sequence[range], sizes: Sequence[int], longest: int
) -> list[Window]:
    """Where a whole loop fits in `longest` pieces, it stands once in its windows, from its start.

    `windows[i]` has segment i as its focus, and `loops` are the ranges within which windows wrap
    around. Such a loop's windows have the same pieces, so the network reads them only once.
    """
    windows = list(windows)
    for loop in loops:
        *offsets, end = accumulate((sizes[segment] + 1 for segment in loop), initial=0)
        if end - 1 <= longest:
            placements = list(map(Placement, loop, offsets))
            for focus in placements:
                context = tuple(other for other in placements if other != focus)
                windows[focus.segment] = Window(focus, (focus,), end - 1, context)
    return windows


@dataclass(frozen=True)
class Task:
    """What a head predicts, and from which windows it has learnt to."""

    labels: tuple[str, ...]
    max_seq_length: int
    nocontext: bool = False
    crf: bool = False
    # No [SEP] closes the thesis's windows, but a head from elsewhere has never gone without.
    closing_sep: bool = False


class Classifier(Protocol):
    """A trained network, as `BertTagger` uses it. cmvner/taggers/bert has two."""

    task: Task
    tokenizer: Tokenizer
    trained_with: dict[str, Any]

    def predict(
        self, token_ids: np.ndarray, marginals: bool = True
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each window's number, label ids [length] and probabilities [length, labels]."""

    def save(self, folder: StrPath, trained_with: Mapping[str, Any]) -> None: ...


_RULES = {
    "CMV": Ballots.majority,
    "CMVP": Ballots.most_probable,
    "CMVV": Ballots.most_probable,
    "First": Ballots.focus,
    "Single": Ballots.focus,
}


class BertTagger(Tagger):
    """A fine-tuned BERT with the thesis's ways of applying it.

    In tagging, `votes` thins the windows to about that many for each sentence; 0 keeps them all.
    CMVV is CMVP on valid paths, which First and Single take too unless `raw_labels` is set.
    """

    def __init__(self, classifier: Classifier, votes: int = 0) -> None:
        self.classifier, self.votes = classifier, votes
        self.tokenizer, self.max_seq_len = classifier.tokenizer, classifier.task.max_seq_length
        self.labels, self.trained_with = classifier.task.labels, classifier.trained_with

    @property
    def methods(self) -> Sequence[str]:  # type: ignore[override]
        in_context = ["CMVV"] * (not self.raw_labels) + ["CMV", "CMVP", "First"]
        # A head that was trained on single sentences has never seen a [SEP], or a second sentence.
        return (
            ("Single", *in_context) if self.classifier.task.nocontext else (*in_context, "Single")
        )

    def tag_document(self, sentences: Text, method: str | None = None) -> Predictions:
        return self.tag_documents([sentences], method)[0]

    def tag_documents(
        self, documents: Iterable[Text], method: str | None = None
    ) -> list[Predictions]:
        """Each document has its own windows and ballots. They share only the network's batches."""
        method = self.choose_method(method)
        texts = [self._windows_for(sentences, method) for sentences in documents]
        polls = [(data, Ballots(data, len(self.labels))) for data in texts]
        is_mended = method in ("CMVV", "First", "Single") and not self.raw_labels
        self._count(polls, summing=is_mended or method == "CMVP")
        tagged = []
        for data, ballots in polls:
            verdict = _RULES[method](ballots)
            if is_mended:
                verdict = on_valid_paths(data, verdict, self.classifier.task)
            tagged.append(get_predictions(data, verdict, self.labels))
        return tagged

    def evaluate(self, words: Text, settings: Settings) -> Iterator[tuple[str, Predictions]]:
        """Yield the name and the predictions of each method that the settings ask for (5.2.4)."""
        # The thesis repeats a short text, which misleads a head that has never seen that done.
        task = self.classifier.task
        once = task.closing_sep
        for kind in settings.window_kinds:
            data = self._process(words, kind, settings.predict_position, once)
            if kind == "single":
                ballots = self._poll(data, summing=True)
                verdicts = {"NC": ballots.focus()}
                verdicts["NCV"] = on_valid_paths(data, verdicts["NC"], task)
            else:
                data = _thinned(data, settings.votes)
                ballots = self._poll(data, summing=True)
                verdicts = {"CMV": ballots.majority(), "CMVP": ballots.most_probable()}
                if not settings.votes:  # First needs every segment's own window.
                    verdicts["F"] = verdicts["FP"] = ballots.focus()
                verdicts["CMVV"] = on_valid_paths(data, verdicts["CMVP"], task)
            prefix = "D-" if kind == "documentwise" else ""
            for method, verdict in verdicts.items():
                yield prefix + method, get_predictions(data, verdict, self.labels)
            polled = data.windows

        if not settings.sentence_in_context:
            return
        for position in (1, *range(32, self.max_seq_len + 1, 32)):
            data = self._process(words, "context", position - 1, once)
            # A focus keeps its labels while its window stays the same: at position 1, which is
            # First, and once it has reached the window's end.
            known = set(polled)
            changed = [window for window in data.windows if window not in known]
            ballots = self._poll(replace(data, windows=changed), ballots)
            yield str(position), get_predictions(data, ballots.focus(), self.labels)
            polled = data.windows

    def save(self, folder: StrPath) -> None:
        self.classifier.save(folder, self.trained_with)

    def provenance(self) -> Provenance:
        settings = {
            "max_seq_length": self.max_seq_len,
            "crf": self.classifier.task.crf,
            "do_lower_case": self.tokenizer.do_lower_case,
        }
        return Provenance(settings, {"vocabulary": sha256_of(self.tokenizer.vocabulary_file)})

    def _windows_for(self, sentences: Text, method: str) -> Sentences:
        """Windows of the kind that the model was trained on, but never across two documents."""
        require_sentences(sentences)
        kind = "single" if method == "Single" else "documentwise"
        is_one_document = len(document_ranges(sentences)) == 1
        if method != "Single" and is_one_document and self.trained_with.get("windows") == "context":
            kind = "context"
        seq_start = self.trained_with.get("predict_position", 0)
        data = self._process(sentences, kind, seq_start, self.no_repeat)
        return data if method in ("First", "Single") else _thinned(data, self.votes)

    def _process(self, words: Text, kind: str, seq_start: int, once: bool) -> Sentences:
        length, documentwise = self.max_seq_len, kind == "documentwise"
        data = process_sentences(
            words, None, self.tokenizer, length, seq_start, documentwise, kind == "single"
        )
        windows = data.windows
        if once and kind != "single":
            loops = data.documents if documentwise else [range(len(windows))]
            windows = read_once(windows, loops, list(map(len, data.tokens)), length - 2)
        if self.classifier.task.closing_sep:
            windows = [w._replace(length=min(w.length + 1, length - 1)) for w in windows]
        return replace(data, windows=windows)

    def _poll(
        self, data: Sentences, ballots: Ballots | None = None, summing: bool = False
    ) -> Ballots:
        ballots = ballots or Ballots(data, len(self.labels))
        self._count([(data, ballots)], summing)
        return ballots

    def _count(self, polls: Sequence[tuple[Sentences, Ballots]], summing: bool) -> None:
        """Run the network on the windows of every text, and give each text's ballots its own."""
        voters = [(ballots, window) for data, ballots in polls for window in data.windows]
        if not voters:
            return
        rows = [encode(data, self.tokenizer, self.max_seq_len)[0] for data, _ in polls]
        # A CRF's probabilities cost time, and only confidences, CMV-P and valid paths read them.
        marginals = summing or self.gives_confidences
        for index, *output in self.classifier.predict(np.concatenate(rows), marginals):
            ballots, window = voters[index]
            ballots.count(window, *output)


def _thinned(data: Sentences, votes: int) -> Sentences:
    return replace(data, windows=thin_windows(data.windows, votes)) if votes else data
