from itertools import product

import numpy as np
import pytest

from cmvner.corpus.tags import spans_of, tags_of
from cmvner.taggers.bilstm.vocab import Bioes

BIOES = Bioes(["LOC", "WORK-OF-ART"])


def iob2(path):
    return tags_of(spans_of([BIOES.labels[label] for label in path]), len(path))


def test_a_stray_i_is_learned_as_the_start_that_it_means():
    ids = BIOES.encode(["I-LOC", "B-LOC", "I-LOC", "I-LOC", "O", "I-WORK-OF-ART", "I-WORK-OF-ART"])
    assert "".join(BIOES.labels[label][0] for label in ids) == "SBIEOBE"


@pytest.mark.parametrize("length", [1, 2, 3])
def test_decoding_against_every_valid_path(length):
    random, count = np.random.default_rng(length), len(BIOES.labels)
    chains, moves = random.normal(0, 3, (20, length, count)), random.normal(0, 3, (count, count))
    paths = map(list, product(range(count), repeat=length))
    valid = np.array([path for path in paths if BIOES.encode(iob2(path)) == path])
    tags = np.array([iob2(path) for path in valid])
    for chain, found in zip(chains, BIOES.decode(chains, moves), strict=True):
        odds = np.exp(
            chain[range(length), valid].sum(1) + moves[valid[:, :-1], valid[:, 1:]].sum(1)
        )
        best = tags[odds.argmax()]
        assert [word.tag for word in found] == list(best)
        assert [word.confidence for word in found] == pytest.approx(
            odds @ (tags == best) / odds.sum()
        )
