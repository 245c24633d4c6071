"""Windows and voting, with a classifier that needs no network."""

import gc
import random
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import REFERENCE, TRAIN

import common
from cmvner.errors import InputError
from cmvner.settings import Settings
from cmvner.taggers.bert import batches
from cmvner.taggers.bert.training_set import pack_windows
from cmvner.training.schedule import Schedule
from common import Task, thin_windows

TOKENIZER = common.load_tokenizer(REFERENCE / "tiny-bert" / "vocab.txt")
LABELS = ("O", "I-ORG", "I-LOC", "B-ORG", "B-LOC")
PAD = TOKENIZER.vocab["[PAD]"]

words = st.one_of(
    st.sampled_from(
        ["The", "Lagos", "-DOCSTART-", "[SEP]", "[PAD]", "\xad", "New York", "ab" * 40]
    ),
    st.text(min_size=1, max_size=8),
)
corpora = st.lists(
    st.lists(st.tuples(words, st.sampled_from(LABELS)), min_size=1, max_size=25),
    min_size=1,
    max_size=12,
)


def label_of(token_id):
    return token_id % len(LABELS)


class PieceOracle:
    """Labels each piece by its id alone, so that a vote read from a wrong offset shows."""

    tokenizer = TOKENIZER

    def __init__(self, length):
        self.task = Task(LABELS, length)
        self.trained_with, self.windows_seen = {}, 0

    def predict(self, token_ids, marginals):
        self.windows_seen += len(token_ids)
        for index, window in reversed(list(enumerate(batches.without_padding(token_ids, PAD)))):
            yield index, label_of(window), np.eye(len(LABELS))[label_of(window)]


def columns(corpus):
    return [[word for word, _ in s] for s in corpus], [[tag for _, tag in s] for s in corpus]


@settings(max_examples=150)
@given(corpora, st.integers(3, 70), st.integers(0, 80), st.booleans(), st.booleans())
def test_gold_labels_survive_windows_and_votes(
    tmp_path_factory, corpus, length, start, documentwise, nocontext
):
    words, tags = columns(corpus)
    data = common.process_sentences(words, tags, TOKENIZER, length, start, documentwise, nocontext)
    tag_map = {label: index for index, label in enumerate(LABELS)}
    label_ids, _ = common.label_encode(data.combined_labels, tag_map, length)
    ballots = common.Ballots(data, len(LABELS))
    for window, perfect in zip(data.windows, label_ids, strict=True):
        ballots.count(window, perfect, np.eye(len(LABELS))[perfect])

    assert [window.focus.segment for window in data.windows] == list(range(len(data.tokens)))
    for verdict in (ballots.majority(), ballots.most_probable(), ballots.focus()):
        predictions = common.get_predictions(data, verdict, LABELS)
        assert [[word.tag for word in sentence] for sentence in predictions] == tags
        assert {word.vote_share for sentence in predictions for word in sentence} == {1}
    lines = common.write_result(tmp_path_factory.getbasetemp() / "out.tsv", words, tags, tags)
    assert len(lines) == sum(map(len, words)) + len(words)


@settings(max_examples=60)
@given(corpora, st.integers(3, 100), st.integers(0, 40), st.integers(0, 3))
def test_every_method_reads_each_word_where_it_stands(corpus, length, start, votes):
    words, _ = columns(corpus)
    first_ids = [[TOKENIZER.vocab[TOKENIZER.tokenize(w)[0]] for w in s] for s in words]
    expected = [[LABELS[label_of(piece)] for piece in sentence] for sentence in first_ids]
    tagger = common.BertTagger(PieceOracle(length), votes)
    tagger.raw_labels = True

    every_kind = Settings(
        documentwise=True, also_context=True, predict_position=start, sentence_in_context=True
    )
    results = dict(tagger.evaluate(words, Settings(nocontext=True)))
    results |= dict(tagger.evaluate(words, replace(every_kind, votes=votes)))
    results |= {f"tagged {m}": tagger.tag_document(words, m) for m in tagger.methods}
    assert {"NC", "D-CMV", "D-CMVP", "CMV", "CMVP", "1"} <= results.keys()
    del results["NCV"], results["D-CMVV"], results["CMVV"]  # These are not each word's own.
    for method, predictions in results.items():
        assert [[word.tag for word in sentence] for sentence in predictions] == expected, method


