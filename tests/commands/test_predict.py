import gc
import gzip
import io
import json
import sys
import tracemalloc
from types import SimpleNamespace
from unittest import mock

import pytest
from rule_tagger import RuleTagger, run_with
from support import DATA, REFERENCE, TEST

import ner
from cmvner.commands import predict
from cmvner.corpus.documents import document_ranges
from cmvner.corpus.reading import ReadOptions, read_corpus
from cmvner.corpus.sentences import BATCH_PASSAGES
from cmvner.errors import InputError
from cmvner.taggers import kinds

TEXT = "😀 Ada\r\nLovelace met Jordan.\r\n\r\nTomás left Oslo.\r\n"
MODEL = str(REFERENCE / "ner-model")
COLUMNS = "-DOCSTART-\n\nAda\nleft\n\nJordan\ncame\n\n-DOCSTART-\nJordan\ncame\n"


def refuse_to_load():
    pytest.fail("the model was loaded before the input was checked")


@pytest.fixture
def run(tmp_path, capsys):
    """Predict a file that holds `content`, and return the output."""

    def run(content, *flags, load=RuleTagger):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        paths = [] if "--test_data" in flags else ["--test_data", str(path)]
        run_with(load, predict, ["--ner_model_dir", MODEL, *paths, *flags])
        return capsys.readouterr().out

    return run


@pytest.fixture
def loaded_with(cli, monkeypatch):
    """Predict with these flags, and return the call that loaded the model."""

    def run(*flags):
        monkeypatch.setattr(kinds, "load", load := mock.Mock(return_value=RuleTagger()))
        assert cli("predict", "--ner_model_dir", MODEL, "--test_data", TEST, *flags).status == 0
        [call] = load.call_args_list
        return call

    return run


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def pipe(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    return sys.stdin.buffer


def test_raw_text_becomes_columns(run):
    assert (
        run("Ada left. Oslo won.") == "Ada\tB-PER\nleft\tO\n.\tO\n\nOslo\tB-LOC\nwon\tO\n.\tO\n\n"
    )


def test_confidences_are_a_last_column(run):
    assert run("Ada Lovelace", "--confidences") == "Ada\tB-PER\t0.9000\nLovelace\tI-PER\t0.5000\n\n"


def test_json_lines_keep_their_format(run, monkeypatch, tmp_path):
    expected = (DATA / "predict-v1.jsonl").read_text(encoding="utf-8")
    pipe(monkeypatch, TEXT)
    assert run("", "--test_data", "-", "--format", "jsonl", "--confidences") == expected
    of_file = records(run(TEXT, "--format", "jsonl", "--confidences"))
    assert of_file == [line | {"id": str(tmp_path / "input")} for line in records(expected)]


@pytest.mark.parametrize(
    "content",
    [TEXT.encode(), TEXT.encode("utf-8-sig"), TEXT.encode("utf-16"), gzip.compress(TEXT.encode())],
    ids=["utf-8", "bom", "utf-16", "gzip"],
)
def test_offsets_count_the_characters_of_the_file(run, content):
    entities = [e for line in records(run(content, "--format", "jsonl")) for e in line["entities"]]
    found = [TEXT[entity["start"] : entity["end"]] for entity in entities]
    assert found == ["Ada\r\nLovelace", "Jordan", "Tomás", "Oslo"]
    assert entities == [entity._asdict() for entity in RuleTagger().tag(TEXT)]


def test_a_record_is_one_line_for_every_reader(run):
    (record,) = records(run("Ada\u2028Lovelace\x85left\u2029today", "--format", "jsonl"))
    assert record["entities"][0]["text"] == "Ada\u2028Lovelace"


@pytest.mark.parametrize(("output_format", "tag_column"), [("conll", None), ("jsonl", "tags")])
def test_the_output_can_be_read_as_a_corpus(run, tmp_path, output_format, tag_column):
    path = tmp_path / "tagged"
    path.write_text(run(TEXT, "--format", output_format), encoding="utf-8")
    corpus = read_corpus(path, ReadOptions(tag_column=tag_column))
    assert corpus.words[-1] == ["Tomás", "left", "Oslo", "."]
    assert corpus.tags[-1] == ["B-PER", "O", "B-LOC", "O"]


def test_a_marker_keeps_its_row_and_stops_context(run):
    assert run(COLUMNS) == (
        "-DOCSTART-\tB-LOC\n\nAda\tB-PER\nleft\tO\n\nJordan\tB-PER\ncame\tO\n\n"
        "-DOCSTART-\tB-LOC\nJordan\tB-LOC\ncame\tO\n\n"
    )


def test_a_marker_is_no_entity_and_offsets_of_columns_count_in_the_sentence(run):
    lines = records(run(COLUMNS, "--format", "jsonl"))
    assert [line["document"] for line in lines] == [0, 0, 0, 1]
    found = [[line["text"][e["start"] : e["end"]] for e in line["entities"]] for line in lines]
    assert found == [[], ["Ada"], ["Jordan"], ["Jordan"]]


@pytest.mark.parametrize(
    ("flags", "tag"),
    [([], "B-PER"), (["--document_per", "line"], "B-LOC"), (["--method", "Single"], "B-LOC")],
)
def test_flags_decide_the_context(run, flags, tag):
    assert f"Jordan\t{tag}\n" in run("Ada left the city.\nThen Jordan came home.\n", *flags)


def test_the_input_format_can_be_forced(run):
    assert run("Ada,\nleft\n", "--input_format", "text") == "Ada\tB-PER\n,\tO\nleft\tO\n\n"
    assert run("Oslo.\n", "--input_format", "columns") == "Oslo.\tO\n\n"


def test_a_flag_of_the_readers_implies_columns(run):
    assert run("a Ada\nb left\n", "--word_column", "2") == "Ada\tB-PER\nleft\tO\n\n"


@pytest.mark.parametrize(("flags", "votes"), [([], 3), (["--votes", "0"], 0)])
def test_the_model_and_votes_go_to_load(loaded_with, flags, votes):
    assert loaded_with(*flags).args == (MODEL, votes)


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("Ada left the city.\n" * 500 + "a" * 20_000, [], "input:501: a word is longer"),
        (b"PK\3\4\0\0\0", [], "not text"),
        ("Ada", ["--test_data", "missing.txt"], "missing.txt: No such file"),
        ("Ada", ["--votes", "-1"], "-1 is not a whole number"),
        ("Ada", ["--input_format", "text", "--word_column", "2"], "--word_column is for columns"),
        ("Ada", ["--input_format", "columns", "--document_per", "line"], "is for raw text"),
    ],
    ids=["late fault", "binary", "missing", "votes", "column flag", "text flag"],
)
def test_bad_input_is_refused_before_the_model_loads(run, content, flags, message):
    with pytest.raises(InputError, match=message):
        run(content, *flags, load=refuse_to_load)


