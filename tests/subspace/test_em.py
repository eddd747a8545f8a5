from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spkv.base import parallel
from spkv.base.arrays import add_fields
from spkv.base.shard import Shard
from spkv.subspace import em, packed
from spkv.subspace.posterior import Subspace, whiten
from spkv.subspace.sessions import by_recording, whitened_reader
from tests.subspace.planted import (
    InMemory,
    covariance_error,
    draw_stats,
    in_feature_units,
    literal_posterior,
)
from tests.support import random_gmm


def planted(count, components=7, dimension=5, rank=3, frames=200):
    rng = np.random.default_rng(0)
    ubm = random_gmm(rng, components, dimension)
    loadings = rng.normal(0, 0.3, (components, dimension, rank)).astype(np.float32)
    offsets = np.einsum("cdr,nr->ncd", loadings, rng.normal(size=(count, rank)))
    return ubm, loadings, draw_stats(rng, ubm, offsets, frames)


def batches(ubm, stats, rows=slice(None)):
    return by_recording(ubm, whitened_reader(ubm, InMemory(stats)), np.arange(len(stats))[rows])


def train(ubm, stats, rank, schedule):
    loadings, curve = em.random_loadings(ubm, rank, np.random.default_rng(1)), []
    for index in range(schedule.warm_ups + schedule.iterations):
        sums = schedule.accumulate(index, ubm, loadings, batches(ubm, stats))
        loadings = schedule.update(index, ubm, loadings, sums)
        curve.append(sums.objective_per_frame)
    return loadings, curve[schedule.warm_ups :]


@pytest.mark.parametrize("rank", [1, 3, 65, 150])
def test_the_posterior_matches_dense_algebra(rank):
    ubm, loadings, stats = planted(3, 20, 11, rank)
    literal = [
        literal_posterior(ubm, [in_feature_units(ubm, loadings)], stats, [n]) for n in (0, 1, 2)
    ]
    means, covariances, gains = map(np.array, zip(*literal, strict=True))
    found = Subspace(loadings).posterior(whiten(ubm, stats))
    assert_allclose(found.means, means, atol=2e-4)
    assert_allclose(Subspace(loadings).means(whiten(ubm, stats)), means, atol=2e-4)
    outer = np.einsum("nr,ns->nrs", found.means, found.means)
    assert_allclose(packed.unpack(found.second_moments, rank) - outer, covariances, atol=1e-5)
    assert found.gain == pytest.approx(gains.sum(), rel=1e-4)


def test_one_update_matches_a_literal_loop_with_minimum_divergence():
    ubm, _, stats = planted(40)
    start = em.random_loadings(ubm, 3, np.random.default_rng(2))
    second, cross, prior = np.zeros((7, 3, 3)), np.zeros((7, 5, 3)), np.zeros((3, 3))
    for n in range(40):
        mean, covariance, _ = literal_posterior(ubm, [in_feature_units(ubm, start)], stats, [n])
        prior += (covariance + np.outer(mean, mean)) / 40
        for c in range(7):
            second[c] += stats.zeroth[n, c] * (covariance + np.outer(mean, mean))
            cross[c] += np.outer(stats.first[n, c] - stats.zeroth[n, c] * ubm.means[c], mean)
    expected = cross @ np.linalg.inv(second) @ np.linalg.cholesky(prior)
    found = em.update_em(em.accumulate_em(start, batches(ubm, stats)))
    assert_allclose(in_feature_units(ubm, found), expected.reshape(35, 3), atol=1e-4)


@pytest.mark.parametrize("schedule", [em.Schedule(0, 8), em.Schedule(4, 2), em.Schedule(4, 0)])
def test_a_planted_subspace_is_recovered_and_the_likelihood_never_falls(schedule):
    ubm, loadings, stats = planted(3000)
    found, curve = train(ubm, stats, 3, schedule)
    assert covariance_error(found, loadings) < 0.08
    assert (np.diff(curve) > -1e-6).all()


def test_the_warm_up_saves_em_passes():
    ubm, _, stats = planted(400, 32, 10, 20, frames=50)
    warm, cold = (train(ubm, stats, 20, plan)[1] for plan in (em.Schedule(4, 1), em.Schedule(0, 3)))
    assert warm[0] > cold[2]


@pytest.mark.parametrize("index", [0, 1], ids=["warm-up", "em"])
def test_shards_add_to_the_whole_and_threads_change_nothing(index, monkeypatch):
    ubm, loadings, stats = planted(700)

    def add_up(rows=slice(None)):
        return em.Schedule(1, 1).accumulate(index, ubm, loadings, batches(ubm, stats, rows))

    whole = add_up()
    parts = reduce(add_fields, map(add_up, [slice(0), *(Shard(i, 3).of(700) for i in (1, 2, 3))]))
    monkeypatch.setattr(parallel, "_threads", 2)
    threaded = add_up()
    for name, value in vars(whole).items():
        assert_allclose(getattr(parts, name), value, rtol=1e-4, atol=0.1)
        assert_array_equal(getattr(threaded, name), value)


def test_an_unseen_component_gets_zero_loadings():
    ubm, _, stats = planted(50)
    stats.zeroth[:, 2], stats.first[:, 2] = 0, 0
    found, _ = train(ubm, stats, 3, em.Schedule(2, 2))
    assert np.isfinite(found).all() and found[1].any() and not found[2].any()


def test_copies_of_one_recording_train_a_finite_model():
    ubm, _, stats = planted(1)
    found, curve = train(ubm, InMemory(stats).read([0] * 10), 5, em.Schedule(3, 3))
    assert np.isfinite(found).all() and curve[-1] > 0


def test_a_precision_that_rounding_made_singular_is_still_solved():
    ubm, loadings, stats = planted(5, rank=2, frames=1e9)
    doubled = Subspace(np.concatenate([loadings, loadings], axis=2))
    white, single = whiten(ubm, stats), Subspace(loadings)
    expected = single.expand(single.means(white))
    assert_allclose(doubled.expand(doubled.means(white)), expected, atol=1e-3)
