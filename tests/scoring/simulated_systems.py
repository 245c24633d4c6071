"""Two systems with a known difference in F1. Run as a program, it measures the coverage.

An entity is right if its system's skill and several normal effects sum to more than 0, and
otherwise gets a wrong type. So a system's true F1 is a value of the normal distribution function.
"""

from itertools import product
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cmvner.scoring.bootstrap import UNITS, Resampling, gain_from_counts

TRUE_F1 = (0.85, 0.86)


class Study(NamedTuple):
    """The effects are standard deviations, beside 1 for an entity's own difficulty."""

    runs: int
    seed_effect: float  # 0.05 moves a run's F1 by about 1 point
    paired: bool = False
    unit: str = "sentences"
    documents: int = 40
    length: float = 1  # of the documents, as a multiple of the usual
    document_effect: float = 0  # how much a document suits one system
    system_effect: float = 0.3  # how much an entity does
    luck: float = 0.3  # of one run on one entity


def simulated_counts(study, random):
    lengths = np.ceil(study.length * random.lognormal(2.3, 0.7, study.documents)).astype(int)
    document_of_sentence = np.repeat(np.arange(study.documents), lengths)
    sentence = np.repeat(np.arange(lengths.sum()), random.poisson(1.7, lengths.sum()))
    document, entities = document_of_sentence[sentence], len(sentence)
    effects = [1, study.seed_effect, study.document_effect, study.system_effect, study.luck]
    skill = np.array([NormalDist(0, np.linalg.norm(effects)).inv_cdf(f1) for f1 in TRUE_F1])
    seeds = random.normal(0, study.seed_effect, (2, study.runs))
    if study.paired:  # Two methods of one model share most of its quality.
        seeds[1] = 0.8 * seeds[0] + 0.6 * seeds[1]
    right = (
        skill[:, None]
        + seeds
        + random.normal(0, 1, (entities, 1, 1))
        + random.normal(0, study.document_effect, (study.documents, 2, 1))[document]
        + random.normal(0, study.system_effect, (entities, 2, 1))
        + random.normal(0, study.luck, (entities, 2, study.runs))
    ).reshape(entities, -1) > 0
    unit = document if study.unit == "documents" else sentence
    counts = np.zeros((unit.max() + 1, 2, 2 * study.runs), int)
    np.add.at(counts, unit, np.stack([right, np.full(right.shape, 2)], axis=1))
    return counts


def coverage(study, trials, resamples):
    """The share of the intervals that hold the true difference, and their mean width."""
    random = np.random.RandomState(0)
    intervals = []
    for seed in range(trials):
        how = Resampling(study.unit, study.paired, resamples, seed)
        intervals.append(
            gain_from_counts(simulated_counts(study, random), study.runs, how).interval
        )
    (low, high), truth = np.transpose(intervals), TRUE_F1[1] - TRUE_F1[0]
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


STUDIES = {
    "Seeds alike": {"seed_effect": 0},
    "Seeds 1 point apart": {"seed_effect": 0.05},
    "Seeds 3 points apart": {"seed_effect": 0.15},
    "The same, paired": {"seed_effect": 0.15, "paired": True},
    "Documents matter, by sentences": {"seed_effect": 0.05, "document_effect": 0.4},
    "The same, by documents": {"seed_effect": 0.05, "document_effect": 0.4, "unit": "documents"},
}
STUDIES["The same, with 10 documents"] = STUDIES["The same, by documents"] | {"documents": 10}


def print_few_documents():
    """One run a side, and as much text as in the other studies, in fewer documents."""
    for effect, unit in product((0, 0.1, 0.4), UNITS):
        studies = (
            Study(1, 0, unit=unit, documents=n, length=40 / n, document_effect=effect)
            for n in (2, 3, 5, 10)
        )
        figures = (100 * np.array(coverage(study, 1000, 500)) for study in studies)
        cells = (f"{share:.1f} ({width:.0f}) |" for share, width in figures)
        print(f"| {effect} | {unit} |", *cells, flush=True)


if __name__ == "__main__":
    for name, effects in STUDIES.items():
        shares = (coverage(Study(runs, **effects), 1000, 500)[0] for runs in (1, 2, 3, 5))
        print(f"| {name} |", *(f"{100 * share:.1f} |" for share in shares), flush=True)
    print_few_documents()
