"""The compiled loops of `posterior.Whitener` and `posterior.Whitened`."""

import numpy as np

from spkv.base.arrays import Array
from spkv.base.jit import kernel


@kernel
def whiten_sums(
    zeroth: Array, first: Array, means: Array, scales: Array, start: int, out: Array
) -> None:
    """Fill `out` (N, K, D) for the K components from `start` on. No index is checked."""
    for n in range(len(out)):
        for k in range(out.shape[1]):
            c = np.uint64(start + k)
            count = zeroth[n, c]
            for d in range(out.shape[2]):
                out[n, k, d] = (first[n, c, d] - count * means[c, d]) * scales[c, d]


@kernel
def subtract_offsets(counts: Array, sums: Array, offsets: Array, rows: Array) -> None:
    """sums[n] −= counts[n] × offsets[rows[n]]. No index is checked."""
    for n in range(len(sums)):
        row = np.uint64(rows[n])
        for c in range(sums.shape[1]):
            count = counts[n, c]
            for d in range(sums.shape[2]):
                sums[n, c, d] -= count * offsets[row, c, d]
