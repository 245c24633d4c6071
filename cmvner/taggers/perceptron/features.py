"""The features of each word of a sentence, as strings.

Saved weights are keyed by these strings, so any change to them needs a new format version. A
feature may be added but not altered, since an earlier model simply has no weight for it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from cmvner.taggers.perceptron.lexicons import CLUSTER_LINES, Clusters, Lexicons

REACH = 2  # A window of five words.
AFFIX_LENGTHS = (1, 2, 3, 4)
NGRAM_LENGTHS = (3, 4, 5)
BROWN_PREFIX_LENGTHS = (4, 6, 10, 20)
# The first and last offset of each bigram and trigram.
PHRASES = ((-1, 0), (0, 1), (-2, 0), (0, 2))
# In a shape, two capitals tell an acronym from an initial, and four digits mark a year.
LONGEST_RUNS = {"X": 2, "9": 4}
QUOTES = frozenset('"«»“”„')
# Among a letter for each word: capitalized ones (X), with up to two short ones (s) in each gap.
# This finds the likely names, such as "Banco de la Nación".
_CANDIDATE = re.compile("X(s{0,2}X)*")
SHORT_WORD = 3
_GROUPS = {
    **dict.fromkeys(["word", "words"], "words"),
    **dict.fromkeys(["prefix", "suffix", "ngram"], "spelling"),
    **{kind: kind for kind in CLUSTER_LINES},
}


def sentence_features(words: Sequence[str], lexicons: Lexicons) -> Iterator[list[str]]:
    """Yield a list of features for each word."""
    margin = [""] * REACH
    tokens = [*margin, *words, *margin]
    shapes = [*margin, *map(shape_of, words), *margin]
    edge = [["edge"]] * REACH
    traits = [*edge, *_traits(words, lexicons), *edge]
    of_candidates, is_quoted = _candidate_features(words, traits[REACH - 1 :]), False
    for here, word in enumerate(words, REACH):
        features = ["bias", *_spelling(word), *of_candidates.get(here - REACH, ())]
        if word in QUOTES:
            is_quoted = not is_quoted
        elif is_quoted:
            features += ["quoted", f"quoted,shape={shapes[here]}"]
        for offset in range(-REACH, REACH + 1):
            place = f"{offset}:"
            features += [place + trait for trait in traits[here + offset]]
        for first, last in PHRASES:
            phrase = slice(here + first, here + last + 1)
            features.append(f"{first}..{last}:words={' '.join(tokens[phrase])}")
            features.append(f"{first}..{last}:shapes={' '.join(shapes[phrase])}")
        yield features


def group_of(feature: str) -> str | None:
    """One of "words", "spelling" and the kinds of cluster, or None for such as shapes."""
    template = feature.partition("=")[0].rpartition(":")[2]
    return _GROUPS.get(template.removesuffix(",shape").rstrip("0123456789"))


def _candidate_features(words: Sequence[str], traits: list[list[str]]) -> dict[int, list[str]]:
    """For each word of a likely name, what lies at the name's edges, however far off they are.

    `traits` begins with those of the place before the first word.
    """
    letters = "".join(
        "X" if word[:1].isupper() else "s" if word.isalpha() and len(word) <= SHORT_WORD else "-"
        for word in words
    )
    features: dict[int, list[str]] = {}
    for start, stop in (match.span() for match in _CANDIDATE.finditer(letters)):
        edges = {"before": start, "first": start + 1, "last": stop, "after": stop + 1}
        shared = [f"{edge}:{trait}" for edge, place in edges.items() for trait in traits[place]]
        size, name = stop - start, " ".join(words[start:stop]).lower()
        places = "S" if size == 1 else "B" + "I" * (size - 2) + "E"
        by_place = {
            place: [*shared, f"name:place={place}{min(size, 4)}", f"name:words={place} {name}"]
            for place in set(places)
        }
        features.update(enumerate(map(by_place.__getitem__, places), start))
    return features


@lru_cache(maxsize=1 << 14)
def shape_of(word: str) -> str:
    """The word's kinds of characters, with runs cut short: `McCain` is XxXx, `1994an` is 9999x."""
    kinds = map(_kind_of, word)
    return "".join(
        kind * min(len(list(run)), LONGEST_RUNS.get(kind, 1)) for kind, run in groupby(kinds)
    )


def _kind_of(character: str) -> str:
    if character.isdigit():
        return "9"
    if character.isalpha():
        return "X" if character.isupper() else "x"
    return character


def _traits(words: Sequence[str], lexicons: Lexicons) -> list[list[str]]:
    """What each word shows to the whole window around it."""
    traits = []
    for word in words:
        token, shape = word.lower(), shape_of(word)
        own = [f"word={token}", f"shape={shape}", f"word,shape={token} {shape}"]
        for number, clusters in enumerate(lexicons.clusters):
            own += _cluster_traits(f"{clusters.kind}{number}", clusters, word)
        traits.append(own)
    for number, gazetteer in enumerate(lexicons.gazetteers):
        for own, word, marks in zip(traits, words, gazetteer.marks(words), strict=True):
            # Names match in any case, so the shape is what tells `Bush` from `bush`.
            own += [f"gazetteer{number}={mark}" for mark in marks]
            own += [f"gazetteer{number},shape={mark} {shape_of(word)}" for mark in marks]
    return traits


def _cluster_traits(name: str, clusters: Clusters, word: str) -> list[str]:
    cluster = clusters.cluster_of(word)
    if cluster is None:
        return [f"{name}=unknown"]
    if clusters.kind != "brown":
        return [f"{name}={cluster}"]
    prefixes = dict.fromkeys(cluster[:length] for length in BROWN_PREFIX_LENGTHS)
    return [
        *(f"{name}={prefix}" for prefix in prefixes),
        *(f"{name},shape={prefix} {shape_of(word)}" for prefix in prefixes),
    ]


def _spelling(word: str) -> list[str]:
    token = word.lower()
    lengths = [length for length in AFFIX_LENGTHS if length <= len(word)]
    ngrams = dict.fromkeys(
        token[start : start + length]
        for length in NGRAM_LENGTHS
        for start in range(len(token) - length + 1)
    )
    return [
        *(f"prefix={word[:length]}" for length in lengths),
        *(f"suffix={word[-length:]}" for length in lengths),
        *(f"ngram={ngram}" for ngram in ngrams),
    ]
