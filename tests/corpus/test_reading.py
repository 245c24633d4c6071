"""The forms of labelled files. Results are written as `word/tag word/tag | next sentence`."""

import re

import pytest

from cmvner.corpus.column_layout import SAMPLE_LINES
from cmvner.corpus.lines import MAX_ROW_CHARACTERS, MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from cmvner.errors import InputError

USUAL = "Ada/B-PER sang/O | Oslo/B-LOC"
CLEAN = "Ada\tB-PER\nsang\tO\n\nOslo\tB-LOC\n"
RECORD = '{"tokens": ["Ada", "sang"], "ner_tags": ["B-PER", "O"]}\n'

SAME_AS_CLEAN = {
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "padded cells": " Ada \t B-PER\u00a0\t\t\nsang\tO \n \t\n\n\nOslo\tB-LOC",
    "aligned with spaces": "  Ada   B-PER\n  sang  O\n\n  Oslo  B-LOC\n",
    "aligned with tabs": "Ada\t\tB-PER\nsang\tO\n\nOslo\t\t\tB-LOC\n",
    "a space for a tab": CLEAN.replace("sang\t", "sang "),
    "comma and space": "Ada, B-PER\nsang, O\n,\nOslo, B-LOC\n",
    "pipes": CLEAN.replace("\t", "|"),
    "all quoted": '"Ada" "B-PER"\n"sang" "O"\n\n"Oslo" "B-LOC"\n',
    "Excel's hint": "sep=;\n" + CLEAN.replace("\t", ";"),
    "title": "Our corpus\n\n" + CLEAN,
    "title above spaces": "Our small news corpus\n" + CLEAN.replace("\t", " "),
    "titles and header": "Corpus\t\nwords and tags\t\n\t\nTOKEN\tNER tag\n" + CLEAN,
    "header at a join": "word\ttag\nAda\tB-PER\nsang\tO\nword\ttag\nOslo\tB-LOC\n",
    "header, words last": "tag,pos,word\nB-PER,N,Ada\nO,V,sang\n\nB-LOC,N,Oslo\n",
    "Tag heads the POS": "Word,Tag,Type\nAda,NN,B-PER\nsang,VB,O\n\nOslo,NN,B-LOC\n",
    "tags first": "B-PER\tAda\nO\tsang\n\nB-LOC\tOslo\n",
    "empty first column": "\tAda\tB-PER\n\tsang\tO\n\t\t\n\tOslo\tB-LOC\n",
    "comments": "# made by us\nAda B-PER\n# check this one\nsang O\n\n# text = O\nOslo B-LOC\n",
    "comment ends like a row": "# text = O\nAda _ _ B-PER\nsang _ _ O\n\nOslo _ _ B-LOC\n",
    "GermEval": "#\tsource\t[2010]\t\n1\tAda\tB-PER\tO\n2\tsang\tO\tO\n\n1\tOslo\tB-LOC\tO\n",
    "FiNER": "<HEADLINE>\t\t\n\t\t\nAda\tB-PER\tO\nsang\tO\tO\n<BODY>\t\t\nOslo\tB-LOC\tO\n",
    "German CoNLL": "Ada Ada NE I-NC I-PER\nsang singen V I-VC O\n\nOslo Oslo NE I-NC I-LOC\n",
    "chunks last": "Ada B-PER B-NP\nsang O B-VP\n\nOslo B-LOC B-NP\n",
    "O as filler": "Ada O O B-PER\nsang O O O\n\nOslo O O B-LOC\n",
    "predictions": "Ada\tB-PER\tB-PER\t0.9\nsang\tO\tB-ORG\t0.5\n\nOslo\tB-LOC\tO\t0.6\n",
    "index starts again": "1\tAda\tB-PER\n2\tsang\tO\n1\tOslo\tB-LOC\n",
    "data frame": ",word,tag\n0,Ada,B-PER\n1,sang,O\n2,,\n3,Oslo,B-LOC\n",
    "sentence numbers": "1,Ada,B-PER\n1,sang,O\n2,Oslo,B-LOC\n",
    "sentence numbers last": "Ada,B-PER,1\nsang,O,1\nOslo,B-LOC,2\n",
    "sentence names, index": "s1 0 Ada B-PER\ns1 1 sang O\ns2 0 Oslo B-LOC\n",
    "sentence column, empty row": "sent_id;word;tag\n1;Ada;B-PER\n;;\n1;sang;O\n2;Oslo;B-LOC\n",
    "empty sentence column": "sentence,word,tag\n,Ada,B-PER\n,sang,O\n\n,Oslo,B-LOC\n",
    "column of notes": "word\ttag\tnote\nAda\tB-PER\tsure?\nsang\tO\n\nOslo\tB-LOC\n",
    "contraction": "1\tAda\tB-PER\n2-3\tx\t_\n2\tsang\tO\n\n1\tOslo\tB-LOC\n",
    "tag spellings": "Ada\tb_PER\nsang\to\n\nOslo\tLOC-B\n",
    "no prefixes": "Ada\tPER\nsang\tO\n\nOslo\tLOC\n",
    "index with exponents": "1E+00\tAda\tB-PER\n2E+00\tsang\tO\n\n1E+00\tOslo\tB-LOC\n",
    "numbered morphemes": "1\tAda\tB-PER\n1\tsang\tO\n\n1\tOslo\tB-LOC\n",
    "sentence numbers, empty row": "1,Ada,B-PER\n1,sang,O\n,,\n2,Oslo,B-LOC\n",
    "language prefixes": "en:Ada\tB-PER\nen:sang\tO\n\nzh-min-nan:Oslo\tB-LOC\n",
    "links": "Ada\tB-PER\tQ1\tB-52\ta pilot\nsang\tO\n\nOslo\tB-LOC\tQ2\tOslo\ta town, old\n",
    "end marks": "Ada\tB-PER\t_\nsang\tO\tNoSpaceAfter|EndOfSentence\nOslo\tB-LOC\t_\n",
    "JSON array": f'[\n{RECORD},\n{{"tokens":\n["Oslo"], "ner_tags": ["B-LOC"]}}]',
    "JSON Lines": '// ours\n{"words": ["Ada", "sang"], "pos": ["N", "V"], "labels": ["U-PER", "O"]}'
    '\n\n{"words": [], "labels": []}\n{"words": ["Oslo"], "labels": ["U-LOC"]}',
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_a_form_gives_the_same_as_the_clean_file(read, form):
    assert read(SAME_AS_CLEAN[form]) == USUAL


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "word",
    [
        *('"', '""', '"so"', "#", "# a remark", "#x=1", "\xad", "\x85", "\x96", "\xa0", " "),
        *("New York", "O", "B-52", "1", "Word", "Tag", "<BODY>", ",", "a;b", '{"a":1}', "NA"),
    ],
)
def test_any_word_stays_as_it_is(read, word, is_first):
    before = "" if is_first else "in\tO\n"
    expected = f"{word}/O {USUAL}" if is_first else f"in/O {word}/O {USUAL}"
    assert read(f"{before}{word}\tO\n{CLEAN}") == expected


