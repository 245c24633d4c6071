import numpy as np
import pytest
from support import DATA, TEST

import common
from cmvner.taggers.bert.network import Encoder
from cmvner.taggers.bert.sources import open_model
from cmvner.taggers.bilstm.embeddings.frozen_bert import FrozenBert


@pytest.fixture(scope="module")
def bert(tiny_bert):
    return FrozenBert(tiny_bert)


@pytest.fixture(scope="module")
def text():
    return common.read_conll(TEST)[0][1:120]


def test_each_word_is_read_once_with_context_in_about_one_pass(bert, tiny_bert, text):
    tokenizer, length = tiny_bert.tokenizer, min(256, tiny_bert.config.longest_window)
    words = [word for sentence in text for word in sentence] + ["-" * 900, "\u200b", "end"]
    pieces = [tokenizer.convert_tokens_to_ids(tokenizer.tokenize(word)) for word in words]
    windows = list(bert.windows([[], [words], [[]]]))
    assert [n for each in windows for n in range(len(words))[each.words]] == [*range(len(words))]
    assert [id_ for r in windows for id_ in r.token_ids[r.offsets]] == [own[0] for own in pieces]
    assert {len(each.token_ids) for each in windows} == {length}
    assert len(windows) * length < 1.25 * sum(map(len, pieces))
    for each in windows[1:-1]:
        assert length // 16 < each.offsets.min() <= each.offsets.max() < length - 1 - length // 16


def test_context_crosses_sentences_but_never_documents(bert, text):
    documents = [text[:1], [], text[1:], [[], ["Lagos"]]]
    together = bert.embed(documents)
    alone = np.concatenate([bert.embed([document]) for document in documents])
    np.testing.assert_allclose(together, alone, atol=4e-3)  # One step of float16.
    assert np.abs(bert.embed([text[:2]])[: len(text[0])] - together[: len(text[0])]).max() > 8e-3


def test_a_vector_is_the_mean_of_the_last_layers_at_the_first_piece(bert, text):
    [window] = bert.windows([text[:1]])
    ids = window.token_ids[None]
    rows = ids, np.arange(ids.size, dtype=np.int32)[None], np.zeros_like(ids)
    layers = list(Encoder.hidden_states(bert._reader.encoder, rows, None))
    expected = np.mean(layers[-4:], axis=0)[window.offsets]
    np.testing.assert_allclose(bert.embed([text[:1]]), expected, atol=4e-3)


@pytest.mark.parametrize("name", ["distilbert", "camembert", "electra-small"])
def test_other_encoders_give_the_same_vectors_once_saved(name, text, tmp_path):
    encoder = FrozenBert(open_model(DATA / "encoders" / name))
    encoder.save(tmp_path)
    found = encoder.embed([text[:9]])
    np.testing.assert_array_equal(FrozenBert.load(tmp_path).embed([text[:9]]), found)
    assert found.shape == (sum(map(len, text[:9])), encoder.width) and found.std() > 0
