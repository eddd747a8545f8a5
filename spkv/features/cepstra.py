"""Cepstra and log energy, equal to those of Kaldi's compute-mfcc-feats."""

from functools import lru_cache

import numpy as np

from spkv.base.arrays import Array
from spkv.features.filters import filter_bank, liftered_dct, window
from spkv.features.options import FrontEnd
from spkv.features.spectrum import LANES, NOISE_PERIOD, Analysis, band_energies, fft_rows

BLOCK = 64 * LANES  # frames whose band energies stay in the cache
LEAST_ENERGY = np.finfo(np.float32).eps


def compute_cepstra(samples: Array, options: FrontEnd) -> tuple[Array, Array]:
    """The (cepstra, T) tracks over time and the (T,) log energy."""
    analysis, dct = _tables(options)
    count = options.num_frames(len(samples))
    cepstra = np.empty((options.num_ceps, count), np.float32)
    log_energy = np.empty(count, np.float32)
    for first in range(0, count, BLOCK):
        length = min(BLOCK, count - first)
        energies = np.empty((1 + options.num_mel_bins, -(-length // LANES) * LANES), np.float32)
        band_energies(samples, options.first_sample + first * analysis.shift, analysis, energies)
        np.log(np.maximum(energies, LEAST_ENERGY, out=energies), out=energies)
        np.matmul(dct, energies[1:, :length], out=cepstra[:, first : first + length])
        log_energy[first : first + length] = energies[0, :length]
    if options.energy_floor:
        np.maximum(log_energy, np.log(options.energy_floor), out=log_energy)
    if options.use_energy:
        cepstra[0] = log_energy
    return cepstra[options.drop_c0 :], log_energy


@lru_cache(maxsize=8)
def _tables(options: FrontEnd) -> tuple[Analysis, Array]:
    # Every recording gets the same noise, from the generator whose stream NumPy has frozen.
    noise = options.dither * np.random.RandomState(0).standard_normal(NOISE_PERIOD)
    longest_span = LANES * options.shift_size + options.frame_size
    angles = 2 * np.pi * np.arange(options.fft_size) / options.fft_size
    bank = filter_bank(options)
    analysis = Analysis(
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
    return analysis, liftered_dct(options)