def test_an_index_of_short_sentences_is_no_sentence_column(read):
    assert read("1\ta\tO\n\n1\tb\tO\n\n1\tc\tO\n2\td\tO\n") == "a/O | b/O | c/O d/O"


def test_a_spreadsheet_quotes_tab_separated_cells(read):
    text = '""""\tO\n","\tO\n'
    assert read(text) == '"/O ,/O'
    assert read(text, quoting="none") == '""""/O ","/O'


@pytest.mark.parametrize(
    "marker",
    [
        *("-DOCSTART-", "-DOCSTART- -X- -X- O", "-DOCSTART-\tO", "-docstart-\tO", "-DOCSTART"),
        *("-DOCSTART- (947 CRICKET)", "\ufeff-DOCSTART-\tO", "=-DOCSTART-\tO", "# newdoc"),
        *("# newdoc id = a\n# doc_id = a", "#begin document (a); part 0", '<doc id="1">'),
    ],
)
def test_every_marker_becomes_docstart(read, marker):
    text = f"{marker}\n\n{CLEAN}\n{marker}\n\n{CLEAN}"
    assert read(text) == f"-DOCSTART-/O | {USUAL} | -DOCSTART-/O | {USUAL}"


def test_a_marker_begins_a_sentence_and_need_not_end_one(read):
    assert read("a O\n-DOCSTART- O\nb O\n") == "a/O | -DOCSTART-/O b/O"


