"""What people did in an annotation tool wins over all else that its export holds."""

import json
from pathlib import Path

import pytest
from rule_tagger import RuleTagger, run_with

import ner
from cmvner.commands import predict
from cmvner.corpus.json_values import json_records
from cmvner.corpus.reading import read_corpus, stream_sentences
from cmvner.errors import InputError

TEXT = "Ada left Oslo."
PER, LOC, ORG = [0, 3, "PER"], [9, 13, "LOC"], [9, 13, "ORG"]
START = "-DOCSTART-/O | "
BOTH = START + "Ada/B-PER left/O Oslo/B-LOC ./O"
ONLY_LOC = START + "Ada/O left/O Oslo/B-LOC ./O"
NEITHER = START + "Ada/O left/O Oslo/O ./O"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def spans(*triples):
    return [{"start": start, "end": end, "label": kind} for start, end, kind in triples]


def regions(*triples, text=TEXT):
    return [{"start": s, "end": e, "text": text[s:e], "labels": [kind]} for s, e, kind in triples]


def result(values, to_name="text"):
    return [{"from_name": f"{to_name}_ner", "to_name": to_name, "value": each} for each in values]


def task(results, **data):
    return {"id": 1, "data": data or {"text": TEXT}, "annotations": [{"result": results}]}


def prodigy(*triples, view="ner_manual", **more):
    own = {"_input_hash": 1, "spans": spans(*triples), "_view_id": view, "answer": "accept"}
    return {"text": TEXT} | own | more


WORDS = {"tokens": ["Ada", "left", "Oslo", "."], "tags": ["O", "O", "B-ORG", "O"]}
IMPORTED = {
    "words": WORDS,
    "predict's output": {"entities": [{"type": "ORG", "start": 9, "end": 13}]} | WORDS,
    "spaCy's": {"ents": spans(ORG), "spans": {}},
    "spans": {"spans": spans(ORG)},
    "Prodigy's": prodigy(ORG),
    "doccano's": {"label": [ORG], "Comments": []},
    "Label Studio's": {"old": regions(ORG), "annotator": 1, "annotation_id": 1},
}
OWN = {
    "doccano's": lambda *found: {"label": found, "Comments": []},
    "doccano's relations": lambda *found: {"entities": found, "relations": [], "Comments": []},
    "Prodigy's": prodigy,
    "Label Studio's": lambda *found: {"ner": regions(*found), "annotator": 1, "annotation_id": 1},
}


@pytest.mark.parametrize(
    ("imported", "tool"), [(a, b) for a in IMPORTED for b in OWN if not b.startswith(a)]
)
def test_a_tools_own_key_wins_over_what_it_imported(read, imported, tool):
    kept = {"text": TEXT} | IMPORTED[imported]
    assert read(lines(kept | OWN[tool](PER, LOC))) == BOTH
    assert read(lines(kept | OWN[tool]())) == NEITHER


def test_an_older_doccano_wins_too_and_a_flag_reads_what_it_imported(read):
    export = lines({"text": TEXT} | IMPORTED["predict's output"] | {"label": [PER, LOC]})
    assert read(export) == BOTH
    assert read(export, tag_column="tags") == "Ada/O left/O Oslo/B-ORG ./O"


def test_a_missing_text_does_not_bring_back_the_imported_tags(read):
    with pytest.raises(InputError, match='file:1: the record has no text in "text"'):
        read(lines(WORDS | {"text": None, "label": [LOC], "Comments": []}))


def test_half_an_emoji_among_words_to_tag_keeps_its_place(tmp_path):
    (tmp_path / "a").write_text(lines({"tokens": ["Ada", "hi\ud83d"]}))
    assert list(stream_sentences(tmp_path / "a")) == [["Ada", "hi\ufffd"]]


def unfinished(pattern):
    return lines(*({"text": TEXT, "label": [LOC] * (mark == "x")} for mark in pattern))


@pytest.mark.parametrize("pattern", ["x...", "x.x..x" + "." * 14, "xx.xxxxxxxx.....", "..."])
def test_an_unfinished_export_needs_a_decision(read, tmp_path, pattern):
    with pytest.raises(InputError, match=f"file:{pattern.rfind('x') + 2}: .*--unlabelled drop"):
        read(unfinished(pattern))
    assert list(stream_sentences(tmp_path / "file"))
    assert read(unfinished(pattern), unlabelled="keep").count(START) == len(pattern)
    kept = read(unfinished("x" + pattern), unlabelled="drop")
    assert kept == " | ".join([ONLY_LOC] * (1 + pattern.count("x")))
    assert f"texts without entities left out: {pattern.count('.')}" in read.notes


@pytest.mark.parametrize(
    "pattern", ["x..", "x...x", "x...x.x......", "xx.x.xx.x..x........", "." * 30 + "x" * 70]
)
def test_scattered_texts_without_entities_are_ordinary(read, pattern):
    assert read(unfinished(pattern)).count(START) == len(pattern)


