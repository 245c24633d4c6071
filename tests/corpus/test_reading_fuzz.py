"""Random corpora, saved in every form, read back the same; damaged ones never lose a word."""

import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmvner.corpus.lines import open_lines
from cmvner.corpus.reading import looks_like_columns, read_corpus, stream_sentences
from cmvner.corpus.tags import Span, spans_of, tags_of
from cmvner.errors import InputError

AWKWARD = ['"', "'", ",", ";", "|", "#", "#rain", "O", "B-52", "1", "2", "1,5", "word", "tag"]
WORDS = st.sampled_from([*AWKWARD, "\xad", "<p>", "{", "-", "_", "Köln", "€", "“"]) | st.text(
    "abcXYZ09.,;#-é", min_size=1, max_size=6
)
TAGS = st.sampled_from(["O", "O", "O", "B-PER", "I-PER", "B-LOC", "I-creative-work"])
# A file of a few odd words can be truly ambiguous, so each corpus has this sentence somewhere.
PLAIN = (
    ["Ada", "Berg", "left", "the", "old", "town", "of", "Oslo", "last", "year"],
    tags_of([Span("PER", 0, 2), Span("LOC", 7, 8)], 10),
)


@st.composite
def corpora(draw):
    sentences = []
    for rows in draw(
        st.lists(st.lists(st.tuples(WORDS, TAGS), min_size=1, max_size=5), max_size=4)
    ):
        words, tags = zip(*rows, strict=True)
        sentences.append((list(words), tags_of(spans_of(tags), len(tags))))
    sentences.insert(draw(st.integers(0, len(sentences))), PLAIN)
    return sentences


def in_scheme(tags, scheme):
    written = list(tags)
    for kind, start, stop in spans_of(tags):
        if scheme == "iob1" and (start == 0 or tags[start - 1][2:] != kind):
            written[start] = f"I-{kind}"
        if scheme in ("iobes", "bilou"):
            last, single = "ES" if scheme == "iobes" else "LU"
            written[stop - 1] = f"{single if stop - start == 1 else last}-{kind}"
    return written


@st.composite
def tables(draw, sentences):
    separator = draw(st.sampled_from("\t ,;"))
    names = draw(
        st.sampled_from(
            [
                ("word", "tag"),
                ("word", "pos", "chunk", "tag"),
                ("id", "word", "tag", "nested"),
                ("sentence", "word", "pos", "tag"),
            ]
        )
    )
    has_header = "sentence" in names or draw(st.booleans())
    rows = [names] if has_header else []
    for number, (words, tags) in enumerate(sentences):
        for index, (word, tag) in enumerate(zip(words, tags, strict=True), start=1):
            cells = {"word": word, "tag": tag, "id": str(index), "sentence": str(number)}
            cells |= {"pos": "NN", "chunk": "I-NP", "nested": "O"}
            rows.append([cells[name] for name in names])
        if "sentence" not in names:
            rows.append(draw(st.sampled_from([[], [""] * len(names)])))
    text = io.StringIO()
    text.write(
        draw(st.sampled_from(["", "# exported for the project\n", "Our own corpus of news\n\n"]))
    )
    if separator in ",;" or (separator == "\t" and draw(st.booleans())):
        quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    else:
        text.writelines(separator.join(row) + "\n" for row in rows)
    return text.getvalue()


@st.composite
def saved(draw, sentences):
    scheme = draw(st.sampled_from(["iob2", "iob1", "iobes", "bilou"]))
    sentences = [(words, in_scheme(tags, scheme)) for words, tags in sentences]
    records = (json.dumps({"tokens": w, "tags": t}, ensure_ascii=False) for w, t in sentences)
    text = draw(tables(sentences)) if draw(st.integers(0, 5)) else "\n".join(records)
    text = text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    content = text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    return gzip.compress(content, mtime=0) if draw(st.booleans()) else content


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "file"


@settings(max_examples=400)
@given(sentences=corpora(), data=st.data())
def test_every_form_reads_back_as_the_corpus(path, sentences, data):
    path.write_bytes(data.draw(saved(sentences)))
    corpus = read_corpus(path)
    assert list(zip(corpus.words, corpus.tags, strict=True)) == sentences
    assert list(stream_sentences(path)) == corpus.words
    with open_lines(path) as lines:
        assert looks_like_columns(list(lines))


@settings(max_examples=300)
@given(sentences=corpora(), data=st.data())
def test_a_damaged_row_is_refused_at_its_line(path, sentences, data):
    lines = [line for words, tags in sentences for line in [*map("{}\t{}".format, words, tags), ""]]
    place = data.draw(st.sampled_from([i for i, line in enumerate(lines) if line]))
    word, tag = lines[place].split("\t")
    damage = [word, f"{word}\t", f"\t{tag}", f"{word}\t0", f"{word}\tB-", f"{word}\t{tag}\tx\tO"]
    lines[place] = data.draw(st.sampled_from(damage))
    path.write_text("\n".join(lines), encoding="utf-8")
    try:
        description = read_corpus(path).description
    except InputError as error:
        assert f"file:{place + 1}: " in str(error)
    else:
        assert "left out" in description or "header row" in description


PIECES = [*AWKWARD, "\t", "\t", " ", "\n", "\n", "\r", "B-X", "I-NP", "-DOCSTART-", "# newdoc", "²"]
PIECES += ['{"tokens":', '"tags":', '["O"]', "}", "sentence", "doc", "\x85", "\ufeff", "0", "1-2"]


@settings(max_examples=600)
@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join).map(str.encode))
def test_any_bytes_are_read_or_refused_in_one_line(path, content):
    path.write_bytes(content)
    for read in (lambda: read_corpus(path).words, lambda: list(stream_sentences(path))):
        try:
            sentences = read()
        except InputError as error:
            assert str(error).startswith(str(path)) and str(error).isprintable()
        else:
            assert all(sentences) and all(map(all, sentences))
