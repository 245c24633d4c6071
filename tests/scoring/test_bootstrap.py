import numpy as np
import pytest
from scipy import stats
from simulated_systems import TRUE_F1, Study, coverage, simulated_counts

from cmvner.scoring.bootstrap import t_interval


def test_the_simulated_systems_have_the_f1_that_they_claim():
    study = Study(runs=20, seed_effect=0.01, documents=1000, document_effect=0.1)
    correct, entities = simulated_counts(study, np.random.RandomState(0)).sum(axis=0)
    assert (2 * correct / entities).reshape(2, -1).mean(axis=1) == pytest.approx(TRUE_F1, abs=0.005)


@pytest.mark.parametrize(
    "study",
    [
        Study(runs=3, seed_effect=0, documents=15),
        Study(runs=3, seed_effect=0.3, documents=15),
        Study(runs=3, seed_effect=0.3, documents=15, paired=True),
        Study(runs=3, seed_effect=0, documents=15, document_effect=0.5, unit="documents"),
        Study(runs=1, seed_effect=0, documents=2, length=8, document_effect=0.5, unit="documents"),
        Study(runs=2, seed_effect=0.15, documents=15, paired=True),
    ],
    ids=["text", "runs", "paired runs", "documents", "two documents", "two pairs"],
)
def test_the_interval_holds_the_true_difference_about_95_times_in_100(study):
    # 200 trials have a standard error of 0.015.
    assert 0.91 <= coverage(study, trials=200, resamples=200)[0] <= 0.99


def test_the_t_intervals_are_scipys():
    a, b = [80.1, 81.5, 79.7], [81.0, 83.9, 80.2]
    welch = stats.ttest_ind([*b, 85], a, equal_var=False).confidence_interval()
    assert t_interval(a, [*b, 85], paired=False) == pytest.approx(tuple(welch))
    paired = stats.ttest_rel(b, a).confidence_interval()
    assert t_interval(a, b, paired=True) == pytest.approx(tuple(paired))


def test_one_run_has_no_t_interval_and_equal_runs_a_point():
    assert t_interval([80], [81, 82], paired=False) is None
    assert t_interval([80, 80], [81, 81], paired=False) == (1, 1)