@pytest.mark.parametrize(
    "text",
    [
        "doc_id,sentence,word,tag\nx,1,a,O\nx,2,b,O\ny,2,c,O\n",
        "# doc_id = x\na\tO\n\n# doc_id = x\nb\tO\n\n# doc_id = y\nc\tO\n",
        "".join(
            f'{{"doc_id": {d}, "tokens": ["{w}"], "tags": ["O"]}}\n' for d, w in ("1a", "1b", "2c")
        ),
    ],
)
def test_a_new_document_id_gives_a_marker(read, text):
    assert read(text) == "-DOCSTART-/O | a/O | b/O | -DOCSTART-/O | c/O"


@pytest.mark.parametrize(
    ("tags", "options", "expected"),
    [
        ("I-X I-X B-X O I-Y I-X", {}, "B-X I-X B-X O B-Y B-X"),
        ("B-X I-X E-X S-X O", {}, "B-X I-X I-X B-X O"),
        ("B-X I-X L-X U-X O", {}, "B-X I-X I-X B-X O"),
        ("B-X M-X E-X", {}, "B-X I-X I-X"),
        ("PER PER O LOC", {}, "B-PER I-PER O B-LOC"),
        ("B I O", {}, "B-ENTITY I-ENTITY O"),
        ("X_B I I O B-Y I", {}, "B-X I-X I-X O B-Y I-Y"),
        ("B-X I E O I", {}, "B-X I-X I-X O O"),
        ("B-X O I-X I-Y", {}, "B-X O I-X I-Y"),
        ("B-X O I-X", {"tag_scheme": "iob1"}, "B-X O B-X"),
        ("I-X O", {"tag_scheme": "iob2"}, "I-X O"),
        ("PER LOC", {"tag_scheme": "io"}, "B-PER B-LOC"),
        ("0 0 1.0 2", {"label_list": "O,B-X,I-X"}, "O O B-X I-X"),
    ],
)
def test_schemes(read, tags, options, expected):
    text = "".join(f"w\t{tag}\n" for tag in tags.split())
    assert read(text, **options).replace("w/", "") == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Ada\tB-PER\tB-LOC\n", {"tag_column": "-1"}, "Ada/B-LOC"),
        ("sang\tsing\tO\n", {"word_column": "2"}, "sing/O"),
        ("Nimi\tLaji\nAda\tB-PER\n", {"skip_lines": 1}, "Ada/B-PER"),
        ("Nimi\tLaji\nAda\tB-PER\n", {"tag_column": "laji"}, "Ada/B-PER"),
        ("a,O,x\nb,O,x\nc,O,y\n", {"sentence_column": "3"}, "a/O b/O | c/O"),
        ('",O\n', {"quoting": "none", "separator": "comma"}, '"/O'),
        ('{"w": [1.50], "t": ["O"]}', {"word_column": "w", "tag_column": "t"}, "1.50/O"),
    ],
)
def test_options_override(read, text, options, expected):
    assert read(text, **options) == expected


def test_entities_after_the_sample_settle_the_column(read):
    filler = "word\tO\tO\n" * (SAMPLE_LINES + 1)
    assert read(filler + "Ada\tO\tB-PER\n").endswith("Ada/B-PER")
    assert read("a\tO\tB-X\n" + filler + "b\tB-X\tB-X\n").endswith("b/B-X")


def test_an_end_mark_does_not_cut_an_entity(read):
    assert read("M.\tB-PER\tEndOfSentence\nVell\tI-PER\t_\n") == "M./B-PER Vell/I-PER"


def test_a_colon_in_some_words_is_no_language_prefix(read):
    assert read("re:a\tO\nre:b\tO\nc\tO\n") == "re:a/O re:b/O c/O"


