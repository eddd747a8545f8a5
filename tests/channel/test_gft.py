"""Equation numbers are those of the GFT paper."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spkv.channel import gft
from spkv.channel.compensation import FeatureMapper, Transformer
from spkv.channel.gft import Priors, Step
from spkv.channel.model import ChannelGmms
from spkv.gmm import em
from spkv.gmm.model import Gmm
from tests.gmm import literal
from tests.support import random_gmm, sample_frames

NO_PRIORS = Priors(0, 0)


def adapt(root, frames_by_channel):
    gmms = (em.map_adapt(root, em.accumulate(root, [y]), 16) for y in frames_by_channel)
    return ChannelGmms(root, tuple(map(str, range(len(frames_by_channel)))), tuple(gmms))


def advance(model, step, data, priors=NO_PRIORS):
    return gft.update(model, step, gft.accumulate(model, step, enumerate(data)), priors)


@pytest.fixture
def case():
    """A model in mid-training, whose channel GMMs are smaller than its root."""
    rng = np.random.default_rng(0)
    root = random_gmm(rng, 6, 3, spread=1.5)
    data = [sample_frames(rng, root, 400) * scale + 0.4 for scale in (0.8, 1.3)]
    model = gft.initialise(root, adapt(em.initialise(np.vstack(data), 4, 5, rng), data))
    matrices = model.matrices + rng.normal(0, 0.1, model.matrices.shape)
    return replace(model, matrices=matrices, biases=rng.normal(0, 0.2, model.biases.shape)), data


def alignment(model, c, y):
    """k_t of Eq. 2 and zeta of Eq. 14."""
    k = literal.posteriors(model.channels.gmms[c], y).argmax(axis=1)
    return k, literal.posteriors(model, y @ model.matrices[c].T + model.biases[c][k])


def test_matrix_update_matches_equations_6_to_13(case):
    model, data = case
    updated = advance(model, Step.MATRIX, data)
    for c, y in enumerate(np.array(data, float)):
        (k, zeta), a = alignment(model, c, y), model.matrices[c].copy()
        for r in range(3):
            g, v = np.zeros((3, 3)), np.zeros(3)
            for t, m in np.ndindex(zeta.shape):
                weight = zeta[t, m] / model.variances[m, r]
                g += weight * np.outer(y[t], y[t])
                v += weight * (model.means[m, r] - model.biases[c][k[t], r]) * y[t]
            minors = (np.delete(np.delete(a, r, 0), column, 1) for column in range(3))
            p = np.array([(-1) ** (r + j) * np.linalg.det(m) for j, m in enumerate(minors)])
            inverse, beta = np.linalg.inv(g), zeta.sum()
            e1, e2 = p @ inverse @ p, p @ inverse @ v
            alphas = -e2 / (2 * e1) + np.array([1, -1]) * np.sqrt(e2**2 + 4 * beta * e1) / (2 * e1)
            alpha = alphas[np.argmax(beta * np.log(abs(alphas * e1 + e2)) - alphas**2 * e1 / 2)]
            a[r] = alpha * p @ inverse + v @ inverse
        assert_allclose(updated.matrices[c], a, atol=1e-4)


def test_bias_update_matches_equation_15(case):
    model, data = case
    updated = advance(model, Step.BIAS, data)
    for c, y in enumerate(np.array(data, float)):
        k, zeta = alignment(model, c, y)
        above, below = np.zeros((2, 4, 3))
        for t, m in np.ndindex(zeta.shape):
            weight = zeta[t, m] / model.variances[m]
            above[k[t]] += weight * (model.means[m] - model.matrices[c] @ y[t])
            below[k[t]] += weight
        assert_allclose(updated.biases[c], above / below, atol=2e-4)


def equation_4(model, c, y):
    return y @ model.matrices[c].T + literal.posteriors(model.channels.gmms[c], y) @ model.biases[c]


def test_root_update_is_em_on_equation_4(case):
    model, data = case
    x = np.vstack([equation_4(model, c, y) for c, y in enumerate(data)])
    gamma, updated = literal.posteriors(model, x), advance(model, Step.ROOT, data)
    counts = gamma.sum(axis=0)[:, None]
    assert_allclose(updated.weights, counts[:, 0] / len(x), atol=1e-4)
    assert_allclose(updated.means, gamma.T @ x / counts, atol=1e-3)
    assert_allclose(updated.variances, gamma.T @ x**2 / counts - updated.means**2, atol=5e-3)


def test_no_update_lowers_its_own_objective(case):
    model, data = case
    priors = Priors(matrix=30, bias=5)

    def objective(model, step):
        precision, total = model.weights @ (1 / model.variances), 0
        for c, y in enumerate(data):
            a, b = model.matrices[c], model.biases[c]
            if step is Step.ROOT:
                total += literal.log_likelihoods(model, equation_4(model, c, y)).sum()
                continue
            x = y @ a.T + b[alignment(model, c, y)[0]]
            total += literal.log_likelihoods(model, x).sum() + len(y) * np.linalg.slogdet(a)[1]
            total -= priors.matrix * precision @ (a - np.eye(3)) ** 2 @ model.global_variance / 2
            total -= priors.bias * (b**2 @ precision).sum() / 2
        return total

    for step in gft.schedule(2, 2, 2, 2, 2):
        before, model = model, advance(model, step, data, priors)
        assert objective(model, step) > objective(before, step)


def test_logged_objective_includes_the_jacobian(case):
    model, data = case
    expected = [
        literal.log_likelihoods(model, y @ a.T + model.biases[c][alignment(model, c, y)[0]])
        + np.log(abs(np.linalg.det(a)))
        for c, (a, y) in enumerate(zip(model.matrices, data, strict=True))
    ]
    sums = gft.accumulate(model, Step.BIAS, enumerate(data))
    assert_allclose(gft.objective(model, sums), np.mean(expected), atol=1e-3)


def test_planted_affine_channel_is_recovered():
    rng = np.random.default_rng(1)
    root = random_gmm(rng, 8, 4, spread=4)
    a, b = np.eye(4) + rng.normal(0, 0.08, (4, 4)), rng.normal(0, 0.5, 4)
    x = sample_frames(rng, root, 30_000)
    y = ((x - b) @ np.linalg.inv(a).T).astype(np.float32)
    one_component = Gmm(np.ones(1), root.global_mean[None], root.global_variance[None])
    model = gft.initialise(root, adapt(one_component, [y]))
    for step in gft.schedule(1, 25, 1, 1, 0):
        model = advance(model, step, [y], Priors(100, 16))
    assert_allclose(model.matrices[0], a, atol=0.01)
    assert_allclose(model.biases[0, 0], b, atol=0.03)
    assert np.abs(Transformer(model).remove(0, y) - x).mean() < 0.03


def test_centred_biases_do_not_pull_frames_onto_the_means():
    rng = np.random.default_rng(2)
    root = random_gmm(rng, 16, 4, spread=1)
    data = [sample_frames(rng, root, 10_000) + shift for shift in (-0.3, 0.3)]

    def transformed(centre):
        model = gft.initialise(root, adapt(root, data))
        for step in gft.schedule(1, 1, 0, 6, 0):
            model = advance(model, step, data, Priors(100, 16, centre))
        return [Transformer(model).remove(c, y) for c, y in enumerate(data)]

    free, centred = transformed(False), transformed(True)
    spread = root.global_variance.sum()
    assert np.vstack(free).var(axis=0).sum() < 0.85 * spread
    assert_allclose(np.vstack(centred).var(axis=0).sum(), spread, rtol=0.03)
    assert 0 < centred[1].mean() - centred[0].mean() < 0.6 * (data[1].mean() - data[0].mean())


def test_thin_channels_stay_near_the_identity(case):
    model, data = case
    model = gft.initialise(model, model.channels)
    for step in Step.MATRIX, Step.BIAS:
        model = advance(model, step, [data[0][:2]], Priors(100, 16))
    assert_allclose(model.matrices[0], np.eye(3), atol=0.05)
    assert (model.matrices[1] == np.eye(3)).all()
    assert (model.biases[1] == 0).all()
    assert 0 < np.abs(model.biases[0]).any(axis=1).sum() <= 2


def test_transform_detects_the_channel_and_mixes_biases(case):
    model, data = case
    detected, transformed = Transformer(model).compensate(data[::-1])
    assert detected == [1, 0]
    assert_allclose(transformed[0], equation_4(model, 1, data[1]), atol=1e-3)


def test_feature_mapping_scales_by_standard_deviations():
    root = Gmm(np.array([0.5, 0.5]), np.array([[0.0], [50]]), np.array([[1.0], [9]]))
    channel = Gmm(root.weights, np.array([[0.0], [40]]), np.array([[4.0], [1]]))
    mapper = FeatureMapper(ChannelGmms(root, ("only",), (channel,)))
    assert_allclose(mapper.remove(0, np.array([[2.0], [41]])), [[1], [53]])


def test_a_large_mean_does_not_swamp_the_spread_in_equation_7():
    rng = np.random.default_rng(0)
    root = Gmm(np.ones(1), np.full((1, 3), 3000.0), np.ones((1, 3)))
    y = sample_frames(rng, root, 5000).astype(np.float32)
    sums = gft.accumulate(gft.initialise(root, adapt(root, [y])), Step.MATRIX, [(0, y)])
    expected = np.linalg.eigvalsh(y.T.astype(float) @ y)
    assert_allclose(np.linalg.eigvalsh(sums.quadratic[0]), [expected] * 3, rtol=1e-4)