def test_empty_input_gives_no_output_and_a_warning(monkeypatch, capsys):
    pipe(monkeypatch, "\n")
    run_with(refuse_to_load, predict, ["--ner_model_dir", MODEL])
    out, err = capsys.readouterr()
    assert out == ""
    assert "warning: standard input: there are no words" in err


SHAPES = {
    "one paragraph": "Ada left the old city.\n",
    "no full stop": "and so on and on\n",
    "one document of columns": "Ada\nleft\nthe\nold\ncity\n\n",
    "columns without a blank line": "Ada\nleft\nthe\nold\ncity\n",
}


@pytest.mark.parametrize("unit", SHAPES.values(), ids=SHAPES)
def test_output_begins_long_before_the_input_ends(monkeypatch, unit):
    stream = pipe(monkeypatch, unit * 200_000)

    class ReaderThatLeaves(io.StringIO):
        def write(self, text):
            raise BrokenPipeError

    monkeypatch.setattr(sys, "stdout", ReaderThatLeaves())
    with pytest.raises(BrokenPipeError):
        run_with(RuleTagger, predict, ["--ner_model_dir", MODEL])
    assert stream.tell() < len(stream.getvalue()) / 10


class CountsBatches(RuleTagger):
    def __init__(self):
        super().__init__()
        self.batches = []

    def tag_documents(self, documents, method=None):
        self.batches.append(len(documents))
        return super().tag_documents(documents, method)


def test_short_documents_of_a_file_share_batches(run):
    tagger = CountsBatches()
    run("Ada left.\n" * 200, "--document_per", "line", load=lambda: tagger)
    assert tagger.batches == [BATCH_PASSAGES, 200 - BATCH_PASSAGES]


