from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spkv.base import parallel
from spkv.base.arrays import add_fields
from spkv.base.shard import Shard
from spkv.subspace import em, packed, posterior, rounded
from spkv.subspace.ivector import IvectorExtractor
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


@pytest.mark.parametrize("rank", [1, 3, 16, 65, 150])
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
    assert found.gains == pytest.approx(gains, rel=1e-4)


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


@pytest.mark.parametrize(("rank", "rows"), [(1, 1), (16, 16), (30, 3), (67, 51)])
def test_many_right_hand_sides_are_solved(rank, rows):
    rng = np.random.default_rng(3)
    roots, blocks = rng.normal(size=(3, 2 * rank + 5, rank)), rng.normal(size=(3, rows, rank))
    expected = blocks @ np.linalg.inv(roots.mT @ roots)
    assert_allclose(packed.solve_rows(packed.grams(roots), blocks), expected, atol=1e-5)


def test_a_matrix_that_is_not_positive_gives_nan_and_spoils_no_other():
    matrices = np.array([[1, 2, 1], [2, 0, 4]], np.float32)
    solutions, _ = packed.solve(matrices, np.ones((2, 2)))
    assert np.isnan(solutions[0]).all()
    assert_allclose(solutions[1], [0.5, 0.25], rtol=1e-6)


in_16_bits = pytest.mark.skipif(not rounded.pays(259, 70), reason="this CPU multiplies in floats")


def literal_means(ubm, loadings, stats):
    matrices = [in_feature_units(ubm, loadings)]
    return np.array([literal_posterior(ubm, matrices, stats, [n])[0] for n in range(len(stats))])


def relative_errors(found, expected):
    return np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)


@in_16_bits
@pytest.mark.parametrize("frames", [10, 3000, 1e6])
def test_rounded_ivectors_are_within_a_thousandth_and_exact_ones_closer(frames):
    ubm, loadings, stats = planted(5, 259, 4, 70, frames)
    loadings *= np.logspace(-1, 1, 70, dtype=np.float32)
    loadings[:, :, 9] = 0
    extractor, expected = IvectorExtractor(ubm, loadings), literal_means(ubm, loadings, stats)
    errors = relative_errors(extractor.extract(stats), expected)
    exact_errors = relative_errors(extractor.extract(stats, exact=True), expected)
    assert 3 * exact_errors.max() < errors.max() < 1e-3


@in_16_bits
def test_recordings_that_rounding_would_spoil_are_solved_in_floats(monkeypatch):
    ubm, loadings, stats = planted(3, 259, 4, 70)
    stats.zeroth[1, 5] *= 1000  # as from a long tone
    stats.first[1, 5] *= 1000
    stats.zeroth[2], stats.first[2] = 0, 0
    white = whiten(ubm, stats)
    found, exact = (Subspace(loadings, exact).posterior(white) for exact in (False, True))
    assert relative_errors(found.means[:2], literal_means(ubm, loadings, stats)[:2]).max() < 1e-3
    assert not found.means[2].any()
    assert_allclose(found.second_moments, exact.second_moments, atol=2e-3)
    assert found.gains == pytest.approx(exact.gains, rel=1e-4)
    monkeypatch.setattr(posterior, "LARGEST_ERROR", np.inf)
    unguarded = Subspace(loadings, exact=False).means(white)
    assert relative_errors(unguarded[1:2], exact.means[1:2]) > 1e-3


@in_16_bits
def test_rounded_training_follows_exact_training_on_any_number_of_threads(monkeypatch):
    ubm, _, stats = planted(300, 259, 4, 70)
    exact, exact_curve = train(ubm, stats, 70, em.Schedule(1, 2))
    found, curve = train(ubm, stats, 70, em.Schedule(1, 2, exact=False))
    assert 0 < covariance_error(found, exact) < 1e-3
    assert_allclose(curve, exact_curve, rtol=1e-4)
    monkeypatch.setattr(parallel, "_threads", 2)
    assert_array_equal(train(ubm, stats, 70, em.Schedule(1, 2, exact=False))[0], found)


@in_16_bits
@pytest.mark.parametrize("length", [5, 100])
def test_a_component_that_one_recording_uses_is_summed_in_floats(length, monkeypatch):
    ubm, loadings, stats = planted(250, 259, 4, 70, frames=20)
    for sums in stats.zeroth, stats.first:
        sums[1:, 5] = 0
        sums[0] *= length

    def updated(exact):
        return em.update_em(em.accumulate_em(loadings, batches(ubm, stats), exact)).reshape(259, -1)

    errors = relative_errors(updated(False), updated(True))
    assert errors[5] < 0.01
    assert 1e-5 < np.median(errors) < 1e-3
    monkeypatch.setattr(em, "delicate_components", lambda *_: np.zeros(259, bool))
    assert relative_errors(updated(False), updated(True))[5] > 0.05


@pytest.mark.parametrize("threads", [1, 3])
def test_random_loadings_follow_one_stream_on_any_number_of_threads(monkeypatch, threads):
    monkeypatch.setattr(parallel, "_threads", threads)
    rng, plain = np.random.default_rng(4), np.random.default_rng(4)
    ubm = random_gmm(np.random.default_rng(0), 100, 5)
    for rank in (4, 16):
        expected = (plain.random((100, 5, rank), np.float32) - 0.5) / rank**0.5
        assert_array_equal(em.random_loadings(ubm, rank, rng), expected)


def test_a_warm_up_gives_the_principal_axes_of_its_low_rank_covariance():
    ubm, _, stats = planted(300, components=70, dimension=2, frames=5000)
    start = em.random_loadings(ubm, 3, np.random.default_rng(2))
    sums = em.accumulate_warm_up(ubm, start, batches(ubm, stats), exact=True)
    whitened, roots = whiten(ubm, stats), np.sqrt(ubm.weights).repeat(2)[:, None]
    rows = (whitened.sums / np.sqrt(whitened.counts)[:, :, None]).reshape(300, -1).astype(float)
    directions = start.reshape(-1, 3) * roots
    image = rows.T @ rows @ directions / 300
    variances, axes = np.linalg.eigh(image @ np.linalg.solve(directions.T @ image, image.T))
    expected = axes[:, -3:] * np.sqrt((variances[-3:] - 1) * 300 / stats.zeroth.sum())
    found = em.update_warm_up(ubm, start, sums).reshape(-1, 3) * roots
    assert_allclose(found @ found.T, expected @ expected.T, atol=1e-6)


def test_statistics_refuse_rows_that_a_table_lacks():
    ubm, _, stats = planted(4)
    whitened, table = whiten(ubm, stats), whiten(ubm, planted(2)[2])
    for rows in ([0, 1, 1, 2], [0, 1, 1, -1], [0, 1]):
        with pytest.raises(ValueError, match="shape"):
            whitened.recentre(table.sums, np.array(rows))
        with pytest.raises(ValueError, match="shape"):
            whitened.add_to(table, np.array(rows))
