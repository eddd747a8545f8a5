"""The energies of a bank of filters over a recording, for cepstra and for pitch."""

from collections.abc import Iterator

import numpy as np

from spkv.base.arrays import Array
from spkv.features.filters import window
from spkv.features.options import FrontEnd
from spkv.features.spectrum import LANES, NOISE_PERIOD, Analysis, band_energies, fft_rows

BLOCK_VALUES = 1 << 17  # energies that stay in the cache


def energies_in_blocks(
    samples: Array, start: int, count: int, analysis: Analysis
) -> Iterator[tuple[slice, Array]]:
    """Runs of the `count` frames from sample `start`, each with its (1 + filters, run) energies."""
    rows = 1 + len(analysis.bank)
    block = LANES * (BLOCK_VALUES // (rows * LANES))
    for first in range(0, count, block):
        length = min(block, count - first)
        energies = np.empty((rows, -(-length // LANES) * LANES), np.float32)
        band_energies(samples, start + first * analysis.shift, analysis, energies)
        yield slice(first, first + length), energies[:, :length]


def analysis_for(options: FrontEnd, bank: Array) -> Analysis:
    # Every recording gets the same noise, from the generator whose stream NumPy has frozen.
    noise = options.dither * np.random.RandomState(0).standard_normal(NOISE_PERIOD)
    longest_span = LANES * options.shift_size + options.frame_size
    angles = 2 * np.pi * np.arange(options.fft_size) / options.fft_size
    return Analysis(
        options.shift_size,
        options.remove_dc_offset,
        options.raw_energy,
        np.float32(options.preemphasis_coefficient),
        np.resize(noise.astype(np.float32), NOISE_PERIOD + longest_span),
        window(options),
        fft_rows(options.fft_size),
        np.cos(angles).astype(np.float32),
        -np.sin(angles).astype(np.float32),
        bank,
        np.array([np.flatnonzero(weights)[[0, -1]] + [0, 1] for weights in bank]),
    )
