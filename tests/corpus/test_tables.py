"""Tables that are easy to misread: records, prose, WebAnno's files, and gold files in `compare`."""

import csv
import io
import json
import unicodedata

import pytest

from cmvner.corpus.gold import read_pair
from cmvner.corpus.inputs import InputOptions, Inputs
from cmvner.corpus.predictions import Dialect, parse_predictions
from cmvner.corpus.read_options import ReadOptions
from cmvner.errors import InputError


@pytest.fixture
def texts(tmp_path):
    """The id and the words of each sentence that `predict` would tag."""

    def read(name, content, quoting=None, **options):
        (tmp_path / name).write_bytes(content.encode())
        options = InputOptions(reading=ReadOptions(quoting=quoting), **options)
        (inputs := Inputs([str(tmp_path / name)], options)).check()
        sentences = inputs.sentences(lambda: None)
        return [(sentence.origin.id, " ".join(sentence.words)) for sentence in sentences]

    return read


def records(separator, count, others):
    rows = [("id", "text"), *((str(n), others.get(n, "Ada left")) for n in range(1, count + 1))]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(("first", "last"), [(2, 3), (250, 280)])
def test_a_stray_quote_swallows_no_record(texts, separator, first, last):
    content = records(separator, 300, {first: '"Never again', last: 'a screen of 27"'})
    with pytest.raises(InputError, match=f"a.csv:{first + 1}: .* line {last + 1}; "):
        texts("a.csv", content)
    assert len(texts("a.csv", content, quoting="none")) == 300


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"Hello, Ada\nBest, Kim"\n',
        'id,text\n1,"Hello,Ada\nBest,Kim"\n',
        'text,id\n"Hello, Ada\nBest, Kim",1\n',
        'id\ttext\n1\t"Hello, Ada\nBest, Kim"\n',
    ],
)
def test_a_text_may_have_commas_on_several_lines(texts, content):
    found = texts("a.csv", content)
    assert {id for id, _ in found} == {"1"}
    assert " ".join(words for _, words in found) == "Hello , Ada Best , Kim"


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("header", [("text", "label"), ("id", "text"), ("author", "text")])
@pytest.mark.parametrize(
    "text",
    [
        "Hello,\nmy parcel never came",
        "Dear Sir,\n\nIt never came\n\nRegards,\nElena",
        "Prices rose to\n1,200 euros in Oslo",
        "Hello,Ada\nit never came",
    ],
)
def test_letters_are_read_as_python_writes_them(texts, quoting, header, text):
    writer = csv.DictWriter(file := io.StringIO(), header, quoting=quoting, extrasaction="ignore")
    writer.writeheader()
    writer.writerows({"id": n, "author": "bo", "label": "late", "text": text} for n in (1, 2))
    found = "".join(words for _, words in texts("a.csv", file.getvalue()))
    assert found.replace(" ", "") == "".join(text.split()) * 2


def test_a_stray_quote_shows_without_ids(texts):
    with pytest.raises(InputError, match=r"a\.csv:2: .* line 4; "):
        texts("a.csv", 'text,label,note\n"We won,pos,\nAda left,neg,\nA 27",pos,\nBye now,neg,\n')


@pytest.mark.parametrize("place", [1, 250])
@pytest.mark.parametrize(
    ("cell", "words"),
    [('"No" said Ada', '" No " said Ada'), ('"No more', '" No more'), ('"a ""b"""', 'a " b "')],
)
def test_a_row_of_tabs_is_read_alike_anywhere(texts, place, cell, words):
    found = texts("a.tsv", records("\t", 300, {place: cell}))
    assert (len(found), found[place - 1]) == (300, (str(place), words))


def test_a_text_does_not_spill_into_an_empty_column(texts):
    content = "id,text,note\n1,Ada left,\n2,{}\n3,Kim came,\n"
    for row in ("To Oslo, Norway", "To the U.S., Canada"):
        with pytest.raises(InputError, match=r'a\.csv:3: the text seems to go on in "note"'):
            texts("a.csv", content.format(row))
    assert texts("a.csv", content.format("To Oslo., check this"))[1] == ("2", "To Oslo .")
    for row in ("To Oslo,checked", '"To Oslo", checked'):
        assert texts("a.csv", content.format(row))[1] == ("2", "To Oslo")
    assert texts("a.csv", content.format("To Oslo, checked"), quoting="csv")[1] == ("2", "To Oslo")