def test_the_sweep_skips_windows_that_it_has_seen():
    oracle = PieceOracle(128)
    # At 51 pieces a focus can start no later than 75, so positions 96 and 128 are the same.
    sweep = Settings(sentence_in_context=True)
    methods = dict(common.BertTagger(oracle).evaluate([["The"] * 51] * 3, sweep))
    assert list(methods) == ["CMV", "CMVP", "F", "FP", "CMVV", "1", "32", "64", "96", "128"]
    assert oracle.windows_seen == 3 * len(["First", 32, 64, 96])


@pytest.mark.parametrize(
    ("votes", "tag", "share"),
    [(["B-ORG", "B-LOC", "B-ORG", "B-ORG"], "B-ORG", 0.75), (["B-LOC", "B-ORG"], "B-ORG", 0.5)],
)
def test_majority_and_its_tie(votes, tag, share):
    data = common.process_sentences([["The"]], None, TOKENIZER, 8, nocontext=True)
    ballots = common.Ballots(data, len(LABELS))
    for vote in votes:
        label_ids = np.array([0, LABELS.index(vote)])
        ballots.count(data.windows[0], label_ids, np.eye(len(LABELS))[label_ids])
    [[word]] = common.get_predictions(data, ballots.majority(), LABELS)
    assert (word.tag, word.vote_share, word.votes) == (tag, share, Counter(votes))


def test_an_entity_after_eighty_words_keeps_its_row():
    [tagged] = common.BertTagger(PieceOracle(32)).tag_document([["The"] * 80 + ["Lagos"]])
    assert len(tagged) == 81


def test_empty_documents_and_sentences():
    tagger = common.BertTagger(PieceOracle(16))
    assert tagger.tag_document([]) == []
    assert [len(sentence) for sentence in tagger.tag_document([[], ["The"], []])] == [0, 1, 0]


def test_fields_of_the_original():
    words, tags = [["The", "city"], ["The"]], [["O", "B-LOC"], ["O"]]
    data = common.process_sentences(words, tags, TOKENIZER, 7, documentwise=True)
    assert data.combined_tokens == [
        ["The", "city", "[SEP]", "The"],
        ["The", "[SEP]", "The", "city"],
    ]
    assert data.sentence_numbers == [[0, 1], [1, 0]]
    assert data.sentence_starts == [[0, 3], [0, 2]]
    assert data.lengths == [1, 1, 1]


@pytest.mark.parametrize(("exclude", "weight"), [(False, 1), (True, 0)])
def test_separators_in_the_loss(exclude, weight):
    labels = [["B-LOC", "[SEP]", "O"]]
    label_ids, weights = common.label_encode(labels, {"B-LOC": 0, "O": 1}, 5, exclude)
    assert label_ids.tolist() == [[1, 0, 1, 1, 1]]
    assert weights.tolist() == [[0, 1, weight, 1, 0]]


@pytest.fixture(scope="module")
def example():
    words, tags = common.read_conll(TRAIN)
    return SimpleNamespace(
        context=common.process_sentences(words, tags, TOKENIZER, 512),
        documentwise=common.process_sentences(words, tags, TOKENIZER, 128, documentwise=True),
    )


@given(corpora, st.integers(3, 70), st.integers(0, 80), st.booleans(), st.booleans(), st.booleans())
def test_sentences_encode_as_their_windows_do(corpus, length, start, by_document, alone, no_sep):
    data = common.process_sentences(*columns(corpus), TOKENIZER, length, start, by_document, alone)
    tag_map = {label: index for index, label in enumerate(LABELS)}
    np.testing.assert_array_equal(
        common.encode(data, TOKENIZER, length),
        common.encode(data.combined_tokens, TOKENIZER, length),
    )
    np.testing.assert_array_equal(
        common.label_encode(data, tag_map, length, no_sep),
        common.label_encode(data.combined_labels, tag_map, length, no_sep),
    )


