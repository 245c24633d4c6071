import gzip
import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cmvner.corpus import parquet
from cmvner.corpus.lines import MAX_SENTENCE_WORDS
from cmvner.corpus.reading import stream_sentences
from cmvner.errors import InputError

USUAL = "Ada/B-PER sang/O | Oslo/B-LOC"
WORDS, NUMBERS = [["Ada", "sang"], ["Oslo"]], [[1, 0], [2]]
LABELS = {"names": ["O", "B-PER", "B-LOC"], "_type": "ClassLabel"}


@pytest.fixture
def table(tmp_path):
    def write(feature=None, group=None, **columns):
        content = pa.table({"tokens": WORDS, "pos_tags": NUMBERS, "ner_tags": NUMBERS} | columns)
        if feature:
            described = json.dumps({"info": {"features": {"ner_tags": feature}}})
            content = content.replace_schema_metadata({"huggingface": described})
        pq.write_table(content, tmp_path / "data", row_group_size=group)
        return tmp_path / "data"

    return write


@pytest.mark.parametrize("group", [None, 1])
@pytest.mark.parametrize("feature", [{"feature": LABELS, "_type": "List"}, [LABELS]])
def test_labels_come_from_the_schemas_metadata(read, table, feature, group):
    assert read(path := table(feature, group)) == USUAL
    assert list(stream_sentences(path)) == WORDS


def test_tags_may_be_strings_and_lists_large(read, table):
    kind = pa.large_list(pa.large_string())
    tags = pa.array([["U-PER", "O"], ["U-LOC"]], kind)
    assert read(table(tokens=pa.array(WORDS, kind), ner_tags=tags)) == USUAL


def test_flags_choose_the_column_and_name_its_labels(read, table):
    with pytest.raises(InputError, match=r'data:1: "1" is a number.*--label_list'):
        read(table())
    assert read(table([LABELS]), label_list="O,B-X,B-Y") == "Ada/B-X sang/O | Oslo/B-Y"
    assert read(table(ours=[["O", "B-X"], ["O"]]), tag_column="ours") == "Ada/O sang/B-X | Oslo/O"


def test_a_column_of_ids_gives_documents(read, table):
    assert read(table([LABELS], doc_id=["a", "b"])).count("-DOCSTART-") == 2


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"tokens": [["Ada", None], ["Oslo"]]}, 'data:1: "tokens" is not a list of strings'),
        ({"ner_tags": [[1, 0], None]}, 'data:2: "ner_tags" is not a list of strings'),
        ({"ner_tags": [[1, 0], [-1]]}, "data:2: the tag -1 is not among the 3 labels"),
        ({"tokens": ["Ada sang", "Oslo"]}, "data: found no list of words"),
        (
            {"tokens": [WORDS[0], ["a"] * (MAX_SENTENCE_WORDS + 1)]},
            "data:2: the sentence is longer",
        ),
    ],
)
def test_refusals(read, table, columns, message):
    with pytest.raises(InputError, match=message):
        read(table([LABELS], **columns))


def test_a_group_too_large_to_unpack_is_refused_and_smaller_ones_are_read(read, table, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_ROW_GROUP_WORDS", 2)
    with pytest.raises(InputError, match=r"row group 1 is over the limit.*row_group_size"):
        read(table([LABELS]))
    assert read(table([LABELS], group=1)) == USUAL


@pytest.mark.parametrize(
    ("change", "message"), [(lambda data: data[:-9], "unreadable Parquet"), (gzip.compress, "gzip")]
)
def test_a_cut_or_packed_file_is_refused(read, table, change, message):
    (path := table()).write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read(path)


def test_without_pyarrow_the_extra_is_named(read, table, monkeypatch):
    path = table()
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r'pip install -e "\.\[parquet\]"'):
        read(path)
