"""Output for annotation tools and spreadsheets, and the choice of documents to label."""

import csv
import io
import json
import sys
from itertools import chain
from pathlib import Path

import pytest
from rule_tagger import RuleTagger, run_with

from cmvner.commands import predict
from cmvner.corpus.reading import read_corpus
from cmvner.errors import InputError
from cmvner.serving.printer import Printer
from cmvner.taggers.tagger import Prediction

TEXT = " 👩‍🚒😀 Ada Lovelace left.\r\n\r\nThen 🎉 Tomás saw\r\nOslo and Bergen.\r\n"
NAMES = [("Ada Lovelace", "PER"), ("Tomás", "PER"), ("Oslo", "LOC")]
SOURCES = {
    "a.txt": TEXT,
    "a.csv": f'id,text\r\n7,"{TEXT}"\r\n',
    "a.jsonl": json.dumps({"id": 7, "text": TEXT}),
}


class DoubtingTagger(RuleTagger):
    def predict(self, word, in_context):
        prediction = super().predict(word, in_context)
        return Prediction(prediction.tag, 0.5 if word == "Hmm" else 0.99, prediction.votes)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Write the files and predict them. The one named "-" comes through a pipe."""
    monkeypatch.chdir(tmp_path)

    def run(files, format, *flags, load=RuleTagger):
        for name, content in files.items():
            if name == "-":
                monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
            else:
                Path(name).write_bytes(content.encode())
        arguments = ["--ner_model_dir", ".", "--test_data", *files, "--format", format, *flags]
        run_with(load, predict, arguments)
        return capsys.readouterr()

    return run


def records(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def rows(outcome):
    return list(csv.DictReader(io.StringIO(outcome.out, newline="")))


def shown_by_doccano(record):
    units = record["text"].encode("utf-16-le")
    return [(units[2 * a : 2 * b].decode("utf-16-le"), kind) for a, b, kind in record["label"]]


def tagged_words(export):
    Path("export.json").write_text(json.dumps(export), encoding="utf-8")
    corpus = read_corpus("export.json")
    pairs = zip(chain(*corpus.words), chain(*corpus.tags), strict=True)
    return [word for word, tag in pairs if tag != "O"]


@pytest.mark.parametrize("name", SOURCES)
def test_doccano_gets_the_whole_text_and_its_corrections_are_read(run, name):
    outcome = run({name: SOURCES[name]}, "doccano")
    [record] = records(outcome)
    assert (record["text"], shown_by_doccano(record)) == (TEXT, NAMES)
    assert outcome.out.isascii()

    start = record["label"][-1][1] + len(" and ")
    corrected = [*record["label"][1:], [start, start + len("Bergen"), "LOC"]]
    export = record | {"label": corrected, "Comments": []}
    assert tagged_words([export]) == ["Tomás", "Oslo", "Bergen"]


@pytest.mark.parametrize("name", SOURCES)
def test_label_studio_gets_predictions_and_only_corrections_are_read(run, name):
    [task] = json.loads(run({name: SOURCES[name]}, "label-studio").out)
    [prediction] = task["predictions"]
    values = [region["value"] for region in prediction["result"]]
    assert task["data"]["text"] == TEXT
    assert [(TEXT[each["start"] : each["end"]], *each["labels"]) for each in values] == NAMES

    with pytest.raises(InputError, match="unannotated tasks left out: 1"):
        tagged_words([task])
    submitted = task | {"annotations": [{"result": prediction["result"][1:]}]}
    assert tagged_words([submitted, task]) == ["Tomás", "Oslo"]


@pytest.mark.parametrize(
    ("content", "flags", "texts"),
    [
        (
            "😀 Ada left.\r\n\r\n No.\r\nOslo",
            "--document_per line",
            ["😀 Ada left.", "No.", "Oslo"],
        ),
        (
            "Ada\r\nleft.\n\n\nOslo, no.\n",
            "--document_per paragraph",
            ["Ada\r\nleft.", "Oslo, no."],
        ),
        ("Ada left us.\n-DOCSTART-\n\nOslo is cold.\n", "", ["Ada left us.", "Oslo is cold."]),
        ("Ada\tO\n\nleft\tO\n.\tO\n\n-DOCSTART-\tO\n\nOslo\tO\n", "", ["Ada\n\nleft .", "Oslo"]),
        ("-DOCSTART- O\nHi O\nAda O\n\nOslo O\n\n-DOCSTART- O\n", "", ["Hi Ada\n\nOslo"]),
        ('{"text": "\\ud83d Ada"}\n{"text": ""}\n{"text": "Oslo"}', "", ["\ufffd Ada", "Oslo"]),
    ],
    ids=["lines", "paragraphs", "markers", "columns", "marker-in-sentence", "broken-and-empty"],
)
def test_each_document_is_a_text_with_offsets_of_its_own(run, content, flags, texts):
    found = records(run({"input": content}, "doccano", *flags.split()))
    assert [record["text"] for record in found] == texts
    assert list(chain(*map(shown_by_doccano, found))) == [("Ada", "PER"), ("Oslo", "LOC")]


def test_doccanos_records_all_have_the_same_fields(run):
    """It makes a table of them, and cannot store the NaN of a missing one."""
    outcome = run({"a.txt": "No names.", "b.jsonl": '{"text": "Ada"}\n{"text": " "}'}, "doccano")
    assert records(outcome) == [
        {"id": "a.txt", "file": "a.txt", "document": 0, "text": "No names.", "label": []},
        {"id": "", "file": "b.jsonl", "document": 1, "text": "Ada", "label": [[0, 3, "PER"]]},
    ]
    assert "texts without words left out: 1" in outcome.err


def test_a_fault_in_a_pipe_leaves_a_whole_array(run, capsys):
    with pytest.raises(InputError, match="standard input:2"):
        run({"-": '{"text": "Ada"}\n{"text": 5}\n'}, "label-studio")
    assert len(json.loads(capsys.readouterr().out)) == 1


def test_a_row_for_each_entity_has_the_records_other_columns(run):
    table = 'id,Type,body,,x,x,text\n007,news,"Hi.\r\n😀 Ada saw Oslo.",a,b,c,d\n8,ad,No.,,,,\n'
    first, second = rows(run({"a.csv": table}, "csv", "--text_column", "body"))
    assert first == {
        **{"id": "007", "text": "Ada", "type": "PER", "start": "7", "end": "10"},
        **{"confidence": "0.9", "vote_share": "1.0", "sentence": first["sentence"]},
        **{"file": "a.csv", "document": "0", "record_Type": "news", "column 4": "a"},
        **{"x": "b", "x 6": "c", "record_text": "d"},
    }
    assert (second["text"], second["record_Type"]) == ("Oslo", "news")
    assert first["sentence"].endswith("Ada saw Oslo.")


LATE_KEY = '{"text": "Ada", "n": 1.50}\n{"text": "Oslo", "n": null, "by": {"a": [true]}}\n'


def test_the_header_has_the_fields_of_all_files_and_records(run):
    found = rows(run({"a.jsonl": LATE_KEY, "b.csv": "id,text,day\n1,Ada left.,Monday\n"}, "csv"))
    assert [(row["n"], row["by"], row["day"]) for row in found] == [
        ("1.50", "", ""),
        ("", '{"a": [true]}', ""),
        ("", "", "Monday"),
    ]


def test_a_field_that_a_pipe_brings_too_late_is_reported(run):
    outcome = run({"-": LATE_KEY}, "csv")
    assert [row["n"] for row in rows(outcome)] == ["1.50", ""]
    assert '"by" is left out' in outcome.err


def test_a_field_too_deep_for_a_cell_is_refused(run):
    with pytest.raises(InputError, match='the record with "Ada" has a field that is nested'):
        run({"a.jsonl": f'{{"text": "Ada", "x": {"[" * 600}{"]" * 600}}}'}, "csv")


def test_text_stays_text_in_a_spreadsheet(run):
    record = {"id": "=1+1", "text": "@Ada", "=head": "a;=b", "loss": -1.5, "note": "a\rb"}
    [row] = rows(run({"a.jsonl": json.dumps(record)}, "csv"))
    cells = [row[name] for name in ("id", "sentence", "'=head", "loss", "note")]
    assert cells == ["'=1+1", "'@Ada", "a;'=b", "-1.5", "a\rb"]


def test_without_entities_there_is_still_a_header(run):
    assert run({"a.txt": "No names here."}, "csv").out.startswith("id,text,type,start,end,conf")


PILE = ["Ada left .", "Hmm , Oslo .", "Tomás " + "sang , " * 9, "Hmm Hmm Jordan .", "Hmm , Ada ."]


@pytest.mark.parametrize("format", ["conll", "jsonl", "csv", "doccano", "label-studio"])
def test_the_least_confident_documents_are_kept_in_their_order(run, format):
    flags = "--document_per", "line", "--least_confident", "2"
    out = run({"a.txt": "\n".join(PILE)}, format, *flags, load=DoubtingTagger).out
    assert 0 < out.index("Oslo") < out.index("Jordan")
    assert "Ada" not in out and "Tom" not in out
    assert format != "conll" or out.count("# newdoc\n") == 2


def test_only_so_many_documents_are_held(run, monkeypatch):
    held, add = [], Printer.add

    def counting(printer, tagged):
        add(printer, tagged)
        held.append(len(printer._kept) + len(printer._document))

    monkeypatch.setattr(Printer, "add", counting)
    run({"a.txt": "Ada left.\n" * 50}, "doccano", "--document_per=line", "--least_confident=3")
    assert max(held) == 3


@pytest.mark.parametrize("name", ["a.txt", "-"])
def test_a_choice_among_too_few_documents_says_how_to_get_more(run, name):
    outcome = run({name: "Ada left.\nOslo is cold.\n"}, "doccano", "--least_confident", "5")
    assert (len(records(outcome)), outcome.err.count("with --document_per")) == (1, 1)


def test_words_confidences_are_refused_where_they_have_no_place(run):
    with pytest.raises(InputError, match="drop --confidences"):
        run({"a.txt": "Ada"}, "csv", "--confidences")
