"""Compiled loops from samples to filter-bank energies.

They work on LANES frames at once, one frame a column, so that every inner loop runs along a row
and fills the CPU's vector registers. That makes the plainest FFT several times faster than a
library's, which takes frames one by one.
"""

from typing import NamedTuple

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel

LANES = 64
FULL_SCALE = np.float32(32768)  # Kaldi's energies are those of 16-bit integers
NOISE_PERIOD = 1 << 16


class Analysis(NamedTuple):
    """A front end's options as the kernels need them. N is the FFT size."""

    shift: int
    remove_dc_offset: bool
    raw_energy: bool
    preemphasis: np.float32
    noise: Array  # (NOISE_PERIOD + samples in LANES frames,) dither, periodic
    window: Array  # (frame size,)
    rows: Array  # (N,) the row in which the FFT wants each sample
    cosines: Array  # (N,) cos(2πk / N)
    sines: Array  # (N,) −sin(2πk / N)
    bank: Array  # (filters, N // 2)
    bands: Array  # (filters, 2) each filter's first bin, and the one after its last


@kernel
def band_energies(samples: Array, start: int, analysis: Analysis, energies: Array) -> None:
    """Fill `energies` for the frames from sample `start` on.

    Its shape is (1 + filters, a multiple of LANES), and its first row is the frames' own energy.
    """
    size, shift, fft_size = len(analysis.window), analysis.shift, len(analysis.rows)
    span = np.empty((LANES + (size - 1) // shift) * shift, np.float32)
    phases = np.empty((shift, len(span) // shift), np.float32)
    work = np.empty((fft_size, LANES), np.float32)
    power = np.empty((fft_size // 2, LANES), np.float32)
    for first in range(0, energies.shape[1], LANES):
        _load(samples, start + first * shift, analysis.noise, span)
        # Sample n of the frame in lane j is then phases[n % shift, n // shift + j].
        for phase in range(shift):
            for column in range(phases.shape[1]):
                phases[phase, column] = span[np.uint64(column * shift + phase)]
        _window_frames(phases, analysis, work, energies[0, first : first + LANES])
        if fft_size & (fft_size - 1):
            _power_by_dft(work, analysis.cosines, analysis.sines, power)
        else:
            _power_by_fft(work, analysis.cosines, analysis.sines, power)
        for band in range(len(analysis.bank)):
            total = energies[1 + band, first : first + LANES]
            total[:] = 0
            for k in range(analysis.bands[band, 0], analysis.bands[band, 1]):
                weight = analysis.bank[band, k]
                for j in range(LANES):
                    total[j] += weight * power[k, j]


@kernel
def _load(samples: Array, start: int, noise: Array, span: Array) -> None:
    """Scaled and dithered samples from `start` on, mirrored beyond the recording's ends."""
    count, dither = len(samples), noise[start % NOISE_PERIOD :]
    before = min(max(-start, 0), len(span))
    end = max(min(count - start, len(span)), before)
    inside, loaded = samples[start + before : start + end], span[before:end]
    for i in range(len(inside)):
        loaded[i] = inside[i]
    for outside in (range(before), range(end, len(span))):
        for i in outside:
            position = start + i
            mirrored = -1 - position if position < 0 else min(position, 2 * count - 1 - position)
            span[i] = samples[max(0, min(mirrored, count - 1))]
    for i in range(len(span)):
        span[i] = span[i] * FULL_SCALE + dither[i]


@kernel
def _window_frames(phases: Array, analysis: Analysis, work: Array, energy: Array) -> None:
    """Remove the offset, pre-emphasise and window each frame, into the FFT's order of rows."""
    size, shift, emphasis = len(analysis.window), analysis.shift, analysis.preemphasis
    mean, previous = np.zeros(LANES, np.float32), np.empty(LANES, np.float32)
    if analysis.remove_dc_offset:
        for phase in range(min(shift, size)):
            for column in range((size - phase + shift - 1) // shift):
                for j in range(LANES):
                    mean[j] += phases[phase, np.uint64(column + j)]
    for j in range(LANES):
        mean[j] /= np.float32(size)
        previous[j] = phases[0, j] - mean[j]
        energy[j] = 0
    phase = column = 0
    for n in range(size):
        row, weight = analysis.rows[n], analysis.window[n]
        for j in range(LANES):
            sample = phases[phase, np.uint64(column + j)] - mean[j]
            work[row, j] = windowed = weight * (sample - emphasis * previous[j])
            previous[j] = sample
            counted = sample if analysis.raw_energy else windowed
            energy[j] += counted * counted
        phase, column = (phase + 1, column) if phase + 1 < shift else (0, column + 1)
    for n in range(size, len(work)):
        row = analysis.rows[n]
        for j in range(LANES):
            work[row, j] = 0


@kernel
def _power_by_fft(work: Array, cosines: Array, sines: Array, power: Array) -> None:
    """A real FFT of size N through a complex one of size N / 2.

    Two rows of `work`, an even sample and the next, are the real and imaginary parts of one
    number. These pairs come in bit-reversed order.
    """
    half = len(power)
    z = work.reshape(half, 2 * LANES)
    reach = 1
    while reach < half:
        for k in range(reach):
            cos, sin = cosines[k * (half // reach)], sines[k * (half // reach)]
            for a in range(k, half, 2 * reach):
                b = a + reach
                for j in range(LANES):
                    turned_real = cos * z[b, j] - sin * z[b, LANES + j]
                    turned_imag = cos * z[b, LANES + j] + sin * z[b, j]
                    real, imag = z[a, j], z[a, LANES + j]
                    z[a, j], z[a, LANES + j] = real + turned_real, imag + turned_imag
                    z[b, j], z[b, LANES + j] = real - turned_real, imag - turned_imag
        reach *= 2
    for k in range(half):
        mirror, cos, sin = (half - k) % half, cosines[k], sines[k]
        for j in range(LANES):
            even_real, even_imag = z[k, j] + z[mirror, j], z[k, LANES + j] - z[mirror, LANES + j]
            odd_real, odd_imag = z[k, LANES + j] + z[mirror, LANES + j], z[mirror, j] - z[k, j]
            x = even_real + cos * odd_real - sin * odd_imag
            y = even_imag + cos * odd_imag + sin * odd_real
            power[k, j] = np.float32(0.25) * (x * x + y * y)


@kernel
def _power_by_dft(work: Array, cosines: Array, sines: Array, power: Array) -> None:
    """The definition, for sizes that are no power of two."""
    for k in range(len(power)):
        real, imag = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
        for n in range(len(work)):
            cos, sin = cosines[k * n % len(work)], sines[k * n % len(work)]
            for j in range(LANES):
                real[j] += cos * work[n, j]
                imag[j] += sin * work[n, j]
        for j in range(LANES):
            power[k, j] = real[j] * real[j] + imag[j] * imag[j]


def fft_rows(size: int) -> Array:
    """The row of `work` for each sample of a frame."""
    if size & (size - 1):
        return np.arange(size)
    reversal = np.zeros(1, np.int64)
    while len(reversal) < size // 2:
        reversal = np.concatenate([2 * reversal, 2 * reversal + 1])
    return np.stack([2 * reversal, 2 * reversal + 1], axis=1).ravel()
