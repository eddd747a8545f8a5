"""Mean and variance normalisation, and feature warping: (D, T) tracks in, (T, D) frames out."""

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel
from spkv.features.options import FrontEnd
from spkv.features.warping import warp

LEAST_VARIANCE = 1e-10  # Kaldi's


def normalize(tracks: Array, options: FrontEnd) -> Array:
    """May overwrite `tracks`."""
    count = tracks.shape[1]
    if options.norm == "level":
        tracks[0] -= tracks[0].mean(dtype=float)
    if options.norm in ("none", "level"):
        return np.ascontiguousarray(tracks.T)
    if options.norm == "warp":
        return np.ascontiguousarray(warp(tracks, options.warp_window).T)
    if options.norm == "recording":
        starts, stops = np.zeros(count, np.int64), np.full(count, count)
    else:
        starts, stops = _sliding_windows(count, options)
    return _standardize(tracks, starts, stops, options.norm_vars)


def _sliding_windows(count: int, options: FrontEnd) -> tuple[Array, Array]:
    """Each frame's window as in Kaldi's apply-cmvn-sliding: moved, not cut, at the ends."""
    frame, width = np.arange(count), options.cmn_window
    if options.center:
        starts = np.maximum(frame - width // 2, 0)
        stops = starts + width
    else:
        starts, stops = np.maximum(frame - width, 0), np.maximum(frame + 1, options.min_cmn_window)
    excess = np.maximum(stops - count, 0)
    return np.maximum(starts - excess, 0), stops - excess


@kernel
def _standardize(tracks: Array, starts: Array, stops: Array, divide: bool) -> Array:
    """Running sums in float64, about the first frame so that a large mean costs no precision."""
    dimension, count = tracks.shape
    frames = np.empty((count, dimension), np.float32)
    origin, mean, scale = np.empty(dimension), np.empty(dimension), np.ones(dimension)
    sums, squares = np.zeros(dimension), np.zeros(dimension)
    for d in range(dimension):
        origin[d] = tracks[d, 0]
    start = stop = 0
    for t in range(count):
        if start != starts[t] or stop != stops[t]:
            for sign, first, end in ((1.0, stop, stops[t]), (-1.0, start, starts[t])):
                for other in range(first, end):
                    for d in range(dimension):
                        value = tracks[d, other] - origin[d]
                        sums[d] += sign * value
                        squares[d] += sign * value * value
            start, stop = starts[t], stops[t]
            for d in range(dimension):
                offset = sums[d] / (stop - start)
                mean[d] = origin[d] + offset
                if divide:
                    variance = squares[d] / (stop - start) - offset * offset
                    scale[d] = 1 / np.sqrt(max(variance, LEAST_VARIANCE))
        for d in range(dimension):
            frames[t, d] = (tracks[d, t] - mean[d]) * scale[d]
    return frames
