"""Pitch and voicing, from each frame's generalised autocorrelation.

The magnitude spectrum stands in for the power spectrum, so that one formant does not outweigh the
other harmonics (Tolonen and Karjalainen, 2000). The fundamental itself need not pass the channel.
Every frame gets its strongest period, voiced or not, and nothing smooths the track.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel
from spkv.features.bands import analysis_for, energies_in_blocks
from spkv.features.filters import window
from spkv.features.options import FrontEnd
from spkv.features.spectrum import Analysis

FRAME_LENGTH = 50  # ms: three periods of the lowest voice
PERIODS = np.arange(19, 135) / 8000  # s: 60 to 400 Hz, and a neighbour at each end
LOWEST, ROLL_OFF, HIGHEST = 50, 1000, 2000  # Hz of the spectrum that is used


def compute_pitch(samples: Array, options: FrontEnd) -> Array:
    """(2, T) log pitch in Hz and voicing from 0 to about 1, centred on the cepstra's frames."""
    analysis, cosines = _tables(options)
    start = options.first_sample + (options.frame_size - len(analysis.window)) // 2
    tracks = np.empty((2, options.num_frames(len(samples))), np.float32)
    for frames, powers in energies_in_blocks(samples, start, tracks.shape[1], analysis):
        correlations = cosines @ np.sqrt(powers[1:])
        place, tracks[1, frames] = _highest_peaks(correlations)
        tracks[0, frames] = -np.log(PERIODS[0] + place * (PERIODS[1] - PERIODS[0]))
    return tracks


@lru_cache(maxsize=8)
def _tables(options: FrontEnd) -> tuple[Analysis, Array]:
    """Also (1 + periods, bins), from magnitudes to the correlation at zero and at each period."""
    long = replace(
        options,
        frame_length=FRAME_LENGTH,
        window_type="hanning",
        preemphasis_coefficient=0,
        round_to_power_of_two=True,
    )
    hertz = np.arange(long.fft_size // 2) * options.sample_frequency / long.fft_size
    used = (hertz > LOWEST) & (hertz < HIGHEST)
    weights = 1 / (1 + (hertz[used] / ROLL_OFF) ** 4)
    periods, taper = np.r_[0, PERIODS], window(long)
    # The window makes long periods look weak. Undoing all of that would favour halved pitches.
    overlap = np.correlate(taper, taper, "full")[len(taper) - 1 :] / (taper @ taper)
    kept = np.interp(periods * options.sample_frequency, np.arange(len(taper)), overlap)
    cosines = np.cos(2 * np.pi * np.outer(periods, hertz[used])) * weights / np.sqrt(kept)[:, None]
    bank = np.eye(used.sum(), len(hertz), int(used.argmax()), np.float32)
    return analysis_for(long, bank), cosines.astype(np.float32)


@kernel
def _highest_peaks(correlations: Array) -> tuple[Array, Array]:
    """Each column's peak among the periods: its place, by a parabola, and its share of row 0."""
    count = correlations.shape[1]
    best, heights = np.full(count, 2, np.int32), correlations[2].copy()
    for row in range(3, len(correlations) - 1):
        for t in range(count):
            is_higher = correlations[row, t] > heights[t]
            best[t] = row if is_higher else best[t]
            heights[t] = correlations[row, t] if is_higher else heights[t]
    places = np.empty(count, np.float32)
    for t in range(count):
        before, after = correlations[best[t] - 1, t], correlations[best[t] + 1, t]
        bend = 2 * heights[t] - before - after
        shift = (after - before) / (2 * bend) if bend > 0 else 0.0
        places[t] = best[t] - 1 + min(max(shift, -1.0), 1.0)
        heights[t] = heights[t] / correlations[0, t] if correlations[0, t] > 0 else 0.0
    return places, heights
