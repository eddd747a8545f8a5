"""Cepstra and log energy, equal to those of Kaldi's compute-mfcc-feats."""

from functools import lru_cache

import numpy as np

from spkv.base.arrays import Array
from spkv.features.bands import analysis_for, energies_in_blocks
from spkv.features.filters import filter_bank, liftered_dct
from spkv.features.options import FrontEnd
from spkv.features.spectrum import Analysis

LEAST_ENERGY = np.finfo(np.float32).eps


def compute_cepstra(samples: Array, options: FrontEnd) -> tuple[Array, Array]:
    """The (cepstra, T) tracks over time and the (T,) log energy."""
    analysis, dct = _tables(options)
    count = options.num_frames(len(samples))
    cepstra = np.empty((options.num_ceps, count), np.float32)
    log_energy = np.empty(count, np.float32)
    for frames, energies in energies_in_blocks(samples, options.first_sample, count, analysis):
        np.log(np.maximum(energies, LEAST_ENERGY, out=energies), out=energies)
        np.matmul(dct, energies[1:], out=cepstra[:, frames])
        log_energy[frames] = energies[0]
    if options.energy_floor:
        np.maximum(log_energy, np.log(options.energy_floor), out=log_energy)
    if options.use_energy:
        cepstra[0] = log_energy
    return cepstra[options.drop_c0 :], log_energy


@lru_cache(maxsize=8)
def _tables(options: FrontEnd) -> tuple[Analysis, Array]:
    return analysis_for(options, filter_bank(options)), liftered_dct(options)
