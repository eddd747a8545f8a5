import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

from spkv.base.errors import UserError
from spkv.scoring.svm import SvmSystem
from spkv.subspace import svm
from spkv.subspace.svm_dual import solve_dual
from tests.subspace.planted import cosines, draw_sessions, literal_speaker, random_jfa, score_all


@pytest.mark.parametrize("residual", [False, True], ids=["factor-space", "direct"])
@pytest.mark.parametrize("kernel", ["linear", "cosine"])
def test_scores_equal_libsvm_on_the_papers_kernels(kernel, residual, monkeypatch):
    monkeypatch.setattr(svm, "IMPOSTORS_PER_ROUND", 4)
    rng = np.random.default_rng(0)
    jfa = random_jfa(rng, voices=12, residual=residual)
    stats, speakers = draw_sessions(rng, jfa, [1, 3] + [1] * 60)
    ubm, impostors = jfa.ubm, np.arange(4, 64)
    means = ubm.means.ravel() + [literal_speaker(jfa, stats, [n])[1] for n in range(64)]
    scaled = means * np.sqrt(ubm.weights[:, None] / ubm.variances).ravel()
    gram = scaled @ scaled.T if kernel == "linear" else cosines(means)  # Eqs. 4 and 5
    among = gram[4:, 4:]
    cost = 2.0 / (among.diagonal().mean() - among.mean())

    groups, expected = [*speakers[:2], np.array([10])], []  # the last is in the background
    for group in groups:
        rows = np.append(group, np.setdiff1d(impostors, group))
        machine = SVC(C=cost, kernel="precomputed", tol=1e-6)
        machine.fit(gram[np.ix_(rows, rows)], np.isin(rows, group))
        expected.append(machine.decision_function(gram[:, rows]))

    space = svm.kernel_space(jfa, kernel)
    background = svm.train_background(space, space.points(stats)[impostors], 2.0)
    assert_allclose(score_all(SvmSystem(background), stats, groups), expected, atol=3e-3)


@pytest.mark.parametrize("cost", [1e-3, 1.0, 10.0])
@pytest.mark.parametrize(("targets", "dimension"), [(1, 40), (8, 40), (30, 3), (100, 2)])
def test_the_dual_solver_agrees_with_libsvm(targets, dimension, cost):
    """Low costs leave no point on the margin, and few dimensions make the classes overlap."""
    points = np.random.default_rng(1).normal(size=(200, dimension))
    labels = np.where(np.arange(200) < targets, 1.0, -1.0)
    points[:targets] += 1.5
    points[-1] = points[-2]
    gram = points @ points.T
    duals, bias = solve_dual(gram, labels, cost, 1e-6)
    machine = SVC(C=cost, kernel="precomputed", tol=1e-6).fit(gram, labels)
    assert_allclose(gram @ duals + bias, machine.decision_function(gram), atol=5e-3)
    assert duals.sum() == pytest.approx(0, abs=1e-8)
    assert ((duals * labels >= 0) & (duals * labels <= cost)).all()


def test_an_svm_that_does_not_converge_names_the_cost(monkeypatch):
    monkeypatch.setattr(svm, "TOLERANCE", -1.0)  # which nothing meets
    points = np.random.default_rng(2).normal(size=(4, 3)).astype(np.float32)
    with pytest.raises(UserError, match="--cost"):
        svm.SvmBackground(None, points[1:], 1.0).separate(points[:1])
