import gzip
import io
import os
import sys

import pytest

from cmvner.corpus.limits import MAX_LINE_CHARACTERS
from cmvner.corpus.lines import open_lines
from cmvner.errors import InputError

TEXT = "plain\nÅsa’s café\r\n5 €\rend"


@pytest.fixture
def read(tmp_path):
    def lines_of(content, encoding=None):
        (tmp_path / "file").write_bytes(content)
        with open_lines(tmp_path / "file", encoding) as lines:
            return list(lines)

    return lines_of


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
def test_encoding_and_gzip_are_worked_out_and_line_ends_kept(read, encoding, pack):
    assert read(pack(TEXT.encode(encoding))) == ["plain\n", "Åsa’s café\r\n", "5 €\r", "end"]


def test_only_lf_and_cr_end_a_line(read):
    line = "a\x85b\x0bc\x0cd\x1ce\u2028f\x96\ufeff\n"
    assert read(line.encode()) == [line]


def test_latin1_may_show_late_and_have_bytes_that_windows_lacks(read):
    assert read(b"a\n" * 100_000 + b"K\xf6ln\x81\n")[-1] == "Köln\x81\n"


def test_windows_1252_that_is_valid_utf8_by_chance(read):
    assert read("Köln\nSpaß“\n".encode("cp1252")) == ["Köln\n", "Spaß“\n"]


def test_punctuation_of_windows_1252_may_follow_letters_of_latin1(read):
    assert read("España\n–\n".encode("cp1252")) == ["España\n", "–\n"]


def test_the_first_line_beyond_ascii_settles_a_mix_of_encodings(read):
    assert read(b"K\xf6ln\nK\xc3\xb6ln\n") == ["Köln\n", "KÃ¶ln\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_letter_may_show_late_in_a_long_line(read, encoding):
    line = "a " * 200_000 + "España\n"
    assert read(line.encode(encoding)) == [line]


def test_a_pipe_gives_each_line_as_it_comes_and_names_its_encoding(monkeypatch, capsys):
    reading_end, writing_end = os.pipe()
    # A read that would wait for more then fails the test, and does not hang it.
    os.set_blocking(reading_end, False)
    with os.fdopen(reading_end) as stdin, os.fdopen(writing_end, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        writer.write(b"plain\n")
        with open_lines("-") as source:
            lines = source.announced()
            assert (next(lines), capsys.readouterr().err) == ("plain\n", "")
            writer.write(b"K\xf6ln\n")
            assert next(lines) == "Köln\n"
    assert capsys.readouterr().err.startswith("standard input: Windows-1252; ")


def test_a_given_encoding_wins(read):
    assert read("Łódź".encode("iso-8859-2"), "iso-8859-2") == ["Łódź"]


def test_standard_input_is_read_and_left_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"K\xf6ln\n"))))
    with open_lines("-") as lines:
        assert list(lines) == ["Köln\n"]
    del lines
    assert not sys.stdin.closed


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (b"K\xc3\xb6ln\nK\xf6ln\n", None, "file:2: this line is not UTF-8"),
        (b"K\xf6ln\n\x81\n", None, "file:2: this line is not Windows-1252; check --encoding"),
        (b"a\nK\xf6ln\n", "utf-8", "file:2: this line is not utf-8; check --encoding"),
        (b"a", "klingon", "klingon is not a text encoding"),
        (b"a", "zlib", "zlib is not a text encoding"),
        (b"PK\x03\x04\x14\x00\x00\x00 a workbook", None, "file:1: has a zero byte"),
        (gzip.compress(b"word\n" * 99)[:-9], None, "file: damaged gzip data"),
        ("ab".encode("utf-16")[:-1], None, "file: cannot be decoded"),
    ],
)
def test_refusals(read, content, encoding, message):
    with pytest.raises(InputError, match=message):
        read(content, encoding)


def test_the_line_limit_is_exact(read):
    assert len(read(b"a" * MAX_LINE_CHARACTERS + b"\r\nb")) == 2
    with pytest.raises(InputError, match="file:2: the line is longer than the limit"):
        read(b"a\n" + b"a" * (MAX_LINE_CHARACTERS + 1))


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), (".", "Is a directory")])
def test_a_path_that_is_no_file(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause), open_lines(tmp_path / name):
        pass
