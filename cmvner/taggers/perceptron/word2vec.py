"""Word2vec classes: word vectors, learned or read, and grouped by k-means."""

import warnings
from collections.abc import Iterable

from cmvner.errors import InputError, import_extra
from cmvner.taggers.vector_files import Vectors, distinct_rows
from cmvner.util.console import notice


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


def classes_of(vectors: Vectors, classes: int, seed: int) -> dict[str, int]:
    """Group the words by the direction of their vectors, as `word2vec -classes` does."""
    cluster = import_extra("sklearn.cluster", "clusters")
    preprocessing = import_extra("sklearn.preprocessing", "clusters")
    threadpoolctl = import_extra("threadpoolctl", "clusters")
    if classes > len(vectors):
        raise InputError(f"{len(vectors):,} words cannot fill {classes:,} classes; lower --classes")
    rows, distinct = distinct_rows(list(vectors.values()))
    # Threads add up their shares in any order, and the rounding can move a word to another class.
    with threadpoolctl.threadpool_limits(1), warnings.catch_warnings():
        # Vectors of one direction may leave a class empty, which does no harm.
        warnings.filterwarnings("ignore", "Number of distinct clusters")
        k_means = cluster.KMeans(
            min(classes, len(distinct)), n_init=1, max_iter=50, random_state=seed
        )
        numbers = k_means.fit_predict(preprocessing.normalize(distinct))
    return dict(zip(vectors, numbers[rows].tolist(), strict=True))
