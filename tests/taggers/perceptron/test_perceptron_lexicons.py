import gzip

import pytest

from cmvner.errors import InputError
from cmvner.taggers.perceptron.features import group_of, sentence_features, shape_of
from cmvner.taggers.perceptron.lexicons import Lexicons, load_lexicons


@pytest.fixture
def lexicons_of(tmp_path):
    """Load lexicons from the contents of their files."""

    def load(**contents_by_kind):
        paths = {}
        for kind, contents in contents_by_kind.items():
            paths[kind] = [tmp_path / f"{kind}{number}" for number in range(len(contents))]
            for path, content in zip(paths[kind], contents, strict=True):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_lexicons(**paths)

    return load


def features_at(words, index, lexicons, containing=""):
    """Those of the word and its window, without the copies from the edges of a likely name."""
    features = list(sentence_features(words, lexicons))[index]
    edges = ("before:", "first:", "last:", "after:")
    return {each for each in features if containing in each and not each.startswith(edges)}


@pytest.mark.parametrize(
    ("word", "shape"),
    [
        ("Quito", "Xx"),
        ("McCain", "XxXx"),
        ("UNESCO", "XX"),
        ("J.", "X."),
        ("1994an", "9999x"),
        ("12", "99"),
        ("1234567", "9999"),
        ("Ñuñoa-2", "Xx-9"),
        ("...", "."),
        ("", ""),
    ],
)
def test_shapes(word, shape):
    assert shape_of(word) == shape


def test_a_likely_name_shows_its_edges_to_all_its_words():
    words = ["el", '"', "Banco", "de", "la", "Nación", '"', "cierra", "hoy", "en", "Lima"]
    features = list(map(set, sentence_features(words, Lexicons())))
    edges = {'before:word="', "first:word=banco", "last:word=nación", 'after:word="', "quoted"}
    assert [number for number, own in enumerate(features) if edges <= own] == [2, 3, 4, 5]
    assert "name:words=I banco de la nación" in features[3]
    assert {"name:place=S1", "before:word=en", "after:edge"} <= features[-1]
    assert "quoted" not in features[-1]


@pytest.mark.parametrize(
    ("feature", "group"),
    [
        ("-1:word2vec1=3", "word2vec"),
        ("first:brown0,shape=0010 Xx", "brown"),
        ("0:word,shape=12:30 99:99", "words"),
        ("0..1:words=a = b", "words"),
        ("suffix=word", "spelling"),
        ("0:shape=Xx", None),
        ("0:gazetteer0=B-LOC", None),
    ],
)
def test_groups(feature, group):
    assert group_of(feature) == group


def test_local_features_are_those_of_the_published_example():
    words = ["juniorretan", "1994an", ",", "Ekuadorko", "hiriburuan", ",", "Quiton"]
    features = features_at(words, 3, Lexicons())
    assert features >= {
        *("-2:word=1994an", "-1:word=,", "0:word=ekuadorko", "1:word=hiriburuan", "2:word=,"),
        *("-2:word,shape=1994an 9999x", "0:word,shape=ekuadorko Xx", "1:shape=x"),
        *("prefix=Eku", "prefix=Ekua", "suffix=o", "suffix=ko", "suffix=rko", "suffix=orko"),
        *("-1..0:words=, Ekuadorko", "0..1:words=Ekuadorko hiriburuan", "0..1:shapes=Xx x"),
        *("-2..0:words=1994an , Ekuadorko", "-2..0:shapes=9999x , Xx"),
        *("ngram=rko", "ngram=dorko"),
    }
    assert features == features_at(words[1:-1], 2, Lexicons()), "the window is five words wide"


def test_brown_paths_count_by_prefix(lexicons_of):
    lexicons = lexicons_of(brown=["001001110101\tQuito\t7\n01\tin\t90\n"])
    prefixes = ["0010", "001001", "0010011101", "001001110101"]
    assert features_at(["in", "Quito"], 1, lexicons, "brown") == {
        *(f"0:brown0={prefix}" for prefix in prefixes),
        *(f"0:brown0,shape={prefix} Xx" for prefix in prefixes),
        *("-1:brown0=01", "-1:brown0,shape=01 x"),
    }


def test_cluster_files_stack(lexicons_of):
    lexicons = lexicons_of(
        clark=["quito 175 1.5e-05\n", "quito 0 0.25\n"], word2vec=["Quito 14\nquito 3\n", "a 1\n"]
    )
    added = features_at(["Quito"], 0, lexicons) - features_at(["Quito"], 0, Lexicons())
    assert added == {"0:clark0=175", "0:clark1=0", "0:word2vec2=14", "0:word2vec3=unknown"}


