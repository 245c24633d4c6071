import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import REFERENCE

from cmvner.corpus.prediction_alignment import align
from cmvner.corpus.predictions import (
    Dialect,
    parse_predictions,
    read_predictions,
    write_predictions,
)
from cmvner.corpus.reading import read_corpus
from cmvner.errors import InputError


def parse(text, name="a.tsv"):
    return parse_predictions(text.split("\n"), name, Dialect())


def written(predictions):
    out = io.StringIO()
    write_predictions(predictions, out)
    return out.getvalue()


@pytest.mark.parametrize(
    ("row", "has_gold", "has_confidences"),
    [
        ("{word}\t{gold}\t{tag}", True, False),
        ("{word}\t{tag}", False, False),
        ("{word}\t{gold}\t{tag}\t0.25", True, True),
        ("{word}\t{tag}\t0.25", False, True),
        ("{word} NNP B-NP {gold} {tag}", True, False),
        ("{word} NNP B-NP {tag}", False, False),
        ("{word} NNP {tag} .25", False, True),
        ("  {word}   {gold}  {tag} ", True, False),
        ("{word} NNP {gold}\t{tag}", True, False),
        ("{word}\t{gold} {tag}", True, False),
        ("{word}\t{gold} \t {tag}\t\t", True, False),
        ("{index}\t{word}\t{gold}\t{tag}", True, False),
        ("{index} {word} {tag}", False, False),
        ("{word} 0 {tag}", False, False),
    ],
)
def test_layouts(row, has_gold, has_confidences):
    words, gold, tags = ["I", "#1", "Oslo"], ["O", "B-X", "I-X"], ["B-Y", "O", "O"]
    rows = [row.format(index=i + 1, word=words[i], gold=gold[i], tag=tags[i]) for i in range(3)]
    file = parse("\n".join(rows))
    assert (file.words, file.predicted) == (words, tags)
    assert file.gold == (gold if has_gold else None)
    assert file.confidences == ([0.25] * 3 if has_confidences else None)


CORPUS_FORMS = {
    "header": "word\tgold\tpred\nAda\tB-X\tO\n,\tO\tO\n\nOslo\tB-Y\tB-Y",
    "title": "The second run of May\n\nAda B-X O\n, O O\n\nOslo B-Y B-Y",
    "quotes": '"Ada"\t"B-X"\t"O"\n","\t"O"\t"O"\n\n"Oslo"\t"B-Y"\t"B-Y"',
    "CSV": 'Ada,B-X,O\n",",O,O\n,,\nOslo,B-Y,B-Y',
    "sentence column": "sentence;word;gold;pred\n1;Ada;B-X;O\n1;,;O;O\n2;Oslo;B-Y;B-Y",
    "named order": "y_pred|y_true|token\nO|B-X|Ada\nO|O|,\n\nB-Y|B-Y|Oslo",
    "column of notes": "word;gold;pred;note\nAda;B-X;O;why?\n,;O;O;\n;;;\nOslo;B-Y;B-Y;",
    "index starts again": "1 Ada B-X O\n2 , O O\n1 Oslo B-Y B-Y",
    "markup": "# newdoc\nAda B-X O\n# a remark of ours\n, O O\n<p>\nOslo B-Y B-Y",
    "pasted": "Ada NNP B-X\tO\n, , O\tO\n\t\nOslo NNP B-Y\tB-Y",
}


@pytest.mark.parametrize("form", CORPUS_FORMS)
def test_a_prediction_file_may_have_any_form_of_a_corpus(form):
    file = parse(CORPUS_FORMS[form])
    assert file.sentences(file.words) == [["Ada", ","], ["Oslo"]]
    assert (file.gold, file.predicted) == (["B-X", "O", "B-Y"], ["O", "O", "B-Y"])


@pytest.mark.parametrize("form", sorted(CORPUS_FORMS.keys() - {"named order", "markup"}))
def test_the_same_file_read_as_a_corpus_has_the_same_words_and_gold(tmp_path, form):
    (tmp_path / "file").write_text(CORPUS_FORMS[form])
    corpus = read_corpus(tmp_path / "file")
    assert (corpus.words, corpus.tags) == ([["Ada", ","], ["Oslo"]], [["B-X", "O"], ["B-Y"]])


def test_a_confidence_may_have_a_decimal_comma():
    assert parse("Ada;B-X;0,25\nsang;O;1").confidences == [0.25, 1]


def test_numbers_make_no_breaks_in_a_file_with_blank_lines():
    file = parse("1 a O O\n2 b O O\n1 c O O\n2 d O O\n\n1 e O O")
    assert file.sentences(file.words) == [["a", "b", "c", "d"], ["e"]]


