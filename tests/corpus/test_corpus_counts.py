import pytest
from support import corpus_path

from cmvner.corpus.documents import CorpusSize, count_corpus
from cmvner.corpus.reading import read_corpus
from cmvner.recipes.published import thesis_match

PUBLISHED_SIZES = [
    ("conll2002/esp.train", 264_715, 18_798),
    ("conll2002/esp.testa", 52_923, 4_352),
    ("conll2002/esp.testb", 51_533, 3_559),
    ("conll2002/ned.train", 202_644, 13_344),
    ("conll2002/ned.testa", 37_687, 2_616),
    ("conll2002/ned.testb", 68_875, 3_941),
    ("turku-ner/train.tsv", 162_742, 9_380),
    ("turku-ner/dev.tsv", 18_308, 1_063),
    ("turku-ner/test.tsv", 21_064, 1_005),
    ("finer/wikipedia.test.csv", 49_752, 5_831),
    ("wikigold/wikigold.conll.txt", 39_007, 3_558),
    ("wnut17/wnut17train.conll", 62_730, 1_975),
    ("wnut17/emerging.dev.conll", 15_733, 836),
    ("germeval2014/NER-de-dev.tsv", 41_653, 2_674),
    ("uner-en-ewt/en_ewt-ud-dev.iob2", 25_149, 966),
    ("conlleval-example/output.txt", 961, 459),
]


def counts_of(*names):
    corpora = [read_corpus(corpus_path(name)) for name in names]
    words = [sentence for corpus in corpora for sentence in corpus.words]
    return count_corpus(words, [sentence for corpus in corpora for sentence in corpus.tags])


def test_markers_are_left_out_and_a_stray_i_begins_an_entity():
    words = [["Ada"], ["-DOCSTART-"], ["Kim", "Berg"], ["-DOCSTART-", "Oslo"], ["-DOCSTART-"]]
    tags = [["B-PER"], ["O"], ["I-PER", "I-PER"], ["O", "B-LOC"], ["O"]]
    assert count_corpus(words, tags) == CorpusSize(sentences=3, documents=3, tokens=4, entities=3)


def test_a_match_needs_both_tokens_and_entities():
    assert thesis_match(CorpusSize(1, 1, 46_435, 5_648)) == "English CoNLL-2003 test set"
    assert thesis_match(CorpusSize(1, 1, 46_435, 5_647)) is None


@pytest.mark.parametrize(("name", "tokens", "entities"), PUBLISHED_SIZES)
@pytest.mark.slow
def test_real_corpora_have_their_known_sizes(name, tokens, entities):
    counts = counts_of(name)
    assert (counts.tokens, counts.entities) == (tokens, entities)


@pytest.mark.parametrize(
    ("finer", "turku", "part"),
    [
        ("2014.train", "train", "training"),
        ("2014.dev", "dev", "development"),
        ("2015.test", "test", "test"),
    ],
)
def test_finer_and_turku_together_are_the_finnish_corpus_of_the_thesis(finer, turku, part):
    counts = counts_of(f"finer/digitoday.{finer}.csv", f"turku-ner-fde14ff/{turku}.tsv")
    assert thesis_match(counts) == f"Finnish FiNER and Turku NER {part} set"
