import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from spkv.evaluation.fusion import fit_calibration
from spkv.io.scores import Scores, read_scores
from spkv.io.scores import write_scores as save_scores
from spkv.io.trials import read_trials
from tests.evaluation.cases import crossed_trials, read_values, write_scores, write_task
from tests.support import LINEAGE, write_list

MAPS = "--model2spk", "model2spk", "--test2spk", "test2spk"


@pytest.fixture
def task(tmp_path):
    """Two systems' scores, `one` and `two`, as another tool would write them."""
    rng = np.random.default_rng(0)
    names, one, is_target, speakers = crossed_trials(rng, 12)
    two = crossed_trials(rng, 12)[1]
    write_task(tmp_path, names, is_target, speakers)
    write_scores(tmp_path / "one", names, one)
    write_scores(tmp_path / "two", names[::-1], two[::-1])
    return names, np.array([one, two]), is_target, speakers


def save(folder, name, values, system, skipped=()):
    trials = read_trials(folder / "trials")
    save_scores(folder / name, Scores(trials, values, system, frozenset(skipped)), LINEAGE)


@pytest.mark.parametrize("prior", [0.5, 0.05])
def test_the_fit_recovers_planted_weights_and_equals_scikit_learns(prior):
    rng = np.random.default_rng(0)
    is_target = rng.random(100_000) < 0.2
    # The true log-likelihood ratio is (x1 - 0.5) + 2 (x2 - 1).
    scores = rng.normal(size=(2, len(is_target))) + np.outer([1, 2], is_target)
    scaled = scores * [[1000], [0.01]] + [[1e6], [0]]
    fit = fit_calibration(scaled, is_target, prior)
    weights = np.where(is_target, prior / is_target.mean(), (1 - prior) / (1 - is_target.mean()))
    peer = LogisticRegression(C=1e9, tol=1e-8).fit(scores.T, is_target, weights)
    assert fit.weights * [1000, 0.01] == pytest.approx([1, 2], rel=0.03)
    assert fit.weights * [1000, 0.01] == pytest.approx(peer.coef_[0], rel=0.01)
    assert fit.offset + fit.weights[0] * 1e6 == pytest.approx(-2.5, abs=0.05)


@pytest.mark.parametrize(("targets", "nontargets"), [(1, 1), (3, 5), (20, 2000)])
def test_separated_scores_claim_no_more_than_their_number_can_show(targets, nontargets):
    is_target = np.arange(targets + nontargets) < targets
    scores = np.random.default_rng(0).normal(size=(1, len(is_target))) + 100 * is_target
    fit = fit_calibration(scores, is_target, 0.5)
    ratios = fit.log_likelihood_ratios(np.array([[-1e6, 0, 40, 60, 100, 1e6]]))
    assert (np.diff(ratios) > 0).all()
    assert -np.log(targets + 2) < ratios[0] < 0 < ratios[-1] < np.log(nontargets + 2)


def test_constant_and_repeated_systems_do_no_harm():
    _, scores, is_target, _ = crossed_trials(np.random.default_rng(0), 20)
    alone = fit_calibration(scores[None], is_target, 0.5)
    fit = fit_calibration(np.array([scores, scores, np.full_like(scores, 0.1)]), is_target, 0.5)
    assert fit.weights == pytest.approx([alone.weights[0] / 2] * 2 + [0], rel=0.01)


def test_a_fusion_beats_its_inputs_on_other_trials_with_the_same_ids(spkv, tmp_path, task):
    spkv("train-fusion", "trials", "one", "two", "fusion.h5")
    rng = np.random.default_rng(5)
    for name in "three", "four":
        write_scores(tmp_path / name, task[0], crossed_trials(rng, 12)[1])
    spkv("apply-fusion", "fusion.h5", "three", "four", "fused")
    fused, single = (
        json.loads(spkv("eval-eer", "--json", name, "trials").stdout) for name in ("fused", "three")
    )
    assert fused["cllr"] < single["min_cllr"]


def test_weights_are_not_judged_on_their_own_trials(spkv, tmp_path, task):
    lines = (tmp_path / "trials").read_text().splitlines(keepends=True)
    (tmp_path / "dev").write_text("".join(lines[:432]))
    (tmp_path / "eval").write_text("".join(lines[432:]))
    spkv("train-fusion", "dev", "one", "two", "fusion.h5")
    spkv("apply-fusion", "fusion.h5", "one", "two", "fused")
    spkv("eval-eer", "fused", "eval")
    assert "fitted on 432 of the 864" in spkv.fails("eval-eer", "fused", "trials")
    assert "Optimistic" in spkv("eval-eer", "--allow-fitted", "fused", "trials").stdout
    spkv("apply-fusion", "equal", "fused", "one", "again")
    assert "fitted on 432" in spkv.fails("plot-det", "again", "trials", "det.png")


