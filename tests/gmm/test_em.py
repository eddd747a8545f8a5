import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture

from spkv.gmm import em
from tests.gmm import literal
from tests.support import random_gmm, sample_frames


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_one_step_equals_scikit_learn():
    rng = np.random.default_rng(0)
    gmm = random_gmm(rng, 9, 4, spread=1)
    frames = sample_frames(rng, random_gmm(rng, 5, 4, spread=1), 5000)
    start = {"weights_init": gmm.weights, "means_init": gmm.means}
    peer = GaussianMixture(
        9,
        covariance_type="diag",
        max_iter=1,
        reg_covar=0,
        precisions_init=1 / gmm.variances,
        **start,
    ).fit(frames.astype(float))
    ours = em.update(gmm, em.accumulate(gmm, [frames], beam=100))
    assert_allclose(ours.weights, peer.weights_, rtol=1e-4)
    assert_allclose(ours.means, peer.means_, atol=1e-4)
    assert_allclose(ours.variances, peer.covariances_, rtol=1e-3)


def test_em_never_lowers_the_likelihood():
    rng = np.random.default_rng(1)
    gmm, frames = random_gmm(rng, 12, 5, 1), sample_frames(rng, random_gmm(rng, 20, 5), 8000)
    curve = []
    for _ in range(15):
        curve.append(literal.log_likelihoods(gmm, frames).mean())
        gmm = em.update(gmm, em.accumulate(gmm, [frames]))
    assert np.diff(curve).min() > 0
    assert curve[-1] > curve[0] + 1


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e4, 0.1), (0, 1e-7), (0, 1e8)])
def test_planted_mixture_is_recovered_at_any_offset_and_scale(offset, scale):
    rng = np.random.default_rng(2)
    planted = random_gmm(rng, 3, 6, spread=4)
    frames = sample_frames(rng, planted, 20_000) * scale + offset
    gmm = em.initialise(frames, 3, 10, rng)
    gmm = em.update(gmm, em.accumulate(gmm, [frames]))
    ours, theirs = np.argsort(gmm.means[:, 0]), np.argsort(planted.means[:, 0])
    assert_allclose((gmm.means[ours] - offset) / scale, planted.means[theirs], atol=0.1)
    assert_allclose(gmm.variances[ours] / scale**2, planted.variances[theirs], rtol=0.1)


def test_a_starved_component_is_reseeded(caplog):
    rng = np.random.default_rng(4)
    gmm = random_gmm(rng, 4, 3)
    frames = sample_frames(rng, gmm, 1000)
    gmm.means[2] = 1000
    with caplog.at_level("INFO", "spkv"):
        updated = em.update(gmm, em.accumulate(gmm, [frames]))
    assert "reseeded 1 starved" in caplog.text
    assert em.accumulate(updated, [frames]).zeroth.min() > 50


def test_map_matches_reynolds_formulas():
    rng = np.random.default_rng(3)
    root = random_gmm(rng, 6, 3)
    x = sample_frames(rng, root, 200) * 1.2 + 0.3
    gamma = literal.posteriors(root, x)
    n = gamma.sum(axis=0)[:, None]
    alpha = n / (n + 16)
    weights = (alpha * n / len(x) + (1 - alpha) * root.weights[:, None])[:, 0]
    means = alpha * (gamma.T @ x) / n + (1 - alpha) * root.means
    squares = alpha * (gamma.T @ x**2) / n + (1 - alpha) * (root.variances + root.means**2)
    adapted = em.map_adapt(root, em.accumulate(root, [x], beam=100), 16)
    assert_allclose(adapted.weights, weights / weights.sum(), rtol=1e-4)
    assert_allclose(adapted.means, means, atol=1e-4)
    assert_allclose(adapted.variances, squares - means**2, rtol=1e-4)
