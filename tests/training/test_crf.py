from itertools import product

import numpy as np
import pytest

from cmvner.taggers.bert.network import TimeDistributedDense
from cmvner.training import crf
from cmvner.training.stack import STACK, tf, tf_variable
from common import Task

LENGTHS, LABELS = [5, 3, 1, 0], 3


@pytest.fixture(params=range(3))
def case(request):
    random = np.random.default_rng(request.param)
    logits = random.normal(0, 2, (len(LENGTHS), 5, LABELS)).astype(np.float32)
    transitions = random.normal(0, 2, (LABELS, LABELS)).astype(np.float32)
    return logits, random.integers(LABELS, size=(len(LENGTHS), 5), dtype=np.int32), transitions


def brute_force(logits, transitions):
    """The probability of every labelling."""
    paths = list(product(range(LABELS), repeat=len(logits)))
    scores = [
        logits[range(len(path)), path].sum() + transitions[path[:-1], path[1:]].sum() if path else 0
        for path in paths
    ]
    weights = np.exp(scores, dtype=np.float64)
    return dict(zip(paths, weights / weights.sum(), strict=True))


def our_likelihood(logits, label_ids, transitions, in_pairs=False):
    mask = tf.sequence_mask(LENGTHS, 5, tf.float32)
    return crf.log_likelihood(
        tf.constant(logits), label_ids, mask, tf.constant(transitions), in_pairs
    ).numpy()


@pytest.mark.numerical
@pytest.mark.parametrize("in_pairs", [False, True])
def test_likelihood_against_brute_force(case, in_pairs):
    logits, label_ids, transitions = case
    expected = [
        np.log(brute_force(logits[i, :length], transitions)[tuple(label_ids[i, :length])])
        for i, length in enumerate(LENGTHS)
    ]
    np.testing.assert_allclose(our_likelihood(*case, in_pairs), expected, atol=1e-5)


@pytest.mark.parametrize("length", [0, 1])
@pytest.mark.parametrize("in_pairs", [False, True])
def test_likelihood_of_the_shortest_chains(length, in_pairs):
    chain = tf.zeros([1, length, 4]), tf.zeros([1, length], tf.int32), tf.ones([1, length])
    assert crf.log_likelihood(*chain, tf.zeros([4, 4]), in_pairs).numpy() == pytest.approx(
        -length * np.log(4)
    )


@pytest.mark.parametrize("length", [1, 2, 5])
def test_decoding_against_brute_force(case, length):
    logits, transitions = case[0][0, :length], case[2]
    probabilities = brute_force(logits, transitions)
    [path] = crf.best_paths([logits], transitions)
    assert tuple(path) == max(probabilities, key=probabilities.get)
    expected = sum(p * np.eye(LABELS)[list(path)] for path, p in probabilities.items())
    np.testing.assert_allclose(crf.all_marginals([logits], transitions)[0], expected, atol=1e-5)


def every_move(logits, transitions):
    """The best path and the marginals of one chain, with no shortcut."""
    best, forward, backward, pointers = logits[0], logits.copy(), np.zeros_like(logits), []
    for time in range(1, len(logits)):
        moves = best[:, None] + transitions
        pointers.append(moves.argmax(0))
        best = moves.max(0) + logits[time]
        forward[time] += np.logaddexp.reduce(forward[time - 1, :, None] + transitions, 0)
        backward[-1 - time] = np.logaddexp.reduce(transitions + logits[-time] + backward[-time], 1)
    path = [best.argmax()]
    for pointer in reversed(pointers):
        path.append(pointer[path[-1]])
    through = forward + backward
    return path[::-1], np.exp(through - np.logaddexp.reduce(through, 1, keepdims=True))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("forbidden", [0, -1e4, -np.inf])
