import gzip
import io
import os
import sys

import pytest

from cmvner.corpus.lines import MAX_LINE_CHARACTERS, open_lines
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
    assert read(b"a\n" * 200_000 + b"K\xf6ln\x81\n")[-1] == "Köln\x81\n"


def test_windows_1252_that_is_valid_utf8_by_chance(read):
    assert read("Köln\nSpaß“\n".encode("cp1252")) == ["Köln\n", "Spaß“\n"]


def test_punctuation_of_windows_1252_may_follow_letters_of_latin1(read):
    assert read("España\n–\n".encode("cp1252")) == ["España\n", "–\n"]


@pytest.mark.parametrize("line", ["„Spaß“", "«\xa0été\xa0»", "ÉTÉ\xa0:", "AQUÍ»", "£é ½ œ."])
def test_windows_1252_is_not_taken_for_a_mix(read, line):
    assert read(f"Köln\n{line}".encode("cp1252")) == ["Köln\n", line]


@pytest.mark.parametrize("word", ["Köln", "Łódź", "it’s", "Москва", "東京", "😀"])
def test_a_mix_of_encodings_is_refused_at_the_later_line(read, word):
    with pytest.raises(InputError, match="file:3: this line is UTF-8, but line 1 is not"):
        read(b"Malm\xf6\n\n" + word.encode())
    with pytest.raises(InputError, match="file:3: this line is not UTF-8"):
        read(word.encode() + b"\n\nMalm\xf6\n")
    with pytest.raises(InputError, match="file:1: this line is not UTF-8"):
        read(word.encode() + b" Malm\xf6\n")


def test_a_given_encoding_reads_a_mix_as_it_is(read):
    assert read(b"K\xf6ln\nK\xc3\xb6ln\n", "cp1252") == ["Köln\n", "KÃ¶ln\n"]


def test_lines_after_the_head_must_fit_its_encoding(read, monkeypatch):
    monkeypatch.setattr("cmvner.corpus.lines.HEAD_BYTES", 64)
    filler = b"word\n" * 20
    assert read(filler + b"K\xc3\xb6ln")[-1] == "Köln"
    assert read(b"K\xf6ln\n" + filler + b"it\x92s")[-1] == "it’s"
    assert read(b"a" + "ö".encode() * 100) == ["a" + "ö" * 100]
    with pytest.raises(InputError, match="file:21: this line is not UTF-8"):
        read(filler + b"K\xf6ln")
    for late, cause in (b"K\xc3\xb6ln", "UTF-8, but line 1"), (b"\x81", "not Windows-1252"):
        with pytest.raises(InputError, match=f"file:22: this line is {cause}"):
            read(b"K\xf6ln\n" + filler + late)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_letter_may_show_late_in_a_long_line(read, encoding):
    line = "a " * 200_000 + "España\n"
    assert read(line.encode(encoding)) == [line]


def test_a_live_pipe_gives_each_line_as_it_comes_in_utf8(monkeypatch):
    reading_end, writing_end = os.pipe()
    # A read that would wait for more then fails the test, and does not hang it.
    os.set_blocking(reading_end, False)
    with os.fdopen(reading_end) as stdin, os.fdopen(writing_end, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        writer.write(b"plain\n")
        with open_lines("-", live=True) as source:
            lines = iter(source)
            assert (next(lines), source.may_wait) == ("plain\n", True)
            writer.write(b"K\xc3\xb6ln\nK\xf6ln\n")
            assert (next(lines), source.may_wait) == ("Köln\n", False)
            with pytest.raises(InputError, match=r"input:3: .* not UTF-8; .* --encoding cp1252"):
                next(lines)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_other_pipe_is_read_as_its_file_however_it_arrives(monkeypatch, encoding, pack):
    content = io.BytesIO(pack(TEXT.encode(encoding)))

    class Trickle(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            return content.readinto(memoryview(buffer)[:1])

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Trickle())))
    with open_lines("-") as lines:
        assert "".join(lines) == TEXT


def test_a_file_on_standard_input_is_never_live(monkeypatch, tmp_path):
    (tmp_path / "file").write_bytes(b"K\xf6ln\n")
    with (tmp_path / "file").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        with open_lines("-", live=True) as lines:
            assert (list(lines), lines.may_wait) == (["Köln\n"], False)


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
        (b"K\xf6ln\n\x81\n", "cp1252", "file:2: this line is not cp1252; check --encoding"),
        (b"\xef\xbb\xbfa\nK\xf6ln\n", None, "file:2: this line is not UTF-8"),
        (b"a\nK\xf6ln\n", "utf-8", "file:2: this line is not utf-8; check --encoding"),
        (b"a", "klingon", "klingon is not a text encoding"),
        (b"a", "zlib", "zlib is not a text encoding"),
        (b"PK\x03\x04\x14\x00\x00\x00 a workbook", None, "file:1: has a zero byte"),
        (gzip.compress(b"word\n" * 99, mtime=0)[:-9], None, "file: damaged gzip data"),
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
