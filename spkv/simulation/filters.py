"""The linear parts of a channel, and the convolution that applies them.

A response is an array of gains at the frequencies that `response_hertz` gives.
"""

import numpy as np
from scipy import fft

from spkv.base.arrays import Array

FILTER_SECONDS = 0.032
_RIPPLES = np.arange(1, 13)  # half-periods across the band, on the mel scale
_STRETCH = 1 << 16  # samples transformed at once, which stay in cache


def response_hertz(rate: int) -> Array:
    return np.linspace(0, rate / 2, round(rate * FILTER_SECONDS / 2) + 1)


def pass_band(hertz: Array, low: float, high: float) -> Array:
    """Butterworth slopes, 3 dB down at the edges: 24 dB an octave below, and steep above."""
    rise = (hertz / low) ** 8
    return np.sqrt(rise / (1 + rise) / (1 + (hertz / high) ** 48))


def smooth_response(hertz: Array, spread_db: float, rng: np.random.Generator) -> Array:
    """A random tilt with peaks and dips, whose expected deviation from flat is `spread_db` RMS."""
    mel = np.log1p(hertz / 700)
    weights = 1 / _RIPPLES
    amplitudes = rng.standard_normal(len(weights)) * weights * np.sqrt(2 / (weights @ weights))
    curve = amplitudes @ np.cos(np.outer(_RIPPLES, np.pi * mel / mel[-1]))
    return 10 ** (spread_db * curve / 20)


def taps_of(response: Array) -> Array:
    """The linear-phase filter with this response. It delays by half its length."""
    taps = fft.fftshift(fft.irfft(response))
    return (taps * np.hanning(len(taps) + 1)[:-1]).astype(np.float32)


def room_taps(rt60: float, direct_db: float, rate: int, rng: np.random.Generator) -> Array:
    """Direct sound, then noise that falls 60 dB in `rt60` seconds and is `direct_db` weaker."""
    seconds = np.arange(round(0.75 * rt60 * rate) + 2, dtype=np.float32) / rate  # to -45 dB
    taps = rng.standard_normal(len(seconds), np.float32) * 10 ** (-3 * seconds / rt60)
    taps[: min(round(rng.uniform(0.002, 0.01) * rate), len(taps) - 1)] = 0  # until the first echo
    taps *= 10 ** (-direct_db / 20) / np.linalg.norm(taps)
    taps[0] = 1
    return taps


def convolve(samples: Array, taps: Array, delay: int = 0, length: int | None = None) -> Array:
    """`length` samples (default: as many as given) of the convolution, from `delay` on.

    By overlap-save in float32, many blocks to a call, which lets the FFT use vector instructions.
    """
    length = len(samples) if length is None else length
    overlap = len(taps) - 1
    size = 1 << max(11, (3 * len(taps)).bit_length())
    step = size - overlap
    spectrum = fft.rfft(taps, size)
    result = np.empty(length, np.float32)
    stretch = max(4, _STRETCH // size) * step
    for start in range(0, length, stretch):
        count = min(stretch, length - start)
        first = start + delay - overlap
        padded = np.zeros(-(-count // step) * step + overlap, np.float32)
        present = samples[max(first, 0) : first + len(padded)]
        padded[max(-first, 0) :][: len(present)] = present
        spectra = fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[::step])
        spectra *= spectrum
        blocks = fft.irfft(spectra, overwrite_x=True)
        result[start : start + count] = blocks[:, overlap:].ravel()[:count]
    return result


def rms(samples: Array) -> float:
    return float(np.linalg.norm(samples)) / len(samples) ** 0.5
