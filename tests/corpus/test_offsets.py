"""Entities as character offsets, as each annotation tool exports them."""

import hashlib
import json
import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmvner.corpus.reading import ReadOptions, corpus_digest, read_corpus, stream_sentences
from cmvner.corpus.tags import spans_of, standard_tag, writable_type
from cmvner.errors import InputError

TEXT = "Ada Berg left Oslo."
TRIPLES = [[0, 8, "PER"], [14, 18, "LOC"]]
SPANS = [{"start": s, "end": e, "label": kind} for s, e, kind in TRIPLES]
REGIONS = [{"start": s, "end": e, "text": TEXT[s:e], "labels": [kind]} for s, e, kind in TRIPLES]
RESULT = [{"from_name": "ner", "type": "labels", "value": region} for region in REGIONS]
TASK = {"id": 1, "data": {"text": TEXT}, "annotations": [{"result": RESULT}]}
MINIMAL = {"id": 1, "text": TEXT, "ner": REGIONS, "annotator": 1, "annotation_id": 1}
ANN = "T1\tPER 0 8\tAda Berg\nT2\tLOC 14 18\tOslo\n"
START = "-DOCSTART-/O | "
USUAL = START + "Ada/B-PER Berg/I-PER left/O Oslo/B-LOC ./O"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def doccano(text, *triples):
    return lines({"text": text, "label": triples})


@pytest.fixture
def brat(tmp_path):
    def write(text=TEXT, annotations=ANN, name="a"):
        path = tmp_path / "brat" / f"{name}.ann"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(annotations.encode())
        path.with_suffix(".txt").write_bytes(text.encode())
        return path

    return write


