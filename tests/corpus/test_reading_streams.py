"""Reading words only, as `predict` does."""

import tracemalloc
from itertools import count, islice

import pytest

from cmvner.corpus.reading import looks_like_columns, sentences_from_lines, stream_sentences
from cmvner.errors import InputError

COLUMNS = [
    "Ada\nsang\n\nOslo\n",
    "<HEADLINE>\n\nAda\nsang\n\n# sent_id = 2\nOslo\n",
    "Ada\tB-PER\nsang\n\nOslo\t0\n",
    "Ada B-PER\nsang O\n\nOslo B-LOC\n",
    "Ada NNP\nsang VBD\n\nOslo NNP\n",
    "Ada\t0\nsang\t0\n\nOslo\t1\n",
    "1\tAda\tAda\tPROPN\n2\tsang\tsing\tVERB\n2.1\tit\tit\tPRON\n\n1\tOslo\tOslo\tPROPN\n",
    "sentence,word\n1,Ada\n1,sang\n2,Oslo\n",
    '{"tokens": ["Ada", "sang"]}\n{"tokens": ["Oslo"], "ner_tags": [5]}\n',
]
PROSE = [
    "Ada sang in Oslo.\n",
    "Hello\n",
    "She flew a B-52\n",
    "Ada sang\nKim left\n",
    "Dear Ada,\n\nWell, it rained.\nYes, it did.\n\nKim\n",
    "Ada sang, and left.\nKim came, and stayed.\n",
    "\tAda sang in Oslo.\n\tIt rained all day.\n",
    "# The news of the day\n\nAda sang in Oslo.\n",
    "阿达在奥斯陆唱歌。\n下雨了。\n",
    "",
]


def sentences(text, name="input"):
    return list(sentences_from_lines(text.splitlines(keepends=True), name))


@pytest.mark.parametrize("text", COLUMNS)
def test_words_are_read_with_or_without_tags(text):
    assert looks_like_columns(text.splitlines(keepends=True))
    assert sentences(text) == [["Ada", "sang"], ["Oslo"]]


@pytest.mark.parametrize("text", PROSE)
def test_prose_is_not_taken_for_columns(text):
    assert not looks_like_columns(text.splitlines(keepends=True))


def test_a_list_of_words_keeps_every_line():
    words = ["Word", "#", "#rain", "#####", '"', ",", "New York", "1,500", "<p>", "\xa0", "O", "a"]
    assert sentences("\n".join(words)) == [words]


def test_a_csv_of_one_column_has_a_header_once():
    assert sentences('word\na\n""""\nword\n', "input.csv") == [["a", '"', "word"]]


@pytest.mark.parametrize("text", ["Ada sang in Oslo", "Ada sang\nKim left\n", "a\nb\nc\nd\te\n"])
def test_words_are_never_cut_off_by_a_guess(text):
    with pytest.raises(InputError, match=r"running text|input:4: the row has 2 columns"):
        sentences(text)


def test_empty_input_has_no_sentences():
    assert sentences("") == sentences("\n \n") == []


def test_an_endless_input_is_read_as_it_comes():
    endless = (line for n in count() for line in (f"word{n}\tO\n", "\n"))
    assert list(islice(sentences_from_lines(endless, "input"), 2)) == [["word0"], ["word1"]]


@pytest.mark.parametrize("row", ["word-{}\n\n", '{{"tokens": ["word-{}"]}}\n'])
def test_memory_does_not_grow_with_the_input(tmp_path, row, monkeypatch):
    monkeypatch.setattr("cmvner.corpus.lines.HEAD_BYTES", 10_000)

    def peak(size):
        (tmp_path / "file").write_text("".join(map(row.format, range(size))))
        tracemalloc.start()
        try:
            assert sum(1 for _ in stream_sentences(tmp_path / "file")) == size
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1_500)  # The first run also fills the caches of patterns and tags.
    assert peak(15_000) <= 1.2 * peak(1_500)
