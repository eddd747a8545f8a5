from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

from spkv.evaluation.assessment import RESAMPLED, Judge, compare, student_widening
from spkv.evaluation.metrics import Costs, measure
from spkv.evaluation.speakers import FEWEST_SPEAKERS
from tests.evaluation.cases import crossed_trials

COSTS = Costs(2, 1, 0.2)


@pytest.mark.parametrize("decimals", [0, 6])
def test_a_replicate_equals_a_list_with_repeated_trials(decimals):
    _, scores, is_target, speakers = crossed_trials(np.random.default_rng(0), 7, separation=1.5)
    scores = scores.round(decimals)
    found = Judge(is_target, COSTS, speakers, 70, seed=3).assess(scores).replicates
    rng = np.random.default_rng(3)
    assert len(found) == 70
    for replicate in found:
        counts = np.bincount(rng.integers(7, size=7), minlength=7)
        repeats = counts[speakers.models] * np.where(is_target, 1, counts[speakers.tests])
        expected = measure(scores.repeat(repeats), is_target.repeat(repeats), COSTS)
        assert replicate == pytest.approx([getattr(expected, name) for name in RESAMPLED])


def test_replicates_that_lack_a_class_are_dropped():
    _, scores, is_target, speakers = crossed_trials(np.random.default_rng(0), 6)
    kept = np.flatnonzero(is_target | ((speakers.models == 0) & (speakers.tests == 1)))
    found = Judge(is_target, COSTS, speakers, 200).assess(scores, trials=kept).replicates
    assert 50 < len(found) < 120  # both people are drawn 42% of the time
    assert np.isfinite(found).all()


def test_intervals_cover_the_true_eer_and_alike_systems_seldom_differ():
    rng, truth = np.random.default_rng(0), NormalDist().cdf(-1.25 / np.sqrt(1.5))
    covered, significant = [], []
    for _ in range(200):
        _, scores, is_target, speakers = crossed_trials(rng, 30, models=2, tests=4)
        judge = Judge(is_target, COSTS, speakers, replicates=200)
        ours, theirs = judge.assess(scores), judge.assess(crossed_trials(rng, 30, 2, 4)[1])
        low, high = ours.intervals["eer"]
        covered.append(low <= truth <= high)
        significant.append(compare(ours, theirs)["eer"].p_value < 0.05)
    assert 0.9 <= np.mean(covered) <= 0.99
    assert np.mean(significant) <= 0.07


def test_pairing_finds_a_difference_that_the_intervals_hide():
    _, scores, is_target, speakers = crossed_trials(np.random.default_rng(1), 30)
    judge = Judge(is_target, COSTS, speakers)
    better, worse = judge.assess(scores + 0.2 * is_target), judge.assess(scores)
    assert better.intervals["eer"][1] > worse.metrics.eer
    difference = compare(better, worse)["eer"]
    assert difference.interval[0] < difference.value < difference.interval[1] < 0
    assert difference.p_value < 0.01
    assert compare(worse, worse)["eer"].p_value == 1


@pytest.mark.parametrize("freedom", [FEWEST_SPEAKERS - 1, 6, 39, 100_000])
def test_the_widening_is_students(freedom):
    expected = stats.t.ppf(0.025, freedom) / stats.norm.ppf(0.025)
    assert student_widening(freedom) == pytest.approx(expected, rel=4e-4)
