import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spkv.evaluation.curves import trace_curves
from spkv.evaluation.metrics import PRESETS, Costs, measure
from tests.evaluation.cases import (
    literal_cllr,
    literal_hull_eer,
    literal_min_cllr,
    operating_points,
)

NIST2008 = PRESETS["nist2008"]
# Small whole numbers make ties common.
SCORES = st.lists(st.integers(-3, 3).map(float) | st.floats(-9, 9), min_size=1, max_size=14)
COSTS = st.builds(Costs, st.floats(0.1, 10), st.floats(0.1, 10), st.floats(0.001, 0.999))


def measured(targets, nontargets, costs=NIST2008):
    is_target = np.arange(len(targets) + len(nontargets)) < len(targets)
    return measure(np.array([*targets, *nontargets], float), is_target, costs)


@settings(max_examples=200)
@given(SCORES, SCORES, COSTS)
def test_metrics_equal_the_literal_formulas(targets, nontargets, costs):
    found, points = measured(targets, nontargets, costs), operating_points(targets, nontargets)
    miss_cost, alarm_cost = costs.c_miss * costs.p_target, costs.c_fa * (1 - costs.p_target)
    lowest = min(miss_cost * miss + alarm_cost * alarm for miss, alarm in points)
    gap = min(abs(miss - alarm) for miss, alarm in points)
    closest = [(miss + alarm) / 2 for miss, alarm in points if abs(miss - alarm) == gap]
    threshold = np.log(alarm_cost / miss_cost)
    actual = miss_cost * np.mean(np.array(targets) < threshold)
    actual += alarm_cost * np.mean(np.array(nontargets) >= threshold)
    assert found.eer == pytest.approx(literal_hull_eer(targets, nontargets))
    assert found.eer_closest == pytest.approx(float(sum(closest) / len(closest)))
    assert found.min_dcf_raw == pytest.approx(lowest)
    assert found.min_dcf == pytest.approx(lowest / min(miss_cost, alarm_cost))
    assert found.act_dcf_raw == pytest.approx(actual)
    assert found.act_dcf == pytest.approx(actual / min(miss_cost, alarm_cost))
    assert found.cllr == pytest.approx(literal_cllr(targets, nontargets))
    assert found.min_cllr == pytest.approx(literal_min_cllr(targets, nontargets))


@given(SCORES, SCORES)
def test_swapping_the_classes_and_the_sign_changes_nothing(targets, nontargets):
    one, other = measured(targets, nontargets), measured(-np.array(nontargets), -np.array(targets))
    for name in "eer", "eer_closest", "cllr", "min_cllr":
        assert getattr(one, name) == pytest.approx(getattr(other, name))


@pytest.mark.parametrize("labels", [[1, 1, 0, 0, 0], [0, 0, 0, 1, 1], [0, 1, 0, 1, 0]])
def test_equal_scores_are_chance_in_any_order(labels):
    found = measure(np.full(5, 0.7), np.array(labels, bool), NIST2008)
    assert (found.eer, found.eer_closest, found.min_dcf, found.min_cllr) == (0.5, 0.5, 1, 1)


def test_the_two_eers_differ_on_few_trials():
    found = measured([1, 3], [0, 2])
    assert (found.eer, found.eer_closest) == (0.25, 0.5)


def test_huge_scores_do_not_overflow():
    assert measured([1e4, -1e4], [-1e4]).cllr == pytest.approx(1e4 / np.log(2) / 4)


def test_presets_have_nists_thresholds():
    assert [c.threshold for c in PRESETS.values()] == pytest.approx([2.2925, 6.9068], abs=1e-4)


@given(SCORES, SCORES)
def test_a_plotted_curve_is_made_of_operating_points(targets, nontargets):
    is_target = np.arange(len(targets) + len(nontargets)) < len(targets)
    curves = trace_curves(np.array(targets + nontargets), is_target, NIST2008)
    points = {(float(miss), float(alarm)) for miss, alarm in operating_points(targets, nontargets)}
    assert set(zip(curves.p_miss, curves.p_fa, strict=True)) <= points
    lowest = measured(targets, nontargets).min_dcf_raw
    assert NIST2008.dcf(*curves.cheapest[::-1]) == pytest.approx(lowest)
    assert np.isfinite(curves.densities).all()
