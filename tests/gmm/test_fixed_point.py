from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spkv.gmm import fixed_point
from spkv.gmm.kernel import Kernel
from tests.gmm import literal
from tests.support import random_gmm, sample_frames

RNG = np.random.default_rng(0)
GMM = random_gmm(RNG, 300, 21, spread=1)
FRAMES = sample_frames(RNG, GMM, 20_003)
needs_avx2 = pytest.mark.skipif(not fixed_point.AVAILABLE, reason="floats serve this CPU")


def in_floats(gmm, frames, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(fixed_point, "AVAILABLE", False)
        return Kernel(gmm).posteriors(frames).log_likelihoods


@needs_avx2
def test_rounding_adds_little_noise_and_no_bias(monkeypatch):
    errors = Kernel(GMM).posteriors(FRAMES).log_likelihoods - in_floats(GMM, FRAMES, monkeypatch)
    assert 0 < errors.std() < 1e-3
    assert abs(errors.mean()) < 2e-5


def test_statistics_are_within_a_thousandth():
    found, exact = (
        Kernel(GMM).statistics([FRAMES]).first[0],
        literal.posteriors(GMM, FRAMES).T @ FRAMES,
    )
    assert np.linalg.norm(found - exact) < 1e-3 * np.linalg.norm(exact)


def test_far_frames_do_not_overflow():
    frames = FRAMES[:101] * 30
    frames[:50, 1:] = FRAMES[:50, 1:]  # all the length in one dimension
    found = Kernel(GMM).posteriors(frames).log_likelihoods
    assert_allclose(found, literal.log_likelihoods(GMM, frames), rtol=1e-3)


def test_a_small_model_stays_in_floats_however_it_is_padded(monkeypatch):
    small = random_gmm(np.random.default_rng(1), fixed_point.FEWEST_COMPONENTS - 1, 21, spread=1)
    found = Kernel(small).posteriors(FRAMES).log_likelihoods
    assert_array_equal(found, in_floats(small, FRAMES, monkeypatch))


def test_a_model_with_a_sharp_component_stays_in_floats(monkeypatch):
    variances = GMM.variances.copy()
    variances[7] = 1e-3
    sharp = replace(GMM, variances=variances)
    found = Kernel(sharp).posteriors(FRAMES).log_likelihoods
    assert_array_equal(found, in_floats(sharp, FRAMES, monkeypatch))
