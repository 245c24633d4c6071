import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from support import REFERENCE, TEST, tiny_run

import common
from cmvner.corpus.documents import document_ranges, share_of, shuffled_within_documents
from cmvner.run.records import read_record

TEXTS = st.lists(st.sampled_from([["-DOCSTART-"], ["a"], ["b"], ["c"]]), min_size=1, max_size=30)


@given(TEXTS)
def test_a_shuffle_keeps_each_sentence_in_its_document(text):
    order = shuffled_within_documents(text)
    assert document_ranges([text[number] for number in order]) == document_ranges(text)
    assert all(sorted(order[d.start : d.stop]) == list(d) for d in document_ranges(text))


@given(TEXTS, st.integers(0, 9))
def test_a_larger_share_holds_a_smaller_one(text, seed):
    tiny, half, whole = (share_of(text, share, seed) for share in (1e-9, 0.5, 1))
    assert set(tiny) <= set(half) and whole == list(range(len(text)))
    assert (len(tiny), len(half)) == (1, max(1, round(len(text) / 2)))


def test_shuffled_predictions_are_written_in_the_texts_own_order(cli, tmp_path):
    def rows(name, corpus, *more):
        loaded = "--use_ner_model", "--ner_model_dir", REFERENCE / "ner-model", "--documentwise"
        flags = "--test_data", corpus, "--output_dir", tmp_path, "--output_file", name
        assert cli(*loaded, *flags, *more).status == 0
        return (tmp_path / f"output/{name}-D-CMV.tsv").read_text("utf-8").split("\n\n")[:-1]

    words, tags = common.read_conll(TEST)
    order = shuffled_within_documents(words)
    assert order != sorted(order)
    sentences = TEST.read_text("utf-8").split("\n\n")
    (tmp_path / "mixed.tsv").write_text("\n\n".join(sentences[i] for i in order) + "\n", "utf-8")
    by_flag = rows("flag", TEST, "--shuffle_sentences")
    assert [by_flag[number] for number in order] == rows("by-hand", tmp_path / "mixed.tsv")
    assert [sentence.count("\n") + 1 for sentence in by_flag] == list(map(len, tags))


def test_training_windows_are_shuffled_too(cli, small_corpus, tmp_path):
    flags = tiny_run(small_corpus, tmp_path, "--dry_run")
    assert cli(*flags).out != cli(*flags, "--shuffle_sentences").out


def test_a_frozen_encoder_on_a_share_of_the_data(cli, small_corpus, tiny_bert, tmp_path):
    more = "--freeze_encoder", "--crf", "--train_share", 0.5, "--max_seq_length", 128, "--nocontext"
    outcome = cli(*tiny_run(small_corpus, tmp_path, *more, "--checkpoint_dir", tmp_path / "saved"))
    assert outcome.status == 0, outcome.err
    record = read_record(tmp_path / "results/results-output.json")
    assert record["training"]["windows_seen"] == 2 * 20
    for name, array in load_file(tmp_path / "model/model.safetensors").items():
        if name.startswith("bert."):
            before = tiny_bert.weights.read(name.removeprefix("bert."))
            assert np.array_equal(array, before) or np.array_equal(array.T, before), name
        else:
            assert array.any(), name
