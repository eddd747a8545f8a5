import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from spkv.scoring.plda import PldaSystem
from spkv.subspace.plda import PldaOptions, fit_covariances, train_plda
from tests.subspace.planted import draw_vectors, score_all, split_by_sizes


def one_speaker(vectors, within, between):
    """The dense Gaussian log-density of centred vectors that share a speaker."""
    count = len(vectors)
    covariance = np.kron(np.eye(count), within) + np.kron(np.ones((count, count)), between)
    return multivariate_normal(cov=covariance).logpdf(vectors.ravel())


def test_planted_covariances_are_recovered():
    rng = np.random.default_rng(0)
    voice, noise = rng.normal(size=(2, 5, 5))
    sizes = rng.integers(1, 5, 8000)
    vectors = np.repeat(rng.normal(size=(8000, 5)) @ voice, sizes, axis=0)
    vectors += 7 + rng.normal(size=vectors.shape) @ noise
    plda, curve = train_plda(vectors, split_by_sizes(sizes), PldaOptions(length_norm=False))
    back = np.linalg.inv(plda.projection @ plda.transform)
    for found, root in ((back.T @ back, noise), (back.T * plda.between @ back, voice)):
        assert np.linalg.norm(found - root.T @ root) < 0.05 * np.linalg.norm(root.T @ root)
    assert (np.diff(curve) > -1e-9).all()


def test_the_logged_objective_is_the_dense_likelihood():
    vectors, speakers = draw_vectors(np.random.default_rng(1), [1, 2, 3, 5] * 4, 3)
    vectors -= vectors.mean(axis=0)
    within, between, _ = fit_covariances(vectors, speakers, 2)
    dense = sum(one_speaker(vectors[group], within, between) for group in speakers) / len(vectors)
    assert fit_covariances(vectors, speakers, 3)[2][-1] == pytest.approx(dense, rel=1e-5)


@pytest.mark.parametrize("projection", ["none", "lda", "nda"])
def test_scores_equal_the_dense_likelihood_ratio(projection):
    vectors, speakers = draw_vectors(np.random.default_rng(2), [1, 2, 5] * 10, 7)
    plda, _ = train_plda(vectors, speakers, PldaOptions(projection, dim=4))
    prepared = (vectors - vectors.mean(axis=0)) @ plda.projection
    prepared /= np.linalg.norm(prepared, axis=1, keepdims=True)
    prepared -= prepared.mean(axis=0)
    covariances = fit_covariances(prepared, speakers, 10)[:2]
    expected = np.zeros((3, 12))
    for m, n in np.ndindex(3, 12):
        sides = prepared[speakers[m]], prepared[[n]]
        apart = sum(one_speaker(side, *covariances) for side in sides)
        expected[m, n] = one_speaker(np.vstack(sides), *covariances) - apart
    assert_allclose(score_all(PldaSystem(plda), vectors[:12], speakers[:3]), expected, atol=1e-4)


def test_a_speaker_of_weight_two_counts_as_two_speakers():
    sizes, weights = [2, 3, 6] * 8, np.tile([1, 2], 12)
    vectors, speakers = draw_vectors(np.random.default_rng(5), sizes, 6)
    repeated = [group for group, w in zip(speakers, weights, strict=True) for _ in range(w)]
    options = PldaOptions("lda", dim=4, shrinkage=0.3)
    copies = vectors[np.concatenate(repeated)], split_by_sizes([len(group) for group in repeated])
    (weighted, curve), (copied, expected_curve) = (
        train_plda(vectors, speakers, options, weights / 2),
        train_plda(*copies, options),
    )
    found, expected = (score_all(PldaSystem(m), vectors, speakers) for m in (weighted, copied))
    assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    assert_allclose(curve, expected_curve, rtol=1e-6)


def test_lda_spans_what_scikit_learns_does():
    sizes = [2, 3, 6] * 8
    vectors, speakers = draw_vectors(np.random.default_rng(3), sizes, 8)
    peer = LinearDiscriminantAnalysis(solver="eigen").fit(vectors, np.repeat(range(24), sizes))
    plda, _ = train_plda(vectors, speakers, PldaOptions("lda", dim=3))
    assert subspace_angles(plda.projection, peer.scalings_[:, :3]).max() < 1e-6


def test_a_constant_dimension_and_a_large_mean_change_no_score():
    vectors, speakers = draw_vectors(np.random.default_rng(4), [4] * 20, 5)
    awkward = np.column_stack([vectors + 1000, np.full(80, 0.1)]).astype(np.float32)
    plain, found = (
        score_all(PldaSystem(train_plda(data, speakers, PldaOptions())[0]), data, speakers)
        for data in (vectors, awkward)
    )
    assert_allclose(found, plain, rtol=1e-3, atol=1e-2)
