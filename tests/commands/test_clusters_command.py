import random
import struct
import sys

import pytest
from support import run_ner

from cmvner.taggers.perceptron.lexicons import read_clusters

PEOPLE, PLACES = ["Ana", "Eva", "Iker", "Jon"], ["Quito", "Lima", "Oulu", "Málaga"]
VECTORS = "cat 1 0.1 \nQuito 0 1\ndog 90 2e0\n10\xa0000 -0.1 30\n"


def groups_in(output):
    groups = {}
    for line in output.splitlines():
        word, number = line.split(" ")
        groups.setdefault(number, set()).add(word)
    return sorted(groups.values(), key=min)


@pytest.fixture
def write(tmp_path):
    def write_file(content):
        (tmp_path / "input").write_text(content, encoding="utf-8")
        return tmp_path / "input"

    return write_file


@pytest.fixture
def text(write):
    choose = random.Random(1).choice
    lines = (
        f"Then {choose(PEOPLE)} spoke loudly. We flew to {choose(PLACES)}, far away.\n"
        for _ in range(300)
    )
    return write("".join(lines))


def test_words_in_like_contexts_share_a_class(cli, text):
    status, out, _ = cli("clusters", "--text", text, "--classes", 8, "--epochs", 40)
    assert status == 0
    groups = groups_in(out)
    (people,) = (group for group in groups if group & set(PEOPLE))
    (places,) = (group for group in groups if group & set(PLACES))
    assert people != places


def test_the_seed_decides_the_classes_in_any_process(cli, text):
    arguments = ["clusters", "--text", text, "--classes", 9, "--epochs", 1]
    first = cli(*arguments, "--seed", 5).out
    assert first == run_ner(*arguments, "--seed", 5).stdout
    assert first != cli(*arguments, "--seed", 6).out


def test_a_corpus_gives_its_words_in_a_file_that_the_tagger_reads(cli, write, tmp_path):
    corpus = write("Ana\tB-PER\nleft\tO\nNew York\tB-LOC\n\n" * 3 + "Once\tO\n")
    flags = ["--classes", 1, "--do_lower_case", "--output_file", tmp_path / "new" / "classes"]
    assert cli("clusters", "--corpus", corpus, *flags)[:2] == (0, "")
    assert read_clusters(flags[-1], "word2vec").by_word == {"ana": "0", "left": "0"}


@pytest.mark.parametrize("header", ["4 2\n", ""])
def test_vectors_are_grouped_by_direction(cli, write, header):
    out = cli("clusters", "--vectors", write(header + VECTORS), "--classes", 2).out
    assert groups_in(out) == [{"Quito", "10\xa0000"}, {"cat", "dog"}]


def test_binary_vectors_give_the_classes_of_their_text(cli, write, tmp_path):
    rows = (line.split(" ") for line in VECTORS.splitlines())
    packed = (
        f"{word} ".encode() + struct.pack("<2f", float(x), float(y)) for word, x, y, *_ in rows
    )
    (tmp_path / "binary").write_bytes(b"4 2\n" + b"".join(packed))
    flags = ["--classes", 2, "--max_words", 3]
    out = cli("clusters", "--vectors", tmp_path / "binary", *flags).out
    assert out == cli("clusters", "--vectors", write(VECTORS), *flags).out
    assert groups_in(out) == [{"Quito"}, {"cat", "dog"}]


def test_a_vector_that_many_words_share_counts_once(cli, write):
    distinct = "".join(f"w{n} 1 {n / 10}\n" for n in range(10))
    alone = cli("clusters", "--vectors", write(distinct), "--classes", 3).out
    repeats = "".join(f"copy{n} 1 0\n" for n in range(500))
    shared = cli("clusters", "--vectors", write(distinct + repeats), "--classes", 3).out
    assert shared == alone + "".join(f"copy{n} {alone.split()[1]}\n" for n in range(500))


@pytest.mark.parametrize("source", ["--vectors", "--text"])
def test_the_notice_names_the_encoding(cli, tmp_path, source):
    (tmp_path / "input").write_bytes("Málaga 1 2\n".encode("cp1252") * 3)
    status, out, err = cli("clusters", source, tmp_path / "input", "--classes", 1)
    assert (status, "Málaga 0" in out.splitlines()) == (0, True)
    assert err.endswith("input (Windows-1252)\n")


def test_max_words_stops_reading(cli, write):
    vectors = write("9 2\n" + VECTORS + "broken\n")
    out = cli("clusters", "--vectors", vectors, "--classes", 2, "--max_words", 2).out
    assert groups_in(out) == [{"Quito"}, {"cat"}]


@pytest.mark.parametrize(
    ("source", "content", "flags", "message"),
    [
        ("--vectors", "2 2\na 1 2\nb 1\n", [], "input:3: expected a word and 2 numbers"),
        ("--vectors", "a 1 2\nb 1 2 3\n", [], "input:2: expected a word and 2 numbers"),
        ("--vectors", "a 1 2\nb 1 nan\n", [], "input:2: "),
        ("--vectors", "a 1 2\nb 1 1e99\n", [], "input:2: "),
        ("--vectors", "Some plain text\n", [], "--text takes plain text"),
        ("--vectors", "word\n", [], "input:1: "),
        ("--vectors", "9 2\n" + VECTORS, [], "ends after 4 of the 9 words"),
        ("--vectors", "", [], "has no vectors"),
        ("--vectors", VECTORS, [], "4 words cannot fill 200 classes"),
        ("--vectors", VECTORS, ["--classes", 0], "--classes"),
        ("--vectors", VECTORS, ["--seed", -1], "--seed"),
        ("--vectors", VECTORS, ["--do_lower_case"], "--do_lower_case"),
        ("--vectors", VECTORS, ["--text", "other"], "not allowed with"),
        ("--text", "All words differ.\n", [], "lower --min_count"),
        ("--text", "", [], "give more text"),
        ("--text", "a a a\n", ["-"], "standard input"),
        ("--text", "a a a\n", ["absent.txt"], "absent.txt: no such file"),
        ("--text", "a a a\n", ["--output_file", "."], "is a folder"),
    ],
)
def test_bad_input_is_one_message(cli, write, source, content, flags, message):
    status, out, err = cli("clusters", source, write(content), *flags)
    assert (status, out) == (2, "")
    assert message in err
    assert len(err.splitlines()) == 1


def test_without_the_extra_it_says_what_to_install(cli, text, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    status, _, err = cli("clusters", "--text", text)
    assert status == 2
    assert 'pip install -e ".[clusters]"' in err