@pytest.mark.parametrize("running", [True, False])
def test_reading_leaves_the_garbage_collector_as_it_was(running, tmp_path):
    (gc.enable if running else gc.disable)()
    try:
        common.read_conll(TRAIN)
        with pytest.raises(InputError):
            common.read_conll(tmp_path / "missing")
        assert gc.isenabled() == running
    finally:
        gc.enable()


def placements_of(windows):
    return Counter(segment for window in windows for segment, _ in window.placements)


@pytest.mark.parametrize("votes", [1, 2, 4])
def test_thinning_gives_about_the_votes_asked_for(example, votes):
    counts = placements_of(thin_windows(example.context.windows, votes))
    assert len(counts) == len(example.context.tokens)
    assert np.mean(list(counts.values())) == pytest.approx(votes, rel=0.15)


@pytest.mark.parametrize("votes", [1, 2, 3, 4])
def test_a_document_is_thinned_alike_alone_and_in_a_corpus(example, votes):
    windows, documents = example.documentwise.windows, example.documentwise.documents
    alone = [thin_windows(windows[document.start : document.stop], votes) for document in documents]
    assert thin_windows(windows, votes) == [window for chosen in alone for window in chosen]


@given(corpora, st.integers(3, 70), st.booleans(), st.integers(0, 99))
def test_packed_windows_hold_each_segment_once(corpus, length, documentwise, seed):
    data = common.process_sentences(*columns(corpus), TOKENIZER, length, 0, documentwise)
    loops = data.documents if documentwise else [range(len(data.tokens))]
    windows = pack_windows(data.windows, loops, 0, random.Random(seed))

    assert placements_of(windows) == Counter(range(len(data.tokens)))
    for window in windows:
        sizes = [len(data.tokens[segment]) for segment, _ in window.placements]
        assert window.length == sum(sizes) + len(sizes) - 1


def test_packed_boundaries_move_between_epochs(example):
    windows, chance = example.context.windows, random.Random(1)
    first, second = (
        {window.focus.segment for window in pack_windows(windows, [range(len(windows))], 0, chance)}
        for _ in range(2)
    )
    assert len(first & second) < len(first) / 2


def test_overlapping_packed_windows(example):
    windows = example.context.windows
    counts = placements_of(pack_windows(windows, [range(len(windows))], 0.5, random.Random(1)))
    assert len(counts) == len(windows)
    assert np.mean(list(counts.values())) == pytest.approx(2, rel=0.1)


@given(st.lists(st.integers(1, 64), min_size=1, max_size=40), st.sampled_from([1, 64]))
def test_rows_hold_each_window_once(lengths, multiple):
    rows, width = batches.cheapest_rows(lengths, multiple)
    assert width % multiple == 0
    for plan, room in [
        (rows, width),
        (list(batches.full_rows(range(len(lengths)), lengths, 64)), 64),
    ]:
        assert sorted(member for row in plan for member in row) == list(range(len(lengths)))
        assert max(sum(lengths[member] for member in row) for row in plan) <= room


def test_a_single_batch_has_no_padding():
    assert batches.cheapest_rows([70, 12, 40, 3], 1) == ([[0, 2, 1, 3]], 125)


def test_schedule():
    schedule = Schedule([range(10)] * 5, 3, 1.0, 0.1)
    assert (schedule.steps, schedule.warmup_steps) == (20, 2)
    assert [schedule.rate(step) for step in (1, 2, 3, 20)] == pytest.approx([0.5, 1, 0.85, 0])
    steps = [batch.tolist() for batch in schedule.batches(seed=1)]
    assert [len(batch) for batch in steps] == [3, 3, 3, 1] * 5
    epochs = [np.concatenate(steps[start : start + 4]).tolist() for start in range(0, 20, 4)]
    assert all(sorted(epoch) == list(range(10)) for epoch in epochs)
    assert len({tuple(epoch) for epoch in epochs}) == 5