def test_words_that_count_upwards_are_no_index():
    file = parse("1\tO\tO\n2\tO\tB-X")
    assert (file.words, file.gold) == (["1", "2"], ["O", "O"])


def test_comments_markers_and_boundaries():
    file = parse("-DOCSTART-\n\n# sent_id = 1\n# O O 1\n#tag O O 1\n-X-\nb O B-X 1\n\n\n")
    assert file.sentences(file.words) == [["-DOCSTART-"], ["#", "#tag"], ["b"]]
    assert (file.predicted, file.line_numbers) == (["O", "O", "O", "B-X"], [1, 4, 5, 7])


def test_the_originals_file_survives_windows_gzip_and_a_round_trip(tmp_path):
    text = (REFERENCE / "output" / "context-CMV.tsv").read_text(encoding="utf-8")
    path = tmp_path / "copy.tsv.gz"
    path.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    assert written(read_predictions(path)) == text


TAG = st.sampled_from(["O", "B-PER", "I-PER", "S-A-B", "B"])
WORD = st.sampled_from(["a", "O", "B-PER", "#", "0.5", "1", "2", "New York", "\u00a0", "\u2028"])


@given(st.lists(st.lists(st.tuples(WORD, TAG, TAG), min_size=1), min_size=1), st.data())
def test_each_of_our_forms_is_written_as_it_was_read(sentences, data):
    row = data.draw(st.sampled_from(["{0}\t{1}\t{2}", "{0}\t{2}"]))
    row += data.draw(st.sampled_from(["\n", "\t0.5000\n"]))
    text = "".join("".join(row.format(*word) for word in each) + "\n" for each in sentences)
    file = parse(text)
    assert file.sentences(file.words) == [[word[0] for word in each] for each in sentences]
    assert written(file) == text


@given(st.lists(st.sampled_from([*"aOB-0.#\t \n\n", "B-X", "-X-", "-DOCSTART-"])).map("".join))
def test_any_text_is_read_or_refused_with_its_line(text):
    try:
        file = parse(text)
    except InputError as error:
        assert 1 <= int(str(error).split(":")[1]) <= text.count("\n") + 1
    else:
        assert len(file.words) == len(file.predicted) == len(file.line_numbers)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tO\nb\tO\tO\nc\tO\tO", "a.tsv:1: the row has 2 columns and the others have 3"),
        ("a O\nNew York B-LOC\nc O", "a.tsv:2: the row has 3 columns .* tabs"),
        ("a\tO\tO\nb\t\tO\nc\tO\tO", 'a.tsv:2: "" is not a tag'),
        ("a\t0\tO\nb\t0\tO\nc\tB-X\tO", "a.tsv:1: .* the letter O"),
        ("a\tO\t0\nb\tO\t0\nc\tO\tB-X", "a.tsv:1: .* the letter O"),
        ("a\tO\t0.5\nb\tO\thigh", 'a.tsv:2: "high" is not a number'),
        ("a\tO\n" * 2000 + "b\t[PAD]", r'a.tsv:2001: "\[PAD\]" is not a tag'),
    ],
    ids=range(7),
)
def test_a_faulty_line_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("\nÅ O\nc O", "b.tsv:3: has the word 'c' where a.tsv:2 has 'b'"),
        ("Å O", "a.tsv:2: has the word 'b', but b.tsv ends at line 1"),
        ("Å O\nb O\nc O", "b.tsv:3: has the word 'c', but a.tsv ends at line 2"),
        ("Å O\n\uff42 O", r"'\\uff42' where a.tsv:2 has 'b'"),
        ("Å B-X O\nb B-X O", "b.tsv:2: the gold tag B-X marks other entities than I-X at a.tsv:2"),
        ("\n", "b.tsv: has no words"),
    ],
)
def test_files_for_different_texts_are_refused(other, message):
    with pytest.raises(InputError, match=message):
        align([parse("Å B-X O\nb I-X O"), parse(other, "b.tsv")])


def test_the_earliest_difference_of_any_file_is_named():
    files = [parse("a O\nb O"), parse("a O\nx O", "b.tsv"), parse("x O\nb O", "c.tsv")]
    with pytest.raises(InputError, match=r"^c\.tsv:1"):
        align(files)


def test_gold_and_breaks_come_from_the_first_file_with_gold(capsys):
    without_gold = parse("a B-X\n\nb I-X\nc I-X", "b.tsv")
    split_gold = parse("a B-X O\n\nb B-X O\nc O O", "c.tsv")
    first, *_ = align([without_gold, parse("a B-X O\nb E-X O\nc O O"), split_gold])
    assert first.sentences(first.gold) == [["B-X", "I-X", "O"]]
    assert first.predicted == ["B-X", "B-X", "I-X"]
    assert "b.tsv:3: sentence breaks differ from those of a.tsv" in capsys.readouterr().err
