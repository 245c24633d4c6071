"""Input past a limit is refused where it passes it, and the rest is never read."""

import gzip
import json

import pytest

from cmvner.corpus import json_values, lines
from cmvner.corpus.annotations import brat
from cmvner.corpus.lines import MAX_SENTENCE_WORDS
from cmvner.errors import InputError

RECORD = {"text": "Åsa sang", "label": [[0, 3, "PER"]], "checked": False}


@pytest.fixture
def short_lines(monkeypatch):
    for module in (lines, json_values, brat):
        monkeypatch.setattr(module, "MAX_LINE_CHARACTERS", 200)


def test_a_long_sentence_is_refused_before_the_rest_is_unpacked(read, tmp_path):
    # Whoever read on to the end would report the zero byte.
    (path := tmp_path / "big.gz").write_bytes(gzip.compress(b"a\tO\n" * 300_000 + b"\0"))
    with pytest.raises(InputError, match=f"big.gz:{MAX_SENTENCE_WORDS + 1}: the sentence is"):
        read(path)


@pytest.mark.parametrize("escaped", [True, False])
def test_an_array_on_one_line_may_pass_the_limit_of_a_line(read, short_lines, escaped):
    export = json.dumps([RECORD] * 300, ensure_ascii=escaped)
    assert read(export) == " | ".join(["-DOCSTART-/O | Åsa/B-PER sang/O"] * 300)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("large", [{"text": "a " * 200}, {"label": [[0, 1, "X"]] * 50}])
def test_a_record_may_not(read, short_lines, large, indent):
    with pytest.raises(InputError, match="record 2: the record is longer than the limit"):
        read(json.dumps([RECORD, RECORD | large], indent=indent))


def test_nor_may_a_brat_text(read, short_lines, tmp_path):
    (tmp_path / "a.txt").write_text("a\n" * 200)
    (tmp_path / "a.ann").touch()
    with pytest.raises(InputError, match=r"a\.txt:101: the file is longer than the limit"):
        read(tmp_path / "a.ann")