@pytest.mark.parametrize("unlabelled", [None, "drop"])
def test_a_text_that_someone_finished_is_not_unlabelled(read, unlabelled):
    for export in [task([])] * 3, [prodigy(_input_hash=number) for number in range(3)]:
        assert read(lines(*export), unlabelled=unlabelled).count(NEITHER) == 3


def test_spacys_negative_examples_are_written_on_purpose(read):
    pairs = lines(*([TEXT, {"entities": entities}] for entities in ([LOC], [], [], [])))
    assert read(pairs).count(NEITHER) == 3
    assert read(pairs, unlabelled="drop") == ONLY_LOC


@pytest.mark.parametrize("pattern", ["xxx" + "." * 21 + "x", "." * 21 + "xx.xxxx"])
def test_a_long_run_of_unlabelled_texts_need_not_be_the_last(read, pattern):
    with pytest.raises(InputError, match=f"file:{pattern.find('.') + 1}: 21 texts in a row"):
        read(unfinished(pattern))


@pytest.mark.parametrize(("names", "first"), [("abcd", "b"), (["2", "10", "11", "12"], "10")])
def test_an_unfinished_brat_folder_trains_with_the_keyword(tmp_path, names, first):
    (folder := tmp_path / "brat").mkdir()
    for name in names:
        (folder / f"{name}.txt").write_text(TEXT)
        (folder / f"{name}.ann").write_text("T1\tLOC 9 13\tOslo\n" * (name == names[0]))
    with pytest.raises(InputError, match=rf"{first}\.txt: 3 texts in a row"):
        read_corpus(folder)
    assert ner.train(
        tagger="perceptron", train_data=folder, unlabelled="drop", ner_model_dir=tmp_path / "m"
    )


