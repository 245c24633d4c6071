"""How text becomes the windows that a language model learns from."""

import gzip
import tempfile
import unicodedata
from argparse import Namespace
from dataclasses import fields

import pytest

from cmvner.taggers.bilstm.lm.config import DEFAULTS, LMConfig, config_for
from cmvner.taggers.bilstm.lm.text import FEWEST_CHARACTERS, PlainText, Streams

CLEAN = "".join(f"Línea {number} de España .\n" for number in range(100))


def text_of(content, tmp_path):
    (tmp_path / "text").write_bytes(content)
    return PlainText([str(tmp_path / "text")])


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", " \r\n\r\n").encode("utf-8-sig"),
        CLEAN.replace(" ", " \t").rstrip().encode("cp1252"),
        CLEAN.encode("utf-16"),
        unicodedata.normalize("NFD", CLEAN).encode(),
    ],
    ids=["gzip", "windows", "spacing", "utf-16", "decomposed"],
)
def test_the_form_of_a_file_changes_nothing(content, tmp_path):
    assert "".join(text_of(content, tmp_path)) == CLEAN


def test_a_character_seen_once_is_unknown(tmp_path):
    alphabet = text_of(f"{CLEAN}ø😀😀".encode(), tmp_path).alphabet
    decoded = [alphabet.entries[id_] for id_ in alphabet.encode("ñø😀\U0010ffff\ud800")]
    assert decoded == ["ñ", "<unk>", "😀", "<unk>", "<unk>"]


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("kinds", [50, 300], ids=["one-byte", "two-bytes"])
def test_windows_run_on_along_a_stream_and_stop_short_of_the_held_out_text(way, kinds, tmp_path):
    content = "".join(chr(0x4E00 + number * 7 % kinds) for number in range(1999)) + "\n"
    text = text_of(content.encode(), tmp_path)
    with tempfile.TemporaryFile() as spool:
        streams = Streams(text, spool, rows=2, backward=way < 0)
        windows, held_out = (
            [streams.window(n, 100)[1].tolist() for n in range(10)],
            streams.held_out(),
        )
    ids = text.alphabet.encode(content).tolist()
    trained = ids[1000:1950][::way]
    assert windows == [trained[start : start + 101] for start in (*range(0, 900, 100), 0)]
    assert held_out[1].tolist() == ids[1950:][::way]


@pytest.mark.parametrize("fewest", DEFAULTS)
def test_the_defaults_take_steps_on_the_least_text_that_they_are_for(fewest):
    length = max(fewest, FEWEST_CHARACTERS)
    config = config_for(length, Namespace(**{field.name: None for field in fields(LMConfig)}))
    assert config == DEFAULTS[fewest] and config.steps(length) >= 10
