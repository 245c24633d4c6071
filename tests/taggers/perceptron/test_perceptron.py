import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, ROOT, TEST, TRAIN, corpus_path

from cmvner.corpus.reading import read_corpus
from cmvner.corpus.tags import spans_of, tags_of
from cmvner.errors import InputError
from cmvner.scoring import score
from cmvner.taggers.perceptron.lexicons import Clusters, Gazetteer, Lexicons
from cmvner.taggers.perceptron.tagger import PARTS, PerceptronTagger
from cmvner.taggers.perceptron.training import DEFAULT_EPOCHS, train_perceptron
from cmvner.training import crf

FORMAT_1 = DATA / "formats" / "perceptron-1"
NO_LEXICONS = Lexicons()


def train(words, tags, lexicons=NO_LEXICONS, epochs=DEFAULT_EPOCHS, seed=1):
    return train_perceptron(words, tags, lexicons, epochs, seed)


def tags_by(tagger, sentences):
    return [[word.tag for word in sentence] for sentence in tagger.tag_document(sentences)]


def is_iob2(tags):
    return tags == tags_of(spans_of(tags), len(tags))


@pytest.fixture(scope="module")
def corpus():
    return read_corpus(TRAIN)


@pytest.fixture(scope="module")
def tagger(corpus):
    return train(corpus.words, corpus.tags)


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "model")


@pytest.mark.parametrize(("seed", "scale"), list(product(range(4), (1, 1e4))))
def test_tagging_agrees_with_brute_force(seed, scale):
    labels, words, temperature = ["O", "I-B", "I-A", "B-B", "B-A"], "wxyz"[: seed + 1], 2.5
    weights, transitions = np.random.default_rng(seed).normal(0, scale, (2, 5, 5))
    features = [f"0:word={word}" for word in words]
    tagger = PerceptronTagger(labels, features, weights, transitions, NO_LEXICONS, temperature)
    totals = {
        path: weights[range(len(path)), path].sum() + sum(transitions[p] for p in pairwise(path))
        for path in product(range(5), repeat=len(words))
        if is_iob2([labels[label] for label in path])
    }
    best = max(totals, key=totals.get)
    mass = np.zeros((len(words), 5))
    for path, total in totals.items():
        mass[range(len(path)), path] += np.exp((total - totals[best]) / temperature)

    [tagged] = tagger.tag_document([list(words)])
    assert [word.tag for word in tagged] == [labels[label] for label in best]
    confidences = mass[range(len(words)), best] / mass[0].sum()
    np.testing.assert_allclose([word.confidence for word in tagged], confidences, atol=1e-9)


def test_learns_its_training_data(tagger, corpus):
    assert score(corpus.tags, tags_by(tagger, corpus.words)).f1 > 0.95


def test_the_seed_alone_decides_the_model(corpus, tmp_path):
    def saved(name, seed):
        train(corpus.words[:60], corpus.tags[:60], epochs=2, seed=seed).save(tmp_path / name)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    with ThreadPoolExecutor(4) as pool:
        first, other, again, zero = pool.map(saved, "abcd", (1, 2, 1, 0))
    assert first == again == saved("e", 1)
    assert len({files["weights.npz"] for files in (first, other, zero)}) == 3


@pytest.mark.parametrize(
    "lexicons",
    [
        *(
            Lexicons([Clusters(kind, dict(zip("abcdefgh", ["0", "1"] * 4, strict=True)))])
            for kind in ("brown", "clark", "word2vec")
        ),
        Lexicons([], [Gazetteer(dict(zip("abcdefgh", [["who"], ["where"]] * 4, strict=True)))]),
    ],
    ids=["brown", "clark", "word2vec", "gazetteer"],
)
def test_a_saved_lexicon_tells_the_type_of_unseen_words(lexicons, tmp_path):
    train([[word] for word in "ABCDEF"], [["B-PER"], ["B-LOC"]] * 3, lexicons).save(tmp_path / "m")
    loaded = PerceptronTagger.load(tmp_path / "m")
    assert tags_by(loaded, [["G"], ["H"]]) == [["B-PER"], ["B-LOC"]]


def test_odd_words_and_labels_stay_distinct(tmp_path):
    odd = ["a\0b", "a\0c", "a:1", "a:2", "a b", "a\nb", " --> ", "\\", "", "\ud800", "é" * 999]
    words = [[word] for word in odd]
    tags = [[f"B-työ: {number}"] for number in range(len(odd))]
    train(words, tags).save(tmp_path / "model")
    assert tags_by(PerceptronTagger.load(tmp_path / "model"), words) == tags


@settings(max_examples=40)
@given(sentences=st.lists(st.lists(st.text(max_size=8), max_size=6), max_size=3))
def test_any_words_get_valid_tags_and_probabilities(tagger, sentences):
    tagged = tagger.tag_document(sentences)
    assert list(map(len, tagged)) == list(map(len, sentences))
    for sentence in tagged:
        assert is_iob2([word.tag for word in sentence])
        assert all(0 < word.confidence <= 1 and word.vote_share == 1 for word in sentence)


