"""Word2vec classes: word vectors, learned or read, and grouped by k-means."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

import numpy as np

from cmvner.base.console import notice
from cmvner.errors import InputError, import_extra

Vectors = dict[str, np.ndarray]  # by word
_NUMBER = re.compile(r"[-+.]*\d[-+.\deE]*")
_CURE = "--vectors takes a .vec file, and --text takes plain text"


def learn_vectors(
    sentences: Iterable[list[str]], dimensions: int, epochs: int, min_count: int, seed: int
) -> Vectors:
    """Skip-gram vectors of the words, commonest first. Each epoch reads `sentences` anew."""
    models = import_extra("gensim.models", "clusters")
    # With a second worker the order of the updates, and so the result, would be left to chance.
    model = models.Word2Vec(
        vector_size=dimensions, min_count=min_count, sg=1, window=2, workers=1, seed=seed
    )
    # This pass also meets any fault in the files. `train` reads in a thread, and would hang on one.
    model.build_vocab(sentences)
    if not len(model.wv):
        raise InputError(f"no word occurs {min_count} times; give more text, or lower --min_count")
    notice(f"learning {len(model.wv):,} vectors from {model.corpus_total_words:,} words")
    model.train(sentences, total_examples=model.corpus_count, epochs=epochs)
    return dict(zip(model.wv.index_to_key, model.wv.vectors, strict=True))


def read_vectors(lines: Iterable[str], name: str, max_words: int, cure: str = _CURE) -> Vectors:
    """The first words of a text file of word2vec or fastText, or of GloVe, which has no header."""
    by_word: Vectors = {}
    promised = dimensions = found = 0
    rows = (
        (number, line.replace("\t", " ").rstrip())
        for number, line in enumerate(lines, 1)
        if line.strip()
    )
    for number, line in rows:
        if not dimensions and (header := re.fullmatch(r"\s*(\d+)\s+(\d+)", line)):
            promised, dimensions = map(int, header.groups())
            continue
        dimensions = dimensions or len([*takewhile(_NUMBER.fullmatch, line.split(" ")[:0:-1])])
        word, vector = _parse_vector(line, dimensions, f"{name}:{number}", cure)
        by_word.setdefault(word, vector)
        if (found := found + 1) == max_words:
            break
    if not found:
        raise InputError(f"{name}: has no vectors; {cure}")
    if found < min(promised, max_words):
        raise InputError(
            f"{name}: ends after {found:,} of the {promised:,} words that its first line promises; "
            "fetch the file again"
        )
    return by_word


def classes_of(vectors: Vectors, classes: int, seed: int) -> dict[str, int]:
    """Group the words by the direction of their vectors, as `word2vec -classes` does."""
    cluster = import_extra("sklearn.cluster", "clusters")
    preprocessing = import_extra("sklearn.preprocessing", "clusters")
    threadpoolctl = import_extra("threadpoolctl", "clusters")
    if classes > len(vectors):
        raise InputError(f"{len(vectors):,} words cannot fill {classes:,} classes; lower --classes")
    # Threads add up their shares in any order, and the rounding can move a word to another class.
    with threadpoolctl.threadpool_limits(1), warnings.catch_warnings():
        # Equal vectors may leave a class empty, which does no harm.
        warnings.filterwarnings("ignore", "Number of distinct clusters")
        k_means = cluster.KMeans(classes, n_init=1, max_iter=50, random_state=seed)
        numbers = k_means.fit_predict(preprocessing.normalize(np.stack(list(vectors.values()))))
    return dict(zip(vectors, numbers.tolist(), strict=True))


def _parse_vector(line: str, dimensions: int, place: str, cure: str) -> tuple[str, np.ndarray]:
    word, *numbers = line.rsplit(" ", dimensions)
    # GloVe's largest file has words such as ". . .", but one that ends in a number is a longer row.
    if " " in word and re.search(f" {_NUMBER.pattern}$|^ | $", word):
        word = ""
    with suppress(ValueError), np.errstate(over="ignore"):
        vector = np.array(numbers, dtype=np.float32)
        if word and 0 < dimensions == len(vector) and np.isfinite(vector).all():
            return word, vector
    raise InputError(
        f"{place}: expected a word and {dimensions or 'its'} numbers with spaces between them, "
        f"not {line[:60]!r}; {cure}"
    )
