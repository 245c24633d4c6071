"""Static vectors, in each form in which users have them."""

import gzip
import pickle

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model

from cmvner.errors import InputError
from cmvner.settings import Settings
from cmvner.taggers.bilstm.embeddings.vectors import WordVectors

WORDS = ["Málaga", "málaga", "year##", "a0", "twin"]
VECTORS = np.float32([[1, -2, 0.5], [3, 4, 5e-3], [6, 7, 8], [9, 10, 11], [1, -2, 0.5]])
GLOVE = "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in zip(WORDS, VECTORS, strict=True))
TEXT = "5 3\n" + GLOVE
BINARY = b"5 3\n" + b"".join(
    w.encode() + b" " + v.tobytes() + b"\n" for w, v in zip(WORDS, VECTORS, strict=True)
)


def read(folder, content, name="vectors"):
    (folder / name).write_bytes(content)
    return WordVectors.read(str(folder / name))


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "word2vec.vec": TEXT.encode(),
        "glove.txt": GLOVE.encode(),
        "windows.txt": (TEXT + "\n").replace("\n", " \r\n").encode("utf-8-sig"),
        "latin.txt": GLOVE.encode("cp1252"),
        "wide.txt": TEXT.encode("utf-16"),
        "tabs.tsv": GLOVE.replace(" ", "\t").encode(),
        "spaced.txt": (GLOVE + ". . . 1 2 3\n").encode(),
        "spaced-first.txt": ("New York 1 2 3\n" + GLOVE).encode(),
        "repeated.txt": (GLOVE + "a0 1 2 3\n").encode(),
        "text.vec.gz": gzip.compress(TEXT.encode()),
        "word2vec.bin": BINARY,
        "repeated.bin": BINARY.replace(b"5", b"6", 1) + b"a0 " + bytes(12),
        "word2vec.bin.gz": gzip.compress(BINARY),
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_form_gives_the_same_vectors(tmp_path, name, content):
    np.testing.assert_array_equal(read(tmp_path, content, name).embed([[WORDS]]), VECTORS)


def test_a_space_in_a_binary_files_word_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"vector of 'New' is unreadable.*as text"):
        read(tmp_path, BINARY.replace(b"a0 ", b"New York "))


def test_words_are_looked_up_in_flairs_order(tmp_path):
    keyed = KeyedVectors(3)
    keyed.add_vectors(WORDS, VECTORS)
    keyed.save_word2vec_format(str(tmp_path / "file"), binary=True)
    found = WordVectors.read(str(tmp_path / "file")).embed(
        [[["MÁLAGA", "Year19"], []], [["A7", "x"]]]
    )
    np.testing.assert_array_equal(found, [*VECTORS[1:4], [0, 0, 0]])


@pytest.fixture(scope="module")
def fasttext(tmp_path_factory):
    model = FastText([WORDS] * 3, vector_size=16, min_count=1, bucket=50, epochs=1, workers=1)
    save_facebook_model(model, str(path := tmp_path_factory.mktemp("fasttext") / "model.bin"))
    return model.wv, path.read_bytes()


def test_fasttext_spells_out_unknown_words_even_once_saved(fasttext, tmp_path):
    words, vectors = ["Málaga", "Málagas", "🙂"], read(tmp_path, fasttext[1])
    vectors.save(tmp_path)
    for each in (vectors, WordVectors.load(tmp_path)):
        np.testing.assert_allclose(each.embed([[words]]), fasttext[0][words], atol=1e-7)
    assert vectors.embed([[["\ud800", ""]]]).shape == (2, 16)


def test_fasttext_that_is_cut_short_or_gzipped(fasttext, tmp_path):
    for size in (20, 100, 1000, 3700):
        with pytest.raises(InputError, match="cut short"):
            read(tmp_path, fasttext[1][:size])
    with pytest.raises(InputError, match="gunzip"):
        read(tmp_path, gzip.compress(fasttext[1]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no vectors; --word_vectors"),
        (b"Ada\tB-PER\n", "vectors:1: expected a word"),
        (TEXT.replace("7.0 ", "").encode(), "vectors:4: expected a word and 3 numbers"),
        (TEXT.replace("7.0", "7 7").encode(), "vectors:4: expected a word and 3 numbers"),
        (TEXT.replace("5", "9", 1).encode(), "ends after 5 of the 9 words"),
        (BINARY[:-9], "cut short"),
        (b"99999999999" + BINARY, "promises 999,999,999,995 vectors"),
        (BINARY.replace(np.float32(7).tobytes(), np.float32("nan").tobytes()), '"year##" is not'),
        (gzip.compress(BINARY), "rename it"),
        (gzip.compress(BINARY)[:-12], "cut short"),
        (pickle.dumps(VECTORS), "is a pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_coverage_is_told(tmp_path, capsys):
    (tmp_path / "file").write_text(TEXT, "utf-8")
    settings = Settings(word_vectors=[str(tmp_path / "file")])
    WordVectors.from_settings(settings, [["MÁLAGA", "is", "not", "here"]])
    assert "covers 25.0% of the training words" in (err := capsys.readouterr().err)
    assert "warning" in err
