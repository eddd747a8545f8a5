from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from spkv.base.arrays import add_fields
from spkv.gmm import em
from spkv.gmm.kernel import PIECE_FRAMES, Kernel, Posteriors
from spkv.scoring.frames import MODELS_AT_ONCE, GmmUbmSystem
from tests.gmm import literal
from tests.support import random_gmm, sample_frames

EXACT = 100.0


@pytest.fixture(params=[(1, 3), (7, 5), (70, 12), (130, 39)], ids=str)
def case(request):
    rng = np.random.default_rng(0)
    gmm = random_gmm(rng, *request.param, spread=0.7)
    return gmm, sample_frames(rng, gmm, PIECE_FRAMES + 301)


def test_sums_match_dense_posteriors(case):
    gmm, frames = case
    gamma, offsets = literal.posteriors(gmm, frames), frames[:, None] - gmm.means
    sums = Kernel(gmm, EXACT).sums(frames)
    assert_allclose(sums.zeroth, gamma.sum(axis=0), rtol=1e-4)
    assert_allclose(sums.first, np.einsum("tc,tcd->cd", gamma, offsets), atol=0.02)
    assert_allclose(sums.second, np.einsum("tc,tcd->cd", gamma, offsets**2), rtol=2e-4)
    assert_allclose(sums.log_likelihood, literal.log_likelihoods(gmm, frames).sum(), rtol=1e-6)


def test_pruned_statistics_are_within_a_thousandth(case):
    gmm, frames = case
    statistics = Kernel(gmm).statistics([frames[:5], frames])
    gamma = literal.posteriors(gmm, frames)
    for found, exact in (statistics.zeroth, gamma.sum(0)), (statistics.first, gamma.T @ frames):
        assert np.linalg.norm(found[1] - exact) < 1e-3 * np.linalg.norm(exact)
    assert_allclose(statistics.zeroth[0].sum(), 5, rtol=1e-5)


def test_mixing_and_top_components(case):
    gmm, frames = case
    gamma, kernel = literal.posteriors(gmm, frames), Kernel(gmm, EXACT)
    found = kernel.posteriors(frames)
    assert_allclose(found.mix(gmm.variances), gamma @ gmm.variances, rtol=1e-4)
    count = min(3, gmm.num_components)
    assert_allclose(found.top(count)[1], -np.sort(-gamma)[:, :count], atol=1e-4)
    assert (kernel.best_components(frames) == gamma.argmax(axis=1)).mean() > 0.999


@pytest.mark.parametrize("size", [1, 4, 31, 32, 33, 200])
def test_top_components_are_those_of_a_stable_sort(size):
    """Values are equal or one bit apart, and a longer frame goes before this one."""
    rng = np.random.default_rng(size)
    levels = np.float32([0.25, np.nextafter(np.float32(0.25), 1), 1e-35])
    values = np.concatenate([np.ones(300, np.float32), rng.choice(levels, size)])
    components = rng.permutation(len(values)).astype(np.int32)
    top, weights = Posteriors(np.array([0, 300, 300 + size]), components, values, None).top(90)
    order = 300 + np.argsort(-values[300:], kind="stable")[:90]
    assert_array_equal(top[1, :size], components[order])
    assert_array_equal(weights[1], np.pad(values[order], (0, 90 - len(order))))


def test_all_pairs_score_as_each_does_alone(case):
    gmm, frames = case
    system = GmmUbmSystem(gmm, 5, EXACT, 16)
    shifts = np.random.default_rng(1).normal(0, 0.2, (2 * MODELS_AT_ONCE + 3, gmm.means.size))
    models, tests = (
        system.prepare_models(shifts),
        system.prepare_tests([frames[:40], frames[40:90]]),
    )
    expected = [[test.mean_ratios(models, [m])[0] for test in tests] for m in range(len(models))]
    assert_array_equal(system.score_all(models, tests), expected)
    for rows, columns in ([34, 2, 2, 17, 0], [0, 0, 0, 1, 1]), ([20], [1]), ([], []):
        rows, columns = np.array(rows, np.int32), np.array(columns, np.int32)
        found = system.score_pairs(models, tests, rows, columns)
        assert_array_equal(found, np.array(expected)[rows, columns])


@pytest.mark.parametrize("count", [1, 5, 1000])
def test_tied_ratios_match_top_c_loop(case, count):
    gmm, frames = case
    frames, rng = frames[:300], np.random.default_rng(1)
    shifts = rng.normal(0, 0.2, (2, *gmm.means.shape)).astype(np.float32)
    shifted = [replace(gmm, means=gmm.means + shift) for shift in shifts]
    adapted = [em.map_adapt(gmm, Kernel(gmm).sums(part), 4) for part in (frames, 1.3 * frames)]
    own = literal.log_densities(gmm, frames)
    top = np.argsort(-own)[:, :count]

    def ratio(other):
        theirs = np.take_along_axis(literal.log_densities(other, frames), top, 1)
        return (logsumexp(theirs, 1) - logsumexp(np.take_along_axis(own, top, 1), 1)).mean()

    kernel = Kernel(gmm)
    shortlist = kernel.shortlist(frames, count)
    for tables, gmms in (
        (kernel.shifted_tables(shifts), shifted),
        (kernel.tied_tables(adapted), adapted),
    ):
        expected = [ratio(gmms[1]), ratio(gmms[0])]
        assert_allclose(shortlist.mean_ratios(tables, np.array([1, 0])), expected, atol=1e-4)


def test_shards_sum_to_the_whole(case):
    gmm, frames = case
    whole = em.accumulate(gmm, [frames])
    parts = add_fields(em.accumulate(gmm, [frames[:999]]), em.accumulate(gmm, [frames[999:]]))
    assert_allclose(parts.zeroth, whole.zeroth, rtol=1e-4)
    assert_allclose(parts.first, whole.first, atol=0.02)
    assert_allclose(parts.second, whole.second, rtol=2e-4)
    assert_allclose(parts.log_likelihood, whole.log_likelihood, rtol=1e-7)


def test_a_wild_frame_gives_finite_statistics(case):
    gmm, frames = case
    frames[3] = 3e38
    statistics = Kernel(gmm).statistics([frames[:10]])
    assert np.isfinite(statistics.first).all()
    assert_allclose(statistics.zeroth.sum(), 10, rtol=1e-5)