def test_a_brat_quote_may_hold_the_cr_of_a_line_end(read, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Ada\r\nBerg left")
    (tmp_path / "a.ann").write_bytes(b"T1\tPER 0 4;5 9\tAda\r Berg\n")
    assert read(tmp_path / "a.ann") == START + "Ada/B-PER Berg/I-PER left/O"


def test_prodigys_passes_add_up_and_the_later_wins_a_tie(read):
    other = prodigy(_input_hash=2, text="Hi")
    export = lines(prodigy(PER, ORG), other, prodigy(LOC), prodigy(PER))
    assert read(export) == f"{BOTH} | {START}Hi/O"
    assert "copies of a text merged: 2" in read.notes


@pytest.mark.parametrize("earlier", [[0, 13, "ORG"], [4, 11, "ORG"], [9, 14, "LOC"]])
def test_prodigys_later_pass_corrects_a_boundary(read, earlier):
    assert read(lines(prodigy(earlier), prodigy(LOC))) == ONLY_LOC


def test_prodigys_clock_says_which_pass_is_later(read):
    passes = prodigy(LOC, _timestamp=1700000002), prodigy(ORG, _timestamp=1700000001)
    assert read(lines(*passes)) == read(lines(*passes[::-1])) == ONLY_LOC


def test_prodigys_review_replaces_the_passes(read):
    review = prodigy(LOC, view="review", view_id="ner_manual")
    assert read(lines(prodigy(PER), review, prodigy(ORG))) == ONLY_LOC


@pytest.mark.parametrize("view", ["classification", "choice", "pos_manual"])
def test_prodigys_other_tasks_are_left_out(read, view):
    assert read(lines(prodigy(PER, view=view), prodigy(LOC))) == ONLY_LOC
    assert "tasks of other kinds left out: 1" in read.notes


@pytest.mark.parametrize("views", [{"view": "ner"}, {"view": "review", "view_id": "ner"}])
def test_prodigys_binary_tasks_are_refused(read, views):
    with pytest.raises(InputError, match=r"file:2: this is a binary task.*silver-to-gold"):
        read(lines(prodigy(LOC), prodigy(PER, **views)))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("dates", [("2026-01-01", "2026-02-01"), (None, None)])
def test_label_studios_newest_annotation_is_read(read, order, dates):
    versions = list(zip((9, 10), dates, (regions(PER, ORG), regions(LOC)), strict=True))[::order]
    full = [{"id": i, "created_at": date, "result": result(found)} for i, date, found in versions]
    assert read(lines(task([]) | {"annotations": full})) == ONLY_LOC
    flat = [
        {"id": 1, "text": TEXT, "ner": found, "annotation_id": i, "created_at": date}
        for i, date, found in versions
    ]
    assert read(lines(flat)) == ONLY_LOC


def test_a_taxonomy_gives_types_where_no_label_does(read):
    paths = [
        {"start": 0, "end": 3, "taxonomy": [["PER", "poet"]]},
        {"start": 9, "end": 13, "taxonomy": [["city"]]},
        {"taxonomy": [["news"]]},
    ]
    assert read(lines(task(result(paths + regions(LOC))))) == BOTH.replace("PER", "PER/poet")


def test_a_span_lies_only_on_its_own_field(read):
    data, on_title = {"title": "Kim won", "text": TEXT}, regions(PER, text="Kim won")
    title = START + "Kim/B-PER won/O"
    both = lines(task(result(on_title, "title") + result(regions(LOC)), **data))
    assert read(both) == ONLY_LOC
    assert read(both, word_column="title") == read(both, tag_column="title_ner") == title
    only = lines(task([], **data), task(result(on_title, "title"), **data))
    assert read(only) == f"{START}Kim/O won/O | {title}"
    for unnamed in (
        task(result(on_title, "a") + result(regions(LOC), "b"), **data),
        data | {"a_ner": on_title, "b_ner": regions(LOC), "annotation_id": 1},
    ):
        with pytest.raises(InputError, match='give --tag_column "a_ner" or "b_ner"'):
            read(lines(unnamed))
        assert read(lines(unnamed), tag_column="a_ner", word_column="title") == title


def test_the_tag_named_text_may_show_another_field(read):
    export = lines(task(result(regions(PER, LOC)), text="Ada ha lasciato Oslo.", english=TEXT))
    assert read(export, word_column="english") == BOTH


def test_label_studios_paragraphs_are_refused_by_name(read):
    region = {"start": "0", "startOffset": 0, "text": "Ada", "paragraphlabels": ["PER"]}
    with pytest.raises(InputError, match="in a list of paragraphs cannot be placed; write"):
        read(lines(task(result([region], "talk"), talk=[{"text": TEXT}])))


def test_html_is_read_as_its_text(read):
    def region(start, end, quote):
        place = {"start": "/p[1]", "startOffset": 0, "globalOffsets": {"start": start, "end": end}}
        return place | {"text": quote, "hypertextlabels": ["X"]}

    html = "<h1>Kim</h1><p><b>A</b>da &amp;<br>Bo left</p>"
    found = [region(0, 3, "Kim"), region(3, 6, "Ada"), region(9, 11, "Bo")]
    export = lines(task([], html="<p>Hi</p>"), task(result(found), html=html))
    assert read(export) == f"{START}Hi/O | {START}Kim/B-X | Ada/B-X &/O Bo/B-X left/O"
    with pytest.raises(InputError, match='lacks "globalOffsets" or "text"'):
        read(lines(task(result([region(0, 3, None)]), html=html)))


@pytest.mark.parametrize("address", ["/data/upload/3/a b.txt", "s3://texts/first-one.txt"])
def test_an_address_is_not_the_text(read, address):
    unquoted = result([{"start": 9, "end": 13, "labels": ["LOC"]}])
    with pytest.raises(InputError, match="the text is not in the export"):
        read(lines(task(unquoted, text=address)))
    assert read(lines(task(unquoted, text=TEXT))) == ONLY_LOC


def test_span_pairs_and_dataturks(read):
    pair = {"name": "Oslo", "span": [9, 13], "type": "LOC"}
    assert read(lines({"text": TEXT, "entities": [pair]})) == ONLY_LOC
    found = [{"label": ["LOC"], "points": [{"start": 9, "end": 12, "text": "Oslo"}]}]
    export = lines({"content": "Hi", "annotation": None}, {"content": TEXT, "annotation": found})
    assert read(export) == ONLY_LOC


@pytest.mark.parametrize("blank", ["", " ", "\n", "\xa0"])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("U-X O O", "a/B-X b/O"),
        ("B-X I-X L-X", "a/B-X b/I-X"),
        ("I-X O I-X", "a/B-X b/B-X"),
        ("PER O PER", "a/B-PER b/B-PER"),
    ],
)
def test_blank_words_are_left_out(read, blank, tags, expected):
    assert read(lines({"tokens": ["a", blank, "b"], "tags": tags.split()})) == expected
    assert "blank words left out: 1" in read.notes


def test_a_record_is_given_before_the_next_line_is_read():
    def arriving():
        yield from ["[\n", '{"id": 1e3},\n']
        pytest.fail("read too far")

    assert next(json_records(arriving(), "f")) == ({"id": "1e3"}, "f:2: record 1")


def test_predict_gives_every_list_of_words_with_its_id(tmp_path, capsys):
    def run(*flags):
        arguments = ["--ner_model_dir", ".", "--test_data", str(path), *flags]
        run_with(RuleTagger, predict, arguments)
        return capsys.readouterr().out

    records = {"a1": ["Ada"], "a2": [], "\ud83d": ["Jordan"]}
    path = Path(tmp_path, "a.jsonl")
    path.write_text(lines(*({"id": id, "tokens": words} for id, words in records.items())))
    found = map(json.loads, run("--format=jsonl").splitlines())
    assert {line["id"]: line["tokens"] for line in found} == records
    columns = run()
    assert columns == (
        '# sent_id = a1\nAda\tB-PER\n\n# sent_id = a2\n\n# sent_id = "\\ud83d"\nJordan\tB-PER\n\n'
    )
    path.write_text(columns)
    assert read_corpus(path).words == [["Ada"], ["Jordan"]]
