"""Filters along time. A track is one coefficient over all frames, so tracks are (D, T)."""

from functools import lru_cache

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel
from spkv.features.options import FrontEnd


@kernel
def apply_rasta(tracks: Array, pole: float) -> None:
    """Filter in place by 0.1 (2z² + z − z⁻¹ − 2z⁻²) / (1 − pole z⁻¹).

    The numerator is centred, so frames stay in step with the voice activity decisions. The end
    frames are repeated, so a constant offset has no effect even at the start.
    """
    last = tracks.shape[1] - 1
    for track in tracks:
        two_back = one_back = track[0]
        output = 0.0
        for t in range(last + 1):
            one_ahead, two_ahead = track[min(t + 1, last)], track[min(t + 2, last)]
            output = pole * output + 0.2 * (two_ahead - two_back) + 0.1 * (one_ahead - one_back)
            two_back, one_back = one_back, track[t]
            track[t] = output


def add_deltas(tracks: Array, options: FrontEnd, kept: Array) -> Array:
    """The tracks, then each order of deltas, at the frames `kept`."""
    is_cosine = options.delta_type == "cosine" and options.delta_order
    taps = _cosine_taps if is_cosine else _regression_taps
    return _filter_tracks(tracks, taps(options.delta_order, options.delta_window), kept)


@lru_cache(maxsize=8)
def _cosine_taps(order: int, window: int) -> Array:
    """(order + 1, 2 window + 1). Unlike slopes they are orthogonal, which suits diagonal GMMs."""
    size = 2 * window + 1
    angles = np.pi / size * np.outer(np.arange(order + 1), np.arange(size) + 0.5)
    return (np.cos(angles) / size).astype(np.float32)


@lru_cache(maxsize=8)
def _regression_taps(order: int, window: int) -> Array:
    """(order + 1, 2 order window + 1): the slope taken 0, 1, ... times, as in add-deltas."""
    slope = np.arange(-window, window + 1)
    taps = [np.pad([1.0], order * window)]
    for _ in range(order):
        taps.append(np.convolve(taps[-1], slope / (slope @ slope), "same"))
    return np.array(taps, np.float32)


@kernel
def _filter_tracks(tracks: Array, taps: Array, kept: Array) -> Array:
    dimension, count = tracks.shape
    reach = taps.shape[1] // 2
    result = np.empty((len(taps) * dimension, len(kept)), np.float32)
    padded, filtered = np.empty(count + 2 * reach, np.float32), np.empty(count, np.float32)
    for d in range(dimension):
        padded[:reach], padded[reach + count :] = tracks[d, 0], tracks[d, count - 1]
        for t in range(count):
            padded[np.uint64(reach + t)] = tracks[d, t]
        for order in range(len(taps)):
            filtered[:] = 0
            for lag in range(taps.shape[1]):
                tap = taps[order, lag]
                if tap != 0:
                    for t in range(count):
                        filtered[t] += tap * padded[np.uint64(lag + t)]
            for i in range(len(kept)):
                result[order * dimension + d, i] = filtered[np.uint64(kept[i])]
    return result