def test_a_lone_text_keeps_its_commas_and_spaces(texts):
    assert texts("a.csv", "text\nWe won 2, 1 lost\n") == [(None, "We won 2 , 1 lost")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.txt",
            "Minutes by Ada\n\nTime\tSpeaker\tText\nNoon\tKim\tWe met.\nLate\tBo\tWe left.\n",
        ),
        ("a.txt", "Ada Lovelace USA\nElena Tanaka JPN\n\nMaren Jordan FIN\n"),
        ("a.txt", "Ada sent us this.\nid\ttext\na\tWe met\nb\tWe left\n"),
        ("a.txt", "Minutes\nAda and Kim\nid\ttext\na\tWe met\nb\tWe left\n"),
        ("a.txt", "Ada\tOslo\nElena\tTurku\n"),
        ("a.txt", "Ada,1815\nElena,1990\n"),
        ("a.txt", "Ada chose plan B\nKim chose plan E\n"),
        ("a.txt", "Read, comment, share\nthen go, or stay, or not\n"),
        ("a.txt", "| id | text |\n|---|---|\n| 1 | Ada went home |\n| 2 | Kim left us |\n"),
        ("a.txt", "# My best friends\n\nAda\nElena\n"),
    ],
)
def test_prose_loses_no_word(texts, name, content):
    found = "".join(words for _, words in texts(name, content))
    assert found.replace(" ", "") == "".join(content.split())


@pytest.mark.parametrize("title", ["Our posts\t", "Export of 3 May"])
def test_a_title_is_left_out_whatever_the_files_name(texts, title):
    assert texts("a.txt", f"{title}\nid\ttext\na\tAda left\n") == [("a", "Ada left")]


def test_one_column_is_a_list_of_names_or_a_sentences_words(texts):
    assert texts("a", "Oslo\nUSA\nRome\n") == [(None, "Oslo"), (None, "USA"), (None, "Rome")]
    for sentence in ("Ada Maria Holt sang", "Ada Maria Holt !", "ADA HOLT SANG", "דנה רון שרה"):
        assert texts("a", sentence.replace(" ", "\n")) == [(None, sentence)]


@pytest.mark.parametrize("content", ['{"id": "a", "text": "Ada left"}\n', "id,text\na,Ada left\n"])
def test_records_stay_records_with_a_document_per_line(texts, content):
    options = {"forms": frozenset({"text"}), "document_per": "line"}
    assert texts("a", content, **options) == [("a", "Ada left")]
    assert "text" in texts("a", content, is_form_given=True, **options)[0][1]


@pytest.mark.parametrize("before", ["", "a O\n\n" * 1001])
def test_a_type_may_hold_spaces_in_a_file_that_spaces_divide(read, before):
    rows = "born O\nin O\nMay B-Date of Birth\n1990 I-Date of Birth\n"
    assert read(before + rows).endswith("in/O May/B-Date of Birth 1990/I-Date of Birth")


@pytest.mark.parametrize("row", ["Ada B-PER Q42", "Ada B-PER sang O", "Ada B-PER 0.9"])
def test_another_cell_is_no_part_of_a_type(read, row):
    with pytest.raises(InputError, match="file:3: the row has"):
        read(f"a O\nb O\n{row}\n")


def test_a_stray_word_makes_no_new_type(read):
    with pytest.raises(InputError, match="file:2: the row has 3 columns"):
        read("Ada B-PER\nLovelace I-PER extra\nis O\n")
    found = read("May B-Date\nis O\nthe O\n1990 B-Date of birth\ncook B-job title\n")
    assert found.endswith("1990/B-Date of birth cook/B-job title")


def test_a_type_has_no_spaces_after_other_columns(read):
    with pytest.raises(InputError, match="file:3: the row has 4 columns"):
        read("a DT O\nb NN O\nAda NNP B-PER checked\n")


def test_both_types_of_a_prediction_may_hold_spaces():
    file = parse_predictions(["in O O", "1990 B-Date of Birth B-Due Date"], "a", Dialect())
    assert (file.gold[1], file.predicted[1]) == ("B-Date of Birth", "B-Due Date")


@pytest.mark.parametrize("row", ["{}\t{}\n", "{},{}\n", "{} {}\n", "{} -X- _ {}\n"])
def test_blank_words_outside_entities_are_left_out_and_counted(read, row):
    rows = [("", "O"), ("Ada", "B-PER"), ("", "O"), ("sang", "O"), ("to", "O"), ("us", "O")]
    assert read("".join(row.format(*each) for each in rows)) == "Ada/B-PER sang/O to/O us/O"
    assert "blank words left out: 2" in read.notes