def test_label_studios_columns_keep_a_type_whole(read):
    rows = "-DOCSTART- -X- O\na -X- _ B-date of birth\nb -X- _ B-Address 2\n"
    assert read(rows) == "-DOCSTART-/O a/B-date of birth b/B-Address_2"


def conllu(*rows):
    return "".join("{}\t{}\t_\tX\t_\t_\t0\tdep\t_\t{}\n".format(*row.split()) for row in rows)


@pytest.mark.parametrize("key", ["name", "NE", "ner", "NER"])
def test_tags_in_misc_may_leave_out_o(read, key):
    rows = f"1 Ada Case=No|{key}=B-PER", "2 sang SpaceAfter=No", "2.1 it _", "3 . _"
    assert read(conllu(*rows)) == "Ada/B-PER sang/O ./O"


def test_the_words_of_a_contraction_share_its_tag(read):
    rows = "1 Bar ner=B-ORG", "2-3 du ner=E-ORG", "2 de _", "3 le _", "4 . ner=O"
    assert read(conllu(*rows)) == "Bar/B-ORG de/I-ORG le/I-ORG ./O"


@pytest.mark.parametrize(
    ("text", "cure", "expected"),
    [
        ("Nimi\tLaji\n" + CLEAN, {"skip_lines": 1}, USUAL),
        ("Ours\nNimi\tLaji\n" + CLEAN, {"skip_lines": 2}, USUAL),
        ("Our corpus\n" + RECORD, {"skip_lines": 1}, "Ada/B-PER sang/O"),
        ("Ada\tPer\nsang\tLoc\n", {"tag_scheme": "io"}, "Ada/B-Per sang/B-Loc"),
        (conllu("1 Ada NE=B-X|ner=B-Y"), {"tag_column": "ner"}, "Ada/B-Y"),
        (conllu("1 Ada Ours=B-X", "2 sang _"), {"tag_column": "Ours"}, "Ada/B-X sang/O"),
        ('{"w": ["Ada"], "tags": ["B-X"]}', {"word_column": "w"}, "Ada/B-X"),
    ],
)
def test_the_flag_that_a_refusal_names_cures_it(read, text, cure, expected):
    [(flag, value)] = cure.items()
    with pytest.raises(InputError, match=f"--{flag}" + f" {value}" * ("column" not in flag)):
        read(text)
    assert read(text, **cure) == expected


@pytest.mark.parametrize("text", ["Ada\nsang\n", "Ada\t0\nsang\t0\n", CLEAN + "a\tPER\n"])
def test_a_refusal_names_no_flag_that_cannot_help(read, text):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert not re.search("--skip_lines|--tag_column|--tag_scheme", str(refusal.value))