def test_with_folds_no_score_depends_on_its_own_speakers_other_trials(spkv, tmp_path, task):
    names, scores, _, speakers = task
    own = (speakers.models == 3) | (speakers.tests == 3)
    write_scores(tmp_path / "moved", names, scores[0] + 5 * own)
    for name in "one", "moved":
        spkv("train-fusion", "--folds", 4, *MAPS, "trials", name, "fusion.h5")
        spkv("apply-fusion", "fusion.h5", "one", f"{name}.fused")
    before, after = read_values(tmp_path / "one.fused"), read_values(tmp_path / "moved.fused")
    assert (before == after)[own].all()
    assert (before != after)[~own].mean() > 0.5
    spkv("eval-eer", "one.fused", "trials")
    assert "--model2spk" in spkv.fails("train-fusion", "--folds", 4, "trials", "one", "f.h5")


def test_other_systems_or_another_order_are_refused(spkv, tmp_path, task):
    for name, values, system in zip("abc", task[1][[0, 1, 1]], ["jfa", "svm", "gmm"], strict=True):
        save(tmp_path, name, values, system)
    spkv("train-fusion", "trials", "a", "b", "fusion.h5")
    message = spkv.fails("apply-fusion", "fusion.h5", "b", "a", "out")
    assert "input 1 is b" in message
    assert "there, a; give the inputs in the order" in message
    assert "input 2 is c" in spkv.fails("apply-fusion", "fusion.h5", "a", "c", "out")
    assert "fuses 2 score files" in spkv.fails("apply-fusion", "fusion.h5", "a", "out")
    spkv("train-fusion", "trials", "one", "two", "fusion.h5")
    assert "input 1 is two" in spkv.fails("apply-fusion", "fusion.h5", "two", "one", "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("start", [["train-fusion", "trials"], ["apply-fusion", "equal"]])
def test_a_forgotten_output_destroys_no_input(spkv, tmp_path, task, start):
    before = (tmp_path / "two").read_bytes()
    assert "name the output last" in spkv.fails(*start, "one", "two")
    assert (tmp_path / "two").read_bytes() == before


def test_fallback_trials_are_not_fitted_on_and_stay_neutral(spkv, tmp_path, task):
    skipped = np.array([model == "m0" for model, _ in task[0]])
    for fallback in 0, -1000:
        save(tmp_path, "a", np.where(skipped, fallback, task[1][0]), "jfa", ["m0"])
        spkv("train-fusion", "trials", "a", "two", "fusion.h5")
        spkv("apply-fusion", "fusion.h5", "a", "two", f"fused{fallback}")
    fused = read_scores(tmp_path / "fused0")
    assert (fused.is_fallback == skipped).all()
    assert ((fused.values == 0) == skipped).all()
    assert (fused.values == read_values(tmp_path / "fused-1000")).all()


def test_equal_weights_give_a_trial_the_same_score_alone(spkv, tmp_path, task):
    names, scores = task[:2]
    spkv("apply-fusion", "equal", "one", "two", "fused")
    assert read_values(tmp_path / "fused") == pytest.approx(scores.mean(axis=0), rel=1e-7)
    for name, values in zip("ab", scores, strict=True):
        write_list(tmp_path / name, [(*names[0], values[0])])
    alone = spkv("apply-fusion", "equal", "a", "b", "-").stdout
    assert alone == (tmp_path / "fused").read_text().splitlines(keepends=True)[0]
    for order in ("a", "two"), ("two", "a"):
        assert "863 of the 864 trials in two" in spkv.fails("apply-fusion", "equal", *order, "-")


def test_equal_weights_on_unlike_scales_must_be_standardized(spkv, tmp_path, task):
    write_scores(tmp_path / "wide", task[0], 100 * task[1][1] - 40)
    assert "--standardize" in spkv.fails("apply-fusion", "equal", "one", "wide", "fused")
    spkv("apply-fusion", "--standardize", "equal", "one", "wide", "fused")
    spkv("apply-fusion", "--standardize", "equal", "one", "two", "expected")
    assert read_values(tmp_path / "fused") == pytest.approx(read_values(tmp_path / "expected"))