@pytest.mark.parametrize("word", ["\n", "\n\n", " \r\n "])
@pytest.mark.parametrize(("header", "row"), [("word,tag", "{},{}"), ("sent;word;tag", "1;{};{}")])
def test_a_line_break_as_a_quoted_word_is_blank_too(read, header, row, word):
    rows = [("Ada", "B-PER"), (f'"{word}"', "O"), ("sang", "O"), ("to", "O"), ("us", "O")]
    content = "\n".join([header, *(row.format(*each) for each in rows)])
    assert read(content) == "Ada/B-PER sang/O to/O us/O"
    with pytest.raises(InputError, match=f"file:{7 + word.count(chr(10))}: "):
        read(f"{content}\n{row.format('all', '0')}")


def test_types_may_hold_spaces_where_no_word_is_outside(read):
    assert read("Ada B-First Name\nOslo B-City\n") == "Ada/B-First Name Oslo/B-City"


def test_lists_in_a_tables_cells_are_refused_by_name(read):
    with pytest.raises(InputError, match=r"is a list, not a tag; export JSON Lines"):
        read("tokens,ner_tags\n['Oslo'],['B-LOC']\n")


def test_a_sentences_text_may_stand_above_its_numbered_words(read):
    sentence = (
        "; Ada가 왔다\n$<Ada:PS>가 왔다\n1\tAda\tNNP\tB_PS\n1\t가\tJKS\tO\n2\t왔다\tVV\tO\n\n"
    )
    assert read(sentence * 2) == "Ada/B-PS 가/O 왔다/O | Ada/B-PS 가/O 왔다/O"


NAMED_ENTITY = "de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|value"


def webanno(*rows, layers=(NAMED_ENTITY,)):
    header = "#FORMAT=WebAnno TSV 3.3\n" + "".join(f"#T_SP={layer}\n" for layer in layers)
    return header + "\n\n#Text=a, b\n" + "".join(row.replace(" ", "\t") + "\t\n" for row in rows)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1-1 0-1 a X[1]", "1-2 2-3 b X[1]", "1-3 4-5 c X[2]"], "a/B-X b/I-X c/B-X"),
        (["1-1 0-1 a X", "1-2 1-2 b X", "1-3 3-4 c _", "2-1 5-6 d _"], "a/B-X b/B-X c/O | d/O"),
        (["1-1 0-1 a Y[2]|X[1]", "1-2 2-3 b X[1]|Z[3]", "1-3 4-5 c Z[3]"], "a/B-X b/I-X c/O"),
        (["1-1 0-8 😊Oslo's _", "1-1.1 2-6 Oslo LOC"], "😊/O Oslo/B-LOC 's/O"),
        (["1-1 0-1 a X[1]", "1-2 2-4 bc _", "1-2.1 2-3 b X[1]"], "a/B-X b/I-X c/O"),
        ([r"1-1 0-3 a\_b X\_Y\|Z", r"1-2 4-6 \_ _", "1-3 7-8 # _"], r"a_b/B-X_Y|Z \_/O #/O"),
    ],
)
def test_webanno(read, rows, expected):
    assert read(webanno(*rows)) == expected


def test_webannos_header_names_the_column(read):
    layers = ["dkpro.POS|PosValue", "webanno.custom.Name|kind"]
    assert read(webanno("1-1 0-1 a NN X", layers=layers) * 2) == "a/B-X | -DOCSTART-/O | a/B-X"
    content = webanno("1-1 0-1 a NN X *", layers=[*layers, "webanno.custom.Drug|"])
    with pytest.raises(InputError, match=r"--tag_column .* 'Name\|kind'"):
        read(content)
    assert read(content, tag_column="Name|kind") == "a/B-X"
    assert read(content, tag_column="Drug") == "a/B-Drug"


def test_webannos_empty_layer_does_not_hide_the_projects_own(read):
    layers = ["dkpro.NamedEntity|value", "webanno.custom.Drug|kind"]
    with pytest.raises(InputError, match=r"NamedEntity is empty; give --tag_column 'Drug\|kind'"):
        read(webanno("1-1 0-1 a _ Y", layers=layers))
    assert read(webanno("1-1 0-1 a _ Y", layers=layers), tag_column="Drug|kind") == "a/B-Y"
    assert read(webanno("1-1 0-1 a X Y", layers=layers)) == "a/B-X"
    assert "layers left out (--tag_column 'Drug|kind' reads one): 1" in read.notes


@pytest.mark.parametrize(("row", "cause"), [("1-1 0-1 a *", "has no value"), ("1-1 a X", "lacks")])
def test_a_faulty_row_of_webanno_is_refused(read, row, cause):
    with pytest.raises(InputError, match=f"file:6: .* {cause}"):
        read(webanno(row))


