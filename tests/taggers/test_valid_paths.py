"""Valid paths, against trying every sequence, and through a head that says what it is told."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import REFERENCE, TEST

import common
from cmvner.corpus.tags import spans_of, tags_of
from cmvner.errors import InputError
from cmvner.taggers.valid_paths import ValidPaths

TOKENIZER = common.load_tokenizer(REFERENCE / "tiny-bert" / "vocab.txt")
WORDS = ["The", "Lagos", "."]
IOB2 = ("O", "I-ORG", "I-LOC", "B-ORG", "B-LOC")


def spelt(tags, scheme):
    """The one way to write these entities with the prefixes for: alone, first, inner and last."""
    alone, first, inner, last = scheme
    written = ["O"] * len(tags)
    for kind, start, stop in spans_of(tags):
        prefixes = alone if stop == start + 1 else first + inner * (stop - start - 2) + last
        written[start:stop] = [f"{prefix}-{kind}" for prefix in prefixes]
    return written


@pytest.mark.parametrize("scheme", ["BBII", "SBIE", "UBIL", "IIII"])
@settings(max_examples=15)
@given(st.integers(1, 3), st.integers(0, 1000))
def test_no_valid_path_is_more_probable(scheme, length, seed):
    labels = ["O", *(f"{prefix}-{kind}" for kind in "XY" for prefix in sorted(set(scheme)))]
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(len(labels)), length)

    def is_valid(path):
        tags = [labels[label] for label in path]
        return spelt(tags, scheme) == tags

    paths = filter(is_valid, product(range(len(labels)), repeat=length))
    best = max(paths, key=lambda path: probabilities[range(length), path].prod())
    [found] = ValidPaths(labels).mend([probabilities.argmax(axis=1)], [probabilities])
    assert tuple(found) == best


class Told:
    """A head that gives the first piece of each of WORDS these probabilities, and the rest O."""

    tokenizer, trained_with = TOKENIZER, {}

    def __init__(self, labels, rows, from_elsewhere=False):
        self.task = common.Task(labels, 16, closing_sep=from_elsewhere)
        self.table = np.tile(np.eye(len(labels))[0], (len(TOKENIZER.vocab), 1))
        for word, row in zip(WORDS, rows, strict=True):
            piece = TOKENIZER.vocab[TOKENIZER.tokenize(word)[0]]
            self.table[piece] = [row.get(label, 0) for label in labels]

    def predict(self, token_ids, marginals):
        for index, window in enumerate(token_ids):
            yield index, self.table[window].argmax(axis=1), self.table[window]


def tags_by(tagger, method=None):
    return " ".join(word.tag for word in tagger.tag_document([WORDS], method)[0])


BROKEN = [{"B-ORG": 0.9, "B-LOC": 0.1}, {"I-LOC": 0.6, "I-ORG": 0.4}, {"O": 1}]


@pytest.mark.parametrize("method", [None, "CMVV", "First", "Single"])
def test_a_broken_name_is_made_whole(method):
    tagger = common.BertTagger(Told(IOB2, BROKEN))
    assert tags_by(tagger, method) == "B-ORG I-ORG O"
    assert tagger.tag_document([WORDS], method)[0][1].confidence == pytest.approx(0.4)


def test_the_thesis_s_answers_stay_within_reach():
    tagger = common.BertTagger(Told(IOB2, BROKEN))
    answers = {tags_by(tagger, "CMV"), tags_by(tagger, "CMVP")}
    tagger.raw_labels = True
    answers |= {tags_by(tagger, method) for method in (None, *tagger.methods)}
    assert answers == {"B-ORG I-LOC O"}
    with pytest.raises(InputError, match='with raw labels, has no method "CMVV"'):
        tags_by(tagger, "CMVV")


def test_a_path_ends_with_its_sentence():
    rows = [{"B-LOC": 1}, {"I-LOC": 0.7, "O": 0.2, "B-LOC": 0.1}, {"O": 1}]
    tagged = common.BertTagger(Told(IOB2, rows)).tag_document([WORDS[:1], WORDS[1:]])
    assert [[word.tag for word in sentence] for sentence in tagged] == [["B-LOC"], ["O", "O"]]


@pytest.mark.parametrize("from_elsewhere", [False, True])
def test_a_head_that_learnt_iob1_keeps_its_entities(from_elsewhere):
    rows = [{"I-ORG": 0.9, "O": 0.0999, "B-ORG": 0.0001}, {"I-LOC": 0.99, "O": 0.01}, {"O": 1}]
    tagger = common.BertTagger(Told(IOB2, rows, from_elsewhere))
    assert tags_by(tagger) == "B-ORG B-LOC O"
    [first, _] = tagger.tag("The Lagos .")
    assert (first.confidence, first.vote_share) == (pytest.approx(0.9), 1)


def test_a_head_without_prefixes_keeps_its_entities():
    rows = [{"I-ORG": 0.6, "O": 0.4}, {"I-LOC": 0.6, "I-ORG": 0.4}, {"O": 1}]
    assert tags_by(common.BertTagger(Told(IOB2[:3], rows, True))) == "I-ORG I-LOC O"


def test_predict_gives_the_valid_tags_that_a_run_scores(cli, tmp_path):
    model = ("--ner_model_dir", REFERENCE / "ner-model", "--test_data", TEST)
    assert cli("--use_ner_model", *model, "--no_context", "--output_dir", tmp_path).status == 0

    def tags_in(text):
        blocks = text.strip().split("\n\n")
        return [[row.split("\t")[-1] for row in block.split("\n")] for block in blocks]

    raw, valid = (
        tags_in((tmp_path / f"output/output-{name}.tsv").read_text("utf-8"))
        for name in ("NC", "NCV")
    )
    assert raw != valid == [tags_of(spans_of(tags), len(tags)) for tags in valid]
    assert tags_in(cli("predict", *model, "--method", "Single").out) == valid
    refused = cli("predict", *model, "--method", "cmvv", "--raw_labels")
    assert (refused.status, "drop one" in refused.err) == (2, True)