@pytest.mark.parametrize(
    "content",
    [
        "Málaga 4\n\n10\xa0000 5".encode(),
        "\ufeffMálaga\t4 \r\n10\xa0000 5\r\n".encode(),
        "Málaga 4\n10\xa0000 5\n".encode("latin-1"),
        gzip.compress("Málaga 4\n10\xa0000 5\n".encode(), mtime=0),
    ],
    ids=["plain", "windows", "latin-1", "gzip"],
)
def test_cluster_files_in_any_dress(lexicons_of, content):
    (clusters,) = lexicons_of(word2vec=[content]).clusters
    assert clusters.by_word == {"Málaga": "4", "10\xa0000": "5"}


def test_each_file_has_its_encoding_named(lexicons_of, capsys):
    lexicons_of(word2vec=["a 1\n"], gazetteers=["Málaga\n".encode("cp1252")])
    clusters, names = capsys.readouterr().err.splitlines()
    assert clusters.endswith("word2vec0: UTF-8")
    assert names.endswith("gazetteers0: Windows-1252; if letters look wrong, save it as UTF-8")


def test_gazetteer_takes_the_longest_name_with_all_its_types(lexicons_of):
    names = "New York\tLOC\nNew  York Times\tORG\nYork\tLOC\nyork\tPER\nAna\n"
    (gazetteer,) = lexicons_of(gazetteers=[names]).gazetteers
    marks = gazetteer.marks(["NEW", "York", "Times", "Ana", "New", ",", "York"])
    assert marks == [["B-ORG"], ["I-ORG"], ["I-ORG"], ["B-name"], [], [], ["B-LOC", "B-PER"]]


def test_gazetteer_matches_a_word_with_a_space(lexicons_of):
    (gazetteer,) = lexicons_of(gazetteers=["New York\tLOC\n"]).gazetteers
    assert gazetteer.marks(["in", "New York"]) == [[], ["B-LOC"]]


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("brown", "01\ta\t3\n012\tb\t3\n", r"brown0:2: --brown_clusters expects .* mend"),
        ("brown", "\nword 3\n", r"brown0:2: .* --word2vec_clusters"),
        ("clark", "0110\tword\t3\n", r"clark0:1: .* --brown_clusters"),
        ("word2vec", "word 3 0.5\n", r"word2vec0:1: .* --clark_clusters"),
        ("word2vec", "9 3\nword 0.1 -0.2 0.3\n", r"word2vec0:2: .* clusters --vectors"),
        ("word2vec", "a 1\nword\n", r"word2vec0:2: "),
        ("word2vec", " \n", r"word2vec0: the file is empty"),
        ("gazetteers", "Quito\tLOC\n\tLOC\n", r"gazetteers0:2: "),
        ("gazetteers", "New\tYork\tLOC\n", r"gazetteers0:1: "),
        ("gazetteers", "Ana, " * 101, r"gazetteers0:1: .* a line of its own"),
        ("gazetteers", "", r"gazetteers0: the file is empty"),
    ],
)
def test_bad_files_are_refused_at_their_line(lexicons_of, kind, content, message):
    with pytest.raises(InputError, match=message):
        lexicons_of(**{kind: [content]})


def test_missing_file_names_its_flag(tmp_path):
    with pytest.raises(InputError, match="absent: no such file; check --clark_clusters"):
        load_lexicons(clark=[tmp_path / "absent"])


@pytest.mark.parametrize("empty_word", ["", " 3 0.21\n", "\t3\t1\n", "3 2.1e-05\n"])
@pytest.mark.parametrize("word", ["MÁLAGA", "MáLAGA"])
def test_clark_writes_capitals_and_an_empty_word(lexicons_of, word, empty_word):
    (clusters,) = lexicons_of(clark=[f"{empty_word}{word} 7 0.01\nIN 0 0.5\n"]).clusters
    assert list(map(clusters.cluster_of, ["Málaga", "in", "IN", "3"])) == ["7", "0", "0", None]


def test_an_acronym_in_a_cased_file_is_not_the_common_word(lexicons_of):
    (clusters,) = lexicons_of(word2vec=["US 1\nthem 2\n"]).clusters
    assert clusters.cluster_of("us") is None


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("in 1\nquito 2\n", "{}: covers 75.0% of the training words (2 of 3 distinct ones)"),
        ("lima 1\n. 2\n", "warning: {}: covers 25.0% of the training words (1 of 3 distinct"),
    ],
)
def test_coverage_is_stated_and_a_low_one_warned_of(tmp_path, capsys, content, expected):
    (path := tmp_path / "classes").write_text(content)
    words = [["-DOCSTART-"], ["in", "Quito", "."], ["in", "Lima", "."]]
    load_lexicons(word2vec=[path], training_words=words)
    assert capsys.readouterr().err.splitlines()[-1].startswith(expected.format(path))
