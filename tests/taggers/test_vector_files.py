import numpy as np
import pytest

from cmvner.errors import InputError
from cmvner.taggers.vector_files import read_vector_file


def as_text(words):
    return b"%d 2\n" % len(words) + b"".join(b"%s %d 1 \n" % (w, n) for n, w in enumerate(words))


def as_binary(words):
    rows = (w + b" " + np.float32([n, 1]).tobytes() + b"\n" for n, w in enumerate(words))
    return b"%d 2\n" % len(words) + b"".join(rows)


@pytest.fixture
def read(tmp_path):
    def row_of_each_word(content):
        (tmp_path / "file").write_bytes(content)
        file = read_vector_file(str(tmp_path / "file"), "cure")
        return {word: vector[0] for word, vector in zip(file.words, file.vectors, strict=True)}

    return row_of_each_word


@pytest.mark.parametrize("form", [as_text, as_binary])
def test_words_that_are_cut_inside_a_character_are_left_out(read, form, capsys):
    words = [b"larg\xc3", "más".encode(), "東京".encode()[:-1], "niño".encode()]
    assert read(form(words)) == {"más": 1, "niño": 3}
    assert "a part of a character left out: 2" in capsys.readouterr().err


@pytest.mark.parametrize("form", [as_text, as_binary])
def test_a_repeated_word_keeps_its_first_vector(read, form):
    assert read(form([b"a", b"a", b"b"])) == {"a": 0, "b": 2}


def test_a_mix_of_encodings_is_refused(read):
    with pytest.raises(InputError, match="file:3: this line is not UTF-8"):
        read(as_text(["más".encode(), "niño".encode("cp1252")]))
