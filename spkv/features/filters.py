"""The fixed tables of a front end, as Kaldi defines them: window, filter bank and DCT."""

import numpy as np

from spkv.base.arrays import Array
from spkv.base.errors import UserError
from spkv.features.options import FrontEnd


def window(options: FrontEnd) -> Array:
    """(frame size,)"""
    angle = np.linspace(0, 2 * np.pi, options.frame_size)
    hann, constant = 0.5 - 0.5 * np.cos(angle), options.blackman_coeff
    shapes = {
        "povey": hann**0.85,
        "hamming": 0.54 - 0.46 * np.cos(angle),
        "hanning": hann,
        "rectangular": np.ones_like(angle),
        "sine": np.sin(angle / 2),
        "blackman": constant - 0.5 * np.cos(angle) + (0.5 - constant) * np.cos(2 * angle),
    }
    return shapes[options.window_type].astype(np.float32)


def filter_bank(options: FrontEnd) -> Array:
    """(filters, FFT size // 2) triangles, evenly spaced on the mel or the linear scale."""

    def scale(hertz: Array) -> Array:
        return 1127 * np.log1p(hertz / 700) if options.frequency_scale == "mel" else hertz

    low, high = scale(np.array([options.low_freq, options.top_freq]))
    edges, spacing = np.linspace(low, high, options.num_mel_bins + 2, retstep=True)
    bins = scale(np.arange(options.fft_size // 2) * options.sample_frequency / options.fft_size)
    weights = np.maximum(0, 1 - np.abs(bins - edges[1:-1, None]) / spacing)
    if empty := np.count_nonzero(~weights.any(axis=1)):
        raise UserError(
            f"{empty} of the {options.num_mel_bins} filters hold no FFT bin; "
            "lower --num-mel-bins, widen the band or raise --frame-length"
        )
    return weights.astype(np.float32)


def liftered_dct(options: FrontEnd) -> Array:
    """(cepstra, filters) rows of the orthonormal DCT-II, each scaled by the lifter."""
    order, size = np.arange(options.num_ceps)[:, None], options.num_mel_bins
    dct = np.sqrt(2 / size) * np.cos(np.pi / size * (np.arange(size) + 0.5) * order)
    dct[0] /= np.sqrt(2)
    if lifter := options.cepstral_lifter:
        dct *= 1 + lifter / 2 * np.sin(np.pi * order / lifter)
    return dct.astype(np.float32)
