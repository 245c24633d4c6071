"""The six kinds, by example and against nervaluate."""

import gzip
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import REFERENCE, ROOT, corpus_path

from cmvner.corpus.predictions import read_predictions
from cmvner.corpus.reading import read_corpus
from cmvner.corpus.tags import spans_of, tags_of
from cmvner.scoring import score
from cmvner.scoring.error_analysis import judge

TAG = st.sampled_from(["O", "O", "B-A", "I-A", "B-B", "I-B"])
SENTENCE = st.lists(st.tuples(TAG, TAG), min_size=1, max_size=12)


def kinds_of(gold, predicted):
    return [verdict.kind for verdict in judge(spans_of(gold), spans_of(predicted)).values()]


@pytest.mark.parametrize(
    ("gold", "predicted", "kinds"),
    [
        ("B-A I-A", "B-A E-A", "correct"),
        ("B-A I-A", "B-B I-B", "wrong_type"),
        ("B-A I-A", "O I-A", "wrong_boundary"),
        ("B-A I-A", "B-B O", "wrong_both"),
        ("B-A O", "O B-A", "missed spurious"),
        ("O B-A", "B-A O", "spurious missed"),
        ("B-A I-A", "B-B B-A", "wrong_boundary"),
        ("B-A I-A", "B-A B-A", "wrong_boundary"),
        ("B-A B-A B-B", "B-A I-A I-A", "wrong_boundary wrong_boundary wrong_both"),
        ("O", "O", ""),
    ],
)
def test_each_kind(gold, predicted, kinds):
    assert kinds_of(gold.split(), predicted.split()) == kinds.split()


@given(SENTENCE)
def test_the_kinds_add_up_to_the_scorers_counts(sentence):
    gold, predicted = zip(*sentence, strict=True)
    kinds, scores = Counter(kinds_of(gold, predicted)), score([gold], [predicted])
    assert (kinds["correct"], kinds.total() - kinds["spurious"]) == (scores.correct, scores.gold)


def is_one_to_one(*columns):
    def words(span):
        return set(range(span.start, span.stop))

    a, b = map(spans_of, columns)
    sides = [(a, b), (b, a)]
    return all(sum(bool(words(s) & words(t)) for t in y) <= 1 for x, y in sides for s in x)


def assert_as_nervaluate(sentences):
    nervaluate = pytest.importorskip("nervaluate", reason="install the test extra on Python 3.11+")

    def both(pairs):
        iob2 = [[tags_of(spans_of(tags), len(tags)) for tags in pair] for pair in pairs]
        gold, predicted = map(list, zip(*iob2, (["O"], ["O"]), strict=True))
        types = list(score(gold, predicted).by_type)
        results = nervaluate.Evaluator(gold, predicted, types, loader="list").evaluate()
        return Counter(kind for pair in pairs for kind in kinds_of(*pair)), results["overall"]

    ours, theirs = both(sentences)
    assert ours["correct"] == theirs["strict"].correct
    assert ours["wrong_type"] == theirs["exact"].correct - theirs["strict"].correct
    assert ours.total() - ours["spurious"] == theirs["strict"].possible

    # Where entities are split or joined, it calls those left without a partner missed or spurious.
    ours, theirs = both([pair for pair in sentences if is_one_to_one(*pair)])
    assert ours["wrong_boundary"] == theirs["ent_type"].correct - theirs["strict"].correct
    assert ours["wrong_both"] == theirs["ent_type"].incorrect - ours["wrong_type"]
    assert ours["missed"] == theirs["strict"].missed
    assert ours["spurious"] == theirs["strict"].spurious


@given(SENTENCE)
def test_random_tags_count_as_in_nervaluate(sentence):
    assert_as_nervaluate([tuple(zip(*sentence, strict=True))])


def test_the_originals_predictions_count_as_in_nervaluate():
    file = read_predictions(REFERENCE / "output" / "context-CMV.tsv")
    pairs = zip(file.sentences(file.gold), file.sentences(file.predicted), strict=True)
    assert_as_nervaluate(list(pairs))


def test_the_spanish_predictions_count_as_in_nervaluate():
    gold = read_corpus(corpus_path("conll2002/esp.testb")).tags
    stored = ROOT / "benchmarks/reproduction/s-mbert-cmv.tags.gz"
    text = gzip.decompress(stored.read_bytes()).decode()
    predicted = [sentence.split() for sentence in text.strip().split("\n\n")]
    assert_as_nervaluate(list(zip(gold, predicted, strict=True)))