@pytest.mark.parametrize(("emitted", "moved"), [(1, 1), (30, 1), (1, 30), (1e4, 1e4), (0, 0)])
@pytest.mark.parametrize("labels", [4, 41])
def test_batches_agree_with_trying_every_move(labels, emitted, moved, forbidden, monkeypatch):
    monkeypatch.setattr(crf, "BATCH_SCORES", 500 * labels)
    random = np.random.default_rng(labels)
    # Whole numbers, so that paths tie.
    chains = [random.normal(0, emitted, (n, labels)).round() for n in random.integers(1, 7, 200)]
    transitions = random.normal(0, moved, (labels, labels)).round()
    for inside in range(2, labels, 2):  # As I-X follows only B-X and itself.
        transitions[np.r_[: inside - 1, inside + 1 : labels], inside] += forbidden
    transitions[:, 3] += forbidden  # This can only begin a chain.
    for chain in chains:
        chain[0, 2::2] += forbidden

    paths, marginals = zip(*(every_move(chain, transitions) for chain in chains), strict=True)
    assert [path.tolist() for path in crf.best_paths(chains, transitions)] == list(paths)
    found = crf.all_marginals(chains, transitions)
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(marginals), atol=1e-9)
    assert (crf.all_marginals([chains[1]], transitions)[0] == found[1]).all()


@pytest.mark.parametrize("lengths", [[], [0], [0, 2, 0, 1, 0]])
def test_chains_may_be_empty(lengths):
    chains, transitions = [np.zeros((length, 3)) for length in lengths], np.zeros((3, 3))
    assert list(map(len, crf.best_paths(chains, transitions))) == lengths
    assert list(map(len, crf.all_marginals(chains, transitions))) == lengths


def test_marginals_of_a_long_confident_window():
    logits = np.random.default_rng(0).normal(0, 30, (512, 9))
    marginals = crf.all_marginals([logits], np.zeros((9, 9)))[0]
    np.testing.assert_allclose(marginals, tf.nn.softmax(logits), atol=1e-6)


@pytest.mark.skipif(STACK != "addons", reason="tfa.text is on the addons stack only")
def test_against_addons(case):
    import tensorflow_addons as tfa

    logits, label_ids, transitions = case
    theirs, _ = tfa.text.crf_log_likelihood(logits, label_ids, LENGTHS, transitions)
    np.testing.assert_allclose(our_likelihood(*case), theirs, atol=1e-5)
    assert (
        crf.best_paths([logits[0]], transitions)[0].tolist()
        == tfa.text.viterbi_decode(logits[0], transitions)[0]
    )


@pytest.mark.parametrize("in_pairs", [False, True])
def test_likelihood_of_a_long_chain_with_sharp_scores(in_pairs):
    """Its odds are far past the range of any float."""
    logits = np.random.default_rng(0).normal(0, 300, (1, 500, LABELS)).astype(np.float32)
    chain = tf.constant(logits), logits.argmax(axis=2).astype(np.int32), tf.ones([1, 500])
    expected = (logits.max(axis=2) - np.logaddexp.reduce(np.float64(logits), axis=2)).sum()
    found = crf.log_likelihood(*chain, tf.zeros([LABELS, LABELS]), in_pairs).numpy()
    assert found == pytest.approx(expected, abs=0.05)  # float32's steps, at a score of 100,000


@pytest.mark.numerical
@pytest.mark.parametrize("labels", [5, 41], ids=["in pairs", "too many for pairs"])
@pytest.mark.slow
def test_the_compiled_loss_has_the_same_gradients(labels):
    head = TimeDistributedDense(2, Task(tuple(map(str, range(labels))), 11, crf=True))
    random, mask = np.random.default_rng(0), tf.sequence_mask([11, 4, 1], 11, tf.float32)
    head.transitions.assign(random.normal(size=(labels, labels)).astype(np.float32))
    logits = tf.constant(random.normal(0, 3, (3, 11, labels)), tf.float32)
    label_ids = tf.constant(random.integers(labels, size=(3, 11)), tf.int32)

    def outcome(xla):
        head.define(xla)
        with tf.GradientTape() as tape:
            tape.watch(logits)
            loss = head.summed_loss(logits, label_ids, mask)
        gradients = tape.gradient(loss, [logits, tf_variable(head.transitions)])
        return np.concatenate([np.ravel(each) for each in (loss, *gradients)])

    np.testing.assert_allclose(outcome(xla=True), outcome(xla=False), atol=1e-5, rtol=1e-6)