def test_webannos_words_can_be_tagged_without_a_layer(texts):
    assert texts("a.tsv", webanno("1-1 0-1 a", "1-2 2-3 b", layers=[])) == [(None, "a b")]


GOLD_FILES = {
    "hipe": "TOKEN\tNE-COARSE-LIT\tMISC\nIrma\tB-X\t_\nVoss\tI-X\t_\nOslo\tB-Y\tEndOfSentence\n",
    "nested": "1\tIrma\tB-X\tB-Y\n2\tVoss\tI-X\tO\n3\tOslo\tB-Y\tO\n",
    "chunks last": "Irma B-X B-NP\nVoss I-X I-NP\nOslo B-Y B-NP\n",
    "bare I": "Irma\tB_X\nVoss\tI\nOslo\tB_Y\n",
    "prefixes": "en:Irma\tB-X\nen:Voss\tI-X\nen:Oslo\tB-Y\n",
    "marker": "-DOCSTART- O\n\nIrma B-X\nVoss I-X\nOslo B-Y\n",
    "lists": '{"tokens": ["Irma", "Voss", "Oslo"], "ner_tags": ["B-X", "I-X", "B-Y"]}',
    "doccano": '{"text": "Irma Voss Oslo", "label": [[0, 9, "X"], [10, 14, "Y"]]}',
    "webanno": webanno("1-1 0-4 Irma X[1]", "1-2 5-9 Voss X[1]", "1-3 10-14 Oslo Y"),
}


@pytest.fixture
def files(tmp_path):
    def write(*contents):
        for number, content in enumerate(contents):
            (tmp_path / str(number)).write_bytes(content.encode())
        return [tmp_path / str(number) for number in range(len(contents))]

    return write


@pytest.mark.parametrize("form", GOLD_FILES)
def test_compare_reads_gold_as_convert_does(cli, files, form):
    out = cli("compare", *files(GOLD_FILES[form], "Irma\tB-X\nVoss\tI-X\nOslo\tO\n")).out
    assert "processed 3 tokens with 2 phrases; found: 1 phrases; correct: 1." in out


def test_the_reading_flags_are_for_the_gold_file(cli, files):
    paths = files("Irma\t1\nsang\t0\n", "Irma\tB-X\nsang\tO\n")
    assert "--label_list" in cli("compare", *paths).err
    assert "FB1: 100.00" in cli("compare", *paths, "--label_list", "O,B-X").out


def test_a_faulty_prediction_does_not_make_its_file_a_corpus(cli, files):
    paths = files("a B-X B-X\nb O O\nc O [PAD]\n", "a B-X\nb O\nc O\n")
    assert '0:3: "[PAD]" is not a tag' in cli("compare", *paths).err


def test_separate_accents_are_the_same_words(cli, files):
    composed = "Köln\tB-LÄN\tB-LÄN\nlag\tO\tO\n\n"
    apart, together = files(unicodedata.normalize("NFD", composed), composed)
    assert "Equal labels: 2 of 2" in cli("compare", apart, together).out
    assert cli("vote", together, apart).out == composed
    outcome = cli("errors", together, "--against", apart, "--train_data", apart, "--json")
    assert '"seen": {"gold": 1' in json.dumps(json.loads(outcome.out))


def test_nested_entities_are_no_predictions_beside_a_file_with_gold_tags(files):
    scored = "Irma B-X B-X\nVoss I-X I-X\nOslo B-Y O\nwon O O\n"
    nested, _ = read_pair(*files(GOLD_FILES["nested"] + "4\twon\tO\tO\n", scored), ReadOptions())
    assert nested.predicted == ["B-X", "I-X", "B-Y", "O"]
    late = "Irma B-X O\n" + "so O O\n" * 1000
    nested, _ = read_pair(*files(late + "Oslo B-X B-Y", late + "Oslo B-X O"), ReadOptions())
    assert nested.predicted[-1] == "B-X"
    for tags in ("O O O O", "B-Y O O B-Y"):  # A poor system is still a system.
        poor = "Irma B-X {}\nVoss I-X {}\nOslo B-Y {}\nwon O {}\n".format(*tags.split())
        assert read_pair(*files(poor, scored), ReadOptions())[0].predicted == tags.split()


def test_predictions_for_tasks_that_an_export_leaves_out_get_a_cure(files):
    predicted = "Irma B-X\nVoss I-X\nOslo B-Y\n\nSkipped O\n"
    with pytest.raises(InputError, match=r"has more words than .* --use_ner_model"):
        read_pair(*files(GOLD_FILES["doccano"], predicted), ReadOptions())
