"""Feature warping, or short-time Gaussianization.

Each value is replaced by the Gaussian quantile of its rank in a window of frames. Ranks are
counted by comparing with the whole window, which in vector registers beats keeping it sorted.
Values are first cut down to 16-bit keys, so that twice as many fit a register; the few pairs whose
keys are equal are then compared in full, so ranks are exact.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel

LARGEST_KEY = 16_000
BLOCK = 2048  # frames ranked together, which stay in the cache
ROUNDING = 32  # counting runs on to a multiple of this, which spares it a scalar tail
GROUP = 12  # comparisons summed in registers before a rank is stored


def warp(tracks: Array, window: int) -> Array:
    """Warp (D, T) tracks in place. The window is centred, and moved inwards at the ends."""
    peaks = np.maximum(tracks.max(axis=1), -tracks.min(axis=1))
    scales = LARGEST_KEY / np.maximum(peaks, 1e-20)
    _warp(tracks, scales, _gaussian_quantiles(min(window, tracks.shape[1])))
    return tracks


@lru_cache(maxsize=512)
def _gaussian_quantiles(width: int) -> Array:
    """The value for a frame with 0, 1, ... smaller ones in its window."""
    inverse = NormalDist().inv_cdf
    return np.array([inverse((rank + 0.5) / width) for rank in range(width)], np.float32)


@kernel
def _warp(tracks: Array, scales: Array, quantiles: Array) -> None:
    count, width = tracks.shape[1], len(quantiles)
    keys, ranks = np.zeros(count + ROUNDING, np.int16), np.zeros(count + ROUNDING, np.int16)
    last_seen, gaps = np.zeros(2 * LARGEST_KEY + 1, np.int64), np.empty(count, np.int64)
    # The window stands still over the first frames, then moves, then stands over the last.
    bounds = (0, width // 2, count - width + width // 2, count)
    for d in range(len(tracks)):
        track, scale = tracks[d], scales[d]
        for t in range(count):
            keys[t] = np.int32(track[t] * scale)
        for part in range(3):
            for first in range(bounds[part], bounds[part + 1], BLOCK):
                length = -(-min(BLOCK, bounds[part + 1] - first) // ROUNDING) * ROUNDING
                others = keys[_window_start(first, width, count) :]
                _count(keys[first:], others, width, part == 1, ranks[first : first + length])
        # Times go on from track to track, a window apart, so `last_seen` is never cleared.
        origin = d * (count + width) + width
        for t in range(count):
            slot = np.uint64(keys[t] + LARGEST_KEY)
            gaps[t], last_seen[slot] = origin + t - last_seen[slot], origin + t
        _settle_equal_keys(track, gaps, width, ranks)
        for t in range(count):
            track[t] = quantiles[np.uint16(ranks[t])]


@kernel
def _window_start(t: int, width: int, count: int) -> int:
    return min(max(t - width // 2, 0), count - width)


@kernel
def _count(keys: Array, others: Array, width: int, moving: bool, ranks: Array) -> None:
    """How many of `width` others are smaller than each key; from others[t] on, if `moving`."""
    grouped = width - width % GROUP
    for t in range(len(ranks)):
        ranks[t] = 0
    if moving:
        for k in range(0, grouped, GROUP):
            for t in range(len(ranks)):
                rank = ranks[t]
                for i in range(GROUP):
                    rank = np.int16(rank + (others[np.uint64(t + k + i)] < keys[t]))
                ranks[t] = rank
        for k in range(grouped, width):
            for t in range(len(ranks)):
                ranks[t] += others[np.uint64(t + k)] < keys[t]
    else:
        for k in range(0, grouped, GROUP):
            for t in range(len(ranks)):
                rank = ranks[t]
                for i in range(GROUP):
                    rank = np.int16(rank + (others[np.uint64(k + i)] < keys[t]))
                ranks[t] = rank
        for k in range(grouped, width):
            for t in range(len(ranks)):
                ranks[t] += others[np.uint64(k)] < keys[t]


@kernel
def _settle_equal_keys(track: Array, gaps: Array, width: int, ranks: Array) -> None:
    """`gaps` leads from each frame back to the last one with the same key."""
    count = len(track)
    for t in range(count):
        distance = gaps[t]
        while distance < width:
            earlier = t - distance
            ranks[t] += (track[earlier] < track[t]) & (earlier >= _window_start(t, width, count))
            reaches = t < _window_start(earlier, width, count) + width
            ranks[earlier] += (track[t] < track[earlier]) & reaches
            distance += gaps[earlier]
