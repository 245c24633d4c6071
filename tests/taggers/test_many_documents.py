"""Documents share batches, and nothing else."""

from dataclasses import replace

import pytest
from rule_tagger import RuleTagger
from support import REFERENCE, TEST

import common
import ner
from cmvner.errors import InputError
from cmvner.settings import Settings
from cmvner.util.progress import progress_callback


@pytest.fixture(scope="module")
def classifier():
    return ner.load(REFERENCE / "ner-model").classifier


@pytest.fixture
def calls(classifier, monkeypatch):
    """The windows of each call of the network."""
    seen, predict = [], classifier.predict
    monkeypatch.setattr(classifier, "predict", lambda ids, _: seen.append(ids) or predict(ids))
    return seen


@pytest.mark.parametrize("method", ["CMV", "CMVP", "First", "Single"])
@pytest.mark.parametrize(("votes", "no_repeat"), [(0, False), (3, False), (3, True)])
def test_a_document_is_tagged_as_it_is_alone(classifier, calls, method, votes, no_repeat):
    tagger, words = common.BertTagger(classifier, votes), common.read_conll(TEST)[0]
    tagger.no_repeat = no_repeat
    documents = [words[1:2], [], words[2:4], words[4:24], [[], ["Lagos"]], words[1:2]]
    together = tagger.tag_documents(documents, method)
    assert len(calls) == 1
    for document, predictions in zip(documents, together, strict=True):
        assert predictions == [
            [(tag, pytest.approx(confidence, abs=1e-5), cast) for tag, confidence, cast in sentence]
            for sentence in tagger.tag_document(document, method)
        ]


@pytest.mark.parametrize("method", ["CMV", "First"])
def test_a_short_document_is_read_once(classifier, calls, method):
    tagger, repeating = common.BertTagger(classifier), common.BertTagger(classifier)
    repeating.no_repeat, tokenizer = False, classifier.tokenizer
    tagged = tagger.tag_document([["The"], ["the"]], method)
    assert [sum(word.votes.values()) for [word] in tagged] == [1, 1]
    ids = [tokenizer.vocab[piece] for piece in ("[CLS]", "The", "[SEP]", "the")]
    assert calls[0].tolist() == [ids + [classifier.pad_id] * (tagger.max_seq_len - 4)] * 2

    long = [words for words in common.read_conll(TEST)[0][:20] if "-DOCSTART-" not in words]
    assert tagger.tag_document(long, method) == repeating.tag_document(long, method)


@pytest.mark.parametrize("documentwise", [False, True])
@pytest.mark.parametrize("is_from_elsewhere", [False, True])
def test_evaluation_repeats_only_for_our_own_heads(
    classifier, calls, monkeypatch, documentwise, is_from_elsewhere
):
    monkeypatch.setattr(classifier, "task", replace(classifier.task, closing_sep=is_from_elsewhere))
    list(common.BertTagger(classifier).evaluate([["The"]], Settings(documentwise=documentwise)))
    assert ((calls[0] == classifier.tokenizer.vocab["The"]).sum() == 1) == is_from_elsewhere


def test_progress_is_told_within_a_document(classifier):
    tagger, shares = common.BertTagger(classifier), []
    with progress_callback(shares.append):
        # Windows that are alike count once, and under Single these two differ.
        tagger.tag_document([["The"], ["the"]], "Single")
    assert list(filter(None, shares)) == [0.5, 1]


def test_tag_many_keeps_texts_apart_and_in_order():
    texts = ["Ada left.", "", "Jordan came.", "Ada met\n-DOCSTART-\nJordan", " "] * 60
    found = RuleTagger().tag_many(iter(texts))
    assert [[entity.type for entity in entities] for entities in found] == [
        *(["PER"], [], ["LOC"], ["PER", "LOC"], [])
    ] * 60
    assert RuleTagger().tag_many([]) == []


@pytest.mark.parametrize(
    ("texts", "message"),
    [("Ada", "use tag"), (["Ada", None], r"texts\[1\] is"), (["", "a" * 10_001], r"texts\[1\]:1")],
)
def test_tag_many_names_a_bad_text(texts, message):
    with pytest.raises(InputError, match=message):
        RuleTagger().tag_many(texts)
