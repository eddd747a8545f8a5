"""Pitch against planted voices, and against its definition in float64."""

from dataclasses import replace

import numpy as np
import pytest

from spkv.features.front_end import compute_features
from spkv.features.options import FrontEnd
from spkv.features.pitch import compute_pitch
from tests.features.signals import bursts, scaled

OPTIONS = FrontEnd(sample_frequency=8000, dither=0, pitch=True)


def voice(pitches, rate):
    """Harmonics of a pitch track, without those below a telephone's 300 Hz, in a little noise."""
    phase = 2 * np.pi * np.cumsum(pitches) / rate
    partials = [k * pitches for k in range(1, 50)]
    harmonics = sum(
        (f > 300) * (f < 3400) * np.sin(k * phase) / k for k, f in enumerate(partials, 1)
    )
    noise = np.random.default_rng(0).normal(0, 0.01, len(phase))
    return (0.1 * (harmonics + noise)).astype(np.float32)


@pytest.mark.parametrize(("rate", "snip_edges"), [(8000, True), (16000, False), (22050, True)])
def test_a_gliding_pitch_is_found_in_step_with_the_frames(rate, snip_edges):
    options = replace(OPTIONS, sample_frequency=rate, snip_edges=snip_edges)
    pitches = np.geomspace(75, 350, 2 * rate)
    log_pitch, voicing = compute_pitch(voice(pitches, rate), options)[:, 3:-3]
    centres = options.first_sample + options.frame_size // 2
    centres += options.shift_size * np.arange(3, 3 + len(log_pitch))
    errors = log_pitch - np.log(pitches[centres])
    assert np.abs(errors).max() < 0.02
    assert abs(errors.mean()) < 0.003  # a frame's shift is 0.008
    assert np.median(voicing) > 0.5


def test_noise_and_digital_silence_are_unvoiced():
    samples = np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32)
    samples[4000:] = 0
    log_pitch, voicing = compute_pitch(samples, OPTIONS)
    assert voicing.min() >= 0 and np.median(voicing[:45]) < 0.2 and voicing[-1] == 0
    assert (np.abs(log_pitch - np.log(158)) < 1).all()


def test_voicing_is_the_peak_of_the_generalised_autocorrelation():
    samples = scaled(bursts(seconds=12))  # more than one block
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, 100, "symmetric"), 400)[::80]
    taper, hertz = np.hanning(400), np.fft.rfftfreq(512, 1 / 8000)
    magnitudes = np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * taper, 512))
    weights = ((hertz > 50) & (hertz < 2000)) / (1 + (hertz / 1000) ** 4)
    overlap = [taper[lag:] @ taper[: 400 - lag] for lag in range(134)]
    correlations = np.fft.irfft(magnitudes * weights)[:, :134] / np.sqrt(overlap)
    found = compute_features(samples, OPTIONS)
    expected = correlations[:, 20:].max(axis=1) / correlations[:, 0]
    np.testing.assert_allclose(found[:, -1], expected, atol=1e-4)
    assert (found[:, :-2] == compute_features(samples, replace(OPTIONS, pitch=False))).all()