def test_tags_alone_cost_no_marginals(tagger, corpus, monkeypatch, tmp_path, cli):
    tags = tags_by(tagger, corpus.words)
    tagger.save(model := tmp_path / "model")
    monkeypatch.delattr(crf, "all_marginals")
    assert tags_by(tagger.without_confidences(), corpus.words) == tags
    assert tagger.gives_confidences
    flags = "--ner_model_dir", model, "--test_data", TEST
    assert cli(*flags, "--use_ner_model", "--output_dir", tmp_path).status == 0
    assert cli("predict", *flags).status == 0


def test_a_long_sentence_does_not_overflow(tagger, corpus):
    (tagged,) = tagger.tag_document([corpus.words[1] * 300])
    assert all(0 < word.confidence <= 1 for word in tagged)


def test_confidence_is_close_to_accuracy_on_real_text():
    known = read_corpus(corpus_path("conll2002/esp.train"))
    new = read_corpus(corpus_path("conll2002/esp.testa"))
    tagged = train(known.words[:300], known.tags[:300]).tag_document(new.words[::8])
    confidence, right = np.transpose(
        [
            (word.confidence, word.tag == gold)
            for sentence, golds in zip(tagged, new.tags[::8], strict=True)
            for word, gold in zip(sentence, golds, strict=True)
            if word.tag != "O"
        ]
    )
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.1)
    assert confidence[right == 0].mean() < confidence[right == 1].mean() - 0.1


def test_threads_can_share_a_tagger(tagger):
    documents = [[words] for words in read_corpus(TEST).words]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(tagger.tag_document, documents))
    assert together == list(map(tagger.tag_document, documents)) == tagger.tag_documents(documents)


def test_a_stray_inside_tag_is_learned_as_a_beginning():
    tagger = train([["in", "Quito"], []], [["O", "I-LOC"], []])
    assert tags_by(tagger, [["in", "Quito"]]) == [["O", "B-LOC"]]


def test_data_without_entities(tmp_path):
    train([["just", "words"]], [["O", "O"]]).save(tmp_path / "model")
    tagged = PerceptronTagger.load(tmp_path / "model").tag_document([["More"]])
    assert tagged == [[("O", 1.0, {"O": 1})]]


def test_impossible_requests(tagger):
    with pytest.raises(InputError, match="no words"):
        train([[]], [[]])
    with pytest.raises(InputError, match="0 epochs"):
        train([["a"]], [["O"]], epochs=0)
    with pytest.raises(InputError, match="AP"):
        tagger.tag_document([["a"]], "CMV")


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_1.with_name("perceptron-2")])
def test_each_format_still_gives_the_same_predictions(folder):
    """Weights are keyed by feature strings, so this also fails if a feature changes."""
    expected = json.loads(folder.with_suffix(".json").read_bytes())
    (tagged,) = PerceptronTagger.load(folder).tag_document([expected["words"]])
    assert [word.tag for word in tagged] == expected["tags"]
    assert [word.confidence for word in tagged] == pytest.approx(expected["confidences"], abs=1e-5)


@pytest.mark.parametrize("name", [*PARTS, "config.json"])
@pytest.mark.parametrize("damage", ["missing", "emptied", "cut", "changed"])
def test_a_damaged_file_is_named(model, name, damage):
    whole = (model / name).read_bytes()
    (model / name).unlink()
    if damage != "missing":
        left = {"emptied": b"", "cut": whole[:-3], "changed": b"#" + whole[1:]}
        (model / name).write_bytes(left[damage])
    with pytest.raises(InputError, match=f"{name}: "):
        PerceptronTagger.load(model)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("format_version", 3, "upgrade"),
        ("tagger", "bert", "not a perceptron model"),
        ("temperature", 0, "temperature"),
        ("temperature", "warm", "temperature"),
        ("sha256", None, "sha256"),
    ],
)
def test_a_wrong_configuration_is_refused(model, key, value, message):
    config = model / "config.json"
    config.write_text(json.dumps({**json.loads(config.read_bytes()), key: value}))
    with pytest.raises(InputError, match=message):
        PerceptronTagger.load(model)


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)


def test_the_main_command_needs_no_tensorflow(tmp_path):
    code = (
        "import sys; sys.modules.update(tensorflow=None, keras=None); import ner; exit(ner.main())"
    )
    (tmp_path / "names").write_text("Quito\tLOC\n")
    common = ["--test_data", TEST, "--ner_model_dir", tmp_path / "model", "--output_dir", tmp_path]
    training = ["--tagger", "perceptron", "--train_data", TRAIN, "--gazetteers", tmp_path / "names"]
    trained = run_python(code, *common, *training, "--output_file", "trained")
    assert trained.returncode == 0, trained.stderr
    (tmp_path / "names").unlink()
    loaded = run_python(code, *common, "--use_ner_model", "--output_file", "loaded")
    assert loaded.returncode == 0, loaded.stderr
    output = tmp_path / "output"
    assert (output / "loaded-AP.tsv").read_bytes() == (output / "trained-AP.tsv").read_bytes()


def test_no_room_for_temporary_files_is_one_message(tmp_path):
    code = (
        "import resource, ner; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); exit(ner.main())"
    )
    data = ["--train_data", TRAIN, "--test_data", TEST]
    result = run_python(code, "--tagger", "perceptron", *data, "--output_dir", tmp_path)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("error: CRFsuite could not write")
