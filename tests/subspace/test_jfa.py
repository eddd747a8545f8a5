from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from spkv.base.shard import WHOLE
from spkv.gmm.model import Statistics
from spkv.scoring.jfa import LinearJfaSystem
from spkv.scoring.jfa_frames import FrameJfaSystem
from spkv.subspace.em import Schedule, random_loadings
from spkv.subspace.jfa_training import JfaTraining
from tests.subspace.planted import (
    InMemory,
    covariance_error,
    draw_sessions,
    in_feature_units,
    literal_posterior,
    literal_speaker,
    random_jfa,
    score_all,
)
from tests.support import sample_frames

with_and_without_d = pytest.mark.parametrize("residual", [False, True], ids=["no-d", "d"])


def train(start, stats, speakers, schedules):
    steps = JfaTraining(InMemory(stats), dict.fromkeys("VUD", speakers), schedules)
    jfa, curves = start, {}
    for index, name in enumerate(steps.passes):
        jfa, objective = steps.update(jfa, index, steps.accumulate(jfa, index, WHOLE))
        curves.setdefault(name, []).append(objective)
    assert all((np.diff(curve) > -1e-5).all() for name, curve in curves.items() if "gain" in name)
    return jfa


def literal_channel(jfa, stats, row):
    """(C, D): Ux, with x estimated against the UBM."""
    channels = in_feature_units(jfa.ubm, jfa.channels)
    x = literal_posterior(jfa.ubm, [channels], stats, [row])[0]
    return (channels @ x).reshape(jfa.ubm.means.shape)


def test_planted_voices_and_channels_are_recovered():
    rng = np.random.default_rng(0)
    truth = random_jfa(rng, 12, 8)
    stats, speakers = draw_sessions(rng, truth, [10] * 800)
    voices, channels = (random_loadings(truth.ubm, rank, rng) for rank in (4, 3))
    start = replace(truth, voices=voices, channels=channels)
    found = train(start, stats, speakers, dict.fromkeys("VU", Schedule(3, 3)))
    assert covariance_error(found.voices, truth.voices) < 0.12
    assert covariance_error(found.channels, truth.channels) < 0.12


def test_a_planted_residual_is_recovered():
    rng = np.random.default_rng(0)
    truth = random_jfa(rng, 20, 12, residual=True)
    stats, speakers = draw_sessions(rng, truth, [3] * 200, frames=1000)
    start = replace(truth, residual=np.full(20, 0.25, np.float32))
    found = train(start, stats, speakers, {"D": Schedule(0, 6)})
    assert_allclose(found.residual, truth.residual, atol=0.03)


@with_and_without_d
@pytest.mark.parametrize("channels", [0, 3])
def test_enrolment_is_the_joint_solution(residual, channels):
    rng = np.random.default_rng(1)
    jfa = random_jfa(rng, channels=channels, residual=residual)
    stats, _ = draw_sessions(rng, jfa, [12, 3], frames=5000)
    groups = [np.array(group) for group in ([3], [0, 1, 2], [14], [13, 2], range(12))]
    expected = [literal_speaker(jfa, stats, group)[0] for group in groups]
    assert_allclose(jfa.enroll(stats, groups), expected, atol=2e-3)
    assert_allclose(jfa.enroll(stats, groups[3:4]), expected[3:4], atol=2e-3)


@with_and_without_d
def test_the_linear_score_matches_a_literal_loop(residual):
    rng = np.random.default_rng(2)
    jfa = random_jfa(rng, residual=residual)
    stats, groups = draw_sessions(rng, jfa, [1, 3])
    expected, ubm = np.zeros((2, 4)), jfa.ubm
    for m, n, c in np.ndindex(2, 4, 6):
        offset = literal_speaker(jfa, stats, groups[m])[1].reshape(6, 5)[c]
        moved = ubm.means[c] + literal_channel(jfa, stats, n)[c]
        centred = stats.first[n, c] - stats.zeroth[n, c] * moved
        expected[m, n] += offset @ (centred / ubm.variances[c]) / stats.zeroth[n].sum()
    assert_allclose(score_all(LinearJfaSystem(jfa), stats, groups), expected, atol=1e-4)


@with_and_without_d
def test_the_frame_score_matches_a_literal_loop_over_equation_3(residual):
    rng = np.random.default_rng(3)
    jfa = random_jfa(rng, residual=residual)
    ubm, groups = jfa.ubm, [np.array([0]), np.array([1, 2])]
    recordings = [sample_frames(rng, ubm, count) + np.float32(0.4) for count in (60, 45, 80)]

    def joint(frames, means):
        densities = norm.logpdf(frames[:, None], means, np.sqrt(ubm.variances)).sum(axis=2)
        return np.log(ubm.weights) + densities

    gammas = [softmax(joint(frames, ubm.means), axis=1) for frames in recordings]
    first = np.array([gamma.T @ frames for gamma, frames in zip(gammas, recordings, strict=True)])
    stats = Statistics(np.array([gamma.sum(axis=0) for gamma in gammas]), first)
    expected = np.zeros((2, 3))
    for m, n in np.ndindex(2, 3):
        means = ubm.means + literal_speaker(jfa, stats, groups[m])[1].reshape(6, 5)
        clean = recordings[n] - gammas[n] @ literal_channel(jfa, stats, n)
        ratios = logsumexp(joint(clean, means), axis=1) - logsumexp(joint(clean, ubm.means), axis=1)
        expected[m, n] = ratios.mean()
    assert_allclose(score_all(FrameJfaSystem(jfa, 6), recordings, groups), expected, atol=3e-4)