GROUPS = {"text": TEXT, "ents": [], "spans": {"sc": SPANS}}
EXPORTS = {
    "doccano": {"id": 1, "text": TEXT, "label": TRIPLES, "Comments": []},
    "doccano, labels": {"text": TEXT, "labels": TRIPLES[::-1], "meta": {}},
    "doccano, data": {"data": TEXT, "label": TRIPLES},
    "doccano, intents": {"text": TEXT, "cats": ["news"], "entities": TRIPLES},
    "doccano, empty entities": {"text": TEXT, "label": TRIPLES, "entities": []},
    "doccano, relations": {
        "text": TEXT,
        "entities": [{"label": k, "start_offset": s, "end_offset": e} for s, e, k in TRIPLES],
        "relations": [{"from_id": 1, "to_id": 2, "type": "left"}],
    },
    "Prodigy": {"text": TEXT, "tokens": [{"text": "Ada"}], "spans": SPANS, "answer": "accept"},
    "spaCy, pair": [TEXT, {"entities": TRIPLES}],
    "spaCy, pairs": [[TEXT, {"entities": TRIPLES}]],
    "spaCy, Doc": {"text": TEXT, "ents": SPANS, "spans": {}, "tokens": [{"id": 0}]},
    "NER Annotator": {"classes": ["PER"], "annotations": [None, [TEXT, {"entities": TRIPLES}]]},
    "Label Studio": [TASK],
    "Label Studio, one task": TASK,
    "Label Studio, old": [{"data": {"review": TEXT}, "completions": [{"result": RESULT}]}],
    "Label Studio, JSON-MIN": [MINIMAL],
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("form", EXPORTS)
def test_each_export_gives_a_document_for_each_record(read, tmp_path, form, indent):
    assert read(json.dumps(EXPORTS[form], indent=indent)) == USUAL
    assert list(stream_sentences(tmp_path / "file")) == read_corpus(tmp_path / "file").words


def test_spacys_old_training_json(read):
    tokens = [{"orth": "Ada", "ner": "U-PER"}, {"orth": "sang", "ner": "O"}]
    documents = [{"id": 0, "paragraphs": [{"sentences": [{"tokens": tokens}]}]}]
    assert read(json.dumps(documents)) == START + "Ada/B-PER sang/O"


@pytest.mark.parametrize(
    ("text", "triples", "expected", "note"),
    [
        ("Oslobased", [[0, 4, "X"]], "Oslo/B-X based/O", "edge: 1"),
        ("在北京住", [[1, 2, "X"], [2, 3, "X"]], "在/O 北/B-X 京/B-X 住/O", ""),
        ("Go! Home now", [[0, 8, "X"]], "Go/B-X !/I-X Home/I-X now/O", ""),
        ("Go! Home now", [[0, 3, "X"], [4, 8, "X"]], "Go/B-X !/I-X | Home/B-X now/O", ""),
        ("Ada\r\n\r\nBerg", [[0, 11, "X"]], "Ada/B-X Berg/I-X", ""),
        ("a Oslo b", [[1, 7, "X"]], "a/O Oslo/B-X b/O", ""),
        ("Oslo Bank", [[0, 4, "Y"], [0, 9, "X"], [5, 9, "Y"]], "Oslo/B-X Bank/I-X", "out: 2"),
        (
            "a b c",
            [[2, 5, "Y"], [0, 3, "X"]],
            "a/B-X b/I-X c/O",
            "overlapping entities left out: 1",
        ),
        (
            "a b",
            [[0, 1, "Work of art"], [2, 3, "R & D"]],
            "a/B-Work of art b/B-R_&_D",
            "as R_&_D: 1",
        ),
    ],
)
def test_no_word_or_sentence_cuts_an_entity(read, text, triples, expected, note):
    assert read(doccano(text, *triples)) == START + expected
    assert note in read.notes


@settings(max_examples=150)
@given(st.text("ab Z.!'-\n\ré北", max_size=40), st.sets(st.integers(0, 40), max_size=8))
def test_tags_cover_exactly_the_entities(tmp_path_factory, text, edges):
    text, path = text + "x", tmp_path_factory.getbasetemp() / "offsets.jsonl"
    edges = sorted(edge for edge in edges if edge <= len(text))
    triples = [(*pair, "X") for pair in pairwise(edges)][::2]
    path.write_text(doccano(text, *triples))
    corpus = read_corpus(path, ReadOptions(shifted="keep"))
    found = [
        "".join(words[span.start : span.stop])
        for words, tags in zip(corpus.words, corpus.tags, strict=True)
        for span in spans_of(tags)
    ]
    assert found == [bare for s, e, _ in triples if (bare := "".join(text[s:e].split()))]
    assert "".join(map("".join, corpus.words[1:])) == "".join(text.split())


@settings(max_examples=100)
@given(st.text(min_size=1).filter(str.strip))
def test_any_label_becomes_a_type_that_columns_can_hold(label):
    tag = f"B-{writable_type(label)}"
    assert standard_tag(tag) == tag


def test_text_is_split_by_the_rules_of_its_language(read):
    text = doccano("Er kam bzw. Ada kam.")
    assert read(text, language="de") == START + "Er/O kam/O bzw./O Ada/O kam/O ./O"
    assert read(text) != read(text, language="de")


def test_prodigys_rejections_are_counted(read):
    records = [{"text": "No", "spans": [], "answer": answer} for answer in ("reject", "ignore")]
    spans = [*SPANS, {"start": 9, "end": 13, "label": "X", "answer": "reject"}]
    records += [{"text": "Hi", "answer": "accept"}, {"text": TEXT, "spans": spans}]
    assert read(lines(*records)) == f"{START}Hi/O | {USUAL}"
    assert "rejected or ignored records left out: 2" in read.notes
    assert "rejected entities left out: 1" in read.notes


def test_label_studio_gives_one_annotation_of_a_task(read):
    cancelled, choice = {"was_cancelled": True, "result": []}, {"value": {"choices": ["good"]}}
    truth = {"ground_truth": True, "result": [*RESULT, choice, {"type": "relation"}]}
    tasks = [
        TASK | {"annotations": [cancelled]},
        TASK | {"annotations": [], "predictions": [{"result": RESULT}]},
        TASK | {"annotations": [cancelled, {"result": []}, truth]},
    ]
    assert read(json.dumps(tasks)) == USUAL
    assert "unannotated tasks left out: 2, further annotations of a task left out: 1" in read.notes
    records = [
        {"id": 2, "text": "Hi", "annotation_id": 3},
        {"id": 3, "text": "No", "annotation_id": ""},
        *(MINIMAL, MINIMAL | {"annotation_id": 2}),
    ]
    assert read(json.dumps(records)) == f"{START}Hi/O | {USUAL}"


@pytest.mark.parametrize("shift", [0, 2])
def test_offsets_after_emoji_count_characters_or_utf_16_units(read, shift):
    text, start = "😀😀 Ada sang well", 3 + shift
    region = {"start": start, "end": start + 3, "text": "Ada", "labels": ["X"]}
    for export in doccano(text, [start, start + 3, "X"]), lines({"text": text, "x": [region]}):
        assert read(export).endswith("Ada/B-X sang/O well/O")
        assert ("offsets in utf-16: 1" in read.notes) == bool(shift)


@pytest.mark.parametrize(
    ("export", "cure", "expected"),
    [
        (doccano("😀在北京住", [2, 4, "X"]), {"offset_unit": "utf-16"}, "在/B-X 北/I-X"),
        (doccano("😀在北京住", [2, 4, "X"]), {"offset_unit": "characters"}, "北/B-X 京/I-X"),
        (lines(["😀 Ada", {"entities": [[3, 6, "X"]]}]), {"offset_unit": "utf-16"}, "Ada/B-X"),
        (lines({"text": TEXT, "ours": TRIPLES}), {"tag_column": "ours"}, USUAL),
        (lines(GROUPS), {"tag_column": "sc"}, USUAL),
        (lines(GROUPS), {"tag_column": "spans"}, USUAL),
        (lines(GROUPS), {"tag_column": "ents"}, "Ada/O"),
        (lines({"text": TEXT, "spans": SPANS, "label": []}), {"tag_column": "spans"}, USUAL),
        (lines({"text": TEXT, "label": [], "ours": TRIPLES}), {"tag_column": "ours"}, USUAL),
        (lines({"body": TEXT, "label": TRIPLES}), {"word_column": "body"}, USUAL),
        (lines(TASK | {"data": {"by": "Kim", "body": TEXT}}), {"word_column": "body"}, USUAL),
    ],
)
def test_the_flag_that_a_refusal_names_cures_it(read, export, cure, expected):
    with pytest.raises(InputError, match=f"--{next(iter(cure))}"):
        read(export)
    assert expected in read(export, **cure)


def test_a_second_list_of_entities_is_counted_and_a_class_is_not(read):
    assert read(lines(GROUPS | {"ents": SPANS})) == USUAL
    assert 'lists in "sc" left out' in read.notes
    assert read(lines({"text": "Hi", "entities": [], "label": ["news"]})) == START + "Hi/O"


def test_labels_that_are_tags_are_read_as_tags(read):
    export = doccano(TEXT, [0, 3, "B-PER"], [4, 8, "I-PER"], [9, 13, "O"], [14, 18, "U-LOC"])
    assert read(export) == read(export, tag_scheme="iob2") == USUAL
    assert read(export.replace("U-LOC", "LOC")) == USUAL
    assert read(doccano("Hi", [0, 2, "E-mail"])) == START + "Hi/B-E-mail"
    assert read(doccano("a b", [0, 1, "B-cell"], [2, 3, "DNA"])) == START + "a/B-B-cell b/B-DNA"


REFUSALS = [
    (
        doccano("a") + doccano("Ada", [0, 4, "X"]),
        'file:2: the offsets 0 to 4 of the "X" entity lie',
    ),
    (doccano("Ada", [-1, 2, "X"]), "outside the text, which has 3 characters"),
    (doccano("Ada", [2, 1, "X"]), "cover nothing"),
    (doccano("Ada", [0, 1.5, "X"]), "is not an entity's start, end and type"),
    (doccano("Ada", "positive"), '"positive" is not an entity'),
    (doccano("Ada", [0, 3, 7]), 'the type "7" is a number'),
    (doccano("A\0a", [0, 3, "X"]), "file:1: the word"),
    (lines([TASK, TASK | {"data": {"text": "I " + TEXT}}]), "file:1: record 2: the offsets 0 to 8"),
    (lines([TASK | {"data": {"text": "I " + TEXT}}]), 'cover "I Ada Be", not "Ada Berg"'),
    (
        lines({"text": "a", "spans": [], "answer": "reject"}),
        "has no words (rejected or ignored records left",
    ),
    (lines({"text": "a b", "tokens": ["a", "b"], "spans": [[0, 1, "X"]]}), "no list of tags"),
    (ANN, "give it as NAME.ann, with NAME.txt beside it"),
    (lines({"text": "a", "label": "GOOD", "answer": "accept"}), "its texts have no entities"),
    ("[]", "has no words"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


KEYS = "text data label labels entities spans ents answer annotations result value start end "
KEYS += "annotation_id id paragraphs sentences tokens classes"
ATOMS = st.sampled_from([None, True, 0, 3, -1, "", "Ada 😀 b", "X", "accept", TRIPLES, REGIONS])
VALUES = st.recursive(
    ATOMS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=200)
@given(st.sampled_from(list(EXPORTS.values())), VALUES, st.data())
def test_a_damaged_export_is_read_or_refused(tmp_path_factory, export, value, data):
    def damaged(part):
        if not (isinstance(part, dict | list) and part and data.draw(st.integers(0, 4))):
            return value
        key = data.draw(st.sampled_from(list(part if isinstance(part, dict) else range(len(part)))))
        part = part.copy()
        part[key] = damaged(part[key])
        return part

    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(lines(damaged(export)))
    try:
        assert all(read_corpus(path).words)
    except InputError as error:
        assert str(error).startswith(str(path)) and str(error).isprintable()


@pytest.mark.parametrize(
    ("text", "annotations"),
    [
        (TEXT, ANN.replace("\n", "\r\n")),
        ("\ufeff" + TEXT, ANN),
        ("\ufeff" + TEXT, "T1\tPER 1 9\tAda Berg\nT2\tLOC 15 19\tOslo"),
        ("Ada\nBerg left Oslo.", ANN.replace("0 8", "0 3;4 8")),
        ("Ada Berg\r\nleft Oslo.", ANN),
        ("Ada Berg\r\nleft Oslo.", ANN.replace("14 18", "15 19")),
        (TEXT, ANN + "R1\tLeft Arg1:T1 Arg2:T2\n#1\tAnnotatorNotes T1\tsure\n*\tAlias T1 T2\n"),
        (
            TEXT,
            ANN + "E1\tMove:T3 Who:T1\nT3\tMove 9 13\tleft\nA1\tPast E1\nN1\tReference T2 a:1\n",
        ),
    ],
)
def test_brat_files(read, brat, text, annotations):
    assert read(brat(text, annotations)) == USUAL


def test_a_brat_entity_with_a_gap_is_tagged_part_by_part(read, brat):
    path = brat("North and South Pole", "T1\tLOC 0 5;16 20\tNorth Pole\n")
    assert read(path) == START + "North/B-LOC and/O South/O Pole/B-LOC"
    assert "gaps tagged part by part: 1" in read.notes


def test_a_brat_folder_is_read_in_order_of_names(read, brat):
    brat("Hi", "", "more/c")
    brat("\0", "\0", "._a")
    folder = brat().parent
    (folder / "b.txt").write_text("Not annotated")
    assert read(folder) == f"{USUAL} | {START}Hi/O"
    assert "texts without an .ann file left out: 1" in read.notes


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        (ANN + "T3\tX 9 12\tleft\n", 'a.ann:3: the offsets 9 to 12 of the "X" entity cover "lef"'),
        (ANN + "T3\tX 9\tleft\n", "a.ann:3: .* is not an annotation"),
    ],
)
def test_a_faulty_brat_line_is_refused(read, brat, annotations, message):
    with pytest.raises(InputError, match=message):
        read(brat(annotations=annotations))


def test_brats_text_is_refused_with_the_name_of_its_annotations(read, brat):
    with pytest.raises(InputError, match=r"a\.ann; name that file"):
        read(brat().with_suffix(".txt"))
    assert read(brat("Ada\tB-PER\n").with_suffix(".txt")) == "Ada/B-PER"


def test_a_brat_folder_needs_every_text(read, brat):
    (path := brat()).with_suffix(".txt").unlink()
    with pytest.raises(InputError, match=r"a\.ann: its text is missing; put a\.txt beside it"):
        read(path.parent)


def test_a_digest_covers_brats_texts_too(brat):
    path = brat()
    before = corpus_digest(path.parent)
    assert corpus_digest(path) == before != corpus_digest(brat(TEXT + " Yes.").parent)
    text = path.with_suffix(".txt")
    assert corpus_digest(text) == hashlib.sha256(text.read_bytes()).hexdigest()


def test_a_brat_folder_trains_and_is_in_the_record(cli, brat, tmp_path):
    folder = brat(annotations=ANN.replace("PER", "Full name")).parent
    data = "--train_data", folder, "--test_data", folder, "--output_dir", tmp_path
    assert "entities 2" in cli("--tagger", "perceptron", *data, "--dry_run").out
    assert "100.00" in cli("--tagger", "perceptron", *data).out
    [record] = tmp_path.glob("results/*.json")
    assert json.loads(record.read_text())["hashes"]["train_data"] == corpus_digest(folder)
    errors = cli("errors", *tmp_path.glob("output/*.tsv"), "--train_data", folder, "--json")
    assert json.loads(errors.out)["seen"]["correct"] == 2