REFUSALS = [
    ("en:a\tO\nen:b\tO\n\n" * SAMPLE_LINES + "c\tO\n", '"c" lacks the language prefix'),
    ("a\tB-X\tQ1\nb\tO\nb\tO\nc\tB-X\td\tO\n", "file:4: the row has 4 columns"),
    ("", "file: has no words"),
    ("word\ttag\n", "file: has no words"),
    ("Ada\nsang\n", 'file:1: "Ada" has no tag'),
    ("loudly\n" + CLEAN, 'file:1: "loudly" has no tag'),
    ("New York\n" + CLEAN, 'file:1: "New York" has no tag'),
    (CLEAN + "#rain\n", 'file:5: "#rain" has no tag'),
    (CLEAN + "<url>\n", 'file:5: "<url>" has no tag'),
    ("a N O\n# Punc\nb N O\n", 'file:2: "# Punc" has no tag'),
    (CLEAN + "\tB-X\n", "file:5: a word is empty"),
    (CLEAN + "a\tO\tb\tO\n", "file:5: the row has 4 columns and the others have 2"),
    ("1 a O O\n2 b O O\nc O O\n", "file:3: the row has 3 columns and the others have 4"),
    ("a O\nb O\nNew York B-LOC\n", "file:3: the row has 3 columns"),
    (CLEAN + "a\tPER\n", 'file:5: "PER" is not a tag'),
    (CLEAN + "a\tB-\n", 'file:5: "B-" is not a tag'),
    (CLEAN + "a\tB-PER O\n", "file:5: the row has 3 columns"),
    ("Word\t0\n" + CLEAN, 'file:1: "0" is not a tag'),
    ("a\tB-X\tO\nb\t_\tO\nc\t_\tO\n", 'file:2: "_" is not a tag'),
    ("Ada N B-NP 1\nsang V B-VP 0\n", 'file:1: "1" is a number'),
    ("Ada NNP\nsang VBD\n", 'file:1: "NNP" is not a tag'),
    ("Nimi\tLaji\n" + CLEAN, "title or header, give --skip_lines 1"),
    ("Nimi\tLaji\nAda\tPER\nsang\tO\n", 'file:1: "Laji" is not a tag'),
    ("pos,tag\nNN,O\n", "found no column of words"),
    ('a,O\n",O\nb,O\n', "file:2: a quoted cell is broken"),
    ("Ada\tB-person\tB-artist\nsang\tO\tO\n", "columns 2 and 3 both hold tags"),
    ("Bank\tO\tB-ORG\nof\tO\tI-ORG\nOslo\tB-LOC\tI-ORG\n", "columns 2 and 3 both hold tags"),
    ("Ada sang in Oslo.\nIt rained.\n", "looks like running text"),
    (RECORD + '{"tokens": ["a"]}', 'file:2: the record has no "ner_tags"'),
    (RECORD + '{"tokens": ["a"], "ner_tags": []}', 'file:2: "tokens" has 1 items'),
    (RECORD + '{"tokens": [null], "ner_tags": ["O"]}', 'file:2: "tokens" is not a list of'),
    (RECORD + '{"tokens": ["a\\tb"], "ner_tags": ["O"]}', 'file:2: the word "a\\tb" holds a tab'),
    (RECORD + '{"tokens": ["\\ud800"], "ner_tags": ["O"]}', "broken character"),
    (RECORD + RECORD[:20], "file:2: not valid JSON"),
    (RECORD + '{"a":' * 100_000, "file:2: the JSON is nested too deeply"),
    (f"[{RECORD}", "file: the JSON array is never closed"),
    ('{"text": "Ada sang"}', "file: its texts have no entities"),
    ('{"sentence": ["Ada"]}', 'file:1: found no list of words; if it is "sentence", name it'),
    ('{"tokens": ["a"], "tags": ["O"], "labels": ["O"]}', "choose with --tag_column"),
    (CLEAN + "a" * (MAX_WORD_CHARACTERS + 1) + "\tO\n", "file:5: the word"),
    ("a O " * MAX_ROW_CHARACTERS, "file:1: the row is longer than the limit"),
    ("a\tO\n" * (MAX_SENTENCE_WORDS + 1), f"file:{MAX_SENTENCE_WORDS + 1}: the sentence is longer"),
    ("a\tO\n\n" * SAMPLE_LINES + "b\t0\n", f'file:{2 * SAMPLE_LINES + 1}: "0" is not a tag'),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x\n" + CLEAN + "a\n", {"skip_lines": 1}, 'file:6: "a" has no tag'),
        (CLEAN, {"tag_column": "3"}, "has no column 3; give --tag_column a number from 1 to 2"),
        (CLEAN, {"word_column": "2", "tag_column": "-1"}, "name the same column"),
        ("a\tS-X\n", {"tag_scheme": "iob2"}, 'file:1: "S-X" is not a tag of IOB2'),
        ("a\t2\n", {"label_list": "O,B-X"}, "file:1: the tag 2 is not among the 2 labels"),
        ("a\t-1\n", {"label_list": "O,B-X"}, "file:1: the tag -1 is not among"),
        ("a\t1\n", {"label_list": "O,,B-X"}, '--label_list: "" is not a tag'),
        ("a\t1\n", {"label_list": "absent.txt"}, "neither a file nor a list"),
    ],
)
def test_options_that_do_not_fit(read, text, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text, **options)
