"""Several files, folders and records."""

import gzip
import json
import sys
from pathlib import Path

import pytest
from rule_tagger import TAGS, RuleTagger, run_with

from cmvner.commands import predict
from cmvner.corpus.reading import read_corpus
from cmvner.errors import InputError

A, B = "Ada left, sadly.", "Jordan came home."
# Jordan is a person wherever Ada is in the same document.
APART = [("a17", 0, ["PER"]), ("b42", 1, ["LOC"])]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Write the files, and predict them, or else what the flags name."""
    monkeypatch.chdir(tmp_path)

    def run(files, *flags, load=RuleTagger):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        paths = [] if "--test_data" in flags else ["--test_data", *files]
        arguments = ["--ner_model_dir", ".", "--format", "jsonl", *paths, *flags]
        run_with(load, predict, arguments)
        return capsys.readouterr()

    return run


def lines(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def summary(outcome):
    return [
        (line["id"], line["document"], [entity["type"] for entity in line["entities"]])
        for line in lines(outcome)
    ]


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


TASKS = json.dumps([{"id": "a17", "data": {"text": A}}, {"id": "b42", "data": {"text": B}}])
RECORDS = {
    "plain.csv": (f'id,text\na17,"{A}"\nb42,{B}\n',),
    "no-suffix": (f'id,text\na17,"{A}"\nb42,{B}',),
    "excel.csv": (f"\ufeffsep=;\r\nID;Text;\r\na17;{A};\r\n;;\r\nb42;{B};\r\n",),
    "unicode.txt": (f'id\ttext\r\na17\t"{A}"\r\nb42\t{B}\r\n'.encode("utf-16"),),
    "titled.csv": (f'Texts\n\nid,text\na17,"{A}"\nid,text\nb42,{B}\n',),
    "typed.csv": (f'id, text\na17, "{A}"\nb42, {B}\n',),
    "line-break.csv": (f'id,text\na17,"Ada\nleft ""us""."\nb42,{B}\n',),
    "bare-quotes.tsv": (f'id\ttext\na17\t"Ada" left.\nb42\t{B}\n',),
    "wide.csv.gz": (
        gzip.compress(f',user_id,tweet_id,words,body\n0,u,a17,3,"{A}"\n1,u,b42,3,{B}\n'.encode()),
    ),
    "one-word.csv": ("id,text\na17,Ada\nb42,Jordan\n",),
    "named.csv": (f"nr|viesti\na17|{A}\nb42|{B}\n", "--text_column=viesti", "--id_column=nr"),
    "headless.csv": (f'a17,"{A}"\nb42,{B}\n', "--text_column=2", "--id_column=1"),
    "numbered.csv": (f'id,x\na17,"{A}"\nb42,{B}\n', "--text_column=-1"),
    "plain.jsonl": (jsonl({"id": "a17", "text": A}, {"text": B, "id": "b42"}),),
    "array.json": (json.dumps([{"id": "a17", "text": A}, {"id": "b42", "text": B}], indent=2),),
    "prodigy.jsonl": (
        jsonl({"_id": "a17", "text": A, "tokens": [{"id": 0}]}, {"_id": "b42", "text": B}),
    ),
    "label-studio.json": (TASKS,),
    "label-studio-key.json": (TASKS, "--text_column=text"),
    "label-studio-path.json": (TASKS, "--text_column=data.text"),
    "named.jsonl": (
        jsonl({"k": "a17", "v": A}, {"k": "b42", "v": B}),
        *("--text_column=v", "--id_column=k"),
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_each_record_is_a_document_with_its_id(run, name):
    content, *flags = RECORDS[name]
    assert summary(run({name: content}, *flags)) == APART


def test_short_answers_are_records_too(run):
    content = "id,text\n1,Hi\n2,Ada left\n3,ok\n4,yes\n5,no\n"
    assert [line["id"] for line in lines(run({"a.csv": content}))] == list("12345")


def test_ids_come_out_unchanged(run):
    ids = [0, 2**70, "007", " é\n", "", ["a", 1.5], 0]
    found = lines(run({"a.jsonl": jsonl(*({"id": each, "text": A} for each in ids))}))
    assert [line["id"] for line in found] == ids
    found = lines(run({"a.csv": f"id,text\n007,{B}\n1e3,{B}\n x ,{B}\n"}))
    assert [line["id"] for line in found] == ["007", "1e3", " x "]


@pytest.mark.parametrize("written", ["1.10", "1e3", "-0", '{"n": [1.50, "1.50"]}', "null"])
def test_an_id_is_written_as_it_was_read(run, written):
    files = {"a.jsonl": f'{{"id": {written}, "text": "Ada"}}'}
    assert f'"id": {written}, "file": "a.jsonl"' in run(files).out
    heading = "# newdoc" if written == "null" else f"# newdoc id = {written}"
    assert run(files, "--format=conll").out.splitlines()[0] == heading


@pytest.mark.parametrize("rest", [{}, {"id": float("nan")}, {"_view_id": "ner_manual"}])
def test_a_record_without_an_id_gets_none(run, rest):
    [line] = lines(run({"a.jsonl": jsonl({"text": A} | rest)}))
    assert (line["id"], line["file"]) == (None, "a.jsonl")


@pytest.mark.parametrize("header", ["id,story\n", ""])
def test_a_columns_number_is_not_looked_for_in_the_cells(run, header):
    content = header + "".join(f"{number},{B}\n" for number in "123")
    found = lines(run({"a.csv": content}, "--text_column=2", "--id_column=1"))
    assert [(line["id"], line["text"]) for line in found] == [(number, B) for number in "123"]


def test_a_quote_does_not_swallow_records(run):
    files = {"a.tsv": 'id\ttext\n1\t"Bob went\n2\tAda left\n3\tHe is 6 foot 2"\n'}
    with pytest.raises(InputError, match=r"a\.tsv:2: .* --quoting none .* --quoting csv"):
        run(files)
    assert [line["id"] for line in lines(run(files, "--quoting=none"))] == list("123")
    assert [line["id"] for line in lines(run(files, "--quoting=csv"))] == ["1"]
    with pytest.raises(InputError, match=r"a\.csv:2: .* --quoting none"):
        run({"a.csv": files["a.tsv"].replace("\t", ",")})
    short_row = 'id\ttext\tuser\n1\tHi all\ta\n2\t"Bob went\tb\n3\tAda left\n4\tHe said"\td\n'
    with pytest.raises(InputError, match=r"a\.tsv:3: .* --quoting none"):
        run({"a.tsv": short_row})


def test_numbered_names_are_records(run):
    files = {"a.csv": "id,text\n1,Oslo\n2,Jordan\n\n"}
    assert summary(outcome := run(files)) == [("1", 0, ["LOC"]), ("2", 1, ["LOC"])]
    assert "--input_format columns" in outcome.err
    assert lines(run(files, "--input_format=columns"))[0]["tokens"] == ["Oslo", "Jordan"]


def test_keywords_do_not_displace_the_text(run):
    files = {"a.jsonl": jsonl({"text": B, "words": ["travel", "news"]})}
    assert lines(run(files))[0]["text"] == lines(run(files, "--text_column=text"))[0]["text"] == B
    assert lines(run(files, "--word_column=words"))[0]["tokens"] == ["travel", "news"]
    split = {"a.jsonl": jsonl({"text": B, "words": B.split()})}
    assert lines(run(split))[0]["tokens"] == B.split()
    table = {"a.csv": "id,text,word\n1,Ada left.,left\n2,Jordan came.,came\n"}
    assert [line["text"] for line in lines(run(table))] == ["Ada left.", "Jordan came."]


def test_keywords_in_a_later_record_are_refused(run):
    files = {"a.jsonl": jsonl({"text": "Oslo", "words": ["Oslo"]}, {"text": B, "words": ["home"]})}
    with pytest.raises(InputError, match=r'a\.jsonl:2: "words" lacks part of the text'):
        run(files)
    assert lines(run(files, "--text_column=text"))[1]["text"] == B
    assert lines(run(files, "--word_column=words"))[1]["tokens"] == ["home"]


def test_a_lone_columns_empty_text_is_a_record(run):
    outcome = run({"a.csv": f'text\n{B}\n""\n\n{B}\n'})
    assert [(line["document"], line["text"]) for line in lines(outcome)] == [
        (0, B),
        (1, ""),
        (2, B),
    ]


def test_the_flag_for_paths_may_be_repeated(run):
    outcome = run({"a.txt": A, "b.txt": B}, "--test_data", "a.txt", "--test_data", "b.txt")
    assert [line["id"] for line in lines(outcome)] == ["a.txt", "b.txt"]


def test_a_language_that_is_no_code_is_refused(run):
    files = {"a.txt": "Er kam bzw. Ada kam."}
    with pytest.raises(InputError, match='"german" is not a known language code'):
        run(files, "--language=german")
    outcome = run(files, "--language=DE-at")
    assert len(lines(outcome)) == 1 and "warning" not in outcome.err


def test_a_models_bilou_tags_come_out_as_iob2(run, monkeypatch):
    for word, tag in {"Lee": "L-PER", "Oslo": "U-LOC", "Bank": "I-LOC"}.items():
        monkeypatch.setitem(TAGS, word, tag)
    files, tags = {"a.txt": "Ada Lee left Oslo Bank"}, ["B-PER", "I-PER", "O", "B-LOC", "B-LOC"]
    assert run(files, "--format=conll").out.split()[1::2] == tags
    assert lines(run(files))[0]["tags"] == tags


def test_offsets_count_in_the_record_and_an_empty_one_keeps_its_id(run):
    found = lines(run({"a.csv": 'id,text\n1,\n2,"We ""won"". Ada left."\n'}))
    assert [(line["id"], line["file"], line["document"]) for line in found] == [
        *[("1", "a.csv", 0), ("2", "a.csv", 1), ("2", "a.csv", 1)]
    ]
    assert found[0]["tokens"] == []
    assert found[2]["entities"][0]["start"] == 'We "won". Ada left.'.index("Ada")


def test_split_sentences_keep_their_ids_and_their_context(run):
    content = jsonl({"id": "a17", "tokens": ["Ada"]}, {"id": 42, "tokens": ["Jordan"]})
    outcome = run({"a.jsonl": content})
    assert summary(outcome) == [("a17", 0, ["PER"]), (42, 0, ["PER"])]
    assert "None" not in outcome.err
    columns = "# sent_id = a17\nAda\tB-PER\n\n# sent_id = 42\nJordan\tB-PER\n\n"
    assert run({"a.jsonl": content}, "--format=conll").out == columns


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "id,text,tag\n1,Ada,B-PER\n2,left,O\n", ["Ada", "left"]),
        ("a.csv", "sentence,word,tag\nSentence: 1,Ada,B-PER\n,left,O\n", ["Ada", "left"]),
        ("a.csv", "id,text\n1,Ada\n2,left\n3,.\n", ["Ada", "left"]),
        ("a.csv", "id,text\n1,Ada\n2,left\n\n3,Hi\n", ["Ada", "left"]),
        ("a.txt", "Text\n\nAda left us.\n\nWe all wept.\n", ["Text"]),
        ("a.txt", "Read, comment, and go\nto Oslo now.\n", ["Read", ","]),
    ],
)
def test_words_and_prose_are_not_taken_for_records(run, name, content, words):
    assert lines(run({name: content}))[0]["tokens"][:2] == words


def test_a_folder_is_read_in_order_and_each_file_is_a_document(run):
    files = {"in/sub/b.TXT": B, "in/a.txt": A, "in/empty.txt": "", "c.txt": B}
    others = {"in/.git/x.txt": A, "in/.DS_Store": b"\0", "in/a.png": b"\0"}
    outcome = run(files | others, "--test_data", "in/", "c.txt")
    assert summary(outcome) == [
        *[("in/a.txt", 0, ["PER"]), ("in/empty.txt", 1, [])],
        *[("in/sub/b.TXT", 2, ["LOC"]), ("c.txt", 3, ["LOC"])],
    ]
    assert "left out: 1, such as in/a.png" in outcome.err
    assert "in/a.txt and 2 more: read as raw text" in outcome.err


def test_the_output_is_not_read_as_input(run, monkeypatch):
    with Path("tagged.txt").open("w") as output:
        monkeypatch.setattr(sys, "stdout", output)
        run({"a.txt": A}, "--test_data", ".")
    assert json.loads(Path("tagged.txt").read_text())["id"] == "a.txt"


def test_columns_name_each_document_and_read_back(run):
    files = {"a.jsonl": jsonl({"id": "x\ny", "text": "Ada"}), "b.txt": "Jordan"}
    output = run(files, "--format=conll").out
    assert output == '# newdoc id = "x\\ny"\nAda\tB-PER\n\n# newdoc id = b.txt\nJordan\tB-LOC\n\n'
    Path("tagged").write_text(output)
    assert read_corpus("tagged").words == [["-DOCSTART-"], ["Ada"], ["-DOCSTART-"], ["Jordan"]]


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({"a.csv": f"nr,viesti\n1,{B}\n"}, [], 'no column of texts among "nr", "viesti"'),
        ({"a.csv": f"id,text\n1,{B}\n"}, ["--text_column=x"], 'no column "x" among "id"'),
        ({"a.csv": f"id,text\n1,{B}\n"}, ["--id_column=3"], "--id_column a number from 1 to 2"),
        ({"a.csv": f"id,text\n1,{B}\n2,{A}\n"}, [], "a.csv:3: .* has a comma or a line break"),
        ({"a.csv": f'id,text\n1,{B}\n2,"{B}\n3,{B}\n'}, [], "a.csv:3: a quoted cell is broken"),
        ({"a.jsonl": jsonl({"text": A}, {"txt": B})}, [], 'a.jsonl:2: the record has no "text"'),
        ({"a.jsonl": jsonl({"text": A}, {"text": 7})}, [], 'a.jsonl:2: "text" is not a string'),
        ({"a.jsonl": jsonl({"text": A}) + '{"te'}, [], "a.jsonl:2: not valid JSON"),
        ({"a.jsonl": jsonl({"text": A})}, ["--id_column=k"], 'a.jsonl:1: the record has no "k"'),
        ({"a.csv": f"nr,x,kind\n1,{B},comment\n2,{B},post\n"}, [], 'texts among "nr"'),
        ({"a.csv": f"id,x\n1,{B}\n", "b.txt": B}, [], 'head it "text", .* this one by itself'),
        (
            {"a.json": TASKS},
            ["--text_column=data"],
            'give --text_column "text" or "id" if that has the texts$',
        ),
        ({"a.jsonl": jsonl({"doc": {"text": A}})}, [], 'only "doc"; write .* orient="records"$'),
        ({"a.parquet": b"PAR1\x15"}, [], "is Parquet, .* save it as JSON Lines"),
        ({"a.txt": A}, ["b.txt"], "b.txt: No such file"),
        ({"a.txt": A}, [""], "No such file"),
        ({"a.txt": A}, ["b" * 300], "File name too long"),
        ({"a.txt": A, "b.txt": b"PK\3\4\0\0\0"}, [], "b.txt:1: .* not text"),
        ({"in/a.pdf": A}, ["--test_data", "in"], "in: has no .txt"),
        ({"a.txt": A}, ["--text_column=1", "--document_per=line"], "leave one out"),
    ],
)
def test_bad_input_is_refused_before_the_model_loads(run, files, flags, message):
    with pytest.raises(InputError, match=message):
        run(files, *flags, load=lambda: pytest.fail("the model was loaded"))