def converse(monkeypatch, capsys, parts, *flags):
    """Send the parts one by one. Gives the batches, and the output before each further read."""
    parts, heard, tagger = iter(parts), [], CountsBatches()

    class SlowPipe(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            heard.append(capsys.readouterr().out)
            part = next(parts, "").encode()
            buffer[: len(part)] = part
            return len(part)

    monkeypatch.setattr(
        sys, "stdin", SimpleNamespace(buffer=io.BufferedReader(SlowPipe()), isatty=lambda: False)
    )
    run_with(lambda: tagger, predict, ["--ner_model_dir", MODEL, *flags])
    return tagger.batches, heard[1:]


@pytest.mark.parametrize(("unit", "end"), [("line", "\n"), ("paragraph", "\n\n")])
def test_a_pipe_is_answered_before_more_is_awaited(monkeypatch, capsys, unit, end):
    parts = [f"Ada{end}Oslo{end}Jor", f"dan{end}"]
    batches, heard = converse(monkeypatch, capsys, parts, "--document_per", unit)
    assert heard[0] == "# newdoc\nAda\tB-PER\n\n# newdoc\nOslo\tB-LOC\n\n"
    assert heard[1] == "# newdoc\nJordan\tB-LOC\n\n"
    assert batches == [2, 1]


@pytest.mark.parametrize(
    "parts",
    [
        ['{"id": "a", "text": "Ada"}\n', '{"id": "b", "text": "Oslo"}\n'],
        ["id,text\n", "a,Ada\n", "b,Oslo\n"],
    ],
)
def test_a_pipe_of_records_is_answered_record_by_record(monkeypatch, capsys, parts):
    _, heard = converse(monkeypatch, capsys, parts)
    answers = ["# newdoc id = a\nAda\tB-PER\n\n", "# newdoc id = b\nOslo\tB-LOC\n\n"]
    assert heard[len(parts) - 2 : len(parts)] == answers


def test_a_file_shows_progress_on_a_terminal(run, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    run("Ada left. Oslo won.")
    assert "2/2" in sys.stderr.getvalue()


@pytest.mark.parametrize(
    ("flags", "wanted"), [([], False), (["--confidences"], True), (["--format", "jsonl"], True)]
)
def test_confidences_are_asked_for_only_where_they_are_printed(run, flags, wanted):
    asked = []

    class Thrifty(RuleTagger):
        gives_confidences = True

        def tag_document(self, sentences, method=None):
            asked.append(self.gives_confidences)
            return super().tag_document(sentences, method)

    run("Ada left.", *flags, load=lambda: Thrifty())
    assert asked == [wanted]


@pytest.mark.parametrize(("flag", "no_repeat"), [("--no_repeat", True), ("--repeat", False)])
def test_repetition_goes_to_load(loaded_with, flag, no_repeat):
    assert loaded_with(flag).kwargs["no_repeat"] is no_repeat


@pytest.mark.parametrize(("unit", "between"), [("paragraph", "\n\n"), ("line", "\n")])
def test_columns_keep_the_documents(run, tmp_path, unit, between):
    output = run(between.join(["Ada left. Oslo won.", "Jordan came."]), "--document_per", unit)
    assert output.startswith("# newdoc\nAda\t") and "\n\n# newdoc\nJordan\tB-LOC" in output
    (tmp_path / "tagged").write_text(output)
    assert len(document_ranges(read_corpus(tmp_path / "tagged").words)) == 2


@pytest.mark.slow
def test_ten_times_the_input_takes_little_more_memory(monkeypatch, tmp_path):
    monkeypatch.setattr("cmvner.corpus.sentences.MAX_PASSAGE_WORDS", 500)
    monkeypatch.setattr("cmvner.corpus.sentences.BATCH_WORDS", 100)

    def peak(lines):
        pipe(monkeypatch, "Ada left the extraordinarily uncharacteristic neighbourhood.\n" * lines)
        with (tmp_path / "output").open("w") as output:
            monkeypatch.setattr(sys, "stdout", output)
            # Python keeps 2,000 spare tuples of each size. Filling up would look like growth.
            gc.collect()
            assert [(0,) * size for size in range(1, 21) for _ in range(2_000)]
            tracemalloc.start()
            try:
                run_with(RuleTagger, predict, ["--ner_model_dir", MODEL, "--format", "jsonl"])
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    small = peak(700)
    assert peak(7_000) <= 1.2 * small


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("--method CMV", "documentwise-D-CMV"),
        ("--raw_labels", "documentwise-D-CMV"),
        ("--raw_labels --method First", "documentwise-D-F"),
        ("--raw_labels --method Single", "single-NC"),
    ],
)
def test_predictions_equal_the_original_programs(cli, method, name):
    outcome = cli(
        *("predict", "--ner_model_dir", REFERENCE / "ner-model", "--test_data", TEST),
        *("--votes", 0, "--repeat", *method.split()),
    )
    original = (REFERENCE / "output" / f"{name}.tsv").read_text(encoding="utf-8")
    assert outcome.status == 0
    assert [row.split("\t") for row in outcome.out.splitlines()] == [
        row.split("\t")[::2] for row in original.splitlines()
    ]


def test_python_and_the_command_find_the_same_entities(run):
    text = "Tomás Haddad met Aitor\r\nLindqvist at the Nigerian fair. 😀 He lives near Lagos."
    tagger = ner.load(REFERENCE / "ner-model")
    lines = records(run(text, "--format", "jsonl", load=lambda: tagger))
    printed = [entity for line in lines for entity in line["entities"]]
    assert printed
    assert printed == [pytest.approx(entity._asdict(), abs=1e-4) for entity in tagger.tag(text)]


def test_the_layout_and_the_lines_left_out_are_told(cli, tmp_path):
    path = tmp_path / "words.txt"
    path.write_text("Ada\tNNP\nsang\tVBD\n\n# a comment\nOslo\tNNP\n\n# another one\nKim\tNNP\n")
    outcome = cli("predict", "--ner_model_dir", DATA / "formats/perceptron-1", "--test_data", path)
    assert "words in column 1" in outcome.err
    assert "comments left out: 2" in outcome.err


def test_the_encoding_is_told_once_with_the_flag_that_overrides_it(cli, tmp_path):
    path = tmp_path / "text.txt"
    path.write_bytes("Łukasz left the town.".encode("cp1250"))
    outcome = cli("predict", "--ner_model_dir", DATA / "formats/perceptron-1", "--test_data", path)
    assert outcome.err.count("Windows-1252; if letters look wrong, give --encoding") == 1
